"""What a field holds, judged by its name."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from enum import StrEnum
from functools import lru_cache
from itertools import chain

from replaykit.detect.word_lists import lists_under, word_set


class Role(StrEnum):
    PASSWORD = "password"
    USERNAME = "user name"
    CREDENTIAL = "credential"
    CSRF = "CSRF token"
    NONCE = "nonce"
    SIGNATURE = "signature"
    PERSONAL = "personal"
    SENSITIVE = "sensitive"
    ID = "id"
    LABEL = "label"
    FREE_TEXT = "free text"
    AMOUNT = "amount"
    TIME = "time"
    OPTION = "option"
    NONE = "none"


_LONGEST_NAME = 200
_LONGEST_PHRASE = 4
_ACCENT = re.compile("[\u0300-\u036f]")
_PLAIN_LETTERS = str.maketrans(
    {"ł": "l", "ø": "o", "đ": "d", "ð": "d", "ı": "i", "æ": "ae", "œ": "oe", "þ": "th"}
)
_BORROWED = str.maketrans({"c": "k", "y": "i", "h": None})
_RUN = re.compile(r"\d+|[^\W\d_]+(?:[\u0900-\u0dff\u0e31-\u0e4e]+[^\W\d_]*)*")
_CAMEL = re.compile(r"U{2,}s(?![ls])|U?[ls]+|U+(?![ls])")
_IRREGULAR = {
    "people": "person", "children": "child", "men": "man", "women": "woman", "indices": "index",
    "diagnoses": "diagnosis", "analyses": "analysis", "movies": "movie", "cookies": "cookie",
    "caches": "cache", "statuses": "status", "aliases": "alias", "buses": "bus", "quizzes": "quiz",
    "shelves": "shelf", "series": "series", "news": "news", "alias": "alias", "skus": "sku",
    "menus": "menu", "apis": "api", "uris": "uri", "species": "species",
}  # fmt: skip
_TERMS = lists_under("role")
_COLLECTIONS = word_set("collections")
_PEOPLE = word_set("people")
_ACTORS = word_set("actors")
_PERSONAL_DOCUMENTS = word_set("personal_documents")
_NAME_WORDS = word_set("name_words")
_BIRTH = word_set("birth")
_ONLY_ALONE = word_set("only_alone")
_SECRET_OWNERS = word_set("secret_owners")
_FILLERS = word_set("fillers")
_FLAG_STARTS = word_set("flag_starts")
_FLAG_ENDS = word_set("flag_ends")
_NEUTRAL = word_set("neutral")
_LEADING_OPTIONS = word_set("leading_options")
_NOT_COMPOUNDS = word_set("not_compounds")
_QUALIFIERS = word_set("qualifiers")
_CSRF = word_set("csrf")
_LEADING_GENERIC = word_set("name_words", "leading_generic")
_GENERIC = _LEADING_GENERIC | word_set("trailing_generic")


def fold(text: str) -> str:
    """Lower case without accents."""
    if text.isascii():
        return text.lower()
    bare = _ACCENT.sub("", unicodedata.normalize("NFKD", text.casefold()))
    return unicodedata.normalize("NFC", bare).lower().translate(_PLAIN_LETTERS)


def split_words(text: str) -> Iterator[str]:
    """Runs of digits and of letters, the latter cut again where the case changes."""
    for run in _RUN.findall(text):
        if run.islower() or run.isupper() or run.istitle() or run.isdigit():
            yield run
        else:
            cases = "".join(
                "U" if letter.isupper() else "s" if letter == "s" else "l" for letter in run
            )
            yield from (run[found.start() : found.end()] for found in _CAMEL.finditer(cases))


@lru_cache(maxsize=8192)
def name_words(name: str) -> tuple[str, ...]:
    """`billingAddress[firstname]` gives billing, address, first, name."""
    pieces = split_words(unicodedata.normalize("NFC", name[:_LONGEST_NAME]))
    return tuple(word for piece in pieces for word in _split_compound(fold(piece)))


def singular(word: str) -> str:
    if word in _IRREGULAR:
        return _IRREGULAR[word]
    if len(word) < 3 or not word.endswith("s") or word.endswith(("ss", "us", "is")):
        return word
    if word.endswith("ies") and len(word) > 4:
        return word[:-3] + "y"
    return word[:-2] if word.endswith(("sses", "xes", "ches", "shes")) else word[:-1]


def names_a_collection(word: str) -> bool:
    return singular(word.lower()) != word.lower() or word in _COLLECTIONS


@lru_cache(maxsize=8192)
def field_role(name: str, parent: str = "") -> Role:
    """The head word decides; the words before it and the parent refine a generic one."""
    words = _meaningful(name)
    if not words:
        return Role.NONE
    return _role(words, _meaningful(parent))


def resembles_an_option(name: str) -> bool:
    """Whether the name is an option's, as another language spells it: `rolle`, `tema`, `kolor`."""
    words = _meaningful(name)
    return len(words) == 1 and _root(words[0]) in _option_roots()


