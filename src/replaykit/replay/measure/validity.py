"""Whether a run measured the target under the load that was asked for."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Final

from replaykit.replay.debug.suspects import changes_before
from replaykit.replay.distribute.messages import Report
from replaykit.replay.measure.health import BUSY_CPU
from replaykit.replay.plan import Plan
from replaykit.replay.session.executor import step_names
from replaykit.results.merge import merge_windows
from replaykit.results.model import Failure, Invalid, Phase, Reason, Result, Symptom, Window
from replaykit.workload.model import Step, Workload
from replaykit.workload.template import Template
from replaykit.workload.units import counted
from replaykit.workload.walk import reached

_SHORTEST_SATURATION_S: Final = 1.8
# Milliseconds late, then the share and the number of scheduled requests that may be later.
# A hiccup stays within these; a gate still refuses to fail a latency rule that lag can explain.
_LATENESS_LIMITS: Final = ((50.0, 0.25, 25), (300.0, 0.05, 10), (1000.0, 0.01, 10))
_NEGLIGIBLE_LAG: Final = 0.1  # Of the target's own p95.
_LONGEST_BACKLOG_S: Final = 0.5
_MOST_OF_A_CORE: Final = 0.6
_QUIETER: Final = "other processes took the cores, so use a quieter machine"
_DIAL_PHASES: Final = ("dns", "connect", "tls")
_BODY_PLACES: Final = ("json", "form", "multipart", "text")


def reasons(
    workload: Workload, plan: Plan, result: Result, reports: Collection[Report], lost: int
) -> Iterator[Reason]:
    whole = merge_windows([result.warmup, result.measured], 0.0)
    if lost:
        message = f"{lost} of {lost + len(reports)} workers were lost, and their results with them"
        yield Reason(Invalid.WORKER_LOST, message)
    yield from _service_faults(workload, whole)
    yield from _refused_inputs(workload, whole)
    if moved := next((f for f in whole.failures if f.symptom == Symptom.OTHER_NODE), None):
        message = f"service {moved.service} is one node of a cluster ({moved.got})"
        yield Reason(Invalid.TARGET_UNSUITABLE, f"{message}; replay to a standalone server")
    if short := next((f for f in whole.failures if f.kind == "generator_error"), None):
        message = f"the generator needed {short.expected}, and had {short.got}"
        yield Reason(Invalid.GENERATOR_RESOURCES, message)
    yield from _starvation(result, reports)
    advice = "add --workers, lower the load, or use a quieter machine"
    late = [*_lateness(result.measured, _QUIETER if result.generator.crowded_out else advice)]
    yield from late
    yield from _backlog(plan, result.measured, reports, is_explained=bool(late))


def _starvation(result: Result, reports: Collection[Report]) -> Iterator[Reason]:
    if not reports:
        return
    duration_s = result.measured.duration_s
    too_long_s = max(_SHORTEST_SATURATION_S, duration_s / 2)
    busiest = max(reports, key=lambda report: report.busy_s)
    starved = max(reports, key=lambda report: report.starved_s)
    if busiest.busy_s >= too_long_s:
        share = busiest.cpu_s / (duration_s + result.warmup.duration_s)
        advice = "add --workers, or lower the load"
        if share < _MOST_OF_A_CORE:
            advice = f"it got {share:.0%}: {_QUIETER}, or lower the load"
        span = f"for {busiest.busy_s:.0f}s of {duration_s:.0f}s"
        message = f"a worker needed over {BUSY_CPU:.0%} of a core {span}; {advice}"
        yield Reason(Invalid.GENERATOR_SATURATED, message)
    elif starved.starved_s >= too_long_s:
        message = f"a worker was held up for {starved.starved_s:.0f}s of {duration_s:.0f}s"
        if starved.crowded_out:
            yield Reason(Invalid.MACHINE_BUSY, f"{message}; {_QUIETER}")
        else:
            yield Reason(
                Invalid.GENERATOR_SATURATED, f"{message}; add --workers, or lower the load"
            )


def _backlog(
    plan: Plan, window: Window, reports: Collection[Report], is_explained: bool
) -> Iterator[Reason]:
    """`is_explained` says that the generator's lateness has been given as a reason."""
    total = window.total
    behind_s = max((report.behind_s for report in reports), default=0)
    held_s = max((report.longest_held_s for report in reports), default=0)
    if window.not_sent:
        asked = total.sent + total.skipped + total.not_as_meant + window.not_sent
        what = f"{window.not_sent:,} of the {counted(asked, 'request')} asked for were not sent"
    elif max(behind_s, held_s) > _LONGEST_BACKLOG_S and not is_explained:
        what = f"the load fell {max(behind_s, held_s):.2g}s behind the pace that was asked for"
    else:
        return
    if held_s > _LONGEST_BACKLOG_S:
        why = f"the ceiling is {plan.rate_ceiling:g} requests a second, so lower the load"
    elif Phase.SLOT_WAIT in total.phases:
        why = "every place under the concurrency cap was taken, so raise it or lower the load"
    elif Phase.ORDER_WAIT in total.phases:
        why = "rows waited for earlier rows of their session, so lower --speed or --rate"
    else:
        why = "the run had to end first, so lengthen --duration or lower the load"
    yield Reason(Invalid.LOAD_NOT_SENT, f"{what}; {why}")


