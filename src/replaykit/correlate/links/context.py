"""Whether a request repeats what stood around a value in a reply.

A small number is equal to many others by chance. But a client that asks for a page's whole link,
or sends most of an object that it read, took the numbers in them from there, whatever they are
called.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from itertools import islice
from typing import Any
from urllib.parse import unquote_plus

from msgspec import Struct

from replaykit.fields.formats.urls import decode_pair
from replaykit.fields.reply import NotFound, Reply

_MAX_BODY = 256 << 10  # Bytes. A larger body is not parsed.
_MAX_OBJECTS = 200
_LEAST_EQUAL = 2  # Members that must be equal. One may be so by chance.
_SHARED_NAMES = 0.8  # The share of the sent object's members that the one read must have.


class RequestContext(Struct, eq=False, dict=True):
    """One request's target and body. The body is parsed on first use."""

    _target: str = ""
    _body: bytes = b""

    def follows(self, url: str) -> bool:
        """Whether the request is for this URL, which may be relative."""
        path, _, query = url.partition("#")[0].partition("?")
        own_path, _, own_query = self._target.partition("?")
        if "//" in path:
            path = path.partition("//")[2].partition("/")[2]
        return own_path.endswith(path.lstrip("./")) and decode_pair(query) == decode_pair(own_query)

    def sends_back(self, read: Mapping[str, Any], name: str) -> bool:
        """Whether some object of the request is mostly this one, and has the same `name`."""
        for sent in self._objects:
            if name in sent and sent[name] == read.get(name):
                shared = sent.keys() & read.keys()
                equal = sum(sent[key] == read[key] for key in shared)
                is_alike = len(shared) >= _SHARED_NAMES * len(sent)
                if is_alike and equal >= max(_LEAST_EQUAL, len(sent) / 2):
                    return True
        return False

    @cached_property
    def _objects(self) -> list[dict[str, Any]]:
        if self._body[:1] not in (b"{", b"[") or len(self._body) > _MAX_BODY:
            return []
        try:
            return list(islice(_objects_in(Reply(0, (), self._body, {}).json()), _MAX_OBJECTS))
        except NotFound:
            return []


def lead_to_different_things(url: str, other: str, is_data: Callable[[str], bool]) -> bool:
    """Whether two URLs differ in one segment or parameter, which names a thing and no action."""
    ours, theirs = (re.split(r"[/?&=]", each.partition("#")[0]) for each in (url, other))
    differing = [pair for pair in zip(ours, theirs, strict=False) if pair[0] != pair[1]]
    is_one = len(ours) == len(theirs) and len(differing) == 1
    return is_one and any(is_data(unquote_plus(part)) for part in differing[0])


def _objects_in(document: object) -> Iterator[dict[str, Any]]:
    """Every object in a JSON document, the outer ones first."""
    values = [document]
    for value in values:
        if isinstance(value, dict):
            yield value
            values += value.values()
        elif isinstance(value, list):
            values += value
