"""A sample of each step's replies: how large they are, and how many hold an empty result."""

from __future__ import annotations

import random
from collections.abc import Iterable, Iterator
from itertools import chain, repeat
from typing import Final

from replaykit.replay.http.head import decoded_body, facts_of
from replaykit.replay.session.probe import MAX_SAMPLED_BYTES, Probe
from replaykit.results.model import Replies
from replaykit.traffic.profile import is_empty_result
from replaykit.wire.errors import ProtocolError

_ALL_OF_THE_FIRST: Final = 200
_MAX_DECODED_BYTES: Final = 1 << 20


def sample_weights(seed: str) -> Iterator[int]:
    """For each request of a step, how many it stands for; 0 if it is not in the sample.

    One is drawn from each run of requests, and the runs grow, so a million cost about 1,800.
    """

    def runs() -> Iterator[Iterable[int]]:
        seen, choose = 0, random.Random(seed).randrange
        while True:
            length = 1 + seen // _ALL_OF_THE_FIRST
            before = choose(length)
            yield chain(repeat(0, before), (length,), repeat(0, length - before - 1))
            seen += length

    return chain.from_iterable(runs())


def add_reply(replies: Replies, probe: Probe, head: bytes, body: bytes) -> None:
    """`body` is whole only if the reply was small."""
    if not 200 <= probe.status < 300:
        return
    weight, facts = probe.stands_for, facts_of(head)
    is_empty = False if b"json" in facts.media_type else None
    as_sent = size = max(probe.bytes_received - len(head), 0)
    if probe.bytes_received <= MAX_SAMPLED_BYTES:
        as_sent = len(body)
        try:
            body = decoded_body(head, body, _MAX_DECODED_BYTES) if facts.is_encoded else body
        except ProtocolError:
            return
        size, is_empty = len(body), is_empty_result(body)
    replies.sizes.add(size, weight)
    replies.sizes_as_sent.add(as_sent, weight)
    if is_empty is not None:
        replies.json += weight
        replies.empty += weight * is_empty
