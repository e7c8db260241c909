"""Stand-ins for many hex digests or UUIDs at once: the same that `tokens` makes for each."""

from __future__ import annotations

import zlib
from collections.abc import Iterable
from itertools import repeat

import numpy as np

from replaykit.bulk.columns import ints
from replaykit.sanitize.standins.keyed_random import drawn_bytes
from replaykit.sanitize.standins.marks import CHECKSUM_SEED, GROUP_OF, LONGEST_MARK
from replaykit.sanitize.standins.tokens import HEX_DIGITS

_KEPT_OF_A_UUID = [8, 13, 14, 18, 19, 23]  # Its dashes, its version and its variant.
# The characters of a group are consecutive.
_GROUP_FIRSTS = ints(ord(GROUP_OF.get(chr(code), " ")[0]) for code in range(128))
_GROUP_SIZES = ints(len(GROUP_OF.get(chr(code), " ")) for code in range(128))


def hex_ids(texts: list[str], seeds: Iterable[bytes]) -> list[str]:
    """For ids of one length, in small letters."""
    size = len(texts[0])
    drawn = b"".join(map(drawn_bytes, seeds, repeat(1), repeat(size))).translate(HEX_DIGITS)
    lines = np.full((len(texts), size + 1), ord("\n"), np.uint8)
    made = lines[:, :size]
    made[:] = np.frombuffer(drawn, np.uint8).reshape(-1, size)
    if "-" in texts[0]:
        originals = np.frombuffer("".join(texts).encode(), np.uint8).reshape(-1, size)
        made[:, _KEPT_OF_A_UUID] = originals[:, _KEPT_OF_A_UUID]
    starts = made[:, :-LONGEST_MARK].copy().view(f"S{size - LONGEST_MARK}").ravel().tolist()
    checksums = ints(map(zlib.crc32, starts, repeat(CHECKSUM_SEED)))
    for column in made.T[-LONGEST_MARK:]:
        checksums, indexes = np.divmod(checksums, _GROUP_SIZES[column])
        column[:] = _GROUP_FIRSTS[column] + indexes
    return lines.tobytes().decode().split()
