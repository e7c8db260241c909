"""Everything that a run needs besides its workload, checked before any connection opens."""

from __future__ import annotations

import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Final, NamedTuple

from replaykit.errors import InputError
from replaykit.replay.inputs import gather_inputs
from replaykit.replay.network import Tls
from replaykit.replay.setup.demand import Demand
from replaykit.replay.setup.state import Bindings, SetupOutcome
from replaykit.replay.targets import Target
from replaykit.results.model import Context
from replaykit.workload.model import Load, Workload
from replaykit.workload.tables import data_path, read_records, read_seed
from replaykit.workload.template import Ref
from replaykit.workload.walk import body_files, fields

MAX_BODY_FILE_BYTES: Final = 256 << 20

SeedRows = Sequence[dict[str, object]]


class Shard(NamedTuple):
    """Shard `number` of `of` takes the sessions whose index leaves that remainder."""

    number: int
    of: int

    def share(self, total: int) -> int:
        return len(range(self.number, total, self.of))


WHOLE: Final = Shard(0, 1)


@dataclass(frozen=True, kw_only=True)
class Plan:
    """Build one with `make_plan`, and vary it with `dataclasses.replace`."""

    load: Load = field(default_factory=Load)  # Resolved: profile and overrides are in it.
    targets: Mapping[str, Target] = field(default_factory=dict)
    inputs: Mapping[str, str] = field(default_factory=dict, repr=False)
    accounts: Sequence[dict[str, object]] = field(default=(), repr=False)
    accounts_file: str = ""  # Its name, for messages.
    seeds: Mapping[str, SeedRows] = field(default_factory=dict, repr=False)
    files: Mapping[str, bytes] = field(default_factory=dict, repr=False)
    # How many values of each generator the cells of one timeline pass use.
    cell_ordinals: Mapping[str, int] = field(default_factory=dict)
    leaders: Mapping[int, int] = field(default_factory=dict, repr=False)  # See `Demand`.
    borrowed: Mapping[int, Sequence[tuple[int, str]]] = field(default_factory=dict, repr=False)
    tls: Tls = field(default_factory=Tls)
    random_seed: int = field(default_factory=lambda: secrets.randbits(32))
    traceparent: bool = False
    http_version: str | None = None  # Forces "1.1" or "2" on every HTTP step.
    http_versions: Mapping[str, str] = field(default_factory=dict)  # By service; a run settles it.
    debug: bool = False  # Drivers keep what was sent and what came, in `Probe.dialogue`.
    out: Path | None = None  # Where the series is written as it goes; None keeps it in memory.
    samples: bool = False  # Needs `out`.
    abort_on_errors: float | None = None  # A fraction of recent requests.
    rate_ceiling: float | None = None  # These two bound the load, whatever `load` leaves open.
    concurrency_ceiling: int | None = None
    telemetry: str | None = None
    cluster: str | None = None
    context: Context = field(default_factory=Context)  # What the user states; see `context.py`.
    checked_timeline: str = ""  # The digest of a timeline whose rows have all been checked.
    # What `set_up` works from, and what it leaves.
    setup: bool = True
    logins: tuple[str, ...] = ()  # Those that have to run.
    is_open_ended: bool = False  # Any number of sessions may run, whatever `load` says.
    is_repeat: bool = False  # An earlier run may have used up some of the bound records.
    demand: Demand | None = field(default=None, repr=False)
    record_files: Mapping[str, SeedRows] = field(default_factory=dict, repr=False)
    on_setup: Callable[[str], None] | None = None  # Is given a line of progress now and then.
    bindings: Bindings | None = field(default=None, repr=False)
    prepared: SetupOutcome | None = field(default=None, repr=False)

    def for_shards(self) -> Plan:
        """Without what only set-up needs."""
        return replace(self, demand=None, record_files={}, on_setup=None)


def make_plan(
    workload: Workload,
    load: Load,
    targets: Mapping[str, Target],
    variables: Mapping[str, str] | None = None,
    accounts: Path | None = None,
    *,
    setup: bool = True,
    bindings: Path | None = None,
) -> Plan:
    """Read the inputs and data files. `load` is from `resolve_load`, `targets` from
    `resolve_targets`."""
    demand = Demand(workload, several_accounts=accounts is not None)
    inputs = gather_inputs(workload, variables or {}, accounts, demand.refs(), setup)
    seeds = {name: read_seed(workload, name, load.dataset) for name in workload.seeds}
    refs = {ref for _, found in fields(workload) for ref in found.value.refs} | demand.refs()
    _check_seeds(workload, load, seeds, refs)
    with_files = [name for name, kind in workload.records.items() if kind.file and setup]
    plan = Plan(
        load=load,
        targets=targets,
        inputs=inputs.values,
        accounts=inputs.accounts,
        accounts_file=accounts.name if accounts else "",
        seeds=seeds,
        files={name: _read_body(data_path(workload, name)) for name in body_files(workload)},
        cell_ordinals=demand.ordinals,
        checked_timeline=demand.checked_timeline,
        leaders=demand.leaders,
        borrowed=demand.borrowed,
        setup=setup,
        logins=inputs.logins,
        demand=demand,
        record_files={name: read_records(workload, name) for name in with_files},
    )
    if bindings is None:
        return plan
    from replaykit.replay.setup.stored import load_bindings

    return replace(plan, bindings=load_bindings(workload, plan, bindings))


def _check_seeds(
    workload: Workload, load: Load, seeds: Mapping[str, SeedRows], refs: set[Ref]
) -> None:
    at_once = max(
        load.concurrency or 0, load.workers or 1, *(s.concurrency or 0 for s in load.stages or ())
    )
    for name, seed in workload.seeds.items():
        own = (ref.names for ref in refs if ref.source == "seed" and ref.names[0] == name)
        needed = max((int(names[2][1:]) + 1 for names in own if len(names) > 2), default=0)
        fix = f"add rows to {seed.file}"
        if seed.use == "exclusive" and at_once > needed:
            needed, fix = at_once, f"{fix}, or lower --concurrency and --workers"
        if len(seeds[name]) < needed:
            what = f"seed {name} has {len(seeds[name])} rows, and this run needs {needed}"
            raise InputError(what, workload.where(seed.line), fix)


def _read_body(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BODY_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read the body file: {error.strerror}", str(path)) from None
    if len(data) > MAX_BODY_FILE_BYTES:
        raise InputError(f"the body file is over {MAX_BODY_FILE_BYTES >> 20} MiB", str(path))
    return data
