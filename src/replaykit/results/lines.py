"""The two JSON Lines files of a run, written as it goes: the series and the sample log."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Final, TypeVar, overload

import orjson

from replaykit.errors import InputError
from replaykit.results.codec import ShapeError, decode
from replaykit.results.model import Tick

T = TypeVar("T")

VERSION: Final = 1
SERIES_FILE: Final = "series.jsonl"
SAMPLES_FILE: Final = "samples.jsonl"
_MAX_LINE_BYTES: Final = 1 << 16


@dataclass(slots=True)
class Sample:
    """One request of the opt-in sample log."""

    at_s: float = 0.0  # When it was due, from `context.started_at`.
    step: str = ""
    session: int = 0
    latency_ms: float = 0.0  # From the due time.
    response_ms: float = 0.0  # From the send.
    first_byte_ms: float = 0.0
    connect_ms: float = 0.0  # DNS, connect and TLS; 0 on an open connection.
    status: int = 0
    error: str = ""  # The failure's kind; "" for a success.
    bytes_sent: int = 0
    bytes_received: int = 0
    warmup: bool = False


def check_version(document: object, marker: str, what: str, where: Path) -> None:
    version = document.get(marker) if isinstance(document, dict) else None
    if not isinstance(version, int | float) or version < 1:
        raise InputError(
            f"this is not a replaykit {what}", str(where), "name a folder that replay --out wrote"
        )
    if version > VERSION:
        raise InputError(
            f"the {what} has version {version}, and this replaykit reads up to {VERSION}",
            str(where),
            "upgrade replaykit",
        )


def header_line(path: Path) -> bytes:
    return orjson.dumps({f"replaykit_{path.stem}": VERSION}) + b"\n"


def to_lines(records: Iterable[Tick | Sample]) -> bytes:
    return b"".join(orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE) for record in records)


def _read_lines(path: Path, kind: type[T]) -> Iterator[T]:
    try:
        with path.open("rb") as file:
            lines = iter(functools.partial(file.readline, _MAX_LINE_BYTES), b"")
            has_header = False
            for number, line in enumerate(lines, 1):
                if not line.strip():
                    continue
                try:
                    document = orjson.loads(line.removeprefix(b"\xef\xbb\xbf"))
                    if has_header:
                        yield decode(kind, document)
                except (orjson.JSONDecodeError, ShapeError):
                    raise InputError(
                        "the line is damaged", f"{path}:{number}", "restore the file, or run again"
                    ) from None
                if not has_header:
                    check_version(document, f"replaykit_{path.stem}", f"{path.stem} file", path)
                    has_header = True
    except OSError as error:
        raise InputError(f"cannot read the file: {error.strerror}", str(path)) from None


def read_samples(folder: Path) -> Iterator[Sample]:
    """The sample log of a run, streamed."""
    path = folder / SAMPLES_FILE
    if not path.is_file():
        raise InputError("the run has no sample log", str(folder), "replay again with --samples")
    return _read_lines(path, Sample)


class StoredSeries(Sequence[Tick]):
    """Ticks that stay on disk until somebody looks, so a long run ends in bounded memory."""

    def __init__(self, path: Path) -> None:
        self.path = path.resolve()

    @functools.cached_property
    def _ticks(self) -> list[Tick]:
        return list(_read_lines(self.path, Tick))

    def __len__(self) -> int:
        return len(self._ticks)

    def __iter__(self) -> Iterator[Tick]:
        return iter(self._ticks)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and self._ticks == list(other)

    @overload
    def __getitem__(self, index: int) -> Tick: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Tick]: ...
    def __getitem__(self, index: Any) -> Any:
        return self._ticks[index]
