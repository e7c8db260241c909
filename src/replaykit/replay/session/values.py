"""References, templates and timeline cells, compiled to functions of a session."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from replaykit.detect.times import format_time
from replaykit.fields.node import Number
from replaykit.replay.plan import WHOLE, Plan, Shard
from replaykit.replay.session.filler import filler
from replaykit.replay.session.fresh import Generators
from replaykit.replay.session.pieces import Piece, concat
from replaykit.replay.session.probe import StepFailed, StepSkipped, bad_value
from replaykit.replay.session.records import BoundRecords
from replaykit.replay.session.state import Session
from replaykit.workload.filters import FILTERS, as_bytes, as_text
from replaykit.workload.model import Json, JsonObject, Step, Workload
from replaykit.workload.template import Ref, Template, parse_template

Getter = Callable[[Session], object]
Encode = Callable[[object], bytes]

_NO_SESSION = Session(0)
# How many encoded texts a slot remembers, and the most bytes of each.
_TEXTS_OF_A_SLOT, _LONGEST_TEXT = 64, 512


class _Loan(NamedTuple):
    """An exclusive seed row, which goes back when its session ends."""

    row: dict[str, object]
    free: deque[dict[str, object]]

    def close(self) -> None:
        self.free.append(self.row)


def to_bytes(value: object) -> bytes:
    """`as_bytes`, quicker for the usual values."""
    if type(value) is str and value.isascii():
        return value.encode()
    return b"%d" % value if type(value) is int else as_bytes(value)


def optional_slot(step: Step, template: object) -> str | None:
    """The slot, if `template` is nothing but a cell that a row may leave out."""
    ref = template.lone if isinstance(template, Template) else None
    if ref and ref.source == "row" and step.row[ref.names[0]].optional:
        return ref.names[0]
    return None


def _apply(value: object, filters: Iterable[str]) -> object:
    for name in filters:
        value = FILTERS[name](value)
    return value


def _remembered(address: str, make: Getter) -> Getter:
    def get(session: Session) -> object:
        values = session.values
        if address not in values:
            values[address] = make(session)
        return values[address]

    return get


def _moment(session: Session, layout: str, offset_s: float, anchor: str) -> object:
    base = session.iteration_began if anchor == "pass" and session.iteration_began else time.time()
    text = format_time(round((base + offset_s) * 1e6), layout)
    if layout == "epoch_float":
        return Number(text)
    return int(text) if layout in ("epoch_s", "epoch_ms", "epoch_us") else text


class Values:
    """The compiler for one shard of one run. It opens no socket."""

    def __init__(self, workload: Workload, plan: Plan, run_id: str, shard: Shard = WHOLE) -> None:
        self.workload, self.plan = workload, plan
        self._fresh = Generators(workload.gens, run_id, plan.random_seed)
        self._free_rows = {
            name: deque(plan.seeds[name][shard.number :: shard.of])
            for name, seed in workload.seeds.items()
            if seed.use == "exclusive"
        }
        self._cell_refs: dict[str, Getter] = {}
        self.records = BoundRecords(workload, plan)

    def piece(self, template: Template, encode: Encode = to_bytes) -> Piece:
        """The template's bytes: literal text as it is, and each value through `encode`."""
        return concat(self.pieces(template, encode))

    def pieces(self, template: Template, encode: Encode) -> list[Piece]:
        return [
            as_bytes(part) if isinstance(part, str) else self.encoded(part, encode)
            for part in template.parts
        ]

    def encoded(self, ref: Ref, encode: Encode) -> Piece:
        get = self.reference(ref)
        if self._is_constant(ref):
            return encode(get(_NO_SESSION))
        if ref.source == "row" and not ref.filters:
            return self._encoded_slot(ref.names[0], get, encode)
        return lambda session: encode(get(session))

    def _encoded_slot(self, name: str, get: Getter, encode: Encode) -> Piece:
        """The same in fewer steps. A slot often has few texts, and each is then encoded once."""
        known: dict[str, bytes] = {}
        value_of = self.cell

        def render(session: Session) -> bytes:
            try:
                cell = (session.row["row"] if session.row else {})[name]
            except KeyError:
                return encode(get(session))
            if type(cell) is not str:
                return encode(value_of(cell, session))
            if (encoded := known.get(cell)) is None:
                encoded = encode(cell)
                if len(known) < _TEXTS_OF_A_SLOT and len(encoded) < _LONGEST_TEXT:
                    known[cell] = encoded
            return encoded

        return render

    def value(self, template: Template) -> Getter:
        """Text, unless the template is a lone reference, whose value keeps its type."""
        if ref := template.lone:
            return self.reference(ref)
        if not template.refs:
            text = "".join(map(str, template.parts))
            return lambda _: text
        parts = [part if isinstance(part, str) else self.reference(part) for part in template.parts]
        return lambda session: "".join(
            [part if isinstance(part, str) else as_text(part(session)) for part in parts]
        )

    def tree(self, node: Json) -> Getter:
        """A JSON tree as dicts, lists and scalars."""
        if isinstance(node, Template):
            return self.value(node)
        if isinstance(node, JsonObject):
            members = [(self.value(key), self.tree(item)) for key, item in node.members]
            return lambda session: {as_text(key(session)): item(session) for key, item in members}
        if isinstance(node, tuple):
            items = [self.tree(item) for item in node]
            return lambda session: [item(session) for item in items]
        return lambda _: node

    def reference(self, ref: Ref) -> Getter:
        get, filters = self._source(ref), ref.filters
        return (lambda session: _apply(get(session), filters)) if filters else get

    def _is_constant(self, ref: Ref) -> bool:
        name = ref.names[0]
        match ref.source:
            case "input":
                return not (self.plan.accounts and name in self.plan.accounts[0])
            case "gen":
                return self.workload.gens[name].kind == "filler"
            case "derive":
                return all(map(self._is_constant, self.workload.derives[name].template.refs))
        return ref.source == "target"

    def _source(self, ref: Ref) -> Getter:
        name, address = ref.names[0], ref.address
        match ref.source:
            case "got":
                return _extracted(address)
            case "row":
                return self._slot(name, encodes_path=ref.filters[:1] == ("path",))
            case "gen":
                return self._generated(name, address)
            case "seed":
                return _remembered(address, self._seeded(*ref.names))
            case "input":
                return self._input(name)
            case "record":
                return self.records.reference(ref)
            case "now":
                now = self.workload.nows[name]
                return _remembered(
                    address, lambda s: _moment(s, now.format, now.offset, now.anchor)
                )
            case "derive":
                derive = self.workload.derives[name]
                source = self.value(derive.template)
                return lambda session: _apply(source(session), derive.apply)
        target, part = self.plan.targets[name], ref.names[1]
        text = target.authority if part == "host" else getattr(target, part)
        return lambda _: text

    def _generated(self, name: str, address: str) -> Getter:
        gen = self.workload.gens[name]
        if gen.kind == "filler":
            content = filler(gen.size or 0, gen.format)
            return lambda _: content
        make, by_iteration = self._fresh.maker(name), gen.scope == "pass"
        # Steps and cells of a timeline may draw on one generator; each has its own ordinals.
        stride = 2 if self.workload.timeline and name in self.plan.cell_ordinals else 1

        def get(session: Session) -> object:
            values = session.values
            if address not in values:
                values[address] = make(
                    (session.iteration if by_iteration else session.index) * stride
                )
            return values[address]

        return get

    def _input(self, name: str) -> Getter:
        accounts = self.plan.accounts
        if not (accounts and name in accounts[0]):
            return lambda _: self.plan.inputs[name]
        if not (self.plan.logins or self.plan.bindings):
            return lambda s: accounts[(s.index if s.user is None else s.user) % len(accounts)][name]
        address, account_of = f"input.{name}", self.records.account_of

        def get(session: Session) -> object:
            own = session.values.get(address)  # A session may have logged in by itself.
            return accounts[account_of(session)][name] if own is None else own

        return get

    def _seeded(self, name: str, column: str, fixed_row: str = "") -> Getter:
        rows = self.plan.seeds[name]
        if fixed_row:
            return lambda _: rows[int(fixed_row[1:])][column]
        if name not in self._free_rows:
            return lambda session: rows[session.index % len(rows)][column]
        free, key = self._free_rows[name], f"seed.{name}"

        def lend(session: Session) -> object:
            if key not in session.resources:
                if not free:
                    got = "none (add rows, or lower --concurrency)"
                    raise StepFailed("generator_error", "request", f"a free row of {key}", got)
                session.resources[key] = _Loan(free.popleft(), free)
            return session.resources[key].row[column]

        return lend

    def _slot(self, name: str, encodes_path: bool) -> Getter:
        def get(session: Session) -> object:
            try:
                cell = (session.row["row"] if session.row else {})[name]
            except KeyError:
                raise bad_value(f"a cell for row.{name}", "none") from None
            if type(cell) is str or type(cell) is int:
                return cell
            if encodes_path and isinstance(cell, dict) and cell.get("apply", [])[-1:] == ["path"]:
                cell = {**cell, "apply": cell["apply"][:-1]}  # It must be encoded only once.
            return self.cell(cell, session)

        return get

    def cell(self, cell: Any, session: Session) -> object:
        """The value of a timeline cell."""
        if type(cell) is not dict:
            return [self.cell(item, session) for item in cell] if type(cell) is list else cell
        if "got" in cell:
            key = (cell["line"], cell["got"])
            return session.values[key] if key in session.values else self._instead(cell, session)
        if "record" in cell:
            value = self.records.lookups[cell["record"]](session, cell["n"])
            if "once" in cell and (session.iteration or self.plan.is_repeat):  # It may be used up.
                session.unbound = cell["record"].partition(".")[0]
            return self._instead(cell, session) if value is None else value
        if "gen" in cell:
            name = cell["gen"]
            ordinal = session.iteration * self.plan.cell_ordinals.get(name, 0) + cell["n"]
            return self._fresh.maker(name, cell.get("like"))(ordinal * 2 + 1)
        if "join" in cell:
            return _apply(self._joined(cell["join"], session), cell.get("apply", ()))
        if "object" in cell:
            pairs = cell["object"]
            return {as_text(self.cell(k, session)): self.cell(v, session) for k, v in pairs}
        if "ref" in cell:
            address = cell["ref"]
            if address not in self._cell_refs:
                self._cell_refs[address] = self.value(parse_template(f"<<{address}>>"))
            return self._cell_refs[address](session)
        if "now" in cell:
            when = (cell["now"], cell.get("offset_ms", 0) / 1000, cell.get("anchor", "use"))
            reading = ("now", cell.get("n"), when)
            if reading not in session.values:
                session.values[reading] = _moment(session, *when)
            return session.values[reading]
        if "filler" in cell:
            return filler(cell["filler"], cell.get("format", "text"))
        return Number(cell["number"])

    def _instead(self, cell: Any, session: Session) -> object:
        """For a record that is not bound, or an extracted value that is not there."""
        if "record" in cell:
            lacking = cell["record"].partition(".")[0]
        else:
            lacking = session.absence((cell["line"], cell["got"]))
        if "or" not in cell:
            raise StepSkipped(lacking)
        if lacking and ("record" in cell or type(cell["or"]) is not dict):
            session.unbound = lacking
        return self.cell(cell["or"], session)

    def _joined(self, cells: Sequence[Any], session: Session) -> object:
        members = [self.cell(cell, session) for cell in cells]
        return members[0] if len(members) == 1 else "".join(map(as_text, members))


def _extracted(key: object) -> Getter:
    def get(session: Session) -> object:
        try:
            return session.values[key]
        except KeyError:
            raise StepSkipped(session.absence(key)) from None

    return get
