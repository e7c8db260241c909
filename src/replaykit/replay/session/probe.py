"""What a driver reports about one step: its times and sizes, or why it failed."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Final, NamedTuple

import msgspec

NOT_AS_MEANT: Final = "not_as_meant"  # A kind of `StepFailed` that is not the target's failure.
MAX_SAMPLED_BYTES: Final = 64 << 10


class Lack(NamedTuple):
    """What kept a request from being the captured one."""

    cause: str  # A `results.model.Cause`.
    kind: str = ""  # Of the record.
    follows: bool = False  # It was an earlier request that lacked it.

    def __str__(self) -> str:
        return self.cause.replace("_", " ") + (f" of kind {self.kind}" if self.kind else "")


class Dial(NamedTuple):
    """Opening one connection, in seconds. A phase that did not happen is 0."""

    began: float
    dns: float
    connect: float
    tls: float


@dataclass(slots=True)
class Polls:
    """How a step with `until` went. Its probe holds the times of one poll."""

    due: float = 0.0  # Of that poll; 0 if it was the first.
    others: list[float] = field(default_factory=list)  # The latency of each of the rest.
    done_at: float = 0.0  # When a reply said that the work was done.
    is_cut_short: bool = False  # The run ended first.


class Probe(msgspec.Struct, eq=False, gc=False):
    """A driver sets what it knows. Times come from `clock.now`; unset ones are filled in."""

    sent: float = 0.0  # Just before the first byte is written.
    held: float = 0.0  # Seconds before `sent`, for which it waited to be written with others.
    first_byte: float = 0.0
    done: float = 0.0
    status: int = 0  # The HTTP status; 0 in other protocols.
    unanswered: bool = False  # A long poll that was left as planned; it has no latency.
    bytes_sent: int = 0
    bytes_received: int = 0
    dial: Dial | None = None  # Set by the dialer.
    waited_to_connect: float = 0.0  # Seconds, on a connection that closed or was still opening.
    resent: bool = False  # A reused connection closed with no reply, so it went once more.
    server_timing: bytes = b""  # The value of the Server-Timing header.
    trace_id: str = ""
    unbound: str = ""  # The kind of a record that the target lacks, whose stand-in was sent.
    lack: Lack | None = None  # Set by the executor, and only if the request went wrong.
    stands_for: int = 0  # If not 0, the reply is in the sample, and a driver sets `sampled`.
    sampled: tuple[bytes, bytes] | None = None  # Its head, and its body up to MAX_SAMPLED_BYTES.
    polls: Polls | None = None
    dialogue: tuple[bytes, bytes] | None = None  # What was sent and what came; only for --debug.

    __repr__ = object.__repr__  # A struct's own would show the dialogue.

    def note_resend(self, moment: float) -> None:
        """The first try counts as latency, and is not the generator's lateness."""
        self.resent, self.done = True, 0.0
        self.waited_to_connect += moment - self.sent


class StepFailed(Exception):
    """`expected` and `got` go into results, so they must hold no secret and no payload.

    kind: connect_error, tls_error, timeout, protocol_error, expect_mismatch, capture_missing,
    bad_value (the request could not be built) or generator_error (out of a resource).
    phase: request, dns, connect, tls, login (a handshake refused the credentials), first_byte,
    download, until, expect or capture.
    """

    def __init__(self, kind: str, phase: str, expected: str, got: str, symptom: str = "") -> None:
        self.kind, self.phase, self.expected, self.got = kind, phase, expected, got
        self.symptom = symptom  # A `results.model.Symptom`. Nothing may depend on the texts.


class NotYet(Exception):
    """The reply to a step with `until` says that the work is still going on."""


class StepSkipped(Exception):
    """The step needs a value that an earlier, failed step did not extract.

    With a `kind`, it needs a record of that kind, and the target has none.
    """

    def __init__(self, kind: str = "") -> None:
        self.kind = kind


def bad_value(expected: str, got: str) -> StepFailed:
    return StepFailed("bad_value", "request", expected, got)


def mismatch(expected: str, got: str, symptom: str = "") -> StepFailed:
    return StepFailed("expect_mismatch", "expect", expected, got, symptom)
