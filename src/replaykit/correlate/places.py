"""One place in a reply that holds a value, with an extractor that would find it again."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from replaykit.correlate.entities import Entity
from replaykit.fields.extract import Extractor


class Place(IntEnum):
    """From the most fragile to the most dependable."""

    TEXT = 0
    ATTRIBUTE = 1
    LINK = 2
    CHOICE = 3
    META = 4
    COOKIE = 5
    HEADER = 6
    FIELD = 7  # Of JSON or XML.
    INPUT = 8


@dataclass(frozen=True, slots=True)
class Offer:
    text: str
    name: str
    entity: Entity
    is_id: bool
    place: Place
    extractor: Extractor
    in_list: bool = False
    is_part: bool = False  # Of a URL or of another value.
    owner: Any = None  # The JSON object or HTML element that holds it.
    item: Any = None  # The member of a JSON list that it lies in, at any depth.
