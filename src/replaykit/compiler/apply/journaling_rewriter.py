"""The rewriter that an import uses. It wraps `Rewriter` in two jobs that few requests need."""

from __future__ import annotations

import dataclasses

from replaykit.compiler.apply.directed import Directions
from replaykit.compiler.apply.journal import Journal, ValueDecision
from replaykit.compiler.apply.rewriter import Rewriter
from replaykit.correlate.table import Shape
from replaykit.detect.inner import STANDARD_HEADERS
from replaykit.fields.node import Node, Value


@dataclasses.dataclass(eq=False)
class JournalingRewriter(Rewriter):
    """Applies `link` and `generate` rules before anything else, and notes its decisions."""

    directions: Directions
    journal: Journal | None
    # The decisions about the current request; None unless the journal wants it.
    _noted: list[ValueDecision] | None = dataclasses.field(default=None, init=False)

    def begin(self, line: int, shape: Shape, submits: bool) -> bool:
        """True if votes, the journal or the policy have to see each value of this request."""
        self.scope, self.submits = shape.label, submits
        self._noted = self.journal.begin(line, shape) if self.journal else None
        return self._noted is not None or self.votes is not None or self.directions.is_active

    def leave_to_submission(self, nodes: list[Node]) -> bool:
        survey, policy = self.sanitizer.survey, self.sanitizer.policy
        fields = [(survey.field(self.scope, node), node) for node in nodes]
        if any(policy.source_rule_for(field, node.text) for field, node in fields):
            return False
        is_left = super().leave_to_submission(nodes)
        if is_left and self._noted is not None:
            self._noted += (ValueDecision(*each, None, False, is_left=True) for each in fields)
        return is_left

    def value(self, node: Node) -> Value | None:
        noted = self._noted
        if noted is None and not self.directions.is_active:
            return super().value(node)
        field = self.sanitizer.survey.field(self.scope, node)
        before, doubts = len(noted or ()), len(self.tracker.doubts)
        directed = self.directions.source(field, node) if self.directions.is_active else None
        if directed:
            if self.stays(field, node):
                self.sanitizer.scan.allow(node.text)
            self._vote(field, node, directed, kept=False)
        result = self._sourced(field, node, directed) if directed else super().value(node)
        # A value that was opened has the decisions of its parts instead.
        if noted is not None and len(noted) == before and node.address not in STANDARD_HEADERS:
            by_policy = bool(directed or self.sanitizer.policy.rule_for(field, node.text))
            choice = next((choice for _, choice in self.tracker.doubts[doubts:]), None)
            noted.append(ValueDecision(field, node, result, by_policy, choice))
        return result
