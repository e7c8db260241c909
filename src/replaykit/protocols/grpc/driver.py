"""gRPC calls. `grpc-status` decides success, and results show the equivalent HTTP status."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Final, NamedTuple

from replaykit.protocols.grpc import wire as grpc
from replaykit.protocols.grpc.step import GrpcAction, GrpcExpect, GrpcWebAction
from replaykit.protocols.protobuf.driver import (
    compile_field_extraction,
    compile_tree,
    encode_message,
    find_values,
)
from replaykit.protocols.protobuf.reading import read_message
from replaykit.protocols.protobuf.step import FieldExtraction
from replaykit.replay.drivers.base import Driver, Perform
from replaykit.replay.drivers.http2 import MultiplexingDriver, readable
from replaykit.replay.drivers.http2_connection import Stream
from replaykit.replay.http.expect import accepted_statuses, same_value
from replaykit.replay.http.head import header_values
from replaykit.replay.http.reply import ReplyHandler
from replaykit.replay.http.request import Request, RequestTemplate
from replaykit.replay.session.extracting import compile_keeping, forgiving
from replaykit.replay.session.probe import Probe, StepFailed, bad_value, mismatch
from replaykit.replay.session.state import Session
from replaykit.replay.session.values import Values
from replaykit.traffic.exchange import to_bytes, to_text
from replaykit.wire.errors import ProtocolError
from replaykit.workload.filters import FILTERS
from replaykit.workload.model import Action, Chain, Step
from replaykit.workload.steps.http import HttpExtraction, Size
from replaykit.workload.syntax.values import json_text

# Replay states these itself, whatever the service's shared headers say.
_OWN_HEADERS: Final = (b"content-length", b"content-type", b"grpc-encoding", b"te")
_MAX_TIMEOUT_MS: Final = 99_999_999
_TICK_S: Final = 0.002  # A deadline is sent in milliseconds, and timers round it again.
_SHOWN_MESSAGES: Final = 20


class CallReply(NamedTuple):
    """A gRPC-Web reply, with the attributes of an HTTP/2 `Stream` that the handler reads."""

    head: bytes
    trailers: bytes
    body: bytes
    left: bool  # Whether replay stopped reading before the reply had ended.


def messages_of(trees: object) -> list[Any]:
    if not isinstance(trees := trees or [], list):
        raise bad_value("a list of messages", "another kind of value")
    return [tree for tree in trees if tree is not None]


def call_headers(action: GrpcAction) -> list[tuple[bytes, bytes]]:
    headers = []
    if action.compress:
        headers.append((b"grpc-encoding", action.compress.encode()))
    if action.deadline:
        milliseconds = min(max(round(action.deadline * 1000), 1), _MAX_TIMEOUT_MS)
        headers.append((b"grpc-timeout", b"%dm" % milliseconds))
    return headers


def metadata_of(request: Request, replaced: set[bytes]) -> list[tuple[bytes, bytes]]:
    kept = (pair for pair in request.headers if pair[0].lower() not in replaced)
    return [(name, grpc.write_metadata(name, value)) for name, value in kept]


def _header(head: bytes, name: bytes) -> str:
    return to_text(b"".join(header_values(head, name)[-1:]).strip())


def _replies(stream: Stream | CallReply) -> list[bytes]:
    encoding = _header(stream.head, b"grpc-encoding")
    if not stream.left:
        return grpc.decode(bytes(stream.body), encoding)
    buffer = bytearray(stream.body)  # We may have left in the middle of a message.
    return list(iter(lambda: grpc.take_message(buffer, encoding), None))


def _shown(trees: object) -> bytes:
    return to_bytes(str(FILTERS["json_value"](trees)))


def _readable_reply(stream: Stream | CallReply) -> bytes:
    try:
        body = _shown([read_message(message) for message in _replies(stream)[:_SHOWN_MESSAGES]])
    except ProtocolError:
        body = bytes(stream.body)
    return stream.head and stream.head + stream.trailers + b"\r\n" + body


class CallReplyHandler:
    """Checks one step's replies, and runs its extractors."""

    def __init__(self, values: Values, step: Step, action: GrpcAction, jar: str | None) -> None:
        judged = "expect_mismatch" in values.workload.failure.when
        self._expect = expect = action.expect if judged else GrpcExpect(status=("any",))
        self._deadline = action.deadline
        named = action.capture.items()
        of_metadata = {name: each for name, each in named if isinstance(each, HttpExtraction)}
        self._metadata = ReplyHandler(
            values, step, replace(action.request, capture=of_metadata), jar
        )
        extractors = {
            name: forgiving(compile_field_extraction(values, step, each), each)
            for name, each in named
            if isinstance(each, FieldExtraction)
        }
        self._keep = compile_keeping(step.id, extractors)
        self._fields = [(path, node, values.tree(node)) for path, node in expect.fields.items()]
        self.needs_body = bool(extractors or self._fields or expect.messages)

    def handle(
        self, session: Session, probe: Probe, target: bytes, stream: Stream | CallReply
    ) -> None:
        head, is_grpc = stream.head + stream.trailers, probe.status == 200
        status = self._check_status(session, probe, head, stream.left)
        self._metadata.handle(session, probe, target, head, b"")
        if not self.needs_body:
            return
        messages = _replies(stream) if is_grpc else []
        if status == "OK":
            self._check_messages(session, messages)
        self._keep(messages, session)

    def expects_reset(self, probe: Probe, code: int) -> bool:
        """A reset is a broken call, unless the step names the status that it stands for."""
        is_late = bool(self._deadline and probe.done - probe.sent >= self._deadline - _TICK_S)
        status = grpc.status_of_reset(code, is_late)
        if is_named := status in self._expect.status:
            probe.status = grpc.HTTP_STATUSES[status]
        return is_named

    def _check_status(self, session: Session, probe: Probe, head: bytes, left: bool) -> str:
        code, rules = _header(head, b"grpc-status"), self._expect.status
        if not code and probe.status < 400 and not (left and probe.status == 200):
            got = f"HTTP status {probe.status} with no grpc-status"
            raise StepFailed("protocol_error", "download", "a gRPC reply", got)
        status = grpc.status_of_reply(code, probe.status)
        origin = "" if code or status == "OK" else f" (HTTP status {probe.status})"
        probe.status = grpc.HTTP_STATUSES[status]
        if status in rules or "any" in rules:
            return status
        if "recorded" in rules:
            recorded = session.row.get("status", 0) if session.row else 0
            if probe.status in accepted_statuses(("recorded",), recorded):
                return status
            like = (name for name, same in grpc.HTTP_STATUSES.items() if same == recorded < 499)
            rules = tuple(like) or ("OK",)
        raise mismatch("status " + " or ".join(rules), f"status {status}{origin}")

    def _check_messages(self, session: Session, messages: list[bytes]) -> None:
        bounds, count = self._expect.messages or Size(), len(messages)
        if bounds.min is not None and count < bounds.min:
            raise mismatch(f"at least {bounds.min} messages", str(count))
        if bounds.max is not None and count > bounds.max:
            raise mismatch(f"at most {bounds.max} messages", str(count))
        for path, node, get in self._fields:
            wanted, found = get(session), find_values(messages, path)
            # On the wire a flag is a number, and a field with its default value is left out.
            wanted = int(wanted) if isinstance(wanted, bool) else wanted
            found = [int(v) if isinstance(v, bool) else v for v in found] or [0, ""]
            if not any(same_value(wanted, value) for value in found):
                raise mismatch(f"{path} to be {json_text(node)}", "another value")


