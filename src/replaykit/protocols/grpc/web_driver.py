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
from replaykit.replay.drivers.http1_connection import LastReply
from replaykit.replay.http.head import header_values
from replaykit.replay.http.reply import decoded_body
from replaykit.replay.http.request import RequestTemplate
from replaykit.replay.session.probe import Probe
from replaykit.replay.session.state import Session
from replaykit.traffic.exchange import to_text
from replaykit.workload.model import Chain, Step

_HEADER_NAME: Final = re.compile(rb"\n[^:\n]+:")


def _reply(head: bytes, body: bytes, status: int, is_cut: bool) -> CallReply:
    head = _HEADER_NAME.sub(lambda name: name[0].lower(), head)
    form = grpc_web.form_of(to_text(b"".join(header_values(head, head, b"\ncontent-type:")[:1])))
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
        trees_of, last = compile_tree(self.values, step, action.messages), LastReply()
        own = [
            (b"content-type", grpc_web.CONTENT_TYPES[action.web].encode()),
            *call_headers(action),
        ]
        replaced = {b"content-length", *(name for name, _ in own)}

        async def perform(session: Session, probe: Probe) -> None:
            messages = map(encode_message, messages_of(trees_of(session)))
            body = grpc_web.wrap(grpc.encode(messages, action.compress or ""), action.web)
            request = template.render(session, probe)
            headers = metadata_of(request, replaced) + own
            wire = b"POST %b HTTP/1.1\r\n%bcontent-length: %d\r\n\r\n%b" % (
                request.target, b"".join(b"%b: %b\r\n" % pair for pair in headers), len(body), body,
            )  # fmt: skip
            idle = self.idle_connections(session)
            while idle and not idle[-1].take():
                idle.pop()
            connection = idle.pop() if idle else await self.connect(probe)
            reply = connection.send(wire, probe, last, True, False)
            if action.read_for:
                connection.stop_reading_after(action.read_for, False)
            failure = await reply
            head, received = connection.head, b"".join(connection.chunks)
            connection.chunks.clear()
            if connection.reusable and not template.closes:
                idle.append(connection)
            else:
                connection.close()
            if self.plan.debug:
                probe.dialogue = (wire, head and head + b"\r\n" + received)
            if failure:
                raise failure
            answer = _reply(head, received, probe.status, bool(action.read_for))
            handler.handle(session, probe, request.target, answer)

        return perform
