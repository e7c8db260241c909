"""TCP turns and UDP datagrams as steps: DNS by its fields, text by its words, the rest filler."""

from __future__ import annotations

import json
import re
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, Final

from replaykit.compiler.draft import Document, Slot, Tree
from replaykit.compiler.index.routes import Route
from replaykit.compiler.messages import MARK, SETTINGS, MessageCompiler, Shaped, value_part
from replaykit.detect.names import Role, field_role
from replaykit.detect.people import points_at_people
from replaykit.detect.values import holds_vetoed
from replaykit.detect.words import is_vocabulary
from replaykit.fields.http import Part
from replaykit.fields.node import UNREADABLE, Form, Node, Value
from replaykit.protocols.raw import dns
from replaykit.traffic.exchange import Exchange, to_bytes, to_text
from replaykit.traffic.stats import ImportStats
from replaykit.wire.errors import ProtocolError
from replaykit.wire.framing import Framing
from replaykit.workload.template import parse_template

_PREFIXES: Final = [Framing(length_prefix=kind) for kind in ("u32be", "u16be", "u32le", "u16le")]
_DELIMITERS: Final = [Framing(delimiter=end) for end in ("\r\n", "\n", "\0")]
_MAX_MESSAGES: Final = 16  # In one turn. More are sent as one text, or as one run of filler.
_SUCCESS_REPLY: Final = re.compile(rb"(?:\+?OK|\+?PONG|STORED)\b")
_VERB: Final = re.compile(r"([A-Za-z][A-Za-z_-]{1,19})(?: +|\Z)")
# Words that stand together are one value, since a sentence says more than any of its words.
_ARGUMENT: Final = re.compile(r"[^\W\d_]+(?: +[^\W\d_]+)*(?!\S)|\S+")
_MAX_ARGUMENTS: Final = 6
# A line of StatsD: the name, the number, and any tags.
_METRIC: Final = re.compile(
    r"([\w.-]+):([-+]?[\d.]+)\|(?:c|g|ms|h|d)(?:\|@[\d.]{1,8})?(?:\|#(.*))?"
)
_TAG: Final = re.compile(r"([^,:]*):?([^,]*)")
_PRIVATE: Final = (Role.PASSWORD, Role.CREDENTIAL, Role.PERSONAL, Role.SENSITIVE, Role.USERNAME)
# The end of a DNS name that is kept.
_ZONE: Final = re.compile(
    r"(?i)(?:^|\.)(?:(?:in-addr|ip6)\.arpa|(?:svc\.)?cluster\.local|[a-z]{2,3}|test|example|local"
    r"|internal|localhost|invalid|info|arpa)\Z"
)
_SERVICE_LABELS: Final = re.compile(r"(?:_[a-z-]{1,15}\.)*")
_FILLER: Final = (
    "Bytes that could not be read became filler of the same size, which a real server may refuse. "
    "If they hold nothing private, keep the field {}.bytes in a --policy."
)


