"""The routines that are known, each learned from one request that was rewritten in full."""

from __future__ import annotations

from collections.abc import Hashable

from msgspec import Struct

from replaykit.compiler.apply.stage import ApplyStage
from replaykit.compiler.draft import Draft, Item, slot_named, sources_in
from replaykit.compiler.emit.timeline.builder import Placed
from replaykit.compiler.part_cache import SHARED_SECTIONS, Token, token_in
from replaykit.compiler.protocol import ProtocolCompiler
from replaykit.compiler.request import Request
from replaykit.correlate.rules import FieldRule
from replaykit.correlate.sources import GeneratedRef, InputRef, Link, TargetRef
from replaykit.correlate.table import Shape
from replaykit.detect.inner import descend
from replaykit.fields.http import Part
from replaykit.fields.node import Node, Placeholder
from replaykit.sanitize.decide.survey import Field

_MAX_ROUTINES = 5000


class TokenHole(Struct):
    part: int  # The index of its part, and that of its item.
    item: int
    token: Token
    field: Field
    rule: FieldRule


class Routine(Struct):
    draft: Draft
    placed: Placed
    jarred: list[int]  # The indexes of the parts that come from the jar.
    tokens: list[TokenHole]
    own: list[tuple[int, int]]  # Those of the session's own headers and cookies, and their items.


def needs_no_session(item: Item) -> bool:
    """Whether an item draws on no reply, and is the same whenever its session sends it."""
    return all(type(source) in (InputRef, TargetRef) for source in sources_in(item.tree))


class KnownRoutines:
    def __init__(self, stage: ApplyStage) -> None:
        self._stage, self._rewriter = stage, stage.rewriter
        self._constants: dict[Shape, dict[Part, int]] = {}  # Each with a number.
        self._routines: dict[Hashable, Routine] = {}

    def like(self, shape: Shape, compiler: ProtocolCompiler, parts: list[Part]) -> Routine | None:
        """The routine that has the same constants in the same places."""
        constants = self._constants.get(shape, {})
        return self._routines.get((shape, compiler, *map(constants.get, parts)))

    def learn(self, request: Request, parts: list[Part], placed: Placed) -> None:
        """Make a routine of the request that was just rewritten, if it is one."""
        rewriter, shape = self._rewriter, self._rewriter.tracker.shape
        if len(self._routines) >= _MAX_ROUTINES or rewriter.planned.needs_history(shape):
            return
        is_special = request.wait or request.draft.notes or rewriter.submits
        if is_special or not request.compiler.usual_outcome(request.exchange):
            return
        constants = list(filter(self._stage.known.is_constant, parts))
        if routine := self._routine(request, parts, constants, placed):
            numbers = self._constants.setdefault(shape, {})
            for part in constants:
                numbers.setdefault(part, len(numbers))
            self._routines[(shape, request.compiler, *map(numbers.get, parts))] = routine

    def _routine(
        self, request: Request, parts: list[Part], constants: list[Part], placed: Placed
    ) -> Routine | None:
        """None unless the parts that are no constants explain every item that has a source."""
        routine, items = Routine(request.draft, placed, [], [], []), placed.items
        slots = [item.slot for item in items]
        sourced = [at for at, item in enumerate(items) if any(sources_in(item.tree))]
        for index, part in enumerate(parts):
            section, name, _ = part
            if part in constants:
                continue
            if section == "cookie" and name in self._rewriter.tracker.memory.jar:
                routine.jarred.append(index)
                continue
            slot = slot_named(section, name)
            if (
                section in SHARED_SECTIONS
                and slot in slots
                and slot._replace(occurrence=1) not in slots
            ):
                at = slots.index(slot)
            elif sourced and slots[sourced[0]].section == section not in SHARED_SECTIONS:
                at = sourced[0]
            else:
                return None
            sourced = [other for other in sourced if other != at]
            if section in SHARED_SECTIONS and needs_no_session(items[at]):
                routine.own.append((index, at))
            elif found := self._token(part, request.compiler, items[at]):
                routine.tokens.append(TokenHole(index, at, *found))
            else:
                return None
        return None if sourced else routine

    def _token(
        self, part: Part, compiler: ProtocolCompiler, item: Item
    ) -> tuple[Token, Field, FieldRule] | None:
        """A part's token with its field and rule, if the item is that token's placeholder."""
        leaves: list[Node] = []
        descend(compiler.nodes(part), leaves, [])
        rewriter, token = self._rewriter, token_in(part, leaves[-1]) if leaves else None
        if not token or type(item.tree) is not tuple or type(item.cell) is not bytes:
            return None
        *before, last = item.tree
        if not isinstance(last, Placeholder) or last.filters:
            return None
        is_whole = before == ([token.prefix] if token.prefix and token.section != "query" else [])
        if not is_whole or type(last.source) not in (Link, GeneratedRef):
            return None
        field = rewriter.sanitizer.survey.field(rewriter.scope, token.node)
        rule = rewriter.correlator.rule(token.node.address)
        is_covered = rewriter.sanitizer.policy.covering(field)
        return (token, field, rule) if rule and not is_covered else None
