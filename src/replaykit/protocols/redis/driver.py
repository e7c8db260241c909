"""Redis: a step's commands go out in one write, and the step ends with the last reply."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Final, NamedTuple

from replaykit.errors import InputError
from replaykit.fields.reply import as_json
from replaykit.protocols.redis import wire as resp
from replaykit.protocols.redis.replies import redis_errors, redis_value
from replaykit.protocols.redis.step import Command, RedisAction
from replaykit.replay.drivers.base import Driver, Perform
from replaykit.replay.drivers.channel import Channel, ChannelDriver
from replaykit.replay.drivers.replies import Extractions, check_errors
from replaykit.replay.session.pieces import Piece, as_render, concat, transform
from replaykit.replay.session.probe import Probe, StepFailed, bad_value, mismatch
from replaykit.replay.session.state import Session
from replaykit.replay.session.values import Values, to_bytes
from replaykit.results.model import Symptom
from replaykit.workload.filters import as_text
from replaykit.workload.model import Action, Chain, Step
from replaykit.workload.template import Ref

_EVENT: Final = re.compile(rb"[*>][34]\r\n\$\d+\r\n([ps]?(?:message|subscribe|unsubscribe))\r\n")
_ONE_LINE_REPLIES: Final = re.compile(rb"(?:[+:][^\r\n]*+\r\n)++")
_REFUSALS: Final = frozenset({"NOAUTH", "WRONGPASS"})
# Following a redirect would let the target choose a host.
_OTHER_NODE: Final = frozenset({"MOVED", "ASK", "CROSSSLOT"})
_NO_PASSWORD_NEEDED: Final = re.compile(rb"-ERR .*(?:without any password|no password is set)")
# After one of these, a connection cannot be reused for another session.
_STATEFUL: Final = re.compile(r"SELECT|HELLO|CLIENT|WATCH|AUTH|RESET|READONLY|QUIT|.*SUBSCRIBE")


class _Batch(NamedTuple):
    names: Sequence[str]
    wire: bytes
    is_stateful: bool


class _RedisChannel(Channel):
    def __init__(self) -> None:
        super().__init__()
        self.is_clean = True
        self._splitter = resp.Splitter()
        self._subscribes = False

    async def ask(self, batch: _Batch, probe: Probe, timeout: float) -> list[bytes]:
        names = batch.names
        if batch.is_stateful:
            self.is_clean = False
            self._subscribes |= any(name.endswith("SUBSCRIBE") for name in names)
        self.begin(batch.wire, probe, timeout)
        replies: list[bytes] = []
        while len(replies) < len(names):
            data = await self.read(probe)
            is_simple = not replies and self._splitter.is_idle and _ONE_LINE_REPLIES.fullmatch(data)
            if is_simple and len(lines := data.splitlines(keepends=True)) == len(names):
                return lines
            for message in self._splitter.feed(data):
                if len(replies) == len(names):
                    self.is_clean = False
                elif self._answers(message, names[len(replies)]):
                    replies.append(message)
        return replies

    def _answers(self, message: bytes, command: str) -> bool:
        """Whether a message is the command's reply, and not a published message or other push."""
        if self._subscribes and (event := _EVENT.match(message)):
            return event[1].decode().upper() == command
        return not message.startswith(b">")


