"""The timeline file: gzipped JSON Lines, written fast, checked by digest and read as a stream."""

from __future__ import annotations

import contextlib
import gzip
import hashlib
import itertools
import json
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple, Self

import msgspec
import orjson

from replaykit.errors import InputError
from replaykit.fields.node import Number
from replaykit.workload.model import Timeline, Workload
from replaykit.workload.tables import data_path
from replaykit.workload.timeline.rows import BadRow, Row, RowChecker

TIMELINE_VERSION = 2
MAX_ROW_BYTES = 32 << 20

_CHUNK_BYTES = 1 << 20
# No name, time or operating system, so that the same rows give the same bytes anywhere.
_GZIP_HEADER = b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\xff"
_LAST_BLOCK = b"\x03\x00"  # An empty one, which ends a deflate stream.
_IMPORT_AGAIN = "restore the file that was imported with this workload, or import again"


class Deflated(NamedTuple):
    text: bytes  # Whole rows.
    data: bytes


def deflate(text: bytes) -> Deflated:
    """Rows as blocks that draw on no others, so that any process may compress them."""
    from isal import isal_zlib  # Several times as fast as zlib, and only import needs it.

    # With no dictionary, ISA-L's output now and then depends on where its state lies in memory. No
    # UTF-8 holds this byte, so nothing refers to it, and a reader does not need it.
    compressor = isal_zlib.compressobj(1, wbits=-zlib.MAX_WBITS, zdict=b"\xff" * 8)
    return Deflated(text, compressor.compress(text) + compressor.flush(zlib.Z_SYNC_FLUSH))


class TimelineWriter:
    """Writes the header and rows to an open file. `sha256` is final after `close` or `with`."""

    def __init__(self, file: IO[bytes]) -> None:
        self.rows = 0
        self._file = file
        self._digest = hashlib.sha256()
        self._checksum = self._size = 0
        self._pending = bytearray(encode_row({"replaykit_timeline": TIMELINE_VERSION}) + b"\n")
        file.write(_GZIP_HEADER)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        if error_type is None:
            self.close()

    @property
    def sha256(self) -> str:
        return self._digest.hexdigest()

    def write(self, row: Mapping[str, Any] | bytes) -> None:
        """One row: a dict, or a line of JSON with or without its newline."""
        line = row if isinstance(row, bytes) else encode_row(row)
        self._pending += line if line.endswith(b"\n") else line + b"\n"
        self.rows += 1
        if len(self._pending) >= _CHUNK_BYTES:
            self._flush()

    def write_deflated(self, blocks: Sequence[Deflated], count: int) -> None:
        self._flush()
        for block in blocks:
            self._append(block)
        self.rows += count

    def close(self) -> None:
        self._flush()
        self._file.write(_LAST_BLOCK)
        for number in (self._checksum, self._size % 2**32):
            self._file.write(number.to_bytes(4, "little"))

    def _flush(self) -> None:
        if self._pending:
            self._append(deflate(bytes(self._pending)))
            self._pending.clear()

    def _append(self, rows: Deflated) -> None:
        from isal import isal_zlib

        self._digest.update(rows.text)
        self._checksum = isal_zlib.crc32(rows.text, self._checksum)
        self._size += len(rows.text)
        self._file.write(rows.data)


def encode_row(row: Mapping[str, Any]) -> bytes:
    """A `Number`, or an integer beyond 64 bits, becomes a `{"number": ...}` cell."""
    try:
        return orjson.dumps(row, default=_portable, option=orjson.OPT_PASSTHROUGH_SUBCLASS)
    except TypeError:  # orjson takes neither huge integers nor the surrogates of raw bytes
        return json.dumps(_portable(row), separators=(",", ":")).encode()


def _portable(value: Any) -> Any:
    if isinstance(value, Number) or (isinstance(value, int) and not -(2**63) <= value < 2**64):
        return {"number": str(value)}
    if isinstance(value, Mapping):
        return {key: _portable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_portable(item) for item in value]
    return value


def _locate(workload: Workload) -> tuple[Timeline, Path]:
    if workload.timeline is None:
        raise ValueError("the workload has no timeline")
    return workload.timeline, data_path(workload, workload.timeline.file)


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[IO[bytes] | gzip.GzipFile]:
    try:
        with path.open("rb") as file:
            start = file.peek(64)
            if start.startswith(b"version https://git-lfs"):
                raise InputError(
                    "the timeline is a Git LFS pointer", str(path), "run: git lfs pull"
                )
            yield gzip.GzipFile(fileobj=file) if start.startswith(b"\x1f\x8b") else file
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or "its gzip data is damaged or cut short"
        raise InputError(f"cannot read the timeline: {reason}", str(path), _IMPORT_AGAIN) from None


