"""The one source that all sampled sessions took a field's values from."""

from __future__ import annotations

from collections.abc import Hashable

from replaykit.correlate.sources import ExtractionRule, Link, ReplySource
from replaykit.detect.quoting import Quoting
from replaykit.fields.extract import as_text, compile_search
from replaykit.fields.reply import NotFound, Reply


class SettledSource:
    """Its extractor can be run on a reply, which is much quicker than searching the reply."""

    def __init__(self, source: ReplySource, extraction: ExtractionRule) -> None:
        self._source, self._extraction = source, extraction
        self._search = compile_search(extraction.extractor)
        self._described = extraction.extractor.describe()

    def link(
        self, text: str, line: int, shape: Hashable, reply: Reply, gate: Quoting
    ) -> Link | None:
        """A link to the reply on a line, if the extractor finds this text there and no other."""
        if shape != self._source.shape or gate.hides(self._described):
            return None
        try:
            found = set(map(as_text, self._search(reply, None, None)))
        except (ValueError, NotFound):
            return None
        return Link(line, self._extraction, self._source) if found == {text} else None
