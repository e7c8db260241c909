"""Files, folders and standard input to one stream of exchanges, whatever their formats."""

from __future__ import annotations

import contextlib
import itertools
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from replaykit.bulk.workers import ALONE, Workers
from replaykit.errors import InputError
from replaykit.importers import gor, rotation
from replaykit.importers.options import FORMATS, ReadOptions
from replaykit.importers.reading import Reading
from replaykit.importers.streams import (
    CHUNK_BYTES,
    Chunks,
    UnusableError,
    as_file,
    decode,
    decompress,
    peek,
)
from replaykit.importers.times import SECOND_US, parse_zone
from replaykit.traffic.exchange import Exchange, to_bytes
from replaykit.traffic.rows import Rows, one_by_one
from replaykit.traffic.stats import ImportStats

Progress = Callable[[int, int], None]

_STDIN = Path("-")
_HEAD_BYTES = 64 << 10
_MAX_SKIPS_NAMED = 5
_MAX_OPENING = 1000
_FIRST_YEAR_US = 365 * 86_400 * SECOND_US
# Files that people import by mistake: how each begins, what it is, and what to do.
_LOOKALIKES = (
    (rb"PK\x03\x04|(?s:.{257})ustar|7z\xbc\xaf", "an archive", "unpack it and import the folder"),
    (rb"PAR1", "a Parquet file", "export its rows as JSON lines"),
    (
        rb"(?:#.*\n)*(?:CLIENT_RANDOM|\w+_SECRET(?:_0)?) [0-9a-fA-F]{64} ",
        "a TLS key log",
        "give it with --keylog, beside the packet capture",
    ),
    (rb"(?i)\s*<(?:!doctype html|html)", "a web page", "download the capture itself"),
    (
        rb'(?:(?:```|//|#).*\n)+\s*\{\s*"log"\s*:\s*\{',
        "a HAR under a comment or a Markdown fence",
        "remove the lines before its first { and after its last }",
    ),
)


def read_captures(
    paths: Sequence[Path],
    options: ReadOptions,
    stats: ImportStats,
    progress: Progress | None = None,
) -> Iterator[Exchange]:
    """Every exchange, in file order. `progress` gets the bytes read and their total, or 0."""
    return one_by_one(read_in_batches(paths, options, stats, progress))


def read_in_batches(
    paths: Sequence[Path],
    options: ReadOptions,
    stats: ImportStats,
    progress: Progress | None = None,
    workers: Workers = ALONE,
) -> Iterator[Exchange | Rows]:
    """The same, but a log's exchanges come as batches."""
    _check(options)
    zone = parse_zone(options.timezone)
    files = _list_files(paths, stats)
    stats.files += map(_name, files)
    files_reader = _ProgressReader(files, progress)
    unusable: list[UnusableError] = []
    found = False
    for index, pieces in enumerate(rotation.group_pieces(files)):
        reading = Reading(_name(pieces[0]), options, stats, zone, workers)
        streams = [decompress(files_reader.read(piece), _name(piece), stats) for piece in pieces]
        try:
            exchanges = _read(rotation.join_pieces(streams, reading), reading)
            if index:
                exchanges = (_with_own_connections(each, index) for each in exchanges)
            if opening := _take_opening(exchanges):
                found = True
                yield from opening
                yield from exchanges
        except UnusableError as error:
            unusable.append(error)
    if not found:
        raise _nothing_usable(files, unusable, stats)
    for skipped in unusable[:_MAX_SKIPS_NAMED]:
        stats.warn(f"Skipped {skipped.where}: {skipped.what}.")
    if unusable[_MAX_SKIPS_NAMED:]:
        stats.warn(f"Skipped {len(unusable) - _MAX_SKIPS_NAMED} more files with no traffic.")


def _check(options: ReadOptions) -> None:
    if options.format and options.format.lower() not in FORMATS:
        raise InputError(
            f"unknown capture format {options.format!r}",
            "--format",
            "leave it out, or use one of: " + ", ".join(FORMATS),
        )
    if options.log_format or options.field_map:
        from replaykit.importers.logs.reader import check_log_options

        check_log_options(options)


def _name(path: Path) -> str:
    return "standard input" if path == _STDIN else os.fsencode(path.name).decode(errors="replace")


def _unreadable(path: Path, error: OSError) -> InputError:
    return InputError(
        f"cannot read the capture: {error.strerror}",
        str(path),
        "check the path and its permissions",
    )


def _list_files(paths: Sequence[Path], stats: ImportStats) -> list[Path]:
    files: dict[object, Path] = {}
    for path in (file for given in paths for file in _expand(given)):
        identity = path if path == _STDIN else os.path.realpath(path)
        if identity in files:
            stats.warn(f"{_name(path)} was given more than once and was read once.")
        files.setdefault(identity, path)
    return list(files.values())


