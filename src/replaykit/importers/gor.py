"""GoReplay's `.gor` files."""

from __future__ import annotations

import re
from collections.abc import Iterator

from replaykit.importers.reading import Reading
from replaykit.importers.streams import Chunks, UnusableError
from replaykit.traffic.exchange import Exchange

_HEADER = re.compile(rb"([123]) (\w{8,64}) (\d{1,19})(?: -?\d+)*\r?\n")


def is_gor(head: bytes) -> bool:
    return _HEADER.match(head) is not None


def read_gor(chunks: Chunks, reading: Reading) -> Iterator[Exchange]:
    raise UnusableError("GoReplay files cannot be read yet", reading.name)
