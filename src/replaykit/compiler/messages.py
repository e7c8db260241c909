"""The compiler for a protocol whose messages are a fixed shape with values in them.

A compiler's `prepare` reads each message once and stores it, as a `Shaped`, in the exchange.
Messages of one shape share a timeline step, so the YAML grows only with distinct shapes.
"""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import lru_cache
from typing import Any, Final, NamedTuple

from replaykit.compiler.apply.rewriter import Rewriter
from replaykit.compiler.draft import Document, Draft, Item, RecordedOutcome, Slot, Tree, slot_named
from replaykit.compiler.index.routes import Route, Routes
from replaykit.compiler.protocol import CompilerContext, ProtocolCompiler
from replaykit.fields.http import Part
from replaykit.fields.node import Form, Node, Number, Value, is_identifier
from replaykit.traffic.exchange import Exchange, Flag
from replaykit.workload.filters import JSON_NUMBER
from replaykit.workload.steps.messages import NO_ERROR
from replaykit.workload.template import escape

MARK: Final = "\0"  # Where a value stands in a shape. A compiler may give \1 and \2 a meaning.
MARKS: Final = re.compile("([\0-\2])")
# The key, in a shape, of the step's keys that are written as they are and hold no marks.
SETTINGS: Final = "settings"
KEPT: Final = "kept"  # The kind of a value that belongs to the protocol, such as a TTL.

_FORMS: Final = {"number": Form.NUMBER, "key": Form.KEY, "bytes": Form.BINARY}
_PLAIN_INTEGER: Final = re.compile(r"0|-?[1-9][0-9]{0,15}")


class Shaped(NamedTuple):
    """A message split into its fixed text and its captured values."""

    verb: str
    subject: str  # The table or kind of key that it is about. An id in the reply is of this kind.
    # The step's own keys and `expect` as JSON. It is written as it stands, without sanitizing, so
    # it must have a MARK for each captured value.
    shape: str
    values: Sequence[Part]

    def stored_in(self, exchange: Exchange, reads: bool, reply: bytes = b"") -> Exchange:
        """The exchange, carrying this message to the later stages.

        `reads` says that the message changes nothing. `reply` is JSON or text that later steps may
        take values from.
        """
        parsed = self.verb, self.subject, sys.intern(self.shape), tuple(self.values)
        flags = exchange.flags | (Flag.READS if reads else Flag.WRITES)
        return exchange._replace(flags=flags, parsed=parsed, reply_body=reply)


def value_part(kind: str, address: str, name: str, text: str, parent: str = "") -> Part:
    """The value for one MARK.

    `address` is what a policy calls the field. `name` says what the value is for, as a JSON
    member's name would. `kind` is one of these, or the compiler's own (see `opened`):

        text    Data. It is opened if it has a format, then linked, generated, kept or replaced.
        number  The same, and its stand-in is a number too.
        key     The name of a field. It stays unless it looks like data.
        bytes   Binary data, which becomes filler.
        KEPT    The protocol's own, such as a TTL. It is written as captured.

    The key of a key-value store is several values: see `store_keys.py`.
    """
    return f"{kind} {address}", f"{parent}{MARK}{name}", text


def expected_errors(
    codes: Sequence[str], may_pass: Callable[[str], object] = lambda code: False
) -> Document:
    """A recorded error is expected again, unless load or older data can cause it (`may_pass`)."""
    accepted = sorted(set(codes))
    if all(map(may_pass, accepted)):
        accepted.insert(0, NO_ERROR)
    return {"error": accepted if len(accepted) > 1 else accepted[0]}


def fill(shape: Any, values: Iterator[Any], put: Callable[[list[str], list[Any]], Any]) -> Any:
    """Put `values` at the marks of a shape, in order.

    A text that is only a mark becomes the value itself. Any other text is given to `put`, split so
    that its marks are at the odd indexes, together with their values.
    """
    if isinstance(shape, dict):
        return {key: fill(item, values, put) for key, item in shape.items()}
    if isinstance(shape, list):
        return [fill(item, values, put) for item in shape]
    if shape == MARK:
        return next(values)
    if not isinstance(shape, str):
        return shape
    pieces = MARKS.split(shape)
    return put(pieces, [next(values) for _ in pieces[1::2]])


