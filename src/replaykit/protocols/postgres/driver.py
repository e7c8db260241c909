"""PostgreSQL: each session logs in afresh, then sends simple queries and extended batches."""

from __future__ import annotations

import re
import ssl
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Final, NamedTuple
from urllib.parse import parse_qsl

from replaykit.errors import InputError
from replaykit.fields.reply import as_json
from replaykit.protocols.postgres import wire as postgres
from replaykit.protocols.postgres.channel import (
    FLUSH,
    SYNC,
    Answer,
    NotAdmitted,
    PostgresChannel,
)
from replaykit.protocols.postgres.login import Login
from replaykit.protocols.postgres.replies import Row, postgres_row
from replaykit.protocols.postgres.sql.rendering import copy_piece, sql_piece, without_nul
from replaykit.protocols.postgres.step import Operation, PostgresAction, PostgresService
from replaykit.protocols.postgres.wire import Bind, Message, Parse
from replaykit.replay.clock import now
from replaykit.replay.drivers.base import Driver, Perform
from replaykit.replay.drivers.channel import ChannelDriver
from replaykit.replay.drivers.replies import Extractions, check_errors
from replaykit.replay.session.pieces import Render, as_render
from replaykit.replay.session.probe import Probe, StepFailed, bad_value, mismatch
from replaykit.replay.session.state import Session
from replaykit.replay.session.values import Values, to_bytes
from replaykit.traffic.exchange import to_text
from replaykit.workload.model import Action, Chain, Step
from replaykit.workload.template import Template

_SSL_MODES: Final = ("disable", "allow", "prefer", "require", "verify-ca", "verify-full")
# SQL that changes its connection though its command tag does not show it.
_LEAVES_STATE: Final = re.compile(r"advisory|set_config|\btemp", re.IGNORECASE)


class _Rendered(NamedTuple):
    """An operation with its values. `parse` is sent only if the connection lacks it."""

    messages: list[bytes]
    sql: bytes = b""
    name: bytes = b""
    parse: bytes = b""
    closes: bytes | None = None


class _Request(NamedTuple):
    operations: list[_Rendered]
    copy: bytes


class PostgresDriver(ChannelDriver[PostgresChannel]):
    def __init__(self, values: Values, service: str) -> None:
        super().__init__(values, service)
        assert isinstance(self.service, PostgresService)
        options = dict(parse_qsl(self.target.query))
        self._ssl_mode = options.pop("sslmode", "prefer")
        if self._ssl_mode not in _SSL_MODES or options:
            fix = f"write ?sslmode= with one of {', '.join(_SSL_MODES)}"
            raise InputError("sslmode is the only option of a PostgreSQL URL", "--target", fix)
        self._tls = self._tls_context()
        self._credentials = self.credentials()
        self._database = self.login_value(self.target.path, self.service.database)
        self._settings = [(self._name(k), self._name(v)) for k, v in self.service.settings]

    def identity(self, session: Session) -> object:
        return *self._startup(session).items(), self._credentials(session)

    async def connect(self, session: Session, probe: Probe) -> PostgresChannel:
        """Log in. As in libpq, a refusal is retried: `allow` adds TLS, and `prefer` drops it."""
        channel = await self.dialer.open(PostgresChannel, probe)
        began, with_tls = now(), self._ssl_mode not in ("disable", "allow")
        try:
            await self._log_in(channel, session, with_tls)
        except StepFailed as failure:
            if not self._may_retry_login(channel, failure):
                raise
            channel = await self.dialer.open(PostgresChannel, Probe())
            await self._log_in(channel, session, not with_tls)
        if probe.dial:
            probe.dial = probe.dial._replace(connect=probe.dial.connect + now() - began)
        return channel

    async def _log_in(self, channel: PostgresChannel, session: Session, with_tls: bool) -> None:
        startup = self._startup(session)
        login = Login(to_text(startup[b"user"]), self._credentials(session)[1])
        try:
            if with_tls:
                required = self._ssl_mode not in ("allow", "prefer")
                await channel.secure(self._tls, self.target.server_name, required, self.timeout)
            await channel.log_in(startup, login, self.timeout)
        except BaseException:
            channel.abort()
            raise

    def _may_retry_login(self, channel: PostgresChannel, failure: StepFailed) -> bool:
        if isinstance(failure, NotAdmitted):
            return self._ssl_mode == "allow" or (self._ssl_mode == "prefer" and channel.is_secure)
        # With --ca, a failed handshake must not lead to a password sent in the clear.
        return self._ssl_mode == "prefer" and failure.kind == "tls_error" and not self.plan.tls.ca

    def prepare(self, chain: Chain, step: Step) -> Perform:
        action = step.action
        assert isinstance(action, PostgresAction)
        operations = [self._operation(each, action.is_simple) for each in action.operations]
        copy = as_render(copy_piece(self.values, action.copy) if action.copy else b"")
        statements = [each.sql for each in action.operations if each.sql]
        quotes_values = any(sql.refs for sql in statements)
        leaves_state = any(_LEAVES_STATE.search(str(sql)) for sql in statements)
        extractions, expect = Extractions(self.values, step, action.capture), action.expect
        ending = b"" if action.is_simple else SYNC if action.sync else FLUSH
        debug = self.plan.debug

        def render(session: Session) -> _Request:
            return _Request([operation(session) for operation in operations], copy(session))

        async def talk(channel: PostgresChannel, request: _Request, probe: Probe) -> Answer:
            if quotes_values and not channel.quotes_safely:
                _require_plain(request)
            channel.has_state |= leaves_state
            messages, prepared = _messages(channel, request.operations)
            channel.begin(b"".join(messages) + ending, probe, self.timeout)
            completions = None if action.sync else len(messages)
            keep = debug or bool(action.capture)
            answer = await channel.answer(probe, completions, request.copy, action.is_simple, keep)
            for name in prepared if answer.errors else ():
                channel.statements.pop(name, None)
            if debug:
                probe.dialogue = (b"\n".join(op.sql for op in request.operations), _shown(answer))
            return answer

        def judge(answer: Answer, session: Session, probe: Probe) -> None:
            check_errors(expect.error, answer.errors)
            if expect.rows is not None and expect.rows != (rows := _row_count(answer.tag)):
                raise mismatch(f"{expect.rows} rows", f"{rows} rows")
            if action.capture:
                extractions.take(session, lambda: _document(answer))

        return self.in_turn(render, talk, judge)

    def _tls_context(self) -> ssl.SSLContext:
        """As in libpq, a certificate is checked only if the mode or --ca asks for it."""
        tls = self.plan.tls
        checked = self._ssl_mode.startswith("verify") or tls.ca
        context = (tls if checked else replace(tls, insecure=True)).context()
        context.check_hostname &= self._ssl_mode == "verify-full"
        return context

    def _startup(self, session: Session) -> dict[bytes, bytes]:
        user = without_nul(self._credentials(session)[0] or "postgres")
        return {
            b"client_encoding": b"UTF8",
            b"application_name": b"replaykit",
            **{name(session): value(session) for name, value in self._settings},
            b"user": user,
            b"database": without_nul(self._database(session)) or user,
        }

    def _name(self, template: Template | None) -> Render:
        get = as_render(self.values.piece(template) if template else b"")
        return lambda session: without_nul(to_text(get(session)))

    def _operation(self, operation: Operation, is_simple: bool) -> Callable[[Session], _Rendered]:
        limit = min(operation.limit, 0x7FFFFFFF)
        if operation.close_statement:
            name = self._name(operation.close_statement)
            return lambda s: _Rendered([_close(b"S", name(s))], closes=name(s))
        portal = self._name(operation.close_portal or operation.fetch or operation.portal)
        if operation.close_portal:
            return lambda s: _Rendered([_close(b"P", portal(s))])
        if operation.sql is None:
            return lambda s: _Rendered(_execute(portal(s), limit))
        sql, statement = as_render(sql_piece(self.values, operation.sql)), operation.statement
        name, params = self._name(statement), [self.values.tree(v) for _, v in operation.params]

        def simple(session: Session) -> _Rendered:
            text = sql(session)
            return _Rendered([postgres.encode_query(text)], text)

        def extended(session: Session) -> _Rendered:
            text, named = sql(session), name(session)
            parse = Parse(named, text, operation.types).encode()
            if not operation.execute and operation.portal is None:
                return _Rendered([Message(b"D", b"S%b\0" % named).encode()], text, named, parse)
            given = (get(session) for get in params)
            cells = tuple([None if value is None else to_bytes(value) for value in given])
            bind = Bind(cursor := portal(session), named, (), cells).encode()
            execution = _execute(cursor, limit) if operation.execute else []
            return _Rendered([bind, *execution], text, named, parse)

        return simple if is_simple else extended


