"""Adding the requests of sessions that have so far sent nothing but routines."""

from __future__ import annotations

from collections import defaultdict

from msgspec import Struct, field

from replaykit.bulk.runs import RUN
from replaykit.compiler.apply.directed import request_nodes
from replaykit.compiler.apply.journal import Journal
from replaykit.compiler.apply.rewriter import ACTIONS
from replaykit.compiler.apply.routines.learning import (
    KnownRoutines,
    Routine,
    TokenHole,
    needs_no_session,
)
from replaykit.compiler.apply.stage import ApplyStage
from replaykit.compiler.draft import Draft, Item
from replaykit.compiler.emit.setup import SetUp
from replaykit.compiler.emit.timeline.builder import Placed, TimelineBuilder
from replaykit.compiler.index.batch import CapturedRequest, Split
from replaykit.compiler.request import Request
from replaykit.correlate.replies import key_word, recorded_reply, searched_text
from replaykit.correlate.rules import FieldRule
from replaykit.correlate.sources import GeneratedRef, Link
from replaykit.correlate.table import Shape
from replaykit.fields.http import Part
from replaykit.fields.reply import Reply
from replaykit.sanitize.decide.survey import Field

_MAX_HELD_REQUESTS = 32  # Of one session, since each token is looked for in all their replies.
_MAX_HELD_BYTES = 16 << 20
_BYTES_OF_A_REQUEST = 2000  # Roughly, apart from its reply.


class _Held(Struct):
    captured: CapturedRequest
    split: Split
    shape: Shape
    reply: Reply
    words: bytes  # Of the reply.


class _Session(Struct):
    held: list[_Held] = field(default_factory=list)
    jar: dict[str, int] = field(default_factory=dict)  # The line that last set each cookie.
    # The rule by which each token was taken; None for a value that the session came with.
    rules: dict[str, FieldRule | None] = field(default_factory=dict)
    own: dict[Part, Item] = field(default_factory=dict)
    size: int = 0

    def holders(self, text: str) -> list[_Held]:
        """The replies that the correlator would search for a text."""
        word = f" {key_word(text)} ".encode()
        return [held for held in self.held if held.words.find(word) >= 0]


