"""Small files: read as people really save them, and written whole or not at all."""

from __future__ import annotations

import codecs
import contextlib
import gzip
import io
import os
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import webencodings

from replaykit.errors import InputError

MAX_TEXT_BYTES = 64 << 20


def read_bytes(path: Path, what: str, limit: int) -> bytes:
    """A file with any gzip layer undone. `what` names its kind."""
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
        if data.startswith(b"\x1f\x8b"):
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(limit + 1)
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or "its gzip data is damaged"
        raise InputError(
            f"cannot read the {what}: {reason}", str(path), "check the path and the file"
        ) from None
    if len(data) > limit:
        raise InputError(
            f"the {what} is larger than {limit >> 20} MiB", str(path), "check that it is a " + what
        )
    return data


def read_text(path: Path, what: str, limit: int = MAX_TEXT_BYTES) -> str:
    """A text file with any gzip layer, byte-order mark and CRLF undone. `what` names its kind."""
    data = read_bytes(path, what, limit)
    try:
        text: str = webencodings.decode(data, "utf-8", "strict")[0]
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"the {what} is not UTF-8 text", f"{path}:{line}", "save it as UTF-8"
        ) from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def saved_like(path: Path, text: str) -> bytes:
    """New content for a text file, with its byte-order mark and its line ends."""
    old = read_bytes(path, "file", MAX_TEXT_BYTES)
    text = text.replace("\n", "\r\n") if b"\r\n" in old else text
    return text.encode("utf-8-sig" if old.startswith(codecs.BOM_UTF8) else "utf-8")


@contextlib.contextmanager
def replacing(path: Path, mode: int = 0o666) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only if the block ends without an error."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(partial, "wb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
        partial.replace(path)
    except OSError as error:
        raise InputError(
            f"cannot write the file: {error.strerror}",
            str(path),
            "check the folder's permissions and free space",
        ) from None
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def write_file(path: Path, content: str | bytes, mode: int = 0o666) -> None:
    with replacing(path, mode) as file:
        file.write(content.encode() if isinstance(content, str) else content)


def schema_path(name: str) -> Path:
    """The JSON Schema `schemas/NAME.schema.json`, from the wheel or from a checkout."""
    package = Path(__file__).parent
    folder = package / "schemas"
    return (folder if folder.is_dir() else package.parents[1] / "schemas") / f"{name}.schema.json"
