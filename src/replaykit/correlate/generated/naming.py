"""Texts that turn out to name a new thing, by what the session does next.

`recognise` judges a write by itself. The evidence here comes later, and needs no telling name:

- `POST /indexes {"uid": "books"}`, and then /indexes/books is used.
- `POST /topics {"topic": "garden"}` gets 201, and then something else has `topic=garden`.
- `PUT /shelves/garden`, which was never read, and then a write into it or its DELETE.
- `POST /notes/old-maps`, which was never read, and then it is. That may also be an update of
  something older, so the name is only presumed to be new.
- `maps.example` is typed into a form, and then a read's query has it. This is presumed too.
- "Old maps" is typed into a search, and then a write leads to the unread page /pages/Old_maps.
- "Old maps" is the first text typed into a form, and the next page shows it.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sized
from typing import NamedTuple

from replaykit.correlate.entities import Entity, route_entity, same_entity
from replaykit.correlate.generated.recognise import is_typed
from replaykit.correlate.links.selectors import is_web_phrase
from replaykit.correlate.memory import words_in
from replaykit.detect.inner import kind_of
from replaykit.detect.names import Role, singular
from replaykit.detect.values import Kind
from replaykit.fields.formats.urls import decode
from replaykit.fields.node import Form, Node
from replaykit.traffic.exchange import Exchange, header, to_bytes

NAMING_ROLES = (Role.NONE, Role.ID, Role.LABEL, Role.FREE_TEXT)

_OF_A_LOGIN = (Role.USERNAME, Role.PASSWORD, Role.CREDENTIAL)
_MAX_REMEMBERED = 2000  # Paths, and texts, for each session.
_MAX_SEGMENTS = 16
_MAY_BE_ESCAPED = re.compile(r"""[&<>"'\r\n]""")


class Name(NamedTuple):
    """A text that may be the name of a new thing, and where it was first sent."""

    text: str
    called: str  # The name of its field.
    field: int  # That field, by the survey's numbering.
    line: int
    route: Entity
    is_presumed: bool = False


def name_in(node: Node, field: int, exchange: Exchange, line: int) -> Name:
    return Name(node.text, node.name, field, line, route_entity(_path(exchange.target).split("/")))


def may_be_name(node: Node, role: Role) -> bool:
    is_text = node.form in (Form.TEXT, Form.SEGMENT) and any(map(str.isalpha, node.text[:100]))
    return is_text and 2 < len(node.text) < 100 and role not in _OF_A_LOGIN


def _path(url: str) -> str:
    return decode(url.partition("#")[0].partition("?")[0]).rstrip("/")


def _with_parents(path: str) -> list[str]:
    """`/a` and `/a/b` for `/a/b`."""
    parts = path.split("/")[:_MAX_SEGMENTS]
    return ["/".join(parts[:size]) for size in range(2, len(parts) + 1)]


def _shows(page: bytes, text: str) -> bool:
    """Whether a page holds a text, going by its longest part that HTML would not escape."""
    return to_bytes(max(_MAY_BE_ESCAPED.split(text), key=len)) in page


def _was_offered(text: str, exchange: Exchange, pages: Mapping[str, bytes]) -> bool:
    """A form is on the latest page, or on the Referer's if another tab was opened since."""
    urls = header(exchange.headers, "referer"), *list(pages)[-1:]
    return any(_shows(pages[url], text) for url in urls if url in pages)


