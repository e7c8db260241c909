"""A loaded workload: frozen, picklable data that remembers its lines.

Durations are seconds and percentages are fractions. What a step sends and expects is its
`action`, whose class is in that protocol's module under `steps/`.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from replaykit.fields.node import Number
from replaykit.workload.template import Template

FORMAT_VERSION = 2
FAILURE_KINDS = (
    "connect_error", "tls_error", "timeout", "protocol_error", "expect_mismatch", "capture_missing",
)  # fmt: skip
# Marks a field that changes nothing that is sent or expected, and so stays out of the digest.
_ASIDE = {"digest": False}


@dataclass(frozen=True, kw_only=True)
class Located:
    line: int = field(default=0, compare=False, repr=False)


@dataclass(frozen=True)
class JsonObject:
    members: tuple[tuple[Template, Json], ...]


# Every string is a Template and every number a Number; a tuple is an array.
Json: TypeAlias = "Template | Number | bool | JsonObject | tuple[Json, ...] | None"
Pairs: TypeAlias = tuple[tuple[Template, Template], ...]
# A value of None removes the header that an earlier layer set.
Headers: TypeAlias = tuple[tuple[Template, Template | None], ...]


class Field(NamedTuple):
    """One value in a workload. `value.line` is its line."""

    place: str  # path, query, header, cookie, json, form, text, expect, derive...
    name: str  # the header's or parameter's name, or a JSON path such as `items[].sku`
    value: Template
    is_name: bool = False  # the value is the name itself: a JSON key, a header's name


@dataclass(frozen=True, kw_only=True)
class Stage(Located):
    """Holds `rate` or `concurrency`; with `ramp`, moves to it evenly from the stage before."""

    duration: float
    rate: float | None = None
    concurrency: int | None = None
    ramp: bool = False


@dataclass(frozen=True, kw_only=True)
class Burst(Located):
    """`size` arrivals at once, repeated after `every` seconds."""

    size: int
    every: float


@dataclass(frozen=True, kw_only=True)
class Load(Located):
    """Load options; None means not set."""

    iterations: int | None = None
    speed: float | None = None
    rate: float | None = None
    concurrency: int | None = None
    duration: float | None = None
    warmup: float | None = None
    workers: int | None = None
    arrivals: str | None = None  # constant | poisson
    stages: tuple[Stage, ...] | None = None
    burst: Burst | None = None
    connections: str | None = None  # warm | cold
    region: str | None = None
    dataset: str | None = None


@dataclass(frozen=True, kw_only=True)
class Bound(Located):
    """What an override may be. With nothing set, anything."""

    min: float | None = None
    max: float | None = None
    choices: tuple[str | float, ...] | None = None


@dataclass(frozen=True, kw_only=True)
class Service(Located):
    protocol: str
    captured_from: str | None = field(default=None, metadata=_ASIDE)
    captured_hosts: str = field(default="", metadata=_ASIDE)  # See `captured_hosts.py`.
    allow: tuple[str, ...] | None = field(default=None, metadata=_ASIDE)  # None allows any target

    def sent(self) -> Iterator[Field]:
        """Every value that it sends on behalf of its steps."""
        return iter(())


@dataclass(frozen=True, kw_only=True)
class Input(Located):
    also: str | None = field(default=None, metadata=_ASIDE)  # A second name to give it under.
    secret: bool = field(default=False, metadata=_ASIDE)
    about: str = field(default="", metadata=_ASIDE)
    optional: bool = field(default=False, metadata=_ASIDE)  # Empty unless it is given.


@dataclass(frozen=True, kw_only=True)
class Seed(Located):
    file: str
    columns: Mapping[str, str]  # name: string | int | number | bool
    use: str  # shared | exclusive


@dataclass(frozen=True, kw_only=True)
class Gen(Located):
    kind: str
    unique: str  # across_runs | in_run | never
    scope: str = "session"  # or pass
    like: str | None = None
    domain: str | None = None
    min: int | None = None
    max: int | None = None
    size: int | None = None
    format: str = "text"


@dataclass(frozen=True, kw_only=True)
class Now(Located):
    format: str
    offset: float = 0.0
    anchor: str = "use"  # or pass


@dataclass(frozen=True, kw_only=True)
class Derive(Located):
    template: Template  # `from` in the file
    apply: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Failure(Located):
    when: tuple[str, ...] = FAILURE_KINDS
    timeout: float = 30.0
    then: str = "stop_session"  # or continue


@dataclass(frozen=True, kw_only=True)
class Timeline(Located):
    file: str = field(metadata=_ASIDE)
    sha256: str
    rows: int
    sessions: int
    length: float
    peak: str | None = field(default=None, metadata=_ASIDE)


@dataclass(frozen=True, kw_only=True)
class Slot(Located):
    type: str  # string | int | number | bool | json
    optional: bool = False
    sources: tuple[str, ...] = field(default=(), metadata=_ASIDE)  # `from` in the file
    shares: Mapping[str, float] = field(default_factory=dict, metadata=_ASIDE)  # by source


class Think(NamedTuple):
    """A pause, uniform between two bounds."""

    low: float = 0.0
    high: float = 0.0


@dataclass(frozen=True, kw_only=True)
class Extraction(Located):
    """What every protocol's captures share."""

    secret: bool = field(default=False, metadata=_ASIDE)
    optional: bool = False  # Finding nothing does not fail the step.

    def describe(self) -> str:
        """Where in the reply the value comes from."""
        raise NotImplementedError

    def templates(self) -> Iterator[Template]:
        """The conditions that choose among several matches."""
        return iter(())


