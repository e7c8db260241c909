"""A statement split into its code and its values, each value named by its column."""

from __future__ import annotations

import itertools
import re
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Final, NamedTuple

from replaykit.protocols.postgres.sql.tokens import SqlError, Token, tokenize
from replaykit.traffic.exchange import to_bytes, to_text

_LITERALS: Final = frozenset({"string", "escaped", "prefixed", "dollar", "number", "parameter"})
_VERBS: Final = frozenset({"select", "insert", "update", "delete", "merge"})
_BEFORE_TABLE: Final = frozenset({"into", "update", "from", "table", "copy", "truncate", "call"})
# After one of these, the last column no longer names what follows.
_RESETS: Final = frozenset(
    "select from where and or on set values returning having when by join union using ;".split()
)
_KEYWORDS: Final = _RESETS | frozenset(
    """not in is null like ilike similar to between any all some array as case then else end
    distinct true false interval date timestamp time zone at with without escape default only
    varying precision limit offset first next row symmetric unique check""".split()
)
# Keywords that may also be a column's name.
_UNRESERVED: Final = frozenset("first next zone date time timestamp interval precision row".split())
_COMPARISONS: Final = frozenset({"=", "<", ">", "<=", ">=", "<>", "!=", "as"})
# A literal after one of these is code, and not data.
_BEFORE_CODE: Final = frozenset("limit offset first next interval zone escape by".split())
_CODE_TYPES: Final = re.compile(r"reg(?:class|type|proc\w*|config|namespace)|interval|jsonpath")
# Functions and types with arguments that say how to work, and the position of the first one.
_CODE_ARGUMENTS: Final = {
    **dict.fromkeys(
        """nextval currval pg_get_serial_sequence to_regclass to_regtype gen_salt pg_sleep varchar
        char character varying numeric decimal timestamp timestamptz time bit vector ntile
        make_interval""".split(),
        0,
    ),
    **dict.fromkeys(
        """to_char to_date to_timestamp to_number encode decode digest round trunc substr substring
        left right convert_to convert_from""".split(),
        1,
    ),
}
# Functions whose first argument is code, such as a unit or a setting's name.
_FIRST_IS_CODE: Final = frozenset(
    "date_trunc date_part date_bin timezone current_setting set_config setval pg_notify".split()
)
_TEXT_SEARCH: Final = re.compile(r"\w*to_ts(?:vector|query)|ts_headline")
_CATALOG: Final = re.compile(
    r"information_schema|pg_(?:class|type|namespace|attribute|index|constraint|proc|tables|enum)"
)
_CATALOG_SOURCES: Final = ("pg_", "information_schema", "(", "lateral", "unnest", "generate_")
_SETTINGS: Final = re.compile(
    r"search_path|time|timezone|datestyle|intervalstyle|names|client_\w+|extra_float_digits|jit"
    r"|\w+_timeout|\w*work_mem|\w*transaction\w*|enable_\w+|synchronous_commit|bytea_output"
    r"|standard_conforming_strings|schema|plan_cache_mode",
    re.IGNORECASE,
)
_HINT: Final = re.compile(r"/\*\+[A-Za-z_\s(),.]*\*/")
_BACKSLASH: Final = re.compile(
    rb"\\(?:([0-7]{1,3})|x([0-9a-fA-F]{1,2})|u([0-9a-fA-F]{4})|U([0-9a-fA-F]{8})|(.))", re.DOTALL
)
_CONTROLS: Final = {b"b": b"\b", b"f": b"\f", b"n": b"\n", b"r": b"\r", b"t": b"\t", b"v": b"\v"}
_QUOTES: Final = re.compile(r"\\.|'(')|'\s+'", re.DOTALL)
_PLAIN_QUOTES: Final = re.compile(r"'(')|'\s+'")


class Literal(NamedTuple):
    """kind: text, number, parameter (its text is the number after $), or key (of JSON)."""

    kind: str
    text: str
    column: str
    is_code: bool  # It says how the statement works, as a LIMIT or a date format does.


@dataclass(slots=True)
class Statement:
    verb: str = ""
    table: str = ""
    words: set[str] = field(default_factory=set)  # Keywords, names and marks, in lower case.
    columns: list[str] = field(default_factory=list)  # Listed after the table of INSERT or COPY.
    pieces: list[str | Literal] = field(default_factory=list)
    comments: int = 0  # Left out, since they can hold anything.


@dataclass(slots=True)
class _Group:
    """An open bracket."""

    opener: str  # The word before it.
    column: str
    clause: str
    names: list[str] | None  # Of its members in turn, if it is a row of values.
    position: int = 0
    members: list[str] = field(default_factory=list)  # The columns that it lists.


def is_setting(name: str) -> bool:
    """Whether a run-time parameter changes how statements work, and says nothing of a person."""
    return _SETTINGS.fullmatch(name) is not None


def read_statement(sql: str) -> Statement:
    """Raises SqlError."""
    return _Reader(sql).read()


