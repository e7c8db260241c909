"""Dictionaries from pyspellchecker and lists of names from Faker, loaded on first use.

Both packages are read as data. `SpellChecker` takes over ten times as long to load a language as
`_dictionary` does, and Faker's methods only draw names at random. So this module relies on:

- pyspellchecker keeping `resources/LANGUAGE.json.gz`, sorted, with one `"word": count` on a line;
- each of Faker's person providers keeping its names in attributes like `first_names_male`;
- each of its lorem providers spelling `word_list` out, one word on a line.

pyproject.toml bounds both versions, and tests/detect/test_lexicon.py checks these assumptions
against the packages' public interfaces.
"""

from __future__ import annotations

import gzip
import importlib
import importlib.util
import pkgutil
import re
from functools import cache
from pathlib import Path

from replaykit.detect.names import fold

_NAME_LIST = re.compile(r"(?:first|last|middle)_(?:romanized_)?name")
# The German counts are too sparse to tell common words from rare ones.
_UNFILTERED = ("en", "de")
_COMMON_ENTRY = re.compile(rb'\n"[^"]++": \d{3,}+')
_LISTED_WORD = re.compile(r'\n {8}"(.+)",')
_OTHERS = ("pl_PL", "da_DK", "cs_CZ", "uk_UA", "el_GR", "ja_JP", "zh_CN", "zh_TW", "he_IL", "ar_AA")


def frequency(word: str, language: str = "en") -> int:
    """How often a lower-case word occurs in that language's corpus; 0 if it is not listed."""
    # The file is sorted with one entry a line. Searched in place, it needs a tenth of the memory.
    lines, wanted = _dictionary(language), word.encode(errors="replace")
    low, high = 0, len(lines)
    while high - low > 2000:
        middle = lines.index(b'\n"', (low + high) // 2)
        if lines[middle + 2 : lines.index(b'"', middle + 2)] <= wanted:
            low = middle
        else:
            high = middle
    entry = b'\n"' + wanted + b'": '
    start = lines.find(entry, low, high + len(entry))
    if start < 0:
        return 0
    start += len(entry)
    return int(lines[start : lines.index(b"\n", start)].rstrip(b","))


@cache
def all_names() -> frozenset[str]:
    """Given and family names of every locale, folded."""
    package = importlib.import_module("faker.providers.person")
    locales = (module.name for module in pkgutil.iter_modules(package.__path__))
    # Most names are in several lists, and folding is the slow part.
    return frozenset(map(fold, set().union(*map(locale_names, locales))))


def locale_names(locale: str) -> list[str]:
    provider = importlib.import_module(f"faker.providers.person.{locale}").Provider
    members = (getattr(provider, name) for name in filter(_NAME_LIST.search, dir(provider)))
    lists = (member for member in members if isinstance(member, list | tuple | dict))
    return [name for names in lists for name in names if isinstance(name, str)]


def placeholder_words(locale: str = "en_US") -> list[str]:
    """Some everyday words of that language."""
    # Importing any part of Faker looks through all of it, which takes a tenth of a second.
    source = (_folder("faker") / "providers/lorem" / locale / "__init__.py").read_text("utf-8")
    return _LISTED_WORD.findall(source, 0, source.index("\n    )", source.index("word_list =")))


@cache
def other_languages_words() -> frozenset[str]:
    """For the languages that have no dictionary here."""
    return frozenset(word.lower() for locale in _OTHERS for word in placeholder_words(locale))


@cache
def _dictionary(language: str) -> bytes:
    packed = _folder("spellchecker") / "resources" / f"{language}.json.gz"
    if language in _UNFILTERED:
        return gzip.decompress(packed.read_bytes())
    common = []
    with gzip.open(packed) as file:
        while block := file.read(1 << 18) + file.readline():
            common.append(b"".join(_COMMON_ENTRY.findall(b"\n" + block)))
    return b"".join(common) + b"\n"


def _folder(name: str) -> Path:
    package = importlib.util.find_spec(name)
    if package is None or package.origin is None:
        raise ModuleNotFoundError(f"{name} is not installed")
    return Path(package.origin).parent
