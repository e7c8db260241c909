"""Where traffic goes: only to an address that the user gave, and that the workload allows."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import Final
from urllib.parse import unquote, urlsplit

from replaykit.errors import InputError
from replaykit.protocols.registry import (
    PROTOCOLS,
    Protocol,
    protocol_of_scheme,
    protocol_of_step,
    protocols,
)
from replaykit.workload.captured_hosts import is_among
from replaykit.workload.model import Service, Workload

_NAMED: Final = re.compile(r"([\w.-]+)=(.*)", re.DOTALL)
_HOST: Final = re.compile(r"(?:[\w-]{1,63}\.)*[\w-]{1,63}\.?", re.ASCII)
_AUTHORITY: Final = re.compile(rf"({_HOST.pattern}|\[[0-9a-fA-F:.]+\])(?::[0-9]{{1,5}})?", re.ASCII)
_PATTERN: Final = re.compile(r"(?:([^:/]+)://)?(\[[^\]]*\]|[^:/]*)(?::([^/]*))?(?:/.*)?")


@dataclass(frozen=True)
class Target:
    scheme: str
    host: str  # The connect address; an IPv6 one has no brackets.
    port: int
    path: str = ""  # Without its slash: a database's name or number.
    query: str = field(default="", repr=False)
    username: str = field(default="", repr=False)
    password: str = field(default="", repr=False)
    host_override: str = ""  # --host
    sni_override: str = ""  # --sni

    @property
    def speaks(self) -> Protocol:
        protocol = protocol_of_scheme(self.scheme)
        assert protocol
        return protocol

    @property
    def protocol(self) -> str:
        """That of the services which it can serve."""
        return self.speaks.service_protocol(self.scheme)

    @property
    def default_port(self) -> int | None:
        return self.speaks.schemes[self.scheme].port

    @property
    def tls(self) -> bool:
        return self.speaks.schemes[self.scheme].tls

    @property
    def address(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return host if self.port == self.default_port else f"{host}:{self.port}"

    @property
    def url(self) -> str:
        """Safe to store and print."""
        return f"{self.scheme}://{self.address}"

    @property
    def authority(self) -> str:
        """The name that the target is called by: the Host header."""
        return self.host_override or self.address

    @property
    def hostname(self) -> str:
        return re.sub(r":\d+$", "", self.authority)

    @property
    def server_name(self) -> str:
        return self.sni_override or self.hostname.strip("[]")

    @property
    def origin(self) -> str:
        web = "https" if self.tls else "http"
        return f"{web if self.protocol == 'http' else self.scheme}://{self.authority}"


def parse_target(url: str, option: str = "--target") -> Target:
    """No message quotes the URL, which may hold a password."""
    example = "write it like http://127.0.0.1:8080 or https://staging.example"
    try:
        parts = urlsplit(url.strip())
        host, port = parts.hostname or "", parts.port
        host = host if ":" in host else host.encode("idna").decode()
    except ValueError:
        raise InputError("the URL's host or port is not valid", option, example) from None
    if (protocol := protocol_of_scheme(parts.scheme)) is None:
        known = ", ".join(scheme for each in protocols() for scheme in each.schemes)
        raise InputError(f"the URL must start with one of {known}", option, example)
    port = protocol.schemes[parts.scheme].port if port is None else port
    if not port or not (":" in host or (_HOST.fullmatch(host) and len(host) < 255)):
        raise InputError("the URL needs a host and a port", option, example)
    path = unquote(parts.path.strip("/"))
    if protocol.service_protocol(parts.scheme) == "http" and (
        path or parts.query or "@" in parts.netloc
    ):
        raise InputError(
            "an HTTP target is only a scheme, a host and a port",
            option,
            "paths come from the workload, and credentials from --var",
        )
    login = (unquote(parts.username or ""), unquote(parts.password or ""))
    return Target(parts.scheme, host, port, path, parts.query, *login)


def _split_names(values: Sequence[str], workload: Workload, option: str) -> list[tuple[str, str]]:
    """(service, value), with "" for a bare value."""
    pairs = [(m[1], m[2]) if (m := _NAMED.fullmatch(value)) else ("", value) for value in values]
    for name, _ in pairs:
        if name and name not in workload.services:
            known = ", ".join(workload.services)
            raise InputError(f"the workload has no service {name}", option, f"name one of: {known}")
    return pairs


def _names(values: Sequence[str], workload: Workload, option: str) -> Mapping[str, str]:
    names = dict(_split_names(values, workload, option))
    if not all(_AUTHORITY.fullmatch(name) for name in names.values()):
        raise InputError("this is not a host name", option, "write it like shop.example")
    return names


def resolve_targets(
    workload: Workload,
    urls: Sequence[str],
    hosts: Sequence[str] = (),
    server_names: Sequence[str] = (),
    allow_captured_host: bool = False,
) -> dict[str, Target]:
    """The target of each service, from `URL` and `SERVICE=URL` values."""
    given: dict[tuple[str, str], Target] = {}
    for name, url in _split_names(urls, workload, "--target"):
        target = parse_target(url)
        speaks = target.speaks.name if target.speaks.over_http and not name else target.protocol
        if given.setdefault((name, speaks), target) != target:
            raise InputError(
                f"two {speaks} targets are given for {name or 'the same services'}",
                "--target",
                "write each as SERVICE=URL",
            )
        if name and target.protocol != (protocol := workload.services[name].protocol):
            raise InputError(f"service {name} needs a {protocol}:// target", "--target")
    host_of, sni_of = _names(hosts, workload, "--host"), _names(server_names, workload, "--sni")
    targets = {}
    for name, service in workload.services.items():
        bare = [each for (owner, _), each in given.items() if not owner]
        found = given.get((name, service.protocol)) or _most_fitting(bare, workload, name)
        if found is None:
            raise InputError(
                f"service {name} has no target",
                workload.where(service.line),
                f"add --target {service.protocol}://HOST:PORT, or --target {name}=URL",
            )
        _check_allowed(workload, name, service, found)
        if not allow_captured_host:
            _check_not_captured(workload, found)
        bare_host = host_of.get("", "") if service.protocol == "http" else ""
        targets[name] = replace(
            found,
            host_override=host_of.get(name, bare_host),
            sni_override=sni_of.get(name, sni_of.get("", "")),
        )
    return targets


def _most_fitting(targets: list[Target], workload: Workload, service: str) -> Target | None:
    """Of http://, ws:// and grpc://, a service prefers one whose protocol its steps use."""
    protocol = workload.services[service].protocol
    used = {protocol_of_step(s.key).name for _, s in workload.steps() if s.service == service}
    return min(
        (target for target in targets if target.protocol == protocol),
        key=lambda target: (target.speaks.name not in used, PROTOCOLS.index(target.speaks.name)),
        default=None,
    )


