"""Walk a JSON document of any size, holding one element at a time.

The standard decoder does the parsing. Unlike a strict streaming parser it accepts what exporters
really write: lone surrogates, raw control characters, NaN and bytes that are not UTF-8.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

MAX_VALUE_CHARS = 256 << 20

_DECODER = json.JSONDecoder(strict=False)
_TOKEN = re.compile(r"[^ \t\r\n\ufeff]")
_LONGEST_LITERAL = 12  # A fault this near the end of the text may just be a token cut in two.


class DamagedJsonError(Exception):
    """Why the rest of a document cannot be read, as the end of "the file ..."."""


class JsonStream:
    def __init__(self, texts: Iterator[str]) -> None:
        self._texts = texts
        self._text = ""
        self._at = 0
        self._lines_dropped = 0

    def next_character(self) -> str:
        """What the next token starts with; "" at the end of the input."""
        while not (token := _TOKEN.search(self._text, self._at)):
            self._at = len(self._text)
            if not self._read_more():
                return ""
        self._at = token.start()
        return token[0]

    def value(self) -> Any:
        self.next_character()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                if not self._near_end(error.pos) and not error.msg.startswith(
                    "Unterminated string"
                ):
                    raise self._invalid(error.pos) from None
                if not self._read_more():
                    raise DamagedJsonError("is truncated") from None
            except RecursionError:
                raise DamagedJsonError("is nested too deeply") from None
            except ValueError:  # An integer of thousands of digits.
                raise self._invalid(self._at) from None
            else:
                maybe_cut = isinstance(value, int | float) and self._near_end(end)
                if not maybe_cut or not self._read_more():
                    self._at = end
                    return value

    def keys(self) -> Iterator[str]:
        """Enter an object. The caller consumes the value of each key that it is given."""
        for _ in self._members("{", "}"):
            key = self.value()
            self._take(":")
            yield str(key)

    def items(self) -> Iterator[Any]:
        for _ in self._members("[", "]"):
            yield self.value()

    def _members(self, opener: str, closer: str) -> Iterator[None]:
        self._take(opener)
        while self.next_character() != closer:
            yield
            if self.next_character() != closer:
                self._take(",")
        self._take(closer)

    def _take(self, expected: str) -> None:
        found = self.next_character()
        if found != expected:
            raise self._invalid(self._at) if found else DamagedJsonError("is truncated")
        self._at += 1

    def _near_end(self, position: int) -> bool:
        return position > len(self._text) - _LONGEST_LITERAL

    def _invalid(self, position: int) -> DamagedJsonError:
        line = self._lines_dropped + self._text.count("\n", 0, position) + 1
        return DamagedJsonError(f"is not valid JSON at line {line}")

    def _read_more(self) -> bool:
        """Double what is held, so that retrying a long value takes linear time overall."""
        held = len(self._text) - self._at
        if held > MAX_VALUE_CHARS:
            raise DamagedJsonError(f"has an entry larger than {MAX_VALUE_CHARS >> 20} MiB")
        parts, added = [self._text[self._at :]], 0
        for text in self._texts:
            parts.append(text)
            added += len(text)
            if added > held or held + added > MAX_VALUE_CHARS:
                break
        if added:
            self._lines_dropped += self._text.count("\n", 0, self._at)
            self._text, self._at = "".join(parts), 0
        return added > 0
