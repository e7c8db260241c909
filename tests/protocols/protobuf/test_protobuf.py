import contextlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from replaykit.fields.formats.protobuf_text import MEDIA_TYPE, as_json
from replaykit.fields.http import part_nodes
from replaykit.fields.protobuf import MAX_NESTING, UnfitValue, encode, wire_fields
from replaykit.fields.tree import children
from replaykit.protocols.protobuf.reading import read_message
from replaykit.protocols.protobuf.schema import Schema
from replaykit.wire.errors import ProtocolError
from tests.support.grpc_shop import DESCRIPTOR_SET, TYPES

SCHEMA = Schema()
SCHEMA.add(DESCRIPTOR_SET)
ITEMS = st.builds(
    TYPES["AddItemRequest"],
    order_id=st.integers(-(2**63), 2**63 - 1),
    sku=st.text(),
    quantity=st.integers(-(2**31), 2**31 - 1),
    price=st.floats(allow_nan=False),
    offsets=st.lists(st.integers(-(2**31), 2**31 - 1)),
)


@given(ITEMS, st.booleans())
def test_what_the_protobuf_library_writes_comes_back_byte_for_byte(item, named):
    data = item.SerializeToString()
    tree = read_message(data, SCHEMA, ".shop.v1.AddItemRequest" if named else "")
    assert encode(json.loads(as_json(tree))) == data


@given(st.binary(max_size=60))
def test_any_bytes_are_read_or_refused(data):
    with contextlib.suppress(ProtocolError):
        again = encode(read_message(data))
        assert {f.number for f in wire_fields(again)} == {f.number for f in wire_fields(data)}
    with contextlib.suppress(ProtocolError):
        Schema().add(data)


@given(ITEMS)
def test_each_node_spans_its_own_value(item):
    text = as_json([read_message(item.SerializeToString()), {}, {"3": {"1": ["a", 'b"']}}])
    (root,) = part_nodes(("body", MEDIA_TYPE, text))
    nodes = children(root)
    assert [node.text for node in nodes[-2:]] == ["a", 'b"']
    assert all(text[node.start : node.end] == node.escape.encode(node.text) for node in nodes)


@pytest.mark.parametrize(
    ("data", "read"),
    [
        (b"Hi", {"1": "Hi"}),
        (b'"$' + b"a" * 36, {"1": {"4": "a" * 36}}),
        (b"\x01\x02\xac\x02", {"1 packed int64": [1, 2, 300]}),
        ("Anne".encode("utf-16-le"), {"1 bytes": "41006e006e006500"}),
    ],
)
def test_a_field_with_no_schema_is_read_by_its_looks(data, read):
    assert read_message(bytes([0x0A, len(data)]) + data) == read


def test_what_nests_too_deeply_stays_bytes():
    tree = {"1": 1}
    for _ in range(MAX_NESTING * 4):
        tree = {"1": tree}
    read = read_message(data := encode(tree))
    assert as_json(read).count("{") == MAX_NESTING + 1
    assert encode(read) == data


@pytest.mark.parametrize("tree", [{"0": 1}, {"1 bytes": "secret"}, {"1 int32": "secret"}, []])
def test_an_unfit_value_is_refused_without_being_shown(tree):
    with pytest.raises(UnfitValue) as refusal:
        encode(tree)
    assert "secret" not in str(refusal.value)
