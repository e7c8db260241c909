"""One tokenizer for the text that programs write: queries, filters, policies and markup.

It knows no language's grammar. SQL, PromQL, Lucene, OData and their kin all put a name before an
operator or a bracket, and a literal after an operator or in quotes. So in

    rate(requests_total{user="kim"}[5m]) by (pod)

`rate`, `requests_total`, `user` and `pod` become keys, `kim` becomes a value of the field `user`,
and the rest is left as it is. A word whose place says nothing is a value, as in a search box.
"""

from __future__ import annotations

import re
from typing import Final, NamedTuple

from replaykit.fields.node import Form, Node, is_identifier

TERM: Final = ">term"  # In the address of every name and literal.

_UNNAMED: Final = "term"  # What a literal goes by if no name comes before it.
_MAX_LENGTH: Final = 64 << 10
_TOKEN: Final = re.compile(
    r"""(?P<comment>(?<!\S)(?:--|//[ ])[^\n]*+|(?<![\w*])/\*(?:[^*]|\*(?!/))*+(?:\*/)?)
    | (?P<quoted>(?<![^\W_])(?:'(?:[^'\\]|\\.|'')*+'|"(?:[^"\\]|\\.)*+"|`[^`]*+`))
    | (?P<unclosed>['"`]|\$(?:[^\W\d]\w*+)?\$)
    | (?P<variable>(?:\$|(?<![\w:"'\])])[:?])[^\W\d]\w*+|\$\{[\w.:]++\}|\$\d++)
    | (?P<word>\d{4}-\d\d-\d\dT[\d:.+Z-]++|https?://[^\s'")]++|[\w@\#%.-](?:[\w@\#%.-]|'(?=\w))*+)
    | (?P<operator>=[a-z]{2,4}=|::|[<>!=~|]?[=~]|<>|[<>:])
    | (?P<mark>\S)""",
    re.VERBOSE | re.DOTALL,
)
# Comparison operators that are spelled as words, as in OData and SCIM.
_COMPARING: Final = frozenset("eq ne gt ge lt le co sw ew in has is like ilike contains".split())
# A parameter's value may begin with its operator, as in PostgREST's `surname=eq.Kim`.
_OPERATOR_FIRST: Final = re.compile(rf"(?:not\.)?(?:{'|'.join(sorted(_COMPARING))})\.(?=.)")
_LISTED: Final = re.compile(r'[^(),"*]+')
_BEFORE_LABELS: Final = ("by", "without", "on")
_KEYWORDS: Final = _COMPARING | frozenset(
    """and or not to by without on as asc desc null true false between offset limit when unless
    where order""".split()
)
_STATEMENT: Final = re.compile(
    r"\s*(?:select|with|insert|update|delete|match|create|merge|show|from)\s", re.IGNORECASE
)
_SIGN_OF_A_STATEMENT: Final = re.compile(r"[*=<>]|\w\(|\b(?:FROM|INTO|TABLE|RETURN)\b")
# A text with none of these is not tokenized, unless its field is named as a query.
_SIGN_OF_CODE: Final = re.compile(r"""[\s'"{(<>]|[=!]=""")
QUERY_NAMES: Final = frozenset({"filter", "$filter", "where", "jql", "fq", "q", "query"})
# Outside a comparison, such a number is syntax: `topk(5, ...)`.
_SMALL_NUMBER: Final = re.compile(r"\d{1,3}(?:\.\d{1,2})?")
_LONGEST_SEARCH: Final = 3  # More bare words than this in a row are prose.

_CLOSING_TAG: Final = re.compile(r"</[a-z][\w:-]*>|<br ?/?>")
_TAG: Final = re.compile(r"</?([A-Za-z][\w:-]*+)([^<>]*+)>")
_ATTRIBUTE: Final = re.compile(r"""([^\s="'/]++)(?:=(?:"([^"]*+)"|'([^']*+)'|(\S++)))?|["']""")
_BETWEEN_ENTITIES: Final = re.compile(r"&#?\w{1,8};|((?:[^&\s]|&(?!#?\w{1,8};))[^&]*+)")


class _Token(NamedTuple):
    kind: str
    text: str
    start: int
    end: int


_NOTHING: Final = _Token("", "", -1, -1)