class RoutineSessions:
    """Offer each request to `add`. If it declines, rewrite the request and pass it to `learn`."""

    def __init__(
        self, stage: ApplyStage, builder: TimelineBuilder, journal: Journal, set_up: SetUp
    ) -> None:
        self._stage, self._builder, self._journal, self._set_up = stage, builder, journal, set_up
        self._table, self._waits = stage.index.table, stage.index.capture.waits
        rewriter = self._rewriter = stage.rewriter
        self._tracker, self._planned = rewriter.tracker, rewriter.planned
        self._routines = KnownRoutines(stage)
        self._sessions: dict[int, _Session] = {}
        self._taken: list[tuple[Field, type, str]] = []  # Tokens, with the types of their sources.
        self._ready: list[tuple[Placed, Request, list[tuple[int, object]]]] = []
        self._room = _MAX_HELD_BYTES
        self._declined = 0  # The latest line that was its session's first to be no routine.

    def add(self, captured: CapturedRequest, split: Split) -> bool:
        """Add a request to the timeline if it is a routine, and its session has sent no other."""
        (line, number, is_last, _, compiler), (_, parts) = captured, split
        if not (session := self._sessions.get(number)):
            if self._tracker.has_begun(number) or number in self._tracker.requests.logins:
                self._hand_over()
                return False
            session = self._sessions[number] = _Session()
        shape = self._table.shape(line)
        routine = self._routines.like(shape, compiler, parts)
        is_wanted = self._journal.wants(line, shape) or self._set_up.wants(shape)
        has_room = self._room > 0 and len(session.held) < _MAX_HELD_REQUESTS
        is_added = False
        if routine and has_room and not is_wanted and line not in self._waits:
            self._planned.begin(line, number, shape, has_sources=True)
            is_added = self._add(captured, parts, routine, session)
        if is_added and not is_last:
            self._hold(captured, split, shape, session)
            return True
        self._room += self._sessions.pop(number).size
        if not is_added:
            self._hand_over()
            self._declined = line
            for held in session.held:
                self._stage.catch_up(held.captured, held.split)
        return is_added

    def learn(self, request: Request, parts: list[Part], placed: Placed) -> None:
        if request.line == self._declined:
            self._routines.learn(request, parts, placed)

    def end_batch(self) -> None:
        """Tell the sanitizer of the tokens that became references."""
        self._hand_over()
        alike: defaultdict[tuple[Field, type], list[str]] = defaultdict(list)
        for own, kind, token in self._taken:
            alike[own, kind].append(token)
        for (own, kind), tokens in alike.items():
            self._rewriter.sanitizer.hide_tokens(own, tokens, *ACTIONS[kind])
        self._taken = []

    def _hand_over(self) -> None:
        """Add the requests that are ready. That has to happen before any later one is added."""
        for each in self._ready:
            self._builder.add_as(*each)
        self._ready.clear()

    def _add(
        self, captured: CapturedRequest, parts: list[Part], routine: Routine, session: _Session
    ) -> bool:
        line, number, is_last, exchange, compiler = captured
        fillings: list[tuple[int, object]] = []
        for index, at in routine.own:
            item = self._own_item(captured, parts[index], session)
            if not item or item.slot != routine.placed.items[at].slot:
                return False
            fillings.append((at, item))
        depends = self._planned.depends.copy()
        for index in routine.jarred:
            section, name, _ = parts[index]
            if section != "cookie" or name not in session.jar:
                return False
            depends.add(session.jar[name])
        taken = []
        for hole in routine.tokens:
            if not (source := self._source(hole, parts[hole.part], session)):
                return False
            if type(source) is Link:
                depends.add(source.line)
            fillings.append((hole.item, source))
            taken.append((hole.field, type(source), hole.token.node.text))
        if self._planned.is_half_finished or not (outcome := compiler.usual_outcome(exchange)):
            return False
        self._taken += taken
        draft = Draft(routine.draft.route, routine.draft.variant, routine.draft.items, outcome)
        person = self._table.people[number]
        request = Request(line, number, person, is_last, exchange, compiler, draft, depends)
        self._ready.append((routine.placed, request, fillings))
        if len(self._ready) == RUN:
            self._hand_over()
        return True

    def _own_item(self, captured: CapturedRequest, part: Part, session: _Session) -> Item | None:
        """The item that a header or a cookie got in the session's first request."""
        section, name, raw = part
        if not session.held:
            items = self._stage.rewrite_without_a_past(captured, part)
            if len(items) == 1 and needs_no_session(items[0]):
                session.own[part] = items[0]
                values = request_nodes(captured.compiler.nodes(part))
                session.rules |= dict.fromkeys(node.text for node in values)
        elif (section == "cookie" and name in session.jar) or session.holders(raw):
            return None
        return session.own.get(part)

    def _source(self, hole: TokenHole, part: Part, session: _Session) -> Link | GeneratedRef | None:
        """What the rewriter would give a token; None if that is in any doubt."""
        rule, planned, node = hole.rule, self._planned, hole.token.of(part)
        if not node or session.rules.setdefault(node.text, rule) is not rule:
            return None
        if part[0] == "cookie" and part[1] in session.jar:
            return None
        if planned.is_active and (planned.has_first(node) or planned.may_be_absent(node)):
            link = planned.first(node, kept=False)
            return link if isinstance(link, Link) else None
        if not (holders := session.holders(node.text)):
            return self._rewriter.correlator.always_generated(node, hole.field.role, rule)
        if len(holders) > 1 or not rule.settled:
            return None
        held, gate = holders[0], self._rewriter.sanitizer.gate
        return rule.settled.link(node.text, held.captured.line, held.shape, held.reply, gate)

    def _hold(
        self, captured: CapturedRequest, split: Split, shape: Shape, session: _Session
    ) -> None:
        reply, words = recorded_reply(captured.exchange), searched_text(captured.exchange)
        session.held.append(_Held(captured, split, shape, reply, words))
        for name in reply.cookies:
            session.jar[name] = captured.line
        session.size += (size := _BYTES_OF_A_REQUEST + len(reply.body) + len(words))
        self._room -= size
