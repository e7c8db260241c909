import base64
import gzip
import hashlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from replaykit.fields.node import Number
from replaykit.workload import units
from replaykit.workload.filters import FILTERS, FilterError, as_bytes
from replaykit.workload.template import Ref, TemplateError, escape, parse_template

AWKWARD = st.lists(st.sampled_from(["<", ">", "<<", ">>", "gen.a", "|", "${x}", "\\"])).map("".join)


@given(AWKWARD, AWKWARD, AWKWARD)
def test_escaped_text_stays_text_around_references(before, between, after):
    ref = Ref("got", ("login", "token"), ("sha256", "hex"))
    text = f"{escape(before)}{ref}{escape(between)}{ref}{escape(after)}"
    template = parse_template(text)
    assert template.parts == tuple(p for p in (before, ref, between, ref, after) if p)
    assert str(template) == text


@pytest.mark.parametrize(
    "text",
    ["a << b", "<<gen>>", "<<gen.A>>", "<< gen.a >>", "<<gen.a", "<<<<gen.a>>", "<<gen.a|>>"],
)
def test_a_stray_opener_is_refused(text):
    with pytest.raises(TemplateError):
        parse_template(text)


@pytest.mark.parametrize(
    ("name", "value", "result"),
    [
        ("string", True, "true"),
        ("string", Number("19.90"), "19.90"),
        ("int", "042", 42),
        ("number", "1.50", Number("1.50")),
        ("base64url", "\udcff\udcfe", "__4"),
        ("url", "a b/é~", "a%20b%2F%C3%A9~"),
        ("form", "a b/", "a+b%2F"),
        ("path", "a b/c", "a%20b/c"),
        ("url_decode", "%ff+", "\udcff+"),
        ("json", 'a"\n', 'a\\"\\n'),
        ("json_value", {"a": [Number("1.0"), None, "é"]}, '{"a":[1.0,null,"é"]}'),
        ("xml", "<a&'>", "&lt;a&amp;&apos;&gt;"),
    ],
)
def test_filter(name, value, result):
    assert (found := FILTERS[name](value)) == result
    assert type(found) is type(result)


@given(st.binary())
def test_raw_bytes_pass_through_filters(data):
    text = data.decode("utf-8", "surrogateescape")
    assert FILTERS["hex"](FILTERS["sha256"](text)) == hashlib.sha256(data).hexdigest()
    assert base64.b64decode(FILTERS["base64"](text)) == data
    assert gzip.decompress(as_bytes(FILTERS["gzip"](text))) == data


@pytest.mark.parametrize(("name", "value"), [("int", "1_0"), ("number", "nan"), ("upper", None)])
def test_filter_refuses(name, value):
    with pytest.raises(FilterError):
        FILTERS[name](value)


@given(st.integers(-(10**12), 10**12))
def test_durations_round_trip(microseconds):
    text = units.format_duration(microseconds / 1e6)
    assert round(units.parse_duration(text, signed=True) * 1e6) == microseconds


def test_units():
    assert [units.parse_duration(t) for t in ("1h30m", "250ms", ".5 S", "0")] == [
        5400,
        0.25,
        0.5,
        0,
    ]
    assert units.parse_percent("0.1%") == 0.001
    assert [units.format_percent(f) for f in (1, 0.125, 1e-7)] == ["100%", "12.5%", "0.00001%"]
    for text in ("30", "-1s", "1 week", ""):
        with pytest.raises(ValueError, match="unit"):
            units.parse_duration(text)
