"""A capture's traffic in numbers, and the rules that count it alike in the capture and a replay."""

from __future__ import annotations

import heapq
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, Final

import orjson

from replaykit.traffic.json_leaves import leaves

PROFILE_MARKER: Final = "replaykit_capture"
PROFILE_VERSION: Final = 1
HOTTEST: Final = 10  # Skew is the share of uses that go to this many records.
_LARGEST_EMPTY_RESULT: Final = 8192  # Bytes. A larger reply has results, and is not parsed.
_DEEPEST_LIST: Final = 4  # Levels of envelope that a list may lie in.
# A reply with more texts is a record, such as an issue that has no labels, and not an empty result.
_TEXTS_OF_AN_ENVELOPE: Final = 4


@dataclass
class StepProfile:
    """One step, or all of them. Percentiles are keyed p50 and p95, and absent where unknown."""

    count: int = 0
    statuses: dict[str, int] = field(default_factory=dict)  # By class: {"2xx": 98, "4xx": 2}.
    latency_ms: dict[str, float] = field(default_factory=dict)
    reply_bytes: dict[str, float] = field(default_factory=dict)  # The bodies of 2xx replies.
    sizes_as_sent: bool = False  # A log counts a body as it was sent, compressed or not.
    json_replies: int = 0  # These two are estimates where the step has many requests.
    empty_results: int = 0


@dataclass
class Skew:
    """How the requests for one kind of record are spread over its records."""

    uses: int = 0
    records: int = 0
    hottest_uses: int = 0  # Of the ten records that were used most.

    @classmethod
    def of(cls, uses: Collection[int]) -> Skew:
        return cls(sum(uses), len(uses), sum(heapq.nlargest(HOTTEST, uses)))


@dataclass
class CaptureProfile:
    """Steps are named `chain.step`. With no profile, `total.count` is 0."""

    total: StepProfile = field(default_factory=StepProfile)
    steps: dict[str, StepProfile] = field(default_factory=dict)
    skew: dict[str, Skew] = field(default_factory=dict)  # By kind of record.


def status_class(status: int) -> str:
    """A 304 counts as a 2xx, since it depends only on what the client has cached."""
    return "2xx" if status == 304 else f"{status // 100}xx"


def is_empty_result(body: bytes) -> bool | None:
    """Whether a JSON reply is only empty lists and their envelope. None if it is not JSON."""
    if body[:64].lstrip()[:1] not in (b"{", b"["):
        return None
    if len(body) > _LARGEST_EMPTY_RESULT or body.find(b"[") < 0:
        return False
    try:
        members = [member for _, member in leaves(orjson.loads(body), _DEEPEST_LIST)]
    except orjson.JSONDecodeError:
        return None
    lists = [member for member in members if isinstance(member, list)]
    texts = sum(isinstance(member, str) and member != "" for member in members)
    return bool(lists) and not any(lists) and texts <= _TEXTS_OF_AN_ENVELOPE


def records_in(cells: Any) -> set[tuple[str, int]]:
    """The kind and the ordinal of each record that a timeline row's cells name."""
    found: set[tuple[str, int]] = set()
    for cell in cells:
        if type(cell) is dict:
            if "record" in cell:
                found.add((cell["record"].partition(".")[0], cell["n"]))
            else:
                found |= records_in(cell.get("join") or cell.get("object") or ())
        elif type(cell) is list:
            found |= records_in(cell)
    return found
