"""The stages that index a capture: who sends each value, and where replies hold those values."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from replaykit.bulk.columns import Ints, ints
from replaykit.bulk.spill import Spill
from replaykit.compiler.apply.seeds import SeedMaps
from replaykit.compiler.index.batch import Batch, Visit
from replaykit.compiler.index.capture import Capture
from replaykit.compiler.index.columns import ReplyColumns
from replaykit.compiler.index.count_columns import (
    MADE_UP_ANYWHERE,
    ColumnCounter,
    MentionList,
    Seen,
)
from replaykit.compiler.index.routes import OTHER
from replaykit.compiler.index.shapes import Shapes
from replaykit.compiler.part_cache import SHARED_SECTIONS, PartCache
from replaykit.compiler.protocol import ProtocolCompiler
from replaykit.correlate.generated.recognise import Write
from replaykit.correlate.records.searches import Matches
from replaykit.correlate.request_index import RequestIndex, wanted_words
from replaykit.correlate.table import ANY, CaptureTable, RequestField, Shape
from replaykit.detect.inner import descend, kind_of
from replaykit.detect.names import Role
from replaykit.detect.values import Kind
from replaykit.detect.words import is_vocabulary
from replaykit.fields.formats.expressions import TERM
from replaykit.fields.formats.urls import decode_pair, has_matrix
from replaykit.fields.http import Part
from replaykit.fields.node import Form, Node
from replaykit.sanitize.sanitizer import Sanitizer
from replaykit.traffic.exchange import Exchange, Flag

_MENTIONING_SECTIONS = ("path", "query", "body")
_MENTIONED_FORMS = (Form.TEXT, Form.NUMBER, Form.SEGMENT)
_MAX_MENTIONS = 64  # Of one part.
_MAX_MENTION = 400  # Characters.
_MAX_FIELDS = 10_000


class Index:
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
        self._cache: PartCache[Seen] = PartCache()
        self._last_headers: dict[int, int] = {}

    def may_quote(self, word: str) -> bool:
        """Whether a word of a route or a field's name may stand in a name of the workload's."""
        is_common = word in self.capture.routes.common or is_vocabulary(word)
        return is_common and not self._is_private(word)

    def _is_private(self, word: str) -> bool:
        return self._sanitizer.gate.hides(word)

    def count(self) -> Iterator[int]:
        """Read the requests. Yields the line reached, now and then."""
        counter = ColumnCounter(self._sanitizer, self.capture.lines)
        for batch in self.capture.batches():
            mentions = MentionList()
            if batch.targets:
                shapes = self._count_logged(batch, counter, mentions)
            else:
                visits = enumerate(batch.visits())
                shapes = ints(self._count_row(row, visit, mentions) for row, visit in visits)
            self.table.add(batch.rows, shapes, batch.sessions, mentions.in_order())
            for session in batch.sessions[batch.is_last].tolist():
                self.requests.close(session)
                self._last_headers.pop(session, None)
            yield int(batch.lines[-1])
        self._cache = PartCache()
        self.table.close()
        self._sanitizer.observed.finalize()

    def _count_logged(self, batch: Batch, counter: ColumnCounter, mentions: MentionList) -> Ints:
        """Returns the number of each row's shape."""
        assert batch.targets
        table, routes = self.table, self.capture.routes
        shapes = self._shapes.of_logged(batch.rows, batch.sessions, batch.targets.outlines, routes)
        columns, loose = batch.columns(shapes, table.shapes, routes)

        def see(part: Part, row: int, visit: Visit) -> Seen:
            line, session, _, exchange, compiler = visit
            return self._see(part, table.shapes[shapes[row]], compiler, exchange, session, line)

        counter.count(batch, columns, np.asarray(table.people)[batch.sessions], see, mentions)
        for row, visit in zip(np.flatnonzero(loose).tolist(), batch.visits(loose), strict=True):
            self._count_row(row, visit, mentions, table.shapes[shapes[row]])
        return shapes

    def _count_row(
        self, row: int, visit: Visit, mentions: MentionList, shape: Shape | None = None
    ) -> int:
        """Returns the number of its shape."""
        (line, session, _, exchange, compiler), requests, cache = visit, self.requests, self._cache
        route, parts = compiler.split(exchange, self.capture.routes)
        shape = shape or self._shapes.of(route, exchange, session)
        count, person = self._sanitizer.survey.count, self.table.people[session]
        has_replies = not exchange.flags & Flag.FROM_LOG
        if has_replies and exchange.protocol == "http":
            requests.addressed(session, exchange)
        if has_replies and exchange.headers:
            # Headers that a session sends again say nothing new about it.
            if self._last_headers.get(session) == (headers := hash(exchange.headers)):
                parts = [part for part in parts if part[0] not in SHARED_SECTIONS]
            self._last_headers[session] = headers
        for part in parts:
            key = part if part[0] in SHARED_SECTIONS else (shape, part)
            if (seen := cache.get(key)) is None:
                seen = self._see(part, shape, compiler, exchange, session, line)
                cache.put(key, part, seen)
            seen.add_sender(count, person)
            for place, value, length in seen.mentions:
                mentions.single.append((row, 0, place.number, value, length))
            if has_replies:
                requests.want(session, seen.words)
        if has_replies and (exchange.only_reads or exchange.method == "HEAD"):
            ids = [part[2] for part in parts if part[0] == "path"]
            requests.looked_up(session, line, exchange, ids)
        return shape.number

    def read_replies(self) -> Iterator[int]:
        """Call it after `count`, which says what to look for."""
        table = self.table
        columns = ReplyColumns(table, self.capture.routes, self._shapes, self._is_private)
        self.matches, last = columns.matches, table.has_reply.rfind(1)
        for line, _, _, exchange, _ in self.capture if table.fields and last > 0 else ():
            if table.has_reply[line] and exchange.protocol == "http" and table.succeeded(line):
                columns.read(line, exchange)
            if line >= last:
                break
            if not line % 10_000:
                yield line

    def _see(
        self,
        part: Part,
        shape: Shape,
        compiler: ProtocolCompiler,
        exchange: Exchange,
        session: int,
        line: int,
    ) -> Seen:
        sanitizer, scope = self._sanitizer, shape.label
        leaves: list[Node] = []
        containers: list[Node] = []
        descend(compiler.nodes(part), leaves, containers)
        if containers and part[0] == "body":
            sanitizer.gate.observe(containers[0].text)
        uses, write = [], None
        # With no reply to go by, only a 201 shows that a segment names something new.
        is_logged_url = exchange.flags & Flag.FROM_LOG and part[0] in ("path", "header")
        may_make = not exchange.only_reads and not (is_logged_url and exchange.status != 201)
        passwords = [
            n for n in containers if sanitizer.survey.field(scope, n).role is Role.PASSWORD
        ]
        for node in passwords + leaves:
            field = sanitizer.survey.field(scope, node)
            uses.append((field, sanitizer.observed.observe(field, node)))
            if sanitizer.policy.rules and (rule := sanitizer.rule_for(field, node)):
                if rule.action == "map":
                    self._seeds.learn(rule, node)
                elif rule.action == "keep":
                    sanitizer.stand_ins.reserve(node.text)
            elif node.form is Form.BODY or TERM in node.address:  # A query makes nothing.
                continue
            elif may_make or field.role in MADE_UP_ANYWHERE:
                write = write or Write(exchange, shape.segments, shape.operation)
                self.requests.see(node, field.role, field.number, write, session, line)
            if part[0] in _MENTIONING_SECTIONS and not exchange.flags & Flag.FROM_LOG:
                self.requests.may_name(node, field.role, field.number, exchange, session, line)
        words = [] if exchange.flags & Flag.FROM_LOG else wanted_words(containers + leaves)
        may_mention = compiler.has_records and shape.segments != OTHER
        if not (may_mention and part[0] in _MENTIONING_SECTIONS):
            return Seen(uses, words, [])
        return Seen(
            uses, words, [*self._mentions(shape, part, containers + leaves)][:_MAX_MENTIONS]
        )

    def _mentions(
        self, shape: Shape, part: Part, nodes: list[Node]
    ) -> Iterator[tuple[RequestField, int, int]]:
        """The values that may name a record. An encoded one is taken whole, a URL in parts."""
        wholes: list[str] = []
        depths: dict[str, int] = {}
        for node in nodes:
            text, address = node.text, node.address
            if node.form not in _MENTIONED_FORMS or not 0 < len(text) <= _MAX_MENTION:
                continue
            if text.startswith(("{", "[", "<", "/", "http")) or address.startswith(tuple(wholes)):
                continue
            if kind_of(text) is Kind.BOOLEAN or node.depth > depths.setdefault(address, node.depth):
                continue
            is_segment = address.startswith("path.") and address[5:].isdigit()
            if is_segment and (shape.segments[int(address[5:])] != ANY or has_matrix(text)):
                continue
            if is_segment and text in (".", ".."):
                continue
            wholes.append(f"{address}>")
            if (place := shape.fields.get(address)) is None:
                if len(self.table.fields) >= _MAX_FIELDS:
                    continue
                role = self._sanitizer.survey.field(shape.label, node).role
                number = len(self.table.fields)
                place = RequestField(number, shape, address, node.name, node.parent, role)
                place.sent_as = decode_pair(part[2].partition("=")[0]) if place.in_query else ""
                self.table.fields.append(shape.fields.setdefault(address, place))
            place.sample(text)
            yield place, hash(text), len(text)