@dataclass(frozen=True, kw_only=True)
class Action(Located):
    """What one step sends, expects and captures. Each protocol has a subclass.

    A subclass must write `summary`, `sent` and `expectations`.
    """

    capture: Mapping[str, Extraction] = field(default_factory=dict)

    def summary(self) -> str:
        """One line: `GET /api/orders/<<got.order.id>>`."""
        raise NotImplementedError

    def counts_as(self) -> tuple[str, str]:
        """(`methods`, an HTTP method) or (`messages`, a protocol), for `inspect`.

        An empty protocol stands for that of its service.
        """
        return "messages", ""

    def message_count(self, times: int) -> int:
        """The requests or messages that go out when the step is performed this often."""
        return times

    def sent(self) -> Iterator[Field]:
        """Every value that is sent."""
        raise NotImplementedError

    def inherited(self, service: Service, chain: Chain) -> Iterator[Field]:
        """The values of its service and its chain that it also sends."""
        return service.sent()

    def expected(self) -> Iterator[Field]:
        """Every value that a reply is compared with."""
        return iter(())

    def expectations(self) -> list[str]:
        """What a reply must be like, a phrase each."""
        raise NotImplementedError

    def files(self) -> tuple[str, ...]:
        """The data files that it sends."""
        return ()

    def caveats(self) -> Iterator[tuple[str, str]]:
        """(what, fix) for each way in which it differs from the capture."""
        return iter(())

    def check(self, service: Service, in_timeline: bool) -> None:
        """Raise `Mistake` if it does not suit its service or its kind of chain."""


@dataclass(frozen=True, kw_only=True)
class Pages(Located):
    """How a list goes on. Set-up learns from the target whatever is left out."""

    param: str | None = None
    source: Extraction | None = None  # `from` in the file


@dataclass(frozen=True, kw_only=True)
class Until(Located):
    """What a step waits for, by sending its request again. All the conditions must hold."""

    every: float
    within: float
    status: tuple[int, ...] = ()
    json: Mapping[str, Json] = field(default_factory=dict)
    has: tuple[str, ...] = ()
    contains: tuple[Template, ...] = ()
    meanwhile: tuple[int, ...] = ()

    def describe(self) -> str:
        statuses = ["status " + " or ".join(map(str, self.status))] if self.status else []
        values = (
            f"{path} {str(value).lower() if isinstance(value, bool) else value}"
            for path, value in self.json.items()
        )
        texts = (f"a body with {text}" for text in self.contains)
        return " and ".join([*statuses, *values, *self.has, *texts])


@dataclass(frozen=True, kw_only=True)
class Step(Located):
    id: str
    service: str  # its own, or else its chain's
    action: Action
    key: str = field(default="http", metadata=_ASIDE)  # that marks its kind in the file
    protocols: tuple[str, ...] = field(default=(), metadata=_ASIDE)  # that its kind can be sent to
    notes: tuple[str, ...] = field(default=(), metadata=_ASIDE)
    share: float | None = field(default=None, metadata=_ASIDE)
    count: int | None = field(default=None, metadata=_ASIDE)
    think: Think = field(default_factory=Think)
    row: Mapping[str, Slot] = field(default_factory=dict)
    until: Until | None = None
    pages: Pages | None = None  # only in a kind's lists
    read_only: bool = False  # a POST that set-up may send


@dataclass(frozen=True, kw_only=True)
class Parallel(Located):
    """Steps that start together after `think`; a member's own `think` delays that member."""

    steps: tuple[Step, ...]
    think: Think = field(default_factory=Think)


