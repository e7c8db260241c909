"""The literals, aliases and comments of a GraphQL document. The rest is the app's own code."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from replaykit.fields.formats.base import Document
from replaykit.fields.formats.json_text import NUMBER, STRING
from replaykit.fields.node import Form, Node

if TYPE_CHECKING:
    from graphql import DocumentNode, Token

ENUM = "<enum>"  # Ends the address of an enum value.
OPERATION = re.compile(
    r"\s*(?:#[^\n]*\s*)*(?:(query|mutation|subscription|fragment)\b\s*(\w*)[^{]*)?\{\s*[A-Za-z_.#]"
)


class _Literal(NamedTuple):
    text: str
    address: str
    name: str
    owner: str
    form: Form
    start: int
    end: int


@lru_cache(maxsize=512)
def _literals(text: str) -> list[_Literal] | None:
    from graphql import GraphQLError, TokenKind, parse

    try:
        document = parse(text, max_tokens=200_000)
        enums, aliases = _names(document)
    except (GraphQLError, RecursionError):
        return None
    quotes = {TokenKind.STRING: 1, TokenKind.BLOCK_STRING: 3, TokenKind.INT: 0, TokenKind.FLOAT: 0}
    found = []
    owners, name = [""], ""
    token = document.loc.start_token if document.loc else None
    while token:
        if token.start in aliases:
            found.append(_literal(token, 0, "", "", Form.KEY)._replace(address="<key>"))
        elif token.start in enums:
            enum = _literal(token, 0, name, owners[-1], Form.TEXT)
            found.append(enum._replace(address=f"{enum.address}.{ENUM}"))
        elif token.kind is TokenKind.NAME and token.next:
            if token.next.kind in (TokenKind.COLON, TokenKind.PAREN_L):
                name = token.value or ""
        elif token.kind in (TokenKind.BRACE_L, TokenKind.PAREN_L):
            owners.append(name)
        elif token.kind in (TokenKind.BRACE_R, TokenKind.PAREN_R):
            name = owners.pop()
        elif token.kind is TokenKind.COMMENT:
            comment = _literal(token, 0, "comment", "", Form.TEXT)
            found.append(comment._replace(start=token.start + 1))
        elif (quote := quotes.get(token.kind)) is not None:
            form = Form.TEXT if quote else Form.NUMBER
            found.append(_literal(token, quote, name, owners[-1], form))
        token = token.next
    return found


def _literal(token: Token, quote: int, name: str, owner: str, form: Form) -> _Literal:
    address, span = f"{owner}.{name}" if owner else name, (token.start + quote, token.end - quote)
    return _Literal(token.value or "", address, name, owner, form, *span)


def _names(document: DocumentNode) -> tuple[set[int], set[int]]:
    """Where the enum values start, and where the aliases do."""
    from graphql import EnumValueNode, FieldNode
    from graphql.language import Node as SyntaxNode

    enums, aliases = set(), set()
    pending: list[object] = [document]
    while pending:
        item = pending.pop()
        if isinstance(item, list | tuple):
            pending += item
        elif isinstance(item, SyntaxNode) and item.loc:
            pending += (getattr(item, key) for key in item.keys)
            if isinstance(item, EnumValueNode):
                enums.add(item.loc.start)
            elif isinstance(item, FieldNode) and item.alias:
                aliases.add(item.loc.start)
    return enums, aliases


class GraphQL(Document):
    def value_fields(self, node: Node) -> list[Node] | None:
        if "{" not in node.text or not OPERATION.match(node.text):
            return None
        # `{Jane Doe}` parses as GraphQL too, so the field's name or the media type has to say so.
        is_named = node.name in ("query", "mutation", "subscription")
        return _graphql_fields(node) if is_named or "graphql" in node.media_type else None


def _graphql_fields(node: Node) -> list[Node] | None:
    if (literals := _literals(node.text)) is None:
        return None
    place, depth = node.within("graphql"), node.depth + 1
    return [
        Node(
            text, f"{place}.{address}", name, owner, form, start, end,
            NUMBER if form is Form.NUMBER else STRING, depth,
        )
        for text, address, name, owner, form, start, end in literals
    ]  # fmt: skip


def is_persisted_query(node: Node) -> bool:
    """Whether a value is the hash that stands for a query's text, the same for every user."""
    return node.address.endswith(".persistedQuery.sha256Hash") and len(node.text) == 64
