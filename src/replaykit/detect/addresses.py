"""Street addresses and postcodes, as many countries write them."""

from __future__ import annotations

import re
from functools import lru_cache

# 12 Mill Lane
_AFTER_NAME = """street st avenue ave road rd lane ln drive dr boulevard blvd court ct place pl
    way terrace square sq circle crescent close parkway pkwy highway hwy trail alley gardens grove
    mews row plaza walk loop hill park""".split()
# 12 rue Haute, Calle Mayor 5
_BEFORE_NAME = """rue avenue av boulevard bd chemin allée allee impasse place quai calle avenida
    avda carrera paseo plaza camino carrer rua travessa praça alameda estrada via viale piazza
    corso vicolo ul ulica aleja strada jalan jl ул улица проспект пр переулок вул вулиця""".split()
# Hauptstraße 5
_ENDINGS = """straße strasse str weg gasse platz allee damm ufer straat laan gracht plein
    gatan vägen veien vej katu utca ulice sokak sokağı caddesi mahallesi""".split()
# These also end ordinary words, so they count only after a capitalised name.
_WEAK_ENDINGS = "ring kade gata gate vei gade tie út sk cad".split()
STREET_WORDS = frozenset([*_AFTER_NAME, *_BEFORE_NAME, *_ENDINGS, "apt", "suite", "po", "box"])

_NAME = r"[^\W\d_][\w'’.-]{0,30}"
_NUMBER = r"\d{1,5}[A-Za-z]?"
_POSTCODES = (
    r"[A-Z]{1,2}\d[A-Z\d]? \d[ABD-HJLNP-UW-Z]{2}",  # United Kingdom
    r"[A-CEGHJ-NPR-TVXY]\d[A-Z] \d[A-Z]\d",  # Canada
    r"[1-9]\d{3} (?![KMGT]B|[AP]M)[A-Z]{2}",  # Netherlands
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