class RawCompiler(MessageCompiler):
    def prepare(self, exchange: Exchange, stats: ImportStats) -> Iterator[Exchange]:
        protocol = exchange.protocol
        skipped = 2 if protocol == "tcp" else 0  # The length before a DNS message.
        if query := dns.decode_query(exchange.body[skipped:]):
            yield _lookup(query, exchange.reply_body[skipped:]).stored_in(exchange, reads=True)
            return
        framing, messages = _framed(protocol, exchange.body)
        reply_framing, replies = _framed(protocol, exchange.reply_body, framing)
        awaited = replies[: max(len(messages), 1)]
        values = [_value(protocol, message) for message in messages]
        if any(section.startswith("bytes") for section, _, _ in values):
            stats.warn(_FILLER.format(protocol))
        kinds = ["bytes" if section.startswith("bytes") else "text" for section, _, _ in values]
        shape: Document = {
            "send": [{kind if len(kinds) == 1 else "message": MARK} for kind in kinds]
        }
        expect: Document = {"replies": len(awaited)}
        if framing != Framing():
            shape[SETTINGS] = {"framing": _written(framing)}
        if replies and reply_framing != framing:
            expect["framing"] = _written(reply_framing)
        if len(replies) > len(awaited):
            expect["more"] = True
        if awaited and (success := _SUCCESS_REPLY.match(awaited[0])):
            expect["starts_with"] = success[0].decode()
        reply = reply_framing.delimiter.encode().join(awaited)
        verb = _verb_of(to_text(messages[0][:40])) if messages else "listen"
        shaped = Shaped(verb or "send", "", json.dumps(shape | {"expect": expect}), values)
        is_searchable = _is_text(reply) and not reply.lstrip().startswith(b"<")
        yield shaped.stored_in(exchange, False, reply if is_searchable else b"")

    def opened(self, kind: str, node: Node) -> list[Node]:
        if kind == "words":
            lines = re.finditer(r"[^\r\n]+", node.text)
            is_document = node.text.lstrip()[:1] in ("{", "[", "<") and node.text.count("\n{") == 0
            return [node] if is_document else [n for line in lines for n in _words(node, line)]
        return _labels(node) if kind == "name" else [node]

    def tree(self, kind: str, original: str, value: Value) -> Tree:
        return value

    def action(
        self, route: Route, variant: Hashable, fields: Sequence[tuple[Slot, Any]]
    ) -> Document:
        action = super().action(route, variant, fields)
        for part in action.get("send", ()):
            if "bytes" in part and (kept := parse_template(part["bytes"]).literal):
                part.clear()
                part["hex"] = to_bytes(kept).hex(" ")
        return action

    def name_words(self, action: Document, route: Route, variant: Hashable) -> list[str]:
        return [route.method, *filter(None, route.segments)]

    def finish_service(self, service: Document, steps: list[Document]) -> None:
        sending = [step for step in steps if step.get("send")]
        framing = sending[0].get("framing") if sending else None
        if framing and all(step.get("framing") == framing for step in sending):
            service["framing"] = framing
            for step in steps:
                step.pop("framing", None)
                if step.get("send") == []:
                    step["expect"] = {"framing": {}} | step["expect"]
                if step["expect"].get("framing") == framing:
                    step["expect"] = {k: v for k, v in step["expect"].items() if k != "framing"}


def _framed(
    protocol: str, data: bytes, likely: Framing | None = None
) -> tuple[Framing, list[bytes]]:
    """The first framing that cuts the bytes into whole messages."""
    guesses = [*([likely] if likely else []), *_PREFIXES, *_DELIMITERS]
    for framing in guesses if data and protocol == "tcp" else ():
        if framing != Framing() and (messages := _cut(data, framing)):
            if not framing.delimiter:
                return framing, messages
            if all(map(_is_text, messages)):
                is_long = len(messages) > _MAX_MESSAGES and not likely
                return framing, [data[: -len(framing.delimiter)]] if is_long else messages
    return Framing(), [data] * bool(data)


def _value(protocol: str, message: bytes) -> Part:
    kind = "words" if _is_text(message) else "bytes"
    address = f"{protocol}.{'text' if kind == 'words' else kind}"
    return value_part(kind, address, "", to_text(message))


def _is_text(data: bytes) -> bool:
    return not UNREADABLE.search(to_text(data))


def _cut(data: bytes, framing: Framing) -> list[bytes]:
    buffer, messages = bytearray(data), []
    try:
        while (message := framing.take(buffer)) is not None:
            if not (message or framing.delimiter):
                return []
            messages.append(message)
    except ProtocolError:
        return []
    return [] if buffer else messages


def _written(framing: Framing) -> Document:
    keys = {"delimiter": framing.delimiter, "length_prefix": framing.length_prefix}
    return {key: value for key, value in keys.items() if value}


def _verb_of(line: str) -> str:
    """A line's first word in upper case, if it is a command that may name a step; else ""."""
    word = found[1] if (found := _VERB.match(line)) else ""
    is_command = (word.isupper() or word.islower()) and is_vocabulary(word)
    return word.upper() if is_command and field_role(word) is not Role.SENSITIVE else ""


