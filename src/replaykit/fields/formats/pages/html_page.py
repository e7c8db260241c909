"""HTML pages: their links, controls, meta tags, attributes and embedded data."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from replaykit.fields.extractor import Extractor
from replaykit.fields.formats.base import Format, ReplyLocation, ReplyValue, Source, Walk, is_url
from replaykit.fields.formats.pages.html_form import controls_of
from replaykit.fields.reply import Reply

if TYPE_CHECKING:
    from selectolax.lexbor import LexborNode

_URL_ATTRIBUTES = re.compile(r"href|action|formaction|src|(?:data-)?hx-\w+|data-.*(?:url|href|src)")
_PLAIN_NAME = re.compile(r"[a-z][\w-]*")
_LAYOUT_ATTRIBUTES = frozenset("class style name for width height size maxlength tabindex".split())
_CHOICE_TYPES = ("radio", "checkbox", "submit")
_LABELS = frozenset("a h1 h2 h3 h4 h5 h6".split())
_WITH_DATA = frozenset({"textarea", "script"})
_MAY_HOLD_MARKUP = re.compile(r"html|plain|script|^$", re.IGNORECASE)
_ITEMS = frozenset({"li", "tr", "article", "option"})
_CARDS = frozenset({"div", "section", "a"})
_LISTED = (ReplyLocation.CHOICE, ReplyLocation.LINK, ReplyLocation.ATTRIBUTE, ReplyLocation.LABEL)


class _Column(NamedTuple):
    """What the values at one place in a page share: a `ReplyValue` less its text and its item."""

    name: str
    extractor: Extractor
    location: ReplyLocation
    path_names: tuple[str, ...]


class Html(Format):
    """Reads replies only. Markup in a request is rich text, which `expressions` opens."""

    def reply_values(self, reply: Reply, walk: Walk) -> Iterable[ReplyValue] | None:
        first = reply.opening()[:1]
        # A fragment, or a page with a warning before it.
        has_markup = first not in b"{[" and _MAY_HOLD_MARKUP.search(reply.media_type())
        is_page = first == b"<" or (has_markup and b'="' in reply.body)
        return _page_values(reply, walk) if is_page else None

    def source(self, extractor: Extractor) -> Source | None:
        if extractor.form:
            return _form_source(extractor.form)
        return _html_source(extractor) if extractor.html or extractor.html_input else None


def _page_values(reply: Reply, walk: Walk) -> Iterator[ReplyValue]:
    wanted, items = walk.wanted, _Items()
    with_content = _WITH_DATA | _LABELS if walk.labels else _WITH_DATA

    def value(text: str, column: _Column, element: LexborNode) -> ReplyValue:
        return ReplyValue(
            text, *column, column.location in _LISTED, items.around(element), False,
            column.location is ReplyLocation.LINK or is_url(text), (), element,
        )  # fmt: skip

    for element in reply.html().css("*"):
        attributes = element.attributes
        for attribute, text in attributes.items():
            if text and (wanted is None or wanted(text)):
                if column := _attribute_column(element, attributes, attribute, walk):
                    yield value(text, column, element)
        if (tag := element.tag) in with_content:
            text = (
                element.text().removeprefix("\n") if tag == "textarea" else element.text().strip()
            )
            if text and walk.wants(text) and (column := _content_column(tag, attributes, walk)):
                yield value(text, column, element)


def _attribute_column(
    element: LexborNode, attributes: dict[str, str | None], attribute: str, walk: Walk
) -> _Column | None:
    tag = element.tag or ""
    if attribute == "value":
        control = element
        while tag == "option" and control.tag != "select" and control.parent:
            control = control.parent
        if (name := control.attributes.get("name")) and walk.may_name(name):
            is_choice = tag in ("option", "button") or attributes.get("type") in _CHOICE_TYPES
            return (
                _choice(tag, name) if is_choice and "selected" not in attributes else _input(name)
            )
        if (key := attributes.get("id")) and walk.may_name(key):
            return _labelled(tag, "id", key, attribute)
    if attribute == "content" and (name := attributes.get("name")) and walk.may_name(name):
        return _labelled(tag, "name", name, attribute)
    return _attribute(tag, attribute)


def _content_column(tag: str, attributes: dict[str, str | None], walk: Walk) -> _Column | None:
    if tag == "textarea":
        return _input(name) if (name := attributes.get("name")) and walk.may_name(name) else None
    if tag != "script":
        return _label(tag)
    if "json" not in (media_type := attributes.get("type") or ""):
        return None
    if (key := attributes.get("id")) and walk.may_quote(key):
        return _labelled(tag, "id", key, None)._replace(name="")
    return _labelled(tag, "type", media_type, None)._replace(name="", path_names=())


def _with(attribute: str, value: str) -> str:
    return f"[{attribute}={json.dumps(value, ensure_ascii=False)}]"


@lru_cache(maxsize=4096)
def _input(name: str) -> _Column:
    return _Column(name, Extractor(html_input=name), ReplyLocation.INPUT, (name,))


@lru_cache(maxsize=4096)
def _choice(tag: str, name: str) -> _Column:
    named = _with("name", name)
    selector = f"select{named} option" if tag == "option" else f"{tag}{named}"
    return _Column(name, Extractor(html=selector, attribute="value"), ReplyLocation.CHOICE, (name,))


@lru_cache(maxsize=4096)
def _labelled(tag: str, label: str, name: str, attribute: str | None) -> _Column:
    extractor = Extractor(html=tag + _with(label, name), attribute=attribute)
    return _Column(name, extractor, ReplyLocation.META, (name,))


@lru_cache(maxsize=4096)
def _attribute(tag: str, attribute: str) -> _Column | None:
    if attribute in _LAYOUT_ATTRIBUTES or not _PLAIN_NAME.fullmatch(attribute + tag):
        return None
    is_link = _URL_ATTRIBUTES.fullmatch(attribute)
    extractor = Extractor(html=f"{tag}[{attribute}]", attribute=attribute)
    location = ReplyLocation.LINK if is_link else ReplyLocation.ATTRIBUTE
    return _Column(attribute, extractor, location, (tag, attribute))


@lru_cache(maxsize=len(_LABELS))
def _label(tag: str) -> _Column:
    return _Column("text", Extractor(html=tag), ReplyLocation.LABEL, ())


class _Items:
    """Finds the list item, table row or card around an element; failing those, its form."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[int, int]] = {}  # For each element, its item and its form.

    def around(self, element: LexborNode) -> int:
        unknown: list[LexborNode] = []
        outer: LexborNode | None = element
        while outer is not None and outer.mem_id not in self._known:
            unknown.append(outer)
            outer = outer.parent
        item, form = self._known[outer.mem_id] if outer is not None else (0, 0)
        for each in reversed(unknown):
            if each.tag in _ITEMS or (each.tag in _CARDS and _has_twin(each)):
                item = each.mem_id
            elif each.tag == "form":
                form = each.mem_id
            self._known[each.mem_id] = item, form
        return item or form or element.mem_id


