"""The load, input, TLS and context options that every command which sends traffic shares.

@with_run_options(without=("iterations",))
def command(workload: Path, target: Targets, options: RunOptions) -> None:
    result = run(loaded, options.plan(loaded, target))
"""

from __future__ import annotations

import dataclasses
import functools
import inspect
import itertools
import re
import sys
import time
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_type_hints

from typer import Option

from replaykit.errors import InputError

if TYPE_CHECKING:
    from replaykit.replay.plan import Plan
    from replaykit.workload.model import Burst, Load, Stage, Workload

Command = Callable[..., None]
Targets = Annotated[
    list[str],
    Option(
        "--target",
        envvar="REPLAYKIT_TARGET",
        metavar="[SERVICE=]URL",
        help="Where traffic goes. Repeatable.",
    ),
]


def _option(metavar: str, help: str) -> Any:
    return Option(metavar=metavar, help=help, show_default=False)


def _flag(name: str, help: str) -> Any:
    return Option(name, help=help)


@dataclasses.dataclass(frozen=True)
class RunOptions:
    """Each field is a command-line option."""

    profile: Annotated[str | None, _option("NAME", "A set of load options in the workload.")] = None
    iterations: Annotated[int | None, _option("N", "Times to play all sessions (default 1).")] = (
        None
    )
    speed: Annotated[float | None, _option("X", "Divide captured delays by X; 0 drops them.")] = (
        None
    )
    rate: Annotated[float | None, _option("R", "Open loop: requests a second, in total.")] = None
    concurrency: Annotated[
        int | None, _option("C", "Sessions in flight at most; without --rate, a closed loop.")
    ] = None
    duration: Annotated[str | None, _option("TIME", "The measured window, such as 30s.")] = None
    warmup: Annotated[str | None, _option("TIME", "An unmeasured window before it.")] = None
    arrivals: Annotated[str | None, _option("KIND", "constant (default) or poisson.")] = None
    stage: Annotated[
        list[str] | None,
        _option("[ramp:]RATE:TIME", "Hold a rate, or ramp to it, for a time. Repeatable."),
    ] = None
    burst: Annotated[str | None, _option("N:TIME", "Also send N requests at once, this often.")] = (
        None
    )
    connections: Annotated[
        str | None,
        _option("MODE", "warm (default): sessions share them; cold: each opens its own."),
    ] = None
    http_version: Annotated[
        str | None, _option("1.1|2", "Force a version. Default: as captured, if it is offered.")
    ] = None
    workers: Annotated[int | None, _option("N", "Processes that share the load.")] = None
    cluster: Annotated[str | None, _option("ADDRESS", "Run on this Dask scheduler's workers.")] = (
        None
    )
    abort_on_errors: Annotated[
        str | None, _option("PERCENT", "Stop when more than this failed in the last 5 seconds.")
    ] = None
    var: Annotated[
        list[str] | None, _option("NAME=VALUE", "An input; also REPLAYKIT_VAR_NAME. Repeatable.")
    ] = None
    accounts: Annotated[
        Path | None, _option("FILE", "A CSV of test accounts, with a column for each input.")
    ] = None
    no_setup: Annotated[
        bool, _flag("--no-setup", "Log no account in, and list none of the target's records.")
    ] = False
    bindings: Annotated[
        Path | None, _option("FILE", "Use the records that `replaykit bind` found.")
    ] = None
    dataset: Annotated[str | None, _option("NAME", "A named set of seed files.")] = None
    random_seed: Annotated[
        int | None, _option("N", "Repeat pauses, arrivals and values that are not unique.")
    ] = None
    host: Annotated[
        list[str] | None,
        _option("[SERVICE=]NAME", "Host header and TLS name, if not the target's."),
    ] = None
    sni: Annotated[list[str] | None, _option("[SERVICE=]NAME", "TLS name, if not the host.")] = None
    ca: Annotated[Path | None, _option("FILE", "Trust these certificates only (PEM).")] = None
    cert: Annotated[Path | None, _option("FILE", "A client certificate (PEM).")] = None
    key: Annotated[Path | None, _option("FILE", "Its key, if that is a file of its own.")] = None
    insecure: Annotated[bool, _flag("--insecure", "Do not check certificates.")] = False
    allow_captured_host: Annotated[
        bool, _flag("--allow-captured-host", "Allow the host that the traffic was captured from.")
    ] = False
    traceparent: Annotated[
        bool, _flag("--traceparent", "Start a trace with each request; keep slow and failed ids.")
    ] = False
    telemetry: Annotated[
        str | None, _option("URL", "Sample the target's Prometheus endpoint during the run.")
    ] = None
    region: Annotated[
        str | None, _option("NAME", "Label the run; on a cluster, use workers with that label.")
    ] = None
    commit: Annotated[str | None, _option("SHA", "The commit under test (default: CI's).")] = None
    environment: Annotated[str | None, _option("NAME", "The class of environment.")] = None
    deployment: Annotated[str | None, _option("ID", "The deployment under test.")] = None
    label: Annotated[
        list[str] | None, _option("NAME=VALUE", "Any other fact about the run. Repeatable.")
    ] = None

    def overrides(self) -> Load:
        from replaykit.workload.model import Load

        return Load(
            iterations=self.iterations,
            speed=self.speed,
            rate=self.rate,
            concurrency=self.concurrency,
            duration=None if self.duration is None else seconds(self.duration, "--duration"),
            warmup=None if self.warmup is None else seconds(self.warmup, "--warmup"),
            workers=self.workers,
            arrivals=self.arrivals and self.arrivals.lower(),
            stages=tuple(map(_stage, self.stage)) if self.stage else None,
            burst=None if self.burst is None else _burst(self.burst),
            connections=self.connections and self.connections.lower(),
            region=self.region or None,
            dataset=self.dataset or None,
        )

    def plan(self, workload: Workload, targets: Sequence[str]) -> Plan:
        """Check everything and read the data files. Set `out` on the plan to store the series."""
        from replaykit.replay.network import Tls
        from replaykit.replay.plan import make_plan
        from replaykit.replay.targets import resolve_targets
        from replaykit.results.model import Context
        from replaykit.workload.options import resolve_load

        if self.key and not self.cert:
            raise InputError("--key needs --cert", fix="add the client certificate")
        if self.http_version not in (None, "1.1", "2"):
            raise InputError("--http-version takes 1.1 or 2", fix="leave it out to use either")
        load = resolve_load(workload, self.profile, self.overrides())
        found = resolve_targets(
            workload, targets, self.host or (), self.sni or (), self.allow_captured_host
        )
        variables, setup = _pairs(self.var, "--var"), not self.no_setup
        plan = make_plan(
            workload, load, found, variables, self.accounts, setup=setup, bindings=self.bindings
        )
        abort = self.abort_on_errors
        return dataclasses.replace(
            plan,
            tls=Tls(self.ca, self.cert, self.key, self.insecure),
            random_seed=plan.random_seed if self.random_seed is None else self.random_seed % 2**63,
            traceparent=self.traceparent,
            http_version=self.http_version,
            abort_on_errors=None if abort is None else _fraction(abort, "--abort-on-errors"),
            telemetry=self.telemetry,
            cluster=self.cluster,
            on_setup=lambda line: print(f"set-up: {line}", file=sys.stderr),
            context=Context(
                profile=self.profile or "",
                commit=self.commit or "",
                environment=self.environment or "",
                deployment=self.deployment or "",
                labels=_pairs(self.label, "--label"),
            ),
        )


