"""Writing each header once: on the service, by kind of request, in a named set, or on a step."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable

from replaykit.compiler.draft import Document
from replaykit.compiler.emit.field_order import common_order, follows
from replaykit.compiler.http.browser import IMPLIED, Named, Pair, share_by_kind
from replaykit.merge.layout import LAYOUT, Layout

Written = tuple[str, str | None]  # None removes a header.

# Credentials and values of one request stay on the steps that send them.
_OWN_REFERENCE = re.compile(r"<<(?!>>|target\.)")
_OWN_HEADERS = frozenset({"referer", "authorization", "content-encoding"})
_BY_KIND = re.compile(r"(?i)origin$|sec-fetch-")
# The Content-Type that replay gives each kind of body.
_DEFAULT_TYPES = {
    "json": "application/json",
    "form": "application/x-www-form-urlencoded",
    "multipart": "multipart/form-data",
    "text": None,
    "submit": "application/x-www-form-urlencoded",
}


def _can_share(pair: Written) -> bool:
    return pair[0].lower() not in _OWN_HEADERS and not _OWN_REFERENCE.search(pair[1] or "")


def _names(pairs: Iterable[Written]) -> list[str]:
    return [name.lower() for name, _ in pairs]


def share_headers(service: Document, steps: list[Document]) -> None:
    """Move the headers that steps have in common to their service.

    Each step comes with all its headers as pairs, and with ("Cookie", "") where it sent cookies.
    """
    own_headers([step for step in steps if _repeats_a_name(step["headers"])])
    steps = [step for step in steps if "header_set" not in step]
    captured = [_names(step["headers"]) for step in steps]
    spellings = {name.lower(): name for step in steps for name, _ in step["headers"]}
    own = [_written_headers(step) for step in steps]
    layout: Layout = service.get(LAYOUT, Layout())
    shared = _majority(own, layout)
    browser, given = None, [_named(shared)] * len(steps)
    if any("kinds" in step for step in steps):
        shared = [pair for pair in shared if not _BY_KIND.match(pair[0])]
        wanted = [_named(p for p in _shareable(each) if p[0].lower() != "origin") for each in own]
        browser, given = share_by_kind(steps, wanted, _named(shared), layout)
    rests = list(map(_rest, steps, own, given))
    sets = _header_sets(steps, rests, layout)
    in_order = browser is None
    for step, rest, names in zip(steps, rests, captured, strict=True):
        chosen = next((name for name, pairs in sets.items() if pairs == _shareable(rest)), None)
        if chosen:
            step["header_set"] = chosen
        step["headers"] = dict(pair for pair in rest if pair not in sets.get(chosen or "", ()))
        layers = _named([*shared, *sets.get(chosen or "", ()), *step["headers"].items()])
        sent = [name for name, (_, value) in layers.items() if value is not None]
        in_order = in_order and list(dict.fromkeys([*sent, *names])) == names
        step["headers"] |= step.pop("no_headers", {})
    if shared:
        service["headers"] = dict(shared)
    if browser is not None:
        service["browser"] = browser
    if sets:
        service["header_sets"] = {name: dict(pairs) for name, pairs in sets.items()}
    if not in_order:
        service["header_order"] = ["Host", *_order(captured, spellings, layout)]


def _order(captured: list[list[str]], spellings: dict[str, str], layout: Layout) -> list[str]:
    """The order of headers. In an update, the old file's order stays if it fits as many steps."""
    new = common_order(captured)
    old = [name.lower() for name in layout.in_order(spellings.values())]
    fits = sum(follows(names, old) - follows(names, new) for names in captured) >= 0
    return [spellings[name] for name in (old if fits and len(old) == len(new) else new)]


def _named(pairs: Iterable[Written]) -> Named:
    return {pair[0].lower(): pair for pair in pairs}


def _rest(step: Document, pairs: list[Written], given: Named) -> list[Written]:
    """What a step must still say, if its service gives it these headers."""
    step.pop("kinds", None)
    captured = _named(step["headers"])
    rest = [pair for pair in pairs if pair != given.get(pair[0].lower())]
    for key, (name, value) in given.items():
        if key not in captured and value is not None:
            rest.append((name, None))
        elif key in captured and key not in _names(pairs):
            # The default Content-Type must be written if the service gives another.
            rest.append(captured[key])
    return rest


def own_headers(steps: list[Document]) -> None:
    """Make these steps send their own headers, and none of their service's."""
    for step in steps:
        pairs = [pair for pair in step["headers"] if pair != ("Cookie", "")]
        step["header_set"] = "none"
        step.pop("kinds", None)
        step["headers"] = [list(pair) for pair in pairs] if _repeats_a_name(pairs) else dict(pairs)


def _repeats_a_name(pairs: list[Pair]) -> bool:
    return len(set(_names(pairs))) < len(pairs)


def _written_headers(step: Document) -> list[Written]:
    """A step's headers, without those that replay adds by itself."""
    default = next((kind for key, kind in _DEFAULT_TYPES.items() if key in step), None)
    if default and "content-type" not in _names(step["headers"]):
        step.setdefault("no_headers", {})["Content-Type"] = None
    implied = (("Cookie", ""), ("Content-Type", default))
    return [pair for pair in step["headers"] if pair not in implied and pair[1] != IMPLIED]


def _shareable(pairs: list[Written]) -> tuple[Written, ...]:
    return tuple(filter(_can_share, pairs))


def _majority(steps: list[list[Written]], layout: Layout) -> list[Written]:
    """The most common value of each header that every step sends, or that was shared before."""
    counts = Counter(pair for pairs in steps for pair in _shareable(pairs))
    senders = Counter(name for pairs in steps for name, _ in pairs)
    chosen: dict[str, Written] = {}
    for pair in sorted(counts, key=lambda each: -counts[each] * layout.weight("headers", *each)):
        name = pair[0]
        if layout.has("headers", name):
            is_shared = senders[name] * 2 > len(steps)
        else:
            is_shared = senders[name] == len(steps) and counts[pair] > 1
        if is_shared:
            chosen.setdefault(name, pair)
    fullest = max(steps, key=lambda pairs: sum(name in chosen for name, _ in pairs), default=[])
    return [chosen[name] for name in dict(fullest) | chosen if name in chosen]


def _header_sets(
    steps: list[Document], rests: list[list[Written]], layout: Layout
) -> dict[str, tuple[Written, ...]]:
    """Name the groups of headers that several steps still have in common."""
    counts = Counter(map(_shareable, rests))
    sets: dict[str, tuple[Written, ...]] = {}
    for step, pairs in zip(steps, map(_shareable, rests), strict=True):
        if (
            len(pairs) > 1
            and layout.earns_a_set(pairs, counts[pairs])
            and pairs not in sets.values()
        ):
            base = _set_name(step, {name.lower(): value or "" for name, value in pairs})
            taken = sum(name.rstrip("_0123456789") == base for name in sets)
            sets[f"{base}_{taken + 1}" if taken else base] = pairs
    return sets


def _set_name(step: Document, headers: dict[str, str]) -> str:
    if "form" in step or "multipart" in step:
        return "form"
    kind = "page" if "html" in headers.get("accept", "") or "sec-fetch-user" in headers else "api"
    return kind if step["http"].startswith("GET") else f"{kind}_write"
