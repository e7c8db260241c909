"""Decides where the client got each value of each request.

The `SessionTracker` says which request is at hand, and what its session remembers.
`Correlator.source` tries these explanations in turn, and the first that fits wins:

1. The value is the target's own origin or host.
2. It is the session's user name or password, or something that the session generated earlier.
3. An earlier reply of the session holds it (`links`).
4. It is a hash or another spelling of a known value (`generated.derived`).
5. A login gave it before the capture began, or it authenticates the caller (`logins`).
6. The client generated it (`generated`).
7. It is a recent time.

A logged request has no reply to draw on, and skips steps 2 to 4.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Container, Mapping

from replaykit.correlate.generated.derived import clock_for, derived_value
from replaykit.correlate.generated.recognise import GeneratedValue
from replaykit.correlate.generated.references import GeneratedValues
from replaykit.correlate.links.candidates import Candidate
from replaykit.correlate.links.embedded import Span, known_spans
from replaykit.correlate.links.linker import LinkChoice, Linker
from replaykit.correlate.links.patterns import after_a_word
from replaykit.correlate.links.request_values import (
    ISSUED_ROLES,
    RequestValue,
    Strictness,
    request_value_of,
)
from replaykit.correlate.logins.credentials import (
    CredentialInputs,
    is_basic,
    scheme_and_token,
)
from replaykit.correlate.memory import MAX_REMEMBERED, comes_from
from replaykit.correlate.replies import StoredReply
from replaykit.correlate.rules import ENOUGH_SESSIONS, FieldId, FieldRule, field_id
from replaykit.correlate.sources import GeneratedRef, InputRef, Link, ReplySource, TargetRef
from replaykit.correlate.table import Shape, is_integer
from replaykit.correlate.tracker import SessionTracker
from replaykit.detect.inner import descend, is_random, kind_of
from replaykit.detect.names import Role
from replaykit.detect.usual_ids import usual_ids
from replaykit.detect.values import Kind
from replaykit.fields.formats.urls import has_matrix
from replaykit.fields.node import Form, Node, Placeholder, Value, join
from replaykit.fields.tree import children
from replaykit.traffic.exchange import Exchange

_MAX_SEARCHED_TEXT = 4096  # Characters. A longer text is not searched for known values.
# A generator replaces each digit. Only these JSON numbers stay valid after that.
_STAYS_A_NUMBER = re.compile(r"\d+|\d\.\d+")
_TIME_KINDS = (Kind.DATE, Kind.LONG_NUMBER)
_UNIQUE = re.compile(r"(?=.*\d)\S{8,}")  # Too long to be in a reply by chance.


class Correlator:
    def __init__(
        self,
        tracker: SessionTracker,
        origins: Mapping[str, str],  # Each captured origin to that of its service.
        start_us: Callable[[Exchange], int],
        shape_of: Callable[[str, Role], str],
        is_shared: Callable[[GeneratedValue, str], bool],
        rules: Mapping[FieldId, FieldRule],
        anonymous: Container[int],
    ) -> None:
        """`shape_of` gives a text's stand-in, and `is_shared` whether other people sent it too.

        `start_us` says when an exchange's capture began. `anonymous` holds the sessions that began
        logged out. `rules` is empty while the votes are being gathered.
        """
        self.tracker, self._rules, self._anonymous = tracker, rules, anonymous
        self._rules_by_shape: defaultdict[Shape, dict[str, FieldRule | None]] = defaultdict(dict)
        self._request_index, self._start_us = tracker.requests, start_us
        self._generated = GeneratedValues(tracker.requests, shape_of, is_shared)
        self._linker = Linker(tracker.replies)
        self._hosts = {seen.partition("//")[2]: own for seen, own in origins.items() if own}
        self.inputs = CredentialInputs()

    def generate(self, text: str, made: GeneratedValue, role: Role) -> Value:
        """Replace a text with a generated value, as the policy asks. Later uses get the same."""
        return self._fresh(text, made, role)

    def is_credential(self, text: str) -> bool:
        """Whether it is the session's user name or password, which a page may have filled in."""
        own = self.tracker.memory.own.get(text)
        return text in self.tracker.memory.passwords or bool(own and comes_from(own, InputRef))

    def varies(self, word: str) -> bool:
        """Whether a word of some captured path or name will be another one at replay."""
        return self._generated.varies(word)

    def source(self, node: Node, role: Role, kept: bool, common: bool) -> Value | None:
        """What replaces a leaf at replay, or None if it has no source.

        `kept` says that the sanitizer would keep the text, and `common` that many people send it.
        """
        text, memory = node.text, self.tracker.memory
        if not self.tracker.remembers and (common or text.isdigit()) and len(text) < 6:
            # A shortcut for most of a log. With no replies to link to, a short number can only be
            # the id that a login gave.
            return self._of_the_account(node)
        if node.form is Form.KEY and self.tracker.remembers and text in self.tracker.controls:
            return self._take(self.tracker.controls[text], node.address)
        found = self._target(node) or self._source(node, role, kept, common)
        if found and node.form is Form.NUMBER and not _STAYS_A_NUMBER.fullmatch(text):
            if isinstance(found[0], Placeholder) and isinstance(found[0].source, GeneratedRef):
                return None
        if node.form is Form.SEGMENT and self.tracker.remembers and not text.isdigit():
            if found:
                self._generated.note_varying(text)
            elif (
                kept
                and self.tracker.exchange.status < 400
                and len(memory.route_words) < MAX_REMEMBERED
            ):
                memory.route_words.add((node.name, text))
        return found

    def _source(self, node: Node, role: Role, kept: bool, common: bool) -> Value | None:
        text, memory = node.text, self.tracker.memory
        kind = kind_of(text)
        if kind in (Kind.EMPTY, Kind.BOOLEAN):
            return None
        if (memory.own or memory.passwords) and (own := memory.recall(node, role, kept)):
            return own
        if kept and not common and is_random(text):
            # A random text that the sanitizer keeps is a constant of the app's build. It may be
            # linked to a reply, but is never generated.
            generated, kept = None, False
        else:
            generated = self._generated.find(node, role, kept, self.tracker.line, memory)
        if self.tracker.remembers:
            if role is Role.CREDENTIAL and (found := self._after_scheme(node)):
                return found
            kept = kept and not generated and not memory.is_slug(text)
            # Many people send a popular record's ETag, but it is no constant. So a field that
            # sessions always link is searched for even when its value is common.
            is_open = common and self._is_always_linked(node.address)
            use = self._use(node, kind, role, kept and not is_open, common and not is_open)
            if use and generated and kind is Kind.WORDS and generated.line == self.tracker.line:
                use = use._replace(strictness=Strictness.WHOLE_FIELD)
            if found := use and self._follow(use, node.address):
                return found
            if not kept and (found := self._derived(text)):
                return found
        if found := self._of_the_account(node):
            return found
        is_issued = role in ISSUED_ROLES and self._is_always_linked(node.address)
        if is_issued and (generated or node.address.startswith("form.")):
            # The page that issued this token lies before the capture, and a generated token would
            # be refused. A later page may still give it, so it is not noted as the client's own.
            memory.unlinked.pop(text, None)
            return None
        if not kept and (found := self._input(node, role)):
            return found
        if generated:
            is_compound = self._extends_a_link(node) or self._extends_its_own(node, generated)
            return None if is_compound else self._fresh(text, generated, role)
        if not kept and kind in _TIME_KINDS:
            now_us = self.tracker.exchange.start_us
            sent_us = now_us if self.tracker.remembers else None
            clock = clock_for(
                node, kind, role, sent_us, self._start_us(self.tracker.exchange), now_us
            )
            return (Placeholder(clock),) if clock else None
        return None

    def always_generated(self, node: Node, role: Role, rule: FieldRule) -> GeneratedRef | None:
        """The source of a UUID that no reply gave, if all sessions generate its field's values.

        It needs no session's memory, since nothing but itself can be made from a UUID.
        """
        made = self._generated.unshared(node.text) if rule.always_generates else None
        if not made or made.kind != "uuid" or made.is_presumed or role is Role.CSRF:
            return None
        return None if "." in node.text else self._generated.source(node.text, made, role)

    def unsourced(self, shape: Shape, node: Node, role: Role, texts: list[str]) -> list[bool]:
        """For each value of a logged field: whether `source` is sure to find nothing."""
        if (rule := self._rules.get(field_id(shape, node.address))) and rule.input:
            return [False] * len(texts)
        is_made_up, hosts = self._request_index.generated, self._hosts
        kinds, passed = usual_ids(texts).kinds(texts), self.inputs.passes_over(node, role, texts)
        return [
            is_free and not (text in hosts or kind in _TIME_KINDS or is_made_up(text))
            for text, kind, is_free in zip(texts, kinds, passed, strict=True)
        ]

    def container_source(self, node: Node, role: Role) -> Value | None:
        """As `source`, for a value that has others inside it, such as a JWT, taken whole."""
        text, memory = node.text, self.tracker.memory
        if node.form is Form.BODY or node.address == "header.referer":
            return None
        if node.form is Form.SEGMENT and has_matrix(text):
            return None  # Its `;` and `=` are syntax, which an extracted value would have escaped.
        if own := memory.recall(node, role, kept=False):
            return own
        if node.address == "header.authorization" and (
            " " in text or is_basic(self.tracker.exchange)
        ):
            return None
        kind = kind_of(text)
        is_url = text.startswith(("/", "http")) and kind is not Kind.TOKEN
        if self.tracker.remembers and (not is_url or is_random(text.rpartition("?")[2])):
            use = self._use(node, kind, role, kept=False, common=False)
            if found := use and self._follow(use, node.address):
                return found
        if role is Role.PASSWORD and (generated := self._request_index.generated(text)):
            return self._fresh(text, generated, role)
        if " " not in text and (found := self._of_the_account(node)):
            return found
        if " " in text or (role is Role.CREDENTIAL and kind is not Kind.JWT and self._wraps(node)):
            return None
        return self._input(node, role)

    def _extends_a_link(self, node: Node) -> bool:
        """Whether most of a text came from a reply, and the client only added to it."""
        is_whole = " " in node.text or kind_of(node.text) is Kind.UUID
        spans = [] if is_whole else self.embedded(node)
        linked = sum(end - start for start, end, value in spans if comes_from(value, Link))
        return linked > len(node.text) / 2

    def _extends_its_own(self, node: Node, generated: GeneratedValue) -> bool:
        """Whether a text is built on the session's new name or login, as `NAME@1.0` is.

        It has to agree with that name, so it cannot have a generator of its own.
        """
        if generated.kind != "text" or " " in node.text:
            return False
        kinds = (GeneratedRef, InputRef) if node.form is Form.SEGMENT else (GeneratedRef,)
        return any(comes_from(span[2], kind) for span in self.embedded(node) for kind in kinds)

    def holds_new_name(self, node: Node) -> bool:
        """Whether a text holds a name that its session generated, and so names no older record."""
        return any(
            len(own) > 4
            and own in node.text
            and comes_from(value, GeneratedRef)
            and not own.isalpha()
            for own, value in self.tracker.memory.recent()
        )

    def may_be_stale_id(self, node: Node, role: Role) -> bool:
        """Whether a number that no reply explains may name a record, which staging may lack."""
        is_id = node.form is Form.SEGMENT or role is Role.ID or node.name.lower().endswith("id")
        if not is_id or not is_integer(node.text) or node.text == "0" or node.form is Form.KEY:
            return False
        is_sent_along = node.address.startswith(("cookie.", "header.referer"))
        is_accepted = self.tracker.remembers and 200 <= self.tracker.exchange.status < 400
        is_http = self.tracker.exchange.protocol == "http"
        return is_accepted and is_http and not (is_sent_along or self._numbers_a_call(node))

    def _numbers_a_call(self, node: Node) -> bool:
        """Whether this is the `id` of a JSON-RPC call, which only pairs it with its reply."""
        return node.address == "json.id" and b'"jsonrpc"' in self.tracker.exchange.body

    def _wraps(self, node: Node) -> bool:
        """Whether the client put a credential together itself, as in base64 of `user:token`."""
        leaves: list[Node] = []
        descend(children(node) or (), leaves, [])
        return any(self.tracker.memory.knows(leaf.text) for leaf in leaves)

    def embedded(self, node: Node) -> list[Span]:
        """Known values inside a longer text: their spans, in order, and what stands for each."""
        text, memory = node.text, self.tracker.memory
        if not self.tracker.remembers or len(text) > _MAX_SEARCHED_TEXT:
            return []
        if text.isalnum() and not after_a_word(text):
            return []
        return known_spans(node, memory, self._linker, lambda use: self._follow(use, node.address))

    def _target(self, node: Node) -> Value | None:
        if node.form is Form.ORIGIN:
            host = node.text.partition("//")[2].lower().removesuffix(":443").removesuffix(":80")
            origin = self._hosts.get(host)
            return (Placeholder(TargetRef(origin, "origin")),) if origin else None
        origin = self._hosts.get(node.text) if "." in node.text or ":" in node.text else None
        return (Placeholder(TargetRef(origin, "host")),) if origin else None

    def _use(
        self, node: Node, kind: Kind, role: Role, kept: bool, common: bool
    ) -> RequestValue | None:
        if self._numbers_a_call(node):
            return None
        return request_value_of(
            node, kind, role, kept, common, self.tracker.shape.segments, self.tracker.subject
        )

    def is_sourceless(self, node: Node, role: Role) -> bool:
        """For a value that a crowd sends: whether only a session's own values could explain it."""
        rule = self.rule(node.address)
        if node.form is Form.SEGMENT or (rule and rule.has_a_source):
            return False
        if self._generated.unshared(node.text):
            return False
        return self._use(node, kind_of(node.text), role, kept=True, common=True) is None

    def rule(self, address: str) -> FieldRule | None:
        """The plan's rule for a field of the request at hand."""
        rules = self._rules_by_shape[self.tracker.shape]
        if address not in rules:
            rules[address] = self._rules.get(field_id(self.tracker.shape, address))
        return rules[address]

    def _follow(self, use: RequestValue, address: str) -> Value | None:
        """Link a value to an earlier reply, as far as its field's rule allows."""
        if use.strictness is Strictness.SMALL_ID:
            self.tracker.carried.add((use.entity, use.text))
        rule = self.rule(address)
        is_unique = is_random(use.text) or _UNIQUE.fullmatch(use.text) is not None

        def agreement(received: StoredReply, offer: Candidate) -> float | None:
            source = ReplySource(received.shape, offer.extractor)
            return rule.agreement(source, is_unique) if rule else 0.0

        if rule and rule.sessions >= ENOUGH_SESSIONS:
            # With enough sessions the rule decides. A Referer is never linked then: it is not worth
            # an extractor that may find nothing on the target.
            if "referer" in address or not (rule.sources or is_unique):
                return None
        settled = rule.settled if rule else None
        choice = self._linker.follow(
            use, address, self.tracker.line, self.tracker.memory, agreement, settled
        )
        return self._take(choice, address) if choice else None

    def _take(self, choice: LinkChoice, address: str) -> Value:
        self.tracker.depends.add(choice.link.line)
        if choice.doubt and "referer" not in address:
            self.tracker.doubts.append((address, choice))
        return (Placeholder(choice.link),)

    def _after_scheme(self, node: Node) -> Value | None:
        """In `Session abc` and `Token token="abc"`, only the last word is the credential."""
        if not (parts := scheme_and_token(node)):
            return None
        before, token, after = parts
        inner = node.inner(token, 0, 0)
        found = self.container_source(inner, Role.CREDENTIAL)
        return join([before, found, after]) if found else None

    def _is_always_linked(self, address: str) -> bool:
        rule = self.rule(address)
        return bool(rule and rule.sources and rule.sessions >= ENOUGH_SESSIONS)

    def _of_the_account(self, node: Node) -> Value | None:
        """The input that replaces a value which a login gave before the capture began."""
        rule = self.rule(node.address)
        if not (rule and rule.input) or (status := self.tracker.exchange.status) == 401:
            return None
        # A session that began logged out links to its own login instead. The exceptions are a value
        # that every login gives alike, and a credential that was accepted all the same.
        is_logged_in = self.tracker.session not in self._anonymous
        if is_logged_in or rule.outlives_login or (rule.proves_login and status < 300):
            return (Placeholder(self.inputs.named(rule.input, node)),)
        return None

    def _input(self, node: Node, role: Role) -> Value | None:
        found = self.inputs.for_token(
            node, role, self.tracker.exchange, self.tracker.memory.logs_in
        )
        return (Placeholder(found),) if found else None

    def _fresh(self, text: str, generated: GeneratedValue, role: Role) -> Value:
        memory = self.tracker.memory if self.tracker.remembers else None
        return self._generated.reference(text, generated, role, memory)

    def _derived(self, text: str) -> Value | None:
        def upcoming(original: str) -> Value | None:
            generated = self._generated.unshared(original)
            return self._fresh(original, generated, Role.NONE) if generated else None

        if not (placeholder := derived_value(text, self.tracker.memory, upcoming)):
            return None
        if isinstance(placeholder.source, Link):
            self.tracker.depends.add(placeholder.source.line)
        else:
            self.tracker.memory.keep(text, (placeholder,))
        return (placeholder,)
