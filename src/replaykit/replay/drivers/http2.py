"""HTTP steps over HTTP/2."""

from __future__ import annotations

from functools import lru_cache
from typing import Final

from replaykit.replay.drivers.base import Driver, Perform
from replaykit.replay.drivers.http1_connection import IDEMPOTENT
from replaykit.replay.drivers.http2_pool import Pool
from replaykit.replay.http.reply import ReplyHandler
from replaykit.replay.http.request import Request, RequestTemplate
from replaykit.replay.session.probe import Probe
from replaykit.replay.session.state import Session
from replaykit.replay.session.values import Values
from replaykit.wire.http2_client import encode_header
from replaykit.workload.model import Chain, Step
from replaykit.workload.steps.http import HttpAction

# HTTP/2 forbids these, or carries them in another way.
_NOT_SENT: Final = frozenset(
    (b"connection", b"host", b"keep-alive", b"proxy-connection", b"transfer-encoding", b"upgrade")
)


@lru_cache(maxsize=2048)
def _field(name: bytes, value: bytes) -> bytes:
    name, value = name.lower(), value.strip(b" \t")
    if name in _NOT_SENT or (name == b"te" and value != b"trailers"):
        return b""
    return encode_header(name, value)


def readable(request: Request, body: bytes) -> bytes:
    """A request as --debug shows it."""
    lines = b"".join(b"%b: %b\r\n" % (n.lower(), v) for n, v in request.headers if _field(n, v))
    return b"%b %b HTTP/2\r\n%b\r\n%b" % (request.method.encode(), request.target, lines, body)


class MultiplexingDriver(Driver):
    """What HTTP/2 and gRPC share."""

    def __init__(self, values: Values, service: str) -> None:
        super().__init__(values, service)
        self.pool = Pool(self)
        scheme = b"https" if self.target.tls else b"http"
        authority = self.target.authority.encode()
        self._origin = _field(b":scheme", scheme) + _field(b":authority", authority)

    def header_block(self, request: Request) -> bytes:
        method, path = _field(b":method", request.method.encode()), _field(b":path", request.target)
        return b"".join([method, self._origin, path, *[_field(*pair) for pair in request.headers]])

    def close(self) -> None:
        self.pool.close()


class Http2Driver(MultiplexingDriver):
    def prepare(self, chain: Chain, step: Step) -> Perform:
        action = step.action
        assert isinstance(action, HttpAction)
        template = RequestTemplate(self.values, chain, step, action)
        handler = ReplyHandler(self.values, step, action, template.jar)
        exchange, debug, read_for = self.pool.exchange, self.plan.debug, action.read_for
        keep_body, may_resend = handler.needs_body or debug, action.method in IDEMPOTENT
        may_be_silent = handler.may_be_silent
        last_wire, last = b"", (Request("", b"", [], b""), b"")

        async def perform(session: Session, probe: Probe) -> None:
            nonlocal last_wire, last
            wire, target = template.wire(session, probe)
            if wire != last_wire:
                request = template.parts(wire, target)
                last_wire, last = wire, (request, self.header_block(request))
            request, block = last
            stream = await exchange(
                session, probe, block, request.body, keep_body, read_for, may_be_silent, may_resend
            )
            head, body = stream.head + stream.trailers, bytes(stream.body)
            if probe.stands_for:
                probe.sampled, body = (head, body), body if keep_body else b""
            if debug:
                probe.dialogue = (readable(request, request.body), head and head + b"\r\n" + body)
            if stream.failure:
                raise stream.failure
            if not probe.unanswered:
                handler.handle(session, probe, target, head, body)

        return perform
