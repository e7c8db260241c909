"""Finding runs of polls in a capture, and replacing each with one request."""

from __future__ import annotations

import re
import statistics
from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Final, NamedTuple

from replaykit.bulk.spill import Spill
from replaykit.compiler.draft import Document
from replaykit.compiler.index.polling.states import (
    PRESENT,
    STATUS,
    State,
    SuccessMarker,
    document_of,
    members,
    outcome_of,
    state_of,
)
from replaykit.correlate.entities import is_graphql_query, operation_in
from replaykit.importers.sessions.identity import identify
from replaykit.protocols.registry import carried_by_http
from replaykit.sanitize.gate import Gate
from replaykit.traffic.exchange import Exchange, Flag, header, to_text
from replaykit.traffic.rows import Rows
from replaykit.workload.units import format_duration, rounded

# After this, a repeated read is no longer part of the same wait.
_LONGEST_PAUSE_US: Final = 60_000_000
_SHORTEST_INTERVAL_S: Final = 0.05
_LEAST_DEADLINE_S: Final = 30
_DEADLINE_FACTOR: Final = 10  # Of the longest captured wait.
_WRITES_REMEMBERED: Final = 4  # For each client, as possible causes of a wait.
_ROWS_BETWEEN_SWEEPS: Final = 2000
_MAX_STATES: Final = 20  # Of one run. Beyond these, only its latest is kept.
_MAX_RUNS: Final = 20_000  # Of one route.
_MAX_WRITE_REPLY: Final = 64 << 10
_NOT_YET: Final = frozenset({404, 409, 423, 425})  # Statuses that may mean "not ready".
_CACHE_BUSTER: Final = re.compile(r"(?<=[?&])(?:[\w-]+=)?(?:1\d{9}(?:\d{3})?|0\.\d{6,})(?:&|$)")
# The ids in a path and the values in a query.
_VARYING: Final = re.compile(r"(?<=/)(?!v\d/)[^/?]*\d[^/?]*|(?<=/)[^/?]{20,}|(?<==)[^&]*")
_TOKEN: Final = re.compile(r"[\w.~-]+")


class PollCondition(NamedTuple):
    """What all the waits of one route share."""

    outcome: SuccessMarker
    meanwhile: tuple[int, ...]  # Error statuses to tolerate while waiting.
    every_s: float
    within_s: float

    def add_to(self, step: Document, gate: Gate) -> None:
        if any(gate.hides(str(part)) for part in (*self.outcome.path, self.outcome.value)):
            note = "it polled until the reply held something private; add an until of your own"
            step["notes"] = [*step.get("notes", ()), note]
        else:
            step["until"] = self.document()

    def document(self) -> Document:
        meanwhile = {"meanwhile": list(self.meanwhile)} if self.meanwhile else {}
        times = {"every": format_duration(self.every_s), "within": format_duration(self.within_s)}
        return self.outcome.document() | meanwhile | times


class PollWait(NamedTuple):
    until: PollCondition
    last_poll_us: int  # When it began.


@dataclass(slots=True)
class _Run:
    """One client's repeats of one read, after a write."""

    route: Hashable
    cause: Hashable  # The route of the write.
    is_logged: bool
    began_us: int  # When the write ended.
    end_us: int
    accepted: State | None  # The write's own reply, if that was a 202.
    last: Exchange
    rows: list[int] = field(default_factory=list)
    pauses_us: list[int] = field(default_factory=list)
    states: list[State] = field(default_factory=list)

    def add(self, row: int, exchange: Exchange) -> None:
        self.rows.append(row)
        self.pauses_us.append(max(exchange.start_us - self.end_us, 0))
        self.end_us = _end_us(exchange)
        if exchange.status != 304:
            self.last = exchange
            self.states[_MAX_STATES:] = [state_of(exchange)]
        else:
            self.states[_MAX_STATES:] = self.states[-1:]

    def outcome(self) -> SuccessMarker | None:
        """What shows that this run's work was done; None if nothing does."""
        *earlier, last = self.states
        if not 200 <= self.last.status < 400 or self.last.status == 202:
            return None
        if earlier:
            return outcome_of(earlier, last) if all(map(_may_be_pending, earlier)) else None
        # The work was done by the first poll, so only the write's reply shows it unfinished.
        accepted = self.accepted or {}
        shared = {p: v for p, v in last.items() if p and accepted.get(p, PRESENT) is not PRESENT}
        found = outcome_of([accepted], shared)
        return found if found and found.value is not PRESENT else None


