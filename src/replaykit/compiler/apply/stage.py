"""The stage that applies the plan: it rewrites each request, in time order."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from itertools import chain, takewhile

from replaykit.bulk.columns import among, ints
from replaykit.compiler.apply.example import Examples
from replaykit.compiler.apply.journaling_rewriter import JournalingRewriter
from replaykit.compiler.apply.known_parts import KnownParts
from replaykit.compiler.draft import Draft, Item, slot_named
from replaykit.compiler.index.batch import CapturedRequest, Split
from replaykit.compiler.index.counting.stage import Index
from replaykit.compiler.part_cache import SHARED_SECTIONS, PartCache
from replaykit.compiler.plan import Plan
from replaykit.compiler.protocol import ProtocolCompiler
from replaykit.compiler.request import Request
from replaykit.correlate.votes import Votes
from replaykit.fields.http import Part
from replaykit.fields.node import in_words
from replaykit.traffic.exchange import Exchange, Flag
from replaykit.traffic.stats import ImportStats


class ApplyStage:
    def __init__(
        self,
        index: Index,
        plan: Plan,
        rewriter: JournalingRewriter,
        label: Callable[[str], str],
        stats: ImportStats,
    ) -> None:
        self.index, self.plan, self.rewriter = index, plan, rewriter
        self.correlator, self._tracker = rewriter.correlator, rewriter.tracker
        self._label, self._stats = label, stats
        self._cache: PartCache[list[Item]] = PartCache()
        self.known = KnownParts(rewriter)
        # In an incident, a form's page may precede the capture and its fields may name records, so
        # each field is rewritten by itself. Only a login is sent as changes to its form, since
        # set-up fetches that page too.
        self._logins = () if index.table.example_rows else plan.accounts.entering
        self._tracker.remembers_forms = bool(self._logins) or not plan.is_incident
        self.examples = Examples(
            plan, index.table, rewriter.planned, index.requests.generated_count, stats.caveats
        )

    @property
    def takes_columns(self) -> bool:
        """Whether requests can be taken in columns: it is a log, with no example or link rule."""
        is_alone = not (self.index.table.has_replies or self.rewriter.directions.is_active)
        return is_alone and self.plan.is_incident

    @property
    def takes_routines(self) -> bool:
        """Whether requests may be taken as routines: in an incident with no rule on sources."""
        is_directed = self.rewriter.directions.is_active or self.rewriter.seeds
        return self.plan.is_incident and not (is_directed or self.index.table.example_rows)

    def catch_up(self, captured: CapturedRequest, split: Split) -> None:
        """Rewrite a request that is in the workload already, so that its session remembers it."""
        (line, session, is_last, exchange, compiler), (_, parts) = captured, split
        self._rewrite(line, session, exchange, compiler, parts)
        self._finish(is_last, exchange, compiler)
        self.rewriter.retract_notes()

    def rewrite_without_a_past(self, captured: CapturedRequest, part: Part) -> list[Item]:
        """Rewrite a part of a session's first request, and remember nothing.

        It gives no items if the reviewer has to be told of it, or it makes the request unfit.
        """
        line, session, _, exchange, compiler = captured
        self.begin(line, session, exchange)
        items = compiler.items(part, self.rewriter)
        self._tracker.end(exchange, is_last=True)
        is_special = self.rewriter.retract_notes() or self.rewriter.planned.is_half_finished
        return [] if is_special else items

    def rewrite(self, captured: CapturedRequest, split: Split) -> Request | None:
        """Rewrite one request; None if it is left out, which is counted.

        Call it in the order of lines.
        """
        (line, session, is_last, exchange, compiler), (route, parts) = captured, split
        rewriter, tracker, table = self.rewriter, self._tracker, self.index.table
        planned, items = rewriter.planned, self._rewrite(line, session, exchange, compiler, parts)
        if not self.plan.is_incident and (heading := tracker.heading()):
            items.append(Item(slot_named("heading", "heading"), heading))
        request = Request(
            line, session, table.people[session], is_last, exchange, compiler,
            compiler.draft(exchange, route, items, rewriter.inline),
            tracker.depends | planned.depends if planned.depends else tracker.depends,
            self.index.capture.waits.get(line),
        )  # fmt: skip
        if line <= table.example_rows:
            self.examples.learn(request)
        elif table.example_rows and exchange.flags & Flag.FROM_LOG:
            request = self.examples.complete(request)
        if rewriter.notes or tracker.doubts:
            self._annotate(request.draft, is_counted=not planned.is_half_finished)
        self._finish(is_last, exchange, compiler)
        if not planned.is_half_finished:
            return request
        self._stats.kept -= 1
        self._stats.left_out["began_before_the_capture"] += 1
        if tracker.shape in self.plan.accounts.entering:
            self.plan.accounts.anonymous.discard(session)  # Set-up will log it in instead.
        return None

    def vote(self, lines: Collection[int], votes: Votes) -> Iterator[tuple[int, Exchange]]:
        """Rewrite some lines only to see what becomes of their values."""
        rewriter, table, wanted = self.rewriter, self.index.table, ints(lines)
        rewriter.votes = votes
        batches = takewhile(
            lambda batch: batch.lines[0] <= wanted.max(initial=0), self.index.capture.batches()
        )
        for captured in chain.from_iterable(b.requests(among(b.lines, wanted)) for b in batches):
            line, session, is_last, exchange, compiler = captured
            if compiler.has_records:
                votes.begin(line, session, table.shape(line))
                _, parts = captured.split(self.index.capture.routes)
                self._rewrite(line, session, exchange, compiler, parts)
                votes.end(set(self._tracker.depends), exchange)
                self._finish(is_last, exchange, compiler)
                yield line, exchange

    def _rewrite(
        self,
        line: int,
        session: int,
        exchange: Exchange,
        compiler: ProtocolCompiler,
        parts: list[Part],
    ) -> list[Item]:
        is_followed = self.begin(line, session, exchange)
        if exchange.flags & Flag.FROM_LOG:
            return [item for part in parts for item in self.logged_items(part, compiler)]
        if exchange.status == 401:  # What was refused says nothing of the same part elsewhere.
            return [item for part in parts for item in compiler.items(part, self.rewriter)]
        return self.known.items(parts, compiler, is_followed)

    def begin(self, line: int, session: int, exchange: Exchange) -> bool:
        """Make this the request at hand. True if something has to see each of its values."""
        shape = self.index.table.shape(line)
        self._tracker.begin(exchange, line, session, shape)
        self.rewriter.planned.begin(line, session, shape)
        return self.rewriter.begin(line, shape, not self.plan.is_incident or shape in self._logins)

    def logged_items(self, part: Part, compiler: ProtocolCompiler) -> list[Item]:
        """Rewrite a part of the current logged request. Equal parts are cached across sessions."""
        planned, (section, _, _) = self.rewriter.planned, part
        key = part if section in SHARED_SECTIONS else (planned.shape, part, planned.signature)
        if not (items := self._cache.get(key)):
            self._cache.put(key, part, items := compiler.items(part, self.rewriter))
        return items

    def _finish(self, is_last: bool, exchange: Exchange, compiler: ProtocolCompiler) -> None:
        """Give the session its reply. A request that is left out will have none at replay."""
        planned, directions = self.rewriter.planned, self.rewriter.directions
        planned.end(is_last)
        if planned.is_half_finished:
            exchange = exchange._replace(status=0, reply_headers=(), reply_body=b"")
        elif not exchange.flags & Flag.FROM_LOG:
            exchange = compiler.reply(exchange)
        words = self._tracker.end(exchange, is_last)
        if directions.is_active:
            directions.end(exchange, is_last)
        if is_last or planned.is_half_finished:
            self.known.close()
        elif words:
            self.known.replied(words)

    def _annotate(self, draft: Draft, is_counted: bool) -> None:
        guesses = [
            f"the source of {in_words(self._label(address))} is a guess: {choice.doubt}"
            for address, choice in self._tracker.doubts
        ]
        self._stats.caveats["link_guessed"] += len(guesses) * is_counted
        notes = (sentence for _, sentence in self.rewriter.notes)
        draft.notes = list(dict.fromkeys([*draft.notes, *notes, *guesses]))
        self.rewriter.notes = []
