"""Encodings that hold one value: base64, gzip, percent-encoding, data URLs, JWT parts."""

from __future__ import annotations

import base64
import re
import zlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from urllib.parse import unquote_to_bytes

from replaykit.fields.formats.base import Document, Format, ReplyValue, Walk
from replaykit.fields.formats.urls import SEGMENT, decode
from replaykit.fields.node import UNREADABLE, Escape, Form, Node
from replaykit.traffic.exchange import to_bytes, to_text
from replaykit.wire.compression import compress, decompress
from replaykit.wire.errors import ProtocolError

MAX_INFLATED = 16 << 20

BASE64 = Escape(lambda text: base64.b64encode(to_bytes(text)).decode(), ("base64",), True)
BASE64URL = Escape(
    lambda text: base64.urlsafe_b64encode(to_bytes(text)).decode().rstrip("="), ("base64url",), True
)
_PADDED_BASE64URL = Escape(
    lambda text: base64.urlsafe_b64encode(to_bytes(text)).decode(), ("base64url",), True
)
GZIP = Escape(lambda text: to_text(compress(to_bytes(text), "gzip")), ("gzip",), True)

GZIP_MAGIC = to_text(b"\x1f\x8b\x08")
_BASE64_TEXT = re.compile(r"[\w+/-]{11,}={0,2}|[\w+/-]{6,}={1,2}", re.ASCII)
JWT = re.compile(r"(eyJ[\w-]+)\.([\w-]+)\.([\w-]*)", re.ASCII)
_DATA_URL = re.compile(r"data:([\w.+-]+/[\w.+-]+)(?:;charset=[\w-]+)?;base64,([\w+/=-]*)", re.ASCII)
_PERCENT_ENCODED = re.compile(r"(?=.*%[0-9A-Fa-f]{2})[^\s]+")
# How PNG, JPEG, GIF and PDF begin in base64.
_FILE_MAGIC = ("iVBORw0KGg", "/9j/", "R0lGOD", "JVBERi0")
_PERCENT_RUN = re.compile(rb"%[\w%.-]+")
_JSON_RUN = re.compile(rb"eyJ[\w+/-]{8,4000}")  # `eyJ` is how `{"` begins in base64.
# Base64 of text has a capital among its first characters, and few words have one after the first.
_TEXT_RUN = re.compile(rb"(?<![\w+/-])(?=[A-Za-f][a-z\d]{0,6}[A-Z])[\w+/-]{6,4000}")
_PRINTABLE = re.compile(rb"[ -~\t\r\n]{4}[^\0-\x08\x0e-\x1f]*")
# Bytes that are searched for base64 of any text. That of JSON is cheap to spot, and has no limit.
_SEARCHED_FOR_BASE64 = 64 << 10
_MAX_RUNS = 100
_MAX_REVEALED = 1 << 20


def _unwrapped(node: Node, start: int, end: int) -> Node | None:
    """Decode a span as base64. None unless encoding it again gives the very same text."""
    raw = node.text[start:end]
    try:
        data = base64.urlsafe_b64decode(raw + "==")
    except ValueError:
        return None
    text = to_text(data)
    for escape in (BASE64, BASE64URL, _PADDED_BASE64URL):
        if escape.encode(text) == raw:
            return node.inner(text, start, end, escape, ">base64")
    return None


def unbase64(text: str) -> str:
    """Either alphabet, padded or not."""
    return to_text(base64.urlsafe_b64decode(text + "=="))


def jwt_claims(token: str) -> str:
    return unbase64(token.split(".")[1])


def _decoded(
    value: ReplyValue, names: tuple[str, ...], decoder: Callable[[str], str]
) -> Iterator[ReplyValue]:
    """The decoded value, if it decodes. `names` are the `decode` steps that do the same."""
    try:
        text = decoder(value.text)
    except ValueError:
        return
    yield value.part(text, replace(value.extractor, decode=value.extractor.decode + names))


def base64_fields(node: Node) -> list[Node] | None:
    """Open base64 that holds text, gzip or a file. Most texts of its alphabet hold none."""
    inner = _unwrapped(node, 0, len(node.text))
    if inner is None or inner.text.startswith(GZIP_MAGIC):
        return [inner] if inner else None
    if node.text.startswith(_FILE_MAGIC):
        inner.form = Form.BINARY
        return [inner]
    readable = inner.text.isascii() or len(inner.text) > 16
    return [inner] if readable and not UNREADABLE.search(inner.text) else None


