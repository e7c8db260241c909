"""Every codec reaches its values, and puts new ones back without touching another byte."""

import base64
import gzip
import html
import json
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from replaykit.detect.inner import descend
from replaykit.fields.node import Form, Node, splice
from replaykit.fields.tree import MAX_DEPTH, children
from replaykit.traffic.exchange import to_text


def b64(text):
    return base64.urlsafe_b64encode(text.encode()).decode().rstrip("=")


def in_json(value):
    return json.dumps({"k": value})


def part(value):
    return f'--b\r\nContent-Disposition: form-data; name="k"\r\n\r\n{value}\r\n--b--\r\n'


# A media type, and how a body of it holds a value.
CODECS = {
    "json": ("application/json", lambda v: f'{{ "n": 1.50e0,\n "k" : {json.dumps(v)} }}'),
    "json lines": ("application/x-ndjson", lambda v: f"{{}}\n{in_json(v)}\n"),
    "json in json": ("application/json", lambda v: in_json(in_json(v))),
    "form": ("application/x-www-form-urlencoded", lambda v: f"n=%7e&k={quote_plus(v)}"),
    "xml": ("text/xml", lambda v: f"<a  n='1'><k>{html.escape(v, quote=False)}</k></a >"),
    "xml attribute": ("text/xml", lambda v: f'<a k="{html.escape(v)}"/>'),
    "multipart": ("multipart/form-data; boundary=b", part),
    "csv": ("text/csv", lambda v: 'n,k\n1,"{}"\n'.format(v.replace('"', '""'))),
    "graphql": ("application/graphql", lambda v: f"{{ x: a(k: {json.dumps(v)}, e: UP) {{ id }} }}"),
    "base64": ("application/json", lambda v: in_json(b64(in_json(v)))),
    "jwt": ("application/json", lambda v: in_json(f"{b64(in_json(1))}.{b64(in_json(v))}.c2ln")),
    "url": ("application/json", lambda v: in_json(f"https://a.test/p?k={quote(v, '')}")),
    "gzip": ("", lambda v: to_text(gzip.compress(in_json(v).encode()))),
}
# The space keeps a value from being read as a further encoding.
VALUES = st.text("ab é漢😀\"'\\&<>=+%/,;", max_size=12).map(lambda text: f"x {text}y")


def body(media_type, text):
    node = Node(text, "body", form=Form.BODY)
    node.media_type = media_type
    return node


def leaves(node):
    inner = children(node)
    return [node] if inner is None else [leaf for child in inner for leaf in leaves(child)]


def rewritten(node, old, new):
    if (inner := children(node)) is None:
        return new if node.text == old else node.text
    changes = [(c, text) for c in inner if (text := rewritten(c, old, new)) != c.text]
    return splice(node.text, changes)


@pytest.mark.parametrize("name", CODECS)
@given(old=VALUES, new=VALUES)
def test_a_value_is_reached_and_replaced(name, old, new):
    media_type, holding = CODECS[name]
    before = [(leaf.address, leaf.text) for leaf in leaves(body(media_type, holding(old)))]
    assert old in [text for _, text in before]
    changed = rewritten(body(media_type, holding(old)), old, new)
    after = [(leaf.address, leaf.text) for leaf in leaves(body(media_type, changed))]
    assert after == [(address, new if text == old else text) for address, text in before]


@pytest.mark.parametrize("name", sorted(set(CODECS) - {"gzip"}))
def test_every_other_byte_stays(name):
    media_type, holding = CODECS[name]
    assert rewritten(body(media_type, holding("Jane")), "Jane", "Mary") == holding("Mary")


@given(st.sampled_from(sorted(CODECS)), st.data())
def test_damaged_input_gives_spans_in_order_and_no_error(name, data):
    media_type, holding = CODECS[name]
    text = holding("a=b, c")
    cut = data.draw(st.integers(0, len(text)))
    text = text[:cut] + data.draw(st.text('"<>{}[]\\%\n-', max_size=3)) + text[cut + 1 :]
    found, containers = [], []
    descend([body(media_type, text)], found, containers)
    for container in containers:
        edges = [at for child in children(container) or () for at in (child.start, child.end)]
        assert edges == sorted(edges)
        assert all(0 <= at <= len(container.text) for at in edges)


def test_encodings_are_opened_to_a_bounded_depth():
    text = "Jane"
    for _ in range(MAX_DEPTH):
        text = b64(in_json(text))
    found = leaves(Node(text, "query.k"))
    assert "Jane" not in [leaf.text for leaf in found]
    assert max(leaf.depth for leaf in found) == MAX_DEPTH + 1


@pytest.mark.parametrize(
    ("media_type", "text"),
    [
        ("application/json", '{"a": "cut'),
        ("text/xml", '<!DOCTYPE a [<!ENTITY e "Jane">]><a>&e;</a>'),
        ("multipart/form-data; boundary=b", "Jane\r\n" + part("x")),
        ("image/png", "\x00\x01\x02\x03"),
    ],
)
def test_what_cannot_be_read_is_marked_as_binary(media_type, text):
    node = body(media_type, text)
    assert children(node) is None
    assert node.form is Form.BINARY
