"""Choosing, among the places where a value was seen, the one that the client took it from.

`candidates.py` lists the places, `scores.py` ranks them, and `extraction_rules.py` turns the best
one into a rule that replay can run.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from replaykit.correlate.entities import same_entity
from replaykit.correlate.links import features
from replaykit.correlate.links.candidates import Candidate, ReplySearch, Wanted
from replaykit.correlate.links.context import lead_to_different_things
from replaykit.correlate.links.extraction_rules import ExtractionRuleBuilder, texts_at
from replaykit.correlate.links.features import Match, ValueClass
from replaykit.correlate.links.request_values import SECRET_ROLES, RequestValue, Strictness
from replaykit.correlate.links.scores import (
    GUESS,
    Score,
    is_conclusive,
    value_class,
    weigh,
    with_preference,
)
from replaykit.correlate.links.settled import SettledSource
from replaykit.correlate.memory import MAX_REMEMBERED, Memory
from replaykit.correlate.replies import ReplyStore, StoredReply, key_word
from replaykit.correlate.sources import Link, ReplySource
from replaykit.detect.names import field_role
from replaykit.fields.reply_values import ReplyLocation

_MAX_TRIED = 8  # Places that are tried for a sound extractor, after one gave only a fragile one.
_MAX_RUNNERS_UP = 3  # Kept for the evidence that `inspect` shows.
# With one of these, a number cannot be the id of a thing of another kind.
_TELLS_THE_KIND = (features.same_place, features.same_context, features.sessions_agree)

# How far other sessions agree with a candidate, from 0 (no evidence) to 1. None rules it out.
Agreement = Callable[[StoredReply, Candidate], float | None]


class RunnerUp(NamedTuple):
    line: int
    source: ReplySource
    score: Score


class LinkChoice(NamedTuple):
    link: Link
    doubt: str  # Why it is a guess; "" if it is none.
    score: Score | None = None  # None for an id that keeps the link that it had before.
    runners_up: tuple[RunnerUp, ...] = ()  # Best first.


class _Scored(NamedTuple):
    match: Match
    score: Score

    @property
    def source(self) -> ReplySource:
        return ReplySource(self.match.received.shape, self.match.candidate.extractor)


class Linker:
    def __init__(self, store: ReplyStore) -> None:
        self._store = store

    def follow(
        self,
        use: RequestValue,
        address: str,
        line: int,
        memory: Memory,
        agreement: Agreement,
        settled: SettledSource | None = None,
    ) -> LinkChoice | None:
        """Find the reply that gave a value to the request on `line`.

        `settled` is the source that all sampled sessions agreed on, which is tried first.
        """
        is_small = use.strictness is Strictness.SMALL_ID
        key = (use.entity, use.text) if is_small else use.text
        # An id keeps meaning the thing that it first meant, however later lists are ordered.
        earlier = (
            memory.small_ids.get((use.entity, use.text))
            if is_small
            else memory.linked.get(use.text)
        )
        earlier = earlier if use.is_id and not use.rotates else None
        if earlier and not is_small:
            return LinkChoice(earlier, "")
        holders = memory.index.holding(key_word(use.text))
        choice = None
        # A value that the client sent before any reply had it is the client's own, and replies only
        # echo it. A small number may since have become a new thing's id, so it is still searched
        # for.
        if holders and ((since := memory.unlinked.get(key)) is None or is_small):
            known = memory.choices.get((use.text, address, use.entity))
            if known and known[0] == holders[-1].line:
                return known[1]
            is_distinctive = use.strictness is Strictness.DISTINCTIVE
            if (
                settled
                and is_distinctive
                and (link := self._as_settled(use.text, holders, settled, memory))
            ):
                choice = LinkChoice(link, "")
            else:
                ranked = self._ranked(use, holders, since, memory, agreement)
                if earlier and not (ranked and _is_a_new_thing(ranked[0].score)):
                    return LinkChoice(earlier, "")
                choice = self._choose(use, ranked, memory)
        if choice is None:
            if use.strictness is not Strictness.SAME_NAME and len(memory.unlinked) < MAX_REMEMBERED:
                memory.unlinked[key] = line
            return None
        if len(memory.choices) >= MAX_REMEMBERED:
            memory.choices.clear()
        memory.choices[use.text, address, use.entity] = holders[-1].line, choice
        if use.strictness is not Strictness.SAME_NAME:
            memory.note_link(use.text, use.entity if is_small else None, choice.link)
        return choice

    def _as_settled(
        self, text: str, holders: list[StoredReply], settled: SettledSource, memory: Memory
    ) -> Link | None:
        """Take the plan's source without a search, if only that reply holds a distinctive value."""
        if len(holders) > 1:
            return None
        (only,) = holders
        return settled.link(text, only.line, only.shape, self._store.get(only), memory.gate)

    def inside(self, text: str, word: str, memory: Memory) -> Iterator[str]:
        """Whole values of earlier replies that hold `word` and stand inside `text`."""
        for received in memory.index.holding(word)[:4]:
            for candidate in self._candidates(received, Wanted(word), memory):
                if candidate.text in text and candidate.text != text:
                    yield candidate.text

    def _candidates(self, received: StoredReply, wanted: Wanted, memory: Memory) -> list[Candidate]:
        search = ReplySearch(
            self._store.get(received), received.route, wanted, memory.is_data, memory.gate
        )
        return search.candidates()

    def _ranked(
        self,
        use: RequestValue,
        holders: list[StoredReply],
        since: int | None,
        memory: Memory,
        agreement: Agreement,
    ) -> list[_Scored]:
        """The matches that have enough evidence, the likeliest first.

        `since` is the line on which the client last sent this small number with no source. Only
        later replies count.
        """
        name, column = "" if use.is_segment else use.name, value_class(use)
        wanted = Wanted(
            key_word(use.text), use.text, name, use.strictness is Strictness.DISTINCTIVE
        )
        context = memory.request if since is None else None
        found: list[_Scored] = []
        for received in _search_order(use, column, holders):
            if since is not None and received.line <= since:
                continue
            candidates = self._candidates(received, wanted, memory)
            if column is ValueClass.NUMBER and not use.is_id:
                candidates = self._with_common_marked(candidates, received, holders, wanted, memory)
            for candidate in candidates:
                if (agreed := agreement(received, candidate)) is None:
                    continue
                match = Match(use, received, candidate, agreed, context)
                score = weigh(match, column)
                if score.evidence >= GUESS and (since is None or _is_remade(match)):
                    found.append(_Scored(match, score))
            if any(is_conclusive(score, match) for match, score in found):
                break
        rivals = [match for match, _ in found]
        matches = ((match._replace(rivals=rivals), score) for match, score in found)
        scored = [_Scored(match, with_preference(score, match, column)) for match, score in matches]
        return sorted(scored, key=lambda each: each.score.rank, reverse=True)

    def _with_common_marked(
        self,
        candidates: list[Candidate],
        received: StoredReply,
        holders: list[StoredReply],
        wanted: Wanted,
        memory: Memory,
    ) -> list[Candidate]:
        """A number that links to different things all have picks none of them out of a list."""
        reply = self._store.get(received)
        only = [
            each
            for each in candidates
            if each.url and each.name == wanted.name and memory.request.follows(each.url)
            if set(texts_at(each.extractor, reply)) == {each.text}
        ]
        others = (
            each.url
            for holder in holders[-_MAX_TRIED:]
            for each in self._candidates(holder, wanted, memory)
            if each.url and each.name == wanted.name
        )
        if only and any(lead_to_different_things(only[0].url, o, memory.is_data) for o in others):
            marked = (replace(each, in_list=False, is_common=True) for each in only)
            return [*marked, *(each for each in candidates if each not in only)]
        return candidates

    def _choose(
        self, use: RequestValue, ranked: list[_Scored], memory: Memory
    ) -> LinkChoice | None:
        """The likeliest match. If its extractor is fragile, an equally likely sound one wins."""
        doubtful: LinkChoice | None = None
        for tried, scored in enumerate(ranked):
            if doubtful and (tried > _MAX_TRIED or not _is_as_good(ranked[0], scored)):
                break
            received, candidate = scored.match.received, scored.match.candidate
            roles = {use.role, field_role(candidate.name)}
            secret = "eyJ" in use.text or not roles.isdisjoint(SECRET_ROLES)
            rules = ExtractionRuleBuilder(
                candidate, self._store.get(received), received.line, memory
            )
            if not (made := rules.best(secret)):
                continue
            rule, fragility = made
            others = [each for each in ranked if each is not scored]
            choice = LinkChoice(
                Link(received.line, rule, scored.source),
                _doubt(scored, others, fragility),
                scored.score,
                tuple(
                    RunnerUp(each.match.received.line, each.source, each.score)
                    for each in others[:_MAX_RUNNERS_UP]
                ),
            )
            if not fragility:
                return None if choice.doubt and use.is_setting else choice
            doubtful = doubtful or choice
        return None if use.is_setting else doubtful