def _words(message: Node, line: re.Match[str]) -> list[Node]:
    """The values in one line: a metric's parts, a verb with its arguments, or the whole line."""

    def node(start: int, end: int, name: str, form: Form = Form.TEXT) -> Node:
        suffix = ".<key>" if form is Form.KEY else ""
        inner = message.inner(message.text[start:end], start, end, suffix=suffix)
        inner.name, inner.form = name, form
        return inner

    text, (start, end) = message.text, line.span()
    if metric := _METRIC.fullmatch(text, start, end):
        words = re.compile(r"[^.]+").finditer(text, *metric.span(1))
        pairs = _TAG.finditer(text, *metric.span(3)) if metric[3] else ()
        tags = [node(*tag.span(n), tag[1] * (n - 1)) for tag in pairs for n in (1, 2) if tag[n]]
        names: list[Node] = []
        for word in words:  # A program names its metrics, but `users.kim.logins` names a person.
            before = names[-1].text if names else ""
            is_a_name = word[0].isidentifier() and not points_at_people(before)
            names.append(
                node(*word.span(), "", Form.KEY) if is_a_name else node(*word.span(), before)
            )
        return [*names, node(*metric.span(2), "count"), *tags]
    verb = _VERB.match(text, start, end)
    if not verb or not (verb[1].isupper() or _verb_of(verb[1])):
        return [node(start, end, "")]
    arguments = [*_ARGUMENT.finditer(text, verb.end(), end)]
    is_one_value = (
        len(arguments) > _MAX_ARGUMENTS
        or text[verb.end() : verb.end() + 1] in ("{", "[")
        or field_role(verb[1]) in _PRIVATE
        or _spans_a_secret(text[verb.end() : end])
        or (verb[1].islower() and line[0].replace(" ", "").isalpha() and len(line[0].split()) > 2)
    )
    if is_one_value and verb[1].islower() and line[0].replace(" ", "").isalpha():
        return [node(start, end, verb[1])]
    spans = [(verb.end(), end)] if is_one_value and arguments else [a.span() for a in arguments]
    return [node(*verb.span(1), "", Form.KEY), *(node(*span, verb[1].lower()) for span in spans)]


def _spans_a_secret(text: str) -> bool:
    """Whether a phone or card number may be written across several words."""
    return holds_vetoed(" ".join(word for word in text.split() if not holds_vetoed(word)))


def _lookup(query: dns.Query, answer: bytes) -> Shaped:
    kind = next((name for name, number in dns.TYPES.items() if number == query.type), query.type)
    options = {"recurse": False} if not query.recurse else {}
    # Whether a stand-in's name exists is up to the target.
    accepted: list[str] | str = ["NOERROR", "NXDOMAIN"] if answer else "none"
    if len(answer) >= 12 and answer[2] & 0x80 and dns.rcode(answer) not in ("SERVFAIL", *accepted):
        accepted = "any"
    shape = {"dns": MARK, "type": kind, **options, **({"edns": query.edns} if query.edns else {})}
    text = json.dumps(shape | {"expect": {"rcode": accepted}})
    return Shaped("LOOKUP", str(kind), text, [value_part("name", "dns.name", "", query.name)])


def _labels(name: Node) -> list[Node]:
    """The values in a DNS name: all its labels but `_service` ones and the top-level zone."""
    zone, service = _ZONE.search(name.text), _SERVICE_LABELS.match(name.text)
    start, end = service.end() if service else 0, zone.start() if zone else len(name.text)
    if zone and zone[0].lower().endswith(".arpa") and start < end:
        address = name.inner(name.text[start:end], start, end)
        address.name = "ip_address"
        return [address]
    labels = re.compile(r"[^.]+").finditer(name.text, start, end)
    return [name.inner(found[0], *found.span()) for found in labels]


COMPILER = RawCompiler
