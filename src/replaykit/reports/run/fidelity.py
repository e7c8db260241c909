"""Compares the replay's traffic with the capture's, as tables and lines for every report."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Final, NamedTuple

from replaykit.analysis.figures import milliseconds, number, percent
from replaykit.reports.text import NOTHING, Table
from replaykit.results import fidelity
from replaykit.results.histogram import Histogram
from replaykit.results.model import KindCoverage, Result, Stats
from replaykit.traffic.profile import HOTTEST, Skew, StepProfile
from replaykit.workload.units import counted

_MOST_KINDS: Final = 3  # Of record, whose skew is shown.
_MANY_PEOPLE_AN_ACCOUNT: Final = 2  # From this ratio up, the report warns that accounts are shared.


class Pair(NamedTuple):
    """One figure on both sides; None where a side does not have it."""

    capture: float | None
    replay: float | None


class StepFidelity(NamedTuple):
    share: Pair
    succeeded: Pair  # The share of replies that are 2xx.
    empty: Pair
    reply_bytes: Pair  # The median.
    p50_ms: Pair
    p95_ms: Pair


def overview(result: Result) -> Table:
    """No rows if the run has no capture to be compared with."""
    rows = [list(row) for row in _overview(result)] if result.capture.total.count else []
    return Table(["fidelity", "capture", "replay"], rows)


def _overview(result: Result) -> Iterator[tuple[str, str, str]]:
    window, capture = result.measured, result.capture
    if capture.total.statuses:
        yield (
            "status classes",
            _shares(capture.total.statuses),
            _shares(fidelity.status_classes(window)),
        )
    sent = +fidelity.mix_as_sent(window)
    apart = _whole(fidelity.distance(sent, fidelity.captured_mix(result)))
    yield (
        "mix",
        counted(len(capture.steps), "step"),
        f"{counted(len(sent), 'step')}, {apart} apart" if sent else NOTHING,
    )
    busiest = sorted(capture.skew.items(), key=lambda pair: -pair[1].uses)
    for kind, skew in busiest[:_MOST_KINDS]:
        yield f"top {HOTTEST} of {kind}", _skew(skew), _skew(window.skew.get(kind, Skew()))
    if (empty := _overall_empty(result)) != (None, None):
        yield "empty results", _share(empty.capture), _share(empty.replay)
    if sizes := capture.total.reply_bytes:
        own = _percentiles(_sizes(capture.total, window.total))
        yield "reply size", _spread(sizes, "bytes"), _spread(own, "bytes")
    if latency := capture.total.latency_ms:
        yield "latency", _spread(latency, "ms"), _spread(_percentiles(window.total.latency), "ms")


def by_step(result: Result) -> dict[str, StepFidelity]:
    """Every step of either side, the capture's busiest first."""
    if not result.capture.total.count:
        return {}
    window, sent = result.measured, fidelity.mix_as_sent(result.measured)
    names = [name for name, _ in fidelity.captured_mix(result).most_common()]
    found = {}
    for name in dict.fromkeys([*names, *window.steps]):
        then, now = result.capture.steps.get(name, StepProfile()), window.steps.get(name, Stats())
        classes = fidelity.status_classes(window, name) if name in window.steps else {}
        latency = _percentiles(now.latency)
        found[name] = StepFidelity(
            Pair(then.count / result.capture.total.count, _ratio(sent[name], sent.total())),
            Pair(*(_ratio(c.get("2xx", 0), sum(c.values())) for c in (then.statuses, classes))),
            Pair(
                _ratio(then.empty_results, then.json_replies),
                _ratio(now.replies.empty, now.replies.json),
            ),
            Pair(then.reply_bytes.get("p50"), _percentiles(_sizes(then, now)).get("p50")),
            *(Pair(then.latency_ms.get(rank), latency.get(rank)) for rank in ("p50", "p95")),
        )
    return found


def step_table(result: Result) -> Table:
    """Each cell gives the capture's figure, then the replay's."""
    writers = (_share, _share, _share, _bytes, _latency, _latency)
    rows = [[name, *map(_both, writers, row)] for name, row in by_step(result).items()]
    header = ["step", "share", "2xx", "empty results", "reply size", "p50", "p95"]
    return Table(header, rows, range(1, len(header)))


