"""Turn captured traffic into a sanitized, reviewable load test with a verdict for CI.

An import (`compiler/`) turns captures into a workload, a replay (`replay/`) turns that into a
result, and a gate (`analysis/`) turns that into a verdict. For example:

    imported = import_captures([Path("incident.har")], Path("checkout.yaml"))
    result = replay_workload(imported.workload, "https://staging.example")
    gate(result, policy_for(imported.workload)).verdict  # Such as "passed" or "failed".

The names here are the public API. Each is imported on first use, so that commands start quickly.
docs/architecture.md has the map of the packages behind them.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

from replaykit.version import __version__

if TYPE_CHECKING:
    from replaykit.analysis.capacity.model import Capacity
    from replaykit.analysis.gates.decision import Decision
    from replaykit.analysis.gates.gate import gate
    from replaykit.analysis.gates.policy import Policy
    from replaykit.analysis.gates.policy_file import load_policy, policy_for
    from replaykit.analysis.history.model import History
    from replaykit.analysis.history.review import load_history
    from replaykit.analysis.shrink.model import Shrink
    from replaykit.api import (
        bind_workload,
        find_capacity,
        init_workload,
        replay_workload,
        shrink_workload,
        try_import,
    )
    from replaykit.ci.initialize import Initialized
    from replaykit.compiler.pipeline import Imported, ImportOptions, import_captures
    from replaykit.errors import ExitCode, InputError
    from replaykit.importers.filters import Selection
    from replaykit.importers.options import ReadOptions
    from replaykit.merge.outcome import Merged
    from replaykit.replay.network import Tls
    from replaykit.replay.setup.bind import Coverage
    from replaykit.results.model import Result
    from replaykit.results.store import load_result
    from replaykit.trial.loop import Tried
    from replaykit.workload.load import load_workload
    from replaykit.workload.model import Burst, Load, Stage, Workload

__all__ = [
    "Burst",
    "Capacity",
    "Coverage",
    "Decision",
    "ExitCode",
    "History",
    "ImportOptions",
    "Imported",
    "Initialized",
    "InputError",
    "Load",
    "Merged",
    "Policy",
    "ReadOptions",
    "Result",
    "Selection",
    "Shrink",
    "Stage",
    "Tls",
    "Tried",
    "Workload",
    "__version__",
    "bind_workload",
    "find_capacity",
    "gate",
    "import_captures",
    "init_workload",
    "load_history",
    "load_policy",
    "load_result",
    "load_workload",
    "policy_for",
    "replay_workload",
    "shrink_workload",
    "try_import",
]

_HOMES = {
    "analysis.gates.decision": ("Decision",),
    "analysis.gates.gate": ("gate",),
    "analysis.gates.policy": ("Policy",),
    "analysis.gates.policy_file": ("load_policy", "policy_for"),
    "analysis.history.model": ("History",),
    "analysis.history.review": ("load_history",),
    "analysis.capacity.model": ("Capacity",),
    "analysis.shrink.model": ("Shrink",),
    "api": (
        "bind_workload",
        "find_capacity",
        "init_workload",
        "replay_workload",
        "shrink_workload",
        "try_import",
    ),
    "ci.initialize": ("Initialized",),
    "compiler.pipeline": ("Imported", "ImportOptions", "import_captures"),
    "errors": ("ExitCode", "InputError"),
    "importers.filters": ("Selection",),
    "importers.options": ("ReadOptions",),
    "merge.outcome": ("Merged",),
    "replay.network": ("Tls",),
    "replay.setup.bind": ("Coverage",),
    "results.model": ("Result",),
    "results.store": ("load_result",),
    "trial.loop": ("Tried",),
    "workload.load": ("load_workload",),
    "workload.model": ("Burst", "Load", "Stage", "Workload"),
}


def __getattr__(name: str) -> object:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{home}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
