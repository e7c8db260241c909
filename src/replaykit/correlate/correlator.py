"""For each value of each request, in time order: where did the client get it?"""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field

from replaykit.correlate.credentials import Inputs, login_inputs
from replaykit.correlate.derived import clock_for, derivation
from replaykit.correlate.entities import (
    VERSION_WORDS,
    Entity,
    entity_of,
    is_id_name,
    route_entity,
    same_entity,
)
from replaykit.correlate.foresight import Foresight
from replaykit.correlate.inventions import Invention
from replaykit.correlate.links import Choice, Linker, Need, Use
from replaykit.correlate.replies import (
    Received,
    ReplyIndex,
    ReplyStore,
    key_word,
    words_in_reply,
    words_of,
)
from replaykit.correlate.sources import Fresh, Input, Target
from replaykit.detect.inner import is_random, kind_of
from replaykit.detect.names import Role, name_words
from replaykit.detect.values import Kind
from replaykit.fields.delimited import file_stem
from replaykit.fields.http import set_cookies
from replaykit.fields.node import Form, Hole, Node, Value, join
from replaykit.spill import Spill
from replaykit.traffic.exchange import Exchange, Flag, header

_MAX_REMEMBERED = 5000
_RECENT_VALUES = 64
_READS = frozenset({"GET", "HEAD", "OPTIONS"})
_TIME_KINDS = (Kind.DATE, Kind.LONG_NUMBER)
_PLAIN_UUID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f-]+")
_LABELLED_NUMBER = re.compile(r"([A-Za-z]{3,})[-_ #]{1,2}(\d{1,4})(?!\d)")


@dataclass(slots=True)
class _Session:
    number: int
    wanted: set[bytes]
    upcoming: list[str]  # What it will make up, which a hash may give away sooner.
    logs_in: bool
    own: dict[str, Value] = field(default_factory=dict)  # Its inputs and fresh values.
    slugs: list[str] = field(default_factory=list)
    unlinked: dict[object, int] = field(default_factory=dict)  # Sent first by the client; when.
    links: dict[tuple[str, str], tuple[Received, Choice]] = field(default_factory=dict)
    index: ReplyIndex = field(default_factory=ReplyIndex)
    jar: dict[str, int] = field(default_factory=dict)  # The line that last set each cookie.
    redirect: tuple[str, int] = ("", 0)


