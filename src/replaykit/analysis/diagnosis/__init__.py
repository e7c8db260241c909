"""Why results are slow or flaky: ranked causes, each with its evidence and what to try next.

`diagnose` only reads stored results. It runs a set of detectors, and each may return a `Cause`:

    limits        the generator, a rate limit or connections, and not the target's own work
    trends        a cold start, or latency that drifts
    pauses        stalls that come at a fixed period
    modes         a step whose requests are either fast or slow
    interference  a step that is slow while another is in flight
    across        what only several runs show: the runner, the time of day, a filled cache

Causes are ranked by the milliseconds that each adds to a request. `target_log` lines the target's
own warnings up with the slow moments. `contrast` sets the fastest run beside the slowest, and
proposes a gate when no cause explains their difference.

For example, a run's worst latency jumps to 400 ms at 2.1 s, 4.1 s, 6.1 s and 8.1 s, while the
generator is on time. `pauses` finds the four stalls and their period, and returns `periodic_pause`
with `period_s` 2.0.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from replaykit.analysis.diagnosis import limits
from replaykit.analysis.diagnosis.across import causes_across
from replaykit.analysis.diagnosis.contrast import contrast, slow_traces, unexplained_variance
from replaykit.analysis.diagnosis.interference import interference
from replaykit.analysis.diagnosis.model import Cause, Diagnosis
from replaykit.analysis.diagnosis.modes import bimodal
from replaykit.analysis.diagnosis.pauses import periodic_pause
from replaykit.analysis.diagnosis.run import DiagnosedRun
from replaykit.analysis.diagnosis.target_log import match_log
from replaykit.analysis.diagnosis.trends import cold_start, drift
from replaykit.analysis.gates.validity import FATAL
from replaykit.results.model import Result

__all__ = ["Cause", "Diagnosis", "diagnose"]

_ENOUGH_REQUESTS = 50
_ENOUGH_S = 3.0


def diagnose(
    results: Sequence[Result], target_log: Path | None = None, names: Sequence[str] = ()
) -> Diagnosis:
    """Diagnose one run or several. `names` label them; by default their run ids do."""
    names = names or [result.context.run_id or f"run {n}" for n, result in enumerate(results, 1)]
    given = [DiagnosedRun(name, result) for name, result in zip(names, results, strict=True)]
    runs = [run for run in given if run.result.measured.total.latency.count]
    valid = [run for run in runs if _measures_the_target(run)]
    causes = _ranked([*causes_across(valid)]) + _ranked(_causes_within(runs))
    # A mismatch that the results do not follow is worth saying, but is the least likely cause.
    causes.sort(key=lambda cause: cause.cause == "environment_mismatch" and not cause.weight)
    by_speed = sorted(runs, key=lambda run: run.percentile(95))
    one_commit = len({run.result.context.commit for run in valid}) <= 1
    notes = [note for run in given for note in _caveats(run)]
    if not one_commit:
        notes.append("The runs are of different commits; `replaykit compare` judges a change.")
    unexplained = len(valid) >= 3 and one_commit and not causes
    return Diagnosis(
        list(names),
        causes,
        notes,
        unexplained_variance(valid) if unexplained else None,
        contrast(by_speed[0], by_speed[-1]) if len(runs) > 1 else None,
        slow_traces(by_speed[-1]) if runs else [],
        match_log(runs, target_log) if target_log else None,
    )


def _measures_the_target(run: DiagnosedRun) -> bool:
    fatal = any(reason.code in FATAL for reason in run.result.invalid)
    return not fatal and not limits.generator_saturated(run)


def _ranked(causes: list[Cause]) -> list[Cause]:
    """Heaviest first, each cause once."""
    causes = sorted(causes, key=lambda cause: -cause.weight)
    first = {cause.cause: cause for cause in reversed(causes)}
    return [cause for cause in causes if first[cause.cause] is cause]


def _causes_within(runs: Sequence[DiagnosedRun]) -> list[Cause]:
    """Each cause with the evidence of the run in which it cost most."""
    found: defaultdict[str, list[tuple[DiagnosedRun, Cause]]] = defaultdict(list)
    for run in runs:
        for cause in _causes_of(run):
            found[cause.cause].append((run, cause))
    causes = []
    for cases in found.values():
        cases.sort(key=lambda case: -case[1].weight)
        weight = sum(cause.weight for _, cause in cases)
        causes.append(replace(cases[0][1], runs=tuple(run.name for run, _ in cases), weight=weight))
    return causes


def _causes_of(run: DiagnosedRun) -> list[Cause]:
    """Run every detector on one run. Where two explain the same thing, one is dropped."""
    if not run.result.measured.total.sent:
        return []
    counted = [limits.rate_limit(run), limits.connection_churn(run)]
    if saturated := limits.generator_saturated(run):
        # Every pattern in time may then be the generator's own.
        return [saturated, *filter(None, counted)]
    cold, pause, modes = cold_start(run), periodic_pause(run), bimodal(run)
    jitter, drifting = limits.network_jitter(run), drift(run)
    if pause and modes:
        # If every Nth request is slow, that is periodic too, but it holds up no other request.
        alone = pause.figures["requests_per_pause"] < 1.5
        pause, modes = (None, modes) if alone else (pause, None)
    if jitter and modes and jitter.weight > modes.weight / 2:
        modes = None
    if cold and drifting and drifting.figures["ms_per_minute"] < 0:
        drifting = None
    held_up = interference(run)
    if held_up and modes and modes.figures["step"] == held_up.figures["step"]:
        modes = None
    return [cause for cause in (*counted, cold, pause, held_up, modes, jitter, drifting) if cause]


def _caveats(run: DiagnosedRun) -> Iterator[str]:
    result, window = run.result, run.result.measured
    for reason in result.invalid:
        yield f"{run.name} is not a valid run: {reason.message or reason.code}"
    if window.total.failed:
        yield f"{run.name}: {window.total.failed:,} of {window.total.sent:,} requests failed."
    if window.total.sent < _ENOUGH_REQUESTS or window.duration_s < _ENOUGH_S:
        yield (
            f"{run.name} has {window.total.sent:,} requests in {window.duration_s:.1f} s, too "
            "few to show most causes: replay with --rate and --duration 30s."
        )
    elif not result.series:
        yield f"{run.name} has no series.jsonl beside it, so pauses could not be looked for."
