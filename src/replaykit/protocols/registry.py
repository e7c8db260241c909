"""The list of protocols, and what each one declares about itself.

This is the only module of `protocols/` that the core imports. Look-ups go down the list and stop
at the first match, so a run that has only HTTP imports no other protocol.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Final, Literal, NamedTuple

# Folders of this package. Where two readers recognise a connection, the earlier one has it.
PROTOCOLS: Final = (
    "http",
    "websocket",
    "grpc",
    "redis",
    "postgres",
    "raw",
)

Part = Literal["reader", "compiler", "step", "driver"]
# In YAML: a line for each field; long text as a block; or a list that stays on one line.
Layout = Literal["fields", "text", "one_line"]


class Scheme(NamedTuple):
    """How a target's URL begins."""

    port: int | None = None  # The default; with None, the URL must give one.
    tls: bool = False


@dataclass(frozen=True)
class Protocol:
    """What the core knows of a protocol without loading its code. Each default is the safe one."""

    package: str  # The folder's `__name__`.
    schemes: Mapping[str, Scheme]
    step_keys: tuple[str, ...]  # The keys that mark a workload's step as one of its own.
    # What its exchanges and services are called, if not by the folder's name.
    transports: tuple[str, ...] = ()
    over_http: bool = False  # An HTTP request carries or opens it, and its services are `http`.
    # A value may be kept when five people send it. A pool spreads one customer's values over its
    # connections, so all of them count as one person unless this is set.
    connections_are_people: bool = False
    # A token in a message logs the caller in, and becomes an input. Otherwise it is stored data.
    tokens_authenticate: bool = False
    # How the addresses of a data store's fields begin. Such a field is judged by its own name,
    # and not by its route or by the fields around it.
    store_fields: tuple[str, ...] = ()
    # How the addresses of fields begin whose keys a program chose, such as a Redis key's prefix.
    # Many distinct keys there do not suggest that the keys are people's names.
    program_key_fields: tuple[str, ...] = ()
    # A regular expression for origins of name look-ups, which are left out if the capture also has
    # HTTP.
    lookup_origins: str = ""
    target_example: str = ""  # For advice, if NAME://HOST:PORT is not enough.
    layout: Mapping[str, Layout] = field(default_factory=dict)  # By the keys of its steps.

    @property
    def name(self) -> str:
        return self.package.rpartition(".")[2]

    @property
    def names(self) -> tuple[str, ...]:
        return self.transports or (self.name,)

    def service_protocol(self, name_or_scheme: str) -> str:
        """The `protocol` of the service that takes such an exchange, or such a target."""
        if self.over_http:
            return "http"
        return name_or_scheme if name_or_scheme in self.names else self.names[0]

    def has(self, part: Part) -> bool:
        return find_spec(f"{self.package}.{part}") is not None

    def load(self, part: Part) -> ModuleType:
        return import_module(f"{self.package}.{part}")


def protocols() -> Iterator[Protocol]:
    """Each is imported only when the caller gets that far."""
    return map(_declared_in, PROTOCOLS)


@cache
def _declared_in(folder: str) -> Protocol:
    protocol: Protocol = import_module(f"{__package__}.{folder}").PROTOCOL
    return protocol


@cache
def protocol_named(name: str) -> Protocol:
    """By the `protocol` of an exchange or of a loaded service."""
    return next(each for each in protocols() if name in each.names)


def protocol_of_scheme(scheme: str) -> Protocol | None:
    return next((each for each in protocols() if scheme in each.schemes), None)


@cache
def protocol_of_step(key: str) -> Protocol:
    """By the `key` of a loaded step."""
    return next(each for each in protocols() if key in each.step_keys)


def service_protocols() -> Iterator[str]:
    return (name for each in protocols() if not each.over_http for name in each.names)


@cache
def step_keys() -> tuple[str, ...]:
    return tuple(key for each in protocols() for key in each.step_keys)


@cache
def carried_by_http() -> tuple[str, ...]:
    return tuple(each.name for each in protocols() if each.over_http)


@cache
def store_fields() -> tuple[str, ...]:
    return tuple(start for each in protocols() for start in each.store_fields)


@cache
def program_key_fields() -> tuple[str, ...]:
    return tuple(start for each in protocols() for start in each.program_key_fields)


@cache
def keys_laid_out_as(layout: Layout) -> frozenset[str]:
    return frozenset(key for each in protocols() for key, it in each.layout.items() if it == layout)
