"""One PostgreSQL connection: logging in, and reading the answer to a query or a batch."""

from __future__ import annotations

import re
import ssl
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Final

from replaykit.protocols.postgres import wire as postgres
from replaykit.protocols.postgres.login import Login, LoginError
from replaykit.protocols.postgres.wire import Message, sqlstate
from replaykit.replay.drivers.channel import Channel
from replaykit.replay.network import describe_error
from replaykit.replay.session.probe import Probe, StepFailed
from replaykit.wire.errors import ProtocolError

SYNC: Final = Message(b"S", b"").encode()
FLUSH: Final = Message(b"H", b"").encode()

_TERMINATE: Final = Message(b"X", b"").encode()
_COPY_DONE: Final = Message(b"c", b"").encode()
_MAX_KEPT_BYTES: Final = 1 << 20  # Of the rows in one answer.
# Command tags that leave no state behind, so that another session may reuse the connection.
_STATELESS: Final = re.compile(
    rb"SELECT|INSERT|UPDATE|DELETE|MERGE|BEGIN|START|COMMIT|ROLLBACK|SAVEPOINT|RELEASE|SHOW"
)
# In these encodings a character's second byte may be ASCII, such as a backslash, so escaping byte
# by byte is not safe.
_UNSAFE_ENCODINGS: Final = re.compile(rb"SJIS|SHIFT_JIS.*|BIG5|GBK|UHC|GB18030|JOHAB")
_LOGIN_ERRORS: Final = {
    "28P01": "a wrong user name or password",
    "28000": "a user that may not connect; name one as postgres://USER:PASSWORD@HOST/DATABASE",
    "3D000": "no such database; name one as postgres://USER:PASSWORD@HOST/DATABASE",
}
# PgBouncer reports all its own errors as 08P01, so only the text tells a refusal from an overload.
_POOLER_ERRORS: Final = {
    "28P01": re.compile(rb"authentication failed|^no such user"),
    "28000": re.compile(rb"^(?:login rejected|not allowed|(?:SSL|TLS) [a-z ]*required)"),
    "3D000": re.compile(rb"^no such database"),
}


class NotAdmitted(StepFailed):
    """The server's rules refuse this connection; they may admit one with or without TLS."""


@dataclass(slots=True)
class Answer:
    errors: list[str] = field(default_factory=list)
    tag: bytes = b""  # Of the last statement that completed.
    kept: list[Message] = field(default_factory=list)  # Columns, rows, tags and errors.
    kept_bytes: int = 0


class PostgresChannel(Channel):
    def __init__(self) -> None:
        super().__init__()
        self.statements: dict[bytes, bytes] = {}  # The Parse message of each prepared name.
        self.has_state = self.is_secure = False
        self._settings: dict[bytes, bytes] = {}
        self._splitter = postgres.Splitter()
        self._messages: deque[Message] = deque()

    @property
    def quotes_safely(self) -> bool:
        """Whether doubling its quotes is enough to keep any value inside a string."""
        return self._settings.get(b"standard_conforming_strings") != b"off" and (
            not _UNSAFE_ENCODINGS.fullmatch(self._settings.get(b"client_encoding", b""))
        )

    async def secure(self, tls: ssl.SSLContext, name: str, required: bool, timeout: float) -> None:
        probe = Probe()
        self.begin(postgres.SSL_REQUEST, probe, timeout)
        said = await self.read(probe)
        if said not in (b"S", b"N"):
            raise ProtocolError("the server does not speak PostgreSQL")
        if said == b"N":
            if required:
                raise StepFailed("tls_error", "tls", "a TLS handshake", "a server without TLS")
            return
        try:
            secured = await self._loop.start_tls(
                self.transport, self, tls, server_hostname=name, ssl_handshake_timeout=timeout
            )
        except OSError as error:
            raise StepFailed("tls_error", "tls", "a TLS handshake", describe_error(error)) from None
        assert secured
        self.transport, self.is_secure = secured, True

    async def log_in(self, startup: Mapping[bytes, bytes], login: Login, timeout: float) -> None:
        probe = Probe()
        self.begin(postgres.encode_startup(startup), probe, timeout)
        while True:
            while not self._messages:
                self._messages.extend(self._splitter.feed(await self.read(probe)))
            kind, payload = self._messages.popleft()
            if kind == b"Z":
                return
            if kind == b"E":
                raise _refusal(payload)
            if kind == b"S":
                self._note_setting(payload)
            elif kind == b"R":
                try:
                    self.write(login.answer(payload), probe)
                except LoginError as error:
                    raise StepFailed("connect_error", "login", "a login", str(error)) from None

    async def answer(
        self, probe: Probe, completions: int | None, copy: bytes, is_simple: bool, keep: bool
    ) -> Answer:
        """Read up to ReadyForQuery or, after a Flush, to this many completed messages."""
        answer, messages = Answer(), self._messages
        self.is_clean = False
        while completions != 0:
            while not messages:
                messages.extend(self._splitter.feed(await self.read(probe)))
            kind, payload = message = messages.popleft()
            if keep and kind in b"TDCE" and answer.kept_bytes < _MAX_KEPT_BYTES:
                answer.kept.append(message)
                answer.kept_bytes += len(payload)
            if kind == b"Z":
                self.is_clean = payload == b"I" and not self.has_state
                break
            if completions and kind in b"123TnCIs":
                completions -= 1
            if kind == b"C":
                self._note_tag(answer, payload)
            elif kind == b"E":
                answer.errors.append(sqlstate(payload))
                if postgres.decode_error(payload).get(b"V") in (b"FATAL", b"PANIC"):
                    break
                if completions:  # The server now skips everything up to a Sync.
                    completions = None
                    self.write(SYNC, probe)
            elif kind == b"G":
                # A Sync that was sent before the data has been ignored.
                ending = b"" if is_simple else SYNC if completions is None else FLUSH
                self.write(_copy_data(copy) + _COPY_DONE + ending, probe)
            elif kind == b"S":
                self._note_setting(payload)
        return answer

    def close(self) -> None:
        if self.is_open:
            self.transport.write(_TERMINATE)
        super().close()

    def _note_tag(self, answer: Answer, payload: bytes) -> None:
        answer.tag = payload[:-1]
        if not _STATELESS.match(payload):
            self.has_state = True
            if payload.startswith((b"DEALLOCATE", b"DISCARD ALL")):
                self.statements.clear()

    def _note_setting(self, payload: bytes) -> None:
        name, _, value = payload[:-1].partition(b"\0")
        self._settings[name] = value


def _copy_data(rows: bytes) -> bytes:
    return Message(b"d", rows).encode() if rows else b""


def _refusal(error: bytes) -> StepFailed:
    """A server that is full or restarting has failed; it has not refused the credentials."""
    code = meaning = sqlstate(error)
    if code == "08P01":
        text = postgres.decode_error(error).get(b"M", b"")
        meaning = next((like for like, says in _POOLER_ERRORS.items() if says.search(text)), code)
    if meaning in _LOGIN_ERRORS:
        failure = NotAdmitted if meaning == "28000" else StepFailed
        return failure("connect_error", "login", "a login", f"{code}: {_LOGIN_ERRORS[meaning]}")
    got = "error 53300: too many connections" if code == "53300" else f"error {code}"
    return StepFailed("connect_error", "first_byte", "a session", got)
