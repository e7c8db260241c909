"""Ids that are taken in bulk come out as they would one by one."""

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from replaykit.bulk.spill import spilling
from replaykit.detect.inner import is_mentioned, is_plain
from replaykit.detect.names import Role
from replaykit.detect.usual_ids import plain_among, usual_ids
from replaykit.detect.values import classify
from replaykit.errors import InputError
from replaykit.fields.http import part_nodes
from replaykit.sanitize.scan import FinalScan
from replaykit.sanitize.standins.table import StandIns

UUID = "0b1c2d3e-4f50-4617-8829-3a4b5c6d7e8f"
WORDY_UUID = UUID[:24] + "deadbeefcafe"
ids = st.one_of(
    st.text("0123456789", min_size=1, max_size=9),
    st.sampled_from([16, 20, 32])
    .flatmap(lambda n: st.binary(min_size=n, max_size=n))
    .map(bytes.hex),
    st.uuids().map(str),
)


@st.composite
def near_ids(draw):
    text = draw(ids)
    at = draw(st.integers(0, len(text) - 1))
    return (
        text[:at]
        + draw(st.sampled_from(["", "-", "g", "A", "é", "٣", "\n", "00"]))
        + text[at + 1 :]
    )


columns = st.lists(ids | near_ids() | st.text(max_size=40), max_size=30, unique=True)


def test_each_form_is_told_from_what_is_nearly_it():
    texts = ["7", "a1" * 16, UUID, "", "12345678", "1" * 32, UUID.upper(), UUID[::-1]]
    found = usual_ids(texts)
    assert [mask.nonzero()[0].tolist() for mask in found[1:]] == [[0], [1], [2]]
    assert found.others.tolist() == [3, 4, 5, 6, 7]


@given(columns)
@example([])
def test_kinds_are_those_of_each_value(texts):
    assert usual_ids(texts).kinds(texts) == list(map(classify, texts))


@given(columns)
def test_plain_values_are_those_that_are_plain_alone(texts):
    node, expected = part_nodes(("query", "", "id=0"))[-1], []
    for node.text in texts:
        expected.append(is_plain(node) and is_mentioned(node.text))
    assert plain_among(node, texts, mentioned=True).tolist() == expected


@given(columns.map(lambda texts: list(filter(None, texts))))
def test_stand_ins_are_those_of_each_value(tmp_path_factory, texts):
    one, other = (StandIns(b"key", tmp_path_factory.getbasetemp()) for _ in range(2))
    for text in texts:
        one.observe(text)
        other.observe(text)
    found = usual_ids(texts)
    made = one.replace_all(texts, found, found.kinds(texts), Role.NONE)
    assert made == [other.replace(text) for text in texts]


@pytest.mark.parametrize("leaked", ["c4" * 16, "9e" * 32, UUID, WORDY_UUID, "kim@quandrik.example"])
def test_the_final_scan_finds_an_original_that_was_hidden_among_others(leaked):
    texts = ["17", "5d" * 20, UUID[:-2] + "00", leaked]
    found = usual_ids(texts)
    with spilling() as spill:
        scan = FinalScan(spill)
        scan.hide("Zörvel Quandrik", "json.who")
        scan.hide_all(texts, found, found.kinds(texts), "query.after")
        scan.read(f"17\nnext: /feed/{leaked.upper()}\n", "the timeline")
        with pytest.raises(InputError, match=r"query\.after"):
            scan.finish()
