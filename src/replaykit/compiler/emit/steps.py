"""The one model of a step, which chains, timelines and logins all write.

In a chain or a login, a `Step` stands for one request. In a timeline it stands for all the requests
of one shape, and what differs between them is in its rows.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field

from replaykit.compiler.draft import Document, Item, RecordedOutcome, numbered
from replaykit.compiler.emit.declarations import Declarations, Names
from replaykit.compiler.emit.explain.profile import Tally
from replaykit.compiler.index.polling.runs import PollCondition
from replaykit.compiler.index.routes import Route
from replaykit.compiler.protocol import ProtocolCompiler
from replaykit.compiler.request import Request
from replaykit.correlate.entities import slug
from replaykit.correlate.sources import ExtractionRule, Link
from replaykit.protocols.registry import step_keys
from replaykit.sanitize.gate import Gate
from replaykit.traffic.profile import Skew

_BEFORE_REQUEST = ("step", "service", "notes", "share", "count", "think")
_AFTER_REQUEST = ("socket", "query", "by", "from", "header_set", "headers_from_here")
_LAST = ("row", "until", "expect", "capture", "pages")
_OPTIONAL = frozenset({"notes", "query", "headers", "cookies", "row", "capture", "read_only"})


@dataclass(slots=True, eq=False)
class Step:
    compiler: ProtocolCompiler
    route: Route
    variant: Hashable
    outcome: RecordedOutcome  # What holds for the replies to all its requests.
    until: PollCondition | None = None
    name: str = ""
    notes: dict[str, None] = field(default_factory=dict)
    tally: Tally = field(default_factory=Tally)
    extractions: dict[str, ExtractionRule] = field(default_factory=dict)
    extraction_names: Names = field(default_factory=Names)

    @classmethod
    def of(cls, request: Request) -> Step:
        draft, until = request.draft, request.wait.until if request.wait else None
        step = cls(request.compiler, draft.route, draft.variant, draft.outcome, until)
        step.notes.update(dict.fromkeys(draft.notes))
        step.tally.add(request.exchange)
        return step

    def extract(self, rule: ExtractionRule, identity: Hashable) -> str:
        """Have the step extract a value, and return its name. Equal identities share a name."""
        name = self.extraction_names.give(identity, rule.name)
        self.extractions.setdefault(name, rule)
        return name

    def action(self, items: list[Item], declarations: Declarations) -> Document:
        """The keys that say what is sent, if it is always these items."""
        fields = [(item.slot, declarations.item(item)) for item in numbered(items)]
        return self.compiler.action(self.route, self.variant, fields)

    def complete(
        self, action: Document, gate: Gate, extractor: Callable[[str, ExtractionRule], Document]
    ) -> None:
        """Add to the keys of an action those that every step has."""
        captures = {n: self.compiler.capture(extractor(n, r)) for n, r in self.extractions.items()}
        action |= {"step": self.name, "notes": list(self.notes), "capture": captures}
        action["expect"] = self.compiler.expect(self.outcome, gate)
        if self.until:
            self.until.add_to(action, gate)


class StepSequence:
    """Steps that each stand for one request, and link only to one another: a chain or a login."""

    def __init__(self, declarations: Declarations, gate: Gate) -> None:
        self.declarations, self._gate = declarations.with_links(self._got), gate
        self.steps: dict[int, Step] = {}  # By line.
        self.documents: dict[int, Document] = {}

    def add(self, line: int, step: Step, items: list[Item]) -> Document:
        """The step's document, which holds only its action until `complete` is called."""
        self.documents[line] = step.action(items, self.declarations)
        self.steps[line] = step
        return self.documents[line]

    def complete(self) -> None:
        # Last to first, because an extractor's condition may need a value of an earlier step.
        for line, step in reversed(self.steps.items()):
            step.complete(
                self.documents[line], self._gate, lambda _, rule: self.declarations.capture(rule)
            )

    def _got(self, link: Link) -> tuple[str, str]:
        step = self.steps[link.line]
        return step.name, step.extract(link.extraction, link.extraction)


@dataclass
class WorkloadBody:
    """The part of a workload that says what is sent, in either form."""

    chains: list[Document] = field(default_factory=list)
    timeline: Document | None = None
    # Every step, by its service and compiler, for what they share to be moved to the service.
    steps: dict[tuple[str, ProtocolCompiler], list[Document]] = field(default_factory=dict)
    tallies: dict[str, Tally] = field(default_factory=dict)  # By `chain.step`.
    skew: dict[str, Skew] = field(default_factory=dict)  # By kind of record.
    step_of_line: Callable[[int], str] = lambda line: ""  # As `chain.step`; "" if it has none.

    def add(self, chain: Document, step: Step, document: Document, service: str) -> None:
        if service != chain["service"]:
            document["service"] = service
        self.steps.setdefault((service, step.compiler), []).append(document)
        self.tallies[f"{chain['chain']}.{step.name}"] = step.tally


def name_steps(steps: Iterable[tuple[Step, list[str]]]) -> None:
    """Name each step by its words. Those that share a name are numbered in the order given."""
    words = {step: waiting(own) if step.until else own for step, own in steps}
    names = Names()
    for step, base in zip(words, step_names(list(words.values())), strict=True):
        step.name = names.give(step, base)


def step_names(word_lists: Sequence[list[str]]) -> list[str]:
    """The verb and the last two words of each route.

    Where routes clash, the shortest keeps that name, whichever came first, and the others say more.
    """

    def name(words: Sequence[str], count: int) -> str:
        return slug("_".join([words[0], *words[1:][-count:]]))

    owners: dict[str, list[str]] = {}
    for words in sorted(word_lists, key=lambda words: (len(words), words)):
        owners.setdefault(name(words, 2), words)
    return [name(words, 2 if owners[name(words, 2)] == words else 4) for words in word_lists]


def waiting(words: list[str]) -> list[str]:
    """The words of a step that polls."""
    return ["wait_for", *(words[1:] or words)]


def tidy(step: Document) -> None:
    """Put a step's keys in reading order, and remove the empty ones."""
    first = (*_BEFORE_REQUEST, *step_keys(), *_AFTER_REQUEST)
    middle = [key for key in step if key not in first and key not in _LAST]
    ordered = {key: step[key] for key in (*first, *middle, *_LAST) if key in step}
    step.clear()
    step.update({key: value for key, value in ordered.items() if value or key not in _OPTIONAL})
