"""From the index of a capture to its plan."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence

from replaykit.compiler.apply.stage import ApplyStage
from replaykit.compiler.index.counting.stage import Index
from replaykit.compiler.plan import Plan
from replaykit.correlate.entities import slug
from replaykit.correlate.journeys import half_finished
from replaykit.correlate.logins.finder import AccountFinder
from replaykit.correlate.records.evidence import RecordEvidence
from replaykit.correlate.records.inference import infer_records
from replaykit.correlate.records.model import Records
from replaykit.correlate.rules import FieldId, FieldRule, RuleAction, SourceEvidence, field_id
from replaykit.correlate.sources import ExtractionRule, ReplySource
from replaykit.correlate.table import CaptureTable, RequestField
from replaykit.correlate.votes import Votes, check_against_the_log
from replaykit.detect.logins import LoginAttempt
from replaykit.detect.words import is_vocabulary
from replaykit.fields.node import Form, Node
from replaykit.sanitize.evidence import CROWD
from replaykit.sanitize.sanitizer import Sanitizer
from replaykit.traffic.exchange import Exchange

# Only a sample of the capture votes. These limit its size.
_SESSIONS_OF_A_SHAPE = 40
_ROWS_OF_A_SESSION = 300
_MAX_ROWS = 8000
_MAX_LOGINS = 30
_ROWS_AFTER_A_LOGIN = 40
_MAX_BYTES = 40 << 20  # Of the sampled bodies. A reply's bytes count for a sixteenth.
_LONG_LOG = 300  # A log with more requests is treated as an incident, whoever sent them.


def infer(index: Index, sanitizer: Sanitizer, rehearsal: ApplyStage, keep_all: bool) -> Plan:
    """Decide each field's rule, and find the logins and the records.

    `rehearsal` rewrites a sample of requests with no plan, and its results are thrown away. What
    becomes of each value there is one vote for its field's rule.
    """
    table, logins = index.table, index.requests.logins
    votes = Votes()
    exchanges = _gather_votes(index, rehearsal, votes)
    rules, evidence = votes.rules(), RecordEvidence(table)
    finder = AccountFinder(table, votes, rules, exchanges, evidence.is_constant_in_sessions)
    accounts = finder.find(logins)
    for place, name in accounts.inputs.items():
        rule = rules.setdefault(place, FieldRule(RuleAction.INPUT))
        rule.input, rule.otherwise = name, RuleAction.INPUT
        rule.proves_login, rule.outlives_login = (
            place in accounts.proofs,
            accounts.outlives_login(name),
        )

    if table.example_rows:
        own = {place: rule for place, rule in rules.items() if not rule.input}
        check_against_the_log(own, table)

    def stays(place: RequestField, text: str) -> bool:
        form = Form.SEGMENT if place.segment else Form.TEXT
        node = Node(text, place.address, place.name, place.parent, form)
        field = sanitizer.survey.field(place.shape.label, node)
        return sanitizer.keep_rules.reason_to_keep(field, node) is not None

    taken = {place for place in table.fields if (place.shape, place.address) in accounts.inputs}
    logged_rows = table.has_reply.count(0) - 1
    is_incident = index.people >= CROWD or logged_rows > _LONG_LOG or bool(table.example_rows)
    linked = (source.shape for rule in rules.values() for source in rule.sources)
    drawn_on = set() if is_incident else set(linked)
    records = infer_records(table, evidence, index.matches, taken, stays, index.may_quote, drawn_on)
    _add_record_rules(rules, records)
    if any(kind.leads_on for kind in records.kinds):
        finder.lend_a_login(logins)
    plan = Plan(rules, records, accounts, is_incident=is_incident, adapts=not keep_all)
    if is_incident and plan.adapts:
        _withhold_keys(records, sanitizer)
        plan.half_finished = half_finished(table, accounts.entering)
    return plan


def _gather_votes(index: Index, rehearsal: ApplyStage, votes: Votes) -> dict[int, Exchange]:
    """Fill `votes`. Return the exchanges of logins, and those that came soon after, by line."""
    table, logins = index.table, index.requests.logins
    lines = _sample(table, logins)
    exchanges: dict[int, Exchange] = {}
    since_login: Counter[int] = Counter()
    room = _MAX_BYTES
    for line, exchange in rehearsal.vote(lines, votes):
        session = table.session[line]
        if session in logins and since_login[session] < _ROWS_AFTER_A_LOGIN:
            since_login[session] += line > logins[session][0].row
            exchanges[line] = exchange
        if (room := room - len(exchange.body) - len(exchange.reply_body) // 16) < 0:
            break
    return exchanges


def _sample(table: CaptureTable, logins: Mapping[int, Sequence[LoginAttempt]]) -> set[int]:
    """The lines of enough sessions to show every shape, and of some that log in."""
    chosen = {*[session for session in logins if _has_password(logins[session])][:_MAX_LOGINS]}
    visitors: dict[int, set[int]] = {}
    has_replies = table.has_replies
    for line in table.lines()[: None if has_replies else _MAX_ROWS // 8]:
        if table.has_reply[line] or not has_replies:
            sessions = visitors.setdefault(table.shape(line).number, set())
            if len(sessions) < _SESSIONS_OF_A_SHAPE:
                sessions.add(table.session[line])
    chosen = chosen.union(*visitors.values())
    rows: Counter[int] = Counter()
    lines: set[int] = set()
    for line in table.lines()[: None if has_replies else _MAX_ROWS // 8]:
        if (session := table.session[line]) in chosen:
            rows[session] += 1
            is_wanted = len(lines) < _MAX_ROWS or session in logins
            if line <= table.example_rows or (rows[session] <= _ROWS_OF_A_SESSION and is_wanted):
                lines.add(line)
    return lines


def _withhold_keys(records: Records, sanitizer: Sanitizer) -> None:
    """Replace the keys of listed records, even where a crowd sends them.

    A popular key may be a person's name, and the target will supply its own keys anyway. Dictionary
    words stay, in case they turn out to be the app's own.
    """
    for place, key in records.keys.items():
        if key.kind.lists and not (key.kind.search or key.is_integer):
            node = Node("", place.address, place.name, place.parent)
            common = sanitizer.survey.field(place.shape.label, node).crowd
            sanitizer.keep_rules.withheld.update(text for text in common if not is_vocabulary(text))


def _has_password(logins: Sequence[LoginAttempt]) -> bool:
    return any(login.password for login in logins)


def _add_record_rules(rules: dict[FieldId, FieldRule], records: Records) -> None:
    """Give rules to the fields that hold keys, numbers taken from replies, or cursors."""
    for place, key in records.keys.items():
        rule = rules.setdefault(field_id(place.shape, place.address), FieldRule(RuleAction.RECORD))
        rule.key, rule.otherwise = key, RuleAction.RECORD
        if key.kind.is_transient:
            rule.action, rule.otherwise = RuleAction.LINK, RuleAction.LEAVE_OUT
        elif key.is_listed or not rule.sources:
            rule.action = RuleAction.RECORD
    for place, columns in records.handed_on.items():
        rule = rules.setdefault(field_id(place.shape, place.address), FieldRule(RuleAction.LINK))
        rule.action = RuleAction.LINK
        for column in columns:
            found = SourceEvidence(
                ExtractionRule(slug(column.name), column.extractor), rule.sessions, 1
            )
            rule.sources.setdefault(ReplySource(column.shape, column.extractor), found)
            rule.runners_up.pop(ReplySource(column.shape, column.extractor), None)
    for place in records.cursors:
        rule = rules.setdefault(field_id(place.shape, place.address), FieldRule(RuleAction.LINK))
        rule.action, rule.otherwise = RuleAction.LINK, RuleAction.OMIT
