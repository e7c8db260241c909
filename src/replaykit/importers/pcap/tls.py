"""TLS conversations, decrypted with logged secrets and passed on to the protocol inside."""

from __future__ import annotations

import copy
from dataclasses import dataclass, field

from replaykit.importers.pcap import losses
from replaykit.importers.pcap.flow import Conversation, Flow
from replaykit.wire import tls
from replaykit.wire.errors import ProtocolError
from replaykit.wire.message import Moment
from replaykit.wire.tls_ciphers import (
    SUITES,
    Opened,
    RecordCipher,
    Suite,
    Tls13Cipher,
    tls12_cipher,
)

_MAX_LAYERS = 4  # Of TLS inside TLS.
_MAX_EARLY_RECORDS = 64
_MAX_LOST_RECORDS = 1024  # After a gap, each possible sequence number is tried, up to this many.
_MAX_FAILURES = 64  # Records in a row that fail to decrypt, before a direction is abandoned.
_SMALLEST_RECORD = 22  # Bytes. It bounds how many records a gap can hold.


class _CannotDecryptError(Exception):
    """The connection cannot be decrypted; the argument is the advice."""


@dataclass
class _Direction:
    from_client: bool
    buffer: bytearray = field(default_factory=bytearray)
    handshake: bytearray = field(default_factory=bytearray)
    began: Moment = (0, 0)
    cipher: RecordCipher | None = None
    # TLS 1.3 keys that are still to come. When `cipher` fails on a record, these are tried.
    later: list[RecordCipher] = field(default_factory=list)
    lost: int = 0  # At most this many records went unseen since the last one that was opened.
    searching: bool = False
    failures: int = 0


