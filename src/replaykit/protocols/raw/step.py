"""TCP and UDP services, and their steps: messages made of parts, and DNS queries."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from replaykit.protocols.raw import dns
from replaykit.wire.framing import INTEGERS, Framing
from replaykit.workload.model import Action, Field, Located, Service
from replaykit.workload.steps import messages
from replaykit.workload.steps.kind import StepKind, service_keys
from replaykit.workload.steps.messages import MessageExtraction, Span
from replaykit.workload.syntax import shapes, values
from replaykit.workload.syntax.mistakes import Mistake
from replaykit.workload.syntax.nodes import Node
from replaykit.workload.syntax.shapes import About, Choice, Custom, ListOf, Record, Text
from replaykit.workload.template import Template

_PROTOCOLS = ("tcp", "udp")
_PART_KINDS = ("text", "bytes", "hex", "message", *INTEGERS)


@dataclass(frozen=True, kw_only=True)
class TcpService(Service):
    framing: Framing = field(default_factory=Framing)


@dataclass(frozen=True, kw_only=True)
class Part(Located):
    """kind: text, bytes, hex, an integer layout, or message (framed by itself)."""

    kind: str
    value: Template


@dataclass(frozen=True, kw_only=True)
class RawExpect(Located):
    replies: int = 1
    more: bool = False
    framing: Framing | None = None  # None: as the step's.
    timeout: float | None = None
    starts_with_hex: str = ""
    starts_with: Template | None = None
    contains: tuple[Template, ...] = ()


@dataclass(frozen=True, kw_only=True)
class RawAction(Action):
    parts: tuple[Part, ...]
    framing: Framing | None = None  # None: the service's.
    expect: RawExpect
    capture: Mapping[str, MessageExtraction] = field(default_factory=dict)

    def summary(self) -> str:
        shown = " ".join(json.dumps(str(part.value))[1:-1] for part in self.parts)
        return f"send {shown[:80]}" if self.parts else "wait for the server"

    def counts_as(self) -> tuple[str, str]:
        return "messages", ""

    def message_count(self, times: int) -> int:
        return times if self.parts else 0

    def sent(self) -> Iterator[Field]:
        return (Field("send", part.kind, part.value) for part in self.parts)

    def expected(self) -> Iterator[Field]:
        if self.expect.starts_with:
            yield Field("expect", "starts_with", self.expect.starts_with)
        yield from (Field("expect", "contains", value) for value in self.expect.contains)

    def expectations(self) -> list[str]:
        expect = self.expect
        start = [f"starts with bytes {expect.starts_with_hex}"] if expect.starts_with_hex else []
        return [
            {0: "no reply", 1: "a reply"}.get(expect.replies, f"{expect.replies} replies"),
            *start,
            *(f"{f.name.replace('_', ' ')} {json.dumps(str(f.value))}" for f in self.expected()),
        ]

    def caveats(self) -> Iterator[tuple[str, str]]:
        if any(part.kind == "hex" and len(str(part.value)) > 32 for part in self.parts):
            yield (
                "sends raw bytes, which no check can show to be clean",
                "review them yourself",
            )

    def check(self, service: Service, in_timeline: bool) -> None:
        has_frames = self.framing or self.expect.framing
        if service.protocol == "udp" and has_frames:
            raise Mistake("a datagram is one message", self.line, "remove framing:")


@dataclass(frozen=True, kw_only=True)
class DnsExpect(Located):
    rcode: tuple[str, ...] = ("NOERROR",)


@dataclass(frozen=True, kw_only=True)
class DnsAction(Action):
    name: Template
    type: int = 1
    recurse: bool = True
    edns: int = 0
    expect: DnsExpect

    def summary(self) -> str:
        names = {number: name for name, number in dns.TYPES.items()}
        return f"DNS {names.get(self.type, self.type)} {self.name}"

    def counts_as(self) -> tuple[str, str]:
        return "messages", ""

    def sent(self) -> Iterator[Field]:
        yield Field("dns", "domain", self.name)

    def expected(self) -> Iterator[Field]:
        return iter(())

    def expectations(self) -> list[str]:
        return [" or ".join(self.expect.rcode)]


def _read_hex(node: Node) -> Template:
    template = values.read_template(node)
    if template.literal is not None:
        _HEX.read(node)
    return template


def _part(line: int, **given: Template) -> Part:
    ((kind, value),) = given.items()
    return Part(line=line, kind=kind, value=value)


def _raw_action(line: int, parts: tuple[Part, ...], **keys: Any) -> RawAction:
    action = RawAction(line=line, parts=parts, **keys)
    expect = action.expect
    if len({part.kind == "message" for part in parts}) > 1:
        raise Mistake('"message" cannot be mixed with other parts', line, "use one or the other")
    if not expect.replies and (action.capture or len(action.expectations()) > 1):
        raise Mistake("there is no reply to check or capture from", expect.line, "remove replies:")
    return action


def _sixteen_bits(text: str) -> int:
    number = dns.TYPES.get(text.upper()) or int(text if text.isdigit() else -1)
    if not 0 <= number <= 0xFFFF:
        raise ValueError("correct the value")
    return number


_HEX = Text(r"\s*(?:[0-9a-fA-F]{2}\s*)*", 'pairs of hex digits, such as "81 00"')
_FRAMING = Record(
    lambda line, **keys: Framing(**keys),
    {
        "delimiter": Text(r"[\x00-\xff]{1,64}", r'the bytes that end a message, such as "\r\n"'),
        "length_prefix": Choice(*INTEGERS),
        "size": About(shapes.POSITIVE_COUNT, "the bytes in each reply"),
        "max_bytes": shapes.POSITIVE_COUNT,
    },
    at_most_one_of=("delimiter", "length_prefix", "size"),
)
_PART = Record(
    _part,
    dict.fromkeys(_PART_KINDS, values.TEMPLATE) | {"hex": Custom(_read_hex, shapes.TEXT.schema())},
    one_of=_PART_KINDS,
)
_EXPECT = Record(
    RawExpect,
    {
        "replies": About(shapes.COUNT, "the messages to wait for; 1 unless given"),
        "more": About(shapes.FLAG, "more may follow, and is dropped when the next step sends"),
        "framing": About(_FRAMING, "how the reply ends, if not as the message that is sent"),
        "timeout": values.POSITIVE_DURATION,
        "starts_with_hex": _HEX,
        "starts_with": values.TEMPLATE,
        "contains": ListOf(values.TEMPLATE, or_one=True),
    },
)
_SPAN = Record(Span, {"at": shapes.COUNT, "length": shapes.POSITIVE_COUNT}, ("at", "length"))
_ACTION = Record(
    _raw_action,
    {
        "send": About(ListOf(_PART, or_one=True), "the parts of a message; [] only listens"),
        "framing": _FRAMING,
        "expect": About(_EXPECT, "what the reply must be, such as {replies: 1}"),
        "capture": messages.extractions(bytes=_SPAN),
    },
    ("send", "expect"),
    {"send": "parts"},
)
_RCODES = ListOf(Choice(*dns.RCODES, "any", "none"), or_one=True, filled=True)
_DNS_ACTION = Record(
    DnsAction,
    {
        "dns": About(values.TEMPLATE, "the name to look up"),
        "type": Text(wanted="a record type such as AAAA, or its number", convert=_sixteen_bits),
        "recurse": shapes.FLAG,
        "edns": Text(r"[0-9]{1,5}", "the size of the largest answer", _sixteen_bits),
        "expect": About(Record(DnsExpect, {"rcode": _RCODES}), "such as {rcode: NOERROR}"),
    },
    ("dns", "expect"),
    {"dns": "name"},
)
_SERVICES = {
    "tcp": Record(TcpService, {**service_keys("tcp"), "framing": _FRAMING}, ("protocol",)),
    "udp": Record(Service, service_keys("udp"), ("protocol",)),
}

STEP_KINDS = (
    StepKind("send", _ACTION, _PROTOCOLS, _SERVICES),
    StepKind("dns", _DNS_ACTION, _PROTOCOLS),
)
