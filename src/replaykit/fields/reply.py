"""A reply that is parsed at most once, and only if someone asks."""

from __future__ import annotations

import codecs
import functools
import json
import re
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING
from xml.etree import ElementTree

import msgspec
import webencodings

from replaykit.traffic.charsets import charset_of

if TYPE_CHECKING:
    from selectolax.lexbor import LexborHTMLParser

_UNREAD = object()
_HEX_ID = re.compile(rb"[0-9a-f][0-9a-f-]{31,}+")
_LONGEST_MASKED = 600
_decode_json = msgspec.json.Decoder().decode  # Unlike orjson, it keeps integers beyond 64 bits.
# The prefixes that some servers put before JSON so that it cannot run as a script.
_JSON_GUARD = re.compile(rb"\A(?:\xef\xbb\xbf)?(?:\)\]\}',?|while ?\(1\);|for ?\(;;\);)?")


@functools.cache
def _html_readers() -> tuple[type[LexborHTMLParser], list[Callable[[Reply], str | None]]]:
    """The parser, and the formats that may carry a page. They are loaded on first use."""
    from selectolax.lexbor import LexborHTMLParser

    from replaykit.fields.formats.registry import formats_with  # Which needs this module.

    return LexborHTMLParser, [each.page for each in formats_with("page")]


def content_hash(data: bytes) -> int:
    """Equal for replies that differ only in long hexadecimal ids, which hold no words.

    In a long reply the ids count too, since finding them would cost more than it saves.
    """
    return hash(_HEX_ID.sub(b"#", data) if 32 <= len(data) <= _LONGEST_MASKED else data)


class NotFound(Exception):
    """A reply lacks what was asked for. The message holds nothing from the reply."""


class Reply(msgspec.Struct, eq=False, gc=False):
    """A struct, because replay makes one for most requests, and a struct is made in C."""

    status: int
    headers: Sequence[tuple[str, str]]
    body: bytes
    cookies: Mapping[str, str]
    # It may leave out what the reply's readers are known not to look at.
    parse_html: Callable[[str], LexborHTMLParser] | None = None
    _json: object = _UNREAD
    _html: LexborHTMLParser | None = None
    _text: str | None = None

    __repr__ = object.__repr__  # A struct's own would show captured values.

    @classmethod
    def of_json(cls, document: object) -> Reply:
        return cls(200, (), b"", {}, None, document)

    def text(self) -> str:
        if self._text is None:
            self._text = str(webencodings.decode(self.body, charset_of(self.media_type()))[0])
        return self._text

    def media_type(self) -> str:
        return next((value for name, value in self.headers if name.lower() == "content-type"), "")

    def opening(self) -> bytes:
        """The body's first bytes that are not blank, in lower case. Media types often lie."""
        return self.body[:400].removeprefix(codecs.BOM_UTF8).lstrip().lower()

    def json(self) -> object:
        if self._json is _UNREAD:
            try:
                self._json = _decode_json(self.body)
            except (msgspec.DecodeError, ValueError, RecursionError):
                try:
                    self._json = json.loads(_JSON_GUARD.sub(b"", self.body, 1))
                except (ValueError, RecursionError):
                    raise NotFound("the reply is not JSON") from None
        return self._json

    def json_or_none(self) -> object:
        try:
            return self.json()
        except NotFound:
            return None

    def markup(self) -> str:
        """The page that the reply carries as a partial update, or else its text."""
        for carried in _html_readers()[1]:
            if page := carried(self):
                return page
        return self.text()

    def html(self) -> LexborHTMLParser:
        if self._html is None:
            self._html = (self.parse_html or _html_readers()[0])(self.markup())
        return self._html

    def xml(self) -> ElementTree.Element:
        """A parent for the root element, so that a path can name the root too."""
        try:
            if b"<!ENTITY" in self.body:
                raise ElementTree.ParseError
            document = ElementTree.Element("document")
            document.append(ElementTree.fromstring(self.body))
        except (ElementTree.ParseError, ValueError, LookupError):
            raise NotFound("the reply is not XML") from None
        return document


def as_json(document: object) -> bytes:
    """A reply that is not HTTP, as a body for extractors. In ASCII, so that any bytes survive."""
    return json.dumps(document).encode()