class Correlator:
    """Call `begin`, then `source` for the request's values, then `end`."""

    def __init__(
        self,
        foresight: Foresight,
        spill: Spill,
        origins: Collection[str],
        origin_us: int,
        shape_of: Callable[[str, Role], str],
        is_shared: Callable[[Invention, str], bool],
    ) -> None:
        """`shape_of` gives a stand-in, and `is_shared` says whether other people sent it too."""
        self._foresight, self._origin_us = foresight, origin_us
        self._shape_of, self._is_shared = shape_of, is_shared
        self._store = ReplyStore(spill)
        self._linker = Linker(self._store)
        self._hosts = {origin.partition("//")[2]: origin for origin in origins if origin}
        self._sessions: dict[int, _Session] = {}
        self._stateless = self._session = _Session(-1, set(), [], logs_in=False)
        self._carried: set[tuple[Entity, str]] = set()
        self._line = 0
        self._segments: Sequence[str] = ()
        self._exchange: Exchange
        self.inputs = Inputs()
        self.depends: set[int] = set()  # The lines whose replies this request needs.
        self.doubts: list[tuple[str, Choice]] = []

    def begin(self, exchange: Exchange, line: int, session: int, segments: Sequence[str]) -> None:
        self._exchange, self._line, self._segments = exchange, line, segments
        if exchange.flags & Flag.FROM_LOG and session not in self._foresight.logins:
            self._session = self._stateless
            if self.depends or self.doubts:
                self.depends, self.doubts = set(), []
            return
        self.depends, self.doubts, self._carried = set(), [], set()
        self._session = self._sessions.get(session) or self._open(session)
        location, line = self._session.redirect
        if location and location.endswith(exchange.target):
            self.depends.add(line)

    def _open(self, number: int) -> _Session:
        logins = self._foresight.logins.get(number, ())
        logs_in = any(not (login.refused or login.basic) for login in logins)
        session = _Session(number, *self._foresight.of_session(number), logs_in)
        for text, name in login_inputs(logins, number, self._foresight):
            session.own.setdefault(text, (Hole(Input(name)),))
        self._sessions[number] = session
        return session

    def end(self, exchange: Exchange, is_last: bool) -> Collection[bytes]:
        """Take in the reply. Returns those of its words that the session's requests use."""
        session = self._session
        if is_last:
            self._sessions.pop(session.number, None)
        if is_last or session is self._stateless:
            return ()
        for name, _ in set_cookies(exchange.reply_headers):
            session.jar[name] = self._line
        if 300 <= exchange.status < 400:
            session.redirect = header(exchange.reply_headers, "location"), self._line
        words = words_in_reply(exchange, session.wanted) if exchange.status < 500 else set()
        if words:
            received = Received(
                self._line,
                exchange.method not in _READS,
                exchange.status,
                route_entity(self._segments),
                frozenset(self._carried),
                self._store.put(exchange),
            )
            session.index.add(received, words)
        return words

    def jar_holds(self, cookie: str) -> bool:
        """Whether a reply of this session set the cookie, so that replay will have its own."""
        if line := self._session.jar.get(cookie):
            self.depends.add(line)
        return bool(line)

    def source(self, node: Node, role: Role, kept: bool, common: bool) -> Value | None:
        """What stands for a leaf at replay. If `kept` it could stay; if `common`, many send it."""
        text, session = node.text, self._session
        if session is self._stateless and (common or text.isdigit()) and len(text) < 6:
            return None  # Most of a log: with no replies, a short number can only be itself.
        if target := self._target(node):
            return target
        kind = kind_of(text)
        if kind in (Kind.EMPTY, Kind.BOOLEAN):
            return None
        if (own := session.own.get(text)) and (not kept or self._means_the_same(node, role)):
            return own
        invention = self._foresight.invention(text)
        if invention and (
            self._is_shared(invention, text) or (kept and not self._is_here(invention, node, role))
        ):
            invention = None
        if session is not self._stateless:
            kept = kept and not invention and not self._is_slug(text)
            if found := self._linked(node, kind, role, kept, common) or self._derived(node, kept):
                return found
        if found := self._input(node, role):
            return found
        if invention:
            return self._fresh(text, invention, role)
        if not kept and kind in _TIME_KINDS:
            sent_us = None if session is self._stateless else self._exchange.start_us
            clock = clock_for(node, kind, role, sent_us, self._origin_us, self._exchange.start_us)
            return (Hole(clock),) if clock else None
        return None

    def container_source(self, node: Node, role: Role) -> Value | None:
        """For a value with others inside it, such as a JWT: it may come from somewhere whole."""
        text = node.text
        if node.form is Form.BODY or node.address == "header.referer":
            return None
        if own := self._session.own.get(text):
            return own
        kind = kind_of(text)
        is_url = text.startswith(("/", "http")) and kind is not Kind.TOKEN
        if node.address == "header.authorization" and " " in text:
            return None
        if self._session is not self._stateless and (
            not is_url or is_random(text.rpartition("?")[2])
        ):
            if found := self._linked(node, kind, role, kept=False, common=False):
                return found
        if role is Role.PASSWORD and (invention := self._foresight.invention(text)):
            return self._fresh(text, invention, role)
        return None if " " in text else self._input(node, role)

    def _target(self, node: Node) -> Value | None:
        if node.form is Form.ORIGIN:
            host = node.text.partition("//")[2].lower().removesuffix(":443").removesuffix(":80")
            origin = self._hosts.get(host)
            return (Hole(Target(origin, "origin")),) if origin else None
        origin = self._hosts.get(node.text) if "." in node.text or ":" in node.text else None
        return (Hole(Target(origin, "host")),) if origin else None

    def _means_the_same(self, node: Node, role: Role) -> bool:
        """A user may be called `admin` and a project `test` without every such word being them."""
        if node.form is Form.KEY or role in (Role.OPTION, Role.AMOUNT):
            return False
        if node.form is not Form.SEGMENT:
            return not node.text.isdigit() or role is not Role.NONE
        if node.text in self._session.unlinked:
            return False
        hole = self._session.own[node.text][0]
        is_input = isinstance(hole, Hole) and isinstance(hole.source, Input)
        return not is_input or node.name.lower() in ("user", "users", "u", "profile", "people")

    def _is_here(self, invention: Invention, node: Node, role: Role) -> bool:
        """Ordinary words are an invention only from the request that makes them up."""
        here = invention.line == self._line or role in (Role.LABEL, Role.USERNAME)
        return here and role is not Role.OPTION and node.form is not Form.KEY

    def _is_slug(self, text: str) -> bool:
        slugs = self._session.slugs
        return (
            bool(slugs)
            and text not in self._session.unlinked
            and any(slug in _squashed(text) for slug in slugs)
        )

    def _fresh(self, text: str, invention: Invention, role: Role) -> Value:
        stem = file_stem(text) if invention.kind == "text" and role is not Role.PASSWORD else text
        is_plain_uuid = invention.kind == "uuid" and _PLAIN_UUID.fullmatch(text)
        like = "" if is_plain_uuid else self._shape_of(stem, role)
        fresh = Fresh(invention.name, invention.kind, invention.ordinal, like)
        value = join([(Hole(fresh),), text[len(stem) :]])
        session = self._session
        if session is not self._stateless:
            if len(session.own) >= _MAX_REMEMBERED:
                del session.own[next(t for t, v in session.own.items() if _is_fresh(v))]
            session.own[text] = value
            if invention.kind == "text" and len(squashed := _squashed(stem)) >= 4:
                session.slugs = [*session.slugs[-15:], squashed]
        return value

    def _input(self, node: Node, role: Role) -> Value | None:
        exchange, session = self._exchange, self._session
        if exchange.status == 401 or node.form is not Form.TEXT:
            return None
        if exchange.protocol in ("redis", "postgres"):  # A token that they store is data.
            return None
        if role is not Role.CREDENTIAL and len(node.text) < 16:
            return None
        has_credentials = session.logs_in or any(
            name.lower() in ("authorization", "cookie") for name, _ in exchange.headers
        )
        name = self.inputs.for_token(node, role, session.logs_in, has_credentials)
        return (Hole(Input(name)),) if name else None

    def _derived(self, node: Node, kept: bool) -> Value | None:
        session = self._session
        if kept or not (session.own or session.upcoming):
            return None
        known = [*list(session.own)[-_RECENT_VALUES:], *session.upcoming]
        if not (found := derivation(node.text, known)):
            return None
        original, filters = found
        value = session.own.get(original)
        if value is None:
            invention = self._foresight.invention(original)
            if not invention or len(filters) < 2 or self._is_shared(invention, original):
                return None
            value = self._fresh(original, invention, Role.NONE)
        hole, rest = value[0], value[1:]
        return (Hole(hole.source, filters),) if isinstance(hole, Hole) and not rest else None

    def _use(self, node: Node, kind: Kind, role: Role, kept: bool, common: bool) -> Use | None:
        text, is_segment = node.text, node.form is Form.SEGMENT
        is_id = is_segment or role in (Role.ID, Role.USERNAME) or is_id_name(node.name)
        if kind is Kind.INTEGER and (len(text) < 5 or role is Role.AMOUNT):
            is_version = not VERSION_WORDS.isdisjoint(name_words(node.name))
            if not (is_id or is_version or role is Role.NONE):
                need = None if kept else Need.SAME_NAME
            else:
                need = Need.SMALL_ID
        elif kept:
            names_a_thing = role in (Role.ID, Role.LABEL, Role.NONE) and node.form is not Form.KEY
            need = Need.CHOSEN_NAME if names_a_thing and not common else None
            if kind in (Kind.INTEGER, Kind.CODE) and is_id:
                need = Need.DISTINCTIVE
        elif len(text) < 4 or kind is Kind.DECIMAL or (kind is Kind.DATE and len(text) <= 10):
            need = Need.SMALL_ID if is_id else Need.SAME_NAME
        else:
            need = Need.DISTINCTIVE
        if need is None:
            return None
        if node.form is Form.KEY:
            is_id = True
        route = frozenset() if is_segment and node.depth else route_entity(self._route_before(node))
        entity = entity_of(node.name, node.parent, route)
        in_header = node.address.startswith("header.") and not is_segment and not is_id
        return Use(text, node.name, entity, role, is_id, in_header, need)

    def _route_before(self, node: Node) -> Sequence[str]:
        if node.form is Form.SEGMENT and node.address[5:].isdigit():
            return self._segments[: int(node.address[5:])][-2:]
        return self._segments

    def _linked(self, node: Node, kind: Kind, role: Role, kept: bool, common: bool) -> Value | None:
        if not (use := self._use(node, kind, role, kept, common)):
            return None
        return self._follow(use, node.address)

    def _follow(self, use: Use, address: str) -> Value | None:
        session, is_small = self._session, use.need is Need.SMALL_ID
        if is_small:
            self._carried.add((use.entity, use.text))
        # What the client sent before any reply had it is the client's own, and later only echoed.
        key = (use.entity, use.text) if is_small else use.text
        holders = session.index.holding(key_word(use.text))
        choice = None
        if holders and (key not in session.unlinked or self._remade(use, key, holders)):
            latest, choice = session.links.get((use.text, address), (None, None))
            if latest is not holders[-1]:
                choice = self._linker.link(use, session.index, session.own)
        if choice is None:
            if use.need is not Need.SAME_NAME and len(session.unlinked) < _MAX_REMEMBERED:
                session.unlinked[key] = self._line
            return None
        if len(session.links) >= _MAX_REMEMBERED:
            session.links.clear()
        session.links[use.text, address] = holders[-1], choice
        self.depends.add(choice.link.line)
        if choice.doubt and "referer" not in address:
            self.doubts.append((address, choice))
        return (Hole(choice.link),)

    def _remade(self, use: Use, key: object, holders: list[Received]) -> bool:
        """A small number that was a constant may have become a new thing's id or version since."""
        if use.need is not Need.SMALL_ID:
            return False
        since = self._session.unlinked[key]
        return any(
            holder.line > since
            and not any(t == use.text and same_entity(e, use.entity) for e, t in holder.carried)
            and (holder.is_write or not use.is_id)
            for holder in holders
        )

    def embedded(self, node: Node) -> list[tuple[int, int, Value]]:
        """Known values inside a longer text: their spans, in order, and what stands for each."""
        if self._session is self._stateless or len(node.text) > 4096 or node.text.isalnum():
            return []
        spans: list[tuple[int, int, Value]] = []
        for part, resolve in sorted(self._candidates(node), key=lambda found: -len(found[0])):
            for spot in re.finditer(rf"(?<![^\W_]){re.escape(part)}(?![^\W_])", node.text):
                free = all(spot.end() <= start or end <= spot.start() for start, end, _ in spans)
                if free and (value := resolve()):
                    spans.append((*spot.span(), value))
        return sorted(spans, key=lambda span: span[0])

    def _candidates(self, node: Node) -> Iterator[tuple[str, Callable[[], Value | None]]]:
        text, session = node.text, self._session

        def follow(part: str, name: str, need: Need) -> Callable[[], Value | None]:
            use = Use(part, name, entity_of(name, "", frozenset()), Role.ID, True, False, need)
            return lambda: self._follow(use, node.address)

        for original in list(session.own)[-_RECENT_VALUES:]:
            if len(original) >= 5 and original in text:
                yield original, lambda own=session.own[original]: own  # type: ignore[misc]
        for word in set(words_of(text)[:60]):
            if len(word) >= 5 and not word.isalpha():
                for part in {word, *self._linker.inside(text, word, session.index)}:
                    yield part, follow(part, "", Need.DISTINCTIVE)
        for part, _ in list(session.links)[-_RECENT_VALUES:]:
            if len(part) >= 6 and part in text:
                yield part, follow(part, "", Need.DISTINCTIVE)
        # In a key, a small number is a position: `address_1`.
        for label, number in () if node.form is Form.KEY else _LABELLED_NUMBER.findall(text)[:4]:
            yield number, follow(number, label, Need.SMALL_ID)


def _squashed(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))


def _is_fresh(value: Value) -> bool:
    return isinstance(value[0], Hole) and isinstance(value[0].source, Fresh)