def _has_twin(element: LexborNode) -> bool:
    """Whether a neighbour has the same tag and class, as the cards of a grid do."""
    if not (style := element.attributes.get("class")):
        return False
    for direction in ("next", "prev"):
        other = getattr(element, direction)
        while other is not None and not other.is_element_node:
            other = getattr(other, direction)
        if other is not None and other.tag == element.tag:
            if other.attributes.get("class") == style:
                return True
    return False


def _control_value(element: LexborNode) -> str | None:
    if element.tag == "textarea":
        return element.text().removeprefix("\n")
    if element.tag != "select":
        return element.attributes.get("value") or ""
    option = element.css_first("option[selected]") or element.css_first("option")
    return option.attributes.get("value", option.text()) or "" if option else None


def _check_selector(selector: str) -> None:
    from selectolax.lexbor import LexborHTMLParser, SelectolaxError

    try:
        LexborHTMLParser("").css(selector)
    except SelectolaxError:
        raise ValueError("this is not a CSS selector") from None


def _form_source(selector: str) -> Source:
    _check_selector(selector)
    return lambda reply, _: [
        (controls_of(reply.html(), form), form)
        for form in reply.html().css(selector)
        if form.tag == "form"
    ]


def _html_source(extractor: Extractor) -> Source:
    selector = extractor.html or f"[name={json.dumps(extractor.html_input, ensure_ascii=False)}]"
    if not extractor.html:
        selector = f":is(input,textarea,select,button){selector}"
    _check_selector(selector)

    def read(element: LexborNode) -> str | None:
        if not extractor.html:
            return _control_value(element)
        if extractor.attribute:
            return element.attributes.get(extractor.attribute)
        return element.text().strip()

    return lambda reply, _: [
        (value, element)
        for element in reply.html().css(selector)
        if (value := read(element)) is not None
    ]
