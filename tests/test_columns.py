from unittest import mock

from hypothesis import given
from hypothesis import strategies as st

from replaykit.bulk import columns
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
def test_a_numbering_holds_more_than_its_recent_hashes(hashes):
    numbers = {key: number for number, key in enumerate(dict.fromkeys(hashes))}
    numbering = Numbering()
    with mock.patch.object(columns, "_RECENT_NUMBERS", 1):
        for key, number in numbers.items():
            numbering.add(key, number)
    asked = [*hashes, 5, 2**62]
    assert list(map(numbering.get, asked)) == list(map(numbers.get, asked))
    assert numbering.get_all(ints(asked)).tolist() == [numbers.get(key, NONE) for key in asked]