def _root(word: str) -> str:
    """Without what changes when a word is borrowed: some letters, doubling, and the last vowel."""
    return re.sub(r"(.)\1", r"\1", word.translate(_BORROWED)).rstrip("aeiou")


@lru_cache(maxsize=1)
def _option_roots() -> frozenset[str]:
    roots = (_root(term) for term in _TERMS["OPTION"] if term.isascii() and term.isalpha())
    return frozenset(root for root in roots if len(root) > 2)


@lru_cache(maxsize=1)
def _roles() -> dict[str, Role]:
    """Each known term, folded and run together, so `first_name` and `firstname` are one."""
    return {
        fold(term).replace("_", ""): Role[role] for role, terms in _TERMS.items() for term in terms
    }


@lru_cache(maxsize=1)
def _atoms() -> frozenset[str]:
    terms = chain(_QUALIFIERS, *_TERMS.values())
    groups = (_PEOPLE, _FLAG_ENDS, _FILLERS)
    return frozenset(fold(word) for term in terms for word in term.split("_")).union(*groups)


@lru_cache(maxsize=1)
def name_parts() -> frozenset[str]:
    """The words of fields' names that say nothing about a person, were one a value."""
    telling = (Role.PERSONAL, Role.SENSITIVE, Role.SIGNATURE, Role.CSRF)
    terms = (term for role, own in _TERMS.items() if Role[role] not in telling for term in own)
    return frozenset(word for term in terms for word in term.split("_")) | _QUALIFIERS | _ACTORS


def _split_compound(word: str, parts: int = 3) -> tuple[str, ...]:
    atoms = _atoms()
    if word in atoms or singular(word) in atoms or len(word) < 5 or parts == 1:
        return (word,)
    if word not in _NOT_COMPOUNDS:
        for cut in range(len(word) - 2, 2, -1):
            if word[:cut] in atoms:
                rest = _split_compound(word[cut:], parts - 1)
                if all(_is_part(part) for part in rest):
                    return (word[:cut], *rest)
    return (word,)


def _is_part(word: str) -> bool:
    if len(word) < 3:
        return word in ("id", "no", "nr", "pw")
    return word in _atoms() or singular(word) in _atoms()


def _meaningful(name: str) -> tuple[str, ...]:
    """Without digits, and without endings such as `confirm` that leave the meaning alone."""
    spelled = name_words(re.sub(r"(?i)(last)_?4\Z", r"\1_four", name))
    words = [word for word in spelled if not word.isdigit()]
    while len(words) > 1 and words[-1] in _FILLERS:
        words.pop()
    return tuple(words)


def _lookup(words: tuple[str, ...]) -> Role | None:
    term, roles = "".join(words), _roles()
    role = roles.get(term) or roles.get(singular(term))
    # `users` and `sessions` are collections of records, not something to log in with.
    is_collection = role in (Role.USERNAME, Role.CREDENTIAL) and term not in roles
    return None if is_collection and singular(term) not in ("credential", "secret") else role


