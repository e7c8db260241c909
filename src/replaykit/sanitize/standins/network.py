"""E-mail and IP addresses that lead nowhere."""

from __future__ import annotations

import ipaddress
import re

from replaykit.sanitize.standins.keyed_random import KeyedRandom, SecretKey, encode
from replaykit.sanitize.standins.prose import Prose

# Validators refuse `.test` more often, so it is only for addresses too short for these.
_DOMAINS = ("example.com", "example.net", "example.org")
_RESERVED_DOMAIN = re.compile(
    r"(?i)(?:^|[.@])(?:example\.(?:com|net|org)|example|test|invalid|localhost)\Z"
)
_NOT_FOR_MAILBOX = re.compile(r"[^A-Za-z0-9._+-]|^\.|\.(?=\.)|\.\Z")
_SHORTEST_MAILBOX = 3
_LONGEST_LABEL = 63
_BENCHMARK_ATTEMPTS = 4
_WIDEST_PREFIX = 8  # A wider network would reach outside the reserved ranges.
_OCTETS = {1: (1, 9), 2: (10, 99), 3: (100, 254)}
_BENCHMARK_NETWORK = ipaddress.ip_network("198.18.0.0/15")


def email(text: str, rng: KeyedRandom, attempt: int, prose: Prose, key: SecretKey) -> str:
    """The mailbox takes up the difference in length between the two domains."""
    mailbox, _, domain = text.rpartition("@")
    size = len(encode(text)) - 1
    domain_rng = key.rng(f"domain {domain.lower()}")
    new_domain = domain_rng.pick(_DOMAINS)
    label = min(len(domain) - len(new_domain) - 1, _LONGEST_LABEL)
    if label > 0:
        new_domain = f"{prose.word('a' * label, domain_rng)}.{new_domain}"
    elif size - len(new_domain) < _SHORTEST_MAILBOX:
        new_domain = f"{prose.word('a', rng)}.test"
    room = max(size - len(new_domain), 2) + attempt // 8
    outline = _NOT_FOR_MAILBOX.sub("a", mailbox[:room].ljust(room, "a"))
    return f"{prose.rewrite(outline, rng, attempt, names=True)}@{new_domain}"


def is_reserved_email(text: str) -> bool:
    return _RESERVED_DOMAIN.search(text) is not None


def ip(text: str, rng: KeyedRandom, attempt: int) -> str:
    """From 198.18/15 (benchmarks) or, for other lengths and large crowds, 240/4 (reserved)."""
    if "/" in text:
        return _with_prefix(text, rng, attempt)
    if ":" in text:
        return _ipv6(text, rng, attempt)
    if 10 <= len(text) <= 14 and attempt < _BENCHMARK_ATTEMPTS:
        start, octets = f"198.{rng.between(18, 19)}", 2
    else:
        start, octets = str(rng.between(240, 254)), 3
    sizes = _shares(len(text) - len(start) - octets + attempt // 8, octets, 3, rng)
    return ".".join([start, *(str(rng.between(*_OCTETS[size])) for size in sizes)])


def is_unroutable(text: str) -> bool:
    address = ipaddress.ip_interface(text).ip
    return not address.is_global or address in _BENCHMARK_NETWORK


def _with_prefix(text: str, rng: KeyedRandom, attempt: int) -> str:
    """A network stays one, with no host bits. Its prefix grows only when there is no other room."""
    given = ipaddress.ip_interface(text)
    length = min(max(given.network.prefixlen, _WIDEST_PREFIX) + attempt // 32, given.max_prefixlen)
    if given.version == 6:
        start = "2001:db8" if length >= 48 else f"fd{rng.between(0, 255):02x}:0"
        groups = (f"{rng.between(0, 0xFFFF):x}" for _ in range(6))
        address = ":".join([start, *groups])
    else:
        is_roomy = length >= 24 and attempt < _BENCHMARK_ATTEMPTS
        first = ((198, 198), (18, 19)) if is_roomy else ((240, 254), (0, 255))
        address = ".".join(str(rng.between(*span)) for span in (*first, (0, 255), (1, 254)))
    made = ipaddress.ip_interface(f"{address}/{length}")
    return str(made.network if given.ip == given.network.network_address else made)


def _ipv6(text: str, rng: KeyedRandom, attempt: int) -> str:
    room = len(text) - len("2001:db8") + attempt // 4
    if room >= 26:
        start, groups = "2001:db8", 6
    else:
        start, room = "2001:db8:", room - 1
        groups = max(1, (room + 4) // 5)
    sizes = _shares(room - groups, groups, 4, rng)
    made = ":".join([start, *(f"{rng.between(16 ** (n - 1), 16**n - 1):x}" for n in sizes)])
    return made.upper() if text.isupper() else made


def _shares(total: int, parts: int, most: int, rng: KeyedRandom) -> list[int]:
    """Sizes from 1 to `most` whose sum is as near to `total` as can be."""
    sizes = []
    for left in reversed(range(parts)):
        low, high = max(1, total - left * most), min(most, total - left)
        sizes.append(rng.between(low, high) if low <= high else min(low, most))
        total -= sizes[-1]
    return sizes
