"""URLs, and the name=value pairs of queries and forms."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache
from urllib.parse import parse_qsl, quote, quote_plus, unquote, urlsplit

from replaykit.fields.formats.base import Format, ReplyValue, Walk
from replaykit.fields.node import VERBATIM, Escape, Form, Node, is_binary, is_identifier

_ERRORS = "surrogateescape"
SEGMENT = Escape(lambda text: quote(text, "", errors=_ERRORS), ("url",))
PAIR = Escape(lambda text: quote_plus(text, "", errors=_ERRORS), ("form",))
# For a value whose sender left such punctuation bare.
LENIENT = Escape(lambda text: quote(text, "@:,;!$'()*=|[]", errors=_ERRORS), ("url",))
LENIENT_PAIR = Escape(lambda text: quote_plus(text, "@:,;!$'()*=|[]/?", errors=_ERRORS), ("form",))

URL = re.compile(
    r"(?:(?P<scheme>(?:[A-Za-z][A-Za-z0-9+.-]*:)?//)(?:(?P<user>[^/?#@\s]*)@)?(?P<host>[^/?#\s]+)"
    r"|(?=/|\?\w+=))(?P<path>[^?#\s]*)(?:\?(?P<query>[^#\s]*))?(?:#(?P<fragment>\S*))?"
)
FORM = re.compile(r"[\w.%\[\]-]+=[^&\s]*(?:&[\w.%\[\]-]+=[^&\s]*)+")
_MATRIX = re.compile(r"[^;]*(?:;[\w.-]+=[^;]*)+")
_MATRIX_TAIL = re.compile(r";[\w.-]+=[^/]*")
_NAME_PARTS = re.compile(r"[^\[\]]+")
_PLAIN_URL = re.compile(r"(?:https?://[\w.:-]+)?((?:/[\w%~-][\w%~.-]*)+/?|/)(?:[?#]|\Z)", re.ASCII)


def decode(raw: str) -> str:
    return unquote(raw, errors=_ERRORS) if "%" in raw else raw


def decode_pair(raw: str) -> str:
    return decode(raw.replace("+", " "))


def segment_node(raw: str, address: str, before: str, start: int = 0, depth: int = 0) -> Node:
    escape = SEGMENT if "%" in raw else LENIENT
    name = before if is_identifier(before) else ""
    return Node(
        decode(raw), address, name, "", Form.SEGMENT, start, start + len(raw), escape, depth
    )


@lru_cache(maxsize=4096)
def pair_names(key: str) -> tuple[str, str, str]:
    """A parameter's address, name and parent: `user.emails.*`, `emails`, `user`.

    That is for the key `user[emails][0]`.
    """
    parts = _NAME_PARTS.findall(key)
    names = [part for part in parts if is_identifier(part)]
    address = ".".join(part if is_identifier(part) else "*" for part in parts)
    return address or "*", names[-1] if names else "", names[-2] if len(names) > 1 else ""


def pair_nodes(raw: str, place: str, start: int = 0, depth: int = 0) -> list[Node]:
    """The name of one `name=value`, then its value if it has one."""
    raw_key, equals, raw_value = raw.partition("=")
    key, middle = decode_pair(raw_key), start + len(raw_key)
    escape = PAIR if "%" in raw_key else LENIENT_PAIR
    # With no value after it, it may be a value itself: `?jane`.
    address = place + (".<key>" if equals else ".*.<key>")
    nodes = [Node(key, address, "", "", Form.KEY, start, middle, escape, depth)]
    if equals:
        address, name, parent = pair_names(key)
        escape = PAIR if "%" in raw_value else LENIENT_PAIR
        span = middle + 1, start + len(raw)
        value = Node(
            decode_pair(raw_value),
            f"{place}.{address}",
            name,
            parent,
            Form.TEXT,
            *span,
            escape,
            depth,
        )
        value.member = start
        nodes.append(value)
    return nodes


def _pairs_fields(text: str, place: str, start: int, depth: int) -> list[Node]:
    found: list[Node] = []
    for raw in text.split("&"):
        if raw:
            found += pair_nodes(raw, place, start, depth)
        start += len(raw) + 1
    return found


def _url_fields(node: Node, url: re.Match[str]) -> list[Node]:
    found: list[Node] = []
    depth = node.depth + 1
    if url["user"] is not None:
        secret = node.inner(decode(url["user"]), *url.span("user"), LENIENT, ">userinfo")
        secret.name = "secret"
        found += secret, node.inner(url["host"], *url.span("host"), suffix=">host")
    elif url["host"]:
        origin = node.inner(node.text[: url.end("host")], 0, url.end("host"), suffix=">origin")
        origin.form = Form.ORIGIN
        found.append(origin)
    at, before, place = url.start("path"), "", node.within("path")
    for index, raw in enumerate(url["path"].split("/")):
        if raw:
            found.append(segment_node(raw, f"{place}.{index}", before, at, depth))
        at, before = at + len(raw) + 1, raw
    if url["query"]:
        found += _pairs_fields(url["query"], node.within("query"), url.start("query"), depth)
    if url["fragment"]:
        found.append(node.inner(url["fragment"], *url.span("fragment"), suffix=">fragment"))
    return found


def url_filter(route: str) -> Callable[[str], list[str]]:
    """A filter that keeps the URLs of a route such as `/topics/*/{int}?view=full`, on any host."""
    path, _, query = route.partition("?")
    wildcards = {"*": "[^/]+", "{int}": "[0-9]+"}
    pattern = re.compile("/".join(wildcards.get(s, re.escape(s)) for s in path.split("/")))
    pairs = set(filter(None, query.split("&")))

    def fitting(url: str) -> list[str]:
        parts = urlsplit(url)
        return [url] if pattern.fullmatch(parts.path) and pairs <= {*parts.query.split("&")} else []

    return fitting


def has_matrix(segment: str) -> bool:
    """Whether a path segment carries parameters, as `cart;jsessionid=1F` does."""
    return ";" in segment and _MATRIX.fullmatch(segment) is not None


def without_matrix(path: str) -> str:
    return _MATRIX_TAIL.sub("", path) if ";" in path else path


def _matrix_fields(node: Node) -> list[Node]:
    name, *parameters = node.text.split(";")
    segment = Node(name, node.address, node.name, "", Form.SEGMENT, 0, len(name), depth=node.depth)
    found, at = [segment] if name else [], len(name) + 1
    for pair in parameters:
        for inner in pair_nodes(pair, node.within("matrix"), at, node.depth + 1):
            # The segment has been decoded as a whole, and is encoded as a whole.
            inner.text = node.text[inner.start : inner.end]
            inner.escape, inner.member = VERBATIM, -1
            found.append(inner)
        at += len(pair) + 1
    return found


def plain_path(url: str) -> str | None:
    """The path of a URL that has nothing to resolve or clean, as most have. It saves a parse."""
    found = _PLAIN_URL.match(url)
    return found[1] if found else None


def url_segments(url: str) -> list[str]:
    """The decoded, non-empty segments of a URL's path."""
    return [decode(part) for part in (plain_path(url) or urlsplit(url).path).split("/") if part]


