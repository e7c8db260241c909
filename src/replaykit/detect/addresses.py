"""Street addresses and postcodes, as many countries write them."""

from __future__ import annotations

import re
from functools import lru_cache

from replaykit.detect.word_lists import word_list

_AFTER_NAME, _BEFORE_NAME = word_list("street_after_name"), word_list("street_before_name")
_ENDINGS, _WEAK_ENDINGS = word_list("street_endings"), word_list("weak_street_endings")
STREET_WORDS = frozenset([*_AFTER_NAME, *_BEFORE_NAME, *_ENDINGS, "apt", "suite", "po", "box"])

_NAME = r"[^\W\d_][\w'’.-]{0,30}"
_NUMBER = r"\d{1,5}[A-Za-z]?"
_POSTCODES = (
    r"[A-Z]{1,2}\d[A-Z\d]? \d[ABD-HJLNP-UW-Z]{2}",  # United Kingdom
    r"[A-CEGHJ-NPR-TVXY]\d[A-Z] \d[A-Z]\d",  # Canada
    r"[1-9]\d{3} (?![KMGT]B|[AP]M|TO [\d*]+[\]}])[A-Z]{2}",  # Netherlands, but no range
    r"[A-Z][a-z]+,? [A-Z]{2} \d{5}(?:-\d{4})?",  # United States, after the town
)
_EAST_ASIAN = (
    r"\d(?:丁目|番地|号室|번길|번지)|[路街道巷弄]\d{1,5}[号號]"
    r"|[区市町村]\w{0,8}\d+-\d+|[로길] \d|〒 ?\d{3}-\d{4}"
)


def holds_address(text: str) -> bool:
    return (" " in text or not text.isascii()) and _pattern().search(text) is not None


@lru_cache(maxsize=1)
def _pattern() -> re.Pattern[str]:
    after, before, endings = map("|".join, (_AFTER_NAME, _BEFORE_NAME, _ENDINGS))
    streets = (
        rf"{_NUMBER},? (?:(?:{_NAME}|\d+(?:st|nd|rd|th)) ){{1,4}}(?i:{after})",
        rf"{_NUMBER}(?: bis| ter)?,? (?i:{before})\.? {_NAME}",
        rf"(?i:{before})\.?(?: {_NAME}){{1,5}},? (?:n[º°o.] ?|д\. ?|#)?{_NUMBER}",
        rf"{_NAME} ?(?i:{endings})\.?,? (?:No:? ?)?{_NUMBER}",
        rf"[A-ZÄÖÜÅØ]{_NAME} ?(?i:{'|'.join(_WEAK_ENDINGS)})\.? {_NUMBER}",
        r"(?i:p\.? ?o\.? box|postfach|postbus|apartado) \d+",
    )
    return re.compile(rf"\b(?:{'|'.join(streets + _POSTCODES)})\b|{_EAST_ASIAN}")
