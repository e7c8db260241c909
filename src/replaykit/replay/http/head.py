"""Reading a reply's head: a status line and header lines, each ending in a line feed."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from typing import Final

from replaykit.traffic.exchange import to_bytes, to_text
from replaykit.wire.header_lines import HeaderLines

_FRAMING: Final = ("connection", "content-length", "transfer-encoding", "upgrade")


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


def header_finder(names: Iterable[str]) -> Callable[[bytes], list[tuple[str, str]]]:
    """A function to those of `all_headers` that have one of these names."""
    find = re.compile(rf"\n({'|'.join(map(re.escape, names))}):(.*)", re.I | re.ASCII).findall
    return lambda head: [(name, value.strip(" \t\r")) for name, value in find(to_text(head))]


def mended(head: bytes) -> tuple[bytes, bytes]:
    """A head that a strict parser refused, as browsers read it; then only its framing lines.

    Folds become spaces (RFC 9112, 5.2), and a line that is no header is dropped. Equal lengths
    count as one, and Transfer-Encoding overrides them (6.3).
    """
    status_line, _, block = head.partition(b"\n")
    headers, fields = HeaderLines().parse(block)
    stated = (value for name, value in headers if name.lower() == "content-length")
    lengths = {each.strip() for value in stated for each in value.split(",")}
    pairs = [pair for pair in headers if pair[0].lower() != "content-length"]
    if "transfer-encoding" not in fields:
        pairs += (("Content-Length", length) for length in sorted(lengths))

    def written(pairs: list[tuple[str, str]]) -> bytes:
        return status_line + b"\n" + to_bytes("".join(f"{n}: {v}\r\n" for n, v in pairs))

    return written(pairs), written([pair for pair in pairs if pair[0].lower() in _FRAMING])
