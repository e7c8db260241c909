"""Answering a PostgreSQL server's requests for a password: cleartext, MD5 and SCRAM-SHA-256."""

from __future__ import annotations

import base64
import functools
import hashlib
import hmac
import secrets
import stringprep
import unicodedata
from typing import Final

from replaykit.protocols.postgres.wire import Message
from replaykit.traffic.exchange import to_bytes
from replaykit.wire.errors import ProtocolError

_OK, _CLEARTEXT, _MD5, _SASL, _SASL_CONTINUE, _SASL_FINAL = 0, 3, 5, 10, 11, 12
_SCRAM: Final = b"SCRAM-SHA-256"
_MAX_ITERATIONS: Final = 1_000_000


class LoginError(Exception):
    """The login cannot go on. The message holds no secret."""


class Login:
    def __init__(self, user: str, password: str) -> None:
        self._user, self._password = user, password
        self._nonce = secrets.token_hex(18).encode()
        self._proof_due: bytes | None = None  # The server's SCRAM signature, until it sends it.

    def answer(self, request: bytes) -> bytes:
        """What to send for the payload of an Authentication message; may be nothing."""
        code, data = int.from_bytes(request[:4]), request[4:]
        if code == _SASL_FINAL and data == self._proof_due:
            self._proof_due = None
            return b""
        if code in (_OK, _SASL_FINAL):
            if self._proof_due is not None:
                raise LoginError("a server that does not know the password")
            return b""
        if code not in (_CLEARTEXT, _MD5, _SASL, _SASL_CONTINUE):
            raise LoginError("a request for a login other than by password")
        if not self._password:
            raise LoginError("a request for a password; put one in the target's URL or an input")
        return Message(b"p", self._response(code, data)).encode()

    def _response(self, code: int, data: bytes) -> bytes:
        if code == _CLEARTEXT:
            return to_bytes(self._password) + b"\0"
        if code == _MD5:
            return b"md5%b\0" % _md5(_md5(to_bytes(self._password + self._user)) + data)
        if code == _SASL_CONTINUE:
            return self._proof(data)
        if _SCRAM not in data.split(b"\0"):
            raise LoginError("a request for a login other than SCRAM-SHA-256")
        first = b"n,,n=,r=" + self._nonce
        return b"%b\0%b%b" % (_SCRAM, len(first).to_bytes(4), first)

    def _proof(self, challenge: bytes) -> bytes:
        said = {part[:1]: part[2:] for part in challenge.split(b",")}
        try:
            nonce, salt, iterations = said[b"r"], base64.b64decode(said[b"s"]), int(said[b"i"])
            if not nonce.startswith(self._nonce) or not 0 < iterations <= _MAX_ITERATIONS:
                raise ValueError
        except (KeyError, ValueError):
            raise ProtocolError("a SCRAM challenge is damaged") from None
        key = _salted(self._password, salt, iterations)
        final = b"c=biws,r=" + nonce
        transcript = b"n=,r=%b,%b,%b" % (self._nonce, challenge, final)
        client_key = _mac(key, b"Client Key")
        signature = _mac(hashlib.sha256(client_key).digest(), transcript)
        proof = bytes(a ^ b for a, b in zip(client_key, signature, strict=True))
        self._proof_due = b"v=" + base64.b64encode(_mac(_mac(key, b"Server Key"), transcript))
        return final + b",p=" + base64.b64encode(proof)


def _md5(data: bytes) -> bytes:
    return hashlib.md5(data, usedforsecurity=False).hexdigest().encode()


def _mac(key: bytes, data: bytes) -> bytes:
    return hmac.digest(key, data, "sha256")


@functools.lru_cache(maxsize=1024)
def _salted(password: str, salt: bytes, iterations: int) -> bytes:
    """SCRAM's salted password. It is cached, since it blocks the event loop for milliseconds."""
    kept = (c for c in password if not stringprep.in_table_b1(c))
    spaced = "".join(" " if stringprep.in_table_c12(c) else c for c in kept)
    prepared = unicodedata.normalize("NFKC", spaced)
    # The server takes a password that SASLprep refuses as it is.
    usable = prepared if prepared.isprintable() else password
    return hashlib.pbkdf2_hmac("sha256", to_bytes(usable), salt, iterations)