def _close(kind: bytes, name: bytes) -> bytes:
    return Message(b"C", b"%b%b\0" % (kind, name)).encode()


def _execute(portal: bytes, limit: int) -> list[bytes]:
    describe = Message(b"D", b"P%b\0" % portal)
    return [describe.encode(), Message(b"E", b"%b\0%b" % (portal, limit.to_bytes(4))).encode()]


def _messages(
    channel: PostgresChannel, operations: list[_Rendered]
) -> tuple[list[bytes], list[bytes]]:
    """What to send on this connection, and the names that it prepares."""
    messages, prepared, known = [], [], channel.statements
    for operation in operations:
        name, parse = operation.name, operation.parse
        if parse and not name:
            messages.append(parse)
        elif parse and known.get(name) != parse:
            # Closing a name that is not in use is no error.
            messages += _close(b"S", name), parse
            known[name] = parse
            prepared.append(name)
        elif operation.closes:
            known.pop(operation.closes, None)
        messages += operation.messages
    return messages, prepared


def _require_plain(request: _Request) -> None:
    """Refuse SQL with backslashes or non-ASCII text, which this server might misread."""
    if any(b"\\" in each.sql or not each.sql.isascii() for each in request.operations):
        expected = "standard_conforming_strings and a safe client_encoding, to quote a value"
        raise bad_value(expected, "other settings; use params:")


def _row_count(tag: bytes) -> int:
    last = tag.rpartition(b" ")[2]
    return int(last) if last.isdigit() and len(last) < 20 else 0


def _rows(answer: Answer) -> Iterator[Row]:
    columns: list[postgres.Column] = []
    for kind, payload in answer.kept:
        if kind == b"T":
            columns = postgres.decode_columns(payload)
        elif kind == b"D":
            cells = postgres.decode_row(payload)
            yield postgres_row(columns, [None if c is None else to_text(c) for c in cells])


def _document(answer: Answer) -> bytes:
    rows = list(_rows(answer))
    return as_json({"row": rows[0], "rows": rows} if rows else {"rows": rows})


def _shown(answer: Answer) -> bytes:
    errors = (postgres.decode_error(payload) for kind, payload in answer.kept if kind == b"E")
    lines = [b"ERROR %b" % error.get(b"M", b"") for error in errors]
    return b"\n".join([*lines, answer.tag, *map(as_json, _rows(answer))]).strip()


def driver_for(action: Action, http_version: str) -> type[Driver]:
    return PostgresDriver