@dataclass(frozen=True, kw_only=True)
class Chain(Located):
    name: str
    items: tuple[Step | Parallel, ...]  # `steps` in the file
    service: str | None = None
    weight: int = 1  # sessions of this chain in one iteration
    start: float = 0.0
    user: int | None = None
    headers: Headers = ()
    cookies: Pairs = ()
    order: str | None = None  # or timeline
    row: Mapping[str, Slot] = field(default_factory=dict, metadata=_ASIDE)  # Its steps' slots too.
    login: tuple[str, ...] = ()  # its sessions begin logged in, with these logins' cookies
    own_login: bool = False  # each session spends its credential, and so logs in by itself

    @property
    def steps(self) -> tuple[Step, ...]:
        """Every step, with parallel groups flattened."""
        return tuple(
            step
            for item in self.items
            for step in (item.steps if isinstance(item, Parallel) else (item,))
        )


@dataclass(frozen=True, kw_only=True)
class Login(Located):
    """How an account logs in before the load."""

    steps: tuple[Step, ...]
    gives: Mapping[str, Template] = field(default_factory=dict)  # by input
    service: str | None = None
    lasts: float | None = None

    @property
    def credential(self) -> str | None:
        """The input whose value, if the user gives it, takes this login's place."""
        return next(iter(self.gives), None)


@dataclass(frozen=True, kw_only=True)
class RecordKind(Located):
    """Things that existed before the capture, and how to find the target's own."""

    keys: Mapping[str, str]  # name: string | int | number | secret
    count: int | None = field(default=None, metadata=_ASIDE)
    service: str | None = None
    login: tuple[str, ...] = ()
    of: str | None = None  # or account
    parent: str | None = None  # `in` in the file
    search: str | None = None  # whole | words
    lists: tuple[Step, ...] = ()
    reads: tuple[Step, ...] = ()
    made_by: str | None = field(default=None, metadata=_ASIDE)
    file: str | None = None
    reuse: bool = False
    stand_ins: Mapping[str, str] = field(default_factory=dict)  # by KEY.nORDINAL

    def is_secret(self, key: str) -> bool:
        extractions = (step.action.capture.get(key) for step in (*self.lists, *self.reads))
        return self.keys[key] == "secret" or any(each and each.secret for each in extractions)


@dataclass(frozen=True, kw_only=True)
class Workload(Located):
    """A loaded and checked workload file: what to send, to which services, and what to expect."""

    path: Path = field(compare=False)
    name: str = field(metadata=_ASIDE)
    services: Mapping[str, Service]
    chains: tuple[Chain, ...]
    version: int = field(default=FORMAT_VERSION, metadata=_ASIDE)
    digest: str = field(default="", metadata=_ASIDE)  # SHA-256 of what is sent and expected
    source: Mapping[str, Any] = field(default_factory=dict, metadata=_ASIDE)
    load: Load = field(default_factory=Load, metadata=_ASIDE)
    profiles: Mapping[str, Load] = field(default_factory=dict, metadata=_ASIDE)
    # None locks nothing.
    overridable: Mapping[str, Bound] | None = field(default=None, metadata=_ASIDE)
    inputs: Mapping[str, Input] = field(default_factory=dict)
    seeds: Mapping[str, Seed] = field(default_factory=dict)
    datasets: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    gens: Mapping[str, Gen] = field(default_factory=dict)
    nows: Mapping[str, Now] = field(default_factory=dict)
    derives: Mapping[str, Derive] = field(default_factory=dict)
    failure: Failure = field(default_factory=Failure)
    # Plain dicts, lists and scalars. `gate_lines[("latency", "a.b")]` is that key's line.
    gate: Mapping[str, Any] | None = field(default=None, metadata=_ASIDE)
    gate_lines: Mapping[tuple[str | int, ...], int] = field(default_factory=dict, compare=False)
    timeline: Timeline | None = None
    logins: Mapping[str, Login] = field(default_factory=dict)
    records: Mapping[str, RecordKind] = field(default_factory=dict)
    bind: bool = True  # False: a run lists no records by itself.

    def steps(self) -> Iterator[tuple[Chain, Step]]:
        return ((chain, step) for chain in self.chains for step in chain.steps)

    def setup_chains(self) -> Iterator[Chain]:
        """The steps of set-up, as chains named `logins.NAME` and `records.KIND`."""
        for name, login in self.logins.items():
            yield Chain(line=login.line, name=f"logins.{name}", items=login.steps)
        for name, kind in self.records.items():
            yield Chain(line=kind.line, name=f"records.{name}", items=kind.lists + kind.reads)

    def ancestors(self, kind: str) -> list[str]:
        """The kinds that one lies inside, outermost first."""
        parent = self.records[kind].parent
        return [*self.ancestors(parent), parent] if parent else []

    def where(self, line: int) -> str:
        return f"{self.path}:{line}" if line else str(self.path)
