"""The literals and comments of a GraphQL document. The rest of its text is the app's own code."""

from __future__ import annotations

import re
from functools import lru_cache

from replaykit.fields.json_text import NUMBER, STRING
from replaykit.fields.node import Form, Node

OPERATION = re.compile(
    r"\s*(?:#[^\n]*\s*)*(?:(query|mutation|subscription|fragment)\b\s*(\w*)[^{]*)?\{\s*[A-Za-z_.#]"
)


@lru_cache(maxsize=512)
def _literals(text: str) -> list[tuple[str, str, str, bool, int, int]] | None:
    """Each literal's text, its name and its owner's, whether it is a number, and its span."""
    from graphql import GraphQLError, TokenKind, parse

    try:
        location = parse(text, max_tokens=200_000).loc
    except (GraphQLError, RecursionError):
        return None
    quotes = {TokenKind.STRING: 1, TokenKind.BLOCK_STRING: 3, TokenKind.INT: 0, TokenKind.FLOAT: 0}
    found = []
    owners, name = [""], ""
    token = location.start_token if location else None
    while token:
        value = token.value or ""
        if token.kind is TokenKind.NAME and token.next:
            if token.next.kind in (TokenKind.COLON, TokenKind.PAREN_L):
                name = value
        elif token.kind in (TokenKind.BRACE_L, TokenKind.PAREN_L):
            owners.append(name)
        elif token.kind in (TokenKind.BRACE_R, TokenKind.PAREN_R):
            name = owners.pop()
        elif token.kind is TokenKind.COMMENT:
            found.append((value, "comment", "", False, token.start + 1, token.end))
        elif (quote := quotes.get(token.kind)) is not None:
            found.append(
                (value, name, owners[-1], not quote, token.start + quote, token.end - quote)
            )
        token = token.next
    return found


def graphql_fields(node: Node) -> list[Node] | None:
    if (literals := _literals(node.text)) is None:
        return None
    place, depth = node.within("graphql"), node.depth + 1
    return [
        Node(
            text,
            f"{place}.{owner}.{name}" if owner else f"{place}.{name}",
            name,
            owner,
            Form.NUMBER if number else Form.TEXT,
            start,
            end,
            NUMBER if number else STRING,
            depth,
        )
        for text, name, owner, number, start, end in literals
    ]
