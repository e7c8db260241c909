"""What one session has been given, has made up, and has sent so far."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from itertools import islice
from typing import TYPE_CHECKING

from msgspec import Struct, field

from replaykit.correlate.entities import Entity, entity_of, same_entity
from replaykit.correlate.links.context import RequestContext
from replaykit.correlate.links.request_values import RequestValue
from replaykit.correlate.replies import ReplyIndex, key_word
from replaykit.correlate.sources import GeneratedRef, InputRef, Link
from replaykit.detect.names import Role, fold
from replaykit.detect.quoting import Quoting
from replaykit.detect.words import is_technical
from replaykit.fields.node import Form, Node, Placeholder, Value

if TYPE_CHECKING:
    from replaykit.correlate.links.linker import LinkChoice

MAX_REMEMBERED = 5000  # Entries in each of a session's maps. It bounds memory.
_RECENT_VALUES = 64  # How many of the latest values are tried as landmarks, or as parts of a text.
_RECENT_NAMES = 16
_TELLING_WORD = 10  # Characters. A word this long, with a digit, is in no reply by chance.
# After one of these segments, an ordinary word may be a user name.
_BEFORE_A_USER = frozenset("user users u profile profiles people account accounts members".split())
_WORD = re.compile(r"[^\W_]+")


def words_in(text: str) -> tuple[str, ...]:
    """The folded words of a text, which a name and its slug have in common."""
    return tuple(_WORD.findall(fold(text)))


def comes_from(value: Value, kind: type) -> bool:
    return any(isinstance(piece, Placeholder) and isinstance(piece.source, kind) for piece in value)


class Memory(Struct, eq=False):
    number: int  # Of the session.
    wanted: set[bytes]  # The words that its requests use.
    upcoming: list[str]  # The values that it will generate. It may send the hash of one sooner.
    gate: Quoting  # Says which captured words may be written into an extractor.
    logs_in: bool = False
    # What replaces its user name and the values that it generated.
    own: dict[str, Value] = field(default_factory=dict)
    passwords: dict[str, Value] = field(default_factory=dict)
    password_fields: set[str] = field(default_factory=set)
    # The latest names that it generated, each as its words.
    names: list[tuple[str, ...]] = field(default_factory=list)
    # Fixed segments of accepted paths, as (the segment before, the segment).
    route_words: set[tuple[str, str]] = field(default_factory=set)
    # Values that it sent before any reply had them, each with its line.
    unlinked: dict[object, int] = field(default_factory=dict)
    linked: dict[str, Link] = field(default_factory=dict)  # Distinctive values, latest last.
    small_ids: dict[tuple[Entity, str], Link] = field(default_factory=dict)
    # A cache of links by (text, address, entity), with the latest line that held the value.
    choices: dict[tuple[str, str, Entity], tuple[int, LinkChoice]] = field(default_factory=dict)
    index: ReplyIndex = field(default_factory=ReplyIndex)
    jar: dict[str, int] = field(default_factory=dict)  # The line that last set each cookie.
    redirect: tuple[str, int] = ("", 0)  # The latest redirect's location, and its line.
    request: RequestContext = field(default_factory=RequestContext)  # The current request.

    def recall(self, node: Node, role: Role, kept: bool) -> Value | None:
        """The input or generated value that a node repeats. `kept` marks an ordinary word."""
        own = self.own.get(node.text)
        if (password := self.passwords.get(node.text)) and node.form is not Form.KEY:
            if role is Role.PASSWORD or node.name in self.password_fields or not (own or kept):
                return password
        return own if own and (not kept or self._means_the_same(node, role, own)) else None

    def _means_the_same(self, node: Node, role: Role, own: Value) -> bool:
        """Whether an ordinary word means the session's own value in this node.

        A user may be called `admin`, or a project `test`, without every such word being them.
        """
        is_input = comes_from(own, InputRef)
        if node.form is Form.KEY:
            return not is_input and not node.text.isalpha() and not node.text.isidentifier()
        if node.form is Form.SEGMENT:
            if is_input:
                return node.name.lower() in _BEFORE_A_USER
            return not self.is_route_word(node)
        if role is Role.OPTION:  # As in `category: Books`, after a category was given that name.
            is_its_kind = any(self._made_as(node.name, piece) for piece in own)
            return is_its_kind or not (is_input or is_technical(node.text.lower()))
        return not node.text.isdigit() or role not in (Role.AMOUNT, Role.NONE)

    @staticmethod
    def _made_as(name: str, piece: str | Placeholder) -> bool:
        """Whether a piece was generated for the kind of thing that a field's name means."""
        source = piece.source if isinstance(piece, Placeholder) else None
        entity = entity_of(name, "", frozenset())
        return isinstance(source, GeneratedRef) and same_entity(entity, source.entity)

    def bears_on(self, texts: Collection[str]) -> bool:
        """Whether any of these texts may be the session's own, or made from one of its names."""
        is_own = not (self.own.keys().isdisjoint(texts) and self.passwords.keys().isdisjoint(texts))
        return is_own or any(map(self.is_slug, texts if self.names else ()))

    def is_route_word(self, node: Node) -> bool:
        """Whether the app answered to this segment before the session named anything so."""
        return node.form is Form.SEGMENT and (node.name, node.text) in self.route_words

    def keep(self, text: str, value: Value) -> None:
        """Remember what replaces a text. The oldest generated value makes room if need be."""
        if len(self.own) >= MAX_REMEMBERED:
            del self.own[next(t for t, v in self.own.items() if not comes_from(v, InputRef))]
        self.own[text] = value

    def name(self, text: str) -> None:
        """Remember a generated name, so that `is_slug` can recognise what is made from it."""
        if len("".join(words := words_in(text))) >= 4:
            self.names = [*self.names[1 - _RECENT_NAMES :], words]

    def is_slug(self, text: str) -> bool:
        """Whether the server may have made a text from a name that this session chose."""
        if not self.names or text in self.unlinked:
            return False
        words = words_in(text)
        joined = "".join(words)
        return any(
            "".join(name) in joined or len(set(name).intersection(words)) > 1 for name in self.names
        )

    def is_data(self, text: str) -> bool:
        """Whether a key or a segment in a reply will be another one at replay, or is private."""
        if self.gate.hides(text):
            return True
        if own := self.own.get(text):
            return not comes_from(own, InputRef) or all(
                text != word for _, word in self.route_words
            )
        return text in self.linked or words_in(text) in self.names

    def knows(self, text: str) -> bool:
        """Whether a text is the session's password, or holds a token that a reply gave it."""
        word = key_word(text)
        is_issued = len(word) >= _TELLING_WORD and not word.isalpha() and self.index.holding(word)
        return bool(is_issued) or text in self.passwords

    def may_link(self, use: RequestValue) -> bool:
        """False if no reply of the session can have given a value."""
        is_known = use.text in self.linked or (use.entity, use.text) in self.small_ids
        return is_known or bool(self.index.holding(key_word(use.text)))

    def note_link(self, text: str, entity: Entity | None, link: Link) -> None:
        """Remember a link. Give a small id's entity, since order 7 is not user 7."""
        if len(self.linked) + len(self.small_ids) >= MAX_REMEMBERED:
            self.linked.clear()
            self.small_ids.clear()
        if entity is None:
            self.linked.pop(text, None)
            self.linked[text] = link
        else:
            self.small_ids[entity, text] = link

    def recent(self) -> Iterator[tuple[str, Value]]:
        """The session's own values, latest first."""
        return islice(reversed(self.own.items()), _RECENT_VALUES)

    def recent_links(self) -> Iterator[tuple[str, Link]]:
        return islice(reversed(self.linked.items()), _RECENT_VALUES)

    def landmark(self, name: str, text: str, line: int) -> Value | None:
        """What replaces a value of the reply on `line`, if the session knows it by then.

        Such a value is a landmark: it picks the session's own item out of a list.
        """
        if own := self.own.get(text):
            return own
        link = self.linked.get(text) or self.small_ids.get((entity_of(name, "", frozenset()), text))
        return (
            (Placeholder(link),)
            if link and link.line < line and not link.extraction.secret
            else None
        )
