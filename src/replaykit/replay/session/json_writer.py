"""JSON trees compiled to bytes, in the spacing and escaping of the captured client."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence

import orjson

from replaykit.fields.node import Number
from replaykit.replay.session.pieces import Member, Piece, concat, join, transform
from replaykit.replay.session.values import Values, optional_slot, to_bytes
from replaykit.workload.filters import FilterError, as_text
from replaykit.workload.model import Json, JsonObject, Step
from replaykit.workload.template import Template


class JsonWriter:
    def __init__(self, values: Values, step: Step, style: Sequence[str] = ()) -> None:
        self._values, self._step = values, step
        self._ascii = "ascii" in style
        self._indent = 4 if "indent4" in style else 2 if "indent2" in style else 0
        self._comma = b", " if "spaced" in style and not self._indent else b","
        self._colon = b": " if "spaced" in style or self._indent else b":"

    def compile(self, node: Json, depth: int = 0) -> Piece:
        if isinstance(node, Template):
            if ref := node.lone:
                return self._values.encoded(ref, lambda value: self.dump(value, depth))
            return self._text(node)
        if isinstance(node, JsonObject):
            members = [
                Member(
                    concat((self._text(key), self._colon, self.compile(item, depth + 1))),
                    optional_slot(self._step, item) or optional_slot(self._step, key),
                )
                for key, item in node.members
            ]
            return self._container(b"{}", members, depth)
        if isinstance(node, tuple):
            items = [Member(self.compile(i, depth + 1), optional_slot(self._step, i)) for i in node]
            return self._container(b"[]", items, depth)
        return self.dump(node)

    def dump(self, value: object, depth: int = 0) -> bytes:
        if type(value) is str:
            return self._string(value)
        if type(value) is int or isinstance(value, Number):
            return to_bytes(value)
        if isinstance(value, dict):
            members = (
                self._string(as_text(key)) + self._colon + self.dump(item, depth + 1)
                for key, item in value.items()
            )
            return self._enclose(b"{}", self._separator(depth).join(members), depth)
        if isinstance(value, list):
            items = (self.dump(item, depth + 1) for item in value)
            return self._enclose(b"[]", self._separator(depth).join(items), depth)
        if isinstance(value, float) and not math.isfinite(value):
            raise FilterError("JSON has no infinite number")
        return json.dumps(value).encode()

    def _string(self, text: str) -> bytes:
        if text.isascii():
            return orjson.dumps(text)
        try:
            return json.dumps(text, ensure_ascii=self._ascii).encode("utf-8", "surrogateescape")
        except UnicodeEncodeError:  # Half of a surrogate pair can only be written as an escape.
            return json.dumps(text).encode()

    def _text(self, template: Template) -> Piece:
        def inside(value: object) -> bytes:
            return self._string(as_text(value))[1:-1]

        parts = (
            inside(part) if isinstance(part, str) else self._values.encoded(part, inside)
            for part in template.parts
        )
        return concat((b'"', *parts, b'"'))

    def _new_line(self, depth: int) -> bytes:
        return b"\n" + b" " * (self._indent * depth) if self._indent else b""

    def _separator(self, depth: int) -> bytes:
        return self._comma + self._new_line(depth + 1)

    def _ends(self, brackets: bytes, depth: int) -> tuple[bytes, bytes]:
        return brackets[:1] + self._new_line(depth + 1), self._new_line(depth) + brackets[1:]

    def _enclose(self, brackets: bytes, inner: bytes, depth: int) -> bytes:
        return inner.join(self._ends(brackets, depth)) if inner else brackets

    def _container(self, brackets: bytes, members: list[Member], depth: int) -> Piece:
        inner = join(members, self._separator(depth))
        if any(member.slot is None for member in members):
            opening, closing = self._ends(brackets, depth)
            return concat((opening, inner, closing))
        return transform(inner, lambda data: self._enclose(brackets, data, depth))
