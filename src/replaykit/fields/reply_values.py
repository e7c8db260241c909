"""Every whole value of a reply, each with an extractor that finds it again."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache

from replaykit.fields.extractor import Extractor
from replaykit.fields.formats.base import ReplyLocation, ReplyValue, Walk, is_url
from replaykit.fields.formats.registry import formats_with
from replaykit.fields.inside import body_values
from replaykit.fields.reply import Reply

__all__ = [
    "PLAIN_HEADERS",
    "ReplyLocation",
    "ReplyValue",
    "Walk",
    "inner_values",
    "reply_values",
    "searchable",
    "walk_reply",
]

_MAX_LAYERS = 3  # Encodings inside encodings that `searchable` looks under.
# Nothing that a client sends back comes from these.
PLAIN_HEADERS = frozenset(
    """date server content-type content-length content-encoding transfer-encoding connection vary
    keep-alive cache-control expires pragma allow accept-ranges age via set-cookie server-timing
    x-frame-options x-content-type-options referrer-policy strict-transport-security
    access-control-allow-origin access-control-allow-headers access-control-allow-methods""".split()
)
_LINK = re.compile(r'<([^>]*)>[^<]*?\brel="?([a-z-]{1,20})\b')


def reply_values(reply: Reply, wanted: Callable[[str], bool] | None = None) -> Iterator[ReplyValue]:
    """The values of the headers, the cookies and the body for which `wanted` is true."""
    return walk_reply(reply, Walk(wanted))


def walk_reply(reply: Reply, walk: Walk) -> Iterator[ReplyValue]:
    """As `reply_values`, with all the options of a `Walk`."""
    yield from _header_values(reply, walk)
    for name, text in reply.cookies.items():
        if text and walk.wants(text):
            yield ReplyValue(text, name, _cookie(name), ReplyLocation.COOKIE, (name,))
    for each in formats_with("reply_values"):
        if (values := each.reply_values(reply, walk)) is not None:
            yield from values
            return
    yield from body_values(reply, walk)


def inner_values(value: ReplyValue, walk: Walk) -> Iterator[ReplyValue]:
    """The values inside a value that a refinement such as `url_param` or `then_json` reaches.

    `inside.nested_values` reaches all others, but is slower and has a less familiar notation.
    """
    how = value.extractor
    if (value.text.isalnum() and not value.text.startswith("eyJ")) or how.inside:
        return
    if how.type != "any":
        value = value._replace(extractor=replace(how, type="any"))
    for each in formats_with("inner_values"):
        for inner in each.inner_values(value, walk):
            yield inner
            # Of all refinements, only a decoding may be followed by another.
            if inner.extractor.decode != how.decode:
                yield from inner_values(inner, walk)


def searchable(data: bytes) -> bytes:
    """`data`, followed by the decoded text of any encoded runs in it, for searching by word."""
    layers, formats = [data], formats_with("reveal")
    while data and len(layers) <= _MAX_LAYERS:
        layers.append(data := b" ".join([text for each in formats if (text := each.reveal(data))]))
    return b" ".join(layers)


def _header_values(reply: Reply, walk: Walk) -> Iterator[ReplyValue]:
    """Each URL of a Link header is a value of its own, named by its relation."""
    for header, whole in reply.headers:
        if (lower := header.lower()) in PLAIN_HEADERS:
            continue
        links = _LINK.findall(whole) if lower == "link" else []
        for text, relation in links or [(whole, "")]:
            if text and walk.wants(text):
                yield ReplyValue(
                    text, relation or header, _header(header, relation), ReplyLocation.HEADER,
                    (header, relation) if relation else (header,), is_url=is_url(text),
                )  # fmt: skip


@lru_cache(maxsize=1024)
def _header(name: str, relation: str) -> Extractor:
    regex = rf'<([^>]*)>[^<]*?\brel="?{relation}\b' if relation else None
    return Extractor(header=name, regex=regex)


@lru_cache(maxsize=1024)
def _cookie(name: str) -> Extractor:
    return Extractor(cookie=name)
