"""The values in a Redis command: its keys, its fields and its data."""

from __future__ import annotations

import re
from typing import Final

from replaykit.compiler.messages import KEPT, MARK, label, value_part
from replaykit.compiler.store_keys import PRIVATE_ROLES, WORD, key_shape
from replaykit.detect.names import Role, field_role, split_words
from replaykit.detect.values import holds_vetoed
from replaykit.detect.words import is_name, is_vocabulary
from replaykit.fields.formats.wrappers import GZIP_MAGIC
from replaykit.fields.http import Part
from replaykit.fields.node import UNREADABLE, Node
from replaykit.protocols.redis.commands import FIELD, KEY, SCRIPT, VALUE, argument_names

# If a key's last word has one of these roles, that word names the key's value.
_TELLING: Final = (*PRIVATE_ROLES, Role.CREDENTIAL, Role.USERNAME, Role.FREE_TEXT)
_LUA_TEXT: Final = re.compile(
    r"""--[^\n]*|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|\[\[.*?\]\]|\d{7,}"""
)


def command_shape(words: list[str], values: list[Part]) -> list[str]:
    """The command with a mark for each value. The values are added to `values`."""
    shape, owner = [words[0]], ""
    for word, name in zip(words[1:], argument_names(words)[1:], strict=True):
        if name == KEY:
            written, owner = key_shape("redis", word, values)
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
        elif name == FIELD and WORD.fullmatch(word):
            values.append(value_part("key", "redis.field.<key>", owner, word))
        else:
            # A plain value goes by the last word of its key, as in user:17:email.
            called = owner if name == VALUE and field_role(owner) in _TELLING else name
            # A field such as `kim77` is data, and must not name its value's address.
            address = label(name) if WORD.fullmatch(name) else "*"
            values.append(value_part("text", f"redis.{address}", called, word, owner))
    return shape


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
