"""CSS selectors that say which form or link of a page is meant, in the app's own words."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING

from replaykit.correlate.entities import is_control_name, is_safe_name
from replaykit.detect.words import ROUTE_WORDS, WEB_WORDS, is_vocabulary
from replaykit.fields.formats.pages.html_form import ancestors
from replaykit.fields.reply import Reply

if TYPE_CHECKING:
    from selectolax.lexbor import LexborNode

IsData = Callable[[str], bool]  # Whether a word will be another one at replay.

_MAX_CONTROLS = 20
_MAX_LEVELS = 4  # Ancestors whose ids and classes are tried.
_MAX_CLASSES = 4
# A name with a digit may be numbered by the page or by its data, so it is not used.
_PLAIN_NAME = re.compile(r"[A-Za-z][A-Za-z_-]{1,60}")
_HOLDS_AN_ID = re.compile(r"(?<![A-Za-z\d])[1-9]")  # `quantity[12]`, but not `form-0-id`.
# Attributes that say what an element is for.
_LABELS = ("name", "rel", "data-testid", "data-action", "role", "accesskey")
# A query parameter whose value is a word.
_PARAMETER = re.compile(r"(?<=[?&;])([A-Za-z_]+)=([A-Za-z_-]+)(?=[&;#]|$)")
# These say where an element stands in a list, or what state it is in.
_STATE_CLASSES = frozenset("first last odd even active selected current open".split())


def _is_stable_name(word: str | None, is_data: IsData) -> bool:
    is_plain = word and _PLAIN_NAME.fullmatch(word) and word not in _STATE_CLASSES
    return bool(word and is_plain and is_safe_name(word) and not is_data(word))


def is_web_phrase(text: str) -> bool:
    """Whether a link's text is one that any app might have, such as "New ticket"."""
    words = text.lower().split()
    return len(words) < 4 and all(word in WEB_WORDS or word in ROUTE_WORDS for word in words)


def _with(attribute: str, value: str, operator: str = "=") -> str:
    return f"[{attribute}{operator}{json.dumps(value, ensure_ascii=False)}]"


def _labels(element: LexborNode, is_data: IsData) -> Iterator[str]:
    attributes = element.attributes
    if _is_stable_name(element.id, is_data):
        yield f"#{element.id}"
    for name in _LABELS:
        if (text := attributes.get(name)) and _is_stable_name(text, is_data):
            yield _with(name, text)


def _classes(element: LexborNode, is_data: IsData) -> Iterator[str]:
    names = (element.attributes.get("class") or "").split()[:_MAX_CLASSES]
    return (f".{name}" for name in names if _is_stable_name(name, is_data))


def _route(url: str, attribute: str, is_data: IsData) -> Iterator[str]:
    """Selectors for what a URL says that it does: `action=edit`, or a last word such as `/edit`."""
    for found in _PARAMETER.finditer(url):
        if is_control_name(found[1]) and is_vocabulary(found[2]) and not is_data(found[2]):
            yield _with(attribute, found[0], "*=")
    last = url.partition("?")[0].rstrip("/").rpartition("/")[2]
    if last.replace(".", "").isalpha() and is_vocabulary(last) and not is_data(last):
        yield _with(attribute, f"/{last}" if f"/{last}" in url else last, "*=")


def narrower(element: LexborNode, selector: str, url: str | None, is_data: IsData) -> Iterator[str]:
    """Selectors for fewer elements than `selector` finds, from the most telling to the least.

    `url` names the attribute that holds the element's URL, if it has one.
    """
    outer = list(islice(ancestors(element), _MAX_LEVELS))
    routes = list(_route(element.attributes.get(url) or "", url, is_data)) if url else []
    regions = [f"#{each.id}" for each in outer if _is_stable_name(each.id, is_data)]
    yield from (selector + label for label in _labels(element, is_data))
    yield from (f"{region} {selector}" for region in regions)
    yield from (selector + route for route in routes)
    yield from (selector + name for name in _classes(element, is_data))
    classes = [name for each in outer for name in _classes(each, is_data)]
    yield from (f"{name} {selector}" for name in classes)
    yield from (f"{each} {selector}{route}" for each in (*regions, *classes) for route in routes)


def form_selector(
    reply: Reply, form: LexborNode, names: Sequence[str], is_data: IsData
) -> str | None:
    """A selector for this form and no other. `names` are its controls, in the order to try."""
    lasting = (name for name in names if is_control_name(name) and not _HOLDS_AN_ID.search(name))
    controls = list(islice((name for name in lasting if not is_data(name)), _MAX_CONTROLS))
    selectors = (
        *(f"form{label}" for label in _labels(form, is_data)),
        *(f"form:has({_with('name', name)})" for name in controls[:_MAX_CONTROLS]),
        *narrower(form, "form", "action", is_data),
        "form",
    )
    page = reply.html()
    return next((s for s in selectors if [e.mem_id for e in page.css(s)] == [form.mem_id]), None)
