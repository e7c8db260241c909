"""Parses only a page's forms, controls and meta tags, where that gives what the whole page would.

This is for replay's speed: parsing a whole page costs more than all of a request's other work.

The page is cut into *parts* (the kept elements) and the *stretches* of markup between them. A
stretch is only tokenized, to show that it leaves nothing open that would change a part. The parts
are then joined and given to the real parser. On any doubt the whole page is parsed instead, so the
result is always the same. The rules are the HTML standard's, 13.2.5 (tokens) and 13.2.6 (the tree).
"""

from __future__ import annotations

import re
import secrets
from collections.abc import Callable
from typing import Final

from selectolax.lexbor import LexborHTMLParser

_CONTAINERS: Final = ("form", "button", "select")
_KEPT: Final = frozenset((*_CONTAINERS, "input", "textarea", "meta"))
_RAW_TEXT: Final = frozenset("script style title textarea iframe noembed noframes xmp".split())
# The parser opens these again after their parent has ended, until it meets their end tag.
_FORMATTING: Final = frozenset("a b big code em font i nobr s small strike strong tt u".split())
_ENCLOSING: Final = _FORMATTING | {"table", "template", "svg"}
_TABLE_PARTS: Final = frozenset("caption col colgroup tbody td tfoot th thead tr".split())
# These change how later markup is parsed in ways that are not followed here.
_REFUSED: Final = frozenset("applet foreignobject frameset marquee math object plaintext".split())
_VOID: Final = frozenset("area base br embed hr img link source track wbr".split())
_SHAPES: Final = frozenset("circle ellipse line path polygon polyline rect stop use".split())
# Elements whose end tag also ends a form that lies in them, in an order in which they nest.
_BLOCKS: Final = (
    "address article aside blockquote center details dialog dir div dl fieldset figcaption figure "
    "footer header hgroup listing main menu nav ol pre search section summary ul li dd dt "
    "h1 h2 h3 h4 h5 h6"
).split()


def _none_of(names: frozenset[str]) -> str:
    return rf"(?!(?:{'|'.join(sorted(names))})[\s/>])"


def _compile(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern.replace(r"\s", r"\t\n\f\r "), re.ASCII | re.DOTALL)


_TEXT: Final = r"[^<]*+"
_VALUE: Final = r"""(?:"[^"]*+"|'[^']*+'|[^\s>"'][^\s>]*+)"""
_ATTRIBUTES: Final = rf"""(?:[\s]*+[^\s/>="']++(?:[\s]*+=[\s]*+{_VALUE})?+)*+[\s]*+/?>"""
_SPECIAL: Final = _KEPT | _RAW_TEXT | _ENCLOSING | _REFUSED | {"fieldset"}
# Markup as programs write it is passed over in bulk. Any other is read token by token.
_REST: Final = rf'(?:>|(?:[\s]++[\w:@.-]++(?:="[^"]*+")?+)*+ ?+/?>){_TEXT}'
_SHAPE: Final = rf"</?+(?:{'|'.join(sorted(_SHAPES))}|g){_REST}|<title>{_TEXT}</title>{_TEXT}"
_PLAIN: Final = (
    rf"</?+(?:span|div|li|{_none_of(_SPECIAL | _TABLE_PARTS)}[a-z][a-z0-9-]*+){_REST}"
    rf"|<svg{_REST}(?:{_SHAPE})*+</svg>{_TEXT}"
)
# An end tag fails to end a formatting element that has eight blocks open in it.
_FORMATTED: Final = (
    rf"<({'|'.join(sorted(_FORMATTING))}){_REST}(?:(?!</\1>)(?:{_PLAIN})){{0,7}}+</\1>{_TEXT}"
)
_pass_plain_markup: Final = _compile(
    rf"(?:(?>{_FORMATTED}|</?+t[dhr]{_REST}|{_PLAIN})){{1,48}}"
).match
_next_token: Final = _compile(
    rf"<(/?)([a-zA-Z][^\s/>]*+){_ATTRIBUTES}|<!--(?:-?>|.*?--!?>)|<(?:\?|!(?!--|\[))[^>]*+>"
    r"|[^<]++|<[^a-zA-Z!/?<]"
).match
_END_TAGS: Final = {
    name: _compile(rf"</(?i:{name})(?=[\s/>])([\s]*>)?").search
    for name in (*_RAW_TEXT, *_CONTAINERS, "desc")
}
_OPENS_ANOTHER: Final = {name: _compile(f"<(?i:form|{name})").search for name in _CONTAINERS}
_end_tag_names: Final = re.compile(r"</([a-z0-9]+)").findall
# In a part, these act on elements around it that the blocks do not stand for.
_reaches_out: Final = re.compile(
    r"<(?:frameset|r[bpt]c?\b|/(?:applet|marquee|object))", re.ASCII
).search

