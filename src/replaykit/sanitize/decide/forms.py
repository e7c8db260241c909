"""Judging a value that too few people sent: does its form suit what its field holds?"""

from __future__ import annotations

import re

from replaykit.detect.constants import is_constant, is_grammar, is_measure, is_round, is_symbol
from replaykit.detect.names import Role, name_words, split_words
from replaykit.detect.people import is_full_name, looks_like_person
from replaykit.detect.values import Kind
from replaykit.detect.words import (
    is_coined,
    is_english_name,
    is_name,
    is_scrambled,
    is_technical,
    tells_health_or_belief,
)
from replaykit.fields.formats.delimited import is_document
from replaykit.sanitize.decide.app_words import AppWords
from replaykit.sanitize.decide.contents import OWN_WORDS, Content
from replaykit.sanitize.decide.survey import Field
from replaykit.sanitize.evidence import Evidence

_DECIMAL = re.compile(r"-?(\d{1,5})\.(\d{1,3})")
_HANDLE = re.compile(r"[^\W\d_]{5,}[._-]?\d{2,}")
_CODE_WITH_DIGITS = re.compile(r"(?!.*\d{6})[A-Za-z][A-Za-z\d_.:+-]{1,40}")  # As `ed25519`.
_ALGORITHM = re.compile(r"([a-z]{2,6})\d{1,3}([a-z][a-z\d])")
_JOINED_AS_CODE = re.compile(
    r"[-+]?[^\W\d_]+(?:_[^\W_]+)+|[a-z]+(?:[A-Z][a-z]+)+|[A-Z]\w+(?:\.[A-Z]\w+)+"
)
_ENDS_IN_A_PROPER_NOUN = re.compile(r"[a-z]+[._:-]([^\W\d_a-z][^\W\d_A-Z]+)")
_SERIAL = re.compile(r"(?=(?:\D*\d){2})[A-Z\d-]{6,12}")
_LONGEST_UNSPACED_WORD = 8  # In the scripts that put no spaces between words.
_SCALES = frozenset({"size", "page", "index", "version"})
ADDRESSING = ("to", "from", "of", "for", "with")


def number_evidence(field: Field, text: str, kind: Kind) -> Evidence | None:
    is_amount = field.role is Role.AMOUNT
    if field.content is Content.GUARDED:
        is_small = len(text) < 3
    elif kind is Kind.INTEGER:
        is_small = len(text.lstrip("-")) <= (5 if is_amount else 3)
        is_small = is_small or (field.role is not Role.ID and is_round(text))
    elif number := _DECIMAL.fullmatch(text):
        # Three decimals place a home within 100 m, and a pair with two within a kilometre.
        places = len(number[2]) + (field.address.endswith("[]") or field.name in ("x", "y"))
        may_be_a_position = places > 2 and not (number[1] == "0" and len(number[2]) < 3)
        is_small = is_amount or text.startswith("0.0")
        is_small = is_small or (len(number[1]) <= 3 and not may_be_a_position)
    else:
        is_small = False
    return Evidence.SMALL_NUMBER if is_small else None


def is_option(text: str) -> bool:
    """A word, a label such as `Human Resources`, or any number of constants: `openid read:user`."""
    words = [word for word in text.split(" ") if word != "&"]
    if is_full_name(text) or is_document(text) or not all(map(_is_one_choice, words)):
        return False
    return not is_phrase(text)


def is_phrase(text: str) -> bool:
    """Whether it has words as people type them. `on hold` has only one that is not a program's."""
    words = [word for word in text.split(" ") if word.isalpha()] if " " in text else []
    plain = [word for word in words if not is_technical(word)]
    is_a_label = all(word[0].isupper() for word in plain)
    return len(plain) > 1 + is_a_label


def _is_a_state(text: str) -> bool:
    """A program's verb as a state: `unread`, `assigned`, `flagged`."""
    verb = text.removeprefix("un")
    stems = (verb, verb[:-1], verb[:-2], verb[:-3]) if verb.endswith("ed") else (verb,)
    return text.isalpha() and any(len(stem) > 3 and is_technical(stem) for stem in stems)


def is_algorithm(text: str) -> bool:
    """As `argon2id` and `secp256k1`. A handle or a password ends in its digits, or in `4me`."""
    found = _ALGORITHM.fullmatch(text)
    if not found or is_name(found[1]):
        return False
    return found[2][1].isdigit() or (is_technical(found[2]) and found[2] not in ("me", "my"))


