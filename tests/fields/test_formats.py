"""Each format serves requests, replies and extractors."""

import base64
import gzip
import html
import json
import re
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from replaykit.fields.extract import Extractor, as_text, compile_extractor, compile_search
from replaykit.fields.inside import nested_values
from replaykit.fields.reply import Reply
from replaykit.fields.reply_values import Walk, inner_values, reply_values, searchable

WRAPPERS = {
    "json": lambda text: json.dumps({"payload": text}),
    "xml": lambda text: f"<payload>{html.escape(text)}</payload>",
    "base64": lambda text: base64.b64encode(text.encode()).decode(),
    "gzip": lambda text: base64.b64encode(gzip.compress(json.dumps([text]).encode())).decode(),
    "url": lambda text: f"/next?payload={quote(text, '')}",
    "form": lambda text: f"page=1&payload={quote(text, '')}",
    "data url": lambda text: "data:text/plain;base64," + base64.b64encode(text.encode()).decode(),
}


def reply_of(body, media_type="application/json"):
    return Reply(200, [("Content-Type", media_type)], body.encode(), {})


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(sorted(WRAPPERS)), min_size=1, max_size=3))
def test_a_value_is_found_in_a_reply_under_any_encodings_of_a_request(layers):
    def reply_with(text):
        for layer in layers:
            text = WRAPPERS[layer](text)
        return reply_of(json.dumps({"state": text}))

    recorded, live = "ticket-4f9a2c71e0", "ticket-b83d05aa19"
    (whole,) = reply_values(reply_with(recorded))
    (value,) = nested_values(whole, Walk(lambda text: text == recorded))
    assert compile_extractor(value.extractor)(reply_with(live)) == live


@pytest.mark.parametrize("layer", WRAPPERS)
def test_a_word_under_an_encoding_can_be_searched_for(layer):
    body = json.dumps({"state": WRAPPERS[layer]("ticket 4f9a2c71e0")}).encode()
    assert b"4f9a2c71e0" in re.findall(rb"\w+", searchable(body))


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.text('aAeyJ07%/?&=.:{}[]"<> \\n', max_size=40))
def test_every_part_of_any_text_is_found_again(text):
    reply = reply_of(json.dumps([text]))
    searchable(reply.body)
    for whole in reply_values(reply):
        for part in (*inner_values(whole, Walk()), *nested_values(whole, Walk())):
            assert part.text in map(as_text, compile_search(part.extractor)(reply, None, None))


def test_the_rows_of_a_csv_reply_are_holders():
    reply = reply_of("id,slug\n7,oak\n9,ash\n", "text/csv")
    found = {value.text: value for value in reply_values(reply)}
    assert (found["9"].name, found["9"].extractor) == ("id", Extractor(body=True, inside="csv.0"))
    assert found["7"].holder == found["oak"].holder != found["ash"].holder


def test_an_address_never_quotes_a_key_that_is_data():
    (whole,) = reply_values(reply_of(json.dumps([WRAPPERS["base64"]('{"jdoe": "abc123"}')])))
    walk = Walk(lambda text: text == "abc123")
    assert len(list(nested_values(whole, walk))) == 1
    assert not list(nested_values(whole, walk._replace(may_quote=lambda key: key != "jdoe")))
