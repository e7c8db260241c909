"""The fast path: whole blocks of ordinary combined and ingress-nginx lines with one regex.

It gives exactly the rows that `parse_common` and `RowBuilder` would, and leaves any unusual
line to them. It keeps no state, so any process may read any block.
"""

from __future__ import annotations

import re
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from replaykit.bulk.columns import Coded, distinct
from replaykit.importers.logs.addresses import end_user
from replaykit.importers.logs.record import present
from replaykit.importers.request_parts import BODYLESS_METHODS
from replaykit.importers.times import SECOND_US, parse_duration, parse_time
from replaykit.traffic.exchange import UNKNOWN_DURATION, Flag, Headers
from replaykit.traffic.rows import Rows

# `[^"]` is several times faster than a class that also excludes the newline. A match may therefore
# run into the next line, which `read_block` detects by counting matches. Columns that seldom vary
# share a group, which is split once for each distinct text. The last alternative takes any other
# line.
_LINE = re.compile(
    r"(?:\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d++)?Z (?:stdout F )?|)"  # From kubectl or CRI.
    r'([0-9a-f.:]{2,45}+ - [\w.@-]++) \[(.{26}\] "(?:GET|POST|PUT|DELETE|HEAD|PATCH|OPTIONS)) '
    r'(/[!$-\[\]-~]*+) HTTP/(..." [2-5]\d\d) (\d{1,15}+|-)(?: "([^"]*+)" "([^"]*+)"'
    r'(?:| "-"| "([0-9]++\.[0-9., ]++)"| \d++ (\d++\.\d++) \[.*+)|)\r?\n'
    r"|.*+\n",
    re.ASCII,
)
_LONGEST_SHARED = 512  # Characters. A shorter header is cached, so that rows share one object.
_VERSIONS = {"1.0": "1.0", "1.1": "1.1", "2.0": "2", "3.0": "3"}


class Block(NamedTuple):
    rows: Rows  # Their lines count from 0.
    unusual: list[int]  # The lines that were not read, from 0.
    ingress_lines: int


def read_block(block: str) -> Block | None:
    """None if the block has to be read a line at a time."""
    found, width = _LINE.split(block), _LINE.groups + 1
    if len(found) // width != block.count("\n"):
        return None
    columns: list[list[Any]] = [found[group::width] for group in range(1, width)]
    clients, stamps, targets, statuses, sizes, referers, agents, forwarded, took = columns
    stamp, status = Coded.of(stamps), Coded.of(statuses)
    start = stamp.numbers(lambda text: _second(text[:26]) if text else 0)
    version = status.map(lambda text: _VERSIONS.get(text[:3], "") if text else "")
    headers = _headers(Coded.of(referers), Coded.of(agents))
    is_usual = (start != 0) & version.where(bool) & headers.where(lambda each: each is not None)
    timing, client = Coded.of(took), Coded.of(clients)
    duration = timing.numbers(_duration_us)
    method = stamp.map(lambda text: text[29:] if text else "")
    senders = client.map(lambda text: text.partition(" ")[0] if text else "")
    if any(forwarded):
        hops = zip(forwarded, senders.tolist(), strict=True)
        senders = Coded.of([f"{before},{last}" if before else last for before, last in hops])
    size = len(start)
    rows = Rows(
        start_us=start - duration.clip(0) // SECOND_US * SECOND_US,
        line=np.arange(size),
        duration_us=duration,
        client=senders.map(end_user),
        origin=Coded.constant("", size),
        method=method,
        target=Coded.of(targets),
        headers=headers,
        status=status.numbers(lambda text: int(text[-3:]) if text else 0),
        flags=method.numbers(_flags),
        user=client.map(_user),
        version=version,
        protocol=Coded.constant("http", size),
        connection=Coded.constant("", size),
        body=Coded.constant(b"", size),
        reply_headers=Coded.constant((), size),
        reply_body=Coded.constant(b"", size),
        reply_size=Coded.of(sizes).numbers(lambda text: int(text) if text and text != "-" else 0),
        later_replies=Coded.constant((), size),
        parsed=Coded.constant((), size),
    )
    if not is_usual.all():
        rows = rows[is_usual].compacted()
    return Block(rows, np.flatnonzero(~is_usual).tolist(), int(timing[is_usual].where(bool).sum()))


@lru_cache(maxsize=4096)
def _second(text: str) -> int:
    stamp = parse_time(text)
    return stamp.us if stamp and stamp.resolution_us == SECOND_US and not stamp.zone_guessed else 0


@lru_cache(maxsize=4096)
def _duration_us(text: str | None) -> int:
    return min(parse_duration(text, "s"), 1 << 62) if text else UNKNOWN_DURATION


def _flags(method: str) -> int:
    return Flag.FROM_LOG | Flag.BODY_MISSING * (method not in BODYLESS_METHODS)


def _user(client: str | None) -> str:
    return "" if not client or client.endswith(" -") else client.rpartition(" ")[2]


def _headers(referers: Coded[str], agents: Coded[str]) -> Coded[Any]:
    """None for a line whose headers need unescaping."""
    firsts, codes = distinct(referers.codes, agents.codes)
    own = (
        referers[firsts].map(partial(_header, "Referer")),
        agents[firsts].map(partial(_header, "User-Agent")),
    )
    pairs = zip(own[0].tolist(), own[1].tolist(), strict=True)
    return Coded(codes, [None if a is None or b is None else a + b for a, b in pairs])


def _header(name: str, value: str | None) -> Headers | None:
    return (_shared_header if value and len(value) < _LONGEST_SHARED else _own_header)(name, value)


def _own_header(name: str, value: str | None) -> Headers | None:
    if not value:
        return ()
    return (
        None if "\\" in value or not value.isprintable() else tuple(present({name: value}).items())
    )


_shared_header = lru_cache(maxsize=8192)(_own_header)
