import itertools
import re
import uuid
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from replaykit.replay.session.filler import filler
from replaykit.replay.session.fresh import Generators
from replaykit.replay.session.probe import StepFailed
from replaykit.traffic.exchange import to_bytes
from replaykit.workload.model import Gen


def values(count, run="run", unique="across_runs", seed=0, **gen):
    make = Generators({"g": Gen(unique=unique, **gen)}, run, seed).maker("g")
    return [make(ordinal) for ordinal in range(count)]


@pytest.mark.parametrize(
    ("gen", "pattern"),
    [
        ({"kind": "uuid", "like": "0190F3A2B4C87DEF8123456789ABCDEF"}, "[0-9A-F]{12}7[0-9A-F]{19}"),
        ({"kind": "text", "like": "Order 12-ab/CD"}, r"[A-Z][a-z]{4} \d\d-[a-z]{2}/[A-Z]{2}"),
        ({"kind": "text", "like": "9f86d081884c"}, "[0-9a-f]{12}"),
        ({"kind": "text", "like": "a.txt"}, r"[a-z]+\.[a-z]{3}"),
        ({"kind": "email", "like": "ann.smith@shop.test"}, r"[a-z]{3}\.[a-z]{5}@shop\.test"),
        ({"kind": "email", "domain": "example.org"}, r"[a-z]+@example\.org"),
        ({"kind": "digits", "like": "0012345678"}, r"\d{10}"),
        ({"kind": "number", "like": "123456789012"}, r"[1-9]\d{11}"),
        ({"kind": "counter"}, r"\d+"),
    ],
)
def test_values_keep_their_shape_and_differ_between_runs(gen, pattern):
    both = values(300, "one", **gen) + values(300, "two", **gen)
    assert len(set(both)) == 600
    assert all(re.fullmatch(pattern, str(value)) for value in both)


def test_uuids_are_valid():
    assert {uuid.UUID(text).version for text in values(50, kind="uuid")} == {4}


def test_phone_numbers_stay_fictional():
    numbers = values(2000, kind="phone", like="+1 (202) 555-0147")
    assert len(set(numbers)) == 2000
    assert all(re.fullmatch(r"\+1 \([2-9]\d\d\) 555-01\d\d", number) for number in numbers)


@given(st.sampled_from(["text", "digits"]), st.text("09aZ-é", max_size=3))
def test_a_crowded_shape_grows_and_names_never_collide(kind, like):
    gen = Gen(kind=kind, unique="in_run", like=like)
    fresh = Generators({"a": gen, "b": gen}, "run", 0)
    assert len({fresh.maker(name)(n) for name in "ab" for n in range(150)}) == 300


def test_only_values_that_are_not_unique_follow_the_seed():
    dice = {"kind": "int", "min": 1, "max": 6, "unique": "never"}
    assert values(60, "one", **dice) == values(60, "two", **dice) != values(60, seed=1, **dice)
    assert set(values(60, **dice)) == set(range(1, 7))


def test_a_range_that_is_used_up_is_the_generators_fault():
    assert sorted(values(3, kind="int", min=5, max=7)) == [5, 6, 7]
    with pytest.raises(StepFailed):
        values(4, kind="int", min=5, max=7)


@given(st.sampled_from(["text", "binary", "png", "jpeg", "gif", "pdf"]), st.integers(500, 140_000))
def test_filler_has_the_size_asked_for(file_format, size):
    assert len(to_bytes(filler(size, file_format))) == size


def test_png_filler_has_sound_chunks():
    data, kinds = to_bytes(filler(400, "png"))[8:], []
    while data:
        end = 8 + int.from_bytes(data[:4])
        assert zlib.crc32(data[4:end]) == int.from_bytes(data[end : end + 4])
        kinds.append(data[4:8])
        data = data[end + 4 :]
    assert kinds == [b"IHDR", b"fiLl", b"IDAT", b"IEND"]


def test_short_values_seldom_repeat_between_runs():
    runs = [set(values(40, str(run), kind="digits", like="1234")) for run in range(200)]
    assert sum(bool(one & other) for one, other in itertools.pairwise(runs)) < 8
