"""Messages that travel inside HTTP: long polls, and framings that import cannot open."""

from __future__ import annotations

import re
from functools import lru_cache

from replaykit.fields.formats.sockets.engine_io import PACKETS
from replaykit.fields.framing import looks_framed
from replaykit.fields.http import body_part, part_nodes
from replaykit.fields.tree import children
from replaykit.traffic.exchange import Exchange, Flag, header, to_text
from replaykit.traffic.stats import ImportStats

_FRAMED_TYPE = re.compile(r"grpc-web|connect\+|protobuf|gwt-rpc|msgpack|thrift|x-amf|cbor")


def moved_to_its_reply(poll: Exchange, stats: ImportStats) -> Exchange:
    """Move a long poll to the time of its reply.

    A later request causes that reply. If the poll stayed first, that request might be made to wait
    for it or to link to it.
    """
    if poll.flags & Flag.FROM_LOG:
        return poll
    if not poll.status:
        return poll._replace(flags=poll.flags | Flag.ENDLESS)
    stats.caveats["long_poll_sent_late"] += 1
    return poll._replace(start_us=poll.start_us + max(poll.duration_us, 0), duration_us=0)


def unknown_framing(exchange: Exchange) -> str:
    """Words for a request's body, if it has a framing that no format reads; else ""."""
    if named := _framing_named_by(header(exchange.headers, "content-type")):
        return f"{named} bodies"
    if exchange.body.startswith((b"{", b"[", b"--")) or not looks_framed(
        to_text(exchange.body[:500])
    ):
        return ""
    _, media_type, text = body_part(exchange)
    is_text = not media_type or media_type.lower().startswith(("text/plain", PACKETS))
    return "request bodies" if is_text and not is_opened(text, media_type) else ""


@lru_cache(maxsize=256)
def _framing_named_by(media_type: str) -> str:
    named = _FRAMED_TYPE.search(media_type.lower())
    return named[0] if named else ""


def is_opened(body: str, media_type: str) -> bool:
    """Whether a format knows the body, so that it is more than one value."""
    fields = children(part_nodes(("body", media_type, body))[0])
    return fields is not None and [each.text for each in fields] != [body]


def say_not_understood(what: str, stats: ImportStats) -> None:
    stats.caveats["framing_not_understood"] += 1
    stats.warn(
        f"Some {what} have a framing that import does not understand. They are replaced like any "
        "other value, so the target will probably refuse them. If they hold nothing private, "
        "keep them with a --policy; otherwise write those steps by hand."
    )
