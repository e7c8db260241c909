"""Where traffic goes: only to an address that the user gave, and that the workload allows."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import Final, NamedTuple
from urllib.parse import unquote, urlsplit

from replaykit.errors import InputError
from replaykit.protocols.grpc.step import GrpcAction
from replaykit.workload.captured_hosts import is_among
from replaykit.workload.model import Service, Workload
from replaykit.workload.steps.http import HttpAction


class Scheme(NamedTuple):
    protocol: str  # Of the services that it can serve.
    port: int | None
    tls: bool = False


SCHEMES: Final = {
    "http": Scheme("http", 80),
    "https": Scheme("http", 443, tls=True),
    "ws": Scheme("http", 80),
    "wss": Scheme("http", 443, tls=True),
    "grpc": Scheme("http", 80),
    "grpcs": Scheme("http", 443, tls=True),
    "redis": Scheme("redis", 6379),
    "rediss": Scheme("redis", 6379, tls=True),
    "postgres": Scheme("postgres", 5432),
    "postgresql": Scheme("postgres", 5432),
    "tcp": Scheme("tcp", None),
    "udp": Scheme("udp", None),
}

_WEB_KINDS: Final = {"ws": "ws", "wss": "ws", "grpc": "grpc", "grpcs": "grpc"}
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
    def protocol(self) -> str:
        return SCHEMES[self.scheme].protocol

    @property
    def tls(self) -> bool:
        return SCHEMES[self.scheme].tls

    @property
    def address(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return host if self.port == SCHEMES[self.scheme].port else f"{host}:{self.port}"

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
    if parts.scheme not in SCHEMES:
        raise InputError(f"the URL must start with one of {', '.join(SCHEMES)}", option, example)
    scheme = SCHEMES[parts.scheme]
    port = scheme.port if port is None else port
    if not port or not (":" in host or (_HOST.fullmatch(host) and len(host) < 255)):
        raise InputError("the URL needs a host and a port", option, example)
    path = unquote(parts.path.strip("/"))
    if scheme.protocol == "http" and (path or parts.query or "@" in parts.netloc):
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
        speaks = target.protocol if name else _WEB_KINDS.get(target.scheme, target.protocol)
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
        bare = (given[key] for kind in _kinds(workload, name) if (key := ("", kind)) in given)
        found = given.get((name, service.protocol)) or next(bare, None)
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


def _kinds(workload: Workload, service: str) -> list[str]:
    """The bare targets that can serve a service, the most fitting first."""
    if (protocol := workload.services[service].protocol) != "http":
        return [protocol]
    actions = {type(step.action) for _, step in workload.steps() if step.service == service}
    if HttpAction in actions:
        return ["http", "ws", "grpc"]
    return ["grpc", "http", "ws"] if GrpcAction in actions else ["ws", "http", "grpc"]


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
        and (any_port or fnmatchcase(str(target.port), port or str(SCHEMES[target.scheme].port)))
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
