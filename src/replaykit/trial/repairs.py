"""Proposes rules that might remove one difference, likeliest first. Only a run can tell.

The scores only order the proposals. A value gains for being in the differing request itself, being
named or quoted in the error reply, and being a guessed link. If the request worked in the first
iteration, a name has collided, so `generate` gains and `link` loses.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Final, NamedTuple

from replaykit.compiler.apply.journal import JournalEntry, ValueDecision
from replaykit.compiler.emit.explain.evidence import action_of, is_aside
from replaykit.compiler.pipeline import Workings
from replaykit.correlate.sources import Link
from replaykit.detect.inner import kind_of
from replaykit.detect.names import Role
from replaykit.detect.values import Kind
from replaykit.fields.extractor import Extractor
from replaykit.fields.node import Form
from replaykit.fields.reply import Reply
from replaykit.replay.debug.suspects import is_named_in
from replaykit.trial.differences import ReplyDifference
from replaykit.trial.earlier_values import earlier_values
from replaykit.trial.iterations import Played
from replaykit.trial.rules_file import WrittenRule
from replaykit.trial.vocabulary import Vocabulary, may_be_a_constant
from replaykit.workload.review.evidence import BOUND, GENERATED, GUESSED, KEPT, LINKED, REPLACED

# This many earlier writes are suspected too. One may be accepted, and only a later reply show that
# it failed.
_EARLIER_WRITES: Final = 3
_LINKS_OF_A_VALUE: Final = 2
_MAX_VALUES: Final = 60  # Of each request.
_SEARCHED_CHARACTERS: Final = 20_000
_FIXED: Final = (KEPT, REPLACED)
_OPEN_TO_REPAIR: Final = (*_FIXED, GENERATED, LINKED, GUESSED, BOUND)


class Repair(NamedTuple):
    rules: tuple[WrittenRule, ...]
    messages: tuple[str, ...]  # Safe to print, once a run has shown that it is right.

    def __add__(self, other: Repair) -> Repair:  # type: ignore[override]
        rules = (*self.rules, *(rule for rule in other.rules if rule not in self.rules))
        return Repair(rules, (*self.messages, *other.messages))


class _Value(NamedTuple):
    played: Played
    decision: ValueDecision
    weight: float  # 0 in the differing request, less in earlier writes, and 1 in a later request.

    @property
    def action(self) -> str:
        return action_of(self.decision)


class Proposer:
    """Makes the proposals for one request whose reply differed."""

    def __init__(
        self,
        workings: Workings,
        played: dict[int, Played],
        difference: ReplyDifference,
        worked_once: bool,
    ) -> None:
        line, self._difference = difference.line, difference
        self._workings, self._explainer = workings, workings.explainer
        self._differing, self._played, self._worked_once = played[line], played, worked_once
        self._own = [p for p in played.values() if p.entry.session == played[line].entry.session]
        self._reply = played[line].reply.text()[:_SEARCHED_CHARACTERS]

    def proposals(self, vocabulary: Vocabulary) -> Iterator[Repair]:
        values = list(self._values())
        if stale := self._difference.stale:
            own = (v for v in values if v.decision.node.address == stale and not v.weight)
            links = sorted((each for value in own for each in self._links(value)), key=_best_first)
            yield from (repair for _, repair in links)
            return
        if not self._difference.is_certain:
            # Generated names stay generated. Without them a journey might succeed twice and yet
            # create nothing.
            values = [each for each in values if each.action != GENERATED]
        vouched = self._vouched(values, vocabulary)
        scored = [each for value in values for each in self._for_value(value)]
        singles = [repair for _, repair in sorted(scored, key=_best_first)]
        # If it worked once, its words are right, so keeping other words is tried last.
        yield from [*singles, *vouched] if self._worked_once else [*vouched, *singles]
        yield from (vouched[-1] + repair for repair in singles if vouched)
        names = [repair for repair in singles if repair.rules[0]["action"] == "generate"]
        if self._worked_once and len(names) > 1:  # Two fields may each have to be unique.
            yield names[0] + names[1]

    def _values(self) -> Iterator[_Value]:
        """The values that may be to blame."""
        differing = self._differing
        line, failure = differing.entry.line, differing.failure
        writes = [p for p in self._own if p.entry.line < line and not p.entry.shape.reads]
        for distance, played in enumerate([differing, *writes[::-1][:_EARLIER_WRITES]]):
            decisions = [each for each in played.entry.decisions if _is_open(each)]
            yield from (_Value(played, each, -2.0 * distance) for each in decisions[:_MAX_VALUES])
        texts = {each.node.text for each in differing.entry.decisions if _is_open(each)}
        for entry in self._workings.entries.values():
            if entry.session != differing.entry.session or entry.line <= line:
                continue
            for each in filter(_is_open, entry.decisions):
                # If this step's extractor found nothing, the later link that needs it may be wrong.
                wants_it = isinstance(link := each.source, Link) and link.line == line
                # The last iteration's write may have made what this request expects not to find.
                made_it = self._worked_once and not entry.shape.reads and each.node.text in texts
                if made_it or (wants_it and failure and failure.phase == "capture"):
                    step = self._workings.load_steps.get(entry.line, differing.step)
                    unsent = Played(entry, step, differing.model, None, None, _NOTHING)
                    yield _Value(unsent, each, 1.0)

    def _for_value(self, value: _Value) -> Iterator[tuple[float, Repair]]:
        if value.action == BOUND:  # Only the target's own words show that it is no record.
            return
        decision, sent = value.decision, value.played.sent(value.decision)
        is_blamed = is_named_in(decision.node.address, self._reply)
        is_quoted = bool(sent and len(sent) > 2 and sent in self._reply)
        weight = value.weight + is_blamed + is_quoted + (value.action == GUESSED)
        for score, repair in sorted(self._links(value), key=_best_first)[:_LINKS_OF_A_VALUE]:
            yield weight + score - 3 * self._worked_once, repair
        if self._may_be_a_name(value):
            is_word = any(map(str.isalpha, decision.node.text))
            is_option = decision.field.role is Role.OPTION
            score = (
                (3 if self._worked_once else -2) + is_word - is_option + self._is_sent_again(value)
            )
            yield weight + score, self._generate(value)
        stays = self._workings.keep_rules.reason_to_keep(decision.field, decision.node) is not None
        if stays and value.action not in _FIXED and sent != decision.node.text:
            rule = self._rule(value.played.entry, decision, "keep")
            why = "it is a constant"
            rule |= {"value": re.escape(decision.node.text), "why": why}
            yield weight + 1, Repair((rule,), (self._message(value, f"is now kept: {why}"),))

    def _vouched(self, values: list[_Value], vocabulary: Vocabulary) -> list[Repair]:
        """Proposals to keep the captured words that the target turns out to serve itself."""
        keep_rules = self._workings.keep_rules
        wanted = [
            each
            for each in values
            if each.action != KEPT
            and each.played.sent(each.decision) != each.decision.node.text
            and (each.action != LINKED or each.weight > 0)
            and may_be_a_constant(each.decision, keep_rules.observed)
        ]
        if not wanted:
            return []
        vocabulary.learn(self._differing, self._played.values())
        found: dict[str, tuple[_Value, Repair]] = {}
        for value in wanted:
            text = value.decision.node.text
            if text not in found and (place := vocabulary.place_of(text)):
                found[text] = value, self._keep(value, place)
        # Each alone comes first, so that no word is written down that the app does not need.
        replaced = [repair for value, repair in found.values() if value.action == REPLACED]
        together = [sum(replaced[1:], replaced[0])] if len(replaced) > 1 else []
        return [*(repair for _, repair in list(found.values())[:3]), *together]

    def _keep(self, value: _Value, place: str) -> Repair:
        """Rules that keep a constant in every step that sends it."""
        text, why = value.decision.node.text, f"the target serves it in {place}"
        addresses = (
            re.sub(r"^path\.\d+$", "path.*", self._explainer.address(each))
            for entry in self._workings.entries.values()
            for each in entry.decisions
            if each.node.text == text and _is_open(each) and action_of(each) == value.action
        )
        rules = tuple(
            WrittenRule(field=address, value=re.escape(text), action="keep", why=why)
            for address in dict.fromkeys(addresses)
        )
        return Repair(rules, (self._message(value, f"is now kept: {why}"),))

    def _may_be_a_name(self, value: _Value) -> bool:
        node, entry = value.decision.node, value.played.entry
        is_last_segment = node.address == f"path.{len(entry.shape.segments) - 1}"
        in_path = node.address.startswith("path.")
        may_name_its_target = entry.shape.method != "POST" or self._worked_once
        return (
            value.action in _FIXED
            # Each try with a wrong password would bring the account nearer to a lockout.
            and (self._worked_once or self._differing.reply.status not in (401, 403))
            and not entry.shape.reads
            and node.form is not Form.KEY
            and not node.address.startswith(("header.", "cookie."))
            and (not in_path or (is_last_segment and may_name_its_target))
        )

    def _is_sent_again(self, value: _Value) -> bool:
        """Whether a later request has the text in its path, which shows that it is a name."""
        text, entry = value.decision.node.text, value.played.entry
        return any(
            each.node.text == text and each.node.form is Form.SEGMENT
            for other in self._workings.entries.values()
            if other.session == entry.session and other.line > entry.line
            for each in other.decisions
        )

    def _generate(self, value: _Value) -> Repair:
        why = "the target takes each value only once"
        rule = self._rule(value.played.entry, value.decision, "generate") | {"why": why}
        return Repair((rule,), (self._message(value, f"is now generated: {why}"),))

    def _links(self, value: _Value) -> Iterator[tuple[float, Repair]]:
        """Scored proposals to link a value to a place where the target holds another one."""
        decision, sent = value.decision, value.played.sent(value.decision)
        node, choice = decision.node, decision.choice
        rivals = {each.source.extractor for each in choice.runners_up} if choice else set()
        earlier = [p for p in self._own if p.entry.line < value.played.entry.line]
        for place in earlier_values(node, earlier):
            source, how = place.source, place.how
            if not place.has_changed or place.live == [sent] or not self._explainer.may_quote(how):
                continue
            is_word = value.action == KEPT and not any(map(str.isdigit, node.text))
            if place.is_namesake or not (is_word and place.in_list):
                score = 2 * place.is_namesake + (how in rivals) + (not source.entry.shape.reads)
                score += (value.action != LINKED) - place.in_list - bool(how.regex)
                age = value.played.entry.line - source.entry.line
                yield score - min(age, 99) / 100, self._link(value, source, how)

    def _link(self, value: _Value, source: Played, how: Extractor) -> Repair:
        """Rules that link this field, and the others that send the same value under that name."""
        node, origin = value.decision.node, value.played.entry
        link: WrittenRule = {
            "from": self._explainer.route(source.entry.shape),
            "capture": how.as_document(),
        }
        why = "the target issues another value than the captured one"
        repair = Repair((), (self._message(value, f"is now linked to {source.step}: {why}"),))
        for entry in self._workings.entries.values():
            if entry.session == origin.session and entry.line > source.entry.line:
                for each in filter(_is_open, entry.decisions):
                    is_same = (each.node.text, each.node.name) == (node.text, node.name)
                    if is_same and action_of(each) == value.action:
                        repair += Repair(
                            (self._rule(entry, each, "link") | link | {"why": why},), ()
                        )
        return repair

    def _rule(self, entry: JournalEntry, decision: ValueDecision, action: str) -> WrittenRule:
        address, route = self._explainer.address(decision), self._explainer.route(entry.shape)
        return {"field": address, "route": route, "action": action}

    def _message(self, value: _Value, change: str) -> str:
        address = self._explainer.address(value.decision)
        return f"{value.played.step}: {address} was {value.action}, and {change}"


_NOTHING: Final = Reply(0, (), b"", {})


def _best_first(scored: tuple[float, Repair]) -> float:
    return -scored[0]


def _is_open(decision: ValueDecision) -> bool:
    """Whether a trial may change what became of a value. What a policy decided is final."""
    has_content = kind_of(decision.node.text) not in (Kind.EMPTY, Kind.BOOLEAN)
    is_settled = decision.by_policy or is_aside(decision)
    return has_content and not is_settled and action_of(decision) in _OPEN_TO_REPAIR
