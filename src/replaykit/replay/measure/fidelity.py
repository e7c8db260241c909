"""Setting a finished run beside its capture, and warning where the two are far apart."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from typing import Final

from replaykit.errors import InputError
from replaykit.replay.distribute.messages import Report
from replaykit.replay.plan import Plan
from replaykit.replay.setup.state import Bindings
from replaykit.results.capture import profile_of
from replaykit.results.fidelity import captured_mix, differences, distance, mix_as_played
from replaykit.results.model import Result
from replaykit.traffic.profile import Skew
from replaykit.workload.model import Workload

_FAR_MIX: Final = 0.1
_FAR_EMPTY_SHARE: Final = 0.2
_FEWEST_TO_COMPARE: Final = 30


def set_beside_capture(
    result: Result, workload: Workload, plan: Plan, reports: Collection[Report]
) -> None:
    """Fill in the capture's profile and the run's key skew, and add the warnings."""
    result.measured.skew = _skew(reports, workload, plan.bindings or Bindings())
    try:
        result.capture = profile_of(workload)
    except InputError as error:
        result.warnings.append(f"the run is not compared with its capture: {error.what}")
    if workload.timeline and result.capture.steps:
        result.warnings += _unfair_sample(result, workload.timeline.rows)
    result.warnings += _emptier_results(result)


def _skew(reports: Collection[Report], workload: Workload, bindings: Bindings) -> dict[str, Skew]:
    """Captured records that set-up bound to one shared record of the target count as one."""
    uses: defaultdict[str, Counter[object]] = defaultdict(Counter)
    for report in reports:
        for kind, counts in report.record_uses.items():
            # The keys of a nested record tell it apart only within its parent.
            bound = {} if workload.records[kind].parent else bindings.shared.get(kind, {})
            for ordinal, count in counts.items():
                uses[kind][repr(keys) if (keys := bound.get(ordinal)) else ordinal] += count
    return {kind: Skew.of(uses[kind].values()) for kind in sorted(uses)}


def _unfair_sample(result: Result, rows: int) -> Iterator[str]:
    window = result.measured
    played, captured = mix_as_played(window), captured_mix(result)
    if result.stopped or not _FEWEST_TO_COMPARE <= played.total() < rows:
        return
    if (apart := distance(played, captured)) <= _FAR_MIX:
        return
    step = max(differences(played, captured).items(), key=lambda pair: abs(pair[1]))[0]
    whole_s = window.duration_s * rows / played.total()
    yield (
        f"the run played {played.total():,} of the timeline's {rows:,} rows, and their mix is "
        f"{apart:.0%} away from the whole ({step} is {played[step] / played.total():.0%} of the "
        f"run, and {captured[step] / (captured.total() or 1):.0%} of the capture); for a fair "
        f"sample, run for {whole_s:,.0f}s at this rate, or import fewer sessions with --sample"
    )


def _emptier_results(result: Result) -> Iterator[str]:
    """Finding nothing is cheap, so it can hide what made the captured requests slow."""
    emptier = []
    for name, stats in result.measured.steps.items():
        captured, replies = result.capture.steps.get(name), stats.replies
        if captured and min(captured.json_replies, replies.json) >= _FEWEST_TO_COMPARE:
            now, then = replies.empty / replies.json, captured.empty_results / captured.json_replies
            if now - then > _FAR_EMPTY_SHARE:
                emptier.append(((now - then) * replies.json, name, now, then))
    if emptier:
        _, name, now, then = max(emptier)
        others = f" (the worst of {len(emptier)} such steps)" if emptier[1:] else ""
        yield (
            f"{name} found nothing in {now:.0%} of its replies, against {then:.0%} in the "
            f"capture{others}; give the target more data, or that load is lighter than it was"
        )
