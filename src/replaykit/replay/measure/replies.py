"""A sample of each step's replies: how large they are, and how many hold an empty result."""

from __future__ import annotations

import random
from collections.abc import Iterator
from itertools import repeat
from typing import Final

from replaykit.replay.http.head import header_values
from replaykit.replay.session.probe import MAX_SAMPLED_BYTES, Probe
from replaykit.results.model import Replies
from replaykit.traffic.exchange import to_text
from replaykit.traffic.profile import is_empty_result
from replaykit.wire.compression import decompress_reply
from replaykit.wire.errors import ProtocolError

_ALL_OF_THE_FIRST: Final = 200
_MAX_DECODED_BYTES: Final = 1 << 20


def sample_weights(seed: str) -> Iterator[int]:
    """For each request of a step, how many it stands for; 0 if it is not in the sample.

    One is drawn from each run of requests, and the runs grow, so a million cost about 1,800.
    """
    seen, choose = 0, random.Random(seed).randrange
    while True:
        length = 1 + seen // _ALL_OF_THE_FIRST
        before = choose(length)
        yield from repeat(0, before)
        yield length
        yield from repeat(0, length - before - 1)
        seen += length


def add_reply(replies: Replies, probe: Probe, head: bytes, body: bytes) -> None:
    """`body` is whole only if the reply was small."""
    if not 200 <= probe.status < 300:
        return
    weight, lower = probe.stands_for, head.lower()
    is_empty = (
        False if b"json" in b"".join(header_values(head, lower, b"\ncontent-type:")) else None
    )
    as_sent = size = max(probe.bytes_received - len(head), 0)
    if probe.bytes_received <= MAX_SAMPLED_BYTES:
        as_sent = len(body)
        encodings = to_text(b",".join(header_values(head, lower, b"\ncontent-encoding:")))
        try:
            body = decompress_reply(body, encodings, _MAX_DECODED_BYTES) if encodings else body
        except ProtocolError:
            return
        size, is_empty = len(body), is_empty_result(body)
    replies.sizes.add(size, weight)
    replies.sizes_as_sent.add(as_sent, weight)
    if is_empty is not None:
        replies.json += weight
        replies.empty += weight * is_empty
