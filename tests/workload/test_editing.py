"""Editing a workload's text keeps its comments, whatever its layout."""

import copy
import json

import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from replaykit.fields.node import Number
from replaykit.workload.syntax.editing import comments_in, edited, read_document

TEXT = """\
---
# one
replaykit: 2   # two
name: "a # b"
services:
    app: {protocol: http,   # three
          cookies: none}
chains:
- chain: buy
  steps:
  # four
  -
    # five
    step: first
    http: POST /a
    text: |   # six
      line # not a comment

      # nor this
    # seven
    expect: {status: 200}

  -   think: 1s  # eight
      parallel:
      - {step: second, http: GET /b, expect: {status: 200}}
      - step: third   # nine
        http: POST /c
        json:
          items:
          - - 19.90
            - "\\udc80"
          - sku: a    # ten
            more: plain text
              on two lines
          empty:
        expect:
            status: 200
# eleven"""
NEW = st.sampled_from(["text", Number("1.50"), "two\nlines\n", {"a": ["b", {"c": None}]}, [], True])


def containers(value):
    if isinstance(value, dict | list):
        yield value
        for item in value.values() if isinstance(value, dict) else value:
            yield from containers(item)


@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.data())
def test_any_change_keeps_every_comment(data):
    document = read_document(TEXT)
    for number in range(data.draw(st.integers(1, 4))):
        chosen = data.draw(st.sampled_from(list(containers(document))))
        value = copy.deepcopy(data.draw(NEW))
        if isinstance(chosen, dict):
            free = [k for k in chosen if k not in ("chains", "chain", "steps", "step", "parallel")]
            key = data.draw(st.sampled_from([*free, f"new{number}"]))
            if chosen.pop(key, None) is None or data.draw(st.booleans()):
                chosen[key] = value
        elif chosen is not document["chains"]:
            if any(isinstance(item, dict) and "http" in item for item in chosen):
                value = {"step": f"new{number}", "http": "GET /", "json": value}
            chosen.insert(data.draw(st.integers(0, len(chosen))), value)
            if data.draw(st.booleans()):
                chosen.reverse()
    result = edited(TEXT, document)
    assert read_document(result) == document
    assert sorted(comments_in(result)) == sorted(comments_in(TEXT))
    assert len(comments_in(result)) == 11


def test_a_comment_stands_above_the_nearest_line_that_holds_its_place():
    steps = "chains", "buy", "steps"
    comments = {(*steps, "second", "http"): ["# A"], (*steps, "third", "json", "empty"): ["# B"]}
    result = edited(TEXT, read_document(TEXT), comments)
    assert "      # A\n      - {step: second" in result
    assert "          # B\n          empty:" in result
    assert result.replace("      # A\n", "").replace("          # B\n", "") == TEXT + "\n"


def test_a_workload_in_the_style_of_json_is_written_out():
    text = json.dumps({"replaykit": 2, "chains": [{"chain": "a", "steps": [{"step": "b"}]}]})
    result = edited(text, read_document(text) | {"name": "x"})
    assert yaml.safe_load(result) == json.loads(text) | {"name": "x"}