@dataclass(slots=True)
class _Client:
    writes: deque[Exchange] = field(default_factory=lambda: deque(maxlen=_WRITES_REMEMBERED))
    runs: dict[tuple[str, str, bytes], _Run] = field(default_factory=dict)
    seen_us: int = 0


def _end_us(exchange: Exchange) -> int:
    return exchange.start_us + max(exchange.duration_us, 0)


def _may_be_pending(state: State) -> bool:
    return state[STATUS] in _NOT_YET or state[STATUS] in range(200, 300)


def _route(exchange: Exchange) -> Hashable:
    target = _VARYING.sub("*", _CACHE_BUSTER.sub("", exchange.target).rstrip("?&"))
    return exchange.origin, exchange.method, target, operation_in(exchange.body)


def _is_about(read: Exchange, write: Exchange) -> bool:
    """Whether the read names an id that the write's path or reply held."""
    location = header(write.reply_headers, "location")
    if location.endswith(read.target):
        return True
    sent = _TOKEN.findall(f"{read.target} {to_text(read.body[:4096])}")
    if not (ids := {token for token in sent if len(token) > 15 or not token.isalpha()}):
        return False
    given = (str(v) for _, v in members(document_of(write)) if isinstance(v, str | int))
    named = _TOKEN.findall(" ".join([*given, location, write.target.rpartition("/")[0]]))
    return any(token in ids and not re.fullmatch(r"v\d|\D{,15}", token) for token in named)