def with_run_options(without: Collection[str] = ()) -> Callable[[Command], Command]:
    """Turn a command's `options: RunOptions` parameter into one option for each field.

    A field that the command has a parameter of its own for is left out, as are those `without`.
    """

    def decorate(command: Command) -> Command:
        own = dict(inspect.signature(command, eval_str=True).parameters)
        del own["options"]
        hints = get_type_hints(RunOptions, include_extras=True)
        shared = [
            inspect.Parameter(
                f.name, inspect.Parameter.KEYWORD_ONLY, default=f.default, annotation=hints[f.name]
            )
            for f in dataclasses.fields(RunOptions)
            if f.name not in own and f.name not in without
        ]

        @functools.wraps(command)
        def expanded(**arguments: Any) -> None:
            options = RunOptions(**{option.name: arguments.pop(option.name) for option in shared})
            command(**arguments, options=options)

        parameters = [*own.values(), *shared]
        expanded.__dict__["__signature__"] = inspect.Signature(parameters)
        expanded.__annotations__ = {option.name: option.annotation for option in parameters}
        return expanded

    return decorate


def new_results_folder(name: str) -> Path:
    """A folder under ./replaykit-results that does not exist yet."""
    stem = f"{re.sub(r'[^A-Za-z0-9_-]+', '-', name)[:60]}-{time.strftime('%Y%m%d-%H%M%S')}"
    names = (f"{stem}-{number}" if number > 1 else stem for number in itertools.count(1))
    return next(path for name in names if not (path := Path("replaykit-results", name)).exists())


def seconds(text: str, option: str) -> float:
    """A duration; a bare number is seconds."""
    from replaykit.workload.units import parse_duration

    try:
        return parse_duration(f"{text}s" if re.fullmatch(r"[\d.]+", text) else text)
    except ValueError as error:
        raise InputError(f"{option} is not a duration", fix=str(error)) from None


def _fraction(text: str, option: str) -> float:
    from replaykit.workload.units import parse_percent

    try:
        fraction = parse_percent(text)
    except ValueError as error:
        raise InputError(f"{option} is not a percentage", fix=str(error)) from None
    if fraction >= 1:
        raise InputError(f"{option} must be under 100%", fix="write it like 20%")
    return fraction


def _pairs(values: Sequence[str] | None, option: str) -> dict[str, str]:
    pairs = [value.partition("=") for value in values or ()]
    if not all(name and equals for name, equals, _ in pairs):
        raise InputError(f"{option} takes NAME=VALUE", fix=f"write it like {option} tier=large")
    return {name: value for name, _, value in pairs}


def _stage(text: str) -> Stage:
    from replaykit.workload.model import Stage

    found = re.fullmatch(r"(ramp:)?(\d{1,9}(?:\.\d+)?):(.+)", text)
    if not found or not (duration := seconds(found[3], "--stage")):
        raise InputError("--stage takes [ramp:]RATE:TIME", fix="write it like ramp:200:30s")
    return Stage(rate=float(found[2]), duration=duration, ramp=bool(found[1]))


def _burst(text: str) -> Burst:
    from replaykit.workload.model import Burst

    found = re.fullmatch(r"([1-9]\d{0,8}):(.+)", text)
    if not found or not (every := seconds(found[2], "--burst")):
        raise InputError("--burst takes N:TIME", fix="write it like 50:10s")
    return Burst(size=int(found[1]), every=every)
