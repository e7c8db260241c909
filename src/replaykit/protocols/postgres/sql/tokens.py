"""PostgreSQL's tokens, with their spans.

Where a string or a comment ends decides what is data, so this follows the server's own rules:
nested comments, dollar quotes, and backslashes that escape only in E'' strings.
"""

from __future__ import annotations

import re
from typing import Final, NamedTuple

NUMBER: Final = r"(?:\d[\d_]*(?:\.(?!\.)[\d_]*)?|\.\d[\d_]*)(?:[eE][-+]?\d+)?"

_LETTER: Final = r"A-Za-z_\x80-\U0010ffff"
_PLAIN_STRING: Final = r"'(?:[^']++|''|'[ \t]*+[\r\n]\s*+')*+'"
_TOKEN: Final = re.compile(
    rf"""
      (?P<escaped>[eE]'(?:[^'\\]++|\\.|''|'[ \t]*+[\r\n]\s*+')*+')
    | (?P<prefixed>(?:[bBxX]|[uU]&){_PLAIN_STRING})
    | (?P<string>[nN]?{_PLAIN_STRING})
    | (?P<unclosed>[eE]?')
    | (?P<word>[{_LETTER}][{_LETTER}\d$]*+)
    | (?P<number>0[xXoObB][\dA-Fa-f_]+|{NUMBER})
    | (?P<name>"(?:[^"]++|"")*+")
    | (?P<parameter>\$\d+)
    | (?P<dollar>\$(?:[{_LETTER}][{_LETTER}\d]*+)?\$)
    | (?P<comment>--[^\r\n]*+|/\*)
    | (?P<mark>::|(?:(?!--|/\*)[*/<>=~!@\#%^&|?]|-(?=>)|(?<=[\#])-)++|\S)
    """,
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_COMMENT_EDGE: Final = re.compile(r"/\*|\*/")
_MAX_BODY_DEPTH: Final = 8


class SqlError(ValueError):
    """Text whose tokens cannot be told apart. The message holds none of it."""


class Token(NamedTuple):
    """kind: word, name (a quoted identifier), number, parameter, comment, mark, or a kind of
    literal: string, escaped (E''), prefixed (B'', X'', U&'') or dollar."""

    kind: str
    text: str
    start: int
    in_body: bool  # Inside the dollar-quoted code of DO or CREATE FUNCTION.

    @property
    def end(self) -> int:
        return self.start + len(self.text)


def tokenize(sql: str) -> list[Token]:
    return _tokens(sql, 0, len(sql), 0)


def _tokens(sql: str, at: int, stop: int, depth: int) -> list[Token]:
    found: list[Token] = []
    while match := _TOKEN.search(sql, at, stop):
        kind, (start, at), text = match.lastgroup or "", match.span(), match[0]
        if kind == "unclosed" or text == '"':
            raise SqlError("a quote is not closed")
        if text == "/*":
            at = _comment_end(sql, at, stop)
        elif kind == "dollar":
            if (close := sql.find(text, at, stop)) < 0:
                raise SqlError("a dollar quote is not closed")
            inside, at = at, close + len(text)
            if depth < _MAX_BODY_DEPTH and _opens_code(found):
                found.append(Token("mark", text, start, bool(depth)))
                found += _tokens(sql, inside, close, depth + 1)
                kind, start = "mark", close
        found.append(Token(kind, sql[start:at], start, bool(depth)))
    return found


def _opens_code(before: list[Token]) -> bool:
    words = [token.text.lower() for token in before[-3:]]
    return words[-1:] in (["do"], ["as"]) or words[:2] == ["do", "language"]


def _comment_end(sql: str, at: int, stop: int) -> int:
    depth = 1
    for edge in _COMMENT_EDGE.finditer(sql, at, stop):
        depth += 1 if edge[0] == "/*" else -1
        if not depth:
            return edge.end()
    raise SqlError("a comment is not closed")
