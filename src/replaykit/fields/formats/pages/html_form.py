"""What a browser would send for a form, before anyone has typed into it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from selectolax.lexbor import LexborHTMLParser, LexborNode

# A name and its value. A control that sends nothing by itself, such as a button or an unticked
# box, has None, which keeps its place in the order.
Control = tuple[str, str | None]

_CONTROLS = "input[name], select[name], textarea[name], button[name]"
_SILENT_TYPES = frozenset({"submit", "button", "reset", "image", "file"})
_LINE_END = re.compile(r"\r\n?|\n")


def controls_of(page: LexborHTMLParser, form: LexborNode) -> list[Control]:
    """In the page's order. A control's `form` attribute can tie it to a form that it is not in."""
    key = form.attributes.get("id")
    scope = page if key and page.css_first("[form]") else form
    return [
        (name, value and with_wire_line_ends(value))
        for element in scope.css(_CONTROLS)
        if (name := element.attributes["name"]) and _belongs(element, form, key)
        for value in _values(element)
    ]


def with_wire_line_ends(text: str) -> str:
    """A browser sends every line break as CRLF."""
    return _LINE_END.sub("\r\n", text)


def ancestors(element: LexborNode) -> Iterator[LexborNode]:
    """Nearest first."""
    outer = element.parent
    while outer is not None and outer.is_element_node:
        yield outer
        outer = outer.parent


def _belongs(element: LexborNode, form: LexborNode, key: str | None) -> bool:
    if owner := element.attributes.get("form"):
        return owner == key
    return any(outer.mem_id == form.mem_id for outer in ancestors(element))


def _values(element: LexborNode) -> list[str | None]:
    attributes = element.attributes
    kind = (attributes.get("type") or "").lower()
    fieldsets = (outer for outer in ancestors(element) if outer.tag == "fieldset")
    is_disabled = any("disabled" in each.attributes for each in (element, *fieldsets))
    if is_disabled or element.tag == "button" or kind in _SILENT_TYPES:
        return [None]
    if element.tag == "textarea":
        return [element.text()]
    if element.tag == "select":
        return [*_chosen_options(element)] or [None]
    if kind in ("checkbox", "radio"):
        return [attributes.get("value", "on") or "" if "checked" in attributes else None]
    return [attributes.get("value") or ""]


def _chosen_options(select: LexborNode) -> Iterator[str]:
    chosen = select.css("option[selected]")
    if "multiple" not in select.attributes:
        chosen = chosen[-1:] or select.css("option:not([disabled])")[:1]
    for option in chosen:
        if "disabled" not in option.attributes:
            yield option.attributes.get("value", " ".join(option.text().split())) or ""
