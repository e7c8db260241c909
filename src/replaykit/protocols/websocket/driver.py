"""WebSocket steps. A socket belongs to one session, which knows it by name."""

from __future__ import annotations

import asyncio
from typing import Final

from replaykit.errors import InputError
from replaykit.protocols.protobuf.driver import compile_message
from replaykit.protocols.websocket.answers import Answers, Wait
from replaykit.protocols.websocket.connection import Socket
from replaykit.protocols.websocket.step import WebSocketMessage, WebSocketOpen
from replaykit.replay.clock import now
from replaykit.replay.drivers.base import Driver, Perform
from replaykit.replay.http.reply import ReplyHandler
from replaykit.replay.http.request import Request, RequestTemplate
from replaykit.replay.session.json_writer import JsonWriter
from replaykit.replay.session.pieces import Member, Piece, as_render, concat, when_present
from replaykit.replay.session.probe import Probe, StepFailed, StepSkipped
from replaykit.replay.session.state import Session
from replaykit.replay.session.values import Values, optional_slot
from replaykit.workload.filters import as_text
from replaykit.workload.model import Action, Chain, Step
from replaykit.workload.steps.http import HttpService
from replaykit.workload.template import Template

_HANDSHAKE_HEADERS: Final = (
    b"connection", b"upgrade", b"sec-websocket-key", b"sec-websocket-version",
)  # fmt: skip


def _upgrade(request: Request, key: bytes) -> bytes:
    headers = [pair for pair in request.headers if pair[0].lower() not in _HANDSHAKE_HEADERS]
    return (
        b"GET %b HTTP/1.1\r\n%bUpgrade: websocket\r\nConnection: Upgrade\r\n"
        b"Sec-WebSocket-Key: %b\r\nSec-WebSocket-Version: 13\r\n\r\n"
    ) % (request.target, b"".join(b"%b: %b\r\n" % pair for pair in headers), key)


class WebSocketDriver(Driver):
    def __init__(self, values: Values, service: str) -> None:
        super().__init__(values, service)
        self._tls = self.plan.tls.context(["http/1.1"]) if self.target.tls else None
        self._open: set[Socket] = set()

    def prepare(self, chain: Chain, step: Step) -> Perform:
        if isinstance(step.action, WebSocketOpen):
            return self._prepare_open(chain, step, step.action)
        assert isinstance(step.action, WebSocketMessage)
        self._check_opened(chain, step, step.action.socket)
        return self._prepare_message(step, step.action)

    def close(self) -> None:
        for socket in [*self._open]:
            socket.drop()

    def _check_opened(self, chain: Chain, step: Step, name: Template) -> None:
        workload = self.values.workload
        steps = (other for _, other in workload.steps()) if workload.timeline else chain.steps
        opened = {
            other.action.socket.literal
            for other in steps
            if isinstance(other.action, WebSocketOpen) and other.service == step.service
        }
        if not (opened and (name.refs or opened & {name.literal, None})):
            raise InputError(
                f"step {step.id} uses a socket that no ws_open step of its service opens",
                workload.where(step.line),
                "write the name that the ws_open step gives under socket:",
            )

    def _prepare_open(self, chain: Chain, step: Step, action: WebSocketOpen) -> Perform:
        template = RequestTemplate(self.values, chain, step, action.request)
        handler = ReplyHandler(self.values, step, action.request, template.jar)
        name_of = self.values.value(action.socket)

        async def perform(session: Session, probe: Probe) -> None:
            request, key = template.render(session, probe), (self, as_text(name_of(session)))
            socket = await self.dialer.open(self._new_socket, probe, self._tls)
            if earlier := session.resources.get(key):
                earlier.close()
            session.resources[key] = socket
            wire = _upgrade(request, socket.key)
            try:
                await self._shake_hands(socket, wire, probe)
            finally:
                if self.plan.debug:
                    probe.dialogue = (wire, socket.head and socket.head + b"\r\n")
                if socket.status != 101:
                    socket.close()
            handler.handle(session, probe, request.target, socket.head, b"")

        return perform

    def _new_socket(self) -> Socket:
        # The rules of a version 1 workload were written against whole batches.
        return Socket(self._open, splits_batches=self.values.workload.version > 1)

    async def _shake_hands(self, socket: Socket, wire: bytes, probe: Probe) -> None:
        probe.bytes_sent, probe.sent = len(wire), now()
        socket.upgrade(wire)
        async with asyncio.timeout(self.timeout):
            while not (socket.status or socket.ended):
                await socket.changed()
        if not socket.status:
            raise StepFailed("protocol_error", "first_byte", "a WebSocket handshake", socket.ended)
        probe.first_byte = probe.done = now()
        probe.status, probe.bytes_received = socket.status, len(socket.head)

    def _prepare_message(self, step: Step, action: WebSocketMessage) -> Perform:
        name_of, answers = self.values.value(action.socket), Answers(self.values, step, action)
        render = as_render(self._payload(step, action)) if action.sends else None
        binary = action.binary or action.protobuf is not None

        async def perform(session: Session, probe: Probe) -> None:
            socket: Socket | None = session.resources.get((self, as_text(name_of(session))))
            if socket is None or socket.status != 101:
                raise StepSkipped  # The step that opens it has failed.
            data = render(session) if render else b""
            if render and socket.ended:
                raise StepFailed("protocol_error", "request", "an open socket", socket.ended)
            wait = Wait(answers, socket, session, socket.received if render else 0)
            probe.sent = now()
            if render:
                probe.bytes_sent = socket.send(data, binary)
            try:
                await wait.run()
            finally:
                self._report(probe, data, wait)
                if action.close:
                    socket.close()

        return perform

    def _report(self, probe: Probe, sent: bytes, wait: Wait) -> None:
        if wait.used:
            probe.first_byte = max(probe.sent, min(message.at for message in wait.used))
            probe.bytes_received = sum(len(message.data) for message in wait.used)
        if wait.is_over:
            probe.done = max([probe.sent, *(message.at for message in wait.used)])
        if self.plan.debug:
            shown = wait.used or filter(None, [wait.last])
            probe.dialogue = (sent, b"\n".join(message.data for message in shown))

    def _payload(self, step: Step, action: WebSocketMessage) -> Piece:
        def text(template: Template | None) -> Piece:
            piece = self.values.piece(template) if template else b""
            return when_present(Member(piece, optional_slot(step, template)))

        body = text(action.text)
        if action.json:
            assert isinstance(self.service, HttpService)
            style = self.service.json_style if action.json_style is None else action.json_style
            body = JsonWriter(self.values, step, style).compile(action.json.value)
        elif action.protobuf is not None:
            body = compile_message(self.values, step, action.protobuf)
        return concat((text(action.prefix), body, text(action.suffix)))


def driver_for(action: Action, http_version: str) -> type[Driver]:
    return WebSocketDriver
