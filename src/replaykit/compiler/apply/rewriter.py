"""Rewriting one value: by the policy, or else by where it came from, or else by the sanitizer."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from replaykit.compiler.apply.planned import Planned, Source
from replaykit.compiler.apply.seeds import SeedMaps
from replaykit.correlate.correlator import Correlator
from replaykit.correlate.entities import slug
from replaykit.correlate.memory import comes_from
from replaykit.correlate.records.model import RecordKind
from replaykit.correlate.sources import (
    ClockRef,
    Filler,
    GeneratedRef,
    InputRef,
    Link,
    LinkOr,
    Omitted,
    RecordRef,
    TargetRef,
)
from replaykit.correlate.votes import Votes
from replaykit.detect.inner import STANDARD_HEADERS, pieces
from replaykit.detect.names import Role
from replaykit.detect.words import is_technical
from replaykit.fields.formats.graphql_text import ENUM
from replaykit.fields.formats.json_text import member_of
from replaykit.fields.node import Form, Node, Placeholder, Value, in_words, join, splice
from replaykit.fields.tree import children
from replaykit.sanitize.decide.survey import Field
from replaykit.sanitize.evidence import Evidence
from replaykit.sanitize.policy import Rule
from replaykit.sanitize.sanitizer import Sanitizer
from replaykit.traffic.exchange import to_bytes

# What the review reports for each kind of source: the action, and the reason.
ACTIONS: dict[type, tuple[str, str]] = {
    Link: ("linked", "an earlier reply gives it"),
    GeneratedRef: ("fresh", "the client made it up"),
    InputRef: ("input", "it is a credential"),
    ClockRef: ("clock", "it is a recent time"),
    TargetRef: ("target", "it is the app's own address"),
}
_SUBMITTED = "linked", "it is sent back as an earlier reply gave it"
BOUND = "bound", "it names a record of the target's"
OMITTED = "dropped", "it is a cursor from before the capture"
_LOGIN_ROLES = (Role.USERNAME, Role.PASSWORD)
_FILE_FORMATS = {
    b"\x89PNG": "png", b"\xff\xd8\xff": "jpeg", b"GIF8": "gif", b"%PDF": "pdf",
}  # fmt: skip
_SIGNATURE = "cannot be recomputed, so a stand-in is sent; staging has to skip this check"
_FIXED_ID = "may be an id; no reply gave it, so the same number is sent every time"
_UNISSUED = "was in no captured reply, so a made-up one is sent"


@dataclass(eq=False)
class Rewriter:
    """What a protocol's compiler passes captured values through. Most need only `text`."""

    sanitizer: Sanitizer
    correlator: Correlator
    planned: Planned
    seeds: SeedMaps
    caveats: Counter[str]
    inline: bool  # Whether the workload will be chains, and not a timeline.

    def __post_init__(self) -> None:
        self.tracker = self.correlator.tracker
        self.votes: Votes | None = None  # Told what becomes of each value.
        self._names: set[str] = set()
        self.submits = False  # Whether the body at hand may be written as changes to a form.
        self.scope = ""  # The route of the request at hand.
        # For the reviewer, about the request at hand: each caveat, with a sentence.
        self.notes: list[tuple[str, str]] = []

    def text(self, raw: str, nodes: list[Node]) -> Value:
        """`raw` with its values rewritten. It is the same object if nothing changed."""
        if self.sanitizer.policy.drops:
            nodes = list(self._with_dropped_members(raw, nodes))
        changes = []
        for node in nodes:
            if (new := self.value(node)) is not node.text:
                changes.append((node, new))
            elif node.escape.whole:  # All that it encodes was kept, so its encoding is no leak.
                self.sanitizer.scan.allow(raw[node.start : node.end])
        return splice(raw, changes) if changes else raw

    def _with_dropped_members(self, raw: str, nodes: list[Node]) -> Iterator[Node]:
        """The nodes, with each member that the policy drops in place of the values inside it."""
        sanitizer, dropped_until = self.sanitizer, 0
        for node in nodes:
            if node.start < dropped_until:
                continue
            yield node
            if member := member_of(raw, node):
                field = sanitizer.survey.field(self.scope, member)
                rule = sanitizer.policy.rule_for(field, member.text)
                if rule and rule.action == "drop":
                    dropped_until = member.end
                    yield member

    def value(self, node: Node) -> Value | None:
        """What to send in a node's place; None if the policy drops it."""
        sanitizer, address = self.sanitizer, node.address
        field = sanitizer.survey.field(self.scope, node)
        if sanitizer.policy.rules and (rule := sanitizer.rule_for(field, node)):
            return self._linked(rule, field, node) or self._by_rule(rule, field, node)
        if node.form is Form.KEY and node.text in field.crowd and self.stays(field, node):
            return self.literal(node)
        if address in STANDARD_HEADERS:
            return sanitizer.standard_header(field, node)
        if "://" in node.text and sanitizer.keep_rules.is_identifying_uri(field, node):
            return sanitizer.keep(field, node, Evidence.SYMBOL)
        if address.endswith(ENUM):
            return self.literal(node)
        if self.seeds and (seeded := self.seeds.lookup(field, node, self._record_in(node))):
            sanitizer.hide(field, node, "mapped", "the policy", seeded)
            return seeded
        if self.planned.has_first(node) and (
            source := self.planned.first(node, self.stays(field, node))
        ):
            if not self._holds_generated_name(source, node):
                return self._as_planned(field, node, source)
        if (inner := children(node)) is not None:
            if whole := self.correlator.container_source(node, field.role):
                self._vote(field, node, whole, kept=False)
                return self._sourced(field, node, whole)
            if source := self.planned.last(node, kept=False):
                return self._as_planned(field, node, source)
            if field.role is not Role.PASSWORD or node.form is Form.BODY:
                return self.text(node.text, inner)
        if node.form is Form.BINARY:
            return self._filler(field, node)
        return self._leaf(field, node)

    def leave_to_submission(self, nodes: list[Node]) -> bool:
        """Try to leave a field unwritten, since the submitted form or object already holds it.

        False if it must be written: it is a credential, or the policy has a rule for it.
        """
        sanitizer = self.sanitizer
        fields = [(sanitizer.survey.field(self.scope, node), node) for node in nodes]
        for field, node in fields:
            rule = sanitizer.rule_for(field, node)
            is_login = field.role in _LOGIN_ROLES and self.correlator.is_credential(node.text)
            if is_login or (rule and not rule.only_unlinked):
                return False
        for field, node in fields:
            if self.stays(field, node):
                sanitizer.scan.allow(node.text)
            sanitizer.hide(field, node, *_SUBMITTED, node.text)
        return True

    def literal(self, node: Node) -> str:
        """For a place that takes no reference: the value if it may stay, or else its stand-in."""
        field = self.sanitizer.survey.field(self.scope, node)
        if (evidence := self.sanitizer.keep_rules.reason_to_keep(field, node)) is not None:
            return self.sanitizer.keep(field, node, evidence)
        return self.sanitizer.replace(field, node)

    def jar_holds(self, cookie: str) -> bool:
        """Whether a reply of this session set the cookie, so that replay will have its own."""
        if (is_held := self.tracker.jar_holds(cookie)) and self.votes:
            node = Node("", f"cookie.{cookie}", cookie)
            self._vote(self.sanitizer.survey.field("", node), node, None, kept=True)
        return is_held

    def name(self, section: str, name: str) -> str:
        """What to call a header or a cookie."""
        return self.sanitizer.name(section, name)

    def may_quote(self, name: str) -> bool:
        return name == self.sanitizer.label(name) and not self.sanitizer.gate.hides(name)

    def allow_name(self, name: str) -> None:
        """A name that the protocol's own grammar carries, such as a header's, is no leak."""
        if name not in self._names:
            self._names.add(name)
            self.sanitizer.keep_grammar("protocol", name)

    def _leaf(self, field: Field, node: Node) -> Value | None:
        """Rewrite a value that has no values inside it."""
        sanitizer = self.sanitizer
        evidence = sanitizer.keep_rules.reason_to_keep(field, node)
        kept, common = evidence is not None, evidence is not None and evidence.is_common
        source = self.correlator.source(node, field.role, kept, common)
        self._vote(field, node, source, kept)
        if not source or (field.role is Role.CSRF and comes_from(source, GeneratedRef)):
            if (planned := self.planned.last(node, kept)) and not self._holds_generated_name(
                planned, node
            ):
                return self._as_planned(field, node, planned)
            if not kept:
                self.planned.lacks_source(node)
        if source:
            if kept:
                sanitizer.scan.allow(node.text)  # Others may send it as it is.
            return self._sourced(field, node, self.planned.allow_absence(node, source))
        if not common and (spans := self.correlator.embedded(node)):
            return self._around(field, node, spans, kept)
        if not common and self.correlator.may_be_stale_id(node, field.role):
            self._note("id_left_fixed", node, _FIXED_ID)
        if evidence is not None:
            return sanitizer.keep(field, node, evidence)
        if node.form is Form.ORIGIN:
            start = node.text.index("//") + 2
            return self.text(node.text, [node.inner(node.text[start:], start, len(node.text))])
        if field.role is not Role.PASSWORD and (parts := pieces(node)):
            return self.text(node.text, parts)
        if field.role is Role.SIGNATURE and len(node.text) >= 16:
            self._note("signature_not_recomputed", node, _SIGNATURE)
        return sanitizer.replace(field, node)

    def _vote(self, field: Field, node: Node, result: Value | None, kept: bool) -> None:
        if self.votes:
            self.votes.cast(node, field.role, result, kept)

    def stays(self, field: Field, node: Node) -> bool:
        """Whether the sanitizer would keep a value."""
        return self.sanitizer.keep_rules.reason_to_keep(field, node) is not None

    def _holds_generated_name(self, source: Source, node: Node) -> bool:
        """Whether a supposed record holds a name that the client generated, and so is new."""
        return isinstance(source, RecordRef) and self.correlator.holds_new_name(node)

    def _record_in(self, node: Node) -> tuple[RecordKind, int] | None:
        return self.planned.records.get((node.address, hash(node.text)))

    def _as_planned(self, field: Field, node: Node, source: Source) -> Value | None:
        """Use the plan's source.

        A record also gets a text to send if the target has none for it.
        """
        sanitizer = self.sanitizer
        if isinstance(source, Omitted):
            sanitizer.hide(field, node, *OMITTED, None)
            return None
        if isinstance(source, RecordRef):
            sanitizer.tally(field, *BOUND)
            return (Placeholder(RecordRef(source.key, source.number, self.literal(node))),)
        if self.stays(field, node):
            sanitizer.scan.allow(node.text)
        sanitizer.hide(field, node, *ACTIONS[Link], node.text)
        return (Placeholder(source),)

    def _linked(self, rule: Rule, field: Field, node: Node) -> Value | None:
        """For a rule that covers only unlinked values: the value's link, if it has one."""
        if not rule.only_unlinked:
            return None
        if isinstance(planned := self.planned.first(node, kept=False), Link | LinkOr):
            return self._as_planned(field, node, planned)
        source = self.correlator.source(node, field.role, kept=False, common=False)
        self._vote(field, node, source, kept=False)
        return self._sourced(field, node, source) if source and comes_from(source, Link) else None

    def _sourced(self, field: Field, node: Node, value: Value) -> Value:
        """Report to the sanitizer that a value became a reference, and return the reference."""
        source = next(piece.source for piece in value if isinstance(piece, Placeholder))
        if (
            isinstance(source, GeneratedRef)
            and field.role is Role.CSRF
            and not node.address.startswith("cookie")
        ):
            self._note("token_not_issued", node, _UNISSUED)
        if isinstance(source, TargetRef):
            self.sanitizer.scan.allow(node.text)
        self.sanitizer.hide(field, node, *ACTIONS[type(source)], node.text)
        return value

    def _around(
        self, field: Field, node: Node, spans: list[tuple[int, int, Value]], kept: bool
    ) -> Value:
        """Put references at `spans` of a text, and keep or replace each piece between them."""
        out: list[Value] = []
        at = 0
        for start, end, value in [*spans, (len(node.text), len(node.text), "")]:
            between = node.inner(node.text[at:start], at, start)
            evidence = self.sanitizer.keep_rules.reason_to_keep(field, node if kept else between)
            if evidence is None and between.text != (bare := between.text.strip("-_.:/@# ")):
                evidence = self.sanitizer.keep_rules.reason_to_keep(field, node.inner(bare, 0, 0))
            is_a_label = between.text.endswith(":") and is_technical(between.text)  # `task:77`
            if evidence is None and is_a_label:
                evidence = Evidence.CONSTANT
            if evidence is None:
                out.append(self.sanitizer.replace(field, between))
            elif between.text:
                out.append(self.sanitizer.keep(field, between, evidence))
            if value:
                if node.form is Form.KEY:  # The addresses of its members hold it too.
                    self.sanitizer.gate.hide_words(node.text[start:end])
                out.append(
                    self._sourced(field, node.inner(node.text[start:end], start, end), value)
                )
            at = end
        return join(out)

    def _filler(self, field: Field, node: Node) -> Value:
        """Replace binary data with filler of the same size and file format."""
        data = to_bytes(node.text)
        known = (name for magic, name in _FILE_FORMATS.items() if data.startswith(magic))
        filler = Filler(
            len(data), next(known, "text" if node.text[:256].isprintable() else "binary")
        )
        self.sanitizer.hide(field, node, "filler", "it could not be read", node.text)
        self._note("unreadable_value_became_filler", node, "could not be read, so filler is sent")
        return (Placeholder(filler),)

    def _by_rule(self, rule: Rule, field: Field, node: Node) -> Value | None:
        sanitizer = self.sanitizer
        if rule.action == "keep":
            return sanitizer.keep(field, node, Evidence.POLICY)
        if rule.action == "replace":
            return sanitizer.replace(field, node, "the policy")
        result: Value | None
        if rule.action == "map":
            result = self.seeds.placeholder(rule, node.text, self._record_in(node))
        elif rule.action == "input":
            name = slug(node.name).removeprefix("x_")
            self.correlator.inputs.about.setdefault(
                name, f"sent in {sanitizer.label(node.address)}"
            )
            result = (Placeholder(InputRef(name)),)
        elif node.member >= 0:
            result = None
        else:  # It has no name to be removed with.
            result = "0" if node.form is Form.NUMBER else ""
        done = {"map": "mapped", "drop": "dropped"}.get(rule.action, rule.action)
        sanitizer.hide(field, node, done, "the policy", result)
        return result

    def _note(self, caveat: str, node: Node, sentence: str) -> None:
        self.caveats[caveat] += 1
        self.notes.append((caveat, f"{in_words(self.sanitizer.label(node.address))} {sentence}"))

    def retract_notes(self) -> bool:
        """For values that are rewritten twice, and must count once. True if there were any."""
        notes, self.notes = self.notes, []
        self.caveats.subtract(caveat for caveat, _ in notes)
        return bool(notes)
