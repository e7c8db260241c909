"""Runs the steps that lead from a capture's table to its kinds of record."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from itertools import combinations

from replaykit.correlate.entities import entity_of, is_id_name, slug
from replaykit.correlate.records.aliases import AliasPair, find_aliases, share_a_home
from replaykit.correlate.records.compounds import join_compounds
from replaykit.correlate.records.evidence import RecordEvidence, entity, subject
from replaykit.correlate.records.keys import Groups, find_keys
from replaykit.correlate.records.lifecycle import find_made, find_spent
from replaykit.correlate.records.listings import Listings
from replaykit.correlate.records.model import RecordKey, RecordKind, Records
from replaykit.correlate.records.nesting import Occurrences, find_parents
from replaykit.correlate.records.numbering import number_records
from replaykit.correlate.records.owners import split_owned
from replaykit.correlate.records.searches import Matches, find_searches
from replaykit.correlate.table import CaptureTable, ReplyColumn, RequestField, Shape, is_integer
from replaykit.detect.inner import kind_of
from replaykit.detect.names import Role
from replaykit.detect.values import Kind as ValueKind

# If no value of a pager is this low, it holds cursors and not page numbers.
_HIGHEST_FIRST_PAGE = 200


def infer_records(
    table: CaptureTable,
    evidence: RecordEvidence,
    matches: Mapping[RequestField, Matches],
    taken: Collection[RequestField],
    stays: Callable[[RequestField, str], bool],
    may_quote: Callable[[str], bool],
    drawn_on: Collection[object],
) -> Records:
    """Find the kinds of record, their keys and their lists.

    `taken` are the fields that a login fills. `stays` says whether the sanitizer keeps a value, and
    `may_quote` whether a word may be used as a name. `drawn_on` are the shapes whose replies other
    requests link to; it is given only for a capture of few people.
    """
    records = _with_pagers(table, evidence)
    taken = {*taken, *records.pagers.values()}
    keys = find_keys(table, evidence, taken)
    join_compounds(table, keys)
    occurrences = Occurrences(table, keys)
    find_parents(table, keys, occurrences)
    aliases = find_aliases(table, occurrences)
    records.kinds = _kinds(keys, aliases)
    number_records(table, records.kinds, occurrences, aliases)
    find_made(table, occurrences, evidence)
    find_spent(table, occurrences)
    opened = _opened(keys, evidence, drawn_on)
    records.kinds += find_searches(table, matches, occurrences, taken, stays, opened)
    records.kinds = [kind for kind in records.kinds if _has_records(kind)]
    records.keys = {f: key for kind in records.kinds for key in kind.keys for f in key.fields}
    _guess_page_numbers(table, records)
    others = (place for place in table.fields if place not in taken and place not in records.keys)
    records.handed_on = {p: columns for p in others if (columns := _handed_on(p, evidence))}
    _name(records.kinds, may_quote)
    listings = Listings(table, evidence, records)
    for kind in records.kinds:
        listings.choose(kind)
    split_owned(table, occurrences, records)
    listed = {each.shape for kind in records.kinds if not kind.search for each in kind.lists}
    for kind in [kind for kind in records.kinds if kind.is_option]:
        if (place := kind.keys[0].fields[0]).shape not in listed:
            records.kinds.remove(kind)
            records.keys.pop(place, None)
    return records


def _opened(
    keys: list[RecordKey], evidence: RecordEvidence, drawn_on: Collection[object]
) -> dict[Shape, ReplyColumn]:
    """For each list whose results sessions opened, the column that they took.

    Kinds whose records were all created in the capture are left out: a journey that searches for
    what it created finds it on any target.
    """
    return {
        column.shape: column
        for key in keys
        if len(key.kind.made) < len(key.kind.parents)
        for place in key.fields
        for column in evidence.columns(place)
        if column.in_list and column.shape in drawn_on
    }


def _has_records(kind: RecordKind) -> bool:
    return bool(kind.parents) and (not kind.parent or _has_records(kind.parent))


def _with_pagers(table: CaptureTable, evidence: RecordEvidence) -> Records:
    """Start a `Records` with the fields that turn pages, as numbers or as cursors."""
    records = Records()
    for place in filter(evidence.turns_pages, table.fields):
        texts = place.samples.values()
        # Page numbers and offsets mean the same on any target, and many sessions send each.
        counts = place.is_integer and (
            len(texts) <= max(3, place.count / 2) or not place.is_optional
        )
        if counts and min(int(text) for text in texts if text.isdigit()) <= _HIGHEST_FIRST_PAGE:
            records.pagers.setdefault(place.shape, place)
        elif not all(kind_of(text) is ValueKind.WORDS and len(text) < 16 for text in texts):
            records.pagers[place.shape] = place
            given = [column for column in evidence.columns(place) if column.shape is place.shape]
            records.cursors[place] = min(given, key=lambda column: column.in_list, default=None)
    return records


def _handed_on(place: RequestField, evidence: RecordEvidence) -> list[ReplyColumn]:
    """The reply column from which sessions mostly take a number that is no key, if any."""
    if not place.is_integer or place.role in (Role.AMOUNT, Role.TIME):
        return []
    columns = (column for column in evidence.columns(place) if not column.in_list)
    return [column for column in columns if evidence.share(place, column) >= 0.6][:1]


def _guess_page_numbers(table: CaptureTable, records: Records) -> None:
    """Guess the pager of reads that no session paged through.

    People also jump straight to a page. A wrong guess costs set-up only a request or two.
    """
    for shape in (each for each in table.shapes if each.reads and each not in records.pagers):
        counters = {
            place: sorted(int(text) for text in place.samples.values() if is_integer(text))
            for place in shape.fields.values()
            if place.is_argument and place.is_integer and place not in records.keys
        }
        # Pages count 1, 2, 3, and offsets from 0. A page's size does neither.
        likely = [p for p, numbers in counters.items() if {0, 2} & {*numbers} and numbers[-1]]
        if likely:
            records.pagers[shape] = max(
                likely, key=lambda p: (p.role is Role.AMOUNT, len(counters[p]))
            )


def _kinds(keys: list[RecordKey], aliases: Iterable[AliasPair]) -> list[RecordKind]:
    """Group the keys that name the same records into kinds, each after its parent."""
    groups = Groups(keys)
    for alias in aliases:
        groups.join(alias.first_key, alias.second_key)
    for key in keys:
        groups.join(key, key.principal or key)
    for one, other in combinations(keys, 2):
        if (
            one.is_integer != other.is_integer
            and share_a_home(one, other)
            and not (one.principal or other.principal)
        ):
            if one.parent is not other and other.parent is not one:
                groups.join(one, other)
    kinds = [RecordKind("", sorted(group, key=keys.index)) for group in groups.all()]
    for kind in kinds:
        for key in kind.keys:
            key.kind = kind
    for kind in kinds:
        # An issue's id may be sent with its tenant, and its number with its project in that tenant.
        innermost_first = sorted(kind.keys, key=_depth, reverse=True)
        for parent in (key.parent.kind for key in innermost_first if key.parent):
            kind.parent = kind.parent or (None if parent.lies_in(kind) else parent)
    return sorted(kinds, key=lambda kind: kind.depth)


def _depth(key: RecordKey) -> int:
    return _depth(key.parent) + 1 if key.parent else 0


def _is_slug(key: RecordKey) -> bool:
    texts = key.fields[0].samples.values()
    return sum(any(map(str.isalpha, text.split("-")[:2])) for text in texts) > len(texts) / 2


def _name(kinds: list[RecordKind], may_quote: Callable[[str], bool]) -> None:
    """Name each kind after its noun, and each key after its member in a list."""

    def first_free(words: Iterable[str], fallback: str, used: set[str]) -> str:
        names = [slug(word) for word in words if len(word) > 1 and may_quote(word)] or [fallback]
        names += (f"{names[0]}_{number}" for number in range(2, len(used) + 3))
        used.add(name := next(name for name in names if name not in used))
        return name

    kind_names: set[str] = set()
    for kind in kinds:
        places = [place for key in kind.keys for place in key.fields]
        if kind.search:
            is_term = kind.search == "words"
            kind.name = first_free(["term" if is_term else places[0].name], "filter", kind_names)
            continue
        lists = [c.shape for key in kind.keys for c in key.columns[:3] if c.in_list]
        nouns = [*map(entity, places), *(subject(shape) for shape in lists)]
        kind.name = first_free(
            (word for each in nouns for word in sorted(each)), "record", kind_names
        )
        key_names: set[str] = set()
        for key in kind.keys:
            members = [c.name for c in key.columns if c.in_list and c.extractor.json]
            members = [name for name in members if is_id_name(name) or not key.is_integer]
            members.sort(key=lambda name: bool(entity_of(name, "", frozenset())))
            plain = not any(column.points_at for column in key.columns[:1])
            fallback = "id" if key.is_integer else "slug" if _is_slug(key) else "key"
            key.name = first_free(members[:1] if plain else (), fallback, key_names)
