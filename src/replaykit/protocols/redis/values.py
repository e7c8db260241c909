"""The values in a Redis command: the parts of its keys, its fields and its data."""

from __future__ import annotations

import re
from typing import Final
from zlib import crc32

from replaykit.compiler.messages import KEPT, MARK, label, value_part
from replaykit.detect.inner import kind_of
from replaykit.detect.names import Role, field_role, split_words
from replaykit.detect.people import points_at_people
from replaykit.detect.values import Kind, holds_vetoed
from replaykit.detect.words import is_name, is_vocabulary
from replaykit.fields.formats.wrappers import GZIP_MAGIC
from replaykit.fields.http import Part
from replaykit.fields.node import UNREADABLE, Node
from replaykit.protocols.redis.commands import FIELD, KEY, SCRIPT, VALUE, argument_names
from replaykit.sanitize.decide.contents import KEY_SUFFIX
from replaykit.traffic.exchange import to_bytes

# One part of a key, between colons. An IPv6 address, a time or a URL stays whole.
_SEGMENT: Final = re.compile(
    r"(?<![^:{])(?:(?:[0-9a-fA-F]{1,4}::?){3,7}[0-9a-fA-F]{1,4}|[0-9a-fA-F]{4}:[0-9a-fA-F:]*::\w+"
    r"|\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d)?Z?)(?![^:}])|https?://.*|[^:{}|*]+",
    re.DOTALL,
)
_PREFIXED: Final = re.compile(r"([A-Za-z]+(?:[_.-][a-z]+)*)([_./#-])([^@]+)", re.DOTALL)
_WORD: Final = re.compile(r"[A-Za-z_][A-Za-z_.-]{0,39}\d?")
_COUNTER_WORDS: Final = frozenset("id ids next seq sequence counter count last global".split())
_PRIVATE: Final = (Role.PERSONAL, Role.SENSITIVE, Role.PASSWORD)
# If a key's last word has one of these roles, that word names the key's value.
_TELLING: Final = (*_PRIVATE, Role.CREDENTIAL, Role.USERNAME, Role.FREE_TEXT)
_LUA_TEXT: Final = re.compile(
    r"""--[^\n]*|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|\[\[.*?\]\]|\d{7,}"""
)
_MAX_SEGMENTS: Final = 16


def command_shape(words: list[str], values: list[Part]) -> list[str]:
    """The command with a mark for each value. The values are added to `values`."""
    shape, owner = [words[0]], ""
    for word, name in zip(words[1:], argument_names(words)[1:], strict=True):
        if name == KEY:
            written, owner = _key_shape(word, values)
            shape.append(written)
            continue
        if name is None and not word[-1:].isdigit():
            shape.append(word)
            continue
        if name == "entry_id" and words[0] == "XADD":  # Ids must rise, and stand-ins do not.
            shape.append("*")
            continue
        shape.append(MARK)
        if name is None:
            values.append(value_part(KEPT, "redis.number", "", word))
        elif name == VALUE and UNREADABLE.search(word) and not word.startswith(GZIP_MAGIC):
            values.append(value_part("bytes", "redis.value", name, word))
        elif name == SCRIPT:
            values.append(value_part("script", "redis.script", "", word))
        elif name == FIELD and _WORD.fullmatch(word):
            values.append(value_part("key", "redis.field.<key>", owner, word))
        else:
            # A plain value goes by the last word of its key, as in user:17:email.
            called = owner if name == VALUE and field_role(owner) in _TELLING else name
            # A field such as `kim77` is data, and must not name its value's address.
            address = label(name) if _WORD.fullmatch(name) else "*"
            values.append(value_part("text", f"redis.{address}", called, word, owner))
    return shape


def _key_shape(key: str, values: list[Part]) -> tuple[str, str]:
    """The key with a mark for each part, and the last word of its prefix."""
    spans = _segments(key)
    written, at, word = "", 0, ""
    for number, (start, end) in enumerate(spans):
        text, follows_data = key[start:end], number and not values[-1][0].startswith("key")
        is_last = number == len(spans) - 1
        is_prefix = _WORD.fullmatch(text) and (
            (not number and not is_last)
            or (is_vocabulary(text) and (follows_data or not _names_data(word, is_last)))
        )
        if is_prefix:
            values.append(value_part("key", "redis.prefix.<key>", "", word := text))
        else:
            is_id = word and kind_of(text) is Kind.INTEGER and field_role(word) not in _PRIVATE
            name = f"{word}_id" if is_id else word
            parent = ""
            if word and follows_data and _may_be_a_suffix(text, word):
                name, parent = word + KEY_SUFFIX, str(crc32(to_bytes(values[-1][2])))
            values.append(value_part("text", "redis.key[]", name, text, parent))
        written, at = written + key[at:start] + MARK, end
    return written + key[at:], word


def _may_be_a_suffix(text: str, prefix: str) -> bool:
    """Whether a word after an id may be the app's own. The sanitizer decides by its spread."""
    return text.isalpha() and text.islower() and field_role(prefix) not in _PRIVATE


def _names_data(word: str, is_last: bool) -> bool:
    """Whether the part after this prefix word is data, even if it is a dictionary word."""
    return bool(word) and (is_last or field_role(word) in _PRIVATE or points_at_people(word))


def _segments(key: str) -> list[tuple[int, int]]:
    spans = [segment.span() for segment in _SEGMENT.finditer(key)]
    if len(spans) > _MAX_SEGMENTS or not key.isprintable():
        return [(0, len(key))]
    return [part for span in spans for part in _split_prefix(key, *span)]


def _split_prefix(key: str, start: int, end: int) -> list[tuple[int, int]]:
    """Split a word from the number after it, as in cart_17 and views.page.17."""
    found = _PREFIXED.fullmatch(key, start, end)
    if found and any(map(str.isdigit, found[3])) and is_vocabulary(found[1]):
        is_whole = kind_of(found[0]) is Kind.UUID or holds_vetoed(found[0]) > holds_vetoed(found[3])
        if not is_whole:
            return [found.span(1), found.span(3)]
    return [(start, end)]


def subject_of(key: str) -> str:
    """What a counter counts: `order` for next:order:id."""
    words = [word.lower() for word in split_words(key[:200])]
    nouns = [w for w in words if w.isalpha() and w not in _COUNTER_WORDS and is_vocabulary(w)]
    return nouns[-1] if nouns else ""


def script_nodes(script: Node) -> list[Node]:
    """The literals and comments of a Lua script that look private.

    The rest is the app's code, and stays, since EVALSHA finds a script by its hash.
    """
    found = []
    for token in _LUA_TEXT.finditer(script.text):
        edge = 1 if token[0][0] in "'\"" else 2 if token[0][0] in "-[" else 0
        start, end = token.start() + edge, token.end() - (0 if token[0][0] == "-" else edge)
        text = script.text[start:end]
        names = edge == 1 and any(len(w) > 3 and _is_only_a_name(w) for w in split_words(text))
        if names or holds_vetoed(text):
            found.append(script.inner(text, start, end))
    return found


def _is_only_a_name(word: str) -> bool:
    return is_name(word) and not is_vocabulary(word)