def _head(words: tuple[str, ...]) -> tuple[Role | None, int]:
    """The role of the longest known phrase that ends the name, and how many words it has."""
    for size in range(min(len(words), _LONGEST_PHRASE), 0, -1):
        if role := _lookup(words[-size:]):
            return role, size
    return _stem_role(words[-1]), 1


def _stem_role(word: str) -> Role | None:
    """For languages that join words, or write no spaces."""
    if len(word) < 7 and word.isascii():
        return None
    return next((Role[role] for role, stems in _stems() if stems.search(word)), None)


@lru_cache(maxsize=1)
def _stems() -> list[tuple[str, re.Pattern[str]]]:
    return [
        (role, re.compile(fold("|".join(stems)))) for role, stems in lists_under("stem").items()
    ]


def _mentioned(words: tuple[str, ...]) -> list[Role | None]:
    """The role of every phrase in the name, first word first."""
    return [_head(words[:end])[0] for end in range(1, len(words) + 1)]


def _role(words: tuple[str, ...], parent: tuple[str, ...]) -> Role:
    if not _CSRF.isdisjoint(words):
        return Role.CSRF
    role, size = _head(words)
    before, last = words[:-size], singular(words[-1])
    if before and (last in _FLAG_ENDS or words[0] in _FLAG_STARTS):
        return Role.SENSITIVE if _is_about_health_or_belief(words) else Role.OPTION
    if role in (None, Role.OPTION, Role.LABEL, Role.FREE_TEXT, Role.ID, Role.AMOUNT):
        if before and _is_about_health_or_belief(before) and last not in _NEUTRAL:
            return Role.SENSITIVE
        if last in _GENERIC and (refined := _refine(last, before or parent)):
            return refined
    if before and size == 1 and last in ("pin", "pass"):
        return Role.PASSWORD if before[-1] in _SECRET_OWNERS else Role.NONE
    if not before and last in _ONLY_ALONE:
        return role or Role.NONE
    if role and not (size == 1 and last in _ONLY_ALONE):
        return _qualified(role, before, last)
    return _head_first_role(words)


def _is_about_health_or_belief(words: tuple[str, ...]) -> bool:
    clear = tuple(word for word in words if singular(word) not in _ONLY_ALONE)
    return Role.SENSITIVE in _mentioned(clear)


def _refine(generic: str, owner: tuple[str, ...]) -> Role | None:
    """`name`, `code` or `number` take their meaning from what they belong to."""
    if not owner:
        return None
    role, _ = _head(owner)
    if generic in _NAME_WORDS and singular(owner[-1]) in _PEOPLE:
        return Role.PERSONAL
    if role is Role.SENSITIVE:
        return role
    if generic in ("type", "status", "id"):
        return None
    if singular(owner[-1]) in _PERSONAL_DOCUMENTS or role is Role.PERSONAL:
        return Role.PERSONAL
    return role if generic == "value" and role is not Role.USERNAME else None


def _qualified(role: Role, before: tuple[str, ...], last: str) -> Role:
    if role is Role.TIME and Role.PERSONAL in _mentioned(before):
        return Role.PERSONAL if _BIRTH.intersection(before) else role
    # Romance and Slavic languages put the head first: `nom_client`, `tipo_documento`.
    if before and before[0] in _LEADING_OPTIONS and role is not Role.SENSITIVE:
        return Role.OPTION
    if last in _NAME_WORDS and role is Role.LABEL:
        return Role.PERSONAL if _BIRTH.intersection(before) else role
    return role


def _head_first_role(words: tuple[str, ...]) -> Role:
    """No known phrase ends the name: `email_work`, `telefono_casa`, `id_pedido`."""
    if words[0] in _LEADING_OPTIONS:
        return Role.OPTION
    if words[0] in ("id", "ids"):
        return Role.ID
    if words[0] in _LEADING_GENERIC and len(words) > 1:
        return _refine(words[0], words[1:]) or _lookup(words[:1]) or Role.NONE
    clear = tuple(word for word in words if singular(word) not in _ONLY_ALONE)
    roles = _mentioned(clear)
    return next((role for role in (Role.SENSITIVE, Role.PERSONAL) if role in roles), Role.NONE)