def url_params(url: str) -> list[tuple[str, str]]:
    """The parameters of a URL's query, then those that its fragment carries."""
    parts = urlsplit(url)
    return parse_qsl(parts.query) + parse_qsl(parts.fragment.rpartition("?")[2])


class Url(Format):
    def value_fields(self, node: Node) -> list[Node] | None:
        text = node.text
        if node.form is Form.SEGMENT and has_matrix(text):
            return _matrix_fields(node)
        url = URL.fullmatch(text) if "/" in text or text[0] == "?" else None
        return _url_fields(node, url) if url else None

    def inner_values(self, value: ReplyValue, walk: Walk) -> Iterator[ReplyValue]:
        """A reply's URL may be relative, so any line with a slash or a query is tried."""
        text, how = value.text, value.extractor
        if ("/" not in text and "?" not in text) or "\n" in text or "<" in text or how.decode:
            return
        try:
            segments, parameters = tuple(url_segments(text)), url_params(text)
        except ValueError:
            return
        for index, segment in enumerate(segments):
            if walk.wants(segment):
                by_index = replace(how, url_segment=-1 if index == len(segments) - 1 else index)
                part = value.part(segment, by_index)
                yield part._replace(name="", parents=segments[:index], is_segment=True)
        for name, inner in parameters:
            if walk.wants(inner) and walk.may_name(name):
                part = value.part(inner, replace(how, url_param=name))
                yield part._replace(
                    name=name, parents=segments, path_names=(*part.path_names, name)
                )


class Pairs(Format):
    """A form: `name=value&name=value`."""

    def body_fields(self, node: Node) -> list[Node] | None:
        if "x-www-form-urlencoded" not in node.media_type.lower() or node.text.startswith('{"'):
            return None
        return None if is_binary(node.text) else self._fields(node)

    def value_fields(self, node: Node) -> list[Node] | None:
        return self._fields(node) if "&" in node.text and FORM.fullmatch(node.text) else None

    def _fields(self, node: Node) -> list[Node]:
        return _pairs_fields(node.text, node.within("form"), 0, node.depth + 1)
