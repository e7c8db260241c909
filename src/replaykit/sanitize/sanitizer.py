"""Carrying out the verdicts, and keeping the record of them for the review and the final scan."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import compress
from operator import eq

from replaykit.bulk.spill import Spill
from replaykit.detect.inner import descend, kind_of
from replaykit.detect.names import Role, field_role
from replaykit.detect.usual_ids import usual_ids
from replaykit.detect.values import Kind, holds_vetoed
from replaykit.detect.words import is_technical
from replaykit.fields.formats.urls import decode
from replaykit.fields.node import Form, Node
from replaykit.sanitize.decide.contents import SECRET_ROLES, Content, content_of
from replaykit.sanitize.decide.keep_rules import KeepRules
from replaykit.sanitize.decide.observations import Observations
from replaykit.sanitize.decide.replies import Replies
from replaykit.sanitize.decide.standard_headers import mask_standard_header
from replaykit.sanitize.decide.survey import Field, Survey
from replaykit.sanitize.evidence import Evidence
from replaykit.sanitize.gate import Gate
from replaykit.sanitize.outlet import Outlet
from replaykit.sanitize.policy import Policy, Rule
from replaykit.sanitize.review import Review, Tally, build_review
from replaykit.sanitize.scan import FinalScan, leak_error
from replaykit.sanitize.standins.table import StandIns, stands_for_itself
from replaykit.traffic.exchange import Exchange

_NAME_PART = re.compile(r"[^._:]+")
_RECENT_DECISIONS = 20_000
_MAX_MADE, _MAX_LONG_MADE, _LONG_TEXT = 30_000, 3000, 1000


class Sanitizer:
    def __init__(self, key: bytes, policy: Policy, spill: Spill) -> None:
        self.policy = policy
        self.stand_ins = StandIns(key, spill.folder)
        self.survey = Survey(spill)
        self.observed = Observations(self.survey, self.stand_ins)
        self.keep_rules = KeepRules(self.observed)
        self.scan = FinalScan(spill)
        self._tallies: dict[str, Tally] = {}
        self._of_field: dict[Field, tuple[str, Tally]] = {}
        self.gate = Gate(self.observed)
        self.outlet = Outlet(self.scan, self.observed.taint, self.gate.hidden_words)
        self.label = self.gate.label
        self._recent: set[tuple[object, ...]] = set()
        self._replies = Replies(self.observed.taint, self.observed.app)
        self.made: set[str] = set()  # The first stand-ins, which an update must tell from changes.
        self.stand_in = lru_cache(maxsize=16384)(self._stand_in)
        self.name = lru_cache(maxsize=4096)(self._name)

    def observe_reply(self, exchange: Exchange) -> None:
        """No stand-in may equal a name or an id that only a reply held."""
        words = self._replies.observe(exchange)
        for word in words:
            if 4 < len(word) <= 15:
                self.stand_ins.observe(word)
        self.outlet.watch(" ".join(words), is_reply=True)

    def observe_outline(
        self, scripts: Mapping[bytes, str], users: Iterable[str], paths: Sequence[str]
    ) -> None:
        """What has to be known before the routes are: the app's words, and its people's names."""
        for script, path in scripts.items():
            self._replies.observe_script(script, path)
        for user in users:
            self.stand_ins.observe(user)
            self.observed.taint.note(user, kind_of(user), Role.USERNAME)
        self.observed.segments.observe(paths)
        self.outlet.watch(decode(" ".join(paths)))

    def rule_for(self, field: Field, node: Node) -> Rule | None:
        """A `keep` does not reach the secrets inside a value, nor more than its rule names."""
        rule = self.policy.rule_for(field, node.text) if self.policy.rules else None
        if rule is None or rule.action != "keep" or node.text.isalnum():
            return rule
        if node.form is Form.BODY and not rule.names_its_field:
            return None
        leaves: list[Node] = []
        descend([node], leaves, leaves)
        inner = (each for each in leaves if each is not node and each.form is not Form.KEY)
        for each in inner:
            role = field_role(each.name, each.parent)
            if each.name != node.name and role in SECRET_ROLES:
                return None
            is_private = content_of(each, role, "") is Content.PRIVATE or holds_vetoed(each.text)
            if is_private and not rule.names_its_field:
                return None
        return rule

    def _name(self, section: str, name: str) -> str:
        """A header's or a cookie's name, without the user's name or id that some hold."""

        def mask(part: re.Match[str]) -> str:
            if not (holds_vetoed(part[0]) or self.observed.taint.names_somebody(part[0])):
                return part[0]
            node = Node(part[0], f"{section}.<key>", form=Form.KEY)
            return self.replace(self.survey.field("", node), node)

        masked = _NAME_PART.sub(mask, name)
        node = Node(masked, f"{section}.<key>", form=Form.KEY)
        return self.keep(self.survey.field("", node), node, Evidence.IDENTIFIER)

    def keep_route_word(self, word: str) -> None:
        """For a word that many people sent, and that so was never judged as a value."""
        if word and not self.observed.segments.is_private(word, ""):
            node = Node(word, "routes", form=Form.KEY)
            is_known = is_technical(word)
            evidence = Evidence.ROUTE_WORD if is_known else Evidence.CROWD
            self.keep(self.survey.field("", node), node, evidence)

    def keep_grammar(self, address: str, text: str) -> None:
        """For what a protocol writes as it is: a command's words, a statement, a route."""
        node = Node(text, address, form=Form.KEY)
        self.keep(self.survey.field("", node), node, Evidence.GRAMMAR)

    def _record(self, field: Field) -> tuple[str, Tally]:
        if not (record := self._of_field.get(field)):
            scope = f" of {field.scope}" if field.address.startswith("path.") else ""
            name = self.label(field.address + scope)
            record = self._of_field[field] = name, self._tallies.setdefault(name, Tally())
        return record

    def keep(self, field: Field, node: Node, evidence: Evidence) -> str:
        if self._is_news((field, node.text)):
            self._record(field)[1].keep(node.text, evidence)
            self.scan.allow(node.text)
        return node.text

    def _is_news(self, decision: tuple[object, ...]) -> bool:
        """Recording a decision twice does no harm, but takes time."""
        if decision in self._recent:
            return False
        if len(self._recent) > _RECENT_DECISIONS:
            self._recent.clear()
        self._recent.add(decision)
        return True

    def hide(self, field: Field, node: Node, action: str, why: str, result: object) -> None:
        """Note a value that must not be written, whatever takes its place."""
        text = node.text
        if len(text) < 400 and not self._is_news((field, text, action)):
            return
        names_a_place = node.form is Form.KEY or (
            node.form is Form.SEGMENT and text in self.observed.route_words
        )
        if names_a_place:
            self.gate.hide_words(text, field.content is Content.PEOPLE)
        name, tally = self._record(field)
        tally.note(action, why, text, result)
        if node.form is not Form.BINARY:
            self.scan.hide(text, name)

    def hide_tokens(self, field: Field, tokens: list[str], action: str, why: str) -> None:
        """The same for random ids, which are no words of a route and were seldom seen before."""
        name, tally = self._record(field)
        tally.actions.add((action, why))
        tally.sample_all(tokens, tokens)
        kinds = [Kind.TOKEN if token.isalnum() else kind_of(token) for token in tokens]
        self.scan.hide_all(tokens, usual_ids(tokens), kinds, name)

    def tally(self, field: Field, action: str, why: str) -> None:
        """Note for the review what else is done with a value that is kept or replaced."""
        self._record(field)[1].actions.add((action, why))

    def _stand_in(self, text: str, role: Role) -> str:
        if text in self.observed.secrets:  # Wherever it is met first, it gets a secret's stand-in.
            role = Role.PASSWORD
        made = self.stand_ins.replace(text, kind_of(text), role)
        self.scan.allow(made)
        return self._noted(made)

    def _noted(self, made: str) -> str:
        if len(self.made) < (_MAX_MADE if len(made) < _LONG_TEXT else _MAX_LONG_MADE):
            self.made.add(made)
        return made

    def replace(self, field: Field, node: Node, why: str = "") -> str:
        if field.is_birth_date and node.text.isdecimal() and int(node.text[:9]):
            made = self._noted(self.stand_ins.replace_in_birth_date(node.text[:9]))
        else:
            stand_in = self.stand_in if len(node.text) < 100 else self._stand_in
            made = stand_in(node.text, field.role)
        # Short values are too common to search for, so each is checked in its own position.
        if made == node.text and not stands_for_itself(made):
            raise leak_error(self._record(field)[0], "its own position")
        self.hide(
            field, node, "replaced", why or self.keep_rules.reason_to_replace(field, node), made
        )
        return made

    def literals(self, field: Field, node: Node, texts: list[str]) -> list[str]:
        """For many values of one field, each kept or replaced. `node` is used up."""
        own_ways = (
            set(texts) if field.is_birth_date else self.keep_rules.may_keep(field, node, texts)
        )
        own_ways |= self.observed.secrets.intersection(
            texts
        ) | self.keep_rules.withheld.intersection(texts)
        others = [text for text in texts if text not in own_ways] if own_ways else texts
        replaced = self._replace_all(field, node, others)
        if not own_ways:
            return replaced
        made, rest = [], iter(replaced)
        for node.text in texts:
            if node.text not in own_ways:
                made.append(next(rest))
            elif (evidence := self.keep_rules.reason_to_keep(field, node)) is None:
                made.append(self.replace(field, node))
            else:
                made.append(self.keep(field, node, evidence))
        return made

    def _replace_all(self, field: Field, node: Node, texts: list[str]) -> list[str]:
        """As `replace` does, for rare values that are no secrets and no words of a route."""
        if not texts:
            return []
        kinds = (ids := usual_ids(texts)).kinds(texts)
        made = self.stand_ins.replace_all(texts, ids, kinds, field.role)
        name, tally = self._record(field)
        if not all(map(stands_for_itself, compress(made, map(eq, made, texts)))):
            raise leak_error(name, "its own position")
        for node.text in dict(zip(kinds, texts, strict=True)).values():
            tally.actions.add(("replaced", self.keep_rules.reason_to_replace(field, node)))
        tally.sample_all(texts, made)
        self.scan.allow_all(made)
        self._noted(made[0])  # A field with several values is a slot, and not in the YAML.
        self.scan.hide_all(texts, ids, kinds, name)
        return made

    def standard_header(self, field: Field, node: Node) -> str:
        if node.text in field.crowd and (evidence := self.keep_rules.reason_to_keep(field, node)):
            return self.keep(field, node, evidence)

        def replace(token: str) -> str:
            return self.replace(field, node.inner(token, 0, 0), "foreign to the header's grammar")

        masked = mask_standard_header(node.address, node.text, self.observed.taint, replace)
        if masked == node.text:
            return self.keep(field, node, Evidence.GRAMMAR)
        self.keep(field, node.inner(masked, 0, 0), Evidence.GRAMMAR)
        return masked

    def review(self) -> Review:
        """Of the values alone. The outlet adds the words that are quoted elsewhere."""
        return build_review(self.tallies(), [])

    def tallies(self) -> dict[str, Tally]:
        """What was done to each field, under a name that is safe to write."""
        merged: dict[str, Tally] = {}
        for name, tally in self._tallies.items():
            if (known := merged.setdefault(self.label(name), tally)) is not tally:
                known.absorb(tally)
        return merged


class Rehearsal(Sanitizer):
    """Gives another sanitizer's verdicts, but replaces nothing and keeps no record.

    What it returns still holds captured values, so none of it may be written.
    """

    def __init__(self, real: Sanitizer, spill: Spill) -> None:
        self.policy, self.survey, self.keep_rules = real.policy, real.survey, real.keep_rules
        self.observed = real.observed
        self.scan, self.gate, self.label = FinalScan(spill), real.gate, real.label
        self.stand_in = lru_cache(maxsize=0)(lambda text, role: text)
        self.name = lru_cache(maxsize=0)(lambda section, name: name)

    def keep(self, field: Field, node: Node, evidence: Evidence) -> str:
        return node.text

    def hide(self, field: Field, node: Node, action: str, why: str, result: object) -> None:
        pass

    def replace(self, field: Field, node: Node, why: str = "") -> str:
        return node.text

    def standard_header(self, field: Field, node: Node) -> str:
        return node.text
