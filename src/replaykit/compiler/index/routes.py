"""Routes: which path segments are the app's words, and which are values."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from replaykit.bulk.columns import Ints, among, distinct, ranks
from replaykit.compiler.index.key_words import Branch, KeyWords, stand_apart
from replaykit.compiler.index.targets import WORD
from replaykit.correlate.table import ANY
from replaykit.detect.inner import kind_of
from replaykit.detect.names import Role, field_role, names_a_collection
from replaykit.detect.values import VETOED
from replaykit.detect.words import is_name, is_technical, is_vocabulary
from replaykit.fields.formats.urls import without_matrix
from replaykit.sanitize.evidence import CROWD
from replaykit.traffic.exchange import Exchange
from replaykit.traffic.rows import Rows

OTHER = ("", "**")  # The segments of the route for paths that are too rare to have their own.
WordTest = Callable[[str, str], bool]  # Of a word, and the one before it.

_MAX_SHAPES = 50_000
_SHAPES_CACHED = 10_000
_SESSIONS_REMEMBERED = 32
_MAX_COLLECTION_WORDS = 15  # More words than this after /products/ are products, not routes.
_MOSTLY_MEMBERS = 0.9  # The rest may be actions, such as /artikel/new.
_LOCALE = re.compile(r"(?i)|[a-z]{2}(?:[-_][a-z]{2})?")  # A whole site lies under / or /de/.
_MAX_WORDS = 150
_MAX_PARAMETERS = 8
_MAX_SEGMENTS = 64
_MAX_ENDPOINTS = 200  # Of the whole workload.
_MAX_REFUSED_ENDPOINTS = 20  # More paths than this that the server never served are a scan.
_REFUSALS = frozenset({400, 403, 404, 405, 444})
_PLAIN_NAME = re.compile(r"[a-z]{3,12}")
_CALLS = re.compile(r"(?i)api|rest|rpc|ajax|actions?|v\d.*")
_VALUE = re.compile(rf"/(?!{WORD}(?:/|$))[^/]+")


def shape_of(path: str) -> str:
    return _VALUE.sub("/*", without_matrix(path))


@dataclass(slots=True, eq=False)
class Route:
    origin: str
    method: str
    segments: tuple[str, ...]  # Each a word or ANY; the first is the "" before the leading slash.
    # The index and part name of each ANY; then those of each ANY or word that few people sent.
    slots: tuple[tuple[int, str], ...] = ()
    uncertain: tuple[tuple[int, str], ...] = ()
    label: str = ""

    def __post_init__(self) -> None:
        self.label = f"{self.method} {'/'.join(self.segments)}".strip()


def _absorb(branch: Branch, other: Branch) -> None:
    _meet(branch, other.people)
    branch.visits += other.visits
    branch.parameters |= other.parameters
    branch.holds_text |= other.holds_text
    branch.outline = other.outline if branch.outline is None else branch.outline
    for word, child in other.children.items():
        _absorb(branch.children.setdefault(word, Branch()), child)


def _meet(branch: Branch, people: set[int]) -> None:
    if len(branch.people) < CROWD:
        branch.people |= people


def _endpoints(branch: Branch) -> Iterator[Branch]:
    if branch.visits:
        yield branch
    for child in branch.children.values():
        yield from _endpoints(child)


class Routes:
    """Sees every path, then settles, then gives each path its route."""

    def __init__(self) -> None:
        self._sessions: dict[tuple[str, str], set[int]] = {}
        self._refused: dict[tuple[str, str], set[int]] = {}
        self._first_paths: dict[tuple[str, str], str] = {}
        self._parameters: dict[tuple[str, str], set[str]] = {}  # Those that queries begin with.
        self._posted: set[tuple[str, str]] = set()
        self._key_words = KeyWords()
        self._is_private: WordTest = lambda word, before: False
        self._roots: dict[str, Branch] = {}
        self._by_shape: dict[tuple[str, str, str], Route] = {}
        self._routes: dict[tuple[str, str, tuple[str, ...]], Route] = {}
        self.words: set[str] = set()
        self.common: set[str] = set()  # Those that stand on their senders' number alone.

    def observe(self, exchange: Exchange, session: int) -> None:
        (path, _, query), status = exchange.target.partition("?"), exchange.status
        shape, shapes = (exchange.origin, shape_of(path)), self._sessions
        if exchange.reply_body and status == 200 and exchange.method == "GET":
            self._key_words.observe(exchange, shape[1])
        if exchange.method == "POST" and 200 <= status < 300 and len(self._posted) < _SHAPES_CACHED:
            self._posted.add(shape)
        if len(query) > 1 and len(self._parameters) < _SHAPES_CACHED:
            names = self._parameters.setdefault(shape, set())
            if len(names) < _MAX_PARAMETERS:
                names.add(query.partition("=")[0])
        if status in _REFUSALS and shape not in shapes:
            shapes = self._refused
        if (sessions := shapes.get(shape)) is not None:
            if len(sessions) < _SESSIONS_REMEMBERED:
                sessions.add(session)
        elif len(shapes) < _MAX_SHAPES:
            shapes[shape] = {session}
            self._first_paths.setdefault(shape, without_matrix(path))

    def observe_logged(self, rows: Rows, sessions: Ints, outlines: Ints, first_names: Ints) -> None:
        """The same for a batch of a log. Only the rows that may say something new are looked at."""
        is_refused = among(rows.status, _REFUSALS)
        is_posted = rows.method.where("POST".__eq__) & (rows.status // 100 == 2)
        shapes = distinct(rows.origin.codes, outlines, is_refused)[1]
        is_news = np.zeros(len(rows), bool)
        is_news[distinct(shapes, first_names, is_posted)[0]] = True
        visits = distinct(shapes, sessions)[0]
        is_news[visits[ranks(shapes[visits]) < _SESSIONS_REMEMBERED]] = True
        for exchange, session in zip(rows[is_news], sessions[is_news].tolist(), strict=True):
            self.observe(exchange, session)

    def paths(self) -> list[str]:
        """One of each shape. Call it before `settle`."""
        return list(self._first_paths.values())

    def doubt(self, is_private: WordTest) -> None:
        """Have the words that turned out to be somebody's judged as values from now on."""
        for route in self._routes.values():
            pairs = enumerate(pairwise(route.segments), 1)
            private = {(n, f"{n}/{a}") for n, (a, b) in pairs if b and is_private(b, a)}
            route.slots = tuple(sorted({*route.slots, *private}))
            route.uncertain = tuple(sorted({*route.uncertain, *private}))

    def settle(self, people: Sequence[int], is_route_word: WordTest, is_private: WordTest) -> None:
        """`is_route_word` judges the words that too few people sent, and `is_private` them all."""
        self._is_private = is_private
        self._key_words.settle()
        for (origin, shape), sessions in (*self._sessions.items(), *self._refused_endpoints()):
            branch, visitors = (
                self._roots.setdefault(origin, Branch()),
                {people[s] for s in sessions},
            )
            first = self._first_paths.get((origin, shape), shape).split("/")
            for segment, sent in zip(shape.split("/")[:_MAX_SEGMENTS], first, strict=False):
                branch = branch.children.setdefault(segment, Branch())
                _meet(branch, visitors)
                branch.holds_text |= not sent.isdigit()
            branch.visits += len(sessions)
            branch.takes_posts = (origin, shape) in self._posted
            branch.parameters = frozenset(self._parameters.get((origin, shape), ()))
            branch.outline = self._key_words.outlines.get((origin, shape))
        self._sessions.clear()
        self._refused.clear()
        self._first_paths.clear()
        for root in self._roots.values():
            self._prune(root, "", is_route_word)
        ends = [end for root in self._roots.values() for end in _endpoints(root)]
        for rare in sorted(ends, key=lambda end: -end.visits)[_MAX_ENDPOINTS:]:
            rare.visits = 0

    def _refused_endpoints(self) -> list[tuple[tuple[str, str], set[int]]]:
        """Amid a scan, only a refused path that very many asked for may be the incident itself."""
        refused = list(self._refused.items())
        never = [item for item in refused if item[0] not in self._sessions]
        if len(never) <= _MAX_REFUSED_ENDPOINTS:
            return refused
        wanted = [item for item in never if len(item[1]) >= _SESSIONS_REMEMBERED]
        served = [item for item in refused if item[0] in self._sessions]
        return served + wanted[:_MAX_REFUSED_ENDPOINTS]

    def _prune(self, branch: Branch, before: str, is_route_word: WordTest) -> None:
        words = [word for word in branch.children if word not in ("", ANY)]
        _make_values(branch, [word for word in words if self._is_private(word, before)])
        words = [word for word in words if word in branch.children]
        kept = set(_route_words(branch, before, words, is_route_word))
        kept.update(word for word in stand_apart(branch.children) if is_route_word(word, before))
        kept.update(word for word in words if _holds_things(branch, before, word))
        for name in [word for word in words if _names_the_api(branch, before, word)]:
            rest = {word: word.removeprefix(name) for word in words if word.startswith(name)}
            kept.update(
                word for word in rest if word == name or is_route_word(rest[word][1:], before)
            )
        _make_values(branch, [word for word in words if word not in kept])
        if _is_busy(branch) and not _CALLS.fullmatch(before):
            keys = self._key_words.among(branch.children, names_a_collection(before))
            # At the top of a site, a word of its own needs more than the company of values.
            keys = {key for key in keys if before or _may_be_a_name(key, branch)}
            _make_values(branch, [word for word in words if word in keys])
            kept -= keys
        self.words |= kept
        self.common.update(word for word in kept if len(branch.children[word].people) >= CROWD)
        for word, child in branch.children.items():
            is_version = word == ANY and before == "api"  # As in /api/2.0/.
            self._prune(child, before if is_version else word, is_route_word)

    def of(self, origin: str, method: str, path: str) -> Route:
        if route := self._by_shape.get((origin, method, path)):  # A path with no values.
            return route
        key = origin, method, shape_of(path)
        if route := self._by_shape.get(key):
            return route
        branch, segments = self._roots.get(origin, Branch()), []
        for segment in key[2].split("/"):
            segments.append(segment if not segment or segment in branch.children else ANY)
            branch = branch.children.get(segments[-1]) or Branch()
        is_endpoint = branch.visits or not path.startswith("/")
        route = self.named(origin, method, tuple(segments) if is_endpoint else OTHER)
        if len(self._by_shape) < _SHAPES_CACHED:
            self._by_shape[key] = route
        return route

    def named(self, origin: str, method: str, segments: tuple[str, ...] = ()) -> Route:
        """The one route with these segments. A protocol with no paths gives its own, or none."""
        if route := self._routes.get((origin, method, segments)):
            return route
        branch, uncertain = self._roots.get(origin, Branch()), []
        for index, segment in enumerate(segments):
            branch = branch.children.get(segment) or Branch()
            if segment == ANY or (segment and len(branch.people) < CROWD):
                uncertain.append((index, f"{index}/{segments[index - 1]}"))
        slots = tuple(slot for slot in uncertain if segments[slot[0]] == ANY)
        route = Route(origin, method, segments, slots, tuple(uncertain))
        self._routes[origin, method, segments] = route
        return route


