"""The journal and the plan as evidence that may be stored: reasons and places, and no value."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from replaykit.compiler.apply.journal import JournalEntry, ValueDecision
from replaykit.compiler.plan import Plan
from replaykit.correlate import sources
from replaykit.correlate.rules import SourceEvidence, field_id
from replaykit.correlate.table import ANY, Shape
from replaykit.fields.extractor import Extractor
from replaykit.fields.node import Form
from replaykit.sanitize.sanitizer import Sanitizer
from replaykit.workload.review.evidence import (
    BOUND,
    GENERATED,
    GUESSED,
    KEPT,
    LINKED,
    REPLACED,
    Evidence,
    FieldEvidence,
    Place,
    StepEvidence,
)
from replaykit.workload.units import counted

_MAX_FIELDS = 100
_MAX_PLACES = 3
_BY_SOURCE: dict[type, tuple[str, str]] = {
    sources.Link: (LINKED, "an earlier reply gives it"),
    sources.GeneratedRef: (GENERATED, "the client made it up"),
    sources.RecordRef: (BOUND, "it names a record of the target's"),
    sources.InputRef: ("input", "it is a credential, or a login gives it"),
    sources.ClockRef: ("clock", "it is a recent time"),
    sources.TargetRef: ("target", "it is the app's own address"),
    sources.Seeded: ("mapped", "the policy"),
    sources.Filler: ("filler", "it could not be read"),
}


def extractor_text(extractor: Extractor) -> str:
    members = (f"{key}: {json.dumps(value)}" for key, value in extractor.as_document().items())
    return f"{{{', '.join(members)}}}"


def action_of(decision: ValueDecision) -> str:
    if decision.is_left:
        return "submitted"
    if decision.choice:
        return GUESSED
    if known := _BY_SOURCE.get(type(decision.source)):
        return known[0]
    if decision.result is None:
        return "dropped"
    return KEPT if decision.result == decision.node.text else REPLACED


def is_aside(decision: ValueDecision) -> bool:
    """A Referer only repeats an earlier request, which has the evidence."""
    return decision.node.address.startswith("header.referer")


class Explainer:
    """Puts an import's decisions into words that are safe to store and to print."""

    def __init__(self, entries: Iterable[JournalEntry], plan: Plan, sanitizer: Sanitizer) -> None:
        self._entries = {entry.line: entry for entry in entries}
        self._plan, self._sanitizer = plan, sanitizer
        self._changed: dict[Shape, set[str]] = {}  # The addresses of segments that did not stay.
        for entry in self._entries.values():
            self._changed.setdefault(entry.shape, set()).update(
                each.node.address.partition(">")[0]
                for each in entry.decisions
                if each.result != each.node.text
            )

    def route(self, shape: Shape) -> str:
        """With * for each segment that is not written down."""
        if shape.origin and not shape.origin.startswith("http"):
            return f"{shape.method} {ANY}"  # What a message is about may be data.
        changed = self._changed.get(shape, ())
        segments = (ANY if f"path.{n}" in changed else s for n, s in enumerate(shape.segments))
        return self._sanitizer.label(f"{shape.method} {'/'.join(segments)}".strip())

    def address(self, decision: ValueDecision) -> str:
        return self._sanitizer.label(decision.node.address)

    def may_quote(self, extractor: Extractor) -> bool:
        return not self._sanitizer.gate.is_data(extractor.describe())

    def evidence(self, steps: Iterable[tuple[int, str]]) -> Evidence:
        """`steps` are lines, each with the name of a step that sends it."""
        by_step: dict[str, list[JournalEntry]] = {}
        for line, name in steps:
            if name and line in self._entries:
                by_step.setdefault(name, []).append(self._entries[line])
        return Evidence({name: self._step(by_step[name]) for name in sorted(by_step)})

    def _step(self, entries: list[JournalEntry]) -> StepEvidence:
        shape = entries[0].shape
        alike: dict[tuple[str, str], list[ValueDecision]] = {}
        rows: Counter[tuple[str, str]] = Counter()
        for entry in entries:
            keyed = [((self.address(d), action_of(d)), d) for d in entry.decisions if _tells(d)]
            rows.update({key for key, _ in keyed})
            for key, decision in keyed:
                alike.setdefault(key, []).append(decision)
        # What was changed matters most, if there are too many.
        chosen = set(sorted(alike, key=lambda key: key[1] == KEPT)[:_MAX_FIELDS])
        fields = [
            replace(self._field(shape, *key, decisions), rows=rows[key])
            for key, decisions in alike.items()
            if key in chosen
        ]
        return StepEvidence(self.route(shape), not shape.reads, len(entries), fields)

    def _field(
        self, shape: Shape, address: str, action: str, decisions: list[ValueDecision]
    ) -> FieldEvidence:
        rule = self._plan.rules.get(field_id(shape, decisions[0].node.address))
        voted = {**rule.sources, **rule.runners_up} if rule else {}
        links = (each.source for each in decisions if isinstance(each.source, sources.Link))
        taken = dict.fromkeys(link.source for link in links if link.source)
        rivals = [up.source for each in decisions if each.choice for up in each.choice.runners_up]
        rivals += rule.runners_up if rule else ()
        # A pattern quotes the text around its value, which nothing has judged unless it is used.
        others = [s for s in dict.fromkeys(rivals) if s not in taken and not s.extractor.regex]
        places = self._places(taken, voted), self._places(others, voted)
        return FieldEvidence(address, action, self._why(decisions[0]), 1, *places)

    def _places(
        self, found: Iterable[sources.ReplySource], voted: dict[sources.ReplySource, SourceEvidence]
    ) -> list[Place]:
        places = [
            Place(self.route(each.shape), extractor_text(each.extractor), _votes(voted.get(each)))
            for each in found
            if isinstance(each.shape, Shape) and self.may_quote(each.extractor)
        ]
        return places[:_MAX_PLACES]

    def _why(self, decision: ValueDecision) -> str:
        keep_rules = self._sanitizer.keep_rules
        if decision.is_left:
            return "it is sent back as an earlier reply gave it"
        if decision.by_policy:
            return "the policy"
        if decision.choice:
            return decision.choice.doubt
        if known := _BY_SOURCE.get(type(decision.source)):
            return known[1]
        if decision.result is None:
            return "it is a cursor from before the capture"
        if decision.result != decision.node.text:
            return keep_rules.reason_to_replace(decision.field, decision.node)
        evidence = keep_rules.reason_to_keep(decision.field, decision.node)
        return evidence.reason if evidence else "it is part of the request's grammar"


def _tells(decision: ValueDecision) -> bool:
    """The words of a route are in the step's heading."""
    node = decision.node
    is_route_word = node.form is Form.SEGMENT and node.text.isalpha()
    is_empty = not any(map(str.isalnum, node.text))
    return not (
        is_aside(decision) or ((is_route_word or is_empty) and decision.result == node.text)
    )


def _votes(evidence: SourceEvidence | None) -> str:
    if evidence is None or evidence.sessions < 2:
        return ""
    return f"{counted(evidence.sessions, 'session')}, {evidence.agreement:.0%} agreement"
