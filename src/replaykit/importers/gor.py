"""GoReplay's `.gor` files: raw HTTP messages, paired by id."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Iterator
from typing import NamedTuple

from replaykit.importers.logs.addresses import end_user
from replaykit.importers.reading import Reading
from replaykit.importers.request_parts import is_media_type, origin_of, safe_target, split_url
from replaykit.importers.streams import Chunks
from replaykit.traffic.exchange import UNKNOWN_DURATION, Exchange, Flag, header
from replaykit.wire.compression import decompress_reply
from replaykit.wire.errors import ProtocolError
from replaykit.wire.header_lines import HeaderLines
from replaykit.wire.http1 import NO_BODY, Parser
from replaykit.wire.message import Message

SEPARATOR = "\n🐵🙈🙉\n".encode()
MAX_RECORD_BYTES = 64 << 20

_HEADER = re.compile(rb"([123]) ([\w-]{1,64}) (\d{1,19})(?: (-?\d{1,19}))?(?: \S+)*\n")
_CAPTURED_ID = re.compile(r"[0-9a-f]{24}")
_REQUEST, _REPLAYED_REPLY = b"1", b"3"
# How much may wait for its other half. Replies are recorded only on request, and may never come.
_MAX_WAITING_BYTES = 32 << 20
_RECORD_OVERHEAD_BYTES = 1024


class _Record(NamedTuple):
    is_request: bool
    id: str
    number: int
    start_us: int
    took_us: int  # Of this message alone; it is not the server's latency.
    payload: bytes


def is_gor(head: bytes) -> bool:
    return _HEADER.match(head) is not None and b"HTTP/1." in head


def read_gor(chunks: Chunks, reading: Reading) -> Iterator[Exchange]:
    stats, lines = reading.stats, HeaderLines()
    for request, reply in _pairs(_records(chunks, reading)):
        message = _parse(request, lines, bodyless=False)
        if message is None:
            stats.left_out["not_http_request"] += 1
        elif message.method == "CONNECT":
            stats.left_out["connect_tunnel"] += 1
        elif message.cut or not message.ended:
            stats.left_out["incomplete_request"] += 1
        else:
            if message.had_invalid_header:
                stats.caveats["invalid_header_dropped"] += 1
            yield _with_reply(_exchange(request, message), reply, lines, reading)
    reading.note_format("gor")
    reading.note_clock(1, "start")


def _split(chunks: Chunks, reading: Reading) -> Iterator[bytes]:
    """Each record's bytes. A separator inside a body is not escaped, so a header must follow."""
    buffer, searched = bytearray(), 0
    boundary = re.compile(re.escape(SEPARATOR) + b"(?=" + _HEADER.pattern + b")")
    for chunk in chunks:
        buffer += chunk
        start = 0
        while found := boundary.search(buffer, max(start, searched)):
            yield bytes(buffer[start : found.start()])
            start = found.end()
        del buffer[:start]
        if len(buffer) > MAX_RECORD_BYTES:
            reading.note_damage(f"has a record larger than {MAX_RECORD_BYTES >> 20} MiB")
            return
        searched = max(len(buffer) - 256, 0)
    last, separator, rest = bytes(buffer).rpartition(SEPARATOR[:-1])
    if separator:
        yield last
    if rest.strip():
        reading.note_damage("is truncated")


def _records(chunks: Chunks, reading: Reading) -> Iterator[_Record]:
    for number, data in enumerate(_split(chunks, reading), 1):
        if not (head := _HEADER.match(data)):
            reading.stats.left_out["damaged_record"] += 1
        elif head[1] != _REPLAYED_REPLY:
            start_us, took_us = int(head[3]) // 1000, max(int(head[4] or 0), 0) // 1000
            is_request, payload = head[1] == _REQUEST, data[head.end() :]
            yield _Record(is_request, head[2].decode(), number, start_us, took_us, payload)


def _pairs(records: Iterator[_Record]) -> Iterator[tuple[_Record, _Record | None]]:
    waiting: dict[str, _Record] = {}
    size = 0
    for record in records:
        if other := waiting.pop(record.id, None):
            size -= _weight(other)
            if other.is_request != record.is_request:
                yield (other, record) if other.is_request else (record, other)
                continue
            if other.is_request:
                yield other, None
        waiting[record.id] = record
        size += _weight(record)
        if size > _MAX_WAITING_BYTES:
            for oldest in list(waiting.values())[: len(waiting) // 4]:
                size -= _weight(waiting.pop(oldest.id))
                if oldest.is_request:
                    yield oldest, None
    yield from ((record, None) for record in waiting.values() if record.is_request)


def _weight(record: _Record) -> int:
    return len(record.payload) + _RECORD_OVERHEAD_BYTES


def _parse(record: _Record, lines: HeaderLines, bodyless: bool) -> Message | None:
    def on_head(message: Message) -> int:
        interim = 100 <= message.status < 200
        return NO_BODY if bodyless or interim or message.status in (204, 304) else MAX_RECORD_BYTES

    messages: list[Message] = []
    parser = Parser(record.is_request, lines, on_head, messages.append, lambda _: None)
    parser.feed(record.payload, (record.start_us, record.number))
    parser.close()
    if unfinished := parser.take_unfinished():
        messages.append(unfinished)
    return next((message for message in messages if message.status not in (100, 102, 103)), None)


def _exchange(record: _Record, request: Message) -> Exchange:
    headers = request.headers
    origin = origin_of(header(headers, "x-forwarded-proto"), header(headers, "host"))
    origin, target = split_url(request.target) or (origin, safe_target(request.target))
    peer = connection = ""
    if _CAPTURED_ID.fullmatch(record.id):  # Two ports, the client's address, a sequence number.
        peer, connection = str(ipaddress.IPv4Address(int(record.id[8:16], 16))), record.id[:16]
    hops = (header(headers, "x-forwarded-for"), header(headers, "x-real-ip"), peer)
    return Exchange(
        record.start_us, record.number, UNKNOWN_DURATION, end_user(",".join(hops)[:1024]), origin,
        request.method, target, headers, 0, Flag.REPLY_BODY_MISSING,
        version=request.version, connection=connection, body=bytes(request.body),
    )  # fmt: skip


def _with_reply(
    exchange: Exchange, record: _Record | None, lines: HeaderLines, reading: Reading
) -> Exchange:
    reply = record and _parse(record, lines, bodyless=exchange.method == "HEAD")
    if not record or not reply:
        reading.stats.caveats["no_reply"] += 1
        reading.stats.warn(
            "Some GoReplay requests have no reply, so tokens and ids cannot be traced to where "
            "they came from. Record with --input-raw-track-response."
        )
        return exchange
    body, fields = None, reply.fields
    if reply.ended and not reply.cut and not is_media_type(fields.get("content-type", "")):
        try:
            body = decompress_reply(bytes(reply.body), fields.get("content-encoding", ""))
        except ProtocolError:
            reading.stats.caveats["reply_unreadable"] += 1
    return exchange._replace(
        duration_us=max(record.start_us + record.took_us - exchange.start_us, 0),
        status=reply.status,
        flags=Flag.REPLY_BODY_MISSING * (body is None),
        reply_headers=reply.headers,
        reply_body=body or b"",
    )