class _Reader:
    """Walks the tokens once, tracking which column the next literal would belong to.

    It is not a parser. The column is usually the last name seen. In a row of VALUES, it is the one
    at the same position in the list of columns.
    """

    def __init__(self, sql: str) -> None:
        self._sql, self._result = sql, Statement()
        self._all = tokenize(sql)
        self._tokens = [token for token in self._all if token.kind != "comment"]
        self._words = [_word(token) for token in self._tokens] + [""] * 4
        self._groups: list[_Group] = []
        self._column = self._assigned = self._clause = self._table = ""
        self._in_between = False
        self._closed: _Group | None = None

    def read(self) -> Statement:
        result, words = self._result, self._words
        result.words = set(filter(None, words))
        result.verb = next((w for w in words if w.isalpha()), "")
        if result.verb == "with":
            writes = (verb for verb in ("insert", "update", "delete") if verb in result.words)
            result.verb = next(writes, "select")
        in_catalog = result.verb == "select" and self._reads_only_the_catalog()
        at, index = 0, -1
        for token in self._all:
            start, pieces = token.start, list[str | Literal]()
            index += token.kind != "comment"
            if token.kind == "comment":
                if not _HINT.fullmatch(token.text):
                    result.comments += 1
                    pieces = [" "]
            elif token.kind in _LITERALS:
                literal = self._literal(index, token, in_catalog)
                if self._is_negated(index, token):
                    start, literal = start - 1, literal._replace(text=f"-{literal.text}")
                pieces = _written(token, literal)
            else:
                self._step(index, token)
            if pieces:
                result.pieces += self._sql[at:start], *pieces
                at = token.end
        result.pieces.append(self._sql[at:])
        return result

    def _reads_only_the_catalog(self) -> bool:
        words = self._words
        sources = [b for a, b in itertools.pairwise(words) if a in ("from", "join")]
        others = [name for name in sources if not name.startswith(_CATALOG_SOURCES)]
        return not others and any(map(_CATALOG.fullmatch, words)) and ";" not in words[:-5]

    def _step(self, index: int, token: Token) -> None:
        """Update the current column, clause and brackets for a token that is not a literal."""
        words, groups = self._words, self._groups
        word, before = words[index], words[index - 1]
        if token.kind == "mark" and word != ";":
            if word in ("(", "["):
                groups.append(_Group(before, self._column, self._clause, self._row_names(index)))
                self._name_by_position()
            elif word in (")", "]") and groups:
                self._closed = closed = groups.pop()
                self._column, self._clause = closed.column or self._column, closed.clause
            elif word == "," and groups:
                groups[-1].position += 1
                self._column = groups[-1].column
                self._name_by_position()
            elif word == ",":
                self._column = ""
            elif word == "=" and self._clause == "set":
                self._assigned = self._column
        elif token.kind == "name" or word not in _KEYWORDS or self._is_used_as_a_name(index):
            self._identifier(index, token)
        elif word == "and" and self._in_between:
            self._in_between = False
        elif word in _RESETS:
            self._column, self._clause = "", word
            if word == ";":
                self._table, self._assigned, self._result.columns = "", "", []
        elif word in ("then", "else"):
            self._column = self._assigned or self._column
        else:
            self._in_between |= word == "between"

    def _is_used_as_a_name(self, index: int) -> bool:
        before, word, after = (self._words[index + offset] for offset in (-1, 0, 1))
        is_compared = after in ("=", "like", "ilike", "in") and before != "::"
        return word in _UNRESERVED and (is_compared or self._in_column_list())

    def _row_names(self, index: int) -> list[str] | None:
        """For a bracket that opens a row of VALUES, or the right side of (a, b) = (1, 2)."""
        words = self._words
        if self._clause == "values" and words[index - 1] in ("values", ",") and not self._in_row():
            return self._result.columns
        is_paired = words[index - 1] in _COMPARISONS and words[index - 2] == ")"
        closed = self._closed
        return closed.members if is_paired and closed and len(closed.members) > 1 else None

    def _identifier(self, index: int, token: Token) -> None:
        words, result = self._words, self._result
        name = token.text.strip('"')
        before = words[index - 3] if words[index - 1] == "." else words[index - 1]
        if words[index + 1] == "." or words[index - 1] == "::" or name.lower() in _BEFORE_TABLE:
            return
        if before in _BEFORE_TABLE and not (self._table and before != "into"):
            self._table = name
            result.table = result.table or name
            result.columns = []
        elif before == "as" and words[index - 2] == self._table.lower() != "":
            self._table = name  # The list of columns follows its alias.
        elif self._in_column_list():
            result.columns.append(name)
            self._column = name
        elif words[index + 1] != "(" and not self._in_row() and name.lower() not in _VERBS:
            self._column = name
            if self._groups:
                self._groups[-1].members.append(name)

    def _in_column_list(self) -> bool:
        follows_table = bool(self._groups) and self._groups[-1].opener == self._table.lower()
        return follows_table and self._clause not in ("values", "where", "on", "from")

    def _in_row(self) -> bool:
        return any(group.names is not None for group in self._groups)

    def _name_by_position(self) -> None:
        group = self._groups[-1]
        if group.names is not None:
            self._column = "".join(group.names[group.position : group.position + 1])

    def _is_negated(self, index: int, token: Token) -> bool:
        """Whether the minus before a number is its sign, and not a subtraction."""
        if token.kind != "number" or self._sql[token.start - 1 : token.start] != "-" or index < 2:
            return False
        before, word = self._tokens[index - 2], self._words[index - 2]
        return word in _KEYWORDS or (before.kind == "mark" and word not in (")", "]"))

    def _literal(self, index: int, token: Token, in_catalog: bool) -> Literal:
        words, kind, text = self._words, token.kind, _decoded(token)
        before, after = words[index - 1], words[index + 1]
        kind = kind if kind in ("number", "parameter") else "text"
        group = self._groups[-1] if self._groups else None
        builds_object = group and group.opener.endswith("_build_object") and not group.position % 2
        if kind == "text" and (before in ("->", "->>", "?") or builds_object):
            self._column = text
            if group and builds_object:
                group.column = text
            return Literal("key", text, "", False)
        column = self._column
        if after in _COMPARISONS and (not column or after == "as"):
            column = self._column_at(index + 2) or column
        is_code = in_catalog or self._is_code(index, group, kind)
        return Literal(kind, text, before if is_code and not column else column, is_code)

    def _column_at(self, index: int) -> str:
        while self._words[min(index + 1, len(self._tokens))] == ".":
            index += 2
        is_name = index < len(self._tokens) and self._tokens[index].kind in ("word", "name")
        return self._tokens[index].text.strip('"') if is_name else ""

    def _is_code(self, index: int, group: _Group | None, kind: str) -> bool:
        words = self._words
        before, after = words[index - 1], words[index + 1]
        is_ordinal = before == "," and self._clause == "by" and kind == "number" and not group
        if before in _BEFORE_CODE or is_ordinal:
            return True
        if after in ("::", "as") and _CODE_TYPES.fullmatch(words[index + 2]):
            return True
        if self._result.verb == "set":
            named = words[2 if words[1] in ("local", "session") else 1 :][:2]
            return is_setting(named[0]) and named[1] != "." and ";" not in words[:index]
        if group is None:
            return False
        if group.opener in _CODE_ARGUMENTS:
            return group.position >= _CODE_ARGUMENTS[group.opener]
        takes_code = group.opener in _FIRST_IS_CODE or _TEXT_SEARCH.fullmatch(group.opener)
        is_first_of_several = kind != "number" and not group.position and after != ")"
        return bool(takes_code and is_first_of_several) or group.opener == "current_setting"


