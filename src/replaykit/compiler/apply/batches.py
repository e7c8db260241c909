"""Applying the plan to a capture, a batch at a time.

A request with a reply depends on its session's past, so it is rewritten by itself unless it is one
of the `routines`. A log goes to `logged.py`.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from replaykit.compiler.apply.journal import Journal
from replaykit.compiler.apply.logged import LoggedBatches
from replaykit.compiler.apply.routines.sessions import RoutineSessions
from replaykit.compiler.apply.stage import ApplyStage
from replaykit.compiler.emit.inline import InlineBuilder
from replaykit.compiler.emit.setup import SetUp
from replaykit.compiler.emit.timeline.builder import Placed, TimelineBuilder
from replaykit.compiler.index.batch import Batch, CapturedRequest, Split
from replaykit.compiler.index.counting.stage import Index
from replaykit.compiler.request import Request

Builder = InlineBuilder | TimelineBuilder


@dataclass
class Applier:
    """Takes every request through the `ApplyStage`, and hands the result to the builder."""

    index: Index
    rewriting: ApplyStage
    builder: Builder
    set_up: SetUp
    journal: Journal

    def run(self) -> Iterator[int]:
        """Yields the line reached after each batch."""
        table, builder, batches = self.index.table, self.builder, self.index.capture.batches()
        if isinstance(builder, TimelineBuilder) and self.rewriting.takes_columns:
            logged = LoggedBatches(self.rewriting, builder, self.journal, self._rewrite_alone)
            applied = logged.apply(batches)
        else:
            applied = self._apply_each(batches)
        for batch in applied:
            if isinstance(builder, TimelineBuilder):
                builder.rows.end_batch()
            table.release()
            yield int(batch.lines[-1])

    def _apply_each(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        routines = None
        if isinstance(self.builder, TimelineBuilder) and self.rewriting.takes_routines:
            routines = RoutineSessions(self.rewriting, self.builder, self.journal, self.set_up)
        for batch in batches:
            for captured, split in batch.split_requests(self.index.capture.routes):
                if not (routines and routines.add(captured, split)):
                    request = self._rewrite(captured, split)
                    if (placed := self._add(request)) and request and routines:
                        routines.learn(request, split[1], placed)
            if routines:
                routines.end_batch()
            yield batch

    def _rewrite_alone(self, captured: CapturedRequest) -> tuple[Request, Placed | None] | None:
        """Rewrite one request by itself, and add it to the workload unless it is left out."""
        split = captured.split(self.index.capture.routes)
        request = self._rewrite(captured, split)
        return (request, self._add(request)) if request else None

    def _rewrite(self, captured: CapturedRequest, split: Split) -> Request | None:
        if request := self.rewriting.rewrite(captured, split):
            self.set_up.see(request)
            self.journal.add(request)
        return request

    def _add(self, request: Request | None) -> Placed | None:
        if request and request.line > self.index.table.example_rows:
            return self.builder.add(request)
        return None