class RedisDriver(ChannelDriver[_RedisChannel]):
    def __init__(self, values: Values, service: str) -> None:
        super().__init__(values, service)
        if not re.fullmatch(r"[0-9]{0,9}", self.target.path):
            fix = "write it like redis://127.0.0.1:6379/0"
            raise InputError("a Redis database is a number", "--target", fix)
        self._tls = self.plan.tls.context() if self.target.tls else None
        self._credentials = self.credentials()
        self._needs_password = True

    def identity(self, session: Session) -> object:
        return self._credentials(session)

    async def connect(self, session: Session, probe: Probe) -> _RedisChannel:
        channel = await self.dialer.open(_RedisChannel, probe, self._tls)
        try:
            if self._credentials(session)[1] and self._needs_password:
                await self._open_with(channel, "AUTH", self._auth(session))
            if int(self.target.path or 0):
                select = resp.encode_command([b"SELECT", self.target.path.encode()])
                await self._open_with(channel, "SELECT", select)
        except BaseException:
            channel.abort()
            raise
        return channel

    def prepare(self, chain: Chain, step: Step) -> Perform:
        action = step.action
        assert isinstance(action, RedisAction)
        render = self._from_cell(action) if action.cell else self._written(step, action)
        expect, extractions = action.expect, Extractions(self.values, step, action.capture)
        wanted = self.values.tree(expect.reply.value) if expect.reply else None
        has_transaction, timeout, debug = "EXEC" in action.names, self.timeout, self.plan.debug

        async def talk(channel: _RedisChannel, batch: _Batch, probe: Probe) -> list[bytes]:
            replies = await channel.ask(batch, probe, timeout)
            if debug:
                probe.dialogue = (_shown(batch.wire, True), _shown(b"".join(replies), False))
            return replies

        def document(replies: list[bytes]) -> object:
            decoded = [redis_value(resp.decode(reply)) for reply in replies]
            return decoded if action.is_pipeline else decoded[0]

        def judge(replies: list[bytes], session: Session, probe: Probe) -> None:
            codes = _error_codes(replies, has_transaction)
            if codes and codes[0] in _REFUSALS and codes[0] not in expect.error:
                raise _refused(codes[0])
            for code in codes:
                if code in _OTHER_NODE and code not in expect.error:
                    raise mismatch("a server with every key", f"error {code}", Symptom.OTHER_NODE)
            check_errors(expect.error, codes)
            if wanted and not _same(wanted(session), document(replies)):
                raise mismatch("the reply that the step states", "another reply")
            if action.capture:
                extractions.take(session, lambda: as_json(document(replies)))

        return self.in_turn(render, talk, judge)

    async def _open_with(self, channel: _RedisChannel, name: str, wire: bytes) -> None:
        (reply,) = await channel.ask(_Batch([name], wire, False), Probe(), self.timeout)
        if _NO_PASSWORD_NEEDED.match(reply):
            self._needs_password = False
        elif codes := _error_codes([reply], False):
            raise _refused(f"{codes[0]} for {name}")

    def _auth(self, session: Session) -> bytes:
        """The session's login; a target that needs none gets a PING in its place."""
        user, password = map(to_bytes, self._credentials(session))
        if not (password and self._needs_password):
            return resp.encode_command([b"PING"])
        return resp.encode_command([b"AUTH", *[user] * bool(user), password])

    def _written(self, step: Step, action: RedisAction) -> Callable[[Session], _Batch]:
        wire = as_render(concat(self._command(step, command) for command in action.commands))
        names = action.names
        is_stateful = _is_stateful(names)
        return lambda session: _Batch(names, wire(session), is_stateful)

    def _command(self, step: Step, command: Command) -> Piece:
        if len(command) == 1 and str(command[0]).upper() == "AUTH":
            return self._auth
        if not any(_may_be_a_list(step, word.lone) for word in command):
            words = (transform(self.values.piece(word), _bulk) for word in command)
            return concat([b"*%d\r\n" % len(command), *words])
        getters = [self.values.value(word) for word in command]
        return lambda session: _encode([get(session) for get in getters])

    def _from_cell(self, action: RedisAction) -> Callable[[Session], _Batch]:
        assert action.cell
        get, allowed = self.values.value(action.cell), action.listed

        def render(session: Session) -> _Batch:
            commands = get(session)
            if not (commands and isinstance(commands, list) and all(map(_is_command, commands))):
                raise bad_value("a list of commands", "something else")
            names = [command[0].upper() for command in commands]
            if not all(name in allowed for name in names):
                raise bad_value("a command that the step lists", "another")
            wire = b"".join(
                self._auth(session) if name == "AUTH" and len(command) == 1 else _encode(command)
                for name, command in zip(names, commands, strict=True)
            )
            return _Batch(names, wire, _is_stateful(names))

        return render


def _is_command(cell: object) -> bool:
    return isinstance(cell, list) and bool(cell) and isinstance(cell[0], str)


def _is_stateful(names: Sequence[str]) -> bool:
    return names.count("MULTI") != names.count("EXEC") or any(map(_STATEFUL.fullmatch, set(names)))


def _may_be_a_list(step: Step, ref: Ref | None) -> bool:
    return ref is not None and ref.source == "row" and step.row[ref.names[0]].type == "json"


def _bulk(word: bytes) -> bytes:
    return b"$%d\r\n%b\r\n" % (len(word), word)


def _encode(words: Sequence[object]) -> bytes:
    """A list among the words stands for its items."""
    flat = (item for word in words for item in (word if isinstance(word, list) else (word,)))
    return resp.encode_command(map(to_bytes, flat))


def _error_codes(replies: list[bytes], has_transaction: bool) -> list[str]:
    """EXEC reports the errors of its commands inside its own reply."""
    codes = []
    for reply in replies:
        may_hold_one = reply[0] in b"-!" or (has_transaction and b"\r\n-" in reply)
        if may_hold_one and not _NO_PASSWORD_NEEDED.match(reply):
            codes += redis_errors(resp.decode(reply))
    return codes


def _refused(code: str) -> StepFailed:
    got = f"error {code}; give the password as redis://:PASSWORD@HOST, or as an input"
    return StepFailed("connect_error", "login", "an accepted login", got)


def _same(wanted: object, got: object) -> bool:
    """Compare a reply with the expected one as text, so that 1 equals "1"."""
    if isinstance(wanted, list) and isinstance(got, list):
        return len(wanted) == len(got) and all(map(_same, wanted, got))
    if any(value is None or isinstance(value, list | dict) for value in (wanted, got)):
        return wanted is got
    return as_text(wanted) == as_text(got)


def _shown(data: bytes, from_client: bool) -> bytes:
    values = [resp.decode(message) for message in resp.Splitter(from_client).feed(data)]
    return b"\n".join(
        value.message if isinstance(value, resp.Error) else as_json(redis_value(value))
        for value in values
    )


def driver_for(action: Action, http_version: str) -> type[Driver]:
    return RedisDriver
