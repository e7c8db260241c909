"""The policy's `link` and `generate` rules, which take the place of the plan's rule for a field."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from replaykit.bulk.spill import Spill
from replaykit.compiler.index.counting.stage import Index
from replaykit.correlate.correlator import Correlator
from replaykit.correlate.entities import is_control_name, slug, subject_of
from replaykit.correlate.generated.recognise import GeneratedValue, generator_like
from replaykit.correlate.links.candidates import Candidate, ReplySearch, Wanted
from replaykit.correlate.links.extraction_rules import ExtractionRuleBuilder
from replaykit.correlate.links.request_values import SECRET_ROLES
from replaykit.correlate.replies import key_word
from replaykit.correlate.sources import ExtractionRule, Link, ReplySource
from replaykit.correlate.table import Shape
from replaykit.detect.inner import STANDARD_HEADERS, descend
from replaykit.detect.quoting import Quoting
from replaykit.fields.extract import as_text, compile_search
from replaykit.fields.http import set_cookies
from replaykit.fields.node import Form, Node, Placeholder, Value
from replaykit.fields.reply import NotFound, Reply
from replaykit.sanitize.decide.survey import Field
from replaykit.sanitize.policy import Rule
from replaykit.sanitize.sanitizer import Sanitizer
from replaykit.traffic.exchange import Exchange, Flag

_REPLIES_KEPT = 50  # For each session, of those that some rule may draw on.
_SHORTEST_NAME = 4  # A shorter value may be equal to another field's by chance.


class _Earlier(NamedTuple):
    """A reply that a `link` rule may draw on. `handle` finds it in the spill."""

    line: int
    shape: Shape
    handle: tuple[int, int]
    is_whole: bool  # Whether the capture has the reply's body.


def request_nodes(roots: list[Node]) -> list[Node]:
    """Every value under these roots, containers first."""
    leaves: list[Node] = []
    containers: list[Node] = []
    descend(roots, leaves, containers)
    return [node for node in (*containers, *leaves) if node.form is not Form.BODY]


def reserve_generated(index: Index, sanitizer: Sanitizer) -> dict[str, GeneratedValue]:
    """Find the values that `generate` rules cover, by their text.

    This comes before rewriting, since a request may send a name before the one that creates it, as
    a search does.
    """
    found: dict[str, GeneratedValue] = {}
    policy, requests = sanitizer.policy, index.requests
    if not any(rule.action == "generate" for rule in policy.rules):
        return found
    for line, session, _, exchange, compiler in index.capture:
        route, parts = compiler.split(exchange, index.capture.routes)
        for node in request_nodes([root for part in parts for root in compiler.nodes(part)]):
            field = sanitizer.survey.field(route.label, node)
            rule = policy.source_rule_for(field, node.text)
            if not rule or rule.action != "generate" or not node.text or node.text in found:
                continue
            if not (made := requests.generated(node.text)):
                name = slug(node.name) if is_control_name(node.name) else "name"
                made = GeneratedValue(
                    name, generator_like(node), requests.generated_count, session, line,
                    field.number, subject_of(route.segments, exchange.body),
                )  # fmt: skip
                requests.generated_count += 1
            found[node.text] = made
    return found


class Directions:
    """Applies those rules. Call `source` for a request's values, and then `end`."""

    def __init__(
        self,
        sanitizer: Sanitizer,
        correlator: Correlator,
        generated: dict[str, GeneratedValue],
        spill: Spill,
    ) -> None:
        self._policy, self._correlator = sanitizer.policy, correlator
        self._tracker = correlator.tracker
        self._generated, self._spill = generated, spill
        self._routes = [rule.source for rule in self._policy.rules if rule.source]
        self.is_active = bool(self._routes or generated)
        self._earlier: dict[int, deque[_Earlier]] = {}

    def end(self, exchange: Exchange, is_last: bool) -> None:
        shape = self._tracker.shape
        if is_last:
            self._earlier.pop(self._tracker.session, None)
        elif exchange.reply_headers and any(route.fullmatch(shape.label) for route in self._routes):
            handle = self._spill.put((exchange.status, exchange.reply_headers, exchange.reply_body))
            is_whole = not exchange.flags & Flag.REPLY_BODY_MISSING
            kept = self._earlier.setdefault(self._tracker.session, deque(maxlen=_REPLIES_KEPT))
            kept.appendleft(_Earlier(self._tracker.line, shape, handle, is_whole))

    def source(self, field: Field, node: Node) -> Value | None:
        """The reference that a rule gives a value; None if the plan should decide."""
        if node.form in (Form.BODY, Form.BINARY) or node.address in STANDARD_HEADERS:
            return None
        rule = self._policy.source_rule_for(field, node.text)
        if rule and rule.action == "link":
            return self._link(rule, field, node)
        made = self._generated.get(node.text)
        if made and (rule or self._is_early_use(made, field, node)):
            return self._correlator.generate(node.text, made, field.role)
        return None

    def _is_early_use(self, made: GeneratedValue, field: Field, node: Node) -> bool:
        """Whether a session sends a generated name before the request that creates it."""
        is_route_word = node.form is Form.SEGMENT and self._tracker.exchange.status < 400
        return (
            made.session == self._tracker.session
            and self._tracker.line < made.line
            and len(node.text) >= _SHORTEST_NAME
            and not (is_route_word or node.form is Form.KEY)
            and not self._policy.rule_for(field, node.text)
        )

    def _link(self, rule: Rule, field: Field, node: Node) -> Value | None:
        """Link to the latest reply that gave the value, or else to one whose body is missing."""
        if self._tracker.exchange.flags & Flag.FROM_LOG:
            return None
        assert rule.source and rule.capture
        name = slug(node.name) if is_control_name(node.name) else "value"
        plain = ExtractionRule(name, rule.capture, secret=rule.secret or field.role in SECRET_ROLES)
        replies = [
            each
            for each in self._earlier.get(self._tracker.session, ())
            if rule.source.fullmatch(each.shape.label)
        ]
        found = next(self._replies_holding(replies, plain, node), None)
        earlier, extraction = found or (next((e for e in replies if not e.is_whole), None), plain)
        if earlier is None:
            return None
        self._policy.note_used(rule)
        self._tracker.depends.add(earlier.line)
        return (
            Placeholder(Link(earlier.line, extraction, ReplySource(earlier.shape, rule.capture))),
        )

    def _replies_holding(
        self, replies: list[_Earlier], plain: ExtractionRule, node: Node
    ) -> Iterator[tuple[_Earlier, ExtractionRule]]:
        """Yield each reply in which the rule finds the value, with a rule that picks just that."""
        how, memory = plain.extractor, self._tracker.memory
        for earlier in replies:
            status, headers, body = self._spill.get(earlier.handle)
            reply = Reply(status, headers, body, dict(set_cookies(headers)))
            try:
                texts = [as_text(value) for value in compile_search(how)(reply, None, None)]
            except NotFound:
                continue
            if node.text not in texts:
                continue
            if how.pick is not None or len(set(texts)) == 1:
                yield earlier, plain
                continue
            # The extractor matches several values, so it needs a condition or a position.
            places = places_of(node.text, node.name, reply, memory.gate)
            place = next((each for each in places if each.extractor == how), None)
            best = place and ExtractionRuleBuilder(place, reply, earlier.line, memory).best(
                plain.secret
            )
            by_position = replace(plain, extractor=replace(how, pick=texts.index(node.text)))
            yield earlier, best[0] if best else by_position


def places_of(text: str, name: str, reply: Reply, gate: Quoting) -> list[Candidate]:
    """Where a reply holds a value that a request calls `name`."""
    if not (word := key_word(text)):
        return []
    wanted = Wanted(word, text, name, may_be_cut=len(text) >= 8)
    return ReplySearch(reply, frozenset(), wanted, gate.hides, gate).candidates()
