from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from replaykit.fields.node import Number
from replaykit.workload.syntax.dump import dump_document
from replaykit.workload.syntax.legend import with_legend
from replaykit.workload.syntax.nodes import parse_nodes
from replaykit.workload.syntax.values import read_plain

PIECES = [
    *"-?:,[]{}#&*!|>'\"%@`\\ \t\n\r\x00\x85\xa0\u2028\ufeff.0_ae=~é😀",
    "<<",
    "---",
    "no",
    "1",
]
TEXT = st.one_of(
    st.lists(st.sampled_from(PIECES), max_size=6).map("".join),
    st.binary(max_size=6).map(lambda data: data.decode("utf-8", "surrogateescape")),
    st.text(max_size=6),
)
TREES = st.recursive(
    TEXT | st.integers() | st.booleans() | st.none(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=8,
)


def assert_round_trip(tree):
    document = {"source": {"flow": tree}, "chains": [{"step": "a", "json": tree}]}
    text = dump_document(document)
    assert read_plain(parse_nodes(text.encode().decode())) == document
    assert yaml.safe_load(text) == document


@settings(max_examples=300)
@given(TREES)
def test_any_tree_reads_back_the_same(tree):
    assert_round_trip(tree)


@pytest.mark.parametrize(
    "text",
    [
        "NO",
        "y",
        "010",
        "0o17",
        "1e3",
        "1_000",
        "1:30",
        "19.90",
        ".5",
        "2026-01-02",
        "~",
        "null",
        "",
    ],
)
def test_text_that_some_yaml_would_type_is_quoted(text):
    assert dump_document({"name": text}).endswith(f'name: "{text}"\n')


def test_long_and_multi_line_text():
    assert_round_trip({"é" * 2000: {"k" * 2000: "a b " * 500 + "c"}})
    assert_round_trip(["a\n  b\n\n#c\n", "a\n\tb", {"k": "a\n---\nb"}])
    assert dump_document({"name": "a\n b"}).endswith("name: |-\n  a\n   b\n")


def test_raw_bytes_beside_text_that_looks_like_their_escape():
    assert_round_trip(
        ["\udc80", "\\udc80", "\\\udc80", "\\udc80\0", "\U000f0000", "\ud83d", "a\\udc80"]
    )
    assert_round_trip({"\udc80" * count: count for count in (80, 160, 400)})
    assert parse_nodes('"\\ud83d\\ude00"').value == "😀"


def test_numbers_keep_their_text():
    assert dump_document({"source": {"n1": Number("19.90")}}).endswith("  n1: 19.90\n")


@settings(max_examples=300)
@given(st.lists(st.sampled_from([*PIECES, "  ", "word " * 9]), max_size=12).map("".join))
def test_any_long_text_reads_back_the_same(text):
    filler = "word " * 20 + "word"
    assert_round_trip(
        {"a": text + filler, "b": [filler + text], "c": [{"d": text + filler + text}]}
    )


@pytest.mark.parametrize(
    ("query", "style"),
    [
        ("query Cart { " + "items { id name } " * 9 + "}", ">-"),
        ("\n  query Cart {\n    items { id }\n  }\n", "|2"),
        ("query Cart {\r\n" + "  items { id name }\r\n" * 9 + "}", '"\\'),
    ],
)
def test_a_long_query_takes_several_lines(query, style):
    text = dump_document({"chains": [{"step": "a", "json": {"query": query}}]})
    assert f"query: {style}\n" in text and max(map(len, text.splitlines())) <= 100


def test_layout_is_that_of_the_shipped_example():
    stored = (Path(__file__).parents[2] / "workloads/shop.yaml").read_text()
    assert with_legend(dump_document(yaml.safe_load(stored)), False) == stored.replace(
        "../schemas/", ""
    )
