"""The routines that are known, each learned from one request that was rewritten in full."""

from __future__ import annotations

from collections.abc import Hashable
from itertools import chain

from msgspec import Struct

from replaykit.compiler.apply.stage import ApplyStage
from replaykit.compiler.draft import Draft, Item, sources_in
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
        constants = {part: items for part in parts if (items := self._stage.known.constant(part))}
        if routine := self._routine(request, parts, constants, placed):
            numbers = self._constants.setdefault(shape, {})
            for part in constants:
                numbers.setdefault(part, len(numbers))
            self._routines[(shape, request.compiler, *map(numbers.get, parts))] = routine

    def _routine(
        self, request: Request, parts: list[Part], constants: dict[Part, list[Item]], placed: Placed
    ) -> Routine | None:
        """None unless each item is explained, so that nothing of this session passes to others."""
        routine, shared = Routine(request.draft, placed, [], [], []), {*chain(*constants.values())}
        left = [(at, item) for at, item in enumerate(placed.items) if item not in shared]
        varying = [(index, part) for index, part in enumerate(parts) if part not in constants]
        if len(left) != len(varying):
            return None
        for (index, part), (at, item) in zip(varying, left, strict=True):
            section, _, _ = part
            if (section, item.slot.section) == ("cookie", "jar"):
                routine.jarred.append(index)
            elif section != item.slot.section or item.slot.occurrence:
                return None
            elif section in SHARED_SECTIONS and needs_no_session(item):
                routine.own.append((index, at))
            elif found := self._token(part, request.compiler, item):
                routine.tokens.append(TokenHole(index, at, *found))
            else:
                return None
        return routine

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