def _make_values(branch: Branch, words: list[str]) -> None:
    for word in words:
        _absorb(branch.children.setdefault(ANY, Branch()), branch.children.pop(word))


def _is_busy(branch: Branch) -> bool:
    people = set().union(*(child.people for child in branch.children.values()))
    return len(branch.children) > 1 and len(people) >= CROWD


def _may_be_a_name(word: str, parent: Branch) -> bool:
    has_values = ANY in parent.children and parent.children[ANY].holds_text
    return has_values and bool(parent.children[word].children) and not is_technical(word)


def _route_words(
    branch: Branch, before: str, words: list[str], is_route_word: WordTest
) -> list[str]:
    is_collection = names_a_collection(before) or _lists_many_things(branch, before, words)
    slugs = {word for word in words if word.count("-") > 1}
    if len(slugs) > _MAX_COLLECTION_WORDS and not is_collection and not _CALLS.fullmatch(before):
        words = [word for word in words if word not in slugs]
    crowded = len(words) > (_MAX_COLLECTION_WORDS if is_collection else _MAX_WORDS)
    if crowded or field_role(before) is Role.SENSITIVE:
        sections = [] if before else _sections(branch, words)
        return [word for word in words if word in sections or is_technical(word)][:_MAX_WORDS]
    words = [word for word in words if kind_of(word) not in VETOED]
    common = [word for word in words if len(branch.children[word].people) >= CROWD]
    rare = [word for word in words if word not in common]
    plain = [word for word in rare if is_route_word(word, before)]
    if len(branch.people) >= CROWD and len(rare) >= CROWD:  # Their place says nothing for them.
        plain = [word for word in plain if is_vocabulary(word) or is_technical(word)]
    # Where many people each send a word of their own, a dictionary word is someone's too.
    is_parameter = is_collection or len(plain) * 2 < len(rare)
    if before and len(branch.people) >= CROWD and len(rare) >= CROWD and is_parameter:
        plain = [word for word in plain if is_technical(word)]
    return common + plain