class Polling:
    """`find` reads the capture once. `fold` then gives it with each run as one exchange."""

    def __init__(self, spill: Spill) -> None:
        self._spill = spill
        self._runs: defaultdict[Hashable, list[_Run]] = defaultdict(list)
        self._causes: defaultdict[Hashable, set[Hashable]] = defaultdict(set)  # In the examples.
        self._replies: dict[int, tuple[int, int]] = {}  # By a run's first row.
        self._firsts: dict[int, PollWait] = {}
        self._repeats: set[int] = set()
        self.repeats_in_examples = 0
        self.waits: dict[int, PollWait] = {}  # By position in what `fold` gives.

    @property
    def repeats(self) -> int:
        return len(self._repeats) - self.repeats_in_examples

    def find(self, batches: Iterable[Rows]) -> None:
        clients: dict[tuple[str, ...], _Client] = {}
        for row, exchange in self._candidates(batches):
            if exchange.protocol != "http" or exchange.version in carried_by_http():
                continue
            identity, token = identify(exchange.headers), header(exchange.headers, "authorization")
            who = identity.forwarded_for or exchange.client, identity.agent, token
            if exchange.method == "GET" or is_graphql_query(exchange.body):
                if client := clients.get(who):
                    self._read(client, row, exchange)
            elif exchange.method not in ("HEAD", "OPTIONS"):
                self._write(clients.setdefault(who, _Client()), exchange)
            if not row % _ROWS_BETWEEN_SWEEPS:
                long_ago = exchange.start_us - _LONGEST_PAUSE_US
                for idle in [who for who, each in clients.items() if each.seen_us < long_ago]:
                    self._close(clients.pop(idle))
        for client in clients.values():
            self._close(client)
        for runs in self._runs.values():
            self._settle(runs)
        self._runs.clear()

    def _candidates(self, batches: Iterable[Rows]) -> Iterator[tuple[int, Exchange]]:
        """The rows that may be polls.

        A log has no replies, so it counts only if an example polled.
        """
        row = 0
        for rows in batches:
            if self._causes or not rows.is_logged:
                yield from enumerate(rows, row)
            row += len(rows)

    def _write(self, client: _Client, exchange: Exchange) -> None:
        self._close(client)  # Whatever changes next may be this write's doing.
        client.seen_us = _end_us(exchange)
        if 200 <= exchange.status < 400:
            client.writes.append(
                exchange._replace(body=b"", reply_body=exchange.reply_body[:_MAX_WRITE_REPLY])
            )

    def _read(self, client: _Client, row: int, read: Exchange) -> None:
        key = read.origin, _CACHE_BUSTER.sub("", read.target), read.body
        run = client.runs.get(key)
        if run and read.start_us - run.end_us > _LONGEST_PAUSE_US:
            self._keep(client.runs.pop(key))
            run = None
        if not run:
            if read.status == 304 or not (write := self._cause(client, read)):
                return
            accepted = state_of(write) if write.status == 202 else None
            is_logged, began_us = bool(read.flags & Flag.FROM_LOG), _end_us(write)
            run = _Run(_route(read), _route(write), is_logged, began_us, began_us, accepted, read)
            client.runs[key] = run
        if read.flags & Flag.EXAMPLE:
            self._causes[run.route].add(run.cause)
        run.add(row, read)
        client.seen_us = run.end_us

    def _cause(self, client: _Client, read: Exchange) -> Exchange | None:
        """The client's recent write that this read may be waiting on."""
        is_logged = read.flags & Flag.FROM_LOG
        if is_logged and not (causes := self._causes.get(_route(read))):
            return None
        for write in reversed(client.writes):
            if read.start_us - _end_us(write) > _LONGEST_PAUSE_US:
                break
            if _route(write) in (causes or ()) if is_logged else _is_about(read, write):
                return write
        return None

    def _close(self, client: _Client) -> None:
        for run in client.runs.values():
            self._keep(run)
        client.runs.clear()

    def _keep(self, run: _Run) -> None:
        if len(runs := self._runs[run.route]) >= _MAX_RUNS:
            return
        last = run.last
        if len(run.rows) > 1:
            reply = last.status, last.flags, last.reply_headers, last.reply_body, last.reply_size
            self._replies[run.rows[0]] = self._spill.put((last.duration_us, *reply))
        run.last = last._replace(headers=(), body=b"", reply_headers=(), reply_body=b"")
        runs.append(run)

    def _settle(self, runs: list[_Run]) -> None:
        """Let one route's runs vote on its outcome, and mark those that waited for it."""
        seen = [run for run in runs if not run.is_logged]
        votes = Counter(filter(None, (run.outcome() for run in seen)))
        if not votes:
            return
        outcome = votes.most_common(1)[0][0]
        ended = [run for run in seen if outcome.holds(run.states[-1]) and run.last.status < 400]
        waited = [run for run in ended if not any(map(outcome.holds, run.states[:-1]))]
        # A page that people reload also changes now and then, but they do not stop when it does.
        if len(waited) * 2 <= len(seen):
            return
        statuses = {run.last.status for run in waited}
        waited += (run for run in runs if run.is_logged and run.last.status in statuses)
        until = _until(outcome, waited)
        for run in waited:
            if all(map(_may_be_pending, run.states[:-1])):
                self._firsts[run.rows[0]] = PollWait(until, run.last.start_us)
                self._repeats.update(run.rows[1:])
                self.repeats_in_examples += len(run.rows[1:]) * bool(run.last.flags & Flag.EXAMPLE)

    @property
    def has_runs(self) -> bool:
        return bool(self._firsts)

    def fold(self, exchanges: Iterable[Exchange]) -> Iterator[Exchange]:
        """Replace each run with its first poll, which is given the reply to its last."""
        kept = ((row, each) for row, each in enumerate(exchanges) if row not in self._repeats)
        for position, (row, exchange) in enumerate(kept):
            if wait := self._firsts.get(row):
                self.waits[position] = wait
                if handle := self._replies.get(row):
                    duration_us, status, flags, headers, body, size = self._spill.get(handle)
                    exchange = exchange._replace(
                        duration_us=duration_us, status=status, flags=flags,
                        reply_headers=headers, reply_body=body, reply_size=size,
                    )  # fmt: skip
            yield exchange


def _until(outcome: SuccessMarker, runs: list[_Run]) -> PollCondition:
    """The condition for some runs. The interval ignores logs, which may count whole seconds."""
    timed = [run for run in runs if not run.is_logged]
    pauses = [us for run in timed for us in run.pauses_us[1:]] or [r.pauses_us[0] for r in timed]
    every_s = max(rounded(statistics.median(pauses) / 1e6), _SHORTEST_INTERVAL_S)
    longest_s = max(run.end_us - run.began_us for run in runs) / 1e6
    refusals = _NOT_YET.intersection(state[STATUS] for run in runs for state in run.states)
    within_s = max(rounded(_DEADLINE_FACTOR * max(longest_s, every_s)), _LEAST_DEADLINE_S)
    return PollCondition(outcome, tuple(sorted(refusals)), every_s, within_s)
