"""Chrome's `_webSocketMessages`: each client message, with what the server sent after it."""

from __future__ import annotations

from collections.abc import Iterator

from replaykit.importers.har.bodies import from_base64
from replaykit.importers.har.loose import Json, number, text
from replaykit.importers.times import SECOND_US
from replaykit.traffic.exchange import UNKNOWN_DURATION, Exchange, to_bytes, with_later_reply
from replaykit.traffic.stats import ImportStats

_TEXT, _BINARY, _UNSTATED = 1, 2, -1


def message_exchanges(
    upgrade: Exchange, messages: list[Json], stats: ImportStats
) -> Iterator[Exchange]:
    blank = Exchange(
        upgrade.start_us, upgrade.line, UNKNOWN_DURATION, upgrade.client, upgrade.origin, "listen",
        upgrade.target, (), 0, protocol="websocket", connection=upgrade.connection,
    )  # fmt: skip
    current: Exchange | None = None
    now = upgrade.start_us
    for message in messages:
        opcode, data = number(message.get("opcode")), text(message.get("data"))
        kind = text(message.get("type"))
        if opcode not in (_TEXT, _BINARY, _UNSTATED) or kind not in ("send", "receive"):
            continue
        payload = from_base64(data) if opcode == _BINARY else to_bytes(data)
        if payload is None:
            stats.left_out["damaged_record"] += 1
            continue
        now = max(now, _microseconds(number(message.get("time"))))
        if kind == "send":
            if current:
                yield current
            method = "binary" if opcode == _BINARY else "text"
            current = blank._replace(start_us=now, method=method, body=payload)
            continue
        current = current or blank
        if not current.status:
            current = current._replace(reply_body=payload, duration_us=now - current.start_us)
        else:
            later = with_later_reply(current.later_replies, now - current.start_us, payload)
            current = current._replace(later_replies=later)
        current = current._replace(status=current.status + 1)
    if current:
        yield current


def _microseconds(time: float) -> int:
    """Chrome writes epoch seconds; some other exporters write milliseconds."""
    return round(time * SECOND_US) if time < 1e11 else round(time * 1000) if time < 1e14 else 0
