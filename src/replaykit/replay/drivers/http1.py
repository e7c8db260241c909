"""HTTP/1.1 with keep-alive. A connection carries one request at a time."""

from __future__ import annotations

from collections.abc import Callable

from replaykit.replay.clock import now
from replaykit.replay.drivers.base import Driver, Perform
from replaykit.replay.drivers.http1_connection import IDEMPOTENT, Connection, Pool, Reading
from replaykit.replay.http.head import HeadFacts
from replaykit.replay.http.reply import ReplyHandler
from replaykit.replay.http.request import RequestTemplate
from replaykit.replay.session.probe import Probe
from replaykit.replay.session.state import Session
from replaykit.replay.session.values import Values
from replaykit.workload.model import Chain, Step
from replaykit.workload.steps.http import HttpAction

Render = Callable[[Session, Probe], tuple[bytes, bytes]]  # Gives a request, and its target.
Handle = Callable[[Session, Probe, bytes, bytes, bytes, HeadFacts | None], None]


class _Idle(list[Connection]):
    """Connections that wait for a request, the most recently used last."""

    def close(self) -> None:
        while self:
            self.pop().close()


class Http1Driver(Driver):
    def __init__(self, values: Values, service: str) -> None:
        super().__init__(values, service)
        self._tls = self.plan.tls.context(["http/1.1"]) if self.target.tls else None
        self._pool = Pool(self.timeout)
        self._shared = _Idle() if self.warm else None

    def prepare(self, chain: Chain, step: Step) -> Perform:
        action = step.action
        assert isinstance(action, HttpAction)
        request = RequestTemplate(self.values, chain, step, action)
        handler = ReplyHandler(self.values, step, action, request.jar)
        head_only = action.method == "HEAD"
        reading = Reading(handler.needs_body, head_only, action.read_for, handler.may_be_silent)
        return self.round_trip(request, request.wire, reading, handler.handle)

    def round_trip(
        self, template: RequestTemplate, render: Render, reading: Reading, handle: Handle
    ) -> Perform:
        """`handle` is given the request's target, and the reply's head, body and facts."""
        shared, debug = self._shared, self.plan.debug
        keeps_alive, may_resend = not template.closes, template.method in IDEMPOTENT
        reading.keeps_body = keeps_body = reading.keeps_body or debug

        async def perform(session: Session, probe: Probe) -> None:
            wire, target = render(session, probe)
            idle = session.resources.setdefault(self, _Idle()) if shared is None else shared
            while idle:
                connection = idle.pop()
                if connection.take():
                    break
            else:
                connection = await self._connect(probe)
            failure = await connection.send(wire, probe, reading)
            if failure is not None and connection.was_stale:
                if probe.bytes_sent and may_resend:
                    probe.note_resend(now())
                if not probe.bytes_sent or may_resend:
                    connection = await self._connect(probe)
                    failure = await connection.send(wire, probe, reading)
            head, chunks = connection.head, connection.chunks
            body = b"".join(chunks) if keeps_body else b""
            if probe.stands_for:
                probe.sampled = head, body or b"".join(chunks)
            chunks.clear()
            if connection.reusable and keeps_alive:
                idle.append(connection)
            else:
                connection.close()
            if debug:
                probe.dialogue = (wire, head + b"\r\n" + body if head else b"")
            if failure is not None:
                raise failure
            if not probe.unanswered:
                handle(session, probe, target, head, body, connection.facts)

        return perform

    async def _connect(self, probe: Probe) -> Connection:
        return await self.dialer.open(self._new_connection, probe, self._tls)

    def close(self) -> None:
        for connection in [*self._pool.open]:
            connection.close()

    def _new_connection(self) -> Connection:
        return Connection(self._pool)
