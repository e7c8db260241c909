"""Reading, filtering and sorting a capture, and finding its sessions and routes."""

from __future__ import annotations

import zlib
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, compress, groupby
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from replaykit.bulk.columns import Ints, Mask, distinct, ints, mixed
from replaykit.bulk.spill import Handle, Spill
from replaykit.bulk.workers import Workers
from replaykit.compiler.compilers import Compilers
from replaykit.compiler.index.batch import Batch, CapturedRequest
from replaykit.compiler.index.parts import TakenApart, take_apart
from replaykit.compiler.index.polling.runs import Polling, PollWait
from replaykit.compiler.index.routes import Routes
from replaykit.compiler.index.services import Origins
from replaykit.compiler.index.shapes import Operations
from replaykit.fields.reply import content_hash
from replaykit.importers.filters import Selection, Selector
from replaykit.importers.har.gaps import note_missing_reply
from replaykit.importers.hosts import host_of
from replaykit.importers.ordering import in_order
from replaykit.importers.own_calls import caller_of
from replaykit.importers.sessions.grouping import SessionGrouper, may_log_in
from replaykit.protocols.registry import protocol_named
from replaykit.traffic.exchange import Exchange, Flag, Headers, to_bytes
from replaykit.traffic.rows import Rows, batched
from replaykit.traffic.stats import ImportStats

_LEFT_OUT = -1  # In place of a session's number, for a row that is dropped.
_REPLIES_REMEMBERED = 100_000  # Hashes of replies, for `_new_replies`.
_VALUE = itemgetter(1)


class _Grouped(NamedTuple):
    """A stored batch whose rows have their sessions."""

    rows: Handle
    sessions: Handle  # Each row's session, or _LEFT_OUT; and the parts of a log's kept rows.
    first_line: int


