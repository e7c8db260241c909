"""The stages that index a capture: who sends each value, and where replies hold those values."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

import numpy as np

from replaykit.bulk.columns import Ints, ints
from replaykit.bulk.spill import Spill
from replaykit.compiler.apply.seeds import SeedMaps
from replaykit.compiler.index.batch import Batch
from replaykit.compiler.index.capture import Capture
from replaykit.compiler.index.counting.by_column import (
    ColumnCounter,
    MentionList,
    sent_columns,
)
from replaykit.compiler.index.counting.by_row import RowCounter
from replaykit.compiler.index.counting.replies import ReplyColumns
from replaykit.compiler.index.part_columns import ShapedParts
from replaykit.compiler.index.shapes import Shapes
from replaykit.correlate.records.searches import Matches
from replaykit.correlate.request_index import RequestIndex
from replaykit.correlate.table import CaptureTable, RequestField
from replaykit.detect.words import is_vocabulary
from replaykit.sanitize.sanitizer import Sanitizer

# Batches, each with the numbers of its rows' shapes.
_Counted = Iterator[tuple[Batch, Ints, MentionList]]


class Index:
    """All that is known of a capture before inference. Call `count`, then `read_replies`."""

    def __init__(
        self,
        capture: Capture,
        people: Sequence[int],
        sanitizer: Sanitizer,
        requests: RequestIndex,
        seeds: SeedMaps,
        spill: Spill,
    ) -> None:
        self.capture, self.requests = capture, requests
        self._sanitizer, self._seeds = sanitizer, seeds
        self.table = CaptureTable(spill)
        self.table.people, self.table.example_rows = people, capture.example_rows
        self.people = capture.people_among(people)
        self._shapes = Shapes(self.table, capture.operations.selectors())
        self.matches: dict[RequestField, Matches] = {}

    def may_quote(self, word: str) -> bool:
        """Whether a word of a route or a field's name may stand in a name of the workload's."""
        is_common = word in self.capture.routes.common or is_vocabulary(word)
        return is_common and not self._is_private(word)

    def _is_private(self, word: str) -> bool:
        return self._sanitizer.gate.hides(word)

    def count(self) -> Iterator[int]:
        """Read the requests. Yields the line reached, now and then."""
        by_column = ColumnCounter(self._sanitizer, self.table.shapes, self.capture.lines)
        by_row = RowCounter(
            self.table,
            self._shapes,
            self.requests,
            self._sanitizer,
            self._seeds,
        )
        for is_logged, batches in groupby(self.capture.batches(), lambda each: bool(each.logged)):
            if is_logged:
                counted = self._count_logged(batches, by_column, by_row)
            else:
                counted = self._count_each(batches, by_row)
            for batch, shapes, mentions in counted:
                self.table.add(batch.rows, shapes, batch.sessions, mentions.in_order())
                for session in batch.sessions[batch.is_last].tolist():
                    by_row.close(session)
                yield int(batch.lines[-1])
        self.table.close()
        self._sanitizer.outlet.watch(" ".join({shape.method for shape in self.table.shapes}))
        self._sanitizer.observed.finalize()

    def _count_each(self, batches: Iterable[Batch], by_row: RowCounter) -> _Counted:
        for batch in batches:
            mentions = MentionList()
            rows = enumerate(batch.split_requests(self.capture.routes))
            yield batch, ints([by_row.count(row, *each, mentions) for row, each in rows]), mentions

    def _count_logged(
        self, batches: Iterable[Batch], by_column: ColumnCounter, by_row: RowCounter
    ) -> _Counted:
        """Count a log's batches, by columns where possible."""
        table, routes = self.table, self.capture.routes
        for (batch, shapes), (columns, loose) in self.capture.workers.map(
            sent_columns, map(self._with_shapes, batches)
        ):
            mentions = MentionList()
            by_column.count(batch, columns, by_row.see, shapes, mentions)
            rows = np.flatnonzero(loose).tolist()
            for row, captured in zip(rows, batch.requests(loose), strict=True):
                split = captured.split(routes)
                by_row.count(row, captured, split, mentions, table.shapes[shapes[row]])
            yield batch, shapes, mentions

    def _with_shapes(self, batch: Batch) -> tuple[tuple[Batch, Ints], tuple[ShapedParts, Ints]]:
        assert batch.logged
        table, routes = self.table, self.capture.routes
        shapes = self._shapes.of_logged(batch.rows, batch.sessions, batch.logged.outlines, routes)
        people = np.asarray(table.people)[batch.sessions].astype(np.int32)
        return (batch, shapes), (batch.shaped(shapes, table.shapes, routes), people)

    def read_replies(self) -> Iterator[int]:
        """Find where replies hold the values that `count` saw. Yields the line reached."""
        table = self.table
        columns = ReplyColumns(table, self.capture.routes, self._shapes, self._is_private)
        self.matches, last = columns.matches, table.has_reply.rfind(1)
        for batch in self.capture.batches() if table.fields and last > 0 else ():
            rows, lines = batch.rows, batch.lines
            is_read = (table.at(table.has_reply, lines) > 0) & table.successes(lines)
            is_read &= rows.protocol.where("http".__eq__)
            for line, exchange in zip(lines[is_read].tolist(), rows[is_read], strict=True):
                columns.read(line, exchange)
            yield int(lines[-1])
            if lines[-1] >= last:
                break
