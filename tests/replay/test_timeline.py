import json
import threading
import time

import pytest

from replaykit.replay.schedule import timeline_player
from replaykit.workload.timeline.file import TimelineWriter
from tests.support.raw_server import play, raw_server, reply, write_workload

STEPS = """
- step: get
  count: {gets}
  http: GET /<<row.name>>
  query: {{page: <<row.page>>}}
  headers: {{X-Key: <<row.key>>}}
  row: {{name: string, page: "json?", key: "string?"}}
  expect: {{status: recorded}}
  capture: {{id: {{json: $.id}}}}
"""
POST = """- step: post
  count: 1
  http: POST /post?<<row.query|raw>>
  json: {a: <<row.a>>, b: <<row.b>>}
  row: {a: "json?", b: "json?", query: "string?"}
  expect: {status: recorded}
"""


def write_timeline(folder, rows):
    """Each row is (milliseconds, session, cells, other keys)."""
    last_lines = {session: line for line, (_, session, *_) in enumerate(rows, 1)}
    with (folder / "t.jsonl.gz").open("wb") as file, TimelineWriter(file) as writer:
        for line, (ms, session, cells, more) in enumerate(rows, 1):
            row = {"at_us": ms * 1000, "session": session, "step": "get", "row": cells}
            row |= {"status": 200, "line": line, **more}
            writer.write(row | ({"last": True} if last_lines[session] == line else {}))
    top = f"""
    gen: {{key: {{kind: text, like: ab12cd34ef56, unique: across_runs}}}}
    timeline: {{file: t.jsonl.gz, sha256: "{writer.sha256}", rows: {len(rows)},
               sessions: {len(last_lines)}, length: {rows[-1][0]}ms}}
    """
    posts = sum("step" in more for *_, more in rows)
    steps = STEPS.format(gets=len(rows) - posts) + POST * posts
    return write_workload(folder, steps, top, chain="order: timeline")


def interleaved(sessions, length):
    return [
        (n, n % sessions, {"name": f"{n % sessions}-{n // sessions}"}, after(n, sessions))
        for n in range(sessions * length)
    ]


def after(n, sessions):
    return {"after": n + 1 - sessions} if n >= sessions else {}


def test_concurrency_one_plays_whole_sessions_in_turn(tmp_path, monkeypatch):
    monkeypatch.setattr(timeline_player, "_ROWS_KEPT_IN_MEMORY", 0)
    rows = [(ms, session, cells, {}) for ms, session, cells, _ in interleaved(3, 70)]
    with raw_server() as server:
        play(write_timeline(tmp_path, rows), server.url, concurrency=1, speed=0)
    assert [s.target for s in server.seen] == [f"/{s}-{n}" for s in range(3) for n in range(70)]


@pytest.mark.parametrize(
    "load",
    [
        {},
        {"speed": 0},
        {"speed": 0, "concurrency": 2},
        {"rate": 2000, "concurrency": 1},
        {"workers": 2},
    ],
)
def test_order_within_a_session_wins_over_timing(tmp_path, load):
    answered = []

    def slow(seen):
        time.sleep(0.02 if seen.target.endswith("-0") else 0)
        answered.append(seen.target)
        return reply()

    with raw_server(slow) as server:
        result = play(write_timeline(tmp_path, interleaved(4, 5)), server.url, **load)
    for session in range(4):
        own = [target for target in answered if target.startswith(f"/{session}-")]
        assert own == [f"/{session}-{n}" for n in range(5)]
    assert (result.measured.sessions.started, result.measured.total.sent) == (4, 20)
    assert ("order_wait" in result.measured.total.phases) == ("speed" not in load)


@pytest.mark.parametrize("load", [{}, {"concurrency": 2}])
def test_rows_that_overlapped_overlap_again(tmp_path, load):
    both = threading.Barrier(2)
    rows = [(0, 0, {"name": "a"}, {}), (1, 0, {"name": "b"}, {})]
    with raw_server(lambda _: reply(200 if both.wait(20) >= 0 else 500)) as server:
        result = play(write_timeline(tmp_path, rows), server.url, **load)
    assert result.measured.total.statuses == {"200": 2}


@pytest.mark.parametrize("workers", [1, 2])
def test_a_rate_repeats_the_rows_to_fill_the_duration(tmp_path, workers):
    path = write_timeline(tmp_path, [(n * 60_000, n, {"name": str(n)}, {}) for n in range(3)])
    with raw_server() as server:
        result = play(path, server.url, rate=100, duration=0.3, workers=workers)
    assert sorted(seen.target for seen in server.seen) == sorted(["/0", "/1", "/2"] * 10)
    assert result.measured.sessions.started == 30


def test_cells_link_stay_fresh_and_may_be_absent(tmp_path):
    def key(n):
        return {"gen": "key", "n": n}

    tree = {"object": [["id", {"got": "id", "line": 1}], ["price", {"number": "1.50"}]]}
    rows = [
        (0, 0, {"name": "a", "key": key(0)}, {"keep": ["id"]}),
        (1, 0, {"name": "b", "key": key(0), "page": 2}, {"after": 1}),
        (2, 0, {"b": tree}, {"after": 2, "step": "post"}),
        (3, 1, {"name": {"join": ["x", "y"], "apply": ["upper"]}, "key": key(1)}, {}),
    ]
    with raw_server(lambda seen: reply(body={"id": 41} if seen.target == "/a" else {})) as server:
        result = play(write_timeline(tmp_path, rows), server.url, concurrency=1, iterations=2)
    assert not result.measured.failures
    assert [seen.target for seen in server.seen[:4]] == ["/a", "/b?page=2", "/post", "/XY"]
    assert server.seen[2].body == b'{"b":{"id":41,"price":1.50}}'
    keys = [seen.header("x-key") for seen in server.seen if not seen.body]
    assert keys[0] == keys[1] and keys[3] == keys[4], json.dumps(keys)
    assert len(set(keys)) == 4 and {len(text) for text in keys} == {12}


def test_a_failed_row_stops_only_its_session(tmp_path):
    with raw_server(lambda seen: reply(500 if seen.target == "/0-1" else 200)) as server:
        result = play(write_timeline(tmp_path, interleaved(2, 4)), server.url)
    total = result.measured.total
    assert (total.sent, total.failed, total.skipped, result.measured.sessions.failed) == (
        6,
        1,
        2,
        1,
    )


def test_at_a_rate_rows_that_only_read_do_not_wait_for_a_slow_target(tmp_path):
    path = write_timeline(tmp_path, interleaved(sessions=1, length=4))
    path.write_text(path.read_text().replace("capture: {id: {json: $.id}}", ""))
    all_in_flight = threading.Barrier(4)

    def answer(_):
        all_in_flight.wait(5)
        return reply()

    with raw_server(answer) as server:
        result = play(path, server.url, rate=100)
    assert result.measured.total.statuses == {"200": 4}