class Capture:
    """The kept exchanges in time order, ready to be read again by each later stage."""

    def __init__(
        self,
        read: Iterable[Exchange | Rows],
        selection: Selection,
        compilers: Compilers,
        stats: ImportStats,
        spill: Spill,
        workers: Workers,
        examples: Sequence[Exchange] = (),
    ) -> None:
        selector = Selector(selection, stats)
        origins = Origins()
        self._spill, self.workers = spill, workers
        self._stored = in_order(origins.count(_selected(read, selector, compilers, stats)), spill)
        self._stored[:0] = map(spill.put_object, batched(examples))
        self._grouped: list[_Grouped] = []
        self._examples, self.example_rows = examples, len(examples)
        self._unwanted = selector.unwanted_origins()
        merged = origins.merged(self._unwanted, selection.hosts, stats)
        # A log and its example may call one service by two names.
        shown = _as_in_the_example(origins.requests, merged, examples)
        self._renamed = shown | {old: shown.get(new, new) for old, new in merged.items()}
        self.captured_from = {new: old for old, new in shown.items() if old}
        self.members: dict[str, list[str]] = {}  # Of each shared service, the busiest first.
        for origin, _ in origins.requests.most_common():
            if origin in merged:
                self.members.setdefault(self._renamed[origin], []).append(origin)
        self._own_callers = selector.own_callers()
        self._compilers, self._stats = compilers, stats
        self._reply_hashes: set[int] = set()
        self.lines = self._positions = 0
        self._last_line = array("I")
        self.scripts = selector.scripts
        self.routes, self.operations = Routes(), Operations()
        self.origins: Counter[str] = Counter()
        self.protocols: dict[str, str] = {}
        self.only_logged: set[str] = set()  # The origins of which there is nothing but a log.
        self.http2: set[str] = set()
        self.session_count = 0
        self.body_members = 0  # Roughly how many the request bodies hold.
        self.start_us = 0
        self.slowest_success_us = 0
        self._polling = Polling(spill)
        self.waits: dict[int, PollWait] = {}  # By line.
        # Only replies show what a client waited for, and --all promises each request once.
        if (examples or selector.has_replies) and not selection.keep_all:
            self._find_polling()

    def _find_polling(self) -> None:
        polling, spill = self._polling, self._spill
        polling.find(map(self._load, self._stored))
        self.example_rows -= polling.repeats_in_examples
        if polling.repeats:
            self._stats.left_out["poll_folded_into_until"] += polling.repeats
        if polling.has_runs:
            folded = polling.fold(chain.from_iterable(map(self._load, self._stored)))
            self._stored = []
            for is_example, own in groupby(folded, lambda each: each.flags & Flag.EXAMPLE):
                batches = batched(own)
                self._stored += (
                    map(spill.put_object, batches) if is_example else in_order(batches, spill)
                )

    def _load(self, handle: Handle) -> Rows:
        rows: Rows = self._spill.get_object(handle)
        if self._renamed and not rows.flags[0] & Flag.EXAMPLE:
            rows.origin = rows.origin.map(self._new_name)
        return rows

    def _new_name(self, origin: str) -> str:
        return self._renamed.get(origin, origin)

    def group(
        self, sessions: SessionGrouper, sample: float, observe_reply: Callable[[Exchange], None]
    ) -> Iterator[int]:
        """Assign every exchange to a session. Yields the count so far, now and then."""
        loaded = zip(self._stored, map(self._load, self._stored), strict=True)
        jobs = (
            ((handle, rows), (rows.target, rows.headers) if rows.is_logged else None)
            for handle, rows in loaded
        )
        for (handle, rows), logged in self.workers.map(take_apart, jobs):
            first_line = self.lines + 1
            drops_some = self._own_callers or self._unwanted.keys() & rows.origin.values
            # A login's line depends on how many rows before it were left out.
            if logged and not (drops_some or (sample < 1 and may_log_in(rows).any())):
                found = self._group_logged(rows, logged, sessions, sample)
            else:
                exchanges = list(rows)
                found = ints(self._group_each(exchanges, sessions, sample))
                self._observe_each(rows, exchanges, found, observe_reply)
            self._note_lines(found, is_load=first_line > self.example_rows)
            if (kept := found != _LEFT_OUT).any():
                self._add_to_totals(rows if kept.all() else rows[kept])
            parts = logged.of_rows(kept) if logged and not kept.all() else logged
            notes = self._spill.put_object((found.astype(np.int32), parts))
            self._grouped.append(_Grouped(handle, notes, first_line))
            yield self.lines

    def _group_each(
        self, rows: list[Exchange], sessions: SessionGrouper, sample: float
    ) -> Iterator[int]:
        """Yield each row's session, or _LEFT_OUT."""
        stats, line = self._stats, self.lines
        for exchange in rows:
            session, origin, is_load = _LEFT_OUT, exchange.origin, line >= self.example_rows
            if origin in self._unwanted and is_load:
                stats.left_out[self._unwanted[origin]] += 1
            elif self._own_callers and caller_of(exchange) in self._own_callers:
                stats.left_out["call_to_itself"] += 1
            else:
                session = sessions.assign(exchange, line + 1)
            if session >= 0 and sample < 1 and is_load and not _is_sampled(session, sample):
                stats.left_out["not_sampled"] += 1
                session = _LEFT_OUT
            line += session >= 0
            yield session

    def _observe_each(
        self,
        rows: Rows,
        exchanges: list[Exchange],
        sessions: Ints,
        observe_reply: Callable[[Exchange], None],
    ) -> None:
        kept = sessions != _LEFT_OUT
        for exchange, session in compress(zip(exchanges, sessions.tolist(), strict=True), kept):
            self.operations.observe(exchange)
            self._compilers.of(exchange).observe(exchange, self.routes, session)
        for exchange in compress(exchanges, kept & (rows.flags & Flag.REPLY_BODY_MISSING != 0)):
            note_missing_reply(exchange, self._stats)
        for exchange in compress(exchanges, self._new_replies(rows, kept)):
            observe_reply(exchange)

    def _new_replies(self, rows: Rows, kept: Mask) -> Mask:
        """The kept rows with a reply, but for JSON with an earlier one's query and words."""
        is_new = kept & (rows.reply_body.where(bool) | rows.reply_headers.where(bool))
        in_json = np.flatnonzero(
            kept & rows.reply_body.where(lambda body: body[:1] in (b"{", b"["))
        )
        if len(self._reply_hashes) < _REPLIES_REMEMBERED and len(in_json):
            hashes = mixed(
                rows.target[in_json].used().numbers(lambda each: hash(each.partition("?")[2])),
                rows.reply_headers[in_json].used().numbers(_hash_of_head),
                rows.reply_body[in_json].used().numbers(content_hash),
            )
            firsts, is_new[in_json] = distinct(hashes)[0], False
            is_new[in_json[firsts]] = [h not in self._reply_hashes for h in hashes[firsts].tolist()]
            self._reply_hashes.update(hashes[firsts].tolist())
        return is_new

    def _group_logged(
        self, rows: Rows, logged: TakenApart, sessions: SessionGrouper, sample: float
    ) -> Ints:
        """`_group_each` and `_observe_each` for a whole batch of a log."""
        found, (outlines, names, _) = sessions.assign_logged(rows, self.lines + 1), logged
        if sample < 1:
            firsts, codes = distinct(found)
            kept = np.array([_is_sampled(each, sample) for each in found[firsts].tolist()])[codes]
            if not kept.all():
                self._stats.left_out["not_sampled"] += int((~kept).sum())
            found[~kept], rows, outlines, names = _LEFT_OUT, rows[kept], outlines[kept], names[kept]
        if len(rows):
            self.operations.observe_logged(rows)
            self.routes.observe_logged(rows, found[found != _LEFT_OUT], outlines, names)
        return found

    def _note_lines(self, sessions: Ints, is_load: bool) -> None:
        """Number the kept rows of a batch, and note each session's last line so far.

        `is_load` is false for the rows of an example, which are not replayed.
        """
        kept = sessions != _LEFT_OUT
        lines = self.lines + np.cumsum(kept)
        if waits := self._polling.waits:
            positions = np.flatnonzero(kept) + self._positions
            rows = zip(positions.tolist(), lines[kept].tolist(), strict=True)
            self.waits |= {line: waits[position] for position, line in rows if position in waits}
        self._positions += len(sessions)
        self.lines, sessions = int(lines[-1]), sessions[kept]
        self._last_line.extend([0] * (sessions.max(initial=-1) + 1 - len(self._last_line)))
        last_line = np.asarray(self._last_line)
        if is_load:
            self._stats.kept += len(sessions)
            self.session_count += int((last_line[sessions[distinct(sessions)[0]]] == 0).sum())
        last_line[sessions] = lines[kept]

    @property
    def service_origins(self) -> dict[str, str]:
        """For each origin that was captured, that of its service."""
        shared = {each: origin for origin, members in self.members.items() for each in members}
        return shared | {origin: origin for origin in self.origins}

    def _add_to_totals(self, rows: Rows) -> None:
        origins = rows.origin.used()
        firsts, counts = rows[distinct(origins.codes)[0]], np.bincount(origins.codes).tolist()
        for first, count in zip(firsts, counts, strict=True):
            if (origin := first.origin) not in self.protocols:
                name = first.protocol
                self.protocols[origin] = protocol_named(name).service_protocol(name)
                if first.flags & Flag.FROM_LOG and name == "http":
                    self.only_logged.add(origin)
            self.origins[origin] += count
        if not (self.start_us or rows.flags[0] & Flag.EXAMPLE):
            self.start_us = int(rows.start_us[0])
        self.body_members += int(rows.body.numbers(_members_of).sum())
        is_success = (rows.status >= 200) & (rows.status < 400) & (rows.flags & Flag.ENDLESS == 0)
        self.slowest_success_us = int(
            rows.duration_us[is_success].max(initial=self.slowest_success_us)
        )
        self.http2.update(origins[rows.version.where(("2", "3").__contains__)].used().values)

    def start_of(self, exchange: Exchange) -> int:
        """When the capture that holds an exchange began."""
        return self._examples[0].start_us if exchange.flags & Flag.EXAMPLE else self.start_us

    def people_among(self, people: Sequence[int]) -> int:
        """How many people the kept sessions have."""
        lasts = zip(people, self._last_line, strict=False)
        return len({person for person, line in lasts if line > self.example_rows})

    def batches(self) -> Iterator[Batch]:
        for handle, notes, first_line in self._grouped:
            rows, (sessions, logged) = self._load(handle), self._spill.get_object(notes)
            if not (kept := sessions != _LEFT_OUT).all():
                rows, sessions = rows[kept].compacted(), sessions[kept]
            if len(rows):
                lines = np.arange(first_line, first_line + len(rows))
                is_last = np.asarray(self._last_line)[sessions] == lines
                yield Batch(rows, lines, sessions, is_last, logged, self._compilers.of)

    def __iter__(self) -> Iterator[CapturedRequest]:
        return chain.from_iterable(batch.requests() for batch in self.batches())


