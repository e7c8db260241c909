"""The plan, applied at once to many values of one logged field.

Most values of a log are plain: a record's key, a cursor, or a value that is simply kept or
replaced. The checks that `Rewriter.value` makes for each value are made here once for the field.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import compress

import numpy as np

from replaykit.bulk.columns import NONE, Ints, Mask, ints, picked
from replaykit.compiler.apply.rewriter import BOUND, OMITTED, Rewriter
from replaykit.compiler.draft import Slot, slot_named
from replaykit.compiler.emit.timeline.builder import NOTHING, Entry, TimelineBuilder
from replaykit.compiler.index.part_columns import PartColumn, PartPlace
from replaykit.compiler.plan import Plan
from replaykit.correlate.records.model import RecordKey
from replaykit.correlate.records.sent import SentValues
from replaykit.correlate.table import CaptureTable, RequestField, Shape
from replaykit.detect.inner import PLAIN, is_mentioned
from replaykit.detect.names import Role
from replaykit.detect.usual_ids import plain_among
from replaykit.fields.formats.urls import decode, decode_pair
from replaykit.fields.http import part_nodes
from replaykit.fields.node import Node
from replaykit.sanitize.decide.survey import Field


class PlainValues:
    def __init__(
        self, rewriter: Rewriter, plan: Plan, table: CaptureTable, builder: TimelineBuilder
    ) -> None:
        self._rewriter, self._plan, self._table, self._builder = rewriter, plan, table, builder
        self._sanitizer = rewriter.sanitizer
        # For these fields, the value alone does not identify the record. The rest of the request
        # does, such as its person or its parent's key.
        self._varying = {
            place
            for place, key in plan.records.keys.items()
            if key.principal or key.qualifier or key.is_scoped
        }

    def varying_in(self, lines: Ints) -> SentValues | None:
        """The keys that these lines send, if the methods below need them."""
        return SentValues(self._table, lines, self._plan.records.keys) if self._varying else None

    def rows_apart(self, sent: SentValues, size: int) -> Mask:
        """The rows that send one of the `_varying` fields twice, or inside another value."""
        apart = np.zeros(size, bool)
        for place in self._varying:
            rows = sent.row[sent.of(place)]
            apart[rows[1:][np.diff(rows) == 0] if place.segment or place.in_query else rows] = True
        return apart

    def varying_records(self, column: PartColumn, sent: SentValues, size: int) -> Ints | None:
        """The record of each part, if its value alone does not tell."""
        if (field := self._field(column.place)) is None or field not in self._varying:
            return None
        records, uses = np.full(size, NONE), sent.of(field)
        records[sent.row[uses]] = sent.records(uses)
        return records[column.rows]

    def _field(self, place: PartPlace) -> RequestField | None:
        if place.shape == NONE:
            return None
        return self._table.shapes[place.shape].fields.get(part_nodes(place.part("0"))[-1].address)

    def entries(
        self, place: PartPlace, raws: list[str], records: Ints | None
    ) -> list[Entry | None]:
        """The timeline's entry for each value of a place; None for a value that is not plain."""
        found: list[Entry | None] = [None] * len(raws)
        if place.shape == NONE or (
            place.section == "query" and not PLAIN.fullmatch(place.prefix[:-1])
        ):
            return found
        shape, (*names, node) = self._table.shapes[place.shape], part_nodes(place.part("0"))
        if not (surveyed := self._without_rules(shape, names, node)):
            return found
        slot = slot_named(place.section, place.name or place.prefix[:-1])
        field, rest = self._field(place), ints(range(len(raws)))
        if field and (key := self._plan.records.keys.get(field)):
            rest = self._records(slot, surveyed, node, key, raws, records, found)
        codes = rest[plain_among(node, picked(raws, rest))]
        texts = picked(raws, codes)
        if field and field in self._plan.records.cursors and self._plan.adapts:
            entries = (
                self._cursors(surveyed, node, texts) if field.in_query else [None] * len(texts)
            )
        else:
            entries = self._builder.text_entries(slot, self._leaves(shape, surveyed, node, texts))
        for code, entry in zip(codes.tolist(), entries, strict=True):
            found[code] = entry
        return found

    def _without_rules(self, shape: Shape, names: list[Node], node: Node) -> Field | None:
        """A value's field, if the policy has no rule for it and its name stays."""
        survey, policy = self._sanitizer.survey, self._sanitizer.policy
        fields = [(survey.field(shape.label, each), each) for each in (*names, node)]
        if self._rewriter.seeds or any(policy.covering(field) for field, _ in fields):
            return None
        stays = self._rewriter.stays
        is_named = all(name.text in own.crowd and stays(own, name) for own, name in fields[:-1])
        return fields[-1][0] if is_named else None

    def _leaves(self, shape: Shape, field: Field, node: Node, texts: list[str]) -> list[str | None]:
        """What to send for each text; None for one that may have a source."""
        if field.role is Role.SIGNATURE:
            return [None] * len(texts)
        unsourced = self._rewriter.correlator.unsourced(shape, node, field.role, texts)
        made = iter(self._sanitizer.literals(field, node, list(compress(texts, unsourced))))
        return [next(made) if is_own else None for is_own in unsourced]

    def _records(
        self,
        slot: Slot,
        field: Field,
        node: Node,
        key: RecordKey,
        raws: list[str],
        records: Ints | None,
        found: list[Entry | None],
    ) -> Ints:
        """Put the entries of records in `found`. Return the indexes of the other values."""
        texts, joined = raws, "".join(raws)
        if "%" in joined or "+" in joined:
            texts = list(map(decode if slot.section == "path" else decode_pair, raws))
        if records is None:
            records = key.records.get_all(ints(map(hash, texts)))
        is_named = records != NONE
        if "://" in "".join(texts):  # A URI may be an identifier that is kept.
            is_named &= np.array(["://" not in text for text in texts], bool)
        if len(named := np.flatnonzero(is_named)):
            self._sanitizer.tally(field, *BOUND)
        stand_ins = self._sanitizer.literals(field, node, picked(texts, named))
        entries = self._builder.record_entries(slot, key, records[named].tolist(), stand_ins)
        for code, entry in zip(named.tolist(), entries, strict=True):
            found[code] = entry
        return np.flatnonzero(records == NONE)

    def _cursors(self, field: Field, node: Node, texts: list[str]) -> Sequence[Entry | None]:
        """Drop cursors, since a log has no reply to take them from."""
        is_omitted = list(map(is_mentioned, texts))
        for node.text in compress(texts, is_omitted):
            self._sanitizer.hide(field, node, *OMITTED, None)
        return [NOTHING if goes else None for goes in is_omitted]
