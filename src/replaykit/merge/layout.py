"""Where the last import wrote each header, so that the next one writes it in the same place.

Import writes a header once if most steps send it. Without a memory, one more request could tip
that vote, and move the header from the service to every step or back. Either way the same bytes
are sent, so the earlier choice wins any vote that is at all close.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Final

from replaykit.merge.fingerprints import Fingerprint, Fingerprinted, fingerprint_of
from replaykit.merge.symbols import flattened, name_of, symbol_in, token
from replaykit.workload.implied.browsing import KINDS
from replaykit.workload.syntax.editing import Document

# The key under which a service's entry holds its layout while its steps are being written.
LAYOUT: Final = "earlier_layout"
# How much more a vote for the earlier choice counts. One vote still beats two against it.
_ADVANTAGE: Final = 2.5

_Digests = Mapping[str, str]  # Of headers' values, by the name in lower case.


@dataclass(frozen=True)
class Layout:
    """Of one service. The default is that of a first import, which favours nothing."""

    exists: bool = False
    # By where they stand: "headers" and "browser" in the service, each kind of request under
    # `browser`, and "chain headers" and "chain cookies" in a timeline's chain.
    groups: Mapping[str, _Digests] = field(default_factory=dict)
    sets: tuple[_Digests, ...] = ()
    order: tuple[str, ...] = ()  # Digests of the names in `header_order`.
    json_style: tuple[str, ...] = ()  # Digests of its words.
    # By chain and header: for each run of one value, whether it was under `headers_from_here`.
    runs: Mapping[tuple[int, str], list[bool]] = field(default_factory=dict)

    def has(self, group: str, name: str) -> bool:
        return name.lower() in self.groups.get(group, {})

    def weight(self, group: str, name: str, value: str | None) -> float:
        """Of a vote for writing this header in this group."""
        return _ADVANTAGE if self.groups.get(group, {}).get(name.lower()) == _digest(value) else 1

    def weight_against(self, group: str, name: str) -> float:
        """Of a vote for leaving this header out of this group."""
        return _ADVANTAGE if self.exists and not self.has(group, name) else 1

    def is_chosen(self, group: str, name: str, votes_for: int, votes_against: int) -> bool:
        """Whether to write this name in this group, whatever its value."""
        weight = _ADVANTAGE if self.has(group, name) else 1
        return votes_for * weight > votes_against * self.weight_against(group, name)

    def in_order(self, names: Iterable[str]) -> list[str]:
        """Those of the names that `header_order` had, as it had them."""
        known = {_digest(name): name for name in names}
        return [known[each] for each in self.order if each in known]

    def usual_style(self, styles: Counter[tuple[str, ...]]) -> tuple[str, ...]:
        """The `json_style` to write on the service, given how many steps have each."""

        def votes(style: tuple[str, ...]) -> float:
            was_usual = self.exists and tuple(map(_digest, style)) == self.json_style
            count = styles[style] * (_ADVANTAGE if was_usual else 1)
            # To write no style costs nothing, so another has to beat it by more than one step.
            return count if style else max(count, _ADVANTAGE if was_usual else 1)

        return max([(), *styles], key=votes)

    def earns_a_set(self, pairs: Iterable[tuple[str, str | None]], users: int) -> bool:
        """Whether headers that so many steps send together are written as a named set."""
        own = {name.lower(): _digest(value) for name, value in pairs}
        is_known = not self.exists or any(own.keys() == each.keys() for each in self.sets)
        return own in self.sets or users > (1 if is_known else _ADVANTAGE)


def layouts_in(base: Fingerprinted | None, services: Iterable[str]) -> dict[str, Layout]:
    """For each of a new import's services."""
    names, earlier = list(services), base.document.get("services", {}) if base else {}
    found = {name_of(symbol_in(key)): _layout(base, key) for key in earlier if base}
    if len(found) == len(names) == 1:  # The user may have renamed it.
        return dict(zip(names, found.values(), strict=True))
    return {name: found.get(name, Layout()) for name in names}


def _layout(base: Fingerprinted, service: str) -> Layout:
    entry = base.document["services"][service]
    browser = entry.get("browser", {})
    groups = {"headers": entry.get("headers")} | {kind: browser.get(kind) for kind in KINDS}
    groups["browser"] = {key: browser[key] for key in browser if key not in KINDS}
    groups |= {
        f"chain {key}": base.document["chains"][0].get(key) for key in ("headers", "cookies")
    }
    return Layout(
        exists=True,
        groups={name: _digests(group) for name, group in groups.items()},
        sets=tuple(map(_digests, entry.get("header_sets", {}).values())),
        order=tuple(Fingerprint.parse(name).exact for name in entry.get("header_order", ())),
        json_style=tuple(Fingerprint.parse(word).exact for word in entry.get("json_style", ())),
        runs={
            (number, name): runs
            for number, chain in enumerate(base.document["chains"])
            for name, runs in _runs(_steps_for(service, chain, base)).items()
        },
    )


def _steps_for(service: str, chain: Document, base: Fingerprinted) -> list[Document]:
    return [
        step
        for step in flattened(chain["steps"])
        if service in (step.get("service") or chain.get("service") or service)
        and token(symbol_in(step["step"])) not in base.gone
    ]


def _runs(steps: list[Document]) -> dict[str, list[bool]]:
    runs: dict[str, list[bool]] = {}
    latest: dict[str, str] = {}
    carried: set[str] = set()
    for step in steps:
        for name, value in step.get("headers_from_here", {}).items():
            latest[name] = value
            if _is_null(value):
                carried.discard(name)
            else:
                carried.add(name)
                runs.setdefault(name, []).append(True)
        own = step.get("headers")
        for name, value in own.items() if isinstance(own, dict) else ():
            if name not in carried and not _is_null(value) and latest.get(name) != value:
                latest[name] = value
                runs.setdefault(name, []).append(False)
    return runs


def _is_null(fingerprints: str) -> bool:
    return Fingerprint.parse(fingerprints).exact == _digest(None)


def _digest(value: str | None) -> str:
    return fingerprint_of(value).exact


def _digests(fingerprints: Any) -> _Digests:
    members = fingerprints.items() if isinstance(fingerprints, dict) else ()
    return {name.lower(): Fingerprint.parse(v).exact for name, v in members if isinstance(v, str)}
