"""Bearer tokens: where they come from, and how they are compared."""

from __future__ import annotations

import hashlib
import hmac
import os
import re
from collections.abc import Iterable
from pathlib import Path

from replaykit.errors import InputError
from replaykit.files import read_text

TOKEN_VARIABLE = "REPLAYKIT_RUNNER_TOKEN"
MIN_TOKEN_LENGTH = 16


def read_tokens(file: Path | None) -> list[str]:
    """The lines of `file`, or else the environment's token. Never empty."""
    text = read_text(file, "token file") if file else os.environ.get(TOKEN_VARIABLE, "")
    where = str(file or TOKEN_VARIABLE)
    tokens = [line.strip() for line in text.splitlines() if line.strip()]
    if not tokens:
        raise InputError(
            "there is no token for the runner",
            where,
            f"set {TOKEN_VARIABLE} or pass --token-file; `openssl rand -hex 32` makes a token",
        )
    if not all(re.fullmatch(rf"[!-~]{{{MIN_TOKEN_LENGTH},1024}}", token) for token in tokens):
        raise InputError(
            f"a token must be {MIN_TOKEN_LENGTH} to 1024 ASCII characters, with no spaces",
            where,
            "check that it was copied whole; `openssl rand -hex 32` makes a token",
        )
    return tokens


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="backslashreplace")).digest()


class Tokens:
    """Compares digests, so the time taken tells neither a token's content nor its length."""

    def __init__(self, tokens: Iterable[str]) -> None:
        self._digests = [_digest(token) for token in tokens]

    def accept(self, authorization: str) -> bool:
        scheme, _, token = authorization.partition(" ")
        offered = _digest(token.strip())
        matches = sum(hmac.compare_digest(offered, known) for known in self._digests)
        return matches > 0 and scheme.lower() == "bearer"
