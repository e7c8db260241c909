"""Which protocol a TCP connection speaks, judged by its bytes and never by its port."""

from __future__ import annotations

import re
from collections.abc import Callable

from replaykit.importers.pcap import losses
from replaykit.importers.pcap.flow import Address, Conversation, Flow, protocol_readers
from replaykit.importers.pcap.http1 import Http1
from replaykit.importers.pcap.http2 import Http2
from replaykit.wire import http1, http2, proxy_header, tls
from replaykit.wire.errors import ProtocolError
from replaykit.wire.message import Moment

_Reader = Callable[[Flow], Conversation]

_MAX_BYTES = 64 << 10  # Past any of these limits, the connection is read as raw TCP.
_MAX_PIECES = 4096
_MAX_TURNS = 8
# A request line that a snap length has cut.
_CUT_REQUEST = re.compile(rb"(?:GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS) /[!-~]*(?: [HTP/1.0\r]*)?")


class Recogniser(Conversation):
    """Buffers a connection's first bytes, then replays them to the reader of its protocol."""

    def __init__(self, flow: Flow) -> None:
        self._flow = flow
        # Who sent, the bytes or else the size of a hole, and when.
        self._pieces: list[tuple[Address, bytes | int | None, Moment]] = []
        self._heads = {True: b"", False: b""}
        self._turns = 0
        self._has_gap = False
        self._proxy_checked = False

    def feed(self, from_client: bool, data: bytes, now: Moment) -> None:
        self._note(from_client, data, now)
        self._heads[from_client] += data
        if from_client and not self._proxy_checked and not self._strip_proxy_header():
            return
        reader = self._by_opening()
        if not reader and (self._flow.midway or self._has_gap):
            reader = self._by_middle(from_client, data)
        self._decide(reader)

    def skip(self, from_client: bool, size: int | None, now: Moment) -> None:
        self._note(from_client, size, now)
        self._has_gap = True
        cut_request = from_client and _CUT_REQUEST.fullmatch(self._heads[True])
        self._decide(Http1 if cut_request else None)

    def close(self, ended: bool) -> None:
        # A lone zero byte is a keep-alive probe.
        if any(piece != b"\0" or not self._flow.midway for _, piece, _ in self._pieces):
            self._fall_back()
            self._flow.conversation.close(ended)

    def _note(self, from_client: bool, piece: bytes | int | None, now: Moment) -> None:
        sender = self._flow.client if from_client else self._flow.server
        self._turns += not self._pieces or self._pieces[-1][0] is not sender
        self._pieces.append((sender, piece, now))

    def _decide(self, reader: _Reader | None) -> None:
        if reader:
            self._hand_over(reader)
        elif self._heads[True].startswith(b"SSH-") or self._heads[False].startswith(b"SSH-"):
            self._encrypted(losses.OTHER_ENCRYPTION)
        elif (
            self._turns > _MAX_TURNS
            or len(self._pieces) > _MAX_PIECES
            or len(self._heads[True]) + len(self._heads[False]) > _MAX_BYTES
        ):
            self._fall_back()

    def _strip_proxy_header(self) -> bool:
        """False while the header is not whole."""
        try:
            header = proxy_header.parse(self._heads[True])
        except ProtocolError:
            self._proxy_checked = True
            return True
        if header is None:
            return False
        self._proxy_checked = self._flow.roles_known = True
        self._flow.end_user, self._flow.midway = header.client, False
        rest = self._heads[True] = self._heads[True][header.size :]
        now = self._pieces[-1][2]
        self._pieces = [piece for piece in self._pieces if piece[0] is self._flow.server]
        if rest:
            self._pieces.append((self._flow.client, rest, now))
        return True

    def _by_opening(self) -> _Reader | None:
        for sender in (True,) if self._flow.roles_known else (True, False):
            if reader := self._opening(self._heads[sender], self._heads[not sender]):
                self._name_client(sender)
                self._flow.midway &= reader is Http1
                return reader
        if not self._flow.midway and http1.STATUS_LINE.match(self._heads[False]):
            return Http1
        return None

    def _opening(self, sent: bytes, answered: bytes) -> _Reader | None:
        if http1.REQUEST_LINE.match(sent.lstrip(b"\r\n")):
            return Http1
        if tls.CLIENT_HELLO_START.match(sent):
            from replaykit.importers.pcap.tls import Tls  # Its ciphers are slow to load.

            return Tls
        if sent.startswith(http2.PREFACE):
            return Http2
        readers, roles_known = protocol_readers().values(), self._flow.roles_known
        return next((each for each in readers if each.opens(sent, answered, roles_known)), None)

    def _by_middle(self, sender: bool, data: bytes) -> _Reader | None:
        """Recognise a connection from a later segment, when its start is missing."""
        recent = self._heads[sender][-len(data) - 4096 :]
        reader: _Reader
        if resuming := [each for each in protocol_readers().values() if each.resumes(data, recent)]:
            reader = resuming[0]
        elif http1.REQUEST_LINE_ANYWHERE.search(recent):
            reader = Http1
        elif http1.STATUS_LINE.match(data):
            reader, sender = Http1, not sender
        else:
            return None
        if self._flow.roles_known and not sender:
            return None
        self._name_client(sender)
        return reader

    def _name_client(self, sender: bool) -> None:
        """Fix the roles. `sender` is false if the supposed server is really the client."""
        self._flow.roles_known = True
        if not sender:
            self._flow.swap_roles()

    def _fall_back(self) -> None:
        """Nothing was recognised: count the connection as unreadable, or read it as raw TCP."""
        flow = self._flow
        if flow.midway or self._has_gap:
            pieces = [piece for _, piece, _ in self._pieces if isinstance(piece, bytes)]
            if any(map(tls.looks_like_records, (*self._heads.values(), *pieces))):
                self._encrypted(losses.NO_HANDSHAKE)
                return
            tests = [each.needs_its_start for each in protocol_readers().values()]
            if any(_enough_pass(pieces, test) for test in (http2.looks_like_frames, *tests)):
                flow.abandon(losses.JOINED_MIDWAY)
                return
        if not flow.roles_known:
            flow.losses.caveat(losses.ROLES_GUESSED)
            self._name_client(flow.client.port >= flow.server.port)
        self._hand_over(protocol_readers()["tcp"])

    def _encrypted(self, advice: str) -> None:
        self._flow.abandon(losses.ENCRYPTED)
        self._flow.losses.advise(advice)

    def _hand_over(self, reader: _Reader) -> None:
        flow = self._flow
        flow.conversation = reader(flow)
        for sender, piece, now in self._pieces:
            from_client = sender is flow.client
            if isinstance(piece, bytes):
                flow.conversation.feed(from_client, piece, now)
            else:
                flow.conversation.skip(from_client, piece, now)


def _enough_pass(pieces: list[bytes], test: Callable[[bytes], bool]) -> bool:
    """Whether two segments pass, or the only one. Not all can, since large frames span several."""
    return sum(map(test, pieces)) >= min(2, len(pieces)) > 0
