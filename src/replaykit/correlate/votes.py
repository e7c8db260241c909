"""What a sample of sessions says about each field, and the rule that follows from it.

The sample is correlated one value at a time, with no rules. Each value is then a vote: for the
place in a reply that it was linked to, or for being generated, kept or replaced. One session may
hold a search term that happens to equal a title in an earlier list. Only a source that sessions
agree on becomes a rule.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field

from replaykit.correlate.entities import is_id_name
from replaykit.correlate.links.request_values import ISSUED_ROLES
from replaykit.correlate.rules import (
    ENOUGH_SESSIONS,
    FieldId,
    FieldRule,
    RuleAction,
    SourceEvidence,
    field_id,
)
from replaykit.correlate.sources import (
    ClockRef,
    ExtractionRule,
    GeneratedRef,
    InputRef,
    Link,
    ReplySource,
)
from replaykit.correlate.table import CaptureTable, Shape
from replaykit.detect.names import Role
from replaykit.fields.http import set_cookies
from replaykit.fields.node import Form, Node, Placeholder, Value
from replaykit.traffic.exchange import Exchange

_ACTIONS = {
    Link: RuleAction.LINK,
    GeneratedRef: RuleAction.GENERATE,
    InputRef: RuleAction.INPUT,
    ClockRef: RuleAction.CLOCK,
}
_MAX_FIELDS = 20_000  # Bounds memory, where a body's keys are data.
_LOGGED_ROWS = 100_000  # Enough of a log to show which requests follow which.
# A kept value of this length or more is not searched for, so it cannot vote against a link.
_SEARCHED_IF_KEPT = 5
_AGREED = 0.5  # A source is believed if this share of the rows that could use it did.
_NEEDED = 0.9  # If this share had a source, a row without one is expected to be refused.


@dataclass
class FieldVotes:
    name: str
    role: Role
    is_id: bool
    actions: Counter[RuleAction] = field(default_factory=Counter)
    inputs: Counter[str] = field(default_factory=Counter)
    links: list[tuple[int, Link]] = field(default_factory=list)  # Each with the line that used it.
    # The sessions that used each source.
    voters: dict[ReplySource, set[int]] = field(default_factory=dict)
    # Rows by their session's history: a bit mask of the shapes that it had had replies to.
    histories: Counter[int] = field(default_factory=Counter)
    values: dict[int, list[int]] = field(default_factory=dict)  # Hashed, by session.
    unsourced: list[int] = field(default_factory=list)  # Lines whose value no reply explained.
    example: str = ""  # One value, for its form.

    def chances(self, sources: Iterable[ReplySource]) -> int:
        """How many rows could have used one of these sources, having had a reply of its shape."""
        shapes = {source.shape for source in sources}
        bits = sum(1 << shape.number for shape in shapes if isinstance(shape, Shape))
        return sum(rows for history, rows in self.histories.items() if history & bits)

    def is_constant_in_sessions(self) -> bool:
        """Whether sessions send one value again and again."""
        repeated = [values for values in self.values.values() if len(values) > 1]
        changing = sum(len(set(values)) > 1 for values in repeated)
        return bool(repeated) and changing <= 0.1 * len(repeated)


class Votes:
    def __init__(self) -> None:
        self.fields: dict[FieldId, FieldVotes] = {}
        self.depends: dict[int, set[int]] = {}  # The lines whose replies each line needed.
        self.cleared_cookies: set[tuple[Shape, str]] = set()
        self._histories: defaultdict[int, int] = defaultdict(int)
        self._line = self._session = 0
        self._shape: Shape

    def begin(self, line: int, session: int, shape: Shape) -> None:
        self._line, self._session, self._shape = line, session, shape

    def end(self, depends: set[int], exchange: Exchange) -> None:
        cookies = set_cookies(exchange.reply_headers)
        self.cleared_cookies.update((self._shape, name) for name, text in cookies if not text)
        self.depends[self._line] = depends
        self._histories[self._session] |= 1 << self._shape.number

    def cast(self, node: Node, role: Role, result: Value | None, kept: bool) -> None:
        """Count what became of one value of the current row."""
        place = field_id(self._shape, node.address)
        if node.form is Form.KEY or (len(self.fields) >= _MAX_FIELDS and place not in self.fields):
            return
        if (votes := self.fields.get(place)) is None:
            is_id = node.form is Form.SEGMENT or role is Role.ID or is_id_name(node.name)
            votes = self.fields[place] = FieldVotes(node.name, role, is_id)
        sources = (piece.source for piece in result or () if isinstance(piece, Placeholder))
        source = next(sources, None)
        action = _ACTIONS.get(
            type(source), RuleAction.KEEP if kept or source else RuleAction.STAND_IN
        )
        votes.actions[action] += 1
        if action is not RuleAction.KEEP or len(node.text) < _SEARCHED_IF_KEPT:
            votes.histories[self._histories[self._session]] += 1
        votes.values.setdefault(self._session, []).append(hash(node.text))
        if isinstance(source, Link) and source.source:
            votes.links.append((self._line, source))
            votes.voters.setdefault(source.source, set()).add(self._session)
        elif action is not RuleAction.KEEP:
            votes.unsourced.append(self._line)
            votes.example = node.text
        if isinstance(source, InputRef):
            votes.inputs[source.name] += 1

    def rules(self) -> dict[FieldId, FieldRule]:
        return {place: _rule(place, votes) for place, votes in self.fields.items()}


def _rule(place: FieldId, votes: FieldVotes) -> FieldRule:
    hits = Counter(link.source for _, link in votes.links if link.source)
    extractions: dict[ReplySource, ExtractionRule] = {}
    for _, link in votes.links:
        assert link.source
        extractions.setdefault(link.source, link.extraction)
    seen = {
        source: SourceEvidence(
            extractions[source],
            len(votes.voters[source]),
            count / max(votes.chances([source]), count),
        )
        for source, count in hits.most_common()
    }
    others = Counter(
        {action: n for action, n in votes.actions.items() if action != RuleAction.LINK}
    )
    otherwise = others.most_common(1)[0][0] if others else RuleAction.STAND_IN
    rule = FieldRule(otherwise, otherwise, votes.actions.total(), len(votes.values))
    share = hits.total() / max(votes.chances(hits), 1)
    for source, evidence in seen.items():
        is_agreed = rule.sessions < ENOUGH_SESSIONS or _is_agreed(source, seen, share, votes)
        (rule.sources if is_agreed else rule.runners_up)[source] = evidence
    if rule.sources:
        rule.action = RuleAction.LINK
        if _is_needed(place, rule, votes, share):
            rule.otherwise = RuleAction.LEAVE_OUT
    return rule


def _is_agreed(
    source: ReplySource, seen: dict[ReplySource, SourceEvidence], share: float, votes: FieldVotes
) -> bool:
    """Whether sessions agree on a source.

    `share` is the part of the field's rows that had any source, of those that could have had one.
    """
    mine, best = seen[source], next(iter(seen))
    if source.extractor.regex and source.extractor.header and not best.extractor.regex:
        return False  # A piece of an ETag, where most rows have the id itself.
    if mine.agreement >= _AGREED:
        return True
    # An id may come from any of several lists, or from before the capture, so each source alone is
    # used less. Two sessions are then enough, if the field is linked often enough.
    return mine.sessions > 1 and (share >= _AGREED or (votes.is_id and share >= _AGREED / 5))


def _is_needed(place: FieldId, rule: FieldRule, votes: FieldVotes, share: float) -> bool:
    """Whether a row without the source would be refused. A read can do without a header."""
    if place.address.startswith(("cookie.", "header.referer", "header.if-none", "header.if-mod")):
        return False
    voters = set().union(*(votes.voters[source] for source in rule.sources))
    return share >= (_AGREED if votes.role in ISSUED_ROLES else _NEEDED) and len(voters) > 1


def check_against_the_log(rules: dict[FieldId, FieldRule], table: CaptureTable) -> None:
    """Turn down those of an example's links that the order of the log contradicts.

    An example is only one session. A link is dropped if most logged requests of its shape do not
    come after a request of its source's shape.
    """
    linked = {place.shape for place, rule in rules.items() if rule.sources and place.shape}
    lines = table.lines()[table.example_rows :][:_LOGGED_ROWS]
    sent: defaultdict[int, set[Shape]] = defaultdict(set)
    rows: Counter[Shape] = Counter()
    after: Counter[tuple[Shape, Hashable]] = Counter()
    for line in lines:
        shape, earlier = table.shape(line), sent[table.session[line]]
        # Early in the log, the source may lie before its start.
        if shape in linked and line > lines[len(lines) // 2]:
            rows[shape] += 1
            after.update((shape, other) for other in earlier)
        earlier.add(shape)
    for (place, _), rule in rules.items():
        for source, evidence in list(rule.sources.items()) if place and rows[place] else ():
            assert place
            if (
                after[place, source.shape] < _AGREED * rows[place]
                and not evidence.extraction.secret
            ):
                rule.runners_up[source] = rule.sources.pop(source)