@lru_cache(maxsize=1024)
def _outcome(shape: str) -> RecordedOutcome:
    return RecordedOutcome(json.loads(shape)["expect"])


class MessageCompiler(ProtocolCompiler):
    """A subclass has to write only `prepare`, which yields `Shaped(...).stored_in(exchange)`."""

    def __init__(self, context: CompilerContext) -> None:
        super().__init__(context)
        self._routes: dict[tuple[str, str, str], Route] = {}
        self._allowed: set[str] = set()

    def split(self, exchange: Exchange, routes: Routes) -> tuple[Route, list[Part]]:
        verb, subject, shape, values = Shaped._make(exchange.parsed)
        key = exchange.origin, verb, subject
        if key not in self._routes:
            self._routes[key] = Route(exchange.origin, verb, ("", subject))
        return self._routes[key], [("shape", "", shape), *values]

    def nodes(self, part: Part) -> list[Node]:
        section, names, text = part
        kind, _, address = section.partition(" ")
        if kind in ("shape", KEPT):
            return []
        parent, _, name = names.partition(MARK)
        form = _FORMS.get(kind, Form.TEXT)
        return self.opened(kind, Node(text, address, name, parent, form, 0, len(text)))

    def opened(self, kind: str, node: Node) -> list[Node]:
        """The values in a node. Override it to split the kinds that are the compiler's own."""
        return [node]

    def items(self, part: Part, rewriter: Rewriter) -> list[Item]:
        section, names, text = part
        kind, _, address = section.partition(" ")
        if kind in ("shape", KEPT) and text not in self._allowed and not text.isdigit():
            self._allowed.add(text)
            rewriter.allow_name(text.replace("\\u000", " "))
        if kind == "shape":
            return []
        name = self.slot_name(address, names.partition(MARK)[2])
        slot = slot_named(kind, name if rewriter.may_quote(name) else "value")
        return [Item(slot, self.tree(kind, text, rewriter.text(text, self.nodes(part))))]

    def slot_name(self, address: str, name: str) -> str:
        """A name for a value's slot. It is written unsanitized, so must hold nothing captured."""
        return address.rpartition(".")[2].strip("[]<>*") or "value"

    def tree(self, kind: str, original: str, value: Value) -> Tree:
        if not isinstance(value, str):
            return value
        is_number = (JSON_NUMBER if kind == "number" else _PLAIN_INTEGER).fullmatch(value)
        return Number(value) if is_number else value

    def draft(self, exchange: Exchange, route: Route, items: list[Item], inline: bool) -> Draft:
        return Draft(route, (Shaped._make(exchange.parsed).shape,), items, self.outcome(exchange))

    def outcome(self, exchange: Exchange) -> RecordedOutcome:
        return _outcome(Shaped._make(exchange.parsed).shape)

    def action(
        self, route: Route, variant: Hashable, fields: Sequence[tuple[Slot, Any]]
    ) -> Document:
        """A variant starts with its shape."""
        assert isinstance(variant, tuple)
        shape = json.loads(variant[0])
        del shape["expect"]
        settings: Document = shape.pop(SETTINGS, {})
        action: Document = fill(shape, (value for _, value in fields), self._template)
        return action | settings

    def _template(self, pieces: list[str], values: list[Any]) -> str:
        written = [escape(piece) for piece in pieces]
        written[1::2] = map(self.spelled, pieces[1::2], values)
        return "".join(written)

    def spelled(self, mark: str, value: Any) -> str:
        """How a value is written at a mark. Override it to add quotes or filters."""
        return str(value)

    def capture(self, entry: Document) -> Document:
        return {key: value for key, value in entry.items() if key != "near"}


def label(name: str) -> str:
    """A name as it may stand in an address."""
    return name if is_identifier(name) else "*"


def login_inputs(service: Document, prefix: str, keys: Sequence[str]) -> Document:
    """Make a service's login keys refer to inputs, and return those inputs' declarations."""
    service.update({key: f"<<input.{prefix}{key}>>" for key in keys})
    about = "unless the target's URL gives it"
    return {
        prefix + key: {"secret": key == "password", "optional": True, "about": about}
        for key in keys
    }