class Tls(Conversation):
    def __init__(self, flow: Flow) -> None:
        self._flow, self._keys = flow, flow.capture.keys
        self._inner = copy.copy(flow)
        self._inner.tls_layers += 1
        self._inner.scheme = "https"
        self._inner.restart()
        self._directions = {True: _Direction(True), False: _Direction(False)}
        self._client_hello: tls.Hello | None = None
        self._server_hello: tls.Hello | None = None
        self._master: bytes | None = None
        self._early: list[tuple[bytes, Moment]] = []
        self._has_decrypted = False

    def feed(self, from_client: bool, data: bytes, now: Moment) -> None:
        side = self._directions[from_client]
        if side.failures > _MAX_FAILURES:
            return
        if not side.buffer or side.searching:
            side.began = now
        side.buffer += data
        try:
            while record := self._next_record(side):
                self._record(side, record, side.began if from_client else now)
                side.began = now
        except ProtocolError:
            side.failures += 1
            self.skip(from_client, len(side.buffer), now)
        except _CannotDecryptError as error:
            self._give_up(str(error))

    def skip(self, from_client: bool, size: int | None, now: Moment) -> None:
        if self._server_hello is None:
            self._give_up(losses.NO_HANDSHAKE)
            return
        side = self._directions[from_client]
        records = _MAX_LOST_RECORDS if size is None else size // _SMALLEST_RECORD + 2
        side.lost, side.searching = min(side.lost + records, _MAX_LOST_RECORDS), True
        side.buffer.clear()
        side.handshake.clear()
        if self._has_decrypted:
            self._inner.conversation.skip(from_client, None, now)
        elif from_client:  # It may have been the end of the handshake, or the first data too.
            self._inner.midway = True

    def close(self, ended: bool) -> None:
        client = self._directions[True]
        if not self._has_decrypted and (client.failures or client.lost or self._early):
            self._give_up(losses.NO_HANDSHAKE if client.lost or self._early else losses.WRONG_KEYS)
            return
        if client.failures > _MAX_FAILURES:
            self._flow.losses.leave_out(losses.UNDECODABLE)
        elif client.buffer[:1] == bytes([tls.APPLICATION_DATA]):
            self._inner.conversation.skip(True, None, client.began)
        self._inner.conversation.close(ended)

    def _give_up(self, advice: str) -> None:
        if self._has_decrypted:
            self._inner.conversation.close(ended=False)
        self._flow.abandon(losses.ENCRYPTED)
        self._flow.losses.advise(advice)

    def _next_record(self, side: _Direction) -> bytes | None:
        if side.searching:
            found = tls.DATA_RECORD_START.search(side.buffer)
            del side.buffer[: found.start() if found else -4]
            if not found:
                return None
            side.searching = False
        return tls.take_record(side.buffer)

    def _record(self, side: _Direction, record: bytes, now: Moment) -> None:
        kind, hello = record[0], self._server_hello
        is_tls13 = hello is not None and hello.version == tls.TLS_1_3
        if kind == tls.CHANGE_CIPHER and side.cipher is None:
            if hello and not is_tls13:
                side.cipher = self._tls12_cipher(side, hello)
        elif hello is None and kind == tls.APPLICATION_DATA:
            if not side.from_client or len(self._early) == _MAX_EARLY_RECORDS:
                raise _CannotDecryptError(losses.NO_HANDSHAKE)
            self._early.append((record, now))
        elif side.cipher is None and kind != tls.APPLICATION_DATA:
            self._content(side, kind, record[5:], now)
        elif is_tls13 and kind != tls.APPLICATION_DATA:
            pass
        elif opened := self._open(side, record):
            if kind == tls.CHANGE_CIPHER and hello:  # A renegotiation.
                side.cipher = self._tls12_cipher(side, hello)
            self._content(side, *opened, now)
        elif not side.later:
            # With keys still to come, it is a handshake or early data that the log does not cover.
            side.failures += 1
            side.lost = min(side.lost + 1, _MAX_LOST_RECORDS) if self._has_decrypted else side.lost
            if self._has_decrypted:
                self._inner.conversation.skip(side.from_client, None, now)
        elif side.from_client and not self._has_decrypted:
            side.failures = 1

    def _open(self, side: _Direction, record: bytes) -> Opened | None:
        opened = side.cipher.open(record, side.lost) if side.cipher else None
        if opened is None:
            if not side.later and isinstance(side.cipher, Tls13Cipher):
                candidates: list[RecordCipher] = [side.cipher.updated()]
            else:
                candidates = side.later
            for index, cipher in enumerate(candidates):
                if opened := cipher.open(record, side.lost):
                    side.cipher, side.later = cipher, candidates[index + 1 :]
                    break
        if opened:
            side.lost = side.failures = 0
        return opened

    def _content(self, side: _Direction, kind: int, data: bytes, now: Moment) -> None:
        if kind == tls.APPLICATION_DATA and data:
            self._has_decrypted = True
            self._inner.conversation.feed(side.from_client, data, now)
        elif kind == tls.HANDSHAKE:
            side.handshake += data
            while message := tls.take_handshake(side.handshake):
                self._handshake(*message)

    def _handshake(self, kind: int, body: bytes) -> None:
        if kind == tls.CLIENT_HELLO:
            self._client_hello = tls.parse_hello(kind, body)
            self._inner.server_name = self._client_hello.server_name
        elif kind == tls.SERVER_HELLO:
            hello = tls.parse_hello(kind, body)
            if hello.random == tls.RETRY_RANDOM:
                self._early.clear()
            else:
                self._on_server_hello(hello)
        elif kind == tls.SESSION_TICKET and self._master:
            self._keys.sessions[tls.vector(body, 4, 2)[0]] = self._master
        elif kind == tls.ENCRYPTED_EXTENSIONS:
            self._take_early_data(accepted=tls.EARLY_DATA in tls.parse_extensions(body))

    def _on_server_hello(self, server: tls.Hello) -> None:
        client, suite = self._client_hello, SUITES.get(server.suite)
        if client is None:
            raise _CannotDecryptError(losses.NO_HANDSHAKE)
        supported = server.version in (tls.TLS_1_2, tls.TLS_1_3)
        if suite is None or not supported or self._inner.tls_layers > _MAX_LAYERS:
            raise _CannotDecryptError(losses.UNSUPPORTED_TLS)
        self._server_hello = server
        if server.version == tls.TLS_1_3:
            found = self._find_traffic_secrets(client, suite)
        else:
            found = self._find_master_secret(client, server)
        # With ECH, secrets are logged under a random that is itself encrypted. Browsers also send
        # the extension as a decoy, so it proves nothing.
        if not found and self._keys and tls.ENCRYPTED_CLIENT_HELLO in client.extensions:
            raise _CannotDecryptError(losses.ENCRYPTED_HELLO)
        if not found:
            raise _CannotDecryptError(losses.WRONG_KEYS if self._keys else losses.NO_KEYS)

    def _find_traffic_secrets(self, client: tls.Hello, suite: Suite) -> bool:
        for side in self._directions.values():
            role = "CLIENT" if side.from_client else "SERVER"
            labels = f"{role}_HANDSHAKE_TRAFFIC_SECRET", f"{role}_TRAFFIC_SECRET_0"
            secrets = [self._keys.secret(label, client.random) for label in labels]
            side.later = [Tls13Cipher(suite, secret) for secret in secrets if secret]
        return self._keys.secret("CLIENT_TRAFFIC_SECRET_0", client.random) is not None

    def _find_master_secret(self, client: tls.Hello, server: tls.Hello) -> bool:
        self._master = self._keys.secret("CLIENT_RANDOM", client.random)
        resumed = client.extensions.get(tls.TICKET) or server.session
        if not self._master and resumed:
            self._master = self._keys.sessions.get(resumed)
        if self._master and server.session:
            self._keys.sessions[server.session] = self._master
        return self._master is not None

    def _tls12_cipher(self, side: _Direction, server: tls.Hello) -> RecordCipher | None:
        if not (self._master and self._client_hello):
            return None
        randoms = server.random + self._client_hello.random
        mac_outside = tls.ENCRYPT_THEN_MAC in server.extensions
        return tls12_cipher(
            SUITES[server.suite], self._master, randoms, side.from_client, mac_outside
        )

    def _take_early_data(self, accepted: bool) -> None:
        """Early data that the server refused is sent again, so it must not count twice."""
        records, self._early = self._early, []
        if not (accepted and self._client_hello and self._server_hello):
            return
        secret = self._keys.secret("CLIENT_EARLY_TRAFFIC_SECRET", self._client_hello.random)
        if secret is None:
            self._flow.losses.leave_out(losses.ENCRYPTED)
            self._flow.losses.advise(losses.WRONG_KEYS)
            return
        client = self._directions[True]
        client.cipher = Tls13Cipher(SUITES[self._server_hello.suite], secret)
        for record, now in records:
            self._record(client, record, now)