_END: Final = f"end-{secrets.token_hex(4)}"  # An element that no page has.
_ENDS_IN_PLACE: Final = ",".join(f"{name}>{_END}-{name}:last-child" for name in _CONTAINERS)

_QUALIFIER: Final = r"""(?:[#.][\w-]+|\[[\w-]+(?:[*^$~|]?=(?:"(?:[^"\\]|\\.)*"|[\w-]+))?\])"""
_INNER: Final = rf"(?:[a-z]+|{_QUALIFIER}){_QUALIFIER}*"
_PATH: Final = rf"{_INNER}(?: {_INNER})*"
# A character reference that may stand for a letter, a digit, `-` or `_`.
_spells_a_letter: Final = re.compile(
    r"&(?:fjlig|lowbar|underbar|#0*(?:4[589]|5[0-7]|6[5-9]|[7-9]\d|1[0-2]\d)(?!\d)"
    r"|#x0*(?:2d|3\d|[4-7][\da-f]))"
).search
_WITHIN_PARTS: Final = rf"(?:{'|'.join(_KEPT)}){_QUALIFIER}*(?::has\({_INNER}\))?(?: {_INNER})*"

_KEY_LENGTH: Final = 64  # Characters of a stretch's start, by which it is cached.
_STRETCH_LENGTHS: Final = range(1 << 10, 16 << 10)
_MOST_STRETCHES: Final = 128
_PAGES_BETWEEN_TRIES: Final = 32  # After a doubt, this many pages are parsed whole without trying.


def finds_in_excerpt(selector: str) -> bool:
    """Whether a selector looks at nothing but forms, controls, meta tags and what is in them."""
    return bool(re.fullmatch(rf"{_WITHIN_PARTS}(?:, ?{_WITHIN_PARTS})*", selector))


def compile_screen(selector: str) -> Callable[[str], bool]:
    """A quick test of a page's text, which is false only if the selector can find nothing."""
    if not re.fullmatch(rf"{_PATH}(?:, ?{_PATH})*", selector) or "\\" in selector:
        return lambda _: True
    words = set()
    for alternative in re.findall(_PATH, selector):
        # The parser supplies some tags by itself, but never an attribute.
        named = " ".join(re.findall(_QUALIFIER, alternative)).lower()
        words.add(max(re.findall("[a-z0-9_-]+", named), key=len, default=""))
    shortest = [word for word in words if not any(other in word for other in words - {word})]

    def may_match(text: str) -> bool:
        lower = text.lower()
        return any(word in lower for word in shortest) or bool(_spells_a_letter(lower))

    return may_match


class _Doubt(Exception):
    """The excerpt might differ from the whole page, which has to be parsed instead."""