def _search_order(
    use: RequestValue, column: ValueClass, holders: list[StoredReply]
) -> list[StoredReply]:
    """The search stops at the first conclusive match, so it starts where that is likeliest."""
    if column is ValueClass.NAME:
        return [received for received in holders if received.is_write]
    if column is ValueClass.ID:
        return holders
    if column is ValueClass.NUMBER and not use.rotates:
        return sorted(holders, key=lambda received: (not received.is_write, -received.line))
    return holders[::-1]


def _is_a_new_thing(score: Score) -> bool:
    return score.has(features.same_place) and score.has(features.from_a_write)


def _is_as_good(first: _Scored, other: _Scored) -> bool:
    """Whether a lesser match is close enough to the first to be taken for its extractor."""

    def standing(each: _Scored) -> tuple[bool, ...]:
        is_placed = each.match.use.strictness is Strictness.SMALL_ID and each.score.has(
            features.same_place
        )
        return each.score.is_guess, is_placed, is_conclusive(each.score, each.match)

    is_same_reply = other.match.received is first.match.received
    if is_same_reply and first.match.use.strictness is Strictness.DISTINCTIVE:
        if not features.cut_from_text(other.match):
            return True  # The same reply has it elsewhere, where it may be easier to pick out.
    is_same_issue = is_same_reply or not first.match.use.rotates
    return is_same_issue and standing(first) == standing(other)


def _is_remade(match: Match) -> bool:
    """Whether a number that the client sent by itself has since become a new id or version."""
    use, received, candidate = match.use, match.received, match.candidate
    if candidate.location is ReplyLocation.INPUT and features.same_name(match):
        return True
    if received.repeats(use.entity, use.text):
        return False
    return not use.is_id or (received.is_write and same_entity(use.entity, candidate.entity))


def _doubt(chosen: _Scored, others: list[_Scored], fragility: str) -> str:
    """Why a link is a guess, or "". `fragility` is the reason that its extractor gives."""
    match, score = chosen
    if score.is_guess:
        return "the names differ"
    if fragility or value_class(match.use) is not ValueClass.NUMBER:
        return fragility
    if not match.candidate.is_part and features.has_twins(match):
        return "several fields of the reply hold the same number"
    if not any(map(score.has, _TELLS_THE_KIND)):
        if any(each.match.candidate.entity != match.candidate.entity for each in others):
            return "things of several kinds have the same number"
    return ""
