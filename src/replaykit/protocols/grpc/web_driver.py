"""gRPC-Web calls, over HTTP/1.1. They are judged as gRPC calls are."""

from __future__ import annotations

import re
from typing import Final

from replaykit.protocols.grpc import web_wire as grpc_web
from replaykit.protocols.grpc import wire as grpc
from replaykit.protocols.grpc.driver import (
    CallReply,
    CallReplyHandler,
    call_headers,
    messages_of,
    metadata_of,
)
from replaykit.protocols.grpc.step import GrpcWebAction
from replaykit.protocols.protobuf.driver import compile_tree, encode_message
from replaykit.replay.drivers.base import Perform
from replaykit.replay.drivers.http1 import Http1Driver
from replaykit.replay.drivers.http1_connection import Reading
from replaykit.replay.http.head import HeadFacts, decoded_body, header_values
from replaykit.replay.http.request import RequestTemplate
from replaykit.replay.session.probe import Probe
from replaykit.replay.session.state import Session
from replaykit.traffic.exchange import to_text
from replaykit.workload.model import Chain, Step

_HEADER_NAME: Final = re.compile(rb"\n[^:\n]+:")


def _reply(head: bytes, body: bytes, status: int, is_cut: bool) -> CallReply:
    head = _HEADER_NAME.sub(lambda name: name[0].lower(), head)
    form = grpc_web.form_of(to_text(b"".join(header_values(head, b"content-type")[:1]).strip()))
    if status != 200 or not form:
        return CallReply(head, b"", b"", False)
    frames, trailers = grpc_web.unwrap(body and decoded_body(head, body), form, is_cut)
    return CallReply(head, b"".join(b"%b: %b\r\n" % pair for pair in trailers), frames, is_cut)


class GrpcWebDriver(Http1Driver):
    def prepare(self, chain: Chain, step: Step) -> Perform:
        action = step.action
        assert isinstance(action, GrpcWebAction)
        template = RequestTemplate(self.values, chain, step, action.request)
        handler = CallReplyHandler(self.values, step, action, template.jar)
        trees_of = compile_tree(self.values, step, action.messages)
        own = [
            (b"content-type", grpc_web.CONTENT_TYPES[action.web].encode()),
            *call_headers(action),
        ]
        replaced = {b"content-length", *(name for name, _ in own)}

        def render(session: Session, probe: Probe) -> tuple[bytes, bytes]:
            messages = map(encode_message, messages_of(trees_of(session)))
            body = grpc_web.wrap(grpc.encode(messages, action.compress or ""), action.web)
            request = template.render(session, probe)
            headers = metadata_of(request, replaced) + own
            wire = b"POST %b HTTP/1.1\r\n%bcontent-length: %d\r\n\r\n%b" % (
                request.target, b"".join(b"%b: %b\r\n" % pair for pair in headers), len(body), body,
            )  # fmt: skip
            return wire, request.target

        def handle(
            session: Session,
            probe: Probe,
            target: bytes,
            head: bytes,
            body: bytes,
            _: HeadFacts | None,
        ) -> None:
            answer = _reply(head, body, probe.status, bool(action.read_for))
            handler.handle(session, probe, target, answer)

        return self.round_trip(template, render, Reading(True, read_for=action.read_for), handle)
