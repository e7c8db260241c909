"""The stage that applies the plan: it rewrites each request, in time order."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator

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
        self._index, self._plan, self.rewriter = index, plan, rewriter
        self.correlator = rewriter.correlator
        self._label, self._stats = label, stats
        self._cache: PartCache[list[Item]] = PartCache()
        self._known = KnownParts(rewriter)
        # In an incident, a form's page may precede the capture and its fields may name records, so
        # each field is rewritten by itself. Only a login is sent as changes to its form, since
        # set-up fetches that page too.
        self._logins = () if index.table.example_rows else plan.accounts.entering
        self.correlator.remembers_forms = bool(self._logins) or not plan.is_incident
        self.examples = Examples(
            plan, index.table, rewriter.planned, index.requests.generated_count, stats.caveats
        )

    @property
    def takes_columns(self) -> bool:
        """Whether requests can be taken in columns: it is a log, with no example or link rule."""
        is_alone = not (self._index.table.has_replies or self.rewriter.directions.is_active)
        return is_alone and self._plan.is_incident

    def rewrite(self, captured: CapturedRequest, split: Split) -> Request | None:
        """Rewrite one request; None if it is left out, which is counted.

        Call it in the order of lines.
        """
        line, session, is_last, exchange, compiler = captured
        rewriter, table, accounts = self.rewriter, self._index.table, self._plan.accounts
        planned, correlator = rewriter.planned, rewriter.correlator
        route, parts = split
        items = self._rewrite(captured, parts)
        if not self._plan.is_incident and (heading := correlator.heading()):
            items.append(Item(slot_named("heading", "heading"), heading))
        draft = compiler.draft(exchange, route, items, rewriter.inline)
        depends = correlator.depends | planned.depends if planned.depends else correlator.depends
        person = table.people[session]
        request = Request(line, session, person, is_last, exchange, compiler, draft, depends)
        request.wait = self._index.capture.waits.get(line)
        if line <= table.example_rows:
            self.examples.learn(request)
        elif table.example_rows and exchange.flags & Flag.FROM_LOG:
            request = self.examples.complete(request)
        if rewriter.notes or correlator.doubts:
            self._annotate(request.draft, is_counted=not planned.is_half_finished)
        self._finish(session, is_last, exchange, compiler)
        if not planned.is_half_finished:
            return request
        self._stats.kept -= 1
        self._stats.left_out["began_before_the_capture"] += 1
        if table.shape(line) in accounts.entering:
            accounts.anonymous.discard(session)  # Set-up will log it in instead.
        return None

    def vote(self, lines: Collection[int], votes: Votes) -> Iterator[tuple[int, Exchange]]:
        """Rewrite some lines only to see what becomes of their values."""
        rewriter, table, last = self.rewriter, self._index.table, max(lines, default=0)
        rewriter.votes = votes
        for captured in self._index.capture:
            line, session, is_last, exchange, compiler = captured
            if line > last:
                return
            if line in lines and compiler.has_records:
                votes.begin(line, session, table.shape(line))
                _, parts = captured.split(self._index.capture.routes)
                self._rewrite(captured, parts)
                votes.end(set(rewriter.correlator.depends), exchange)
                self._finish(session, is_last, exchange, compiler)
                yield line, exchange

    def _rewrite(self, captured: CapturedRequest, parts: list[Part]) -> list[Item]:
        line, session, _, exchange, compiler = captured
        self.begin(line, session, exchange)
        if not exchange.flags & Flag.FROM_LOG:
            return self._known.items(parts, compiler, session, exchange.status == 401)
        return [item for part in parts for item in self.logged_items(part, compiler)]

    def begin(self, line: int, session: int, exchange: Exchange) -> None:
        """Make this the current request of the rewriter, the plan and the correlator."""
        rewriter, shape = self.rewriter, self._index.table.shape(line)
        rewriter.correlator.begin(exchange, line, session, shape)
        rewriter.planned.begin(line)
        rewriter.begin(exchange, line, session, shape)
        rewriter.scope = shape.label
        rewriter.submits = not self._plan.is_incident or shape in self._logins

    def logged_items(self, part: Part, compiler: ProtocolCompiler) -> list[Item]:
        """Rewrite a part of the current logged request. Equal parts are cached across sessions."""
        planned, (section, _, _) = self.rewriter.planned, part
        key = part if section in SHARED_SECTIONS else (planned.shape, part, planned.signature)
        if not (items := self._cache.get(key)):
            self._cache.put(key, part, items := compiler.items(part, self.rewriter))
        return items

    def _finish(
        self, session: int, is_last: bool, exchange: Exchange, compiler: ProtocolCompiler
    ) -> None:
        """Give the correlator the reply. A request that is left out will have none at replay."""
        planned, correlator = self.rewriter.planned, self.rewriter.correlator
        planned.end(is_last)
        if planned.is_half_finished:
            exchange = exchange._replace(status=0, reply_headers=(), reply_body=b"")
        elif not exchange.flags & Flag.FROM_LOG:
            exchange = compiler.reply(exchange)
        words = correlator.end(exchange, is_last)
        self.rewriter.end(exchange, is_last)
        if is_last or planned.is_half_finished:
            self._known.close(session)
        elif words:
            self._known.replied(session, words)

    def _annotate(self, draft: Draft, is_counted: bool) -> None:
        guesses = [
            f"the source of {in_words(self._label(address))} is a guess: {choice.doubt}"
            for address, choice in self.rewriter.correlator.doubts
        ]
        self._stats.caveats["link_guessed"] += len(guesses) * is_counted
        draft.notes = list(dict.fromkeys([*draft.notes, *self.rewriter.notes, *guesses]))
        self.rewriter.notes = []
