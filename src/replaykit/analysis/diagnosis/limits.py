"""Causes outside the target's own work: the generator, a rate limit, and connections."""

from __future__ import annotations

import math
from statistics import fmean, median

from replaykit.analysis.diagnosis.model import Cause
from replaykit.analysis.diagnosis.run import DiagnosedRun
from replaykit.analysis.figures import milliseconds as ms
from replaykit.results.model import TICK_S, Invalid, Phase

_OVERLOADED = (Invalid.GENERATOR_SATURATED, Invalid.GENERATOR_RESOURCES, Invalid.MACHINE_BUSY)
_OUTWEIGHS_DELAYS = 1e9  # A weight that ranks refused requests above any delay.
_LATE = ((75, 15.0), (95, 75.0))  # A percentile of the sends, and how late it may be.
_RETRANSMIT_MS = 900.0  # A lost SYN is sent again after a second.


def generator_saturated(run: DiagnosedRun) -> Cause | None:
    result = run.result
    lag = result.measured.total.phase(Phase.LAG)
    cpu = median([sample.cpu for sample in result.generator.samples] or [0.0])
    # A few late sends are any shared machine's noise; the run's validity deals with those.
    often_late = lag.count >= 20 and any(
        lag.percentile(percent) > max(least_ms, run.percentile(percent) / 2)
        for percent, least_ms in _LATE
    )
    if not (often_late or cpu >= 0.9 or any(r.code in _OVERLOADED for r in result.invalid)):
        return None
    evidence = [f"its busiest worker used {cpu:.0%} of a core, at {result.measured.rate:,.0f}/s"]
    if lag.count:
        late = lag.percentiles(50, 99)
        evidence.append(f"sends were late by {ms(late[0])} at p50 and {ms(late[1])} at p99")
    evidence += [reason.message for reason in result.invalid if reason.code in _OVERLOADED]
    figures = {"cpu": round(cpu, 2), "lag_p99_ms": round(lag.percentile(99), 1)}
    ran_out = any(reason.code == Invalid.GENERATOR_RESOURCES for reason in result.invalid)
    if result.generator.crowded_out and not ran_out:
        return Cause(
            "machine_busy",
            "Other processes took the cores from the load generator, so these latencies are not "
            "the target's.",
            tuple(evidence),
            "Run the generator on a quieter machine, or stop what else runs on this one.",
            figures,
            weight=math.inf,
        )
    return Cause(
        "generator_saturated",
        "The load generator could not keep up, so these latencies are not the target's.",
        tuple(evidence),
        "Add --workers, lower the load, or give the generator a machine of its own.",
        figures,
        weight=math.inf,
    )


def rate_limit(run: DiagnosedRun) -> Cause | None:
    window = run.result.measured
    refused, sent = window.total.statuses.get("429", 0), window.total.sent
    if refused < max(2, sent / 1000):
        return None
    name, step = max(
        window.steps.items(),
        key=lambda pair: pair[1].statuses.get("429", 0),
        default=("all steps", window.total),
    )
    evidence = [
        f"{refused:,} of {sent:,} requests ({refused / sent:.1%}) were answered with 429, "
        f"{step.statuses.get('429', 0):,} of them in {name}"
    ]
    served = (sent - refused) / max(window.duration_s, TICK_S)
    if limited := [tick for tick in run.ticks if tick.throttled]:
        since = [tick for tick in run.ticks if limited[0].at_s <= tick.at_s <= limited[-1].at_s]
        served = fmean(tick.requests - tick.throttled for tick in since) / TICK_S
        evidence.append(f"the first came at {limited[0].at_s:.1f} s")
        if free := [tick.max_ms for tick in run.ticks if tick.requests and not tick.throttled]:
            tail = median(tick.max_ms for tick in limited)
            evidence.append(f"the tail is {ms(tail)} while limited, {ms(median(free))} otherwise")
    evidence.append(f"about {served:,.0f} of {window.rate:,.0f} requests a second got through")
    return Cause(
        "rate_limit",
        "The target, or something in front of it, is limiting the rate.",
        tuple(evidence),
        f"Exempt the test's client from the limit, or keep --rate under {max(1, served):.0f}.",
        {"throttled": refused, "served_per_s": round(served, 1)},
        weight=_OUTWEIGHS_DELAYS * refused / sent,
    )


def network_jitter(run: DiagnosedRun) -> Cause | None:
    total = run.result.measured.total
    for phase in (Phase.CONNECT, Phase.TLS, Phase.DNS):
        times = total.phase(phase)
        quick = times.percentile(20)
        threshold = max(2 * quick, quick + 15)
        slow = sum(count for value, count in times.points() if value > threshold)
        lost = sum(count for value, count in times.points() if value > quick + _RETRANSMIT_MS)
        if times.count < 10 or (slow < max(4, 0.08 * times.count) and lost < 2):
            continue
        # A busy generator is slow to see a connection open, as is one that opens many at once.
        moments = sum(
            tick.connect_max_ms - 2 * tick.lag_max_ms > threshold for tick in run.ticks[3:]
        )
        if moments < (2 if lost else 4):
            continue
        evidence = [
            f"{phase} time is {ms(quick)} at p20, {ms(times.percentile(95))} at p95 "
            f"and {ms(times.max)} at worst",
            f"{slow:,} of {times.count:,} were slow, at {moments} moments "
            "when the generator was on time",
        ]
        if lost:
            evidence.append(f"{lost:,} took a second or more, as they do when a packet is lost")
        return Cause(
            "network_jitter",
            "The time to open a connection varies widely.",
            tuple(evidence),
            "Run the generator nearer the target. Check for packet loss, a busy proxy, "
            "or a full accept queue on the target.",
            {"phase": str(phase), "p95_ms": round(times.percentile(95), 1)},
            weight=(times.sum - quick * times.count) / total.sent,
        )
    return None


def connection_churn(run: DiagnosedRun) -> Cause | None:
    result = run.result
    total, generator = result.measured.total, result.generator
    if result.context.connections == "cold":
        needed = result.measured.sessions.started
    else:
        needed = max(generator.peak_in_flight, generator.peak_sessions)
    needed *= max(1, len(result.context.targets))
    # A failed request may cost its connection, and is reported as a failure.
    broken = sum(failure.count for failure in result.measured.failures if not failure.status)
    if total.connects - needed - broken < max(10, 0.05 * total.sent):
        return None
    cost = sum(total.phase(phase).percentile(20) for phase in (Phase.DNS, Phase.CONNECT, Phase.TLS))
    return Cause(
        "connection_churn",
        "Connections are closed and opened again instead of being reused.",
        (
            f"{total.connects:,} connections for {total.sent:,} requests, "
            f"where about {max(1, needed):,} would do",
            f"opening one takes about {ms(cost)}",
        ),
        "Check keep-alive on the target and its proxies: Connection: close, HTTP/1.0, "
        "a short idle timeout, or a cap on the requests of one connection.",
        {"connects": total.connects, "requests": total.sent},
        weight=cost * total.connects / total.sent,
    )
