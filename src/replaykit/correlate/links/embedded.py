"""Finds known values inside a longer text, such as the id in `order-8142.pdf`."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

from replaykit.correlate.entities import entity_of, is_id_name
from replaykit.correlate.links.linker import Linker
from replaykit.correlate.links.patterns import after_a_word
from replaykit.correlate.links.request_values import RequestValue, Strictness
from replaykit.correlate.memory import Memory, comes_from
from replaykit.correlate.replies import words_of
from replaykit.correlate.sources import InputRef
from replaykit.detect.names import Role
from replaykit.detect.words import is_vocabulary
from replaykit.fields.node import Form, Node, Value

# The start and end of a known value in the text, and what replaces it.
Span = tuple[int, int, Value]
_MAX_WORDS = 60
_ID_WITH_MORE = re.compile(r"[a-z]{2,3}\.(\d{1,4})$|(\d{1,4})-[a-z]{2}")  # eq.7, 7-my-title
_NUMBERED_NAME = re.compile(r"[A-Za-z]{4,}\d")  # As in `password2`.
_LABELLED_NUMBER = re.compile(r"([A-Za-z]{3,})[-_ #:]{1,2}(\d{1,4})(?!\d)")  # As in `Order #12`.


def known_spans(
    node: Node, memory: Memory, linker: Linker, follow: Callable[[RequestValue], Value | None]
) -> list[Span]:
    """The known values in a node, in order. Where two overlap, the longer one wins."""
    spans: list[Span] = []
    glued = [] if node.form is Form.KEY else after_a_word(node.text)
    alone = () if node.text.isalnum() else _parts(node, memory, linker)
    for part, source in sorted([*alone, *map(_use, glued)], key=lambda found: -len(found[0])):
        if isinstance(source, RequestValue) and not memory.may_link(source):
            follow(source)  # This finds nothing, but notes that the client sent the value first.
            continue
        before = "" if part in glued else r"(?<![^\W_])"
        for spot in re.finditer(rf"{before}{re.escape(part)}(?![^\W_])", node.text):
            free = all(spot.end() <= start or end <= spot.start() for start, end, _ in spans)
            if free and (value := follow(source) if isinstance(source, RequestValue) else source):
                spans.append((*spot.span(), value))
    return sorted(spans, key=lambda span: span[0])


def _use(part: str, label: str = "") -> tuple[str, RequestValue]:
    strictness = Strictness.SMALL_ID if label else Strictness.DISTINCTIVE
    return part, RequestValue(part, label, entity_of(label, "", frozenset()), Role.ID, strictness)


def _is_numbered_name(node: Node, word: str) -> bool:
    """Whether it is a field's name such as `password2`, which is the same on any target."""
    return node.form is Form.KEY and _NUMBERED_NAME.fullmatch(word) is not None


def _is_login_in_path(node: Node, own: str, value: Value) -> bool:
    """Whether a segment holds the user name, as `~kvz` and `kvz-inbox` do.

    A name that is an ordinary word, such as `admin`, counts only alone or after `~` or `@`.
    """
    if node.form is not Form.SEGMENT or own not in node.text or not comes_from(value, InputRef):
        return False
    return node.text.lstrip("~@") == own or (len(own) > 2 and not is_vocabulary(own))


def _parts(
    node: Node, memory: Memory, linker: Linker
) -> Iterator[tuple[str, Value | RequestValue]]:
    """Parts of a text, each with what replaces it, or else as a value to search replies for."""
    text = node.text
    for own, value in (*memory.recent(), *memory.passwords.items()):
        leads_a_token = text.startswith(f"{own}:") and comes_from(value, InputRef)  # `user:token`
        if leads_a_token or _is_login_in_path(node, own, value):
            yield own, value
        elif len(own) >= 5 and own in text:
            # A user called `admin` is not in `wp-admin`, nor a new `project` in `project_id`.
            is_word = comes_from(value, InputRef) or node.form is Form.KEY
            if not (is_word and is_vocabulary(own)) and not memory.is_route_word(node):
                yield own, value
    for word in dict.fromkeys(words_of(text)[:_MAX_WORDS]):
        if len(word) >= 5 and not word.isalpha() and not _is_numbered_name(node, word):
            yield from map(_use, dict.fromkeys([word, *linker.inside(text, word, memory)]))
    for linked, _ in list(memory.recent_links()):
        if len(linked) >= 6 and linked in text:
            yield _use(linked)
    if (node.form is Form.SEGMENT or is_id_name(node.name)) and (
        found := _ID_WITH_MORE.match(text)
    ):
        yield _use(found[1] or found[2], node.name or "id")
    # In a key, a small number is a position: `address_1`.
    for label, number in () if node.form is Form.KEY else _LABELLED_NUMBER.findall(text)[:4]:
        yield _use(number, label)
