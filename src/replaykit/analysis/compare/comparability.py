"""Whether runs may be compared: the same work, applied in the same way, in the same place."""

from __future__ import annotations

from collections.abc import Sequence

from replaykit.results.model import Context, Result

# These change which values are sent, not how much work they are.
_INCIDENTAL = ("random_seed",)


def mismatches(runs: Sequence[Result], labels: Sequence[str]) -> list[str]:
    """A phrase for each condition that is not the same in all `runs`."""
    conditions = [conditions_of(run.context, labels) for run in runs]
    found = []
    for name in dict.fromkeys(name for each in conditions for name in each):
        values = dict.fromkeys(each.get(name) or "not set" for each in conditions)
        if len(values) > 1:
            found.append(f"{name} differs ({' against '.join(values)})")
    return found


def conditions_of(context: Context, labels: Sequence[str]) -> dict[str, str]:
    load = {
        name: f"{value:g}" if isinstance(value, int | float) else str(value)
        for name, value in context.load.items()
        if value is not None and name not in _INCIDENTAL and (name, value) != ("warmup", 0)
    }
    return {
        "workload digest": context.workload_digest[:12],
        **load,
        "connections": context.connections,
        "dataset": context.dataset,
        "region": context.region,
        "environment": context.environment,
        **{f"label {name}": context.labels.get(name, "") for name in labels},
    }
