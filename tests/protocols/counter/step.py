"""A step is `counter: [VERB, ARGUMENT...]`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from replaykit.workload.model import Action, Field, Located, Service
from replaykit.workload.steps import messages
from replaykit.workload.steps.kind import StepKind, service_keys
from replaykit.workload.syntax.shapes import About, ListOf, Record, Shape
from replaykit.workload.syntax.values import TEMPLATE
from replaykit.workload.template import Template


@dataclass(frozen=True, kw_only=True)
class CounterExpect(Located):
    error: tuple[str, ...] = (messages.NO_ERROR,)


@dataclass(frozen=True, kw_only=True)
class CounterAction(Action):
    counter: tuple[Template, ...]
    expect: CounterExpect
    capture: Mapping[str, messages.MessageExtraction] = field(default_factory=dict)

    def summary(self) -> str:
        return str(self.counter[0])

    def sent(self) -> Iterator[Field]:
        return (Field("counter", "word", word) for word in self.counter)

    def expectations(self) -> list[str]:
        return [messages.describe_errors(self.expect.error)]


_KEYS: dict[str, Shape] = {
    "counter": About(ListOf(TEMPLATE, filled=True), "a verb and its arguments"),
    "expect": Record(CounterExpect, {"error": messages.errors("[A-Z]+", "UNKNOWN")}),
    "capture": messages.extractions(),
}
_ACTION = Record(CounterAction, _KEYS, required=("counter", "expect"))
_SERVICE = Record(Service, service_keys("counter"), required=("protocol",))

STEP_KINDS = (StepKind("counter", _ACTION, ("counter",), services={"counter": _SERVICE}),)
