"""TLS secrets in the SSLKEYLOGFILE format."""

from __future__ import annotations

import re
from pathlib import Path

from replaykit.errors import InputError
from replaykit.files import read_text

MAX_KEY_LOG = 256 << 20
_LINE = re.compile(
    r"\b([A-Z_0]{1,40})[ \t]+([0-9A-F]{64})[ \t]+((?:[0-9A-F]{2}){32,64})\b", re.I | re.ASCII
)


class KeyLog:
    def __init__(self) -> None:
        self._secrets: dict[bytes, bytes] = {}
        # TLS 1.2 master secrets by session id or ticket, for logs that skip resumed sessions.
        self.sessions: dict[bytes, bytes] = {}

    def __bool__(self) -> bool:
        return bool(self._secrets)

    def load(self, path: Path) -> None:
        self.add(read_text(path, "TLS key log", MAX_KEY_LOG))
        if not self:
            raise InputError(
                "the TLS key log holds no secrets",
                str(path),
                "give the file that SSLKEYLOGFILE named during the capture; "
                "a private key or a certificate will not do",
            )

    def add(self, text: str) -> None:
        for line in _LINE.finditer(text):
            self._secrets[line[1].upper().encode() + bytes.fromhex(line[2])] = bytes.fromhex(
                line[3]
            )

    def secret(self, label: str, client_random: bytes) -> bytes | None:
        return self._secrets.get(label.encode() + client_random)
