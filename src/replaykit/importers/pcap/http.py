"""A request and its reply, of any HTTP version, as an exchange."""

from __future__ import annotations

import functools

from replaykit.importers.pcap import losses
from replaykit.importers.pcap.flow import MAX_REPLY_BODY, Flow
from replaykit.importers.request_parts import origin_of, safe_target, split_url
from replaykit.traffic.exchange import UNKNOWN_DURATION, Exchange, Flag
from replaykit.wire.compression import decompress_reply
from replaykit.wire.errors import ProtocolError
from replaykit.wire.message import Message

BODILESS = (204, 304)
EVENT_STREAM = "text/event-stream"

_MEDIA = ("image/", "font/", "audio/", "video/", "application/font", "application/x-font")


@functools.lru_cache(maxsize=256)
def reply_body_limit(content_type: str) -> int:
    return 0 if content_type.lower().startswith(_MEDIA) else MAX_REPLY_BODY


def locate(flow: Flow, request: Message) -> tuple[str, str]:
    """A request's origin, and its path and query."""
    origin, target = origin_of(flow.scheme, request.fields.get("host", "")), request.target
    if target[0] != "/":
        origin, target = split_url(target) or (origin, target)
    if " " in target or not (target.isascii() and target.isprintable()):
        target = safe_target(target)
    return origin or origin_of(flow.scheme, flow.authority), target


def emit(flow: Flow, request: Message, reply: Message | None) -> None:
    """Record the exchange, or count why it is left out."""
    if request.method == "CONNECT":
        flow.losses.leave_out(losses.TUNNEL)
        return
    if request.cut:
        flow.losses.leave_out(losses.INCOMPLETE)
        return
    flags = Flag.PIPELINED if request.pipelined else 0
    if request.oversized:
        flags |= Flag.BODY_MISSING
        flow.losses.caveat(losses.BODY_NOT_KEPT)
    if request.had_invalid_header:
        flow.losses.caveat(losses.INVALID_HEADER)
    start_us, packet = request.began
    if reply is None:
        flow.losses.caveat(losses.NO_REPLY)
        reply, duration_us = Message((), {}, request.began, start_us), UNKNOWN_DURATION
        reply_body, reply_flags = b"", Flag.REPLY_BODY_MISSING
    else:
        duration_us = reply.last_us - start_us if reply.last_us > start_us else 0
        reply_body, reply_flags = _reply_body(flow, reply)
    origin, target = locate(flow, request)
    flow.capture.exchanges.append(
        Exchange(
            start_us, packet, duration_us, flow.end_user or flow.client.host, origin,
            request.method, target, request.headers, reply.status, flags | reply_flags, "",
            request.version, "http", flow.name, bytes(request.body), reply.headers, reply_body,
        )
    )  # fmt: skip


def _reply_body(flow: Flow, reply: Message) -> tuple[bytes, int]:
    fields = reply.fields
    flags = Flag.ENDLESS if EVENT_STREAM in fields.get("content-type", "") else 0
    if not reply.ended:
        flags |= Flag.REPLY_BODY_MISSING | (0 if "content-length" in fields else Flag.ENDLESS)
    if reply.cut or not reply.ended:
        flow.losses.caveat(losses.REPLY_CUT)
    elif reply.oversized and reply.body_limit:
        flow.losses.caveat(losses.REPLY_TOO_LARGE)
    if reply.cut or reply.oversized or flags == Flag.REPLY_BODY_MISSING:
        return b"", flags | Flag.REPLY_BODY_MISSING
    if "content-encoding" not in fields and "transfer-encoding" not in fields:
        return bytes(reply.body), flags
    transfer = fields.get("transfer-encoding", "").lower().replace("chunked", "")
    encodings = f"{fields.get('content-encoding', '')},{transfer}"
    try:
        return decompress_reply(bytes(reply.body), encodings, MAX_REPLY_BODY), flags
    except ProtocolError:
        flow.losses.caveat(losses.REPLY_UNREADABLE)
        return b"", flags | Flag.REPLY_BODY_MISSING