def _chunks(timeline: Timeline, path: Path) -> Iterator[bytes]:
    """Runs of whole lines. A file that outgrows what the workload declares is refused early."""
    lines, rest = 0, bytearray()
    with _opened(path) as file:
        while data := file.read(_CHUNK_BYTES):
            lines += data.count(b"\n")
            if lines > timeline.rows + 1:
                what = f"the timeline has more than the {timeline.rows:,} rows that are declared"
                raise InputError(what, str(path), _IMPORT_AGAIN)
            if end := data.rfind(b"\n") + 1:
                yield bytes(rest) + data[:end]
                rest.clear()
            rest += data[end:]
            if len(rest) > MAX_ROW_BYTES:
                what = f"a row of the timeline is over {MAX_ROW_BYTES >> 20} MiB"
                raise InputError(what, f"{path}:{lines + 1}", _IMPORT_AGAIN)
    if rest:
        yield bytes(rest)


def verify_timeline(workload: Workload) -> None:
    """Refuse a file that is not the one that was reviewed with this workload."""
    for _ in _verified_chunks(workload):
        pass


def _verified_chunks(workload: Workload) -> Iterator[bytes]:
    """A stale file is refused after its last chunk."""
    timeline, path = _locate(workload)
    digest = hashlib.sha256()
    for chunk in _chunks(timeline, path):
        digest.update(chunk)
        yield chunk
    if digest.hexdigest() != timeline.sha256:
        raise InputError(
            "the timeline is stale: it does not match the workload's sha256",
            str(path),
            f"{_IMPORT_AGAIN}; if you edited it on purpose, write sha256: {digest.hexdigest()}",
        )


def read_rows(
    workload: Workload, keep_session: Callable[[int], bool] | None = None
) -> Iterator[Row]:
    """Checked rows in file order; with `keep_session`, only those of the sessions that it keeps."""
    return _checked_rows(workload, _chunks(*_locate(workload)), keep_session)


def read_verified_rows(workload: Workload) -> Iterator[Row]:
    """`verify_timeline` and `read_rows` in one reading. Act on the rows only after the last."""
    try:
        yield from _checked_rows(workload, _verified_chunks(workload), None)
    except InputError:
        verify_timeline(workload)  # A stale file would explain a bad row.
        raise


def _checked_rows(
    workload: Workload, chunks: Iterator[bytes], keep_session: Callable[[int], bool] | None
) -> Iterator[Row]:
    timeline, path = _locate(workload)
    checker = RowChecker(workload)
    lines = itertools.chain.from_iterable(map(bytes.splitlines, chunks))
    number = 1
    try:
        _check_header(decode_row(next(lines, b"{}")), path)
        for number, line in enumerate(lines, 2):  # noqa: B007
            row = decode_row(line)
            checker.check_order(row)
            if keep_session is None or keep_session(row["session"]):
                checker.check_content(row)
                yield row
    except BadRow as error:
        raise InputError(f"bad timeline row: {error}", f"{path}:{number}", _IMPORT_AGAIN) from None
    if number - 1 != timeline.rows:
        what = f"the timeline has {number - 1:,} rows, but {timeline.rows:,} are declared"
        raise InputError(what, str(path), _IMPORT_AGAIN)


class _SessionOnly(msgspec.Struct, gc=False):
    session: int = -1  # The header has none.


def lines_with_sessions(workload: Workload) -> Iterator[tuple[int, bytes]]:
    """Each row's session and its line of JSON, for a timeline that `read_rows` has passed.

    The digest shows that the rows are the same, but only after the last of them.
    """
    decode = msgspec.json.Decoder(_SessionOnly).decode_lines

    def paired(chunk: bytes) -> Iterator[tuple[int, bytes]]:
        lines = chunk.splitlines()
        try:
            sessions = [row.session for row in decode(chunk)]
        except ValueError:  # msgspec refuses the surrogates of raw bytes.
            try:
                sessions = [decode_row(line).get("session", -1) for line in lines]
            except (BadRow, AttributeError):
                sessions = []  # The file has changed, which its digest will show.
        return zip(sessions, lines, strict=False)

    pairs = itertools.chain.from_iterable(map(paired, _verified_chunks(workload)))
    return itertools.islice(pairs, 1, None)


def decode_row(line: bytes) -> Any:
    try:
        return orjson.loads(line)
    except orjson.JSONDecodeError:
        try:
            return json.loads(line, parse_constant=int)  # int() refuses NaN and Infinity
        except (ValueError, RecursionError):
            raise BadRow("it is not JSON") from None


def _check_header(header: Any, path: Path) -> None:
    version = header.get("replaykit_timeline") if isinstance(header, dict) else None
    if isinstance(version, int) and version > TIMELINE_VERSION:
        what = f"the timeline is in a format newer than version {TIMELINE_VERSION}"
        raise InputError(what, str(path), "upgrade replaykit")
    if version not in range(1, TIMELINE_VERSION + 1):
        raise InputError("this is not a replaykit timeline", str(path), _IMPORT_AGAIN)