class Base64(Format):
    def value_fields(self, node: Node) -> list[Node] | None:
        # Base64 of any text has capitals, and most words and ids have none.
        may_be = not node.text.islower() and _BASE64_TEXT.fullmatch(node.text)
        return base64_fields(node) if may_be else None

    def inner_values(self, value: ReplyValue, walk: Walk) -> Iterator[ReplyValue]:
        """Base64 of JSON. It is percent-decoded first, since a cookie's `=` may be `%3D` or not."""
        text = value.text
        if text.startswith("eyJ") and not value.extractor.decode and not JWT.fullmatch(text):
            yield from _decoded(value, ("url", "base64"), lambda text: unbase64(decode(text)))

    def reveal(self, data: bytes) -> bytes:
        if data.islower():
            return b""
        runs = [run[0] for run in islice(_JSON_RUN.finditer(data), _MAX_RUNS)]
        others = dict.fromkeys(_TEXT_RUN.findall(data, 0, _SEARCHED_FOR_BASE64))
        runs += islice((run for run in others if not run.startswith(b"eyJ")), _MAX_RUNS)
        return b" ".join(filter(None, map(_text_under, runs)))


def _text_under(run: bytes) -> bytes:
    data = base64.urlsafe_b64decode(run[: len(run) - (len(run) % 4 == 1)] + b"==")
    return data if _PRINTABLE.fullmatch(data) else Gzip().reveal(data)


class DataUrl(Format):
    def value_fields(self, node: Node) -> list[Node] | None:
        url = _DATA_URL.fullmatch(node.text) if node.text.startswith("data:") else None
        if not url or not (inner := _unwrapped(node, *url.span(2))):
            return None
        inner.form, inner.media_type = Form.BODY, url[1]
        return [inner]


class Gzip(Document):
    def value_fields(self, node: Node) -> list[Node] | None:
        if not node.text.startswith(GZIP_MAGIC):
            return None
        try:
            text = to_text(decompress(to_bytes(node.text), "gzip", MAX_INFLATED))
        except ProtocolError:
            return None
        inner = node.inner(text, 0, len(node.text), GZIP, ">gzip")
        inner.form = Form.BODY
        return [inner]

    def reveal(self, data: bytes) -> bytes:
        """Decompress as much as there is. The stream may have been cut short."""
        if not data.startswith(b"\x1f\x8b\x08"):
            return b""
        try:
            return zlib.decompressobj(wbits=31).decompress(data, _MAX_REVEALED)
        except zlib.error:
            return b""


class Jwt(Format):
    def value_fields(self, node: Node) -> list[Node] | None:
        if not node.text.startswith("eyJ") or not (token := JWT.fullmatch(node.text)):
            return None
        head, claims = _unwrapped(node, *token.span(1)), _unwrapped(node, *token.span(2))
        if not head or not claims:
            return None
        for part, suffix in ((head, ">jwt_head"), (claims, ">jwt")):
            part.address, part.name, part.escape = node.address + suffix, "", BASE64URL
        return [head, claims, node.inner(token[3], *token.span(3), suffix=">jwt_signature")]

    def inner_values(self, value: ReplyValue, walk: Walk) -> Iterator[ReplyValue]:
        if value.text.startswith("eyJ") and JWT.fullmatch(value.text):
            yield from _decoded(value, ("jwt",), jwt_claims)


class PercentEncoded(Format):
    def value_fields(self, node: Node) -> list[Node] | None:
        if "%" not in node.text or not _PERCENT_ENCODED.fullmatch(node.text):
            return None
        return [node.inner(decode(node.text), 0, len(node.text), SEGMENT)]

    def inner_values(self, value: ReplyValue, walk: Walk) -> Iterator[ReplyValue]:
        if "%" in value.text and " " not in value.text and not value.extractor.decode:
            yield from _decoded(value, ("url",), decode)

    def reveal(self, data: bytes) -> bytes:
        return (
            b" ".join(map(unquote_to_bytes, _PERCENT_RUN.findall(data)))
            if data.find(b"%") >= 0
            else b""
        )