class Excerpts:
    """Parses the pages of one step. They share a layout, so what one shows is kept for the next."""

    def __init__(self) -> None:
        self._stretches: dict[str, str] = {}  # Markup that was passed over, by its start.
        self._pages_to_wait = 0

    def parse(self, text: str) -> LexborHTMLParser:
        """The excerpt, or else the whole page. A try that fails is time lost, so few are made."""
        if self._pages_to_wait:
            self._pages_to_wait -= 1
        elif (excerpt := self.excerpt(text)) is not None:
            return excerpt
        else:
            self._pages_to_wait = _PAGES_BETWEEN_TRIES
        return LexborHTMLParser(text)

    def excerpt(self, text: str) -> LexborHTMLParser | None:
        """None if it might differ from the whole.

        The parts are put inside every block that they have an end tag of, which is the worst that
        the page could have around them. Each must then still end where its own end tag is.
        """
        try:
            prologue, parts, containers = self._split(text)
        except _Doubt:
            return None
        markup = "".join(parts)
        lower = markup.lower()
        if _reaches_out(lower):
            return None
        ended = set(_end_tag_names(lower))
        around = "<section>".join([f"<{name}>" for name in _BLOCKS if name in ended])
        page = LexborHTMLParser(prologue + around + markup)
        return page if len(page.css(_ENDS_IN_PLACE)) == containers else None

    def _split(self, text: str) -> tuple[str, list[str], int]:
        """The page up to its doctype, its parts, and how many of those have a marked end."""
        parts: list[str] = []
        prologue, containers, at = "", 0, 0
        while (at := self._pass_over(text, at)) < len(text):
            token = _token(text, at)
            name, end = (token[2] or "").lower(), token.end()
            if not name:
                prologue = prologue or ("" if parts else text[:end])
            elif name in _CONTAINERS:
                closing = _end_tag(name, text, end)
                content, end = text[at : closing.start()], closing.end()
                if _OPENS_ANOTHER[name](content, 1):
                    raise _Doubt  # The end tag may be the inner one's.
                parts.append(f"<p>{content}<{_END}-{name}></{_END}-{name}></{name}>")
                containers += 1
            else:
                end = _end_tag(name, text, end).end() if name == "textarea" else end
                parts.append(text[at:end])
            at = end
        return prologue, parts, containers

    def _pass_over(self, text: str, at: int) -> int:
        """Skip to the next part or doctype. A stretch that an earlier page had is only compared."""
        stretches = self._stretches
        while True:
            key = text[at : at + _KEY_LENGTH]
            if (known := stretches.get(key)) and text.startswith(known, at):
                at += len(known)
                continue
            end = _end_of_stretch(text, at)
            if _KEY_LENGTH <= end - at < _STRETCH_LENGTHS.stop:
                if len(stretches) >= _MOST_STRETCHES:
                    stretches.clear()
                stretches[key] = text[at:end]
            if end - at < _STRETCH_LENGTHS.start:
                return end
            at = end


def _token(text: str, at: int) -> re.Match[str]:
    if token := _next_token(text, at):
        return token
    raise _Doubt


def _end_tag(name: str, text: str, at: int) -> re.Match[str]:
    if (closing := _END_TAGS[name](text, at)) and closing[1]:
        return closing
    raise _Doubt


def _end_of_stretch(text: str, at: int) -> int:
    """Skip markup up to a part or a doctype, or until it is long enough and nothing is open."""
    enough = min(at + _STRETCH_LENGTHS.start, len(text))
    unclosed: list[str] = []
    while unclosed or at < enough:
        # Plain elements may stay open in a page or a table. Anywhere else, every tag must pair up.
        is_loose = not unclosed or (unclosed[-1] == "table" and len(set(unclosed)) == 1)
        if is_loose and (plain := _pass_plain_markup(text, at)):
            at = plain.end()
            continue
        token = _token(text, at)
        is_end, name = token[1], (token[2] or "").lower()
        if (name in _KEPT and not is_end) or token[0][:9].lower() == "<!doctype":
            if unclosed:
                raise _Doubt
            break
        at = token.end()
        disables_controls = name == "fieldset" and "disabled" in token[0].lower()
        if name in _REFUSED or disables_controls or (name in _TABLE_PARTS and not is_loose):
            raise _Doubt
        if not is_end and (name in _RAW_TEXT or (name == "desc" and not is_loose)):
            at = _after_raw_text(name, text, at, is_loose)
        elif not name or (is_loose and name not in _ENCLOSING):
            continue
        elif is_end:
            if unclosed and unclosed.pop() != name:
                raise _Doubt
        elif name not in _VOID and not (name in _SHAPES and token[0].endswith("/>")):
            unclosed.append(name)
    return at


def _after_raw_text(name: str, text: str, at: int, is_loose: bool) -> int:
    """Skip the content of a script, a style or the like.

    Two cases are in doubt: inside SVG the content is markup, and `<!--<script` hides an end tag.
    """
    closing = _end_tag(name, text, at)
    content = text[at : closing.start()]
    if "<" in content and (not is_loose or ("<!--" in content and "<script" in content.lower())):
        raise _Doubt
    return closing.end()
