"""A run's files: kept within their limit, and then flushed to disk and digested."""

from __future__ import annotations

import contextlib
import hashlib
import os
from pathlib import Path

from replaykit.service.runs import ARTIFACT_NAME, Artifact


def folder_bytes(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(FileNotFoundError):
                total += os.lstat(os.path.join(parent, name)).st_size
    return total


def _files(folder: Path) -> list[Path]:
    return [
        path
        for path in sorted(folder.glob("*"))
        if ARTIFACT_NAME.fullmatch(path.name) and path.is_file() and not path.is_symlink()
    ]


def trim(folder: Path, max_bytes: int) -> list[str]:
    """Remove the largest files until the folder fits, and name them."""
    files = sorted(_files(folder), key=lambda path: path.stat().st_size)
    removed = []
    while files and folder_bytes(folder) > max_bytes:
        largest = files.pop()
        largest.unlink()
        removed.append(largest.name)
    return removed


def seal(folder: Path) -> list[Artifact]:
    """Flush the files to disk and take their digests, before the database lists them."""
    artifacts = []
    for path in _files(folder):
        with path.open("rb") as file:
            os.fsync(file.fileno())
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        artifacts.append(Artifact(path.name, path.stat().st_size, digest))
    if artifacts:
        _flush_names(folder)
        _flush_names(folder.parent)
    return artifacts


def _flush_names(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
