"""Tell ordinary words from people's names and from strings that someone made up.

A dictionary only raises doubt, about a word that it lacks. People write in dictionary words too.
"""

from __future__ import annotations

import re
from functools import lru_cache

from replaykit.detect import lexicon
from replaykit.detect.names import fold, name_parts, singular, split_words
from replaykit.detect.word_lists import word_list, word_set

WEB_WORDS, ROUTE_WORDS = word_set("web"), word_set("route")
LOCALE_CODES, SHORT_WORDS = word_set("locale_codes"), word_set("short")
_COMPOUND_STARTS, _COMPOUND_ENDS = word_list("compound_starts"), word_list("compound_ends")
_ORDINARY_NAMES, _HEALTH_AND_BELIEF = word_set("ordinary_names"), word_set("health_and_belief")
_MEDICAL_ENDING = re.compile(
    r"(?<=...)(?:itis|[^n]osis|a?emia|pathy|plegia|ectomy|carcinoma|phoma|noma|coma|algia|cillin"
    r"|mycin|cycline|statin|sartan|prazole|olol|pril|oxetine|azepam|azolam|umab|imab|ovir|avir)\Z"
)

# Counts in the English corpus, in which "the" has 76 million and most first names under 7,000.
_EVERYDAY = 10_000
_COMMON = 1_000
_ATTESTED = 200

_LONGEST_WORD = 40
_LONGEST_TEXT = 400
_LATIN_LANGUAGES = ("de", "fr", "es", "pt", "it", "nl")
_SUFFIXES = ("s", "es", "ed", "d", "ing", "er", "r", "able")
_SMALL_NUMBER = re.compile(r"\d{1,3}|1024|2048|4096|8601|8859|1080")
_NUMERONYM = re.compile(r"i18n|l10n|a11y|\b(?:k8s|x509|h26[45]|b2[bc]|e2e)")
_SHORT_RUN = re.compile(r"[A-Za-z0-9]{6,}")
_ABBREVIATION = re.compile(r"[^aeiouy]{1,4}")
_UMLAUTS = {"ae": "ä", "oe": "ö", "ue": "ü"}
_SPELLED_UMLAUT = re.compile("|".join(_UMLAUTS))
_MANY_DIGITS = re.compile(r"(?:\d\D*){7}")


@lru_cache(maxsize=16384)
def is_word(word: str) -> bool:
    """A dictionary word, or one that programmers use. It may be a name as well."""
    word = word.lower()
    if len(word) > _LONGEST_WORD:
        return False
    if not word.isascii():
        return _is_foreign(word)
    return _is_english(word) or _is_compound(word) or _is_foreign(word)


@lru_cache(maxsize=16384)
def is_name(word: str) -> bool:
    """A given or family name, unless it is mostly used as an ordinary word."""
    word = fold(word)
    if word in _ORDINARY_NAMES:
        return True
    if len(word) < 2 or _is_web_word(word):
        return False
    return not _is_ordinary(word) and word in lexicon.all_names()


def is_known_word(word: str, language: str = "") -> bool:
    """A word that no dictionary has may be a handle. That one has it proves nothing."""
    if language:
        return lexicon.frequency(word.lower(), language) > 0
    return is_word(word) or _is_run_together(word)


@lru_cache(maxsize=16384)
def is_technical(text: str) -> bool:
    """Whether it has only the words of which all programs make their names, and small numbers."""
    if len(text) > _LONGEST_TEXT or text.lower() in WEB_WORDS:
        return len(text) <= _LONGEST_TEXT
    words = [word.lower() for word in split_words(text)]
    known = [word for word in words if not _SMALL_NUMBER.fullmatch(word)]
    return bool(known) and not _is_fragmented(words) and all(map(_is_technical_word, known))


def _is_fragmented(pieces: list[str]) -> bool:
    """Random strings fall apart into single letters and digits, each harmless alone."""
    return sum(len(piece) < 3 for piece in pieces) > 2 + sum(len(piece) > 2 for piece in pieces)


def _is_technical_word(word: str) -> bool:
    if len(word) == 1:
        return word.isascii() and word.isalpha()
    forms = (word, singular(word))
    return any(form in WEB_WORDS or form in ROUTE_WORDS or form in name_parts() for form in forms)


def is_vocabulary(text: str) -> bool:
    """Whether the text has only words that are not names, and small numbers."""
    if len(text) > _LONGEST_TEXT or _MANY_DIGITS.search(text):
        return False
    if text.lower() in WEB_WORDS:
        return True
    pieces = list(split_words(text))
    if _is_fragmented(pieces):
        return False
    return all(map(_is_plain, pieces)) and not (_is_full_name(text) or is_scrambled(text))


def is_scrambled(text: str, strict: bool = True) -> bool:
    """Whether it holds a random string that is too short to count as a token, such as `Gr7PhAMQ`.

    If not `strict`, a row of abbreviations such as `CdtTrfTxInf` passes.
    """
    for run in _SHORT_RUN.findall(_NUMERONYM.sub("", text)):
        pieces = list(split_words(run))
        readable = sum(len(piece) for piece in pieces if _is_readable(piece.lower()))
        if len(pieces) < 3 or readable * 3 >= len(run.rstrip("0123456789")) * 2:
            continue
        if strict or sum(map(_is_stray, pieces)) - pieces[-1].isdigit() > 1:
            return True
    return False


def _is_readable(word: str) -> bool:
    if len(word) < 3:
        return word in SHORT_WORDS
    return is_word(word) if len(word) > 3 else word in WEB_WORDS or _is_ordinary(word)


def _is_stray(piece: str) -> bool:
    is_abbreviation = len(piece) > 1 and piece.isalpha() and not piece.isupper()
    return not (is_abbreviation or _is_readable(piece.lower()))


