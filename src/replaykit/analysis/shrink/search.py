"""The order of a shrink: the whole, then endpoints, records, time and sessions, then a repeat."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Final

from replaykit.analysis.gates.policy import OVERALL
from replaykit.analysis.search.reduce import reduce
from replaykit.analysis.search.rules import offending, worst_step
from replaykit.analysis.shrink.broken_rule import BrokenRule
from replaykit.analysis.shrink.explanation import Facts
from replaykit.analysis.shrink.model import CutOutcome, StepRole
from replaykit.analysis.shrink.outline import Cut, Outline, Record
from replaykit.analysis.shrink.trials import Trials
from replaykit.replay.setup.state import Bindings
from replaykit.workload.model import Workload

_ROLES: Final = {
    CutOutcome.HOLDS: StepRole.CAUSE,
    CutOutcome.REFUSED: StepRole.PREREQUISITE,
    CutOutcome.BREAKS_BASELINE: StepRole.FOR_BASELINE,
}
_MOST_KINDS: Final = 2  # How many kinds of record get a control trial.
_LEAST_SHARE_LEFT: Final = 0.8


class Search:
    """Chooses the cuts to try. `accepted` holds each that broke the rule, the smallest last."""

    def __init__(
        self, workload: Workload, outline: Outline, broken: BrokenRule, trials: Trials
    ) -> None:
        self.accepted = [outline.whole]
        self.unjudged: set[Cut] = set()
        self.facts = Facts(broken.check, self._victim(broken, trials, outline.whole))
        self._workload, self._outline = workload, outline
        self._rule, self._trials = broken, trials

    @property
    def best(self) -> Cut:
        return self.accepted[-1]

    def run(self, bindings: Bindings) -> None:
        self._trials.phase = "steps"
        self._drop_endpoints()
        self._trials.phase = "explain"
        self._try_other_records(bindings)
        self._try_without_victim()
        self._trials.phase = "records"
        for kind in self._kinds(self.best.kept):
            self._drop_records(kind)
        self._trials.phase = "explain"
        # Again, since with less traffic noise is less likely to hide the answer.
        self._try_other_records(bindings)
        self._trials.phase = "time"
        self._end_sooner()
        self._trials.phase = "sessions"
        requests = [*self._outline.of(self.best)]
        self._drop_units(
            [*dict.fromkeys(request.session for _, request in requests)],
            lambda kept: (number for number, request in requests if request.session in kept),
        )

    @staticmethod
    def _victim(broken: BrokenRule, trials: Trials, cut: Cut) -> str:
        if broken.scope != OVERALL:
            return broken.scope
        return worst_step(trials.results[cut].measured, broken.check)

    def _try(self, cut: Cut, robust: bool) -> CutOutcome | None:
        """None if the cut has too few requests for the rule, so that no build could pass it."""
        if cut == self.best:
            return CutOutcome.BREAKS
        stretch = self._trials.stretch(cut)
        if stretch == math.inf or (robust and stretch > self._trials.stretch(self.best)):
            return None
        outcome = self._trials.judge(cut, robust=robust)
        if outcome is CutOutcome.BREAKS:
            self.accepted.append(cut)
        elif outcome is CutOutcome.INVALID:
            self.unjudged.add(cut)
        return outcome

    def _with_endpoints(self, endpoints: Collection[str]) -> Cut:
        outline = self._outline
        requests = outline.requests.items()
        chosen = (n for n, request in requests if outline.endpoints[request.step] in endpoints)
        return Cut(outline.with_needs(chosen))

    def _drop_endpoints(self) -> None:
        facts, endpoints = self.facts, self._outline.endpoints
        fixed = [] if self._rule.scope == OVERALL else [endpoints[facts.victim]]
        outcomes: dict[frozenset[str], CutOutcome | None] = {}

        def breaks(chosen: Sequence[str]) -> bool:
            outcome = self._try(self._with_endpoints({*fixed, *chosen}), robust=False)
            outcomes[frozenset(chosen)] = outcome
            return outcome is CutOutcome.BREAKS

        suspects = [name for name in self._by_suspicion() if name not in fixed]
        kept = reduce(suspects, breaks)
        # A noisy minute can make any cut break, so the smallest is tried again now. If it no
        # longer breaks, the search starts over. That is cheap, since earlier trials are reused.
        doubted = (CutOutcome.HOLDS, CutOutcome.TOO_CLOSE, CutOutcome.REFUSED)
        while self.accepted[1:] and self._trials.breaks_again(self.best) in doubted:
            del self.accepted[1:]
            kept = reduce(suspects, breaks)
        self._drop_rare_needs({*fixed, *kept})
        facts.victim = self._victim(self._rule, self._trials, self.best)
        facts.observed = self._trials.observed(self.best, CutOutcome.BREAKS)
        facts.roles = dict.fromkeys(self._endpoints_in(self.best), StepRole.PREREQUISITE)
        for name in kept:
            rest = frozenset(kept) - {name}
            outcome = outcomes.get(rest)
            facts.roles[name] = (
                _ROLES.get(outcome, StepRole.UNTESTED) if outcome else StepRole.UNTESTED
            )
            if outcome is CutOutcome.HOLDS and name != endpoints[facts.victim]:
                lacking = self._with_endpoints({*fixed, *rest})
                facts.without = max(facts.without, self._trials.observed(lacking, outcome))
        facts.roles[endpoints[facts.victim]] = StepRole.SUFFERS

    def _drop_rare_needs(self, chosen: Collection[str]) -> None:
        """An endpoint that only a few requests need may go, and those requests with it."""
        outline, start = self._outline, self.best
        counts = outline.counts(start)

        def is_rare(name: str) -> bool:
            left = outline.counts(outline.without(start, [name]))
            steps = (step for step in counts if outline.endpoints.get(step) in chosen)
            return all(left[step] >= _LEAST_SHARE_LEFT * counts[step] for step in steps)

        rare = [name for name in self._endpoints_in(start) if name not in chosen and is_rare(name)]

        def breaks(kept: Sequence[str]) -> bool:
            cut = outline.without(start, {*rare} - {*kept})
            return self._try(cut, robust=False) is CutOutcome.BREAKS

        reduce(rare, breaks)

    def _endpoints_in(self, cut: Cut) -> list[str]:
        names = (self._outline.endpoints[request.step] for _, request in self._outline.of(cut))
        return [*dict.fromkeys(names)]

    def _by_suspicion(self) -> list[str]:
        """Endpoints, the likeliest cause first.

        That is what was in flight when the victim was slow, then writes, then what took most time.
        """
        outline, whole = self._outline, self._trials.results[self._outline.whole]
        beside = {pair.other_step for pair in whole.beside if pair.step == self.facts.victim}
        steps = whole.measured.steps

        def rank(name: str) -> tuple[bool, bool, bool, float]:
            is_overall = self._rule.scope == OVERALL and name in steps
            offends = is_overall and offending(steps[name], self._rule.check) > 0
            busy = steps[name].latency.sum if name in steps else 0.0
            is_victim = name == self.facts.victim
            return is_victim, name in beside or offends, name in outline.writes, busy

        sent = sorted({each.step for each in outline.requests.values()})
        ranked = sorted(sent, key=rank, reverse=True)
        return [*dict.fromkeys(outline.endpoints[name] for name in ranked)]

    def _try_other_records(self, bindings: Bindings) -> None:
        """A control: the same requests, with the victim on records of its own."""
        facts, trials = self.facts, self._trials
        cuts = self._cuts_on_other_records(self._outline.endpoints[facts.victim], bindings)
        for kind, apart in itertools.islice(cuts, _MOST_KINDS) if facts.causes else ():
            if not facts.shared_record and trials.on_target(apart) is CutOutcome.HOLDS:
                facts.shared_record, facts.apart = kind, trials.observed(apart, CutOutcome.HOLDS)

    def _try_without_victim(self) -> None:
        """A control: the causes with no victim."""
        facts, endpoints, trials = self.facts, self._outline.endpoints, self._trials
        if not (facts.causes and self._rule.metric):
            return
        victim, together = endpoints[facts.victim], trials.results[self.best]
        pairs = {(endpoints[pair.step], endpoints[pair.other_step]) for pair in together.beside}
        facts.is_in_flight = all((victim, cause) in pairs for cause in facts.causes)
        others = self._outline.without(self.best, [victim])
        if {*facts.causes} <= {*self._endpoints_in(others)} and (alone := trials.measure(others)):
            facts.note_alone(alone.measured, together.measured, self._rule.metric)

    def _cuts_on_other_records(self, victim: str, bindings: Bindings) -> Iterator[tuple[str, Cut]]:
        """For each kind that the victim shares with the rest, a cut in which it shares none."""
        outline, best = self._outline, self.best
        steps = frozenset(name for name, to in outline.endpoints.items() if to == victim)
        own = {number for number, request in outline.of(best) if request.step in steps}
        mine, theirs = self._uses(own), self._uses(best.kept - own)
        for kind in self._kinds(own):
            bound = bindings.shared.get(kind, {})
            if self._workload.records[kind].parent or not bound:
                continue
            # Several captured records may be bound to one of the target's.
            taken = {repr(bound.get(n)) for of_kind, n in theirs if of_kind == kind}
            shared = [r for r, _ in mine.most_common() if r[0] == kind and r[1] in bound]
            shared = [record for record in shared if repr(bound[record[1]]) in taken]
            keys = {key for _, n in shared for key in bound[n]}
            free = [n for n, each in bound.items() if n >= 0 and repr(each) not in taken]
            free = [n for n in free if keys <= bound[n].keys()]
            if shared and free:
                moves = tuple(zip(shared, itertools.cycle(free)))
                yield kind, replace(best, moved_steps=steps, moves=moves)

    def _uses(self, numbers: Iterable[int]) -> Counter[Record]:
        requests = self._outline.requests
        return Counter(record for number in sorted(numbers) for record in requests[number].records)

    def _kinds(self, numbers: Iterable[int]) -> list[str]:
        """The kinds of record that these requests name, those with the most records first."""
        return [kind for kind, _ in Counter(kind for kind, _ in self._uses(numbers)).most_common()]

    def _drop_records(self, kind: str) -> None:
        subjects = self._outline.subjects(self.best, kind)
        uses = Counter(itertools.chain.from_iterable(subjects.values()))
        self._drop_units(
            [n for n, _ in uses.most_common()],
            lambda kept: (n for n, about in subjects.items() if not about or about & kept),
        )

    def _drop_units(
        self, units: Sequence[int], requests: Callable[[set[int]], Iterable[int]]
    ) -> None:
        """Keep few of these records or sessions. `requests` says which requests go with them."""

        def breaks(chosen: Sequence[int]) -> bool:
            cut = replace(self.best, kept=self._outline.with_needs(requests(set(chosen))))
            return self._try(cut, robust=True) is CutOutcome.BREAKS

        reduce(units, breaks, coarse=True)

    def _end_sooner(self) -> None:
        """Only the end goes, since a session's beginning may hold what the rest of it needs."""
        while self._workload.timeline:
            requests = [*self._outline.of(self.best)]
            until_s = requests[len(requests) // 2 - 1][1].at_s
            kept = frozenset(number for number, request in requests if request.at_s <= until_s)
            if (
                kept == self.best.kept
                or self._try(Cut(kept, until_s), True) is not CutOutcome.BREAKS
            ):
                return
