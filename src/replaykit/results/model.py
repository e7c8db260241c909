"""What a run measured. `Result`, at the end, holds all the rest.

No field holds a secret or a payload. Every field has a default, so that older files still open.

A request is *as meant* if it went out with everything that the workload asks for. One that lacked
a record, a login or a body says nothing about the target, so it is counted apart.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Final

from replaykit.results.histogram import Histogram
from replaykit.traffic.profile import CaptureProfile, Skew

TICK_S: Final = 0.1


class Phase(StrEnum):
    """Keys of `Stats.phases`. A phase that never happened is absent."""

    RESPONSE = "response"  # From the send to the end of the reply.
    LAG = "lag"  # How late the generator woke for a scheduled send: its own fault.
    SLOT_WAIT = "slot_wait"  # Held back by the concurrency cap; part of the latency.
    ORDER_WAIT = "order_wait"  # A timeline row held back by an earlier one; not in the latency.
    POLL = "poll"  # The latency of each further poll of a step with `until`; not in `sent`.
    UNTIL_DONE = "until_done"  # From when such a step was due until its work was done.
    DNS = "dns"
    CONNECT = "connect"
    TLS = "tls"
    FIRST_BYTE = "first_byte"
    DOWNLOAD = "download"


class Invalid(StrEnum):
    """Why a run says nothing about the target."""

    TARGET_UNREACHABLE = "target_unreachable"
    CREDENTIALS_REFUSED = "credentials_refused"
    TARGET_UNSUITABLE = "target_unsuitable"  # It works, but replay cannot drive one of its kind.
    GENERATOR_SATURATED = "generator_saturated"
    GENERATOR_LATE = "generator_late"
    GENERATOR_RESOURCES = "generator_resources"  # Out of file descriptors, ports or memory.
    MACHINE_BUSY = "machine_busy"  # The generator had little to do, and got no core to do it on.
    LOAD_NOT_SENT = "load_not_sent"  # Fewer requests than were asked for; their times hold.
    WORKER_LOST = "worker_lost"


class Symptom(StrEnum):
    """What a reply shows that its status does not."""

    SENT_AWAY = "sent_away"  # A redirect, as to a login page, in place of the content.
    OTHER_NODE = "other_node"  # A node of a Redis Cluster does not hold the key.
    SHOWN_AGAIN = "shown_again"  # A 2xx that refuses: the form again, or GraphQL errors.


class Cause(StrEnum):
    """What the workload lacked, so that a request could not be as it was meant."""

    NO_RECORD = "no_record"
    NO_CREDENTIALS = "no_credentials"
    NO_BODY = "no_body"


@dataclass
class Reason:
    code: str = ""  # An `Invalid`, a `Cause`, or a code of the gate's own.
    message: str = ""


@dataclass
class Replies:
    """The 2xx replies, estimated from a sample. These histograms count bytes, not milliseconds."""

    sizes: Histogram = field(default_factory=Histogram)  # Decompressed.
    sizes_as_sent: Histogram = field(default_factory=Histogram)
    json: int = 0  # Replies whose body is JSON.
    empty: int = 0  # JSON replies whose lists are all empty.


@dataclass
class Stats:
    """One step, or all of them. `latency` runs from the due time and includes failed requests."""

    sent: int = 0  # Attempted, whether or not a connection opened.
    failed: int = 0
    skipped: int = 0  # Not attempted, since an earlier step of the session failed.
    not_as_meant: int = 0  # Refused or not sent for a `Cause`, and in none of the other figures.
    resent: int = 0  # Sent again because a reused connection closed. `sent` counts it once.
    bytes_sent: int = 0
    bytes_received: int = 0
    connects: int = 0
    latency: Histogram = field(default_factory=Histogram)
    phases: dict[str, Histogram] = field(default_factory=dict)
    statuses: dict[str, int] = field(default_factory=dict)  # Such as {"200": 98, "429": 2}.
    server_timing: dict[str, Histogram] = field(default_factory=dict)
    replies: Replies = field(default_factory=Replies)

    @property
    def error_rate(self) -> float:
        return self.failed / (self.sent or 1)

    def phase(self, name: Phase) -> Histogram:
        return self.phases.get(name) or Histogram()


@dataclass
class Failure:
    """Failed requests that are alike. `expected` and `got` are safe to print."""

    step: str = ""
    service: str = ""
    # connect_error, tls_error, timeout, protocol_error, expect_mismatch, capture_missing,
    # bad_value (the request could not be built) or generator_error.
    kind: str = ""
    # request, dns, connect, tls, first_byte, download, until, expect or capture.
    phase: str = ""
    status: int = 0  # 0 when no reply came.
    expected: str = ""
    got: str = ""
    count: int = 1
    first_at_s: float = 0.0
    lacked: str = ""  # A `Cause`, if the requests were not quite those of the capture.
    changed: str = ""  # If the step was mostly refused: the fields that import changed in it.
    symptom: str = ""  # A `Symptom`, if the reply had one.

    @property
    def status_family(self) -> str:
        return f"{self.status // 100}xx" if self.status >= 100 else "none"


@dataclass
class Shortfall:
    """Requests of one step that were not as meant, all because the same thing was missing."""

    step: str = ""
    cause: str = ""  # A `Cause`.
    kind: str = ""  # The kind of record that the target lacks.
    follows: bool = False  # They lacked nothing themselves, but depended on a request that did.
    status: int = 0  # With which the target refused them; 0 if they were not sent.
    count: int = 0


@dataclass
class Trace:
    """A slow or failed request, with the id by which the target's own tracing finds it."""

    trace_id: str = ""
    step: str = ""
    at_s: float = 0.0
    latency_ms: float = 0.0
    failed: bool = False