def _selected(
    read: Iterable[Exchange | Rows], selector: Selector, compilers: Compilers, stats: ImportStats
) -> Iterator[Rows]:
    for kind, run in groupby(read, type):
        pieces: Iterable[Any] = run
        if kind is Rows:
            for rows in map(selector.select_logged, pieces):
                compilers.admit_logged(rows.origin.used().values)
                yield rows
        else:
            exchanges = selector.select(compilers.prepare(pieces, stats))
            yield from batched(compilers.admit(exchanges, stats))
    selector.finish()


def _is_sampled(session: int, share: float) -> bool:
    return zlib.crc32(b"session %d" % session) < share * (1 << 32)


def _hash_of_head(headers: Headers) -> int:
    return content_hash(to_bytes(" ".join(map(_VALUE, headers))))


def _members_of(body: bytes) -> int:
    """A cheap estimate of how many members or pairs a body has."""
    return body.count(b",") + body.count(b"&")


def _as_in_the_example(
    requests: Counter[str], merged: dict[str, str], examples: Sequence[Exchange]
) -> dict[str, str]:
    """Map the capture's origins to the example's origins of the same host.

    If they have no host in common, the busiest origin of each is taken to be the same service.
    """
    shown = [origin for origin, _ in Counter(each.origin for each in examples).most_common()]
    by_host = {host_of(origin): origin for origin in reversed(shown)}
    load: Counter[str] = Counter()
    renamed = {}
    for origin, count in requests.items() if shown else ():
        load[merged.get(origin, origin)] += count
        if host_of(origin) in by_host:
            renamed[merged.get(origin, origin)] = by_host[host_of(origin)]
    if load and not renamed:
        renamed = {load.most_common(1)[0][0]: shown[0]}
    return {old: new for old, new in renamed.items() if old != new and old not in shown}
