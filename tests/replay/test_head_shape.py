"""Replies that match their step's learned head are read as the parser would read them."""

import gzip
import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from replaykit.replay.http.head import HeadShape, facts_of
from tests.support.raw_server import play, raw_server, reply, write_workload

JSON = "Content-Type: application/json"
LEARNED_AFTER = 40


def taught(head, status=200):
    shape = HeadShape()
    for _ in range(LEARNED_AFTER):
        shape.note_miss(head, status)
    return shape


def head_of(lines, status=200):
    return "".join(f"{line}\r\n" for line in (f"HTTP/1.1 {status} X", *lines)).encode()


def test_a_shape_has_blanks_for_values_that_decide_nothing():
    shape = taught(head_of(["Date: a", "X-Id: 1", JSON, "Set-Cookie: s=1", "Content-Length: 2"]))
    other = head_of(["Date: b", "X-Id: 22", JSON, "Set-Cookie: s=2", "Content-Length: 17"])
    assert shape.match(other + b"\r\n")[1] == b"17"


@pytest.mark.parametrize(
    "lines",
    [
        [],
        ["Transfer-Encoding: chunked", "Content-Length: 2"],
        ["Content-Length: 2", "Content-Length: 2"],
        ["Content-Length: 2", "X: a", " folded"],
    ],
)
def test_a_head_with_any_other_framing_teaches_nothing(lines):
    assert taught(head_of(lines)).match(head_of(lines) + b"\r\n") is None


NAMES = "Date Set-Cookie content-type Content-Encoding Server-Timing Connection".split()
VALUES = st.sampled_from(["a", "", "close", "text/html; a=b", "a\nSet-Cookie: b", "a\r\n\r\nb"])


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(NAMES), VALUES, VALUES), max_size=4))
def test_a_head_that_matches_has_the_facts_and_the_end_that_its_shape_says(headers):
    first, second = (
        head_of([*(f"{each[0]}: {each[n]}" for each in headers), "Content-Length: 3"])
        for n in (1, 2)
    )
    shape, data = taught(first), second + b"\r\nabc"
    if found := shape.match(data):
        assert shape.facts == facts_of(second)
        assert found.end() == data.index(b"\r\n\r\n") + 4
        assert (b"Connection: close" in first) == (b"Connection: close" in second)


def usual(n):
    return reply(200, JSON, f"Set-Cookie: n={n}", body={"id": n})


@pytest.mark.parametrize(
    ("odd", "got"),
    [
        (reply(500, JSON, "Set-Cookie: n=0", body={"id": 0}), "status 500"),
        (reply(200, "Content-Type: text/html", "Set-Cookie: n=0", body={"id": 0}), "text/html"),
        (reply(200, JSON, "Set-Cookie: n=0", body={"no": 0}), "JSON without it"),
        (usual(0)[:-1], "one that did not end"),
        (usual(0) + b"junk", None),
        (reply(200, JSON, "Content-Encoding: gzip", body=gzip.compress(b'{"id":0}')), None),
    ],
)
def test_an_odd_reply_after_many_usual_ones_is_judged_by_itself(tmp_path, odd, got):
    step = "http: GET /, expect: {status: 200, content_type: application/json, outline: [$.id]}"
    path = write_workload(tmp_path, f"- {{step: s, {step}}}", "failure: {timeout: 2s}")
    turns = itertools.count()
    with raw_server(lambda _: odd if (n := next(turns)) == LEARNED_AFTER else usual(n)) as server:
        result = play(path, server.url, speed=0, concurrency=1, iterations=LEARNED_AFTER + 5)
    assert [(each.got, each.count) for each in result.measured.failures] == [(got, 1)] * bool(got)
    assert result.measured.total.sent == LEARNED_AFTER + 5


def test_each_session_sends_back_its_own_cookie_and_value(tmp_path):
    steps = """
    - {step: a, http: POST /new, expect: {status: 200}, capture: {id: {json: $.id}}}
    - {step: b, http: GET /<<got.a.id>>, expect: {status: 200}}
    """
    turns = itertools.count()
    with raw_server(lambda _: usual(next(turns))) as server:
        play(write_workload(tmp_path, steps), server.url, speed=0, concurrency=8, iterations=100)
    reads = [seen for seen in server.seen if seen.target != "/new"]
    assert len({seen.target for seen in reads}) == 100
    assert all(seen.header("cookie") == f"n={seen.target[1:]}" for seen in reads)