def _matches(target: Target, pattern: str) -> bool:
    """Part by part, so that a star in one cannot swallow another."""
    found = _PATTERN.fullmatch(pattern.lower())
    if not found:
        return False
    scheme, host, port = found.groups()
    any_port = not scheme and port is None
    return (
        fnmatchcase(target.scheme, scheme or "*")
        and fnmatchcase(target.host.rstrip("."), host.strip("[]"))
        and (any_port or fnmatchcase(str(target.port), port or str(target.default_port)))
    )


def _check_allowed(workload: Workload, name: str, service: Service, target: Target) -> None:
    if service.allow is not None and not any(_matches(target, p) for p in service.allow):
        raise InputError(
            f"service {name} does not allow the target {target.url}",
            workload.where(service.line),
            f"use one that matches its allow list ({', '.join(service.allow)}), or extend the list",
        )


def _canonical(host: str) -> str:
    """One spelling for a host; "" for loopback."""
    host = host.strip("[]").rstrip(".")
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return "" if host == "localhost" or host.endswith(".localhost") else host
    address = getattr(address, "ipv4_mapped", None) or address
    return "" if address.is_loopback else str(address)


def _check_not_captured(workload: Workload, target: Target) -> None:
    host = _canonical(target.host)
    for service in workload.services.values():
        captured = _PATTERN.fullmatch((service.captured_from or "").lower())
        is_named = captured and host == _canonical(captured[2])
        if host and (is_named or is_among(host, service.captured_hosts)):
            raise InputError(
                f"the traffic was captured from {target.host}, which may be production",
                workload.where(service.line),
                "point --target at staging, or add --allow-captured-host if you mean it",
            )
