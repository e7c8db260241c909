"""Caches that spare requests with replies from having every part rewritten.

Such a request may link to its session's earlier replies, so equal parts are not always rewritten
alike. Two kinds of part can be reused:

- A constant holds only values that a crowd sends, in fields that have no source. It is the same in
  every session that has not generated one of those values or logged in with it.
- A header stays the same within a session, until a reply to that session holds one of its words.
"""

from __future__ import annotations

from collections.abc import Collection
from functools import lru_cache

from msgspec import Struct

from replaykit.compiler.apply.rewriter import Rewriter
from replaykit.compiler.draft import Item
from replaykit.compiler.part_cache import PartCache
from replaykit.compiler.protocol import ProtocolCompiler
from replaykit.correlate.replies import words_as_indexed
from replaykit.detect.inner import STANDARD_HEADERS, descend
from replaykit.fields.http import Part
from replaykit.fields.node import Form, Node

_HEADERS_OF_A_SESSION = 16


class _Constant(Struct):
    items: list[Item]
    values: Collection[str]


# In place of a constant: a part that has come only once so far, and one that turned out to be none.
_MET_ONCE, _VARYING = _Constant([], ()), _Constant([], ())


class _SentHeader(Struct):
    items: list[Item]
    depends: set[int]
    words: list[bytes]


@lru_cache(maxsize=1024)
def _is_standard(name: str) -> bool:
    return f"header.{name.lower()}" in STANDARD_HEADERS


class KnownParts:
    def __init__(self, rewriter: Rewriter) -> None:
        self._rewriter, self._tracker = rewriter, rewriter.tracker
        self._standard: PartCache[list[Item]] = PartCache()
        self._constants: PartCache[_Constant] = PartCache()
        self._may_reuse = False  # Whether constants serve the request at hand.
        self._sent: dict[int, dict[Part, _SentHeader]] = {}  # By session.

    def items(self, parts: list[Part], compiler: ProtocolCompiler, is_followed: bool) -> list[Item]:
        """Rewrite the parts of the request at hand. `is_followed` if each value has to be seen."""
        items: list[Item] = []
        rewriter, standard = self._rewriter, self._standard.get
        self._may_reuse = compiler.has_records and not (is_followed or rewriter.submits)
        for part in parts:
            if (section := part[0]) == "header":
                items += standard(part) or self._header(part, compiler)
            elif section == "cookie":
                items += compiler.items(part, rewriter)
            else:
                items += self._rewritten(part, compiler)
        return items

    def constant(self, part: Part) -> list[Item]:
        """The items of a part of the request at hand, if they are the same in every session."""
        known = self._constants.get((self._tracker.shape, part))
        return known.items if known else self._standard.get(part) or []

    def replied(self, words: set[bytes]) -> None:
        """Forget the session's headers that share a word with its latest reply."""
        if sent := self._sent.get(self._tracker.session):
            for part in [part for part, known in sent.items() if not words.isdisjoint(known.words)]:
                del sent[part]

    def close(self) -> None:
        self._sent.pop(self._tracker.session, None)

    def _header(self, part: Part, compiler: ProtocolCompiler) -> list[Item]:
        """Rewrite a header once for each session, and remember which replies it depends on."""
        (_, name, raw), tracker = part, self._tracker
        if _is_standard(name):
            self._standard.put(part, part, items := compiler.items(part, self._rewriter))
            return items
        sent = self._sent.get(tracker.session) or self._sent.setdefault(tracker.session, {})
        if not (known := sent.pop(part, None)):
            others, tracker.depends = tracker.depends, set()
            known = _SentHeader(
                self._rewritten(part, compiler), tracker.depends, words_as_indexed(raw)
            )
            tracker.depends = others
            if len(sent) >= _HEADERS_OF_A_SESSION:
                del sent[next(iter(sent))]
        tracker.depends |= known.depends
        sent[part] = known
        return known.items

    def _rewritten(self, part: Part, compiler: ProtocolCompiler) -> list[Item]:
        rewriter, shape, memory = self._rewriter, self._tracker.shape, self._tracker.memory
        if not self._may_reuse:
            return compiler.items(part, rewriter)
        known = self._constants.get((shape, part))
        if known and known.items and not memory.bears_on(known.values):
            return known.items
        items = compiler.items(part, rewriter)
        if not known:
            self._constants.put((shape, part), part, _MET_ONCE)
        elif known is _MET_ONCE:
            if (values := self._constants_in(compiler.nodes(part))) is None:
                self._constants.put((shape, part), part, _VARYING)
            elif not memory.bears_on(values):
                self._constants.put((shape, part), part, _Constant(items, values))
        return items

    def _constants_in(self, roots: list[Node]) -> set[str] | None:
        """The values of a part, if a crowd sends them all and no rule covers any; else None."""
        rewriter, sanitizer = self._rewriter, self._rewriter.sanitizer
        leaves: list[Node] = []
        containers: list[Node] = []
        descend(roots, leaves, containers)
        if rewriter.seeds or any(node.form is not Form.BODY for node in containers):
            return None
        for node in (*containers, *leaves):
            field = sanitizer.survey.field(rewriter.scope, node)
            if sanitizer.policy.covering(field):
                return None
            if node.form is Form.BODY:
                continue
            evidence = sanitizer.keep_rules.reason_to_keep(field, node)
            if evidence is None or node.text not in field.crowd:
                return None
            if node.form is not Form.KEY and not (
                evidence.is_common and rewriter.correlator.is_sourceless(node, field.role)
            ):
                return None
        return {node.text for node in leaves if node.form is not Form.KEY}
