"""Finds where the values of each field come from, by counting against chance.

Small numbers are equal by accident all the time. So each time that a session sends a value (a
*try*), we look up where the session had met it before, and also where it had met a few *decoys*:
other values of the same field. A place that holds the real values far more often than the decoys is
a source. A *place* is a request's field or a reply's column.

For example, `product_id` was in the session's `$.items[*].id` in 90 of 100 tries, and its decoys
were in 12 of 300. That is a source. `$.items[*].stock` held 10% of both, and is none.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field

import numpy as np

from replaykit.bulk.columns import (
    NONE,
    Ints,
    Mask,
    among,
    distinct,
    groups,
    mixed,
    picked,
    previous,
)
from replaykit.correlate.entities import (
    GRAPHQL_OPERATION,
    entity_of,
    is_id_name,
    route_entity,
    same_entity,
)
from replaykit.correlate.table import (
    CaptureTable,
    Mentions,
    Place,
    ReplyColumn,
    RequestField,
    Shape,
    Sightings,
    is_integer,
)
from replaykit.detect.names import Role, field_role, name_words

_ROWS_READ = 50_000  # The first rows of a capture are enough evidence, and keep the time bounded.
_TRIES_OF_A_FIELD = 2000
_SESSIONS_OF_A_FIELD = 2000  # A field with few values has few tries, however often it is sent.
_STRETCHES = 16  # Of those rows. After each, the sessions that have nothing to add are dropped.
_DECOYS = 3  # For each try.
_DECOYS_OF_AN_EXAMPLE = 64  # An example has few tries, so each needs a better estimate of chance.
_REMEMBERED = 20_000  # Values, for each session.
_LEAST_SURPRISE = math.log(8)  # The hits must be eight times likelier for a source than by chance.
_LEAST_SHARE = 0.1  # Of a field's tries that a source must explain.


@dataclass
class _Tally:
    tries: int = 0
    decoys: int = 0
    hits: Counter[Place] = field(default_factory=Counter)
    decoy_hits: Counter[Place] = field(default_factory=Counter)


@dataclass
class _FieldEvidence:
    # Only the sessions that have replies can speak about columns, so they are counted apart.
    columns: _Tally = field(default_factory=_Tally)
    fields: _Tally = field(default_factory=_Tally)
    # How often each column was the last to hold a value before it was sent.
    latest: Counter[Place] = field(default_factory=Counter)
    tried: Counter[int] = field(default_factory=Counter)  # How often each value was sent.
    values_of_sessions: dict[int, set[int]] = field(default_factory=dict)
    people_of_values: dict[int, set[int]] = field(default_factory=dict)
    decoys: list[int] = field(default_factory=list)
    # How often this field alone changed since the session's last request of its shape.
    follows_itself: int = 0
    rises: int = 0  # How often it then changed to a greater number.

    @property
    def is_enough(self) -> bool:
        has_sessions = len(self.values_of_sessions) >= _SESSIONS_OF_A_FIELD
        return has_sessions or self.fields.tries >= _TRIES_OF_A_FIELD


class RecordEvidence:
    def __init__(self, table: CaptureTable) -> None:
        self._table = table
        self._of: defaultdict[RequestField, _FieldEvidence] = defaultdict(_FieldEvidence)
        self._sources: dict[RequestField, dict[Place, int]] = {}
        # The value that each read with no arguments gave each session, as `/me` does.
        self._given: dict[ReplyColumn, dict[int, int]] = {}
        self.values: defaultdict[Place, set[int]] = defaultdict(set)
        lines = table.first_lines(_ROWS_READ)
        sessions, sent = table.at(table.session, lines), table.mentions_of(lines)
        for number, own in groups(sent.field):
            self.values[table.fields[number]].update(sent.value[own].tolist())
        self._note_paging(sent, previous(mixed(sessions, table.at(table.shape_number, lines))))
        self._note_sightings(table.sightings_until(len(lines)), sent)
        self._count_tries(lines, sessions, sent)

    def _note_sightings(self, seen: Sightings, sent: Mentions) -> None:
        table = self._table
        takes_nothing = ~among(seen.line - 1, sent.row)
        for number, own in groups(seen.column):
            self.values[table.columns[number]].update(seen.value[own].tolist())
        for number in seen.column[takes_nothing][distinct(seen.column[takes_nothing])[0]].tolist():
            if (column := table.columns[number]).shape.reads and not column.in_list:
                own = np.flatnonzero(takes_nothing & (seen.column == number))
                sessions = table.at(table.session, seen.line[own]).tolist()
                self._given[column] = dict(zip(sessions, seen.value[own].tolist(), strict=True))

    def _count_tries(self, lines: Ints, sessions: Ints, sent: Mentions) -> None:
        """Follow each session, while it has a value to send in a field that needs tries."""
        table = self._table
        # A value that its session sends again in the same field says nothing new.
        firsts = distinct(sessions[sent.row], sent.field, sent.value)[0]
        rows, fields = sent.row[firsts], sent.field[firsts]
        places, values = picked(table.fields, fields), sent.value[firsts].tolist()
        ends = np.cumsum(counts := np.bincount(rows, minlength=len(lines)))
        telling = np.flatnonzero(counts + table.at(table.has_reply, lines))
        met: dict[int, dict[int, dict[Place, int]]] = {}
        is_tried = np.zeros(len(table.fields), bool)  # The fields that need no more tries.
        for stretch in filter(len, np.array_split(telling, _STRETCHES)):
            needed = rows[~is_tried[fields]]
            last_rows = np.full(sessions.max() + 1, NONE)
            last_rows[sessions[needed]] = needed
            met = {each: known for each, known in met.items() if last_rows[each] >= stretch[0]}
            own = stretch[stretch <= last_rows[sessions[stretch]]]
            columns = sessions, lines, ends - counts, ends, last_rows[sessions] + 1
            for session, line, start, end, last_line in zip(
                *(column[own].tolist() for column in columns), strict=True
            ):
                mentions = list(zip(places[start:end], values[start:end], strict=True))
                self._follow(line, mentions, met.setdefault(session, {}), is_tried)
                if line == last_line:
                    del met[session]

    def _follow(
        self,
        line: int,
        mentions: list[tuple[RequestField, int]],
        known: dict[int, dict[Place, int]],
        is_tried: Mask,
    ) -> None:
        """Count one request's tries, and add its values and its reply's to what is `known`."""
        for place, value in mentions:
            if not is_tried[place.number]:
                self._note(evidence := self._of[place], place, value, line, known)
                is_tried[place.number] = evidence.is_enough
        met: list[tuple[Place, int]] = [(s.column, s.value) for s in self._table.sightings(line)]
        met += mentions
        for held, value in met:
            if len(known) < _REMEMBERED:
                known.setdefault(value, {})[held] = line

    def _note_paging(self, sent: Mentions, before: Ints) -> None:
        """Count the requests that differ in just one value from the session's last of that shape.

        `before` has, for each row, the index of that earlier row.
        """
        earlier = before[sent.row]
        is_changed = ~among(mixed(earlier, sent.field, sent.value), mixed(*sent[:3]))
        changed = np.flatnonzero(is_changed & among(earlier, sent.row))
        changed = changed[distinct(*(column[changed] for column in sent[:3]))[0]]
        changed = changed[np.bincount(sent.row[changed])[sent.row[changed]] == 1]
        for number, own in groups(sent.field[changed]):
            place, uses = self._table.fields[number], changed[own]
            self._of[place].follows_itself = len(uses)
            uses = uses[among(sent.value[uses], place.samples)]
            in_field = sent.field == number
            latest = dict(
                zip(sent.row[in_field].tolist(), sent.value[in_field].tolist(), strict=True)
            )
            turns = zip(sent.value[uses].tolist(), earlier[uses].tolist(), strict=True)
            self._of[place].rises = sum(
                _is_above(place, new, latest.get(row)) for new, row in turns
            )

    def _note(
        self,
        evidence: _FieldEvidence,
        place: RequestField,
        value: int,
        line: int,
        known: dict[int, dict[Place, int]],
    ) -> None:
        """Count one try. `known` has the session's values so far, with their places and lines."""
        table = self._table
        evidence.values_of_sessions.setdefault(table.session[line], set()).add(value)
        evidence.people_of_values.setdefault(value, set()).add(table.person(line))
        holders = known.get(value, {})
        if place in holders:
            return
        # A hot value must not outvote the others, so only its 1st, 2nd, 4th... use is a try.
        evidence.tried[value] += 1
        if evidence.tried[value].bit_count() > 1:
            return
        others = evidence.decoys = evidence.decoys or list(place.samples)
        if value in place.samples:
            others = others.copy()
            others.remove(value)
        if line <= table.example_rows and len(others) < _DECOYS:
            others = _neighbours(place.samples.get(value, ""))
        count = _DECOYS_OF_AN_EXAMPLE if line <= table.example_rows else _DECOYS
        start = evidence.fields.tries * _DECOYS
        decoys = [others[(start + n) % len(others)] for n in range(min(count, len(others)))]
        tallies: list[tuple[_Tally, type]] = [(evidence.fields, RequestField)]
        if table.has_reply[line]:
            tallies.append((evidence.columns, ReplyColumn))
        for tally, kind in tallies:
            tally.tries += 1
            tally.decoys += len(decoys)
            if holders:
                tally.hits.update(held for held in holders if type(held) is kind)
            for decoy in filter(known.__contains__, decoys):
                tally.decoy_hits.update(held for held in known[decoy] if type(held) is kind)
        lists = {held: at for held, at in holders.items() if type(held) is ReplyColumn}
        for in_list in (True, False) if lists else ():
            alike = {held: at for held, at in lists.items() if held.in_list is in_list}
            evidence.latest.update(held for held, at in alike.items() if at == max(alike.values()))

    def sources(self, place: RequestField) -> dict[Place, int]:
        """The places from which sessions took a field's values, with their hits, best first."""
        if place not in self._sources:
            evidence = self._of[place]
            found = {
                held: hits
                for tally in (evidence.columns, evidence.fields)
                for held, hits in tally.hits.items()
                if self._is_source(place, held, tally)
            }
            ranked = sorted(found, key=lambda held: (-found[held], not agree(place, held)))
            self._sources[place] = {held: found[held] for held in ranked}
        return self._sources[place]

    def columns(self, place: RequestField) -> list[ReplyColumn]:
        return [held for held in self.sources(place) if isinstance(held, ReplyColumn)]

    def has_replies(self, place: RequestField) -> bool:
        return self._of[place].columns.tries > 0

    def share(self, place: RequestField, source: Place) -> float:
        """The share of a field's tries in which the session had met the value in `source`."""
        evidence = self._of[place]
        tally = evidence.columns if isinstance(source, ReplyColumn) else evidence.fields
        return tally.hits[source] / max(tally.tries, 1)

    def _is_source(self, place: RequestField, held: Place, tally: _Tally) -> bool:
        hits = tally.hits[held]
        share = hits / tally.tries
        if isinstance(held, ReplyColumn) and points_at(held, place):
            return True
        if is_distinctive(place):
            return hits > 1 or share >= _LEAST_SHARE
        if field_role(held.name) in (Role.AMOUNT, Role.TIME):
            return False
        if isinstance(held, ReplyColumn) and not self._of[place].latest[held]:
            return False
        if agree(place, held):
            return share >= _LEAST_SHARE / 2
        # The halves and ones keep a count of zero from meaning "impossible".
        chance = (tally.decoy_hits[held] + 0.5) / (tally.decoys + 1)
        is_surprising = share > 3 * chance and hits * math.log(share / chance) >= _LEAST_SURPRISE
        return is_surprising and share >= _LEAST_SHARE

    def overlap(self, one: Place, other: Place) -> float:
        """The share of the smaller place's values that the other has too, in any session."""
        mine, theirs = self.values[one], self.values[other]
        return len(mine & theirs) / max(min(len(mine), len(theirs)), 1)

    def is_personal(self, place: RequestField) -> bool:
        """Whether hardly any value is sent by two people."""
        people = self._of[place].people_of_values.values()
        return sum(len(each) > 1 for each in people) <= 0.03 * len(people)

    def is_constant_in_sessions(self, place: RequestField) -> bool:
        """Whether a session sends one value, which is not the same for all: its user's id, say."""
        sessions = self._of[place].values_of_sessions.values()
        changing = sum(len(values) > 1 for values in sessions)
        return len(place.samples) > 1 and changing <= 0.03 * len(sessions)

    def own_column(self, place: RequestField) -> ReplyColumn | None:
        """Where a read with no arguments tells each session the one value that it sends."""
        if not (self.is_constant_in_sessions(place) and self.is_personal(place)):
            return None
        sent = self._of[place].values_of_sessions
        for column, given in self._given.items():
            both = [given[session] in sent[session] for session in given.keys() & sent.keys()]
            is_telling = len(both) > 1 or is_distinctive(place) or is_id_name(column.name)
            if both and is_telling and sum(both) >= 0.9 * len(both):
                return column
        return None

    def turns_pages(self, place: RequestField) -> bool:
        """Whether a query field is what changes when a session asks for more of the same."""
        if not place.shape.reads or place.role is Role.FREE_TEXT:
            return False
        evidence = self._of[place]
        if not place.is_optional:
            return place.is_argument and 3 <= evidence.rises >= 0.7 * evidence.follows_itself
        own = [column for column in self.columns(place) if column.shape is place.shape]
        is_handed_over = any(not c.in_list and self.share(place, c) >= 0.6 for c in own)
        rows = min(place.count, _ROWS_READ * place.count // len(self._table) + 1)
        return is_handed_over or (place.is_argument and evidence.follows_itself >= 0.7 * rows)


def _is_above(place: RequestField, value: int, earlier: int | None) -> bool:
    new, old = place.samples.get(value, ""), place.samples.get(earlier or 0, "")
    return is_integer(new) and is_integer(old) and int(new) > int(old)


def _neighbours(text: str) -> list[int]:
    """Decoys for a field that has too few values: the numbers around this one.

    The smallest numbers get none, since they and their neighbours are in every reply.
    """
    if not is_integer(text) or int(text) <= _DECOYS:
        return []
    reach = min(int(text) - 1, _DECOYS_OF_AN_EXAMPLE // 2)
    return [hash(str(int(text) + gap)) for gap in range(-reach, reach + 1) if gap]


def is_distinctive(place: RequestField) -> bool:
    """Whether a field's values are too unusual to be equal to anything by chance."""
    texts = place.samples.values()
    unusual = sum(len(text) >= (5 if not text.isalpha() else 12) for text in texts)
    is_setting = place.role is Role.AMOUNT or (place.role is Role.OPTION and not place.is_integer)
    return unusual >= 0.8 * len(texts) and not is_setting


def points_at(column: ReplyColumn, place: RequestField) -> bool:
    """Whether a column is that part of the links to a field's route which the field fills."""
    shape = place.shape
    own = place.home or (shape.origin, (*shape.segments, place.address))
    return column.points_at == own


def subject(shape: Shape) -> frozenset[str]:
    """What a request is about: by its operation if its body names one, or else by its path."""
    return route_entity((*shape.segments, shape.operation.removeprefix(f"{GRAPHQL_OPERATION}=")))


def entity(place: Place) -> frozenset[str]:
    """What the values of a place are the ids of, going by names and routes."""
    shape = place.shape
    if isinstance(place, RequestField) and place.home:
        return route_entity(place.home[1][-2:])
    if isinstance(place, ReplyColumn) and place.points_at:
        return entity_of(place.name, "", route_entity(place.points_at[1][-2:]))
    route = subject(shape)
    named = entity_of(place.name, place.parent, route)
    # The items of a reply's outermost list are its route's things, whatever the envelope is called.
    path = (place.extractor.json or "") if isinstance(place, ReplyColumn) else ""
    is_outermost = path.partition("[*]")[2] == f".{place.name}"
    return named | entity_of(place.name, "", route) if is_outermost else named


def agree(place: RequestField, other: Place) -> bool:
    """Whether names or routes say that two places are about one thing."""
    if isinstance(other, RequestField):
        if place.home and place.home == other.home:
            return True
        names_a_thing = bool(other.segment) or is_id_name(other.name)
    else:
        names_a_thing = is_id_name(other.name) or bool(other.points_at)
        segments = tuple(filter(None, other.shape.segments))
        if place.home and segments == tuple(filter(None, place.home[1])):
            is_own = not entity_of(other.name, "", frozenset()) or not place.is_integer
            if is_own and other.is_unique and (names_a_thing or not place.is_integer):
                return True
    if not place.segment and name_words(place.name) == name_words(other.name):
        return not is_id_name(place.name) or same_entity(entity(place), entity(other))
    return names_a_thing and same_entity(entity(place), entity(other))
