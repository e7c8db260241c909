"""From the trials to a finding, in plain words."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from statistics import median

from replaykit.analysis.experiments.model import Arm, Experiment, Finding, Kind, Shape
from replaykit.analysis.experiments.shapes import shape_of
from replaykit.analysis.figures import milliseconds as ms
from replaykit.analysis.figures import number
from replaykit.analysis.statistics.noise import delay_from_lag_ms
from replaykit.analysis.statistics.repeats import ahead_of, is_ruled_out, is_slower, material_ms

_FAILURES_IGNORED = 0.02  # A share of an arm's requests.
_REPEATS_FOR_A_CLOSE_CALL = 5
_LEAST_REPORTED_WAIT_MS = 4.0
_TOO_QUICK_TO_OVERLAP_MS = 3.0
_SHAPES = {
    Shape.QUEUE: "Cost grows steadily with overlap: requests take turns at something that they "
    "share, such as a lock, one connection or one core.",
    Shape.CLIFF: "Cost is flat up to {allowance} requests at once and rises past that: something "
    "has {allowance} places, such as a connection pool or a set of workers.",
    Shape.SUPERLINEAR: "Cost grows faster than overlap: contention itself adds work, as with "
    "retries, spinning or cache invalidation.",
}
_CONTENTION = {
    Kind.OVERLAP: "{step} is slower when its requests overlap, at the same rate.",
    Kind.HOT_KEY: "{step} is slower when its requests meet on one record.",
    Kind.MIX: "{step} is slower beside {other}: the two share something.",
}
_NONE = {
    Kind.OVERLAP: "{step} is not materially slower with {overlap} requests at once than alone.",
    Kind.LADDER: "{step} is not materially slower with up to {overlap} requests at once.",
    Kind.HOT_KEY: "{step} is not materially slower on one record than on distinct records.",
    Kind.MIX: "{step} is not materially slower beside {other} than alone.",
}
_PURPOSES = {
    Kind.LADDER: "to see how its cost grows with overlap",
    Kind.HOT_KEY: "to see whether requests meet on one record",
    Kind.MIX: "to see whether another operation holds it up",
}


def _material(experiment: Experiment) -> float:
    """The smallest slowdown, in milliseconds, that counts as contention."""
    less, more = experiment.compared
    ahead = more.overlap if experiment.kind is Kind.MIX else ahead_of(more.overlap)
    material = material_ms(less.latency_ms, ahead)
    # Some queueing is normally allowed for, but not if Server-Timing shows a growing wait.
    waited = _growth(less, more, "acquire_ms")
    small = material_ms(less.latency_ms, 0)
    return (
        small
        if waited is not None and waited > max(2 * small, _LEAST_REPORTED_WAIT_MS)
        else material
    )


def _growth(less: Arm, more: Arm, figure: str) -> float | None:
    before, after = less.typical(figure), more.typical(figure)
    return None if before is None or after is None else after - before


def _machine_noise_ms(*arms: Arm) -> float:
    return delay_from_lag_ms(max(arm.typical("lag_ms") or 0.0 for arm in arms))


def _judge(less: Arm, more: Arm, material: float) -> Finding:
    control, suspect = ([trial.latency_ms for trial in arm.trials] for arm in (less, more))
    if is_slower(control, suspect, max(material, _machine_noise_ms(less, more))):
        return Finding.CONTENTION
    return Finding.NONE if is_ruled_out(control, suspect, material) else Finding.INCONCLUSIVE


def difference_found(experiment: Experiment) -> Finding:
    """The finding by latencies alone, ignoring failed requests."""
    return _judge(*experiment.compared, _material(experiment))


def is_settled(experiment: Experiment) -> bool:
    """False if more repeats are needed: no finding, a marginal one, or an unclear shape."""
    less, more = experiment.compared
    if difference_found(experiment) is Finding.CONTENTION:
        clear = _judge(less, more, 1.5 * _material(experiment)) is Finding.CONTENTION
        if experiment.kind is Kind.LADDER:
            clear = clear and shape_of(experiment.arms) == shape_of(experiment.arms, median)
        return clear or len(more.trials) >= _REPEATS_FOR_A_CLOSE_CALL
    return difference_found(experiment) is Finding.NONE


def _doubt(experiment: Experiment) -> str:
    """Why equal latencies would not rule contention out."""
    less, more = experiment.compared
    if max(arm.failed / (arm.requests or 1) for arm in (less, more)) > _FAILURES_IGNORED:
        return (
            f"Requests failed ({less.name}: {less.failed}; {more.name}: {more.failed}), "
            "so the latencies of the rest rule nothing out."
        )
    refused = sum(trial.other_failed for trial in more.trials)
    if refused > more.requests * _FAILURES_IGNORED:
        return (
            f"{experiment.other_step} failed {refused} of {more.requests} times, so it may never "
            f"have done the work that could hold {experiment.step} up."
        )
    reached = more.typical("overlap") or 0
    if reached < more.overlap / 2 and more.latency_ms > _TOO_QUICK_TO_OVERLAP_MS:
        return f"Only {number(reached)} of {more.overlap} requests were in flight at once."
    return ""


def conclude(experiment: Experiment) -> None:
    if not (experiment.arms and all(arm.trials for arm in experiment.compared)):
        experiment.conclusion = experiment.invalid or "The experiment ended before its trials."
        return
    finding, doubt = difference_found(experiment), _doubt(experiment)
    if finding is Finding.NONE and doubt:
        finding = Finding.INCONCLUSIVE
    experiment.finding = finding
    rates = sorted(arm.typical("rate") or 0 for arm in experiment.compared)
    if rates[0] < 0.8 * rates[1]:
        experiment.notes.append(
            f"One arm reached only {number(rates[0])} requests a second, as a group waits for the "
            "one before. With a lower --rate, all arms would keep the same pace."
        )
    experiment.evidence = list(_evidence(experiment))
    names = {"step": experiment.step, "other": experiment.other_step}
    if finding is Finding.INCONCLUSIVE:
        _explain_noise(experiment, doubt)
        return
    if finding is Finding.NONE:
        overlap = experiment.compared[1].overlap
        experiment.shape = Shape.FLAT if experiment.kind is Kind.LADDER else None
        experiment.conclusion = _NONE[experiment.kind].format(overlap=overlap, **names)
    elif experiment.kind is Kind.LADDER:
        experiment.shape, experiment.allowance = shape_of(experiment.arms)
        experiment.conclusion = _SHAPES[experiment.shape].format(allowance=experiment.allowance)
    else:
        experiment.conclusion = _CONTENTION[experiment.kind].format(**names)
        _confirm(experiment)
    _advise(experiment)


def _explain_noise(experiment: Experiment, doubt: str) -> None:
    experiment.next_experiment = experiment.kind
    noise = _machine_noise_ms(*experiment.compared)
    if not doubt and noise > _material(experiment):
        experiment.conclusion = f"This machine is so busy that it could add {ms(noise)} by itself."
        experiment.next_step = "Run it again on a quieter machine."
    else:
        noisy = "The repeats differ too much to show a slowdown or to rule one out."
        experiment.conclusion = doubt or noisy
        experiment.next_step = "Run it again with a longer --duration, or a lower --rate."
        if doubt and experiment.failures:
            experiment.next_step = "Find why the requests fail with `replay --debug`, then retry."


def _described(arm: Arm) -> str:
    low, high = arm.latencies[0], arm.latencies[-1]
    return f"{arm.name}: {ms(arm.latency_ms)} (repeats {number(low)} to {number(high)})"


def _evidence(experiment: Experiment) -> Iterator[str]:
    less, more = experiment.compared
    if not (less.latencies and more.latencies):
        return
    yield from map(_described, (less, more))
    change = more.latency_ms - less.latency_ms
    yield f"the difference is {ms(change)}; more than {ms(_material(experiment))} would count"
    waited, held = _growth(less, more, "acquire_ms"), _growth(less, more, "hold_ms")
    if waited is None or held is None:
        return
    figures = ", ".join(
        f"{name} {less.typical(figure):.1f} to {more.typical(figure):.1f} ms"
        for name, figure in (("acquiring", "acquire_ms"), ("holding", "hold_ms"))
    )
    if held > max(2.0, 0.5 * (less.typical("hold_ms") or 0)):
        reading = "the work itself takes longer, which waiting alone would not cause"
    elif waited > material_ms(less.latency_ms, 0):
        reading = "the wait grows while the work stays flat, which is contention"
    else:
        reading = "neither grows"
    yield f"Server-Timing: {figures}: {reading}"


def _confirm(experiment: Experiment) -> None:
    """Confirm contention if cost rises with overlap, and only in the arms that share."""
    less, more = experiment.compared
    shared = sorted((a for a in experiment.arms if a.shared), key=lambda arm: arm.overlap)
    alone = experiment.arm(1, shared=False)
    if alone is None or any(len(arm.latencies) < 2 for arm in experiment.arms):
        return
    rise, rest = more.latency_ms - shared[0].latency_ms, less.latency_ms - alone.latency_ms
    steady = all(a.spread_ms[1] < b.spread_ms[0] for a, b in pairwise(shared))
    steady = steady and rise > _material(experiment)
    gone = rest <= max(rise / 5, material_ms(alone.latency_ms, ahead_of(less.overlap)))
    experiment.confirmed = steady and gone
    levels = ", ".join(f"{number(arm.latency_ms)} at {arm.overlap}" for arm in shared)
    experiment.evidence.append(
        f"with sharing, cost {'rises' if steady else 'does not rise steadily'} with overlap "
        f"({levels}); without it, the rise {'goes away' if gone else 'stays'} "
        f"({ms(rest)} against {ms(rise)})"
    )


def _advise(experiment: Experiment) -> None:
    if experiment.confirmed:
        experiment.next_step = "Shorten the time for which the shared thing is held, or split it."
        return
    found = experiment.finding is Finding.CONTENTION
    following = {
        Kind.OVERLAP: Kind.LADDER if found else Kind.HOT_KEY,
        Kind.LADDER: Kind.HOT_KEY,
        Kind.HOT_KEY: Kind.LADDER if found else Kind.MIX,
        Kind.MIX: Kind.LADDER,
    }[experiment.kind]
    experiment.next_experiment = following
    experiment.next_step = (
        f"Run `replaykit experiment {following}` with --step {experiment.step} "
        f"{_PURPOSES[following]}."
    )