def _lateness(window: Window, advice: str) -> Iterator[Reason]:
    lag = window.total.phase(Phase.LAG)
    negligible = window.total.phase(Phase.RESPONSE).percentile(95) * _NEGLIGIBLE_LAG
    for limit_ms, share, number in _LATENESS_LIMITS:
        limit_ms = max(limit_ms, negligible)
        late = sum(count for ms, count in lag.points() if ms > limit_ms)
        if late > max(number, lag.count * share):
            yield Reason(
                Invalid.GENERATOR_LATE,
                f"the generator sent {late / lag.count:.1%} of scheduled requests over "
                f"{limit_ms:.0f} ms late; {advice}",
            )
            return


def _service_faults(workload: Workload, whole: Window) -> Iterator[Reason]:
    """Services on which no request ever got past connecting or logging in."""
    sent: defaultdict[str, int] = defaultdict(int)
    for name, (_, step) in zip(step_names(workload), workload.steps(), strict=True):
        sent[step.service] += whole.steps[name].sent if name in whole.steps else 0
    for service, count in sent.items():
        own = [f for f in whole.failures if f.service == service and f.kind != "generator_error"]
        for phases, code, what in (
            (_DIAL_PHASES, Invalid.TARGET_UNREACHABLE, "could not be reached"),
            (("login",), Invalid.CREDENTIALS_REFUSED, "refused the credentials"),
        ):
            stuck = [failure for failure in own if failure.phase in phases]
            if stuck and sum(failure.count for failure in stuck) == count:
                detail = f"expected {stuck[0].expected}, got {stuck[0].got}"
                yield Reason(code, f"service {service} {what}: {detail}")


def _secret_inputs(workload: Workload, step: Step, template: Template) -> Iterator[str]:
    for ref in reached(workload, template):
        addresses = step.row[ref.names[0]].sources if ref.source == "row" else (ref.address,)
        for address in addresses:
            source, _, name = address.partition(".")
            if source == "input" and name in workload.inputs and workload.inputs[name].secret:
                yield name


def _is_refusal(failure: Failure, is_login: bool) -> bool:
    """A stranger may be sent elsewhere, and a login get a 400 or its form again."""
    if failure.kind not in ("expect_mismatch", "capture_missing"):
        return False
    if failure.status in (401, 403) or failure.symptom == Symptom.SENT_AWAY:
        return True
    return is_login and (failure.status == 400 or failure.symptom == Symptom.SHOWN_AGAIN)


def _refused_inputs(workload: Workload, whole: Window) -> Iterator[Reason]:
    """Secret inputs that were refused every time that they were sent."""
    sent: defaultdict[str, int] = defaultdict(int)
    refusals: defaultdict[str, list[Failure]] = defaultdict(list)
    for name, (chain, step) in zip(step_names(workload), workload.steps(), strict=True):
        if name not in whole.steps:
            continue
        in_body: defaultdict[str, bool] = defaultdict(bool)
        service = workload.services[step.service]
        for place, _, template, _ in (*step.action.inherited(service, chain), *step.action.sent()):
            for secret in _secret_inputs(workload, step, template):
                in_body[secret] |= place in _BODY_PLACES
        for secret, is_login in in_body.items():
            sent[secret] += whole.steps[name].sent
            own = (failure for failure in whole.failures if failure.step == name)
            refusals[secret] += (failure for failure in own if _is_refusal(failure, is_login))
    for secret, failures in refusals.items():
        if failures and sum(failure.count for failure in failures) == sent[secret]:
            first = failures[0]
            fix = changes_before(workload, first.step, "check the credentials")
            yield Reason(
                Invalid.CREDENTIALS_REFUSED,
                f"the target refused input {secret} every time ({first.step} expected "
                f"{first.expected}, got {first.got}); {fix}",
            )
            return
