"""What changed in meaning between two workloads."""

from __future__ import annotations

import difflib
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from statistics import fmean
from typing import NamedTuple, TypeVar

from replaykit.detect.names import Role, field_role
from replaykit.detect.words import is_vocabulary
from replaykit.workload.model import Workload
from replaykit.workload.review import facts
from replaykit.workload.review.facts import Endpoint
from replaykit.workload.units import format_duration, format_percent

SECTIONS = (
    "Services", "Endpoints", "Mix", "Order", "Delays", "Fields", "Expectations", "Values",
    "Set-up", "Uniqueness", "Timeline", "Load", "Bounds", "Failure", "Gate", "Other",
)  # fmt: skip
# Two captures of the same traffic differ by about this much: (absolute, relative).
_SHARE_NOISE = (0.01, 0.1)
_DELAY_NOISE = (0.1, 0.25)
_REPLACED_ROLES = frozenset({Role.PERSONAL, Role.SENSITIVE, Role.USERNAME, Role.FREE_TEXT})
_REFERENCE = re.compile(r"<<[^<>]*>>")
_LISTED_ENDPOINTS = 3

_T = TypeVar("_T")


class Change(NamedTuple):
    """`before` is None for an addition and `after` for a removal."""

    section: str
    subject: str
    before: str | None
    after: str | None
    minor: bool = False  # a new stand-in, or drift within noise


def diff_workloads(old: Workload, new: Workload) -> list[Change]:
    before, after = facts.endpoints(old), facts.endpoints(new)
    old_settings, new_settings = facts.settings(old), facts.settings(new)
    changes = [
        Change(section, subject, was, now)
        for section in old_settings
        for subject, was, now in _differing(old_settings[section], new_settings[section])
    ]
    changes += _traffic(before, after)
    changes += _details(before, after)
    changes += _order(old, new)
    if old.digest != new.digest and not any(
        c.section not in ("Load", "Bounds", "Gate") for c in changes
    ):
        subject = "digest (names, layout, or a body file's bytes)"
        changes.append(Change("Other", subject, old.digest[:12], new.digest[:12]))
    return sorted(changes, key=lambda change: SECTIONS.index(change.section))


def _differing(
    old: Mapping[str, _T], new: Mapping[str, _T]
) -> Iterator[tuple[str, _T | None, _T | None]]:
    for key in {**old, **new}:
        if old.get(key) != new.get(key):
            yield key, old.get(key), new.get(key)


def _within(noise: tuple[float, float], a: float, b: float) -> bool:
    return abs(a - b) < max(noise[0], noise[1] * max(a, b))


def _traffic(old: dict[str, Endpoint], new: dict[str, Endpoint]) -> Iterator[Change]:
    totals = [sum(endpoint.count for endpoint in side.values()) for side in (old, new)]
    # A share that moved only because other endpoints came or went is no news.
    kept = [sum(side[name].count for name in old.keys() & new.keys()) or 1 for side in (old, new)]
    if totals[0] != totals[1]:
        yield Change("Mix", "sent in one iteration", f"{totals[0]:,}", f"{totals[1]:,}")
    for name in {**old, **new}:
        was, now = (
            side[name].count / (total or 1) if name in side else None
            for side, total in zip((old, new), totals, strict=True)
        )
        texts = [None if share is None else format_percent(share) for share in (was, now)]
        if was is None or now is None:
            before, after = (text and f"{text} of traffic" for text in texts)
            yield Change("Endpoints", name, before, after)
            continue
        if texts[0] != texts[1]:
            minor = _within(_SHARE_NOISE, old[name].count / kept[0], new[name].count / kept[1])
            yield Change("Mix", name, texts[0], texts[1], minor)
        was, now = fmean(old[name].pauses), fmean(new[name].pauses)
        if (pause := format_duration(round(was, 3))) != (later := format_duration(round(now, 3))):
            yield Change("Delays", f"before {name}", pause, later, _within(_DELAY_NOISE, was, now))


def _details(old: dict[str, Endpoint], new: dict[str, Endpoint]) -> Iterator[Change]:
    """The same change on many endpoints, such as a shared header, is reported once."""
    places: defaultdict[Change, list[str]] = defaultdict(list)
    for name in (name for name in old if name in new):
        for field, was, now in _differing(old[name].fields, new[name].fields):
            minor = bool(was and now and _are_stand_ins(field, was, now))
            places[Change("Fields", field, _listed(was), _listed(now), minor)].append(name)
        for option, was, now in _differing(old[name].options, new[name].options):
            places[Change("Fields", f"option {option}", _listed(was), _listed(now))].append(name)
        gone, come = old[name].checks - new[name].checks, new[name].checks - old[name].checks
        if gone or come:
            change = Change("Expectations", "", _listed(gone), _listed(come))
            places[change].append(name)
    for change, names in places.items():
        where = ", ".join(names) if len(names) <= _LISTED_ENDPOINTS else f"{len(names)} endpoints"
        yield change._replace(subject=f"{change.subject} in {where}" if change.subject else where)


def _listed(values: set[str] | None) -> str | None:
    return "; ".join(value or '""' for value in sorted(values)) if values else None


def _are_stand_ins(field: str, old: set[str], new: set[str]) -> bool:
    """Whether the values differ only as those of two imports with different keys do."""
    gone, come = old - new, new - old
    links = [{ref for text in side for ref in _REFERENCE.findall(text)} for side in (gone, come)]
    if links[0] != links[1]:
        return False
    if field_role(re.split(r"[ .]", field)[-1].rstrip("[]")) in _REPLACED_ROLES:
        return True
    if set(map(_shape, gone)) != set(map(_shape, come)):
        return False
    return not all(is_vocabulary(_REFERENCE.sub("", text)) for text in gone | come)


def _shape(text: str) -> str:
    """A stand-in keeps the length and the punctuation of what it replaces."""
    return re.sub(r"[^\W_]", "x", text)


def _order(old: Workload, new: Workload) -> Iterator[Change]:
    """Steps that moved, or joined or left a parallel group; not those that came or went."""
    before, after = facts.orders(old), facts.orders(new)
    starts = [{chain.name: chain.start for chain in side.chains} for side in (old, new)]
    for name in (name for name in before if name in after):
        was, now = starts[0][name], starts[1][name]
        if was != now:
            times = format_duration(was), format_duration(now)
            yield Change(
                "Delays", f"start of chain {name}", *times, _within(_DELAY_NOISE, was, now)
            )
        a, b = _shared(before[name], after[name]), _shared(after[name], before[name])
        edits = [e for e in difflib.SequenceMatcher(None, a, b).get_opcodes() if e[0] != "equal"]
        if edits:
            span_a, span_b = a[edits[0][1] : edits[-1][2]], b[edits[0][3] : edits[-1][4]]
            yield Change("Order", f"chain {name}", ", then ".join(span_a), ", then ".join(span_b))


def _shared(groups: list[str], others: list[str]) -> list[str]:
    """The groups with only the endpoints that both sides call equally often."""
    here, there = (Counter(" + ".join(side).split(" + ")) for side in (groups, others))
    kept = ([e for e in group.split(" + ") if here[e] == there[e]] for group in groups)
    return [" + ".join(group) for group in kept if group]