class Naming:
    """Watches one session. For each request, call `addressed`, and then `sent` for its values."""

    def __init__(self) -> None:
        self._visited: set[str] = set()  # The paths that reads found, and their parents.
        self._posted: dict[str, Name] = {}  # By the path or the `field=text` that would find it.
        self._put: dict[str, Name] = {}  # By path.
        self._written: dict[str, Name] = {}  # By path.
        self._typed: dict[str, Name] = {}  # By its text.
        self._searched: dict[tuple[str, ...], Name] = {}  # By its words.
        # The first typed text of the latest form, until a page shows it.
        self._title: Name | None = None
        self._titled = 0  # The line of the latest form that had a typed text.

    def addressed(self, exchange: Exchange, is_page: bool) -> list[Name]:
        """The names that this request's address or its reply confirms."""
        is_waiting = self._posted or self._put or self._written or self._searched or self._title
        names = list(self._confirmed(exchange, is_page)) if is_waiting else []
        if exchange.only_reads and exchange.status < 300 and len(self._visited) < _MAX_REMEMBERED:
            self._visited.update(_with_parents(_path(exchange.target)))
        return names

    def _confirmed(self, exchange: Exchange, is_page: bool) -> Iterator[Name]:
        path = _path(exchange.target)
        parents, is_read = _with_parents(path), exchange.only_reads
        yield from (self._posted.pop(each) for each in parents if each in self._posted)
        if is_read:
            yield from (self._written.pop(each) for each in parents if each in self._written)
            if is_page and (title := self._title):
                self._title = None
                yield from [title] if _shows(exchange.reply_body, title.text) else ()
            return
        for member in filter(self._put.__contains__, parents):
            is_inside = member != path and not is_web_phrase(self._put[member].text)
            if is_inside or (member == path and exchange.method == "DELETE"):
                yield self._put.pop(member)
        if self._searched and (location := header(exchange.reply_headers, "location")):
            moved_to = _path(location.removeprefix(exchange.origin))
            words = words_in(moved_to.rpartition("/")[2])
            if moved_to not in self._visited and words in self._searched:
                yield self._searched.pop(words)

    def sent(
        self, name: Name, node: Node, role: Role, exchange: Exchange, pages: Mapping[str, bytes]
    ) -> Name | None:
        """Note a value, and return the earlier name that it confirms.

        `pages` are the session's latest pages by their URLs, in order.
        """
        text, path = name.text, _path(exchange.target)
        noted: tuple[Sized, ...] = (
            self._posted,
            self._put,
            self._written,
            self._typed,
            self._searched,
        )
        if sum(len(each) for each in noted) >= _MAX_REMEMBERED:
            return None
        if node.form is Form.SEGMENT:
            is_member = path.endswith(f"/{text}") and singular(node.name) != node.name
            is_unread = exchange.method == "PUT" and path not in self._visited
            if is_member and is_unread and kind_of(text) is Kind.WORDS:
                self._put.setdefault(path, name._replace(route=route_entity([node.name])))
            elif (exchange.may_create or exchange.method == "PUT") and path.endswith(f"/{text}"):
                if path not in self._visited and exchange.status < 300:
                    self._written.setdefault(path, name._replace(is_presumed=True))
            return None
        earlier = self._posted.get(f"{node.name}={text}")
        if exchange.method == "GET" and node.address.startswith("query."):
            if not earlier and text in self._typed:
                return self._typed.pop(text)
            # Capitals show that a person typed it. A link would spell the name as its address does.
            if role in NAMING_ROLES and "_" not in text and text != text.lower():
                self._searched.setdefault(words_in(text), name)
        elif exchange.may_create and node.depth == 1:
            # A text that the form's page already had was chosen there, and not typed.
            if not (exchange.status >= 300 and _was_offered(text, exchange, pages)):
                self._note_posted(name, role, exchange, has_form=bool(pages))
        return earlier if earlier and earlier.route != name.route else None

    def _note_posted(self, name: Name, role: Role, exchange: Exchange, has_form: bool) -> None:
        text = name.text
        is_named_after_it = same_entity(route_entity([name.called]), name.route)
        if is_named_after_it and exchange.status == 201:
            self._posted.setdefault(f"{name.called}={text}", name)
        member = f"{_path(exchange.target)}/{text}"
        if (role is not Role.OPTION or is_named_after_it) and member not in self._visited:
            self._posted.setdefault(member, name)
        if has_form and exchange.status >= 300 and role is not Role.OPTION:
            self._typed.setdefault(text, name._replace(is_presumed=True))
        if has_form and exchange.status >= 300 and self._titled != name.line:
            if is_typed(text) and kind_of(text) in (Kind.WORDS, Kind.TEXT):
                self._title, self._titled = name if role is Role.NONE else None, name.line
