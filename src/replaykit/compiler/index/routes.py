"""Routes: which path segments are the app's words, and which are values.

First, every segment that cannot be a word becomes `*`, which gives a path's *pattern*. The patterns
of an origin form a tree of `Branch`es. `Routes.settle` walks that tree, and merges into `*` each
word that is private, that too few people sent, or that is the key of a record. So
`/users/ann/posts/7` has the pattern `/users/ann/posts/*`, and the route `/users/*/posts/*`.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from replaykit.bulk.columns import Ints, among, distinct, ranks
from replaykit.compiler.index.key_words import Branch, KeyWords, stand_apart
from replaykit.compiler.index.parts import WORD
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

_MAX_PATTERNS = 50_000
_PATTERNS_CACHED = 10_000
_SESSIONS_REMEMBERED = 32  # For each pattern. It only has to show whether a crowd sent it.
_MAX_COLLECTION_WORDS = 15  # More words than this after /products/ are products, not routes.
_MOSTLY_MEMBERS = 0.9  # The rest may be actions, such as /artikel/new.
_LOCALE = re.compile(r"(?i)|[a-z]{2}(?:[-_][a-z]{2})?")  # A whole site lies under / or /de/.
_MAX_WORDS = 150  # Side by side. Beyond this they are values, even outside a collection.
_MAX_PARAMETERS = 8
_MAX_SEGMENTS = 64
_MAX_ENDPOINTS = 200  # Of the whole workload.
_MAX_REFUSED_ENDPOINTS = 20  # More paths than this that the server never served are a scan.
_REFUSALS = frozenset({400, 403, 404, 405, 444})
_PLAIN_NAME = re.compile(r"[a-z]{3,12}")
# What follows such a segment is an operation or a collection, and not a key.
_API_PREFIX = re.compile(r"(?i)api|rest|rpc|ajax|actions?|v\d.*")
_VALUE = re.compile(rf"/(?!{WORD}(?:/|$))[^/]+")


def pattern_of(path: str) -> str:
    return _VALUE.sub("/*", without_matrix(path))


@dataclass(slots=True, eq=False)
class Route:
    origin: str
    method: str
    segments: tuple[str, ...]  # Each a word or ANY; the first is the "" before the leading slash.
    # The segments that are rewritten as values, each as its index and its part's name. `slots` has
    # every ANY. `uncertain` adds the words that few people sent, which a reply may have given.
    slots: tuple[tuple[int, str], ...] = ()
    uncertain: tuple[tuple[int, str], ...] = ()
    label: str = ""

    def __post_init__(self) -> None:
        self.label = f"{self.method} {'/'.join(self.segments)}".strip()


def _merge_into(branch: Branch, other: Branch) -> None:
    _add_people(branch, other.people)
    branch.visits += other.visits
    branch.parameters |= other.parameters
    branch.holds_text |= other.holds_text
    branch.outline = other.outline if branch.outline is None else branch.outline
    for word, child in other.children.items():
        _merge_into(branch.children.setdefault(word, Branch()), child)


def _add_people(branch: Branch, people: set[int]) -> None:
    if len(branch.people) < CROWD:
        branch.people |= people


def _endpoints(branch: Branch) -> Iterator[Branch]:
    if branch.visits:
        yield branch
    for child in branch.children.values():
        yield from _endpoints(child)


class Routes:
    """Call `observe` for every request, then `settle`, and then `of` to get a path's route."""

    def __init__(self) -> None:
        self._sessions: dict[tuple[str, str], set[int]] = {}
        self._refused: dict[tuple[str, str], set[int]] = {}
        self._first_paths: dict[tuple[str, str], str] = {}
        self._parameters: dict[tuple[str, str], set[str]] = {}  # Those that queries begin with.
        self._posted: set[tuple[str, str]] = set()
        self._key_words = KeyWords()
        self._is_private: WordTest = lambda word, before: False
        self._roots: dict[str, Branch] = {}
        self._by_pattern: dict[tuple[str, str, str], Route] = {}
        self._routes: dict[tuple[str, str, tuple[str, ...]], Route] = {}
        self.words: set[str] = set()
        self.common: set[str] = set()  # The route words that a crowd sent.

    def observe(self, exchange: Exchange, session: int) -> None:
        (path, _, query), status = exchange.target.partition("?"), exchange.status
        pattern, patterns = (exchange.origin, pattern_of(path)), self._sessions
        if exchange.reply_body and status == 200 and exchange.method == "GET":
            self._key_words.observe(exchange, pattern[1])
        if (
            exchange.method == "POST"
            and 200 <= status < 300
            and len(self._posted) < _PATTERNS_CACHED
        ):
            self._posted.add(pattern)
        if len(query) > 1 and len(self._parameters) < _PATTERNS_CACHED:
            names = self._parameters.setdefault(pattern, set())
            if len(names) < _MAX_PARAMETERS:
                names.add(query.partition("=")[0])
        if status in _REFUSALS and pattern not in patterns:
            patterns = self._refused
        if (sessions := patterns.get(pattern)) is not None:
            if len(sessions) < _SESSIONS_REMEMBERED:
                sessions.add(session)
        elif len(patterns) < _MAX_PATTERNS:
            patterns[pattern] = {session}
            self._first_paths.setdefault(pattern, without_matrix(path))

    def observe_logged(self, rows: Rows, sessions: Ints, outlines: Ints, first_names: Ints) -> None:
        """The same for a batch of a log. Only the rows that may say something new are looked at."""
        is_refused = among(rows.status, _REFUSALS)
        is_posted = rows.method.where("POST".__eq__) & (rows.status // 100 == 2)
        patterns = distinct(rows.origin.codes, outlines, is_refused)[1]
        is_new = np.zeros(len(rows), bool)
        is_new[distinct(patterns, first_names, is_posted)[0]] = True
        visits = distinct(patterns, sessions)[0]
        is_new[visits[ranks(patterns[visits]) < _SESSIONS_REMEMBERED]] = True
        for exchange, session in zip(rows[is_new], sessions[is_new].tolist(), strict=True):
            self.observe(exchange, session)

    def paths(self) -> list[str]:
        """One of each pattern. Call it before `settle`."""
        return list(self._first_paths.values())

    def mark_private_words(self, is_private: WordTest) -> None:
        """Treat as values the route words that counting has since shown to be personal."""
        for route in self._routes.values():
            pairs = enumerate(pairwise(route.segments), 1)
            private = {(n, f"{n}/{a}") for n, (a, b) in pairs if b and is_private(b, a)}
            route.slots = tuple(sorted({*route.slots, *private}))
            route.uncertain = tuple(sorted({*route.uncertain, *private}))

    def settle(self, people: Sequence[int], is_route_word: WordTest, is_private: WordTest) -> None:
        """Build the tree of paths, and decide which words stay.

        `is_private` is asked about every word, and `is_route_word` about those that few people
        sent.
        """
        self._is_private = is_private
        self._key_words.settle()
        for (origin, pattern), sessions in (*self._sessions.items(), *self._refused_endpoints()):
            branch, visitors = (
                self._roots.setdefault(origin, Branch()),
                {people[s] for s in sessions},
            )
            first = self._first_paths.get((origin, pattern), pattern).split("/")
            for segment, sent in zip(pattern.split("/")[:_MAX_SEGMENTS], first, strict=False):
                branch = branch.children.setdefault(segment, Branch())
                _add_people(branch, visitors)
                branch.holds_text |= not sent.isdigit()
            branch.visits += len(sessions)
            branch.takes_posts = (origin, pattern) in self._posted
            branch.parameters = frozenset(self._parameters.get((origin, pattern), ()))
            branch.outline = self._key_words.outlines.get((origin, pattern))
        self._sessions.clear()
        self._refused.clear()
        self._first_paths.clear()
        for root in self._roots.values():
            self._prune(root, "", is_route_word)
        ends = [end for root in self._roots.values() for end in _endpoints(root)]
        for rare in sorted(ends, key=lambda end: -end.visits)[_MAX_ENDPOINTS:]:
            rare.visits = 0

    def _refused_endpoints(self) -> list[tuple[tuple[str, str], set[int]]]:
        """The refused paths that still get routes.

        If many paths were never served, that is a scanner. Of those, only the ones that very many
        sessions asked for are kept, since they may be the incident itself.
        """
        refused = list(self._refused.items())
        never = [item for item in refused if item[0] not in self._sessions]
        if len(never) <= _MAX_REFUSED_ENDPOINTS:
            return refused
        wanted = [item for item in never if len(item[1]) >= _SESSIONS_REMEMBERED]
        served = [item for item in refused if item[0] in self._sessions]
        return served + wanted[:_MAX_REFUSED_ENDPOINTS]

    def _prune(self, branch: Branch, before: str, is_route_word: WordTest) -> None:
        """Turn into values the children that are not route words, at this branch and below.

        `before` is the segment that leads to the branch.
        """
        words = [word for word in branch.children if word not in ("", ANY)]
        _make_values(branch, [word for word in words if self._is_private(word, before)])
        words = [word for word in words if word in branch.children]
        kept = set(_route_words(branch, before, words, is_route_word))
        kept.update(word for word in stand_apart(branch.children) if is_route_word(word, before))
        kept.update(word for word in words if _is_api_collection(branch, before, word))
        for name in [word for word in words if _names_the_api(branch, before, word)]:
            rest = {word: word.removeprefix(name) for word in words if word.startswith(name)}
            kept.update(
                word for word in rest if word == name or is_route_word(rest[word][1:], before)
            )
        _make_values(branch, [word for word in words if word not in kept])
        if _is_busy(branch) and not _API_PREFIX.fullmatch(before):
            keys = self._key_words.among(branch.children, names_a_collection(before))
            # A first segment is usually a route, so it takes more to call it a key.
            keys = {key for key in keys if before or _may_be_a_name(key, branch)}
            _make_values(branch, [word for word in words if word in keys])
            kept -= keys
        self.words |= kept
        self.common.update(word for word in kept if len(branch.children[word].people) >= CROWD)
        for word, child in branch.children.items():
            is_version = word == ANY and before == "api"  # As in /api/2.0/.
            self._prune(child, before if is_version else word, is_route_word)

    def of(self, origin: str, method: str, path: str) -> Route:
        if route := self._by_pattern.get((origin, method, path)):  # A path with no values.
            return route
        key = origin, method, pattern_of(path)
        if route := self._by_pattern.get(key):
            return route
        branch, segments = self._roots.get(origin, Branch()), []
        for segment in key[2].split("/"):
            segments.append(segment if not segment or segment in branch.children else ANY)
            branch = branch.children.get(segments[-1]) or Branch()
        is_endpoint = branch.visits or not path.startswith("/")
        route = self.named(origin, method, tuple(segments) if is_endpoint else OTHER)
        if len(self._by_pattern) < _PATTERNS_CACHED:
            self._by_pattern[key] = route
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
    """Merge these children of a branch into its ANY."""
    for word in words:
        _merge_into(branch.children.setdefault(ANY, Branch()), branch.children.pop(word))


def _is_busy(branch: Branch) -> bool:
    """Whether a branch forks, and a crowd goes past it."""
    people = set().union(*(child.people for child in branch.children.values()))
    return len(branch.children) > 1 and len(people) >= CROWD


def _may_be_a_name(word: str, parent: Branch) -> bool:
    """Whether a first segment may be an owner's name, as in /ann/repo."""
    has_values = ANY in parent.children and parent.children[ANY].holds_text
    return has_values and bool(parent.children[word].children) and not is_technical(word)


def _route_words(
    branch: Branch, before: str, words: list[str], is_route_word: WordTest
) -> list[str]:
    """The words that may stay, judging by their number, their senders and their spelling."""
    is_collection = names_a_collection(before) or _lists_many_things(branch, before, words)
    slugs = {word for word in words if word.count("-") > 1}
    if (
        len(slugs) > _MAX_COLLECTION_WORDS
        and not is_collection
        and not _API_PREFIX.fullmatch(before)
    ):
        words = [word for word in words if word not in slugs]
    crowded = len(words) > (_MAX_COLLECTION_WORDS if is_collection else _MAX_WORDS)
    if crowded or field_role(before) is Role.SENSITIVE:
        sections = [] if before else _site_sections(branch, words)
        return [word for word in words if word in sections or is_technical(word)][:_MAX_WORDS]
    words = [word for word in words if kind_of(word) not in VETOED]
    common = [word for word in words if len(branch.children[word].people) >= CROWD]
    rare = [word for word in words if word not in common]
    plain = [word for word in rare if is_route_word(word, before)]
    # Many rare words in one place suggest values, so each must be a known word.
    if len(branch.people) >= CROWD and len(rare) >= CROWD:
        plain = [word for word in plain if is_vocabulary(word) or is_technical(word)]
    # Where many people each send their own word, even a dictionary word may be personal.
    is_parameter = is_collection or len(plain) * 2 < len(rare)
    if before and len(branch.people) >= CROWD and len(rare) >= CROWD and is_parameter:
        plain = [word for word in plain if is_technical(word)]
    return common + plain


def _lists_many_things(branch: Branch, before: str, words: list[str]) -> bool:
    """Whether the paths under a word show it to be a collection, whatever the word is.

    A collection has many members, which are only read and lead nowhere: /artikel/kettle. A site's
    section has fewer pages, and its pages have web words, forms or further pages among them.
    """
    if _LOCALE.fullmatch(before) or _API_PREFIX.fullmatch(before) or not _is_busy(branch):
        return False
    members = [
        word
        for word in words
        if not (is_technical(word) or "." in word or branch.children[word].takes_posts)
        if not branch.children[word].children.keys() - {""}
    ]
    return len(members) > _MAX_COLLECTION_WORDS and len(members) >= _MOSTLY_MEMBERS * len(words)


def _is_api_collection(branch: Branch, before: str, word: str) -> bool:
    """Whether a word is an API's collection, in any language: it takes POSTs or has ids below."""
    if not (_API_PREFIX.fullmatch(before) and _PLAIN_NAME.fullmatch(word)) or is_name(word):
        return False
    under = branch.children[word]
    is_numbered = ANY in under.children and not under.children[ANY].holds_text
    return (under.takes_posts or is_numbered) and len(branch.children) <= _MAX_COLLECTION_WORDS


def _names_the_api(branch: Branch, before: str, word: str) -> bool:
    """Whether a word is the product's own name, as in /api/gitea/ or /gitea/api/."""
    if not _PLAIN_NAME.fullmatch(word):
        return False
    under = branch.children[word]
    leads_all = all(each.partition("-")[0] == word for each in branch.children)
    is_alone = leads_all and _API_PREFIX.fullmatch(before)
    is_mount = not before and "api" in under.children
    return bool(is_alone or is_mount) and len([*_endpoints(under)]) > 2 and not is_name(word)


def _site_sections(root: Branch, words: list[str]) -> list[str]:
    """Among many first segments, the few popular ones that have further paths below them."""
    leading = [word for word in words if root.children[word].children.keys() - {""}]
    if len(leading) * 2 > len(words):
        return []
    return [
        w for w in leading if len(root.children[w].people) >= CROWD and kind_of(w) not in VETOED
    ]
