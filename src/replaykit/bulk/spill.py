"""Private scratch storage, so that an import never holds a capture in memory."""

from __future__ import annotations

import contextlib
import errno
import marshal
import os
import pickle
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import IO, Any, Generic, TypeVar

from replaykit.bulk.packing import dumps
from replaykit.errors import InputError

_PREFIX = "replaykit-spill-"
_WRITTEN_AT_ONCE = 128 << 10
_DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_FIXES: dict[int | None, str] = {
    errno.EMFILE: "raise the limit with ulimit -n, or import fewer files at once",
    errno.ENOMEM: "free some memory, or use --workers 1",
    errno.EAGAIN: "raise the limit on processes with ulimit -u, or use --workers 1",
}
Item = TypeVar("Item")
# An offset and a size in the spill file.
Handle = tuple[int, int]


class Spill:
    """A folder that only its owner can read, and the files opened in it."""

    def __init__(self, folder: Path, closing: contextlib.ExitStack) -> None:
        self.folder, self._closing = folder, closing
        self._blobs = closing.enter_context(tempfile.TemporaryFile(dir=folder))  # noqa: SIM115
        self._size = 0
        self._unwritten = bytearray()

    def put(self, value: object) -> Handle:
        """Store nested builtins; the result is the handle that `get` takes."""
        return self._write(marshal.dumps(value))  # type: ignore[arg-type]

    def get(self, handle: Handle) -> Any:
        return marshal.loads(self.read(handle))

    def put_object(self, value: object) -> Handle:
        """For arrays and instances. Only this import can write to the file that holds them."""
        return self._write(dumps(value))

    def get_object(self, handle: Handle) -> Any:
        return pickle.loads(self.read(handle))

    def _write(self, data: bytes) -> Handle:
        handle = self._size + len(self._unwritten), len(data)
        self._unwritten += data
        if len(self._unwritten) > _WRITTEN_AT_ONCE:
            self._blobs.seek(self._size)
            self._size += self._blobs.write(self._unwritten)
            self._unwritten.clear()
        return handle

    def read(self, handle: Handle) -> bytes:
        start, size = handle
        if start >= self._size:
            return bytes(self._unwritten[start - self._size : start - self._size + size])
        self._blobs.seek(start)
        return self._blobs.read(size)

    def file(self) -> IO[bytes]:
        return self._closing.enter_context(tempfile.TemporaryFile(dir=self.folder))

    def database(self, schema: str) -> sqlite3.Connection:
        descriptor, path = tempfile.mkstemp(dir=self.folder)
        os.close(descriptor)
        connection = self._closing.enter_context(contextlib.closing(sqlite3.connect(path)))
        connection.executescript(f"PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF; {schema}")
        return connection


@contextlib.contextmanager
def spilling() -> Iterator[Spill]:
    """A `Spill` that is deleted afterwards. A failure of the system becomes an InputError."""
    folder = None
    try:
        _clear_abandoned()
        with contextlib.ExitStack() as closing:
            scratch = tempfile.TemporaryDirectory(
                prefix=f"{_PREFIX}{os.getpid()}-", ignore_cleanup_errors=os.name == "nt"
            )
            folder = Path(closing.enter_context(scratch))
            yield Spill(folder, closing)
    except (OSError, sqlite3.OperationalError) as error:
        # An OSError without a reason has a message of its own, which may quote the capture.
        reason = (error.strerror or type(error).__name__) if isinstance(error, OSError) else error
        if isinstance(error, OSError) and not _is_about_storage(error, folder):
            fix = _FIXES.get(error.errno, "correct that, and import again")
            where = os.fsdecode(error.filename) if isinstance(error.filename, str | bytes) else ""
            raise InputError(f"the import was stopped: {reason}", where, fix) from None
        raise InputError(
            f"cannot use temporary files: {reason}",
            str(folder.parent) if folder else os.environ.get("TMPDIR", ""),
            "free some space there, or point TMPDIR at a disk with room for the capture",
        ) from None


def _is_about_storage(error: OSError, folder: Path | None) -> bool:
    """Whether the temporary files failed, and not something else that the import was doing."""
    if error.errno in _FIXES:
        return False
    if folder is None:  # It could not be made.
        return True
    if isinstance(error.filename, str | bytes):
        return Path(os.fsdecode(error.filename)).is_relative_to(folder)
    # A failed write names no file. The outputs report their own, so it was a temporary one.
    return error.errno in _DISK_FULL


def _clear_abandoned() -> None:
    """Remove what a killed import left behind."""
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*-*"):
        import psutil

        owner = folder.name.removeprefix(_PREFIX).partition("-")[0]
        if owner.isdigit() and not psutil.pid_exists(int(owner)):
            shutil.rmtree(folder, ignore_errors=True)


class SpillList(Generic[Item]):
    """Nested builtins, appended and then read in order, any number of times."""

    def __init__(self, spill: Spill, batch_bytes: int = 256 << 10) -> None:
        self._spill, self._batch_bytes = spill, batch_bytes
        self._handles: list[tuple[int, int]] = []
        self._batch: list[Item] = []
        self._weight = 0

    def append(self, item: Item, weight: int = 256) -> None:
        self._batch.append(item)
        self._weight += weight
        if self._weight >= self._batch_bytes:
            self.flush()

    def extend(self, items: list[Item]) -> None:
        if items:
            self._batch += items
            self.flush()

    def flush(self) -> None:
        self._handles.append(self._spill.put(self._batch))
        self._batch, self._weight = [], 0

    def __iter__(self) -> Iterator[Item]:
        return chain(chain.from_iterable(map(self._spill.get, self._handles)), self._batch)


class SpillMap(Generic[Item]):
    """Text to nested builtins. The first entries stay in memory and the rest go to SQLite."""

    def __init__(self, spill: Spill, in_memory: int = 50_000) -> None:
        self._spill, self._room = spill, in_memory
        self._memory: dict[str, Item] = {}
        self._disk: sqlite3.Connection | None = None
        self._filter = bytearray()  # A one-hash Bloom filter, so that most misses need no query.

    def get(self, key: str) -> Item | None:
        found = self._memory.get(key)
        if found is not None or not self._disk or not self._filter[hash(key) % len(self._filter)]:
            return found
        row = self._disk.execute("SELECT item FROM map WHERE key = ?", (_as_blob(key),)).fetchone()
        return marshal.loads(row[0]) if row else None

    def put(self, key: str, item: Item) -> None:
        if len(self._memory) < self._room or key in self._memory:
            self._memory[key] = item
            return
        if not self._disk:
            self._disk = self._spill.database(
                "CREATE TABLE map (key PRIMARY KEY, item) WITHOUT ROWID"
            )
            self._filter = bytearray(4 << 20)
        self._filter[hash(key) % len(self._filter)] = 1
        row = _as_blob(key), marshal.dumps(item)  # type: ignore[arg-type]
        self._disk.execute("INSERT OR REPLACE INTO map VALUES (?, ?)", row)


def _as_blob(key: str) -> bytes:
    """SQLite refuses lone surrogates, which stand for captured bytes that are not UTF-8."""
    return key.encode("utf-8", "surrogateescape")
