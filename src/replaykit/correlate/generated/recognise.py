"""Recognises values that the client made up, which have to be new in each iteration.

The evidence is in the exchange, and not in what an app calls its things. A write is taken to create
something unless its reply shows that it was only a query. The new thing is named by the write's own
label or code, or by its first text if the reply repeats that. (`naming` finds those names that only
a later request shows.) A value that selects the code to run, such as an RPC method, never counts.
"""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from replaykit.correlate.entities import (
    Entity,
    entity_of,
    is_graphql_query,
    route_entity,
    same_entity,
    subject_of,
)
from replaykit.detect.inner import is_random, kind_of
from replaykit.detect.names import Role, name_words, singular
from replaykit.detect.values import Kind
from replaykit.detect.words import is_vocabulary
from replaykit.fields.formats.delimited import file_stem
from replaykit.fields.formats.graphql_text import is_persisted_query
from replaykit.fields.formats.urls import decode
from replaykit.fields.node import Form, Node
from replaykit.traffic.exchange import Exchange, header, to_text

# Methods that may create the resource at their own URL.
_MAKES_ITS_TARGET = ("PUT", "MKCOL", "MKCALENDAR")
_WRITES = frozenset({"POST", "PATCH", *_MAKES_ITS_TARGET})
_SEARCHED = 4096  # Bytes of a body or a reply.
# A POST to one of these is a query. Whole words only: `/filters` and `/findings` create things.
_ASKING_VERBS = frozenset("search query find filter lookup validate preview suggest track".split())
# A reply that is just a list of objects, bare or in one envelope.
_LISTS_OTHERS = re.compile(rb'\s*(?:\{\s*"\w+"\s*:\s*\[\s*\{|\[\s*[{\]])')
_LISTS_THINGS = re.compile(rb"\[\s*\{")
_URL_FIELD = re.compile(rb'(?:"(?:url|link)"\s*:\s*"|(?:^|&)(?:url|link)=)(http[^"&]+)')
_NUMBER = re.compile(r"(?<=/)\d+\b")
_JSON_TEXT = re.compile(rb'"\s*:\s*"((?:[^"\\]|\\.){3,300})"')
_QUANTITY = re.compile(rb'(?:quantity|qty)(?:"\s*:|=)', re.IGNORECASE)
_GIVES_AN_ID = re.compile(rb'(?:id|Id|ID|key|number|pk)"\s*:')
# A name in a program, such as `Orders.Save` or `Shop::Cart`. Nobody types one as a title.
_QUALIFIED_NAME = re.compile(r"[A-Za-z]\w*(?:(?:\.|::|\\)[A-Za-z]\w*)*(?:\.|::|\\)[A-Z]\w+")
_NONCES = (Role.NONCE, Role.CSRF)
_MAY_BE_NEW = ("path.", "header.x-")  # Outside a write's body, only these places hold a new value.
_OF_A_PERSON = (Role.USERNAME, Role.PASSWORD)
_CONTACTS = {Kind.EMAIL: "email", Kind.PHONE: "phone"}


class GeneratedValue(NamedTuple):
    name: str  # Of the generator.
    kind: str  # Of the generator: text, uuid, email, phone, number or digits.
    ordinal: int
    session: int
    line: int
    field: int  # Where it was first made up, by the survey's numbering.
    entity: Entity  # What that request was about.
    # It may name something older, so it is generated only if it could not be kept anyway.
    is_presumed: bool = False


class Write:
    """What one request and its reply show about whether it created something.

    Most values are judged by the first few facts alone, so the rest are worked out on demand.
    """

    def __init__(self, exchange: Exchange, segments: Sequence[str], operation: str = "") -> None:
        self._exchange, self._segments = exchange, segments
        self.operation = operation  # The code that it asks for, as in `action=save`.
        self.is_write = exchange.method in _WRITES or exchange.protocol != "http"
        self.made = exchange.status == 201  # The reply says that something was created.

    @property
    def route(self) -> Entity:
        return subject_of(self._segments, self._exchange.body)

    @cached_property
    def creates(self) -> bool:
        return self.is_write and (self.made or not _only_reads(self._exchange, self._segments))

    @cached_property
    def made_segment(self) -> str:
        """The address of a segment that names a new thing: PUT /buckets/photos."""
        exchange, segments = self._exchange, self._segments
        if exchange.method in _MAKES_ITS_TARGET and segments[1:] and _names_its_target(exchange):
            return f"path.{len(segments) - (1 if segments[-1] else 2)}"
        return ""

    @cached_property
    def nouns(self) -> Entity:
        """Of its whole path."""
        return self.route.union(*(route_entity([segment]) for segment in self._segments[-3:]))

    @cached_property
    def address(self) -> str:
        """The last segment of another site's URL that it stores, as a bookmark does."""
        return _stored_address(self._exchange)

    @cached_property
    def nameless(self) -> bool:
        """Whether the reply gives no id, so that the thing can be found again only by its text."""
        return _is_nameless(self._exchange, self._gives_id)

    @cached_property
    def answered(self) -> bool:
        """Whether the reply shows a thing: it has an id, or repeats a text of the request."""
        exchange = self._exchange
        says_nothing = exchange.status // 100 != 2 or not exchange.reply_body
        return self.made or self._gives_id or says_nothing or any(map(self._shows, self._texts))

    @cached_property
    def title(self) -> str:
        """The first text of its body, if someone typed it and the reply shows it again."""
        exchange, texts = self._exchange, self._texts
        if not (exchange.may_create and texts and self._shows(texts[0]) and self._gives_id):
            return ""
        is_search = not self.made and _LISTS_THINGS.search(exchange.reply_body, 0, _SEARCHED)
        return title if not is_search and is_typed(title := _unescaped(texts[0])) else ""

    @cached_property
    def counts(self) -> bool:
        """Whether its body has a quantity and no text, as a line of an order does."""
        return len(self._texts) < 2 and bool(_QUANTITY.search(self._exchange.body, 0, _SEARCHED))

    @cached_property
    def _texts(self) -> list[bytes]:
        return _JSON_TEXT.findall(self._exchange.body, 0, _SEARCHED)

    @cached_property
    def _gives_id(self) -> bool:
        return _GIVES_AN_ID.search(self._exchange.reply_body, 0, _SEARCHED) is not None

    def _shows(self, text: bytes) -> bool:
        return b'"%b"' % text in self._exchange.reply_body[:_SEARCHED]


