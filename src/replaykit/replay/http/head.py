"""Reading a reply's head: a status line and header lines, each ending in a line feed."""

from __future__ import annotations

from replaykit.traffic.exchange import to_text


def header_values(head: bytes, lower_head: bytes, marker: bytes) -> list[bytes]:
    """Every value of one header. `marker` is like b"\\nset-cookie:"."""
    values = []
    end = 0
    while (start := lower_head.find(marker, end)) >= 0:
        end = head.index(b"\n", start + 1)
        values.append(head[start + len(marker) : end].strip())
    return values


def all_headers(head: bytes) -> list[tuple[str, str]]:
    lines = (line.partition(":") for line in to_text(head).split("\n")[1:-1])
    return [(name, value.strip(" \t\r")) for name, _, value in lines]
