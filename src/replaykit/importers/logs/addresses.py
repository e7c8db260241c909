"""The end user's address, out of ports, brackets and lists of proxies."""

from __future__ import annotations

import functools
import ipaddress
import re

_SEPARATOR = re.compile(r'[\s,"]+')
_WITH_PORT = re.compile(r"\[(.+)\](?::\d+)?|([^:]+):\d+")
_INTERNAL = re.compile(
    r"10\.|127\.|192\.168\.|169\.254\.|172\.(?:1[6-9]|2\d|3[01])\.|::1$|f[cd]\w\w:|fe80:"
)
_MAX_HOPS = 32


def without_port(address: str) -> str:
    match = _WITH_PORT.fullmatch(address)
    return match[1] or match[2] if match else address


def is_address(text: str) -> bool:
    try:
        ipaddress.ip_address(text)
    except ValueError:
        return False
    return True


@functools.lru_cache(maxsize=1 << 15)
def end_user(hops: str) -> str:
    """The first public address among the hops, or else the first. The user's hop comes first."""
    if hops.replace(".", "").isdigit():  # Most often it is one IPv4 address.
        return hops
    words = _SEPARATOR.split(hops.lower(), _MAX_HOPS)[:_MAX_HOPS]
    names = [_bare(word) for word in words if word not in ("", "-", "unknown", "unix:")]
    if len(names) < 2:
        return "".join(names)
    addresses = list(filter(is_address, names))
    public = [address for address in addresses if not _INTERNAL.match(address)]
    return (public or addresses or names[-1:])[0]


def _bare(word: str) -> str:
    word = without_port(word)
    if word.count(":") > 2 and not is_address(word):
        word = word.rpartition(":")[0]  # IPv6 with a port and no brackets.
    return word.removeprefix("::ffff:") if "." in word else word
