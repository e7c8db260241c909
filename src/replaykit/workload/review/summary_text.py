"""A workload's summary as text: one section for each of a reviewer's questions."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from replaykit.workload.review.summary import flatten
from replaykit.workload.units import counted, format_percent

_WIDTH = 100
_WIDEST_COLUMN = 48
_UNIQUENESS = {
    "across_runs": "never repeats, even in another run",
    "in_run": "never repeats within a run",
    "exclusive": "a row serves one session at a time",
}
_THEN = {"stop_session": "the rest of its session is skipped", "continue": "its session goes on"}

_Summary = dict[str, Any]


def printable(text: str) -> str:
    """Captured text with its control characters and raw bytes spelled out."""
    return (
        text
        if text.isprintable()
        else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    )


def summary_lines(summary: _Summary) -> Iterator[str]:
    sections = {
        "Services and endpoints": _services(summary),
        "Set-up: logins and kinds of record": _setup(summary),
        "Steps: delays, dependencies, fields and expected replies": _chains(summary),
        "Values that are not fixed": _table((k, v["about"]) for k, v in summary["values"].items()),
        "Must be unique": _uniqueness(summary),
        "Load": _load(summary),
        "A run may override": _overrides(summary),
        "Failure": _failure(summary),
        "Capture": _table(flatten(summary["source"])),
    }
    yield printable(_headline(summary))
    yield f"digest {summary['digest'][:16]}"
    for title, section in sections.items():
        if lines := list(section):
            yield from ("", title, *(printable(f"  {line}".rstrip()) for line in lines))


def _headline(summary: _Summary) -> str:
    methods = ", ".join(f"{count:,} {method}" for method, count in summary["methods"].items())
    traffic = [f"{counted(summary['requests'], 'request')} ({methods})"] if methods else []
    traffic += [counted(n, f"{name} message") for name, n in summary["messages"].items() if n]
    sessions = counted(summary["sessions"], "session")
    return f"{summary['name']}: one iteration is {' and '.join(traffic) or 'nothing'} in {sessions}"


def _table(rows: Iterable[Sequence[str]], margin: str = "") -> Iterator[str]:
    """Two columns; the second wraps."""
    rows = list(rows)
    width = max((len(row[0]) for row in rows if len(row[0]) <= _WIDEST_COLUMN), default=0)
    for label, text in rows:
        lead = f"{margin}{label:<{width}}  "
        hanging = " " * (len(margin) + width + 2)
        lines = textwrap.wrap(
            printable(text),
            _WIDTH - 2 - len(hanging),
            break_long_words=False,
            break_on_hyphens=False,
        )
        yield from ((hanging if n else lead) + line for n, line in enumerate(lines or [""]))


def _services(summary: _Summary) -> Iterator[str]:
    total = summary["requests"] + sum(summary["messages"].values()) or 1
    for name, service in summary["services"].items():
        origin = f", captured from {service['captured_from']}" if service["captured_from"] else ""
        allow = service["allow"]
        yield f"{name} ({service['protocol']}{origin})"
        yield f"  allowed targets: {'any' if allow is None else ', '.join(allow) or 'none'}"
        for endpoint, count in service["endpoints"].items():
            yield f"  {count:>{len(f'{total:,}')},}  {format_percent(count / total):>7}  {endpoint}"


def _setup(summary: _Summary) -> Iterator[str]:
    for section, label in (("logins", "login"), ("records", "record")):
        for name, facts in summary[section].items():
            yield f"{label} {name}"
            rows = ((f"{key:<9}", _fact(value)) for key, value in facts.items() if value)
            yield from _table(rows, margin="  ")


def _fact(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} ({kind})" for key, kind in value.items())
    return ", ".join(value) if isinstance(value, list) else "yes" if value is True else str(value)


def _chains(summary: _Summary) -> Iterator[str]:
    if timeline := summary["timeline"]:
        peak = f", peak {timeline['peak']}" if timeline["peak"] else ""
        rows = counted(timeline["rows"], "row")
        yield f"{timeline['file']} sets order and times: {rows} over {timeline['length']}{peak}"
    for chain in summary["chains"]:
        pace = f" ({counted(chain['weight'], 'session')} an iteration, from {chain['start']})"
        yield f"chain {chain['chain']}{'' if timeline else pace}"
        for step in chain["steps"]:
            service = f"  (on {step['service']})" if len(summary["services"]) > 1 else ""
            yield f"  {step['step']}: {step['sends']}{service}"
            yield from _table(_step_rows(step, chain["steps"]), margin="    ")


def _step_rows(step: _Summary, siblings: list[_Summary]) -> Iterator[tuple[str, str]]:
    group = [s["step"] for s in siblings if s["parallel"] == step["parallel"] and s is not step]
    by_origin: dict[str, list[str]] = {}
    for field in step["fields"]:
        source = f" <- {' + '.join(field['from'])}" if field["from"] else ""
        by_origin.setdefault(field["origin"], []).append(field["field"] + source)
    rows = {
        "waits": "" if step["think"] == "0s" else step["think"],
        "parallel": f"with {', '.join(group)}" if step["parallel"] and group else "",
        "needs": ", ".join(step["needs"]),
        **{origin: ", ".join(fields) for origin, fields in by_origin.items()},
        "expects": "; ".join(step["expect"]),
        "captures": "; ".join(f"{name} ({how})" for name, how in step["captures"].items()),
        "note": "; ".join(step["notes"]),
    }
    return ((f"{label:<9}", text) for label, text in rows.items() if text)


def _uniqueness(summary: _Summary) -> Iterable[str]:
    rules = {k: value.get("unique") or value.get("use") for k, value in summary["values"].items()}
    rows = [(address, _UNIQUENESS[rule]) for address, rule in rules.items() if rule in _UNIQUENESS]
    return _table(rows) if rows else ["nothing"]


def _load(summary: _Summary) -> Iterator[str]:
    rows = [("default", summary["load"] or "one iteration, as captured")]
    rows += [(f"profile {name}", load) for name, load in summary["profiles"].items()]
    rows += [(f"dataset {name}", ", ".join(f.values())) for name, f in summary["datasets"].items()]
    return _table(rows)


def _overrides(summary: _Summary) -> Iterator[str]:
    bounds = summary["overridable"]
    rows = [(name, bound) for name, bound in bounds.items() if bound not in ("any", "locked")]
    for label, wanted in (("to any value", "any"), ("locked", "locked")):
        if names := [name for name, bound in bounds.items() if bound == wanted]:
            rows.append((label, ", ".join(names)))
    return _table(rows)


def _failure(summary: _Summary) -> Iterator[str]:
    failure = summary["failure"]
    gate = [f"{rule}: {limit}" for rule, limit in flatten(summary["gate"] or {})]
    rows = [
        ("a step fails on", ", ".join(failure["when"]) or "nothing"),
        ("timeout", failure["timeout"]),
        ("then", _THEN[failure["then"]]),
        ("gate", gate[0] if gate else "none: any failed request fails the run"),
    ]
    return _table([*rows, *(("", rule) for rule in gate[1:])])