def expression_fields(node: Node) -> list[Node] | None:
    """The names and literals of a text; None if no program wrote it."""
    text = node.text
    if TERM in node.address or node.form is not Form.TEXT or len(text) > _MAX_LENGTH:
        return None
    if "<" in text and _CLOSING_TAG.search(text):
        return _markup_fields(node)
    if start := operand_start(node):
        operands = _LISTED.finditer(text, start)
        return [_literal(node, *operand.span(), "") for operand in operands] or None
    if node.name not in QUERY_NAMES and not _SIGN_OF_CODE.search(text):
        return None
    tokens = []
    for found in _TOKEN.finditer(text):
        if found.lastgroup == "unclosed":  # There is no telling where its literals end.
            return None
        tokens.append(_Token(found.lastgroup or "", found[0], *found.span()))
    return _Reader(node, tokens).read()


def operand_start(node: Node) -> int:
    """The length of the operator that a parameter's value begins with; 0 if it has none."""
    if "." not in node.text or not node.address.startswith("query.") or TERM in node.address:
        return 0
    return found.end() if (found := _OPERATOR_FIRST.match(node.text)) else 0


def _name(node: Node, start: int, end: int) -> Node:
    inner = node.inner(node.text[start:end], start, end, suffix=f"{TERM}.<key>")
    inner.form, inner.name, inner.parent = Form.KEY, "", ""
    return inner


def _literal(node: Node, start: int, end: int, attribute: str) -> Node:
    inner = node.inner(node.text[start:end], start, end, suffix=TERM)
    if is_identifier(attribute):
        inner.address += f".{attribute}"
        *_, inner.parent, inner.name = "", *attribute.split(".")
    return inner


