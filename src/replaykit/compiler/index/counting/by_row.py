"""Counting values one request at a time, for requests with replies and a log's unusual rows."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec import Struct

from replaykit.compiler.apply.seeds import SeedMaps
from replaykit.compiler.index.batch import CapturedRequest, Split
from replaykit.compiler.index.counting.by_column import (
    MADE_UP_ANYWHERE,
    MentionList,
    Seen,
)
from replaykit.compiler.index.routes import OTHER
from replaykit.compiler.index.shapes import Shapes
from replaykit.compiler.part_cache import SHARED_SECTIONS, PartCache, Token, token_in
from replaykit.correlate.generated.recognise import Write, may_be_generated
from replaykit.correlate.request_index import RequestIndex, wanted_words, words_of_a_value
from replaykit.correlate.table import ANY, CaptureTable, RequestField, Shape
from replaykit.detect.inner import descend, kind_of
from replaykit.detect.names import Role
from replaykit.detect.values import Kind
from replaykit.fields.formats.expressions import TERM
from replaykit.fields.formats.urls import decode_pair, has_matrix
from replaykit.fields.http import Part
from replaykit.fields.node import Form, Node
from replaykit.sanitize.decide.survey import Field
from replaykit.sanitize.evidence import CROWD
from replaykit.sanitize.sanitizer import Sanitizer
from replaykit.traffic.exchange import Flag

_MENTIONING_SECTIONS = ("path", "query", "body")  # The sections whose values may name a record.
_MENTIONED_FORMS = (Form.TEXT, Form.NUMBER, Form.SEGMENT)
_MAX_MENTIONS = 64  # Of one part.
_MAX_MENTION = 400  # Characters.
_MAX_FIELDS = 10_000
_MAX_TOKEN_FIELDS = 20_000


class _TokenField(Struct):
    """A field with so many tokens observed that another would teach nothing new."""

    token: Token
    field: Field
    mentioned_in: RequestField | None
    may_be_new: bool  # Whether the client may have made its tokens up.
    words: list[bytes]  # Of the text before the token, such as `Bearer `.


class RowCounter:
    def __init__(
        self,
        table: CaptureTable,
        shapes: Shapes,
        requests: RequestIndex,
        sanitizer: Sanitizer,
        seeds: SeedMaps,
    ) -> None:
        self._table, self._shapes = table, shapes
        self._requests, self._sanitizer, self._seeds = requests, sanitizer, seeds
        self._cache: PartCache[Seen] = PartCache()
        self._tokens: dict[tuple[Shape, str, str], _TokenField] = {}
        self._last_headers: dict[int, int] = {}

    def count(
        self,
        row: int,
        captured: CapturedRequest,
        split: Split,
        mentions: MentionList,
        shape: Shape | None = None,
    ) -> int:
        """Count one request's values, and return the number of its shape."""
        (line, session, _, exchange, _), (route, parts), requests = captured, split, self._requests
        shape = shape or self._shapes.of(route, exchange, session)
        has_replies = not exchange.flags & Flag.FROM_LOG
        if has_replies and exchange.protocol == "http":
            requests.addressed(session, exchange)
        if has_replies and exchange.headers:
            # Headers that a session sends again say nothing new about it.
            if self._last_headers.get(session) == (headers := hash(exchange.headers)):
                parts = [part for part in parts if part[0] not in SHARED_SECTIONS]
            self._last_headers[session] = headers
        words: list[bytes] = []
        cached, tokens = self._cache.get, self._tokens if has_replies else {}
        for part in parts:
            section, name, raw = part
            key = part if section in SHARED_SECTIONS else (shape, part)
            if (seen := cached(key)) is None:
                known = tokens.get((shape, section, name or raw.partition("=")[0]))
                if known and (node := known.token.of(part)):
                    self._see_token(node, known, shape, captured)
                    words += known.words
                    if place := known.mentioned_in:
                        mentions.single.append(
                            (row, 0, place.number, hash(node.text), len(node.text))
                        )
                    continue
                self._cache.put(key, part, seen := self.see(part, shape, captured))
            if seen.uncounted:
                seen.add_sender(self._sanitizer.survey.count, self._table.people[session])
            for place, value, length in seen.mentions:
                mentions.single.append((row, 0, place.number, value, length))
            words += seen.words
        if has_replies:
            requests.want(session, words)
            if exchange.only_reads or exchange.method == "HEAD":
                ids = [raw for section, _, raw in parts if section == "path"]
                requests.looked_up(session, line, exchange, ids)
        return shape.number

    def close(self, session: int) -> None:
        self._requests.close(session)
        self._last_headers.pop(session, None)

    def _see_token(
        self, node: Node, known: _TokenField, shape: Shape, captured: CapturedRequest
    ) -> None:
        """What `see` would do, without opening the part or observing its value."""
        (line, session, _, exchange, _), field, requests = captured, known.field, self._requests
        if known.may_be_new and (not exchange.only_reads or field.role in MADE_UP_ANYWHERE):
            write = Write(exchange, shape.segments, shape.operation)
            requests.see(node, field.role, field.number, write, session, line)
        if known.mentioned_in:
            requests.may_name(node, field.role, field.number, exchange, session, line)
        requests.want_token(session, node.text)

    def _note_token(self, part: Part, shape: Shape, leaves: list[Node], seen: Seen) -> None:
        """Let later tokens in this place take `_see_token`, once its field is known well enough."""
        section, name, raw = part
        node, field = leaves[-1], seen.uncounted[-1][0]
        place = seen.mentions[0][0] if seen.mentions else None
        if section in _MENTIONING_SECTIONS and not (place and place.is_sampled):
            return
        is_known = field.is_sampled and len(field.people) >= CROWD
        names_are_known = all(text in each.crowd for each, text in seen.uncounted[:-1])
        if is_known and names_are_known and not self._sanitizer.policy.covering(field):
            if len(self._tokens) < _MAX_TOKEN_FIELDS and (token := token_in(part, node)):
                is_new = may_be_generated(node, field.role) or field.role is Role.PASSWORD
                known = _TokenField(token, field, place, is_new, words_of_a_value(token.prefix))
                self._tokens[shape, section, name or raw.partition("=")[0]] = known

    def see(self, part: Part, shape: Shape, captured: CapturedRequest) -> Seen:
        """Open a part, and observe its values. `captured` is the first request that has it."""
        line, session, _, exchange, compiler = captured
        sanitizer, scope, (section, _, raw) = self._sanitizer, shape.label, part
        leaves: list[Node] = []
        containers: list[Node] = []
        descend(compiler.nodes(part), leaves, containers)
        if containers and section == "body":
            sanitizer.outlet.watch(containers[0].text)
        uses, write = [], None
        # A log has no replies, so only a 201 suggests that the client generated a value in the URL.
        is_logged_url = exchange.flags & Flag.FROM_LOG and section in ("path", "header")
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
            elif node.form is Form.BODY or TERM in node.address:  # Neither is ever generated.
                continue
            elif may_make or field.role in MADE_UP_ANYWHERE:
                write = write or Write(exchange, shape.segments, shape.operation)
                self._requests.see(node, field.role, field.number, write, session, line)
            if section in _MENTIONING_SECTIONS and not exchange.flags & Flag.FROM_LOG:
                self._requests.may_name(node, field.role, field.number, exchange, session, line)
        words = [] if exchange.flags & Flag.FROM_LOG else wanted_words(containers + leaves)
        may_mention = compiler.has_records and shape.segments != OTHER
        seen = Seen(uses, words, [])
        if may_mention and section in _MENTIONING_SECTIONS:
            seen.mentions.extend([*self._mentions(shape, raw, containers + leaves)][:_MAX_MENTIONS])
        if words and 0 < len(leaves) <= 2 and compiler.has_records:
            self._note_token(part, shape, leaves, seen)
        return seen

    def _mentions(
        self, shape: Shape, raw: str, nodes: list[Node]
    ) -> Iterator[tuple[RequestField, int, int]]:
        """Yield the field, hash and length of each value that may name a record.

        An encoded value counts as a whole. A URL or a document counts by the values in it.
        """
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
                if len(self._table.fields) >= _MAX_FIELDS:
                    continue
                role = self._sanitizer.survey.field(shape.label, node).role
                number = len(self._table.fields)
                place = RequestField(number, shape, address, node.name, node.parent, role)
                place.sent_as = decode_pair(raw.partition("=")[0]) if place.in_query else ""
                self._table.fields.append(shape.fields.setdefault(address, place))
            place.sample(text)
            yield place, hash(text), len(text)
