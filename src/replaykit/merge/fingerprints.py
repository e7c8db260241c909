"""A document with a fingerprint in place of each value.

A fingerprint is a digest of the value; then, if the value holds stand-ins, `~` and a digest of the
rest of it; then the symbols that it uses.
"""

from __future__ import annotations

import hashlib
import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from replaykit.merge.masks import ANY, Masks
from replaykit.merge.symbols import SYMBOL, name_of, owners, steps_of, token
from replaykit.protocols.registry import step_keys
from replaykit.workload.syntax.editing import STEP_LISTS, Document, Place, lists_steps

# With no vowel and no digit, a digest never spells a word or a number.
_LETTERS = "bcdfghjklmnpqrstvwxz"
_LENGTH = 6
_ROUTE_SEGMENTS = 12
# Import's own figures and remarks, where a stand-in can stand only by chance.
_OWN_SECTIONS = ("replaykit", "name", "source", "timeline", "load", "overridable", "failure")
OWN_STEP_KEYS = ("step", "notes", "count", "share", "think", "row")


class Fingerprint(NamedTuple):
    exact: str
    masked: str
    symbols: list[str]

    @classmethod
    def parse(cls, text: str) -> Fingerprint:
        exact, _, masked = text.partition(" ")[0].partition("~")
        return cls(exact, masked, SYMBOL.findall(text))

    def is_like(self, other: Fingerprint) -> bool:
        """Whether the values differ at most in their stand-ins."""
        is_masked_alike = bool(self.masked) and self.masked == other.masked
        return self.symbols == other.symbols and (self.exact == other.exact or is_masked_alike)


@dataclass
class Fingerprinted:
    """One side of a merge, with a fingerprint in place of each value."""

    document: Document
    # By token: the name that import gave the step, without its number, then its route.
    steps: dict[str, str] = field(default_factory=dict)
    gone: list[str] = field(default_factory=list)  # Tokens of what the latest capture lacked.
    renamed: list[str] = field(default_factory=list)  # Tokens of what the user has named.
    stand_in_keys: list[str] = field(default_factory=list)


def digest(text: str, length: int = _LENGTH) -> str:
    data = hashlib.blake2s(text.encode(errors="surrogatepass"), digest_size=length).digest()
    return "".join(_LETTERS[byte % len(_LETTERS)] for byte in data)


def fingerprint_of(value: Any) -> Fingerprint:
    """Of one scalar as it is, without regard to stand-ins."""
    text = f"{type(value).__name__} {without_symbols(str(value))}"
    return Fingerprint(digest(text), "", SYMBOL.findall(str(value)))


def in_step(place: Place) -> Place:
    """The part of a place that lies inside a step."""
    return place[4:] if lists_steps(place[:3]) else ()


def is_sample(place: Place) -> bool:
    """A generator's `like` is made up for each import."""
    return place[0] == "gen" and place[2:] == ("like",)


def without_symbols(text: str) -> str:
    return SYMBOL.sub("<<>>", text) if "<<@" in text else text


class Fingerprinter:
    def __init__(self, masks: Masks | None = None) -> None:
        self.masks, self._is_imported = masks or Masks(), masks is not None
        self.stand_in_keys: set[str] = set()  # The keys so far that hold a stand-in.

    def of_document(self, document: Document) -> Fingerprinted:
        steps = {
            token(symbol): " ".join([re.sub(r"_\d+$", "", name_of(symbol)), *self._route(step)])
            for owner in owners(document).values()
            for symbol, step in steps_of(owner).items()
        }
        return Fingerprinted(self.of(document, ()), steps, stand_in_keys=sorted(self.stand_in_keys))

    def of(self, value: Any, place: Place) -> Any:
        if isinstance(value, dict):
            self.stand_in_keys.update(key for key in value if self.is_stand_in_key(key, place))
            if "parallel" in value and lists_steps(place[:-1]):
                return {"parallel": self.of(value["parallel"], place[:-1])}
            return {key: self.of(item, (*place, key)) for key, item in value.items()}
        if isinstance(value, list):
            return [self.of(item, (*place, position)) for position, item in enumerate(value)]
        text, kind = without_symbols(str(value)), type(value).__name__
        masked = self._masked(text, place) if isinstance(value, str) else []
        digests = [
            digest(f"{kind} {each}") for each in (text, " ".join(masked))[: 1 + bool(masked)]
        ]
        return " ".join(["~".join(digests), *map(token, SYMBOL.findall(str(value)))])

    def is_stand_in_key(self, key: str, place: Place) -> bool:
        is_data = len(place) > 2 and (place[0] not in STEP_LISTS or len(place) > 4)
        return is_data and bool(self._masked(without_symbols(key), place))

    def _masked(self, text: str, place: Place) -> list[str]:
        inner = in_step(place)
        if place[0] in _OWN_SECTIONS or (inner and inner[0] in OWN_STEP_KEYS):
            return []
        if inner[:2] == ("expect", "status") or (inner[:1], inner[2:]) == (("capture",), ("pick",)):
            return []
        if place[0] == "gen":
            return [ANY] if is_sample(place) and self._is_imported else []
        return self.masks.masked(text)

    def _route(self, step: Document) -> list[str]:
        """A digest for each word of the request's first line, and * for what may vary."""
        key = next(key for key in step_keys() if key in step)
        request = step[key]
        while isinstance(request, list) and request:
            request = request[0]
        text = without_symbols(request).partition("?")[0] if isinstance(request, str) else ""
        segments = [key, *re.split(r"[/\s]+", text)][:_ROUTE_SEGMENTS]
        return [
            ANY if "<<" in each or each.isdigit() or self._is_data(n, each) else digest(each, 4)
            for n, each in enumerate(segments)
        ]

    def _is_data(self, position: int, segment: str) -> bool:
        return position > 0 and not segment.isupper() and bool(self.masks.masked(segment))
