"""One merge of three documents, from their text to the file's new text and its new base."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from replaykit.merge.base import base_text
from replaykit.merge.fingerprints import Fingerprinted, Fingerprinter
from replaykit.merge.masks import Masks
from replaykit.merge.matching import Names, completed, is_moved, match
from replaykit.merge.outcome import GONE, Merged, conflict_lines
from replaykit.merge.steps import Merger
from replaykit.merge.symbols import (
    definitions,
    name_of,
    owners,
    parent_of,
    renamed,
    steps_of,
    symbol_in,
    token,
    used,
    with_names,
    with_symbols,
)
from replaykit.merge.values import MergedValue, Requirements
from replaykit.workload.syntax.editing import Document, edited, read_document


def first_base(text: str, stand_ins: Iterable[str]) -> str:
    """The content of the base of a workload that import has just made."""
    return base_text(Fingerprinter(Masks(stand_ins)).of_document(with_symbols(read_document(text))))


def under_names_of(ours: Fingerprinted, base: Fingerprinted) -> Fingerprinted:
    """The base after the user's renaming."""
    known = match(base, ours, is_edit=True)
    names = completed(known, definitions(base.document), definitions(ours.document))
    base = Fingerprinted(**renamed(vars(base), names))
    given = {token(new) for old, new in known.items() if name_of(old) != name_of(new)}
    base.renamed = sorted((given | {*base.renamed}) & {*map(token, known.values())})
    return base


class Update:
    """Both texts must be valid workloads."""

    def __init__(
        self,
        text: str,
        base: Fingerprinted | None,
        new: str,
        stand_ins: Iterable[str],
        withdrawn: Iterable[str] = (),
    ) -> None:
        """`withdrawn` are values that the last import kept, and this one does not."""
        self._withdrawn = Masks(withdrawn)
        self._text, self._fingerprinter = text, Fingerprinter(Masks(stand_ins))
        self._ours = with_symbols(read_document(text))
        self._our_fingerprints = Fingerprinter().of_document(self._ours)
        self._base = base and under_names_of(self._our_fingerprints, base)
        theirs = with_symbols(read_document(new))
        side = self._fingerprinter.of_document(theirs)
        self.names = self._names_for(side)  # For each symbol of the new import, the file's.
        self._theirs, self._routes = renamed(theirs, self.names), renamed(side.steps, self.names)
        self._moved = self._moved_chains(side)
        self._needs = Requirements(set(), set(), {})
        self._merge()

    @property
    def stand_ins(self) -> dict[str, str]:
        """The file's stand-in for each of the new import's that they have in the same place."""
        return dict(self._needs.stand_ins)

    @property
    def has_edited_rows(self) -> bool:
        if not self._base or "timeline" not in self._base.document:
            return False
        was, now = (each.document["timeline"] for each in (self._base, self._our_fingerprints))
        return bool(was.get("sha256") != now["sha256"])

    def _names_for(self, theirs: Fingerprinted) -> Names:
        in_base = definitions(self._base.document) if self._base else {}
        names = match(theirs, self._base, is_masked=True) if self._base else {}
        symbols, in_file = definitions(theirs.document), definitions(self._ours)
        # The user may have written by hand what the capture now has too.
        if any(s not in names for s in symbols) and any(s not in in_base for s in in_file):
            for symbol, own in match(theirs, self._our_fingerprints).items():
                parent = parent_of(symbol)
                is_free = symbol not in names and own not in in_base
                is_numbered = self._base and parent in ("gen", "now", "derive")
                if is_free and not is_numbered and names.get(parent, parent) == parent_of(own):
                    names[symbol] = own
        return completed(names, symbols, {*in_base, *in_file})

    def _moved_chains(self, theirs: Fingerprinted) -> set[str]:
        """The chains whose requests another now sends, unless the file refers to them by name."""
        if not (base := self._base):
            return set()
        new = Fingerprinted(**renamed(vars(theirs), self.names))
        return {
            token(chain)
            for chain in owners(base.document).keys() - owners(new.document).keys()
            if parent_of(chain) == "chains"
            and len(re.findall(rf"\b{name_of(chain)}\b", self._text)) == 1
            and not any(symbol_in(each).startswith(f"{chain}/") for each in base.renamed)
            and is_moved(chain, base, new)
        }

    def _merge(self) -> tuple[Merger, MergedValue]:
        """Merge again until the result defines every symbol that it uses.

        A step that stays may need an extractor that the new import has dropped, for instance.
        """
        base = self._base.document if self._base else {}
        steps = {step for owner in owners(self._theirs).values() for step in steps_of(owner)}
        while True:
            merger = Merger(self._fingerprinter, self._base, self._needs, self._withdrawn)
            merger.is_ordered = "timeline" not in self._theirs
            merger.moved = self._moved
            kept = merger.mapping((), base, self._ours, self._theirs)
            lacking = used(kept.value) - definitions(kept.value).keys()
            counts = Counter(side for pair in merger.counterparts for side in enumerate(pair))
            pairs = (p for p in merger.counterparts if all(counts[s] == 1 for s in enumerate(p)))
            needs = Requirements(
                {*self._needs.symbols, *(lacking - steps)},
                {*self._needs.removed_steps, *(lacking & steps)},
                self._needs.stand_ins or dict(pairs),
            )
            if needs == self._needs:
                return merger, kept
            self._needs = needs
            self._fingerprinter.masks.add(needs.stand_ins.values())

    def finish(self, timeline: Document | None, old_rows: str = "") -> tuple[str, str, Merged]:
        """The workload's text, its base, and what was done.

        `timeline` describes the rows that it will have. `old_rows` is where edited ones are kept.
        """
        if timeline:
            self._theirs["timeline"] = self._theirs["timeline"] | timeline
            if self._base and self._theirs["timeline"] != self._ours["timeline"]:
                # The section has to describe the new rows, whoever wrote it last.
                self._base.document["timeline"] = self._our_fingerprints.document["timeline"]
        merger, (document, fingerprints) = self._merge()
        if old_rows:
            merger.mark(("timeline",), f"the rows had been edited; those are now in {old_rows}")
        stale = dict.fromkeys(merger.returned, GONE)
        text = edited(self._text, with_names(document), merger.comments, stale)
        merger.outcome.open_conflicts = conflict_lines(text)
        return text, base_text(self._next_base(fingerprints, merger)), merger.outcome

    def _next_base(self, fingerprints: Document, merger: Merger) -> Fingerprinted:
        old = self._base or Fingerprinted({})
        routes = self._our_fingerprints.steps | old.steps
        # A stand-in may equal a word of a route by chance, which must not change an equal base.
        if old.document != fingerprints:
            routes |= self._routes
        steps = (token(step) for owner in owners(fingerprints).values() for step in steps_of(owner))
        new_keys = self._fingerprinter.stand_in_keys - set(_keys(old.document))
        keys = set(_keys(fingerprints)) & {*old.stand_in_keys, *new_keys}
        routes = {step: routes[step] for step in steps}
        return Fingerprinted(fingerprints, routes, merger.gone, old.renamed, sorted(keys))


def _keys(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from value
        value = list(value.values())
    for item in value if isinstance(value, list) else ():
        yield from _keys(item)
