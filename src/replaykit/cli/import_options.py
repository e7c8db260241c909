"""The values of `import`'s options, from their text."""

from __future__ import annotations

import os
from pathlib import Path

from replaykit.errors import InputError
from replaykit.importers.times import parse_time, parse_zone

_LEAST_KEY_BYTES = 8
_MAX_KEY_BYTES = 1 << 16


def moment(option: str, text: str | None, timezone: str | None) -> int | None:
    if text is None:
        return None
    if not (stamp := parse_time(text, parse_zone(timezone))):
        raise InputError("this is not a time", option, "write it like 2025-03-04T09:30:00Z")
    return stamp[0]


def share(text: str | None) -> float:
    try:
        value = 1.0 if text is None else float(text.removesuffix("%")) / (100 if "%" in text else 1)
    except ValueError:
        value = 0.0
    if not 0 < value <= 1:
        raise InputError("this is not a share", "--sample", "write it like 10% or 0.1")
    return value


def pairs(option: str, texts: list[str] | None) -> dict[str, str]:
    split = [text.partition("=") for text in texts or ()]
    if not all(name and value for name, _, value in split):
        raise InputError("a value has no name", option, "write it as NAME=VALUE")
    return {name: value for name, _, value in split}


def stand_in_key(key_file: Path | None) -> bytes | None:
    if key_file:
        try:
            with key_file.open("rb") as file:
                key = file.read(_MAX_KEY_BYTES).removeprefix(b"\xef\xbb\xbf").strip()
        except OSError as error:
            raise InputError(
                f"cannot read the key: {error.strerror}", str(key_file), "check the path"
            ) from None
    elif not (key := os.fsencode(os.environ.get("REPLAYKIT_KEY", "")).strip()):
        return None
    if len(key) < _LEAST_KEY_BYTES:
        raise InputError(
            "the key is so short that stand-ins could be reversed by guessing it",
            str(key_file or "REPLAYKIT_KEY"),
            "use a long random one, such as the output of: openssl rand -hex 32",
        )
    return key
