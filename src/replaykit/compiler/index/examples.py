"""Reading the captures that `--example` names."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from replaykit.errors import InputError
from replaykit.importers.filters import Selection, Selector
from replaykit.importers.options import ReadOptions
from replaykit.importers.sources import read_captures
from replaykit.traffic.exchange import Exchange, Flag
from replaykit.traffic.stats import ImportStats

MAX_EXAMPLE_REQUESTS = 5000


def read_examples(
    paths: Sequence[Path], options: ReadOptions, selection: Selection, scripts: dict[bytes, str]
) -> list[Exchange]:
    """The HTTP requests of each, in time order. Their scripts are added to `scripts`."""
    found: list[Exchange] = []
    own_options = ReadOptions(keylog=options.keylog, timezone=options.timezone)
    for number, path in enumerate(paths):
        stats = ImportStats()
        selector = Selector(replace(selection, since_us=None, until_us=None, hosts=()), stats)
        exchanges: list[Exchange] = []
        for exchange in selector.select(read_captures([path], own_options, stats)):
            _check(exchange, len(found) + len(exchanges), path)
            exchanges.append(exchange)
        unwanted = selector.unwanted_origins()
        scripts |= selector.scripts
        found += (
            each._replace(
                flags=each.flags | Flag.EXAMPLE,
                client=f"example {number}",
                connection=each.connection and f"example {number} {each.connection}",
            )
            for each in sorted(exchanges, key=lambda each: each.start_us)
            if each.protocol == "http" and each.origin not in unwanted and each.status != 101
        )
    return found


def _check(exchange: Exchange, count: int, path: Path) -> None:
    if exchange.flags & Flag.FROM_LOG:
        fix = "give the log as the capture, and one person's HAR as the example"
        raise InputError("an example needs headers and replies, and a log has none", str(path), fix)
    if count >= MAX_EXAMPLE_REQUESTS:
        what = f"the examples hold more than {MAX_EXAMPLE_REQUESTS:,} requests"
        raise InputError(what, str(path), "record one person who does each journey once")