def _both(write: Callable[[float | None], str], pair: Pair) -> str:
    return NOTHING if pair == (None, None) else " → ".join(map(write, pair))


def shortfall_table(result: Result) -> Table:
    rows = []
    for each in result.measured.shortfalls:
        lack = each.cause.replace("_", " ") + (f" of kind {each.kind}" if each.kind else "")
        outcome = f"status {each.status}" if each.status else "not sent"
        cause = f"an earlier request had {lack}" if each.follows else lack
        rows.append([each.step, f"{each.count:,}", cause, outcome])
    return Table(["step", "not as meant", "cause", "what happened"], rows, range(1, 2))


def setup_lines(result: Result) -> Iterator[str]:
    setup = result.setup
    people = counted(setup.people, "person", "people")
    accounts = f"{counted(setup.accounts, 'account')} for {people}"
    if setup.requests:
        line = f"Set-up: {counted(setup.requests, 'request')} in {number(setup.seconds)} s"
        yield f"{line}; {accounts}" if setup.accounts else line
    elif setup.accounts:
        yield accounts
    if setup.kinds:
        yield "Bound: " + "; ".join(_coverage(*pair) for pair in setup.kinds.items())
    if setup.accounts and setup.people >= setup.accounts * _MANY_PEOPLE_AN_ACCOUNT:
        yield (
            f"Each account stands for about {round(setup.people / setup.accounts):,} people, so "
            "locks, caches and limits by user behave differently; add rows to --accounts."
        )


def _coverage(kind: str, coverage: KindCoverage) -> str:
    reused = f" ({coverage.reused:,} reused)" if coverage.reused else ""
    return f"{kind} {coverage.bound:,} of {coverage.wanted:,}{reused}"


def _overall_empty(result: Result) -> Pair:
    """The share of empty results, among the steps that had any on either side."""
    then_empty = then_json = now_empty = now_json = 0
    for name, then in result.capture.steps.items():
        now = result.measured.steps.get(name, Stats()).replies
        if then.empty_results or now.empty:
            then_empty, then_json = then_empty + then.empty_results, then_json + then.json_replies
            now_empty, now_json = now_empty + now.empty, now_json + now.json
    return Pair(_ratio(then_empty, then_json), _ratio(now_empty, now_json))


def _sizes(captured: StepProfile, stats: Stats) -> Histogram:
    """The replay's sizes, counted as the capture counted its own."""
    return stats.replies.sizes_as_sent if captured.sizes_as_sent else stats.replies.sizes


def _percentiles(histogram: Histogram) -> dict[str, float]:
    values = histogram.percentiles(50, 95)
    return {"p50": values[0], "p95": values[1]} if histogram.buckets else {}


def _ratio(part: int, whole: int) -> float | None:
    return part / whole if whole else None


def _whole(fraction: float) -> str:
    """A whole percentage, with tenths only under 10% and over 99%."""
    return percent(round(fraction, 2 if 0.1 <= fraction <= 0.99 else 3))


def _share(fraction: float | None) -> str:
    return NOTHING if fraction is None else _whole(fraction)


def _latency(ms: float | None) -> str:
    return NOTHING if ms is None else milliseconds(ms)


def _bytes(size: float | None) -> str:
    if size is None:
        return NOTHING
    if size < 1000:
        return f"{size:.0f} B"
    return f"{number(size / 1e3)} kB" if size < 1e6 else f"{number(size / 1e6)} MB"


def _spread(percentiles: Mapping[str, float], unit: str) -> str:
    write = _bytes if unit == "bytes" else _latency
    return ", ".join(f"{rank} {write(value)}" for rank, value in percentiles.items()) or NOTHING


def _shares(counts: Mapping[str, int]) -> str:
    total = sum(counts.values()) or 1
    return ", ".join(f"{name} {_whole(counts[name] / total)}" for name in sorted(counts)) or NOTHING


def _skew(skew: Skew) -> str:
    if not skew.uses:
        return NOTHING
    return f"{_whole(skew.hottest_uses / skew.uses)} of uses, {counted(skew.records, 'record')}"
