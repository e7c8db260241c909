"""Whether a word that follows a value in a store's key is the app's, in whatever language.

`car:41:gear` and `car:57:gear` show that `gear` is. In `tag:41:exekuce` and `tag:57:rozvod` the
word changes with the record, so it is data.
"""

from __future__ import annotations

from replaykit.detect.people import looks_like_person
from replaykit.detect.words import tells_health_or_belief
from replaykit.sanitize.decide.contents import KEY_SUFFIX, Content, content_after
from replaykit.sanitize.decide.survey import Field
from replaykit.sanitize.decide.taint import Taint
from replaykit.sanitize.evidence import Evidence


class KeySuffixes:
    def __init__(self) -> None:
        self._records: dict[Field, dict[str, set[str]]] = {}  # Up to two for each sampled word.

    def observe(self, field: Field, word: str, record: str) -> None:
        """`record` stands for the value before the word."""
        if word in field.values:
            records = self._records.setdefault(field, {}).setdefault(word, set())
            if len(records) < 2:
                records.add(record)

    def finalize(self, taint: Taint) -> None:
        """Where many words occur only once, even a repeated one may be a popular person's name."""
        for field, words in self._records.items():
            field.content = content_after(field.name.removesuffix(KEY_SUFFIX))
            shared = [word for word, records in words.items() if len(records) > 1]
            is_closed = len(shared) * 3 >= len(words) * 2 and not field.is_sampled
            if is_closed and field.content is not Content.NAMED:
                for word in shared:
                    is_private = taint.covers(word) or tells_health_or_belief(word)
                    if not (is_private or looks_like_person(word)):
                        field.verdicts[word] = Evidence.PLACE_IN_PATH
