"""Key schedules and record decryption for TLS 1.2 and 1.3."""

from __future__ import annotations

import hashlib
import hmac
from abc import ABC, abstractmethod
from typing import NamedTuple

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers import Cipher, aead, algorithms, modes

_AES_BLOCK = 16


class Suite(NamedTuple):
    mode: str
    key_size: int
    digest: str  # Of the key schedule, or for CBC of the record's MAC.


_SUITE_CODES = {
    Suite("gcm", 16, "sha256"): (0x1301, 0x9C, 0x9E, 0xA2, 0xA8, 0xC02B, 0xC02D, 0xC02F, 0xC031),
    Suite("gcm", 32, "sha384"): (0x1302, 0x9D, 0x9F, 0xA3, 0xA9, 0xC02C, 0xC02E, 0xC030, 0xC032),
    Suite("chacha", 32, "sha256"): (0x1303, 0xCCA8, 0xCCA9, 0xCCAA, 0xCCAB, 0xCCAC),
    Suite("ccm", 16, "sha256"): (0x1304, 0xC09C, 0xC09E, 0xC0AC),
    Suite("ccm", 32, "sha256"): (0xC09D, 0xC09F, 0xC0AD),
    Suite("ccm8", 16, "sha256"): (0x1305, 0xC0A0, 0xC0A2, 0xC0AE),
    Suite("ccm8", 32, "sha256"): (0xC0A1, 0xC0A3, 0xC0AF),
    Suite("cbc", 16, "sha1"): (0x2F, 0x32, 0x33, 0xC004, 0xC009, 0xC00E, 0xC013),
    Suite("cbc", 32, "sha1"): (0x35, 0x38, 0x39, 0xC005, 0xC00A, 0xC00F, 0xC014),
    Suite("cbc", 16, "sha256"): (0x3C, 0x40, 0x67, 0xC023, 0xC025, 0xC027, 0xC029),
    Suite("cbc", 32, "sha256"): (0x3D, 0x6A, 0x6B),
    Suite("cbc", 32, "sha384"): (0xC024, 0xC026, 0xC028, 0xC02A),
}
SUITES = {code: suite for suite, codes in _SUITE_CODES.items() for code in codes}

# A record's content type and its plain text.
Opened = tuple[int, bytes]


class RecordCipher(ABC):
    """One direction's keys."""

    sequence = 0

    def open(self, record: bytes, lost: int = 0) -> Opened | None:
        """Decrypt a record that follows at most `lost` unseen ones; None if the keys do not fit."""
        for sequence in range(self.sequence, self.sequence + lost + 1):
            try:
                opened = self._open(record, sequence)
            except (InvalidTag, ValueError):
                continue
            self.sequence = sequence + 1
            return opened
        return None

    @abstractmethod
    def _open(self, record: bytes, sequence: int) -> Opened: ...


class Tls13Cipher(RecordCipher):
    def __init__(self, suite: Suite, secret: bytes) -> None:
        self._suite, self._secret = suite, secret
        self._aead = _aead(suite, self._expand(b"key", suite.key_size))
        self._iv = self._expand(b"iv", 12)

    def updated(self) -> Tls13Cipher:
        """The keys that follow a KeyUpdate."""
        return Tls13Cipher(self._suite, self._expand(b"traffic upd", len(self._secret)))

    def _expand(self, label: bytes, size: int) -> bytes:
        # HKDF-Expand-Label, for sizes that one block of the hash covers.
        info = size.to_bytes(2) + bytes([6 + len(label)]) + b"tls13 " + label + b"\0"
        return hmac.digest(self._secret, info + b"\x01", self._suite.digest)[:size]

    def _open(self, record: bytes, sequence: int) -> Opened:
        plain = self._aead.decrypt(_nonce(self._iv, sequence), record[5:], record[:5]).rstrip(b"\0")
        if not plain:
            raise InvalidTag
        return plain[-1], plain[:-1]


class _Tls12Aead(RecordCipher):
    def __init__(self, suite: Suite, key: bytes, iv: bytes) -> None:
        self._aead, self._iv = _aead(suite, key), iv
        self._tag_size = 8 if suite.mode == "ccm8" else 16

    def _open(self, record: bytes, sequence: int) -> Opened:
        if len(self._iv) == 12:
            nonce, sealed = _nonce(self._iv, sequence), record[5:]
        else:
            nonce, sealed = self._iv + record[5:13], record[13:]
        header = _signed_header(record, sequence, max(0, len(sealed) - self._tag_size))
        return record[0], self._aead.decrypt(nonce, sealed, header)


class _Tls12Cbc(RecordCipher):
    def __init__(self, suite: Suite, key: bytes, mac_key: bytes, mac_outside: bool) -> None:
        self._digest, self._mac_key, self._mac_outside = suite.digest, mac_key, mac_outside
        self._aes = algorithms.AES(key)

    def _open(self, record: bytes, sequence: int) -> Opened:
        if self._mac_outside:
            return record[0], self._decrypt(self._verified(record[5:], record, sequence))
        return record[0], self._verified(self._decrypt(record[5:]), record, sequence)

    def _decrypt(self, sealed: bytes) -> bytes:
        decryptor = Cipher(self._aes, modes.CBC(sealed[:_AES_BLOCK])).decryptor()
        padded = decryptor.update(sealed[_AES_BLOCK:]) + decryptor.finalize()
        return padded[: -1 - int.from_bytes(padded[-1:])]

    def _verified(self, signed: bytes, record: bytes, sequence: int) -> bytes:
        data, mac = signed[: -len(self._mac_key)], signed[-len(self._mac_key) :]
        header = _signed_header(record, sequence, len(data))
        if hmac.digest(self._mac_key, header + data, self._digest) != mac:
            raise InvalidTag
        return data


def tls12_cipher(
    suite: Suite, master: bytes, randoms: bytes, from_client: bool, encrypt_then_mac: bool
) -> RecordCipher:
    """`randoms` is the server's random followed by the client's."""
    mac_size = hashlib.new(suite.digest).digest_size if suite.mode == "cbc" else 0
    sizes = mac_size, suite.key_size, 12 if suite.mode == "chacha" else 4
    digest = "sha384" if suite.digest == "sha384" else "sha256"
    block = _prf(digest, master, b"key expansion" + randoms, 2 * sum(sizes))
    parts = []
    for size in sizes:
        parts.append(block[:size] if from_client else block[size : 2 * size])
        block = block[2 * size :]
    mac_key, key, iv = parts
    if suite.mode == "cbc":
        return _Tls12Cbc(suite, key, mac_key, encrypt_then_mac)
    return _Tls12Aead(suite, key, iv)


def _prf(digest: str, secret: bytes, seed: bytes, size: int) -> bytes:
    output, chain = b"", seed
    while len(output) < size:
        chain = hmac.digest(secret, chain, digest)
        output += hmac.digest(secret, chain + seed, digest)
    return output


def _aead(suite: Suite, key: bytes) -> aead.AESGCM | aead.AESCCM | aead.ChaCha20Poly1305:
    if suite.mode == "gcm":
        return aead.AESGCM(key)
    if suite.mode == "chacha":
        return aead.ChaCha20Poly1305(key)
    return aead.AESCCM(key, 8 if suite.mode == "ccm8" else 16)


def _nonce(iv: bytes, sequence: int) -> bytes:
    return (int.from_bytes(iv) ^ sequence).to_bytes(len(iv))


def _signed_header(record: bytes, sequence: int, size: int) -> bytes:
    return sequence.to_bytes(8) + record[:3] + size.to_bytes(2)