def _is_a_serial(text: str, app: AppWords) -> bool:
    """A number plate or a booking's code, such as `KLM-4821`. `AES-256` has a program's number."""
    if not _SERIAL.fullmatch(text) or app.wrote(text):
        return False
    parts = list(split_words(text))
    numbers = [part for part in parts if part.isdigit()]
    if all(is_round(number) or not int(number) % 32 for number in numbers):
        return False
    return not any(len(part) > 2 and part.isalpha() and app.uses(part) for part in parts)


def _is_one_choice(word: str) -> bool:
    if word[:1] > "\u0e00" and not word[0].isascii() and len(word) > _LONGEST_UNSPACED_WORD:
        return False
    if is_constant(word) or is_grammar(word) or is_measure(word) or is_technical(word):
        return True
    is_one_token = is_symbol(word) or _CODE_WITH_DIGITS.fullmatch(word) is not None
    return is_one_token and not (
        is_scrambled(word, strict=len(word) > 11) or _HANDLE.fullmatch(word)
    )


def word_evidence(field: Field, text: str, app: AppWords) -> Evidence | None:
    """The less is known of the field, the more the form has to say."""
    content = field.content
    if content is Content.OPTIONS and field.role is not Role.OPTION:
        # `size` may be `large`, but `last` may be a surname.
        is_scale = not _SCALES.isdisjoint(name_words(field.name)[-1:])
        content = content if is_scale else Content.UNKNOWN
    if is_grammar(text) and (not text.isalpha() or content in (Content.OPTIONS, Content.UNKNOWN)):
        return Evidence.GRAMMAR
    if is_full_name(text) or tells_health_or_belief(text):
        return None
    # People name their things in capitals too, so there the words have to be the app's.
    if is_constant(text) and not (content in OWN_WORDS and text.isupper()):
        return Evidence.CONSTANT
    if content is Content.OPTIONS and is_option(text):
        return Evidence.CONSTANT if is_technical(text) else Evidence.OPTION
    if field.name in ADDRESSING and is_english_name(text):
        return None
    is_a_search = content is Content.TYPED and field.address.rpartition(">")[2].startswith("query.")
    if is_a_search and app.published(text) and not any(map(looks_like_person, text.split())):
        return Evidence.PUBLISHED  # A search for something else would find nothing to go on with.
    is_chosen = content is not Content.NAMED and field.name not in ADDRESSING
    if is_chosen and app.offers(field.name, text) and not looks_like_person(text):
        return Evidence.APP_WORD
    if _is_a_serial(text, app):
        return None
    if content is Content.UNKNOWN and field.role is not Role.ID and is_measure(text):
        return None if is_name(text.rstrip("0123456789-_.")) else Evidence.SHORT_CODE
    if not is_symbol(text) or is_scrambled(text, strict=False) or is_document(text):
        return None
    words = [word for word in split_words(text) if word.isalpha()]
    words = [word for word in words if len(word) > 1] or words  # An initial vouches for nothing.
    own = sum(map(app.uses, words))
    if len(words) > 1 and own * 2 > len(words):
        return Evidence.CONSTANT if own == len(words) else Evidence.SYMBOL
    if content is Content.UNKNOWN and text.islower() and app.wrote(text):
        return Evidence.APP_WORD
    if content is Content.TYPED or any(map(looks_like_person, words)):
        return None
    if content in (Content.UNKNOWN, Content.GUARDED) and is_algorithm(text):
        return Evidence.SYMBOL
    if content is Content.GUARDED:
        return Evidence.CONSTANT if is_technical(text) and len(field.values) < 3 else None
    if own == len(words) or app.has_field(text.lstrip("-+")):
        return Evidence.CONSTANT if is_technical(text) else Evidence.APP_WORD
    if app.wrote(text) and (content is Content.UNKNOWN or len(words) > 1):
        return Evidence.APP_WORD
    if content in (Content.UNKNOWN, Content.NAMED) and is_coined(text):
        return None if field.name in ADDRESSING else Evidence.SYMBOL
    if content is Content.NAMED and is_constant(text) and own * 2 >= len(words):
        return Evidence.SYMBOL
    if content is not Content.UNKNOWN or _HANDLE.fullmatch(text):
        return None
    if (noun := _ENDS_IN_A_PROPER_NOUN.fullmatch(text)) and not app.uses(noun[1]):
        return None
    is_joined = _JOINED_AS_CODE.fullmatch(text) is not None
    is_code = text.isupper() or own * 2 >= len(words) or is_joined or _is_a_state(text)
    return Evidence.SYMBOL if is_code and field.name not in ADDRESSING else None
