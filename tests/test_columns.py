import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from replaykit.bulk import column_cache, columns
from replaykit.bulk.columns import NONE, Coded, Numbering, distinct, groups, ints, previous, ranks
from replaykit.traffic.exchange import Exchange
from replaykit.traffic.rows import Rows

NUMBERS = st.lists(st.sampled_from([-(2**63), -1, 0, 1, 2, 70_000, 2**63 - 1]), max_size=30)


@given(NUMBERS, NUMBERS)
def test_combinations_are_numbered_by_their_first_rows(one, other):
    pairs = list(zip(one, other, strict=False))
    firsts, codes = distinct(ints(one[: len(pairs)]), ints(other[: len(pairs)]))
    assert [pairs[row] for row in firsts] == list(dict.fromkeys(pairs))
    assert firsts[codes].tolist() == list(map(pairs.index, pairs))


@given(NUMBERS)
def test_rows_are_related_to_those_with_the_same_number(numbers):
    rows = {number: [n for n, each in enumerate(numbers) if each == number] for number in numbers}
    assert [(n, own.tolist()) for n, own in groups(ints(numbers))] == sorted(rows.items())
    places = [rows[number].index(row) for row, number in enumerate(numbers)]
    assert ranks(ints(numbers)).tolist() == places
    before = [[NONE, *rows[number]][place] for number, place in zip(numbers, places, strict=True)]
    assert previous(ints(numbers)).tolist() == before


@given(st.lists(st.lists(st.sampled_from("abc"), max_size=6), min_size=1, max_size=4))
def test_joined_columns_keep_their_rows(parts):
    whole = [value for part in parts for value in part]
    joined = Coded.joined(list(map(Coded.of, parts))).compacted()
    assert (joined.tolist(), joined.values) == (whole, list(dict.fromkeys(whole)))


def test_a_number_beyond_64_bits_is_cut():
    exchange = Exchange(1, 2, 3, "", "", "GET", "/", (), 200, reply_size=10**30)
    assert list(Rows.of([exchange])) == [exchange._replace(reply_size=2**62)]


@given(NUMBERS)
def test_a_numbering_holds_all_that_was_added(hashes):
    numbers = {key: number for number, key in enumerate(dict.fromkeys(hashes))}
    numbering = Numbering()
    for key, number in numbers.items():
        numbering.add_all(ints([key]), ints([number]))
    asked = [*hashes, 5, 2**62]
    assert list(map(numbering.get, asked)) == list(map(numbers.get, asked))
    assert numbering.get_all(ints(asked)).tolist() == [numbers.get(key, NONE) for key in asked]


@given(st.lists(st.integers(-(2**63), 2**63 - 1), min_size=1, max_size=300))
def test_numbers_that_share_a_slot_stay_apart(numbers):
    firsts, codes = distinct(ints(numbers := numbers + numbers[::-1]))
    assert firsts[codes].tolist() == list(map(numbers.index, numbers))


def test_a_full_cache_keeps_the_older_entries_of_each_place(monkeypatch):
    monkeypatch.setattr(column_cache, "_LEAST_ENTRIES", 100)
    cache = column_cache.ColumnCache(rows=0)
    for place, hashes in ("large", range(70)), ("small", range(5)), ("large", range(99, -1, -1)):
        entries = cache.of(place)
        slots = entries.slots(ints(hashes))
        entries.kinds[slots] = entries.objects[slots] = ints(hashes)
    cache.trim()
    for place, kept in ("large", 50), ("small", 5):
        entries = cache.of(place)
        slots = entries.slots(np.arange(100))
        assert entries.kinds[slots].tolist() == [*range(kept), *[NONE] * (100 - kept)]
        assert entries.objects[slots].tolist() == [*range(kept), *[None] * (100 - kept)]


def test_a_number_and_its_negative_mix_apart():
    first, second = np.mgrid[-50:50, -50:50].reshape(2, -1)
    assert len(set(columns.mixed(first, second).tolist())) == len(first)