@dataclass
class Sessions:
    started: int = 0
    failed: int = 0
    unfinished: int = 0  # Still running when the run ended.


@dataclass
class Stall:
    """A time in which requests were waiting and the target answered none."""

    at_s: float = 0.0
    length_s: float = 0.0
    lost_s: float = 0.0  # Its length within the window, times the share of sessions waiting.
    timed_out: bool = False


@dataclass
class StepOverlap:
    """How often a step's requests were slow with another step in flight, and without it."""

    step: str = ""
    other_step: str = ""
    at_least: int = 1  # How many requests of the other step count as in flight.
    requests_with: int = 0  # "With" and "without" the other step in flight.
    slow_with: int = 0
    requests_without: int = 0
    slow_without: int = 0
    usual_ms: float = 0.0  # The typical latency of the step.
    slow_ms: float = 0.0  # The typical latency of its slow requests.


@dataclass
class Window:
    """The requests that were due in one part of a run. Steps are named `chain.step`."""

    duration_s: float = 0.0
    total: Stats = field(default_factory=Stats)
    steps: dict[str, Stats] = field(default_factory=dict)
    sessions: Sessions = field(default_factory=Sessions)
    failures: list[Failure] = field(default_factory=list)  # Earliest first.
    traces: list[Trace] = field(default_factory=list)  # The slowest, and some failed ones.
    shortfalls: list[Shortfall] = field(default_factory=list)  # Commonest first.
    skew: dict[str, Skew] = field(default_factory=dict)  # Of the requests as meant, by record kind.
    not_sent: int = 0  # Requests that were asked for, and given up when the run had to end.
    overrun_s: float = 0.0  # How much of `duration_s` is beyond the duration that was asked for.
    # Only for loads in which waiting for a reply holds back later requests, as in a closed loop.
    stalls: list[Stall] = field(default_factory=list)
    held_by_ceiling: int = 0  # Requests that waited so as not to exceed the highest rate allowed.

    @property
    def rate(self) -> float:
        """Requests a second."""
        return self.total.sent / self.duration_s if self.duration_s else 0.0

    def errors_by(self, attribute: str) -> dict[str, int]:
        """Failed requests by service, step, kind, phase or status_family."""
        counts: Counter[str] = Counter()
        for failure in self.failures:
            counts[getattr(failure, attribute)] += failure.count
        return dict(counts.most_common())


@dataclass(slots=True)
class Point:
    """The requests that ended in one slice of time. Latencies are 0 when `requests` is."""

    at_s: float = 0.0  # Start of the slice, from the start of the run, warm-up included.
    requests: int = 0
    failed: int = 0
    mean_ms: float = 0.0
    p50_ms: float = 0.0
    p95_ms: float = 0.0
    p99_ms: float = 0.0
    max_ms: float = 0.0


