"""A JSON number that keeps its spelling."""


class Number(str):
    """`19.90` stays `19.90`, and a 30-digit integer keeps every digit."""

    __slots__ = ()
