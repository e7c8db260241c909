"""A check mark in the last characters of a stand-in, which `lint` can verify without the key."""

from __future__ import annotations

import zlib

from replaykit.sanitize.standins.keyed_random import encode

# A marked character stays in its group, so hex stays hex.
_GROUPS = ("0123456789", "abcdef", "ghijklmnopqrstuvwxyz", "ABCDEF", "GHIJKLMNOPQRSTUVWXYZ")
GROUP_OF = {character: group for group in _GROUPS for character in group}
CHECKSUM_SEED = 0x5AFE
LONGEST_MARK = 4


def marked(text: str) -> str:
    """Make the last two to four letters or digits a checksum of what comes before them."""
    wanted = 2 if len(text) < 12 else 3 if len(text) < 16 else LONGEST_MARK
    start = len(text)
    if start > wanted and (last := text[-wanted:]).isalnum() and last.isascii():
        start, wanted = start - wanted, 0
    while wanted and start > 1:
        start -= 1
        wanted -= text[start] in GROUP_OF
    checksum = zlib.crc32(encode(text[:start]), CHECKSUM_SEED)
    ending = ""
    for character in text[start:]:
        group = GROUP_OF.get(character, character)
        checksum, index = divmod(checksum, len(group))
        ending += group[index]
    return text[:start] + ending


def is_marked(text: str) -> bool:
    return sum(character in GROUP_OF for character in text[1:40]) > 1 and marked(text) == text