@dataclass(slots=True)
class Tick(Point):
    """100 ms of the whole run. Ticks follow one another with no gaps, empty ones included."""

    throttled: int = 0  # Replies with status 429.
    connects: int = 0
    connect_mean_ms: float = 0.0  # DNS, connect and TLS together.
    connect_max_ms: float = 0.0
    in_flight: int = 0  # Requests, sampled once in the tick.
    lag_max_ms: float = 0.0  # The generator's worst lateness, its own heartbeat included.
    bytes_received: int = 0


@dataclass
class StepSeries:
    """Each step over time, in at most 64 slices. Empty slices are left out."""

    interval_s: float = 1.0
    steps: dict[str, list[Point]] = field(default_factory=dict)


@dataclass
class GeneratorSample:
    at_s: float = 0.0
    cpu: float = 0.0  # Of the busiest worker; 1.0 is one core.
    memory_mb: float = 0.0  # This and the fields below are totals of all workers.
    sent_bytes_per_s: float = 0.0
    received_bytes_per_s: float = 0.0
    sessions: int = 0


@dataclass
class Generator:
    """The load generator's own health. Its schedule lag is the phase `lag`."""

    workers: int = 1
    scheduled: bool = False  # Whether any request had a due time to be late for.
    cpu_s: float = 0.0
    peak_memory_mb: float = 0.0  # Each peak is the sum of the workers' own.
    peak_in_flight: int = 0
    peak_sessions: int = 0
    crowded_out: bool = False  # When it was late, other processes had the cores.
    samples: list[GeneratorSample] = field(default_factory=list)


@dataclass
class Metric:
    """One series of the target's Prometheus endpoint, with values as they were scraped."""

    name: str = ""  # With its labels: pool_in_use{pool="db"}.
    kind: str = "gauge"  # Or counter.
    points: list[tuple[float, float]] = field(default_factory=list)  # (at_s, value)


@dataclass
class Context:
    """What ran, where and how; "" where unknown."""

    run_id: str = ""
    started_at: str = ""  # ISO 8601 in UTC; the moment that every `at_s` counts from.
    workload: str = ""
    workload_digest: str = ""
    profile: str = ""
    load: dict[str, Any] = field(default_factory=dict)  # The options in force, warm-up included.
    connections: str = "warm"  # Or cold.
    dataset: str = ""
    targets: dict[str, str] = field(default_factory=dict)  # By service, with no credentials.
    commit: str = ""
    branch: str = ""
    environment: str = ""
    region: str = ""
    deployment: str = ""
    runner: str = ""
    ci_url: str = ""
    versions: dict[str, str] = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)


@dataclass
class KindCoverage:
    """How many of the workload's records of one kind set-up found on the target."""

    wanted: int = 0
    bound: int = 0  # Includes the reused ones.
    reused: int = 0  # Bound to a record of the target that another is bound to as well.
    uses: int = 0  # How often the workload names one of the wanted records.
    bound_uses: int = 0  # How often it names one of the bound records.


@dataclass
class Setup:
    """What was done before the load, as counts. With no set-up, everything is 0."""

    accounts: int = 0
    people: int = 0
    requests: int = 0
    seconds: float = 0.0
    kinds: dict[str, KindCoverage] = field(default_factory=dict)


@dataclass
class Result:
    """What one run measured, as counts and histograms. `measured` leaves out the warm-up."""

    verdict: str = "unjudged"  # Set by whoever applies the gate.
    invalid: list[Reason] = field(default_factory=list)
    stopped: str = ""  # Why it ended early: interrupted, aborted, unreachable or worker_lost.
    warnings: list[str] = field(default_factory=list)
    context: Context = field(default_factory=Context)
    measured: Window = field(default_factory=Window)
    warmup: Window = field(default_factory=Window)  # Empty, with no duration, if there was none.
    generator: Generator = field(default_factory=Generator)
    # Newer fields are keyword-only, so that the released ones keep their positions.
    setup: Setup = field(default_factory=Setup, kw_only=True)
    capture: CaptureProfile = field(default_factory=CaptureProfile, kw_only=True)
    target_metrics: list[Metric] = field(default_factory=list)
    step_series: StepSeries = field(default_factory=StepSeries)
    # `beside` has the pairs of steps in which one slows the other most.
    beside: list[StepOverlap] = field(default_factory=list, kw_only=True)
    # Stored beside result.json, and read from there on first use.
    series: Sequence[Tick] = field(default_factory=list, metadata={"stored": False}, repr=False)

    @property
    def valid(self) -> bool:
        return not self.invalid

    @property
    def interrupted(self) -> bool:
        return self.stopped == "interrupted"
