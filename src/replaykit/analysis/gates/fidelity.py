"""Whether a run was faithful to the capture.

A request is *as meant* if it lacked no record, credential or body that it needed. A run with too
few such requests measured some other traffic, and is invalid.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Final

from replaykit.analysis.figures import percent
from replaykit.analysis.gates.policy import Policy
from replaykit.results.fidelity import share_as_meant
from replaykit.results.model import Cause, Reason, Result, Window
from replaykit.workload.units import counted

LEAST_AS_MEANT: Final = 0.95
_CODES: Final = frozenset(Cause)
_MOST_REASONS: Final = 4
_WORDS: Final[dict[str, tuple[str, str]]] = {
    Cause.NO_RECORD: (
        "have no record on this target",
        "seed the target, or give that kind a CSV file under records; replaykit bind shows what "
        "set-up finds",
    ),
    Cause.NO_CREDENTIALS: (
        "were refused, since a log holds no credentials",
        "import the log with --example FILE.har and replay with --accounts, or leave those "
        "routes out with --exclude",
    ),
    Cause.NO_BODY: (
        "were refused, since the capture lacks their bodies",
        "import with --example FILE.har or --body, or leave those routes out with --exclude",
    ),
}


def least_as_meant(policy: Policy) -> float:
    return LEAST_AS_MEANT if policy.min_as_meant is None else policy.min_as_meant


def judge_fidelity(result: Result, policy: Policy) -> Result:
    """The run, with this policy's reasons about fidelity in place of any earlier gate's."""
    reasons = [reason for reason in result.invalid if reason.code not in _CODES]
    share, least = share_as_meant(result.measured), least_as_meant(policy)
    if share < least - 1e-9:
        found = list(explain(result.measured))[:_MOST_REASONS]
        overall = f"{percent(share)} of requests were as meant, and the gate needs {percent(least)}"
        first = found[0] if found else Reason(Cause.NO_RECORD)
        reasons += replace(first, message=f"{overall}: {first.message}"), *found[1:]
    return replace(result, invalid=reasons)


def is_faithful(result: Result) -> bool:
    """Whether enough requests were as meant. The run must have been through `judge_fidelity`."""
    return not any(reason.code in _CODES for reason in result.invalid)


def explain(window: Window) -> Iterator[Reason]:
    """A reason for each cause and kind of record, with its fix; the commonest first."""
    counts: Counter[tuple[str, str]] = Counter()
    for shortfall in window.shortfalls:
        counts[shortfall.cause, shortfall.kind] += shortfall.count
    said: set[str] = set()
    for (cause, kind), count in counts.most_common():
        own = [s for s in window.shortfalls if (s.cause, s.kind, s.follows) == (cause, kind, False)]
        direct = sum(shortfall.count for shortfall in own)
        steps = (window.steps[name] for name in {s.step for s in own} & window.steps.keys())
        among = sum(stats.sent + stats.not_as_meant for stats in steps if kind)
        among = among or window.total.sent + window.total.not_as_meant
        what, fix = _WORDS.get(cause, ("were not as meant", "upgrade replaykit"))
        noun = f"{kind} request".lstrip()
        if "." in kind:  # It names an optional extractor that found nothing, as `step.name`.
            noun, what = "request", f"need {kind}, which this target's replies did not hold"
        message = f"{direct:,} of {counted(among, noun)} {what}"
        if count > direct:
            message += f", and {count - direct:,} more depended on them"
        yield Reason(cause, message if cause in said else f"{message}; {fix}")
        said.add(cause)
