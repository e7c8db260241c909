"""An HTTP request as parts, each the root of a field tree."""

from __future__ import annotations

import re
from collections.abc import Iterable

from replaykit.fields.formats.sockets.engine_io import PACKETS
from replaykit.fields.formats.sockets.sockjs import SESSION_PATH
from replaykit.fields.formats.urls import pair_nodes, segment_node
from replaykit.fields.node import Form, Node, is_identifier
from replaykit.fields.tree import MAX_BODY
from replaykit.traffic.exchange import Exchange, Headers, header, to_text
from replaykit.wire.compression import decompress, sole_compression
from replaykit.wire.errors import ProtocolError

# (section, name, raw text). The section is path, query, header, cookie or body. The name is a
# header's or a cookie's, a body's media type, or `INDEX/SEGMENT BEFORE` for a path. Equal parts of
# one route hold equal trees, so work on a part is cached. It is a plain tuple because millions are
# made.
Part = tuple[str, str, str]
_SESSION = "sockjs_nonce"  # The name that a SockJS session id goes by, which marks it as generated.

_DELETES = re.compile(r"(?i)(?<![^\s;])max-age=0(?![^\s;])| 1970 ")

# These belong to one connection or one hop, and replay makes its own.
CONNECTION_HEADERS = frozenset({
    "connection", "content-length", "expect", "host", "http2-settings", "keep-alive",
    "proxy-authorization", "proxy-connection", "sec-websocket-key", "te", "trailer",
    "transfer-encoding", "upgrade",
})  # fmt: skip


def cookie_pairs(value: str) -> list[tuple[str, str]]:
    pairs = []
    for pair in value.split(";"):
        name, _, text = pair.strip().partition("=")
        if name:
            pairs.append((name, text))
    return pairs


def request_cookies(headers: Headers) -> list[tuple[str, str]]:
    return [pair for n, value in headers if n.lower() == "cookie" for pair in cookie_pairs(value)]


def set_cookies(headers: Headers) -> list[tuple[str, str]]:
    """The cookies that a reply sets; "" for one that it deletes."""
    found = []
    for name, value in headers:
        if name.lower() == "set-cookie":
            pair, _, attributes = value.lstrip("; ").partition(";")
            key, _, text = pair.strip().partition("=")
            is_deleted = attributes and _DELETES.search(attributes)
            if key:
                found.append((key, "" if is_deleted else text.removeprefix('""')))
    return found


def path_parts(path: str, slots: Iterable[tuple[int, str]]) -> list[Part]:
    """A part for each slot, which is the index and the name of a segment that holds a value."""
    segments = path.split("/")
    parts = [("path", name, segments[index]) for index, name in slots]
    if SESSION_PATH.search(path):
        session = f"{len(segments) - 2}/"
        return [(s, session + _SESSION if n.startswith(session) else n, r) for s, n, r in parts]
    return parts


def parts_after_path(exchange: Exchange, query: str) -> list[Part]:
    parts = [("query", "", pair) for pair in query.split("&")] if query else []
    parts += header_parts(exchange.headers)
    if exchange.body:
        parts.append(body_part(exchange))
    return parts


def header_parts(headers: Headers) -> list[Part]:
    parts: list[Part] = []
    for name, value in headers:
        if (lower := name.lower()) == "cookie":
            for key, text in cookie_pairs(value):
                parts.append(("cookie", key, text))
        elif lower not in CONNECTION_HEADERS:
            parts.append(("header", name, value))
    return parts


def body_part(exchange: Exchange) -> Part:
    """The body, decompressed. One that cannot be becomes binary filler of the same size."""
    body, media_type = exchange.body, header(exchange.headers, "content-type")
    if "EIO=" in exchange.target:
        media_type = PACKETS
    if encoding := sole_compression(header(exchange.headers, "content-encoding")):
        try:
            body = decompress(body, encoding, MAX_BODY)
        except ProtocolError:
            return "body", "application/octet-stream", "\0" * len(body)
    return "body", media_type, to_text(body)


def part_nodes(part: Part) -> list[Node]:
    """The roots of a part, with their spans in its raw text."""
    section, name, raw = part
    if section == "query":
        return pair_nodes(raw, "query") if raw else []
    if section == "path":
        index, _, before = name.partition("/")
        segment = segment_node(raw, f"path.{index}", before)
        if before == _SESSION:
            segment.form = Form.TEXT  # A segment would be taken for the id of a thing.
        return [segment]
    if section == "body":
        body = Node(raw, "body", form=Form.BODY, end=len(raw))
        body.media_type = name
        return [body]
    label = name.lower() if section == "header" else name if is_identifier(name) else "*"
    node = Node(raw, f"{section}.{label}", name, end=len(raw))
    node.member = 0
    return [node]