def is_typed(text: str) -> bool:
    """Whether a person typed a text. People use spaces and capitals, and programs seldom do."""
    is_caseless = text.isalpha() and text.lower() == text.upper()
    return " " in text or is_caseless or (text[:1].isupper() and not text.isupper())


def _unescaped(text: bytes) -> str:
    try:
        return str(json.loads(b'"%b"' % text))
    except ValueError:
        return ""


def _only_reads(exchange: Exchange, segments: Sequence[str]) -> bool:
    """Whether a POST is only a query, by its reply or by the verb that its path ends in."""
    if is_graphql_query(exchange.body):
        return True
    last = next(filter(None, reversed(segments)), "")
    if not _ASKING_VERBS.isdisjoint(name_words(last)):
        return True
    # One object that is answered with a list and nothing else was a filter, and not a new thing.
    is_one = exchange.body[:1] == b"{" and b"[" not in exchange.body and exchange.status == 200
    return is_one and _LISTS_OTHERS.match(exchange.reply_body) is not None


def _is_nameless(exchange: Exchange, gives_id: bool) -> bool:
    """Whether a POST's reply gives no id for the new thing, in its body or its redirect."""
    if exchange.method != "POST" or not exchange.reply_headers:
        return False
    moved_to = header(exchange.reply_headers, "location").removeprefix(exchange.origin)
    is_new_page = set(_NUMBER.findall(moved_to)) - set(_NUMBER.findall(exchange.target))
    return not (is_new_page or gives_id)


def _stored_address(exchange: Exchange) -> str:
    """The last segment of another site's URL in the body, or ""."""
    url = _URL_FIELD.search(exchange.body, 0, 4096)
    address = decode(to_text(url[1])).replace("\\/", "/") if url else exchange.origin
    if address.startswith(exchange.origin):
        return ""
    return "".join(address.partition("?")[0].rstrip("/").split("/")[3:][-1:])


def is_member(before: str, segment: str) -> bool:
    """Whether a segment names one thing of many, unlike that of /users/7/avatar or /api/cart."""
    is_collection = not before or singular(before) != before
    is_word = is_vocabulary(segment) and not segment.istitle() and file_stem(segment) == segment
    return is_collection or not is_word


def _names_its_target(exchange: Exchange) -> bool:
    """Whether the request created a resource under the name that ends its path."""
    *_, before, last = ["", *map(decode, exchange.target.partition("?")[0].rstrip("/").split("/"))]
    if exchange.status >= 300 or (exchange.method == "PUT" and not is_member(before, last)):
        return False
    only_if_new = header(exchange.headers, "if-none-match") == "*"
    is_uuid = bool(exchange.reply_headers) and kind_of(file_stem(last)) is Kind.UUID
    return exchange.status == 201 or only_if_new or is_uuid


def may_be_generated(node: Node, role: Role) -> bool:
    """False if `generator_for` finds no value in this node's field, whatever the request."""
    is_elsewhere = node.address.startswith(("header.", "cookie.")) and node.form is not Form.KEY
    is_custom = node.address.startswith(_MAY_BE_NEW)
    return not is_elsewhere or is_custom or role in _NONCES or node.name == "state"


