"""The privacy policy: the user's own decisions about fields, which come before any evidence."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from replaykit.fields.extractor import Extractor
from replaykit.sanitize.decide.contents import SECRET_ROLES
from replaykit.sanitize.decide.survey import Field
from replaykit.workload.steps.http import CAPTURE
from replaykit.workload.syntax.documents import FILLED, VERSION, read_document
from replaykit.workload.syntax.mistakes import Mistake
from replaykit.workload.syntax.shapes import About, Choice, ListOf, Record, Text
from replaykit.workload.syntax.values import DATA_FILE

_ACTIONS = ("keep", "drop", "replace", "map", "input", "link", "generate")
_ENDING = r"(?:\[\])*\Z"
_ANY_ENDING = f".*{_ENDING}"
_GIVING_A_SOURCE = ("link", "generate")


@dataclass(frozen=True)
class Rule:
    action: str
    field: re.Pattern[str] | None = None
    route: re.Pattern[str] | None = None
    value: re.Pattern[str] | None = None
    file: str = ""
    column: str = ""
    why: str = ""
    only_unlinked: bool = False
    source: re.Pattern[str] | None = None  # For link: the route whose reply gives the value.
    capture: Extractor | None = None
    secret: bool = False

    @property
    def names_its_field(self) -> bool:
        """Whether it gives the field's own name, and not only a value or a `*`."""
        return self.field is not None and not self.field.pattern.endswith(_ANY_ENDING)

    def covers(self, field: Field) -> bool:
        """A field is matched by its whole address, or by any ending of it, such as its name."""
        if self.route and field.scope and not self.route.fullmatch(field.scope):
            return False
        if self.action == "keep" and field.role in SECRET_ROLES and not self.names_its_field:
            return False
        if "<key>" in field.address and self.field and "<key>" not in self.field.pattern:
            return False
        return self.field is None or self.field.search(field.address) is not None


def _glob(pattern: str) -> str:
    return ".*".join(map(re.escape, pattern.split("*")))


def _field(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?:^|[.>]){_glob(pattern)}{_ENDING}", re.IGNORECASE)


def _route(pattern: str) -> re.Pattern[str]:
    return re.compile(_glob(f"* {pattern}" if pattern.startswith("/") else pattern), re.IGNORECASE)


def _value(pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except re.error as error:
        raise ValueError(f"correct it: {error.msg}") from None


def _rule(line: int, **keys: Any) -> Rule:
    if "field" not in keys and "value" not in keys:
        raise Mistake("this rule matches nothing", line, "add field: or value:")
    if (keys["action"] == "map") != ("file" in keys and "column" in keys):
        raise Mistake("file and column go with action: map", line, "give all three, or neither")
    if {key in keys for key in ("source", "capture")} != {keys["action"] == "link"}:
        raise Mistake("from and capture go with action: link", line, "give all three, or neither")
    if capture := keys.get("capture"):
        if capture.where or capture.near or capture.optional or capture.extractor.form:
            fix = "remove it; import works out which of several matches is meant"
            raise Mistake("a rule's capture takes no where, near, form or optional", line, fix)
        keys |= {"capture": capture.extractor, "secret": capture.secret}
    return Rule(only_unlinked=bool(keys.pop("only", "")), **keys)


_RULE = Record(
    _rule,
    {
        "field": About(Text(convert=_field), "an address or its ending; * stands for any text"),
        "route": About(Text(convert=_route), "such as POST /api/orders/*"),
        "value": About(Text(None, "a regular expression", _value), "must match the whole value"),
        "action": About(Choice(*_ACTIONS), "what to do"),
        "file": About(DATA_FILE, "for map: a CSV file in the workload's folder"),
        "column": About(Text("[a-z_][a-z0-9_]*", "a name in lower case"), "for map: its column"),
        "from": About(Text(convert=_route), "for link: the route whose reply gives the value"),
        "capture": About(CAPTURE, "for link: where in that reply, as a workload's capture"),
        "only": About(Choice("unlinked"), "leave alone the values that an earlier reply gave"),
        "why": About(FILLED, "a note for reviewers"),
    },
    ("action",),
    {"from": "source"},
)
POLICY = Record(
    lambda line, replaykit_privacy, rules=(): Policy(rules),
    {"replaykit_privacy": VERSION, "rules": About(ListOf(_RULE), "the first that matches applies")},
)


class Policy:
    def __init__(self, rules: tuple[Rule, ...] = (), learnt: tuple[Rule, ...] = ()) -> None:
        """`learnt` are a trial's rules. The user's come first, and only they get warnings."""
        self._own = rules
        self.rules = rules = rules + learnt
        self.drops = any(rule.action == "drop" for rule in rules)
        self._by_field: dict[Field, list[Rule]] = {}
        self._used: set[Rule] = set()
        self._hidden: dict[tuple[Rule, Rule], str] = {}

    def rule_for(self, field: Field, text: str) -> Rule | None:
        """The rule that says what is written in a value's place, unless it gives a source."""
        rule = self._first(field, text)
        return None if rule and rule.action in _GIVING_A_SOURCE else rule

    def source_rule_for(self, field: Field, text: str) -> Rule | None:
        """The `link` or `generate` rule that applies to a value."""
        rule = self._first(field, text)
        return rule if rule and rule.action in _GIVING_A_SOURCE else None

    def note_used(self, rule: Rule) -> None:
        """A `link` rule has matched only once a reply has given it a value."""
        self._used.add(rule)

    def covering(self, field: Field) -> list[Rule]:
        """The rules that may apply to some value of a field."""
        rules = self._by_field.get(field)
        if rules is None:
            rules = self._by_field[field] = [rule for rule in self.rules if rule.covers(field)]
        return rules

    def _first(self, field: Field, text: str) -> Rule | None:
        rules = self.covering(field)
        for rule in rules:
            if rule.value is None or rule.value.fullmatch(text):
                if rule.action != "link":
                    self._used.add(rule)
                if len(rules) > 1:
                    self._note_hidden(rule, rules, field, text)
                return rule
        return None

    def _note_hidden(self, first: Rule, rules: list[Rule], field: Field, text: str) -> None:
        """A later rule that names the route more exactly was probably meant to apply."""
        for later in rules[rules.index(first) + 1 :]:
            is_narrower = later.route and len(later.route.pattern) > len(
                getattr(first.route, "pattern", "")
            )
            if is_narrower and (later.value is None or later.value.fullmatch(text)):
                self._hidden.setdefault((first, later), field.scope)

    def hidden(self) -> list[tuple[int, int, str]]:
        """The position of each rule that hides a later one, that one's, and the route."""
        position = {rule: number for number, rule in enumerate(self.rules, 1)}
        pairs = [(position[a], position[b], route) for (a, b), route in self._hidden.items()]
        return [pair for pair in pairs if pair[1] <= len(self._own)]

    def unused(self) -> list[int]:
        """The positions, from 1, of rules that matched no value."""
        return [number for number, rule in enumerate(self._own, 1) if rule not in self._used]


def load_privacy_policy(path: Path) -> Policy:
    policy: Policy = read_document(path, "privacy", POLICY)
    return policy