def _expand(path: Path) -> list[Path]:
    def refuse(error: OSError) -> None:
        raise _unreadable(Path(error.filename), error)

    if path == _STDIN or not os.path.isdir(path):
        return [path]
    found: list[Path] = []
    for folder, subfolders, names in os.walk(path, onerror=refuse):
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
        found += filter(Path.is_file, (Path(folder, name) for name in names))
    return sorted(found, key=rotation.natural_order)


class _ProgressReader:
    """Reads files, and reports progress over all of them."""

    def __init__(self, files: list[Path], progress: Progress | None) -> None:
        self._progress = progress
        self._done = 0
        sizes = [self._size(file) for file in files]
        self._total = 0 if None in sizes else sum(filter(None, sizes))

    @staticmethod
    def _size(path: Path) -> int | None:
        if path == _STDIN:
            return None
        try:
            size = path.stat().st_size
        except OSError as error:
            raise _unreadable(path, error) from None
        return size if path.is_file() else None

    def read(self, path: Path) -> Chunks:
        try:
            with (
                contextlib.nullcontext(sys.stdin.buffer) if path == _STDIN else path.open("rb")
            ) as file:
                while chunk := file.read(CHUNK_BYTES):
                    self._done += len(chunk)
                    if self._progress:
                        self._progress(self._done, self._total)
                    yield chunk
        except OSError as error:
            raise _unreadable(path, error) from None


def _read(chunks: Chunks, reading: Reading) -> Iterator[Exchange | Rows]:
    """A reader is loaded only when a file may be its own, since loading all of them is slow."""
    wanted = (reading.options.format or "").lower()
    head, chunks = peek(chunks, _HEAD_BYTES)
    if not head:
        raise UnusableError("the file is empty", reading.name, "check how it was captured")
    if wanted == "pcap" or rotation.is_packet_capture(head):
        from replaykit.importers.pcap.reader import read_pcap

        return read_pcap(as_file(chunks), reading.name, reading.options.keylog, reading.stats)
    if wanted == "gor" or gor.is_gor(head):
        return gor.read_gor(chunks, reading)
    for pattern, kind, fix in _LOOKALIKES:
        if re.match(pattern, head):
            raise UnusableError(f"the file is {kind}, not a capture", reading.name, fix)
    # The first chunk is made long enough for a whole head, even if it is UTF-16.
    texts = decode(peek(chunks, 2 * _HEAD_BYTES + 2)[1])
    opening = next(texts, "")
    head, texts = to_bytes(opening)[:_HEAD_BYTES], itertools.chain([opening], texts)
    from replaykit.importers.har.reader import is_har, read_har

    if wanted == "har" or is_har(head):
        return read_har(texts, reading)
    from replaykit.importers.logs.reader import read_log

    return read_log(head, texts, reading)


def _take_opening(stream: Iterator[Exchange | Rows]) -> list[Exchange | Rows]:
    """Take the exchanges up to the first that has a time.

    Those before it were given times in 1970, and are moved to just before that one.
    """
    taken: list[Exchange | Rows] = []
    starts: list[int] = []
    for each in stream:
        taken.append(each)
        starts += each.start_us[:_MAX_OPENING].tolist() if isinstance(each, Rows) else [each[0]]
        if starts[-1] > _FIRST_YEAR_US or len(starts) >= _MAX_OPENING:
            break
    timeless = next((n for n, us in enumerate(starts[:_MAX_OPENING]) if us > _FIRST_YEAR_US), 0)
    shift = starts[timeless] - max(starts[:timeless]) if timeless else 0
    for index, each in enumerate(taken):
        if isinstance(each, Rows):
            each.start_us[:timeless] += shift
        elif timeless:
            taken[index] = each._replace(start_us=each.start_us + shift)
        timeless = max(timeless - (len(each) if isinstance(each, Rows) else 1), 0)
    return taken


def _with_own_connections(each: Exchange | Rows, file: int) -> Exchange | Rows:
    """Prefix connection ids with the file's number, since two files may use the same ids."""
    if isinstance(each, Rows):
        each.connection = each.connection.map(lambda name: name and f"{file}#{name}")
        return each
    return each._replace(connection=f"{file}#{each.connection}") if each.connection else each


def _nothing_usable(
    files: list[Path], unusable: list[UnusableError], stats: ImportStats
) -> InputError:
    if not files:
        return InputError("there are no files to import", fix="name a capture, or - for stdin")
    if len(files) == len(unusable) == 1:
        only = unusable[0]
        return InputError(only.what, only.where, only.fix, "\n".join(stats.warnings))
    causes = [f"{error.where}: {error.what}" for error in unusable[:_MAX_SKIPS_NAMED]]
    reasons = ", ".join(f"{n} {why.replace('_', ' ')}" for why, n in stats.left_out.items())
    return InputError(
        "found no request to import" + (f" (left out: {reasons})" if reasons else ""),
        _name(files[0]) if len(files) == 1 else f"{len(files)} files",
        "" if stats.warnings else "capture again while the service is receiving requests",
        "\n".join([*causes, *stats.warnings]),
    )