class GrpcDriver(MultiplexingDriver):
    def prepare(self, chain: Chain, step: Step) -> Perform:
        action = step.action
        assert isinstance(action, GrpcAction)
        template = RequestTemplate(self.values, chain, step, action.request)
        handler = CallReplyHandler(self.values, step, action, template.jar)
        trees_of = compile_tree(self.values, step, action.messages)
        own = [(b"te", b"trailers"), (b"content-type", b"application/grpc"), *call_headers(action)]
        replaced = {*_OWN_HEADERS, *(name for name, _ in own)}
        debug, encoding = self.plan.debug, action.compress or ""

        async def perform(session: Session, probe: Probe) -> None:
            trees = messages_of(trees_of(session))
            body = grpc.encode(map(encode_message, trees), encoding)
            request = template.render(session, probe)
            request = request._replace(headers=own + metadata_of(request, replaced))
            block, keep_body = self.header_block(request), handler.needs_body or debug
            stream = await self.pool.exchange(
                session, probe, block, body, keep_body, action.read_for
            )
            if debug:
                probe.dialogue = (readable(request, _shown(trees)), _readable_reply(stream))
            if not stream.failure:
                handler.handle(session, probe, request.target, stream)
            elif stream.reset is None or not handler.expects_reset(probe, stream.reset):
                raise stream.failure

        return perform


def driver_for(action: Action, http_version: str) -> type[Driver]:
    if isinstance(action, GrpcWebAction):
        from replaykit.protocols.grpc.web_driver import GrpcWebDriver  # It builds on this module.

        return GrpcWebDriver
    return GrpcDriver
