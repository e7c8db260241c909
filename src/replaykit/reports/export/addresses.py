"""Addresses from the ranges that are reserved for documentation (RFC 5737 and RFC 3849)."""

from __future__ import annotations

from ipaddress import IPv6Address
from typing import Final

_CLIENT_NETWORKS: Final = ("198.51.100", "203.0.113")
_HOSTS: Final = 254


def client_address(session: int) -> str:
    """Each session has its own. IPv6 takes over where IPv4 runs out."""
    network, host = divmod(session, _HOSTS)
    if network < len(_CLIENT_NETWORKS):
        return f"{_CLIENT_NETWORKS[network]}.{host + 1}"
    return str(IPv6Address("2001:db8:c::") + session)


def server_address(service: int, client: str) -> str:
    if ":" in client:
        return str(IPv6Address("2001:db8:5::1") + service)
    return f"192.0.2.{service % _HOSTS + 1}"