def generator_for(node: Node, role: Role, write: Write) -> str | None:
    """The kind of generator that a value needs, if the client may have made it up here."""
    text = node.text
    if not text or node.form in (Form.BINARY, Form.ORIGIN) or len(text) > 300:
        return None
    if node.form is Form.NUMBER and not re.fullmatch(r"\d+|\d\.\d+", text):
        return None  # Another text of its shape might not be a number.
    in_body = not node.address.startswith(("header.", "cookie.", "path."))
    if node.form is Form.KEY:
        return "uuid" if write.creates and len(text) == 36 and is_random(text) else None
    is_nonce = role in _NONCES or (node.name == "state" and is_random(text))
    if not (is_nonce or (write.is_write and (in_body or node.address.startswith(_MAY_BE_NEW)))):
        return None
    kind = kind_of(text)
    if kind in (Kind.BOOLEAN, Kind.EMPTY, Kind.DATE) or role is Role.SIGNATURE:
        return None
    if names_code(node, role, write):
        return None
    if is_nonce:
        return _by_shape(node, kind) if len(text) > 5 or not text.isalpha() else None
    if node.form is Form.SEGMENT and not node.depth:
        return _by_shape(node, kind) if node.address == write.made_segment else None
    if not in_body:
        is_custom = node.address.startswith("header.x-") and not node.depth
        return "uuid" if is_custom and kind is Kind.UUID and role is not Role.CREDENTIAL else None
    if kind in (Kind.UUID, Kind.TOKEN) or role is Role.PASSWORD:
        return _by_shape(node, kind)
    if not write.creates:
        return None
    if kind in _CONTACTS:
        return _CONTACTS[kind]
    if node.form is Form.SEGMENT:
        return "text" if text == write.address else None
    may_be_title = role is Role.NONE or (role is Role.FREE_TEXT and write.made and len(text) < 100)
    if text == write.title and may_be_title and _is_its_own_field(node, write):
        return "text" if kind in (Kind.WORDS, Kind.TEXT) else None
    if write.nameless and _describes_the_thing(node, role, write):
        return "text"
    return _by_shape(node, kind) if _names_the_thing(node, kind, role, write) else None


def generator_like(node: Node) -> str:
    """The kind of generator for a value that the policy wants new in each iteration."""
    return _by_shape(node, kind_of(node.text))


def names_code(node: Node, role: Role, write: Write) -> bool:
    """Whether a value says which of the app's code is to run."""
    text = node.text
    is_named = text in write.operation and text in re.split(r"[=&\s]", write.operation)
    if is_named or is_persisted_query(node):
        return True
    is_qualified = _QUALIFIED_NAME.fullmatch(text) and file_stem(text) == text
    return bool(is_qualified) and not write.made and role not in _OF_A_PERSON


def _by_shape(node: Node, kind: Kind) -> str:
    """The kind of generator whose values look like this one."""
    if node.text.isdigit():
        return "number" if node.form is Form.NUMBER else "digits"
    return "uuid" if kind_of(file_stem(node.text)) is Kind.UUID else _CONTACTS.get(kind, "text")


def _describes_the_thing(node: Node, role: Role, write: Write) -> bool:
    """Whether this is a text that a later list will show beside the new thing's id.

    Such are the text of a to-do and the name of a contact.
    """
    text = node.text
    if len(text) < 4 or "\n" in text or node.depth > 1:
        return False
    if role is Role.PERSONAL:
        return name_words(node.name)[-1:] == ("name",) and _is_its_own_field(node, write)
    if " " not in text:  # One word is as often an option.
        return role is Role.FREE_TEXT and node.name in ("text", "subject")
    is_named_after_it = same_entity(entity_of(node.name, "", frozenset()), write.route)
    return role is Role.FREE_TEXT or (role is Role.NONE and is_named_after_it)


def _is_its_own_field(node: Node, write: Write) -> bool:
    """Whether a field belongs to the new thing itself.

    A session's `kernel.name` and an order's `items[].name` do not: they name other things.
    """
    owner = entity_of("", node.parent, frozenset())
    if "[]" in node.address:  # Several things at once: a list of them, or a call's arguments.
        is_batch = not owner or same_entity(owner, write.route)
        return is_batch and node.address.count("[]") == 1 and not node.address.endswith("[]")
    if not (owner and write.route) or same_entity(owner, write.nouns):
        return True
    return node.address.count(".") <= 2 - node.address.startswith("json")


def _names_the_thing(node: Node, kind: Kind, role: Role, write: Write) -> bool:
    """Whether this is the name, slug or code of the thing itself, and not of something it uses."""
    # A part of a store's key is never generated, since a hot key has to stay one key.
    if len(node.text) < 3 or ">piece" in node.address or node.address.endswith(".key[]"):
        return False
    if kind not in (Kind.WORDS, Kind.CODE, Kind.TEXT, Kind.INTEGER, Kind.LONG_NUMBER):
        return False
    is_number = kind in (Kind.INTEGER, Kind.LONG_NUMBER)
    if role is Role.USERNAME:
        return not is_number
    words = name_words(node.name)
    is_label = role is Role.LABEL or words == ("name",)
    is_own_code = role is Role.ID and (
        kind is not Kind.WORDS
        or words[-1:] == ("slug",)
        or (write.answered and words[-1:] == ("key",))
        or (write.made and len(words) == 1)
    )
    if not (is_label or is_own_code) or (is_number and len(node.text) < 6):
        return False
    if node.address.endswith("<filename>"):
        return True
    if not _is_its_own_field(node, write):
        return False
    named = entity_of(node.name, "", frozenset()) if is_own_code else frozenset()
    is_bare = len(words) == 1 and not write.counts
    return is_label or is_bare or same_entity(named, write.route) or "external" in words
