"""Caches that spare requests with replies from having every part rewritten.

Such a request may link to its session's earlier replies, so equal parts are not always rewritten
alike. Three kinds of part can be reused:

- A constant holds only values that a crowd sends, in fields that have no source. It is the same in
  every session that has not generated one of those values or logged in with it.
- A token, such as `Bearer 9f2c...`, takes the source that the plan gives its field. The last such
  part is copied, with a new placeholder.
- A header stays the same within a session, until a reply to that session holds one of its words.
"""

from __future__ import annotations

from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

from replaykit.compiler.apply.journaling_rewriter import JournalingRewriter
from replaykit.compiler.draft import Item, sources_in
from replaykit.compiler.part_cache import PartCache, TokenCache
from replaykit.compiler.protocol import ProtocolCompiler
from replaykit.correlate.replies import words_as_indexed
from replaykit.correlate.sources import GeneratedRef, Link
from replaykit.detect.inner import STANDARD_HEADERS
from replaykit.fields.http import Part
from replaykit.fields.node import Placeholder
from replaykit.sanitize.decide.survey import Field

_HEADERS_OF_A_SESSION = 16


class _Constant(NamedTuple):
    items: list[Item]
    values: Collection[str] | None  # None if the part turned out to be no constant.


class _SentHeader(NamedTuple):
    items: list[Item]
    depends: set[int]
    words: list[bytes]


@lru_cache(maxsize=1024)
def _is_standard(name: str) -> bool:
    return f"header.{name.lower()}" in STANDARD_HEADERS


class KnownParts:
    def __init__(self, rewriter: JournalingRewriter) -> None:
        self._rewriter, self._correlator = rewriter, rewriter.correlator
        self._standard: PartCache[list[Item]] = PartCache()
        self._constants: PartCache[_Constant] = PartCache()
        self._tokens: TokenCache[tuple[Field, Item]] = TokenCache()
        self._may_reuse = False  # Whether constants and tokens serve the request at hand.
        self._sent: dict[int, dict[Part, _SentHeader]] = {}  # By session.

    def items(
        self, parts: list[Part], compiler: ProtocolCompiler, session: int, is_refused: bool
    ) -> list[Item]:
        """Rewrite the current request's parts. After a 401 (`is_refused`), no cache is used."""
        items: list[Item] = []
        rewriter, standard = self._rewriter, self._standard.get
        self._may_reuse = compiler.has_records and not (
            rewriter.follows_each_value or rewriter.submits
        )
        for part in parts:
            section, name, _ = part
            if is_refused or section == "cookie":
                items += compiler.items(part, rewriter)
            elif section != "header":
                items += self._rewritten(part, compiler)
            elif known := standard(part):
                items += known
            elif _is_standard(name):
                self._standard.put(part, part, known := compiler.items(part, rewriter))
                items += known
            else:
                items += self._header(part, compiler, session)
        return items

    def replied(self, session: int, words: set[bytes]) -> None:
        """Forget the session's headers that share a word with its latest reply."""
        if sent := self._sent.get(session):
            for part in [part for part, known in sent.items() if not words.isdisjoint(known.words)]:
                del sent[part]

    def close(self, session: int) -> None:
        self._sent.pop(session, None)

    def _rewritten(self, part: Part, compiler: ProtocolCompiler) -> list[Item]:
        rewriter = self._rewriter
        if not self._may_reuse:
            return compiler.items(part, rewriter)
        shape = rewriter.planned.shape
        if token := self._tokens.get(shape, part):
            node, (field, item) = token
            if source := rewriter.settled_source(field, node):
                return [_with_source(item, source)]
        known, memory = self._constants.get((shape, part)), self._correlator.memory
        if known and known.values is not None and not memory.bears_on(known.values):
            return known.items
        rewriter.met_rare_value, rewriter.last_sourced = False, None
        items = compiler.items(part, rewriter)
        if not (known or rewriter.met_rare_value):
            values = rewriter.constants_in(compiler.nodes(part))
            if values is None or not memory.bears_on(values):
                self._constants.put((shape, part), part, _Constant(items, values))
        elif not token:
            self._note_token(part, items)
        return items

    def _note_token(self, part: Part, items: list[Item]) -> None:
        """Cache a part that was just rewritten, if its one placeholder is a token at its end."""
        if (sourced := self._rewriter.last_sourced) and len(items) == 1:
            (field, node), tree = sourced, items[0].tree
            last = tree[-1] if type(tree) is tuple else None
            is_alone = isinstance(last, Placeholder) and len([*sources_in(tree)]) == 1
            if is_alone and last and not last.filters and type(last.source) in (Link, GeneratedRef):
                self._tokens.put(self._rewriter.planned.shape, part, node, (field, items[0]))

    def _header(self, part: Part, compiler: ProtocolCompiler, session: int) -> list[Item]:
        """Rewrite a header once for each session, and remember which replies it depends on."""
        correlator = self._correlator
        sent = self._sent.get(session) or self._sent.setdefault(session, {})
        if known := sent.pop(part, None):
            correlator.depends |= known.depends
        else:
            others, correlator.depends = correlator.depends, set()
            items = self._rewritten(part, compiler)
            _, _, raw = part
            known = _SentHeader(items, correlator.depends, words_as_indexed(raw))
            others |= known.depends
            correlator.depends = others
            if len(sent) >= _HEADERS_OF_A_SESSION:
                del sent[next(iter(sent))]
        sent[part] = known
        return known.items


def _with_source(item: Item, source: object) -> Item:
    """An item that ends in a placeholder, with another source there."""
    tree, raw = (*item.tree[:-1], Placeholder(source)), item.raw
    if raw:
        last = raw[-1]
        assert isinstance(last, Placeholder)
        raw = (*raw[:-1], Placeholder(source, last.filters))
    return Item(item.slot, tree, raw, item.verbatim)
