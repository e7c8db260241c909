"""`interference`: one step is slow while another is in flight."""

from __future__ import annotations

from replaykit.analysis.diagnosis.model import Cause
from replaykit.analysis.diagnosis.run import DiagnosedRun
from replaykit.analysis.figures import milliseconds as ms


def interference(run: DiagnosedRun) -> Cause | None:
    if not run.result.beside:
        return None
    pair, *others = run.result.beside
    step, other = pair.step, pair.other_step
    slow_with = pair.slow_with / (pair.requests_with or 1)
    slow_without = pair.slow_without / (pair.requests_without or 1)
    crowd = other if pair.at_least == 1 else f"{pair.at_least} or more of {other}"
    evidence = [
        f"{slow_with:.0%} of its {pair.requests_with:,} requests that met {crowd} were slow, and "
        f"{slow_without:.0%} of the other {pair.requests_without:,}",
        f"those took about {ms(pair.slow_ms)}, where a quick one takes {ms(pair.usual_ms)}",
    ]
    evidence += (f"{each.step} is also slow beside {each.other_step}" for each in others[:2])
    window = run.result.measured
    share = pair.slow_with / (pair.requests_with + pair.requests_without or 1)
    sent = window.steps[step].sent if step in window.steps else 0
    return Cause(
        "interference",
        f"{step} is slow while {other} is in flight.",
        tuple(evidence),
        f"Run `replaykit experiment mix` with --step {step} --with {other} to see whether the two "
        "share something, such as a lock.",
        {
            "step": step,
            "other_step": other,
            "slow_share_with": round(slow_with, 3),
            "slow_share_without": round(slow_without, 3),
        },
        weight=(pair.slow_ms - pair.usual_ms) * share * sent / window.total.sent,
    )