def _word(token: Token) -> str:
    return "" if token.kind in _LITERALS else token.text.strip('"').lower()


def _written(token: Token, literal: Literal) -> list[str | Literal]:
    """Bit strings keep their prefix. Every other string is written plainly."""
    is_bits = token.kind == "prefixed" and token.text[0] in "bBxX"
    return [token.text[0], literal] if is_bits else [literal]


def _decoded(token: Token) -> str:
    text = token.text
    if token.kind == "parameter":
        return text[1:]
    if token.kind == "number":
        return _number(text)
    if token.kind == "dollar":
        size = text.index("$", 1) + 1
        return text[size:-size]
    inside = text[text.index("'") + 1 : -1]
    if token.kind == "escaped":
        return unescape(_QUOTES.sub(lambda m: m[0] if m[0][0] == "\\" else m[1] or "", inside))
    inside = _PLAIN_QUOTES.sub(lambda match: match[1] or "", inside)
    if text[1:2] == "&":
        return unescape(re.sub(r"\\(\+)?(?=\w)", lambda m: "\\U00" if m[1] else "\\u", inside))
    return inside


def _number(text: str) -> str:
    if text.isdigit():
        return text.lstrip("0") or "0"
    try:
        is_based = text[1:2].lower() in ("x", "o", "b")
        return str(int(text, 0) if is_based else Decimal(text.replace("_", "")))
    except (ValueError, ArithmeticError):
        raise SqlError("a number is damaged") from None


def unescape(text: str) -> str:
    """The backslash escapes of E'' strings and of COPY."""

    def byte(match: re.Match[bytes]) -> bytes:
        octal, hexadecimal, short, long, other = match.groups()
        if other is not None:
            return _CONTROLS.get(other, other)
        if short or long:
            return chr(min(int(short or long, 16), 0x10FFFF)).encode(errors="replace")
        return bytes([int(octal, 8) & 0xFF if octal else int(hexadecimal, 16)])

    return to_text(_BACKSLASH.sub(byte, to_bytes(text))) if "\\" in text else text
