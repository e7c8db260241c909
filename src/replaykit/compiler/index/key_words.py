"""Words in paths that name records, however many people send them.

`/boards/general` and `/boards/help` look like two routes. They are one route with a key if a reply
lists those words as data, if their replies look alike, or if the same paths continue after each.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field

from replaykit.correlate.table import ANY
from replaykit.detect.words import is_technical
from replaykit.fields.reply import Reply
from replaykit.fields.reply_values import reply_values
from replaykit.sanitize.evidence import CROWD
from replaykit.traffic.exchange import Exchange

_REPLIES_READ = 1500  # In the whole capture.
_REPLIES_OF_A_PATH = 3
_MAX_BODY = 512 << 10
_MAX_WORDS = 100_000
_ALIKE = 0.6  # Two outlines are alike if they share this much of their union.
_LEAST_SIBLINGS = 3  # Fewer similar words side by side may be chance.
_TAG = re.compile(rb'<(\w+)(?:[^<>]{0,200}? class="([^"]{0,80})")?')
_WORD = re.compile(r"[A-Za-z][\w.~:-]{0,80}")

Outline = frozenset[Hashable]  # The members of a JSON reply, or the tags and classes of a page.


@dataclass(slots=True)
class Branch:
    """A node in the tree of an origin's paths."""

    people: set[int] = field(default_factory=set)
    children: dict[str, Branch] = field(default_factory=dict)
    visits: int = 0  # Sessions whose path ended here; 0 if this is no endpoint.
    outline: Outline | None = None
    parameters: frozenset[str] = frozenset()  # The names in the queries of requests that end here.
    takes_posts: bool = False
    holds_text: bool = False  # For ANY: some of its values are not numbers.


class KeyWords:
    """Samples replies, and then tells keys from route words."""

    def __init__(self) -> None:
        self._listed: dict[str, set[Hashable]] = {}  # The lists that hold each word.
        self._read: Counter[tuple[str, str]] = Counter()
        self._room = _REPLIES_READ
        self.outlines: dict[tuple[str, str], Outline] = {}  # By origin and path.

    def observe(self, exchange: Exchange, path: str) -> None:
        """`path` has ANY in place of the segments that are no words."""
        place, body = (exchange.origin, path), exchange.reply_body
        if not self._room or self._read[place] >= _REPLIES_OF_A_PATH or len(body) > _MAX_BODY:
            return
        self._room -= 1
        self._read[place] += 1
        is_json, members = body[:1] in (b"{", b"["), set()
        reply = Reply(exchange.status, (), body, {})
        for value in reply_values(reply, None if is_json else lambda text: text[:1] in "/h"):
            members.add(value.extractor.json)
            if value.in_list and len(self._listed) < _MAX_WORDS:
                words = value.text.partition("?")[0].split("/") if value.is_url else [value.text]
                for word in filter(_WORD.fullmatch, words[:16]):
                    self._listed.setdefault(word, set()).add(value.extractor)
        outline = frozenset(members if is_json else _TAG.findall(body))
        self.outlines[place] = self.outlines.get(place, outline) & outline

    def settle(self) -> None:
        """Remove from each outline the tags that nearly all pages have, such as the site's menu."""
        distinct = set(self.outlines.values())
        counts = Counter(tag for outline in distinct for tag in outline if type(tag) is tuple)
        pages = sum(any(type(tag) is tuple for tag in outline) for outline in distinct)
        frame = {tag for tag, count in counts.items() if pages > 2 and count >= 0.9 * pages}
        self.outlines = {place: outline - frame for place, outline in self.outlines.items()}

    def among(self, children: Mapping[str, Branch], is_collection: bool) -> set[str]:
        """Those words among a branch's children that are keys."""
        words = [word for word in children if word not in ("", ANY)]
        shapes = {word: _outlines(branch) for word, branch in children.items() if word}
        known = [word for word in shapes if shapes[word]]
        alike = {
            a for a in known for b in known[:40] if a != b and _are_alike(shapes[a], shapes[b])
        }
        unlike = set(known) - alike if len(known) > 1 else set()
        words = [word for word in words if word not in unlike]
        values = children.get(ANY)
        own = [word for word in words if not is_technical(word)]
        # Each of the next four tests is enough: the word stands where values do, it is one of many
        # in a collection, it continues as its siblings do, or a reply lists it as data.
        keys = {word for word in own if values and _continues_like(children[word], values)}
        if is_collection and len(own) >= _LEAST_SIBLINGS and not (values and not values.holds_text):
            keys.update(own)
        # Scripts such as `view.php` and `post.php` take the same parameters, and are still routes.
        plain = (word for word in own if not ("." in word and not children[word].children))
        features = {word: _continuations(children[word]) for word in plain}
        shared = Counter(feature for each in features.values() for feature in each)
        for _, count in shared.most_common(1):
            if count >= max(_LEAST_SIBLINGS, len(own) / 2):
                keys.update(
                    word for word in features if all(shared[each] > 1 for each in features[word])
                )
        lists = Counter(column for word in words for column in self._listed.get(word, ()))
        for column, count in lists.most_common(1):
            listed = [word for word in words if column in self._listed.get(word, ())]
            # Without outlines to compare, a menu of routes looks like a list of keys.
            is_shown = bool(alike.intersection(listed)) or len(set(own).intersection(listed)) > 1
            if is_shown and count + (ANY in alike) >= _LEAST_SIBLINGS - 1:
                keys.update(listed)
        return keys | (alike.intersection(words) if keys & alike else set())


def stand_apart(children: Mapping[str, Branch]) -> list[str]:
    """The words that a crowd sends and that continue unlike any sibling.

    These are routes among keys, as `issues` is in /repos/issues/search.
    """
    features = {word: _continuations(branch) for word, branch in children.items()}
    counts = Counter(feature for each in features.values() for feature in each)
    return [
        word
        for word, branch in children.items()
        if word not in ("", ANY) and len(branch.people) >= CROWD
        if any(map(is_technical, branch.children.keys() - {"", ANY}))
        if all(counts[feature] == 1 for feature in features[word] if feature[0] > 0)
    ]


def _outlines(branch: Branch, path: tuple[str, ...] = ()) -> dict[tuple[str, ...], Outline]:
    """The outlines of the replies at and below a branch, by their relative paths."""
    found = {} if branch.outline is None else {path: branch.outline}
    for word, child in list(branch.children.items())[:20] if len(path) < 3 else ():
        found |= _outlines(child, (*path, word if is_technical(word) else ANY))
    return found


def _are_alike(
    one: Mapping[tuple[str, ...], Outline], other: Mapping[tuple[str, ...], Outline]
) -> bool:
    pairs = [(outline, other[path]) for path, outline in one.items() if path in other]
    return any(len(a & b) >= _ALIKE * len(a | b) for a, b in pairs)


def _continuations(branch: Branch, depth: int = 1) -> set[tuple[int, str]]:
    """What follows a branch: words with their depth, and query names with their depth negated."""
    found = {(-depth, name) for name in branch.parameters}
    for word, child in list(branch.children.items())[:20] if depth < 4 else ():
        found |= _continuations(child, depth + 1) | (
            {(depth, word)} if word not in ("", ANY) else set()
        )
    return found


def _continues_like(word: Branch, values: Branch) -> bool:
    """Whether a word stands where others send values, and the same routes follow it."""
    if not values.holds_text:
        return False
    mine = _continuations(word)
    is_leaf = not word.children.keys() - {""}
    return bool(mine & _continuations(values)) or (is_leaf and not mine and values.visits > 0)