class _Reader:
    """Reads the tokens once, left to right, and sorts the words into names and literals.

    It also counts constructs (calls and comparisons) and bare words. If there are too few
    constructs for the words, the text is prose after all.
    """

    def __init__(self, node: Node, tokens: list[_Token]) -> None:
        self._node, self._tokens, text = node, tokens, node.text
        # A statement quotes all its literals, so each of its bare words is a name.
        self._is_statement = bool(_STATEMENT.match(text) and _SIGN_OF_A_STATEMENT.search(text))
        self._found: list[Node] = []
        self._attribute = ""  # The last name, which says what the literals after it are.
        self._is_compared = False  # Whether an operator has come since that name.
        self._lists_rows = False  # After VALUES, all that is quoted is data.
        self._is_piped = False  # After a pipe come commands, and their fields.
        self._brackets: list[bool] = []  # For each open one, whether it holds names.
        self._constructs = self._bare_words = self._run = 0

    def read(self) -> list[Node] | None:
        padded = [_NOTHING, *self._tokens, _NOTHING, _NOTHING]
        for before, token, after, later in zip(*(padded[n:] for n in range(4)), strict=False):
            if token.kind == "word":
                self._word(before, token, after, later)
            else:
                self._run = 0
                self._other(before, token, after)
            if self._run > _LONGEST_SEARCH:
                return None
        is_code = self._is_statement or 0 < self._constructs >= self._bare_words / _LONGEST_SEARCH
        if is_code and self._may_be_prose():
            for name in (each for each in self._found if each.form is Form.KEY):
                name.name = self._node.name
        return self._found if is_code and self._found else None

    def _may_be_prose(self) -> bool:
        """People write `chemo(tuesday)` and `lump < 2cm` too. Such names keep their field's."""
        return (
            self._constructs == 1
            and not self._is_statement
            and not any(each.kind == "quoted" or each.text in ":{[" for each in self._tokens)
        )

    def _other(self, before: _Token, token: _Token, after: _Token) -> None:
        """Read a token that is not a word."""
        node, (kind, text, start, end) = self._node, token
        if kind == "comment":
            self._found.append(
                _literal(node, start + 2, end - 2 * text[2:].endswith("*/"), "comment")
            )
        elif kind == "variable":
            self._found.append(_name(node, start + 1, end))
            if after.text == "=" and after.start == end:  # An option, as in Orders($select=Total).
                self._attribute = text[1:]
        elif kind == "quoted" and len(text) > 2:
            is_a_name = self._is_statement and text[0] != "'" and is_identifier(text[1:-1])
            is_data = self._is_compared or self._lists_rows
            if is_a_name and (after.text.startswith(".") or not is_data):
                self._add_name(start + 1, end - 1)
            else:
                self._found.append(_literal(node, start + 1, end - 1, self._attribute or _UNNAMED))
        elif kind == "operator":
            self._is_compared = True
        elif text in "([{":
            follows_a_name = before.end == start or before.text.lower() in _BEFORE_LABELS
            self._brackets.append(text == "(" and follows_a_name and not self._is_compared)
        elif text == "," and self._brackets and self._brackets[-1]:
            self._is_compared = False  # The next argument of a call.
        elif text in ")]}|&":
            self._attribute, self._is_compared = "", False
            self._is_piped |= text == "|" and before.end < start and not self._brackets
            if text not in "|&" and self._brackets:
                self._brackets.pop()

    def _word(self, before: _Token, token: _Token, after: _Token, later: _Token) -> None:
        lower = token.text.lower()
        is_operand = before.kind == "operator"
        if not any(map(str.isalnum, lower)):
            return
        is_call = lower == "contains" and after.text == "("
        is_keyword = lower in _KEYWORDS and not is_call
        if is_keyword and (not is_operand or lower in ("null", "true", "false")):
            self._run = 0
            self._is_compared = lower in _COMPARING or (
                self._is_compared and lower in ("to", "not")
            )
            self._is_compared |= lower == "between"
            if not self._is_compared:
                self._attribute = lower if lower in ("limit", "offset") else ""
        elif not is_identifier(token.text.lstrip("#")):
            if self._is_compared or not _SMALL_NUMBER.fullmatch(lower):
                self._found.append(_literal(self._node, *token[2:], self._attribute or _UNNAMED))
        elif self._opens_a_construct(token, after, later):
            self._constructs += 1
            self._add_name(*token[2:])
        elif self._is_statement or self._stands_for_a_name(before, token):
            self._add_name(*token[2:])
            self._lists_rows |= lower == "values"
        else:
            self._bare_word(before, token, is_operand or before.text.lower() in _COMPARING)

    def _opens_a_construct(self, token: _Token, after: _Token, later: _Token) -> bool:
        """Whether a word begins a call, or is the left side of a comparison."""
        if after.text in ("(", "{", "["):
            self._lists_rows |= token.text.lower() == "values"
            return after.start == token.end
        if after.text in _BEFORE_LABELS and later.text == "(":  # As in `sum by (pod) (...)`.
            return self._tokens[-1].kind != "word" and self._node.text.count("(") > 1
        if after.text == ":":  # Prose has a space after its colon, and a capital before it.
            is_plain = not token.text.istitle() or self._node.name in QUERY_NAMES
            return is_plain and token.end == after.start == later.start - 1
        if after.text.lower() in _COMPARING:
            is_english = after.text in ("in", "is", "has", "like", "contains")
            return not is_english or later.text in ("(", "[", "null") or later.kind == "quoted"
        return after.kind == "operator" and later is not _NOTHING and later.kind != "operator"

    def _stands_for_a_name(self, before: _Token, token: _Token) -> bool:
        if token.text[0] == "." and before.end == token.start and before.text in (")", "]"):
            return True
        if (self._is_piped and not self._is_compared) or before.text.lower() == "by":
            return self._constructs > 0
        if self._is_compared:  # As in `principal.team == resource.team`.
            return before.text in ("==", "!=") and "." in token.text and before.end < token.start
        return bool(self._brackets) and self._brackets[-1]

    def _add_name(self, start: int, end: int) -> None:
        self._found.append(_name(self._node, start, end))
        self._attribute = self._node.text[start:end].lstrip("@#")
        self._is_compared, self._run = False, 0

    def _bare_word(self, before: _Token, token: _Token, is_operand: bool) -> None:
        """Add a word as a literal. A capitalised one joins the last, so `Jane Doe` is one value."""
        self._bare_words += not is_operand
        in_a_list = self._is_compared and bool(self._brackets)
        if self._run and self._found[-1].end == before.end and token.text[0].isupper():
            last = self._found[-1]
            last.text, last.end = self._node.text[last.start : token.end], token.end
        else:
            attribute = self._attribute if is_operand or in_a_list else ""
            self._found.append(_literal(self._node, token.start, token.end, attribute or _UNNAMED))
        self._run += 1


def _markup_fields(node: Node) -> list[Node]:
    """In rich text, tags and attributes' names are keys, and all else is a literal."""
    found, at, text = [], 0, node.text
    for tag in (*_TAG.finditer(text), None):
        for run in _BETWEEN_ENTITIES.finditer(text, at, tag.start() if tag else len(text)):
            if run[1]:
                found.append(_literal(node, run.start(), run.start() + len(run[1].rstrip()), ""))
        if tag:
            found.append(_name(node, *tag.span(1)))
            for attribute in _ATTRIBUTE.finditer(text, *tag.span(2)):
                if (group := attribute.lastindex or 0) > 1:
                    found.append(_name(node, *attribute.span(1)))
                    found.append(_literal(node, *attribute.span(group), attribute[1]))
                elif group:
                    found.append(_literal(node, *attribute.span(1), ""))
            at = tag.end()
    return found
