"""HTTP/1 conversations: requests paired with replies, first in, first out."""

from __future__ import annotations

from collections import deque

from replaykit.importers.pcap import http, losses
from replaykit.importers.pcap.flow import (
    MAX_BODY,
    MAX_UNANSWERED,
    Conversation,
    Flow,
    ProtocolReader,
    protocol_readers,
)
from replaykit.importers.pcap.http2 import Http2
from replaykit.protocols.registry import carried_by_http
from replaykit.wire.http1 import NO_BODY, Parser
from replaykit.wire.message import Message, Moment

_SWITCHING = 101


class Http1(Conversation):
    def __init__(self, flow: Flow) -> None:
        self._flow, lines = flow, flow.capture.header_lines
        self._requests = Parser(
            True, lines, self._request_began, self._request_ended, self._request_lost
        )
        self._replies = Parser(False, lines, self._reply_began, self._reply_ended, self._reply_lost)
        # Requests whose reply has not begun. None holds the place of one that could not be read.
        self._waiting: deque[Message | None] = deque()
        self._answering: Message | None = None
        # A request that is still being sent, though its reply is over.
        self._answered_early: tuple[Message, Message | None] | None = None
        if flow.midway:
            self._requests.search()
            self._replies.search()

    def feed(self, from_client: bool, data: bytes, now: Moment) -> None:
        if from_client:
            self._requests.feed(data, now)
        elif rest := self._replies.feed(data, now):
            self._flow.conversation.feed(False, rest, now)

    def skip(self, from_client: bool, size: int | None, now: Moment) -> None:
        (self._requests if from_client else self._replies).skip(size)

    def close(self, ended: bool) -> None:
        if request := self._requests.take_unfinished():
            request.cut |= not request.may_lack_body
            request.ended = True
            self._request_ended(request)
        if ended:
            self._replies.close()
        if (reply := self._replies.take_unfinished()) and self._answering:
            self._finish(self._answering, reply)
        while self._waiting:
            self._finish(self._waiting.popleft(), None)

    def _request_began(self, request: Message) -> int:
        waiting = self._waiting
        if self._replies.searching:
            self._resume_replies()
        while waiting and (waiting[0] is None or len(waiting) > MAX_UNANSWERED):
            self._finish(waiting.popleft(), None)
        if waiting:
            request.pipelined = True
        if "expect" in request.fields:
            request.may_lack_body = True
        waiting.append(request)
        return MAX_BODY

    def _request_ended(self, request: Message) -> None:
        if request.may_lack_body and not request.body:
            # The server refused the body before it was sent.
            request.oversized = request.fields.get("content-length", "0") != "0"
        if self._answered_early:
            http.emit(self._flow, *self._answered_early)
            self._answered_early = None

    def _request_lost(self, missing: bool) -> None:
        self._flow.losses.leave_out(losses.INCOMPLETE if missing else losses.MALFORMED)
        if self._replies.searching:
            self._resume_replies()
        self._waiting.append(None)

    def _resume_replies(self) -> None:
        """The client has moved on, so the replies that were being looked for are lost."""
        while self._waiting:
            self._finish(self._waiting.popleft(), None)
        self._replies.expect_message()

    def _reply_began(self, reply: Message) -> int:
        status = reply.status
        if status < 200 and status != _SWITCHING:
            return NO_BODY
        if self._requests.searching and self._waiting:
            self._requests.expect_message()
        if not self._waiting:
            self._flow.losses.leave_out(losses.UNSEEN_REQUEST)
        request = self._answering = self._waiting.popleft() if self._waiting else None
        if status == _SWITCHING or status in http.BODILESS:
            return NO_BODY
        if request is None:
            reply.may_lack_body = True  # It may answer a HEAD.
            return 0
        if request.method == "HEAD" or (request.method == "CONNECT" and status < 300):
            return NO_BODY
        return http.reply_body_limit(reply.fields.get("content-type", ""))

    def _reply_ended(self, reply: Message) -> None:
        request, self._answering = self._answering, None
        if reply.status == _SWITCHING:
            self._switch(request, reply)
        elif request is not None:
            self._finish(request, reply)
            if request.method == "CONNECT" and reply.status < 300:
                self._stop_parsing()
                self._flow.restart()

    def _reply_lost(self, missing: bool) -> None:
        if missing and self._waiting:
            if self._requests.searching:
                self._requests.expect_message()
            self._finish(self._waiting.popleft(), None)

    def _finish(self, request: Message | None, reply: Message | None) -> None:
        if request is None:
            return
        if request.ended:
            http.emit(self._flow, request, reply)
        else:
            self._answered_early = request, reply

    def _switch(self, request: Message | None, reply: Message) -> None:
        flow, protocol = self._flow, reply.fields.get("upgrade", "").lower()
        if protocol != "h2c":
            self._finish(request, reply)
        self._stop_parsing()
        if request is None:
            flow.abandon(losses.JOINED_MIDWAY)
        elif protocol == "h2c":
            flow.conversation = Http2(flow, upgraded=request)
        elif reader := _carried(protocol) or _carried(request.fields.get("upgrade", "").lower()):
            flow.upgraded_at = http.locate(flow, request)
            flow.conversation = reader(flow)
        else:
            flow.restart()

    def _stop_parsing(self) -> None:
        self._replies.stopped = True
        self._flow.midway = False
        self.close(ended=True)


def _carried(upgrade: str) -> type[ProtocolReader] | None:
    """The reader of the protocol that an Upgrade header names."""
    return protocol_readers().get(upgrade) if upgrade in carried_by_http() else None
