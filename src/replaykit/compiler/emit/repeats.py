"""Headers and cookies that many steps of a chain repeat, such as a login's token, written once."""

from __future__ import annotations

from bisect import bisect
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import groupby

from replaykit.compiler.draft import Document
from replaykit.merge.layout import LAYOUT, Layout
from replaykit.workload.implied.browsing import FETCH_METADATA
from replaykit.workload.template import parse_template

# Replay or `browser` supplies these when a step is silent, so they stay on their steps.
_SUPPLIED = ("referer", "origin", "content-type", *map(str.lower, FETCH_METADATA["page"]))
_LAST_KEYS = ("headers", "cookies", "row", "steps")


def write_once(chain: Document, number: int, services: Mapping[str, Document]) -> None:
    """What each step sends stays the same, and so does the order of its headers.

    `number` is the position of the chain.
    """
    steps = [step for entry in chain["steps"] for step in entry.get("parallel", [entry])]
    plain = [step for step in steps if "http" in step and step.get("header_set") != "none"]
    service_of = {id(step): services[step.get("service", chain["service"])] for step in plain}
    for step in plain:
        step.setdefault("headers", {})
    if len(plain) == len(steps) > 1:
        layout = services[chain["service"]][LAYOUT]
        _move_cookies(chain, steps, layout)
        if "order" in chain:
            _move_slot_headers(chain, steps, service_of, layout)
    chain |= {key: chain.pop(key) for key in _LAST_KEYS if key in chain}
    if "order" not in chain:
        for service in services.values():
            own = [step for step in plain if service_of[id(step)] is service]
            _carry_headers(own, service, number)


def _inherited(step: Document, service: Document, name: str) -> str | None:
    """What a step sends under a name that it does not mention."""
    named = service.get("header_sets", {}).get(step.get("header_set"), {})
    value: str | None = (service.get("headers", {}) | named).get(name)
    return value


def _movable(steps: list[Document], services: list[Document]) -> Iterator[str]:
    """The names of the steps' headers that everyone spells one way, and no `browser` sets."""
    own = dict.fromkeys(name for step in steps for name in step["headers"])
    kinds = [layer for each in services for layer in each.get("browser", {}).values()]
    shared = [layer for each in services for layer in each.get("header_sets", {}).values()]
    shared += [each.get("headers", {}) for each in services]
    spellings = Counter(name.lower() for name in set(own).union(*shared))
    taken = {name.lower() for layer in kinds if isinstance(layer, dict) for name in layer}
    for name in own:
        if spellings[name.lower()] == 1 and name.lower() not in (*taken, *_SUPPLIED):
            yield name


def _keeps_order(moved: list[str], own: list[str]) -> bool:
    """Moved names are sent first."""
    return [name for name in dict.fromkeys([*moved, *own]) if name in own] == own


def _carry_headers(steps: list[Document], service: Document, chain: int) -> None:
    """Each run of one value is written where it begins, if that saves lines or was so before."""
    orders = [list(step["headers"]) for step in steps]
    moved: list[str] = []
    for name in list(_movable(steps, [service])):
        has_order = "header_order" in service
        if moved and not has_order:
            return
        # A carried header is sent first, so a step that sends it later has to write it itself.
        apart = [n for n, own in enumerate(orders) if not (has_order or _keeps_order([name], own))]
        uses = [n for n, step in enumerate(steps) if step["headers"].get(name) is not None]
        keys = {n: (steps[n]["headers"][name], bisect(apart, n), n in apart) for n in uses}
        runs = [(key[0], list(run)) for key, run in groupby(uses, key=keys.__getitem__)]
        earlier = service[LAYOUT].runs.get((chain, name), ())
        for position, (value, run) in enumerate(runs):
            span, after = range(run[0], run[-1] + 1), steps[run[-1] + 1 : run[-1] + 2]
            saves_lines = 1 + len(span) - len(run) + len(after) < len(run)
            is_wanted = earlier[position] if len(earlier) == len(runs) else saves_lines
            if run[0] in apart or not is_wanted:
                continue
            moved.append(name)
            for n in span:
                if n in run:
                    del steps[n]["headers"][name]
                else:
                    steps[n]["headers"].setdefault(name, _inherited(steps[n], service, name))
            steps[run[0]].setdefault("headers_from_here", {})[name] = value
            for step in after:
                step.setdefault("headers_from_here", {})[name] = None


def _move_slot_headers(
    chain: Document, steps: list[Document], service_of: Mapping[int, Document], layout: Layout
) -> None:
    """In a timeline: the headers that most steps fill from a slot of one name."""
    orders = [list(s["headers"]) for s in steps if "header_order" not in service_of[id(s)]]
    for name in list(_movable(steps, list(service_of.values()))):
        moved = [*chain.get("headers", {}), name]
        value, users = _most_common(steps, "headers", name, layout)
        if all(_keeps_order(moved, own) for own in orders) and _move_slot(
            chain, steps, users, value
        ):
            chain.setdefault("headers", {})[name] = value
            for step in steps:
                if (
                    step["headers"].setdefault(name, _inherited(step, service_of[id(step)], name))
                    == value
                ):
                    del step["headers"][name]


def _move_cookies(chain: Document, steps: list[Document], layout: Layout) -> None:
    if not all(isinstance(step.get("cookies", {}), dict) for step in steps):
        return
    for name in dict.fromkeys(name for step in steps for name in step.get("cookies", {})):
        value, users = _most_common(steps, "cookies", name, layout)
        senders = [step for step in steps if name in step.get("cookies", {})]
        if "<<got." in value or any(next(iter(step["cookies"])) != name for step in senders):
            return  # The chain's cookies go first, and before any reply.
        is_everywhere = len(users) == len(steps) and "<<row." not in value
        if not (is_everywhere or _move_slot(chain, steps, users, value, len(senders) < len(steps))):
            return
        chain.setdefault("cookies", {})[name] = value
        for step in users:
            del step["cookies"][name]
        if len(senders) > len(users):
            return


def _most_common(
    steps: list[Document], section: str, name: str, layout: Layout
) -> tuple[str, list[Document]]:
    """The usual value of a header or cookie, and the steps that send it; none unless most do."""
    values = [step.get(section, {}).get(name) for step in steps]
    value, count = (*Counter(filter(None, values)).most_common(1), ("", 0))[0]
    if not layout.is_chosen(f"chain {section}", name, count, len(steps) - count):
        return "", []
    return value, [step for step, own in zip(steps, values, strict=True) if own == value]


def _move_slot(
    chain: Document,
    steps: list[Document],
    users: list[Document],
    value: str,
    may_lack: bool = False,
) -> bool:
    """Declare the slot behind `value` on the chain, unless steps mean different things by it."""
    ref = parse_template(value).lone
    if not ref or ref.source != "row":
        return False
    name = ref.names[0]
    slots = [step["row"][name] for step in steps if name in step.get("row", {})]
    types = {slot if isinstance(slot, str) else slot["type"] for slot in slots}
    if len(slots) > len(users) or len({each.rstrip("?") for each in types}) > 1:
        return False
    kind = max(types).rstrip("?") + "?" * (may_lack or "?" in max(types))
    sources = {source for slot in slots if isinstance(slot, dict) for source in slot["from"]}
    chain.setdefault("row", {})[name] = {"type": kind, "from": sorted(sources)} if sources else kind
    for step in users:
        del step["row"][name]
    return True
