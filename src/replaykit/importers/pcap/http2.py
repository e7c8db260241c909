"""HTTP/2 conversations, gRPC among them: one exchange for each stream."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from replaykit.importers.pcap import http, losses
from replaykit.importers.pcap.flow import MAX_BODY, MAX_UNANSWERED, Conversation, Flow
from replaykit.importers.request_parts import is_method
from replaykit.traffic.exchange import Headers
from replaykit.wire.errors import ProtocolError
from replaykit.wire.http2 import Data, Event, HeaderBlock, Reader
from replaykit.wire.message import Message, Moment, is_valid_header

_UPGRADE_HEADERS = ("connection", "upgrade", "http2-settings")


@dataclass
class _Stream:
    request: Message
    reply: Message | None = None


class Http2(Conversation):
    def __init__(self, flow: Flow, upgraded: Message | None = None) -> None:
        self._flow = flow
        # Keyed by `from_client`. A direction that can no longer be decoded is removed.
        self._readers = {True: Reader(from_client=True), False: Reader(from_client=False)}
        self._streams: dict[int, _Stream] = {}
        self._newest = 0
        if upgraded:
            upgraded.version = "2"
            upgraded.headers = tuple(
                pair for pair in upgraded.headers if pair[0].lower() not in _UPGRADE_HEADERS
            )
            self._streams[1], self._newest = _Stream(upgraded), 1

    def feed(self, from_client: bool, data: bytes, now: Moment) -> None:
        self._read(from_client, lambda reader: reader.feed(data, now), now)

    def skip(self, from_client: bool, size: int | None, now: Moment) -> None:
        self._read(from_client, lambda reader: reader.skip(size, now), now)

    def close(self, ended: bool) -> None:
        if True in self._readers and self._readers[True].is_inside_headers:
            self._flow.losses.leave_out(losses.INCOMPLETE)
        for number in list(self._streams):
            self._finish(number)

    def _read(
        self, from_client: bool, events: Callable[[Reader], Iterator[Event]], now: Moment
    ) -> None:
        if from_client not in self._readers:
            return
        try:
            for event in events(self._readers[from_client]):
                self._handle(from_client, event, now)
        except ProtocolError:
            del self._readers[from_client]
            if from_client:
                self._flow.losses.leave_out(losses.UNDECODABLE)
            for stream in self._streams.values():
                message = stream.request if from_client else stream.reply
                if message and not message.ended:
                    message.cut = True

    def _handle(self, from_client: bool, event: Event, now: Moment) -> None:
        stream = self._streams.get(event.stream)
        if stream is None:
            if isinstance(event, HeaderBlock) and event.stream % 2 and event.stream > self._newest:
                self._open(from_client, event)
            return
        if not isinstance(event, HeaderBlock | Data):
            self._finish(event.stream)
            return
        message = stream.request if from_client else stream.reply
        if isinstance(event, Data):
            if message and event.data is None:
                message.cut = True
            elif message and event.data:
                message.add_body(event.data)
        elif message:
            message.headers += _regular(event.headers)
        else:
            message = stream.reply = _reply(event)
        if message:
            message.last_us, message.ended = now[0], event.ends
        if stream.request.ended and stream.reply and stream.reply.ended:
            self._finish(event.stream)

    def _open(self, from_client: bool, block: HeaderBlock) -> None:
        self._newest = block.stream
        if not from_client:
            self._flow.losses.leave_out(losses.UNSEEN_REQUEST)
            return
        request = _request(block)
        if not (request.target and is_method(request.method)):
            tunnel = request.method == "CONNECT"
            self._flow.losses.leave_out(losses.TUNNEL if tunnel else losses.MALFORMED)
            return
        self._streams[block.stream] = _Stream(request)
        if len(self._streams) > MAX_UNANSWERED:
            self._finish(next(iter(self._streams)))

    def _finish(self, number: int) -> None:
        stream = self._streams.pop(number)
        # A streaming call may well be cancelled or answered before its client has finished.
        streaming = stream.request.fields.get("content-type", "").startswith("application/grpc")
        if not stream.request.ended and not (streaming and _is_whole(stream.request)):
            stream.request.cut = True
        http.emit(self._flow, stream.request, stream.reply)


def _is_whole(call: Message) -> bool:
    """Whether a gRPC call's body ends at the end of a message."""
    position = 0
    while position < len(call.body):
        position += 5 + int.from_bytes(call.body[position + 1 : position + 5])
    return position == len(call.body)


def _regular(headers: Headers) -> Headers:
    """The valid headers, which excludes pseudo-headers such as `:path`."""
    return tuple(pair for pair in headers if is_valid_header(*pair))


def _request(block: HeaderBlock) -> Message:
    fields, headers = dict(block.headers), _regular(block.headers)
    invalid = len(headers) < sum(name[:1] != ":" for name, _ in block.headers)
    crumbs = [value for name, value in headers if name == "cookie"]
    if len(crumbs) > 1:
        first = headers.index(("cookie", crumbs[0]))
        others = (pair for pair in headers[first:] if pair[0] != "cookie")
        headers = (*headers[:first], ("cookie", "; ".join(crumbs)), *others)
    if ":authority" in fields:
        fields["host"] = fields[":authority"]
    request = Message(headers, fields, block.began, block.began[0])
    request.method, request.target = fields.get(":method", ""), fields.get(":path", "")
    request.version, request.body_limit, request.ended = "2", MAX_BODY, block.ends
    request.had_invalid_header = invalid
    return request


def _reply(block: HeaderBlock) -> Message | None:
    """None for an interim reply."""
    reply = Message(_regular(block.headers), dict(block.headers), block.began, block.began[0])
    status = reply.fields.get(":status", "")
    if not (len(status) == 3 and status.isascii() and status.isdigit()):
        raise ProtocolError("an HTTP/2 reply has no status")
    reply.status = int(status)
    reply.body_limit = http.reply_body_limit(reply.fields.get("content-type", ""))
    return reply if reply.status >= 200 else None
