"""What the compiler needs to know about a protocol."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from replaykit.compiler.apply.rewriter import Rewriter
from replaykit.compiler.draft import Document, Draft, Item, RecordedOutcome, Slot
from replaykit.compiler.index.routes import Route, Routes
from replaykit.fields.http import Part
from replaykit.fields.node import Node
from replaykit.sanitize.gate import Gate
from replaykit.traffic.exchange import Exchange
from replaykit.traffic.stats import ImportStats

_Shared = TypeVar("_Shared")


@dataclass
class CompilerContext:
    """What the compilers of one import have in common."""

    descriptor_sets: Sequence[Path] = ()
    plain_http_origins: set[str] = field(default_factory=set)
    _shared: dict[object, Any] = field(default_factory=dict)

    def shared(self, kind: type[_Shared]) -> _Shared:
        """This import's one instance of a class, for state that several compilers use."""
        if kind not in self._shared:
            self._shared[kind] = kind()
        instance: _Shared = self._shared[kind]
        return instance


class ProtocolCompiler(ABC):
    """Turns a protocol's exchanges into steps. One is made for each import, so it may keep state.

    An exchange splits into parts, and a part opens into the nodes that the core links or
    replaces. A rewritten part gives items, the items make a draft, and a draft becomes an action.
    Only those five methods have no default, and `MessageCompiler` supplies them for any protocol
    whose messages are a fixed shape with values in it.
    """

    has_records = False  # Whether set-up can log in and list records with its requests.

    def __init__(self, context: CompilerContext) -> None:
        self.context = context

    def prepare(self, exchange: Exchange, stats: ImportStats) -> Iterable[Exchange]:
        """For a protocol with state: it sees each connection in order, before any filter.

        It may rewrite an exchange, hold it back, or count it as left out.
        """
        return (exchange,)

    def held_back(self) -> Iterable[Exchange]:
        """What `prepare` still holds when the capture ends."""
        return ()

    def admit(self, exchange: Exchange, stats: ImportStats) -> Exchange | None:
        """Change an exchange that the filters kept. To drop it, count it and return None."""
        return exchange

    def observe(self, exchange: Exchange, routes: Routes, session: int) -> None:  # noqa: B027
        """Learn from an exchange. Every exchange is observed before any is split."""

    @abstractmethod
    def split(self, exchange: Exchange, routes: Routes) -> tuple[Route, list[Part]]:
        """The exchange's route and parts. Equal parts of one route must give equal nodes."""

    @abstractmethod
    def nodes(self, part: Part) -> list[Node]:
        """The roots of a part's field trees."""

    @abstractmethod
    def items(self, part: Part, rewriter: Rewriter) -> list[Item]:
        """Rewrite a part. Every captured value in the result must come through the rewriter."""

    @abstractmethod
    def draft(self, exchange: Exchange, route: Route, items: list[Item], inline: bool) -> Draft:
        """Put the items of all parts together, with what the reply says about success."""

    def usual_outcome(self, exchange: Exchange) -> RecordedOutcome | None:
        """The outcome of a plain success, whose draft follows from its parts alone; else None."""
        return None

    def folded(self, items: list[Item]) -> list[Item]:
        """The same request in fewer slots, for a timeline step that has too many."""
        return items

    def reply(self, exchange: Exchange) -> Exchange:
        """The exchange for the correlator to search: its reply as headers, JSON, HTML or text."""
        return exchange

    def merge(self, known: RecordedOutcome, new: RecordedOutcome) -> RecordedOutcome:
        """What holds for all rows of a timeline step. It is called only when the two differ."""
        return RecordedOutcome({k: v for k, v in known.expect.items() if new.expect.get(k) == v})

    @abstractmethod
    def action(
        self, route: Route, variant: Hashable, fields: Sequence[tuple[Slot, Any]]
    ) -> Document:
        """The step's own keys. Each field holds templates, ready to be written."""

    def expect(self, outcome: RecordedOutcome, gate: Gate) -> Document:
        """The step's `expect`. Ask `gate` before quoting anything from a reply."""
        return outcome.expect

    def capture(self, entry: Document) -> Document:
        """Respell an extractor, which comes as an HTTP step would have it, for this protocol."""
        return entry

    def name_words(self, action: Document, route: Route, variant: Hashable) -> list[str]:
        """The verb of the step's name, then its other words, the most telling last."""
        return [route.method]

    def login(self, service: Document, prefix: str) -> Document:
        """Add to a service how it logs in, and give the inputs for that, named after `prefix`."""
        return {}

    def finish_service(self, service: Document, steps: list[Document]) -> None:  # noqa: B027
        """Move what the steps share to their service."""