def _lists_many_things(branch: Branch, before: str, words: list[str]) -> bool:
    """Whether the paths under a word show it to be a collection, whatever the word is.

    A collection has many members, which are only read and lead nowhere: /artikel/kettle. A site's
    section has fewer pages, and its pages have web words, forms or further pages among them.
    """
    if _LOCALE.fullmatch(before) or _CALLS.fullmatch(before) or not _is_busy(branch):
        return False
    members = [
        word
        for word in words
        if not (is_technical(word) or "." in word or branch.children[word].takes_posts)
        if not branch.children[word].children.keys() - {""}
    ]
    return len(members) > _MAX_COLLECTION_WORDS and len(members) >= _MOSTLY_MEMBERS * len(words)


def _holds_things(branch: Branch, before: str, word: str) -> bool:
    """A collection of an API, in any language: things are posted to it, or numbered under it."""
    if not (_CALLS.fullmatch(before) and _PLAIN_NAME.fullmatch(word)) or is_name(word):
        return False
    under = branch.children[word]
    is_numbered = ANY in under.children and not under.children[ANY].holds_text
    return (under.takes_posts or is_numbered) and len(branch.children) <= _MAX_COLLECTION_WORDS


def _names_the_api(branch: Branch, before: str, word: str) -> bool:
    """A product's own name, which no dictionary has: all of an API lies under it."""
    if not _PLAIN_NAME.fullmatch(word):
        return False
    under = branch.children[word]
    leads_all = all(each.partition("-")[0] == word for each in branch.children)
    is_alone = leads_all and _CALLS.fullmatch(before)
    is_mount = not before and "api" in under.children
    return bool(is_alone or is_mount) and len([*_endpoints(under)]) > 2 and not is_name(word)


def _sections(root: Branch, words: list[str]) -> list[str]:
    """Among the many pages at the top of a site, the few words that lead further are its own."""
    leading = [word for word in words if root.children[word].children.keys() - {""}]
    if len(leading) * 2 > len(words):
        return []
    return [
        w for w in leading if len(root.children[w].people) >= CROWD and kind_of(w) not in VETOED
    ]