def could_be_name(word: str) -> bool:
    """Though it may be an everyday word as well."""
    return fold(word) in lexicon.all_names()


def is_english_name(word: str) -> bool:
    """A narrower test than `could_be_name`, for words that are far more often a program's."""
    return could_be_name(word) and fold(word) in _english_names()


@lru_cache(maxsize=1)
def _english_names() -> frozenset[str]:
    return frozenset(map(fold, lexicon.locale_names("en_US")))


@lru_cache(maxsize=4096)
def is_coined(word: str, with_any_word: bool = False) -> bool:
    """Whether a programmer made it from a program's word and an abbreviation: `webvtt`, `mtime`.

    `with_any_word` also accepts an everyday word as the other part: `shasum`.
    """
    if not (4 < len(word) < 16 and word.isascii() and word.isalpha() and word.islower()):
        return False
    halves = [(word[:cut], word[cut:]) for cut in range(1, len(word))]
    for known, rest in (*halves, *((second, first) for first, second in halves)):
        if len(known) < 3 or not _is_technical_word(known):
            continue
        if _ABBREVIATION.fullmatch(rest) and not could_be_name(known):  # Not `jpage`.
            return not is_known_word(word, "en") and not is_name(word)
        if with_any_word and len(rest) > 2 and _is_compound_part(rest):
            return not is_name(word)
    return False


def is_east_asian_name(text: str) -> bool:
    """A family name and a given name, which are written with nothing between them."""
    return (
        2 <= len(text) <= 6
        and text[0] > "\u2e80"
        and any(text[:size] in lexicon.all_names() for size in (1, 2, 3))
    )


def tells_health_or_belief(text: str) -> bool:
    return any(_is_sensitive_word(fold(word)) for word in split_words(text))


def _is_sensitive_word(folded: str) -> bool:
    return folded in _HEALTH_AND_BELIEF or _MEDICAL_ENDING.search(folded) is not None


def _is_run_together(word: str) -> bool:
    """Two everyday words, as in `shoppingcart`."""
    if not (word.isascii() and word.isalpha() and word.islower() and len(word) <= _LONGEST_WORD):
        return False
    halves = ((word[:cut], word[cut:]) for cut in range(4, len(word) - 3))
    return not is_name(word) and any(
        (all(map(_is_compound_part, pair)) or all(map(_is_german_part, pair)))
        and not all(map(could_be_name, pair))
        and not any(map(_is_sensitive_word, pair))
        for pair in halves
    )


def _is_german_part(word: str) -> bool:
    return len(word) > 4 and lexicon.frequency(word, "de") > 0 and not is_name(word)


def _is_full_name(text: str) -> bool:
    """Mark King is a person, though each word is ordinary alone."""
    words = text.split()
    return len(words) > 1 and text.istitle() and lexicon.all_names().issuperset(map(fold, words))


def _is_plain(piece: str) -> bool:
    if piece.isdigit():
        return _SMALL_NUMBER.fullmatch(piece) is not None
    return is_word(piece) and not is_name(piece) and not _is_sensitive_word(fold(piece))


def _is_web_word(word: str) -> bool:
    return (
        word in WEB_WORDS
        or word in LOCALE_CODES
        or (len(word) > 4 and word[-1] == "s" and word[:-1] in WEB_WORDS)
    )


def _is_english(word: str) -> bool:
    if len(word) == 1 or _is_web_word(word) or singular(word) in WEB_WORDS:
        return word.isalnum()
    # Nearly any three letters are in a large dictionary.
    if lexicon.frequency(word) >= (_ATTESTED if len(word) < 4 else 1):
        return True
    stems = (word.removesuffix(end) for end in _SUFFIXES if word.endswith(end))
    return any(len(stem) > 3 and stem in WEB_WORDS for stem in stems)


def _is_ordinary(word: str) -> bool:
    count = lexicon.frequency(word)
    if count >= _EVERYDAY:
        return True
    if count < 2 * _COMMON:
        return False
    # Names are seldom plural and never conjugated.
    if word.endswith("s") and lexicon.frequency(word[:-1]) >= _EVERYDAY:
        return True
    plural, participle = word + "s", word.removesuffix("e") + "ing"
    return lexicon.frequency(plural) * 6 >= count or lexicon.frequency(participle) >= _COMMON


def _is_compound(word: str) -> bool:
    rests = [word.removeprefix(start) for start in _COMPOUND_STARTS if word.startswith(start)]
    for form in {word, singular(word)}:
        rests += [form.removesuffix(end) for end in _COMPOUND_ENDS if form.endswith(end)]
    return not is_name(word) and any(_is_compound_part(rest) for rest in rests)


def _is_compound_part(word: str) -> bool:
    if len(word) < 3:
        return word in ("js", "db", "ui", "id")
    return (_is_web_word(word) or lexicon.frequency(word) >= _COMMON) and not is_name(word)


def _is_foreign(word: str) -> bool:
    if not word.isalpha() or (len(word) < 5 and word.isascii()):
        return False
    if word in lexicon.other_languages_words():
        return True
    if word[0] > "\u024f":
        return (
            len(word) > 3 and "\u0430" <= word[0] <= "\u044f" and lexicon.frequency(word, "ru") > 0
        )
    if (umlauts := _SPELLED_UMLAUT.sub(lambda found: _UMLAUTS[found[0]], word)) != word:
        if lexicon.frequency(umlauts, "de") and not is_name(umlauts):
            return True
    # The Spanish dictionary lists no plurals.
    spanish = {word.removesuffix("s"), word.removesuffix("es")}
    return any(lexicon.frequency(word, language) for language in _LATIN_LANGUAGES) or any(
        lexicon.frequency(form, "es") and not is_name(form) for form in spanish
    )
