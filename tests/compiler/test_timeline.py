"""Large captures: a short list of endpoints, and a row for each request."""

import itertools
import json
import random
from collections import Counter
from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st

from replaykit.compiler.precedence import Precedence
from replaykit.traffic.exchange import Exchange
from replaykit.workload.timeline import read_rows
from tests.support.captures import combined
from tests.support.importing import call, imported, sent, steps
from tests.support.raw_server import reply


def browsing(lines):
    rng = random.Random(1)
    paths = [f"/products/{int(5000 ** rng.random())}" for _ in range(lines)]
    paths[::5] = ["/search?page=2"] * len(paths[::5])
    log = "".join(
        combined(f"GET {path} HTTP/1.1", client=f"203.0.113.{n % 40}", second=n // 10)
        for n, path in enumerate(paths)
    )
    return paths, log


def test_the_yaml_grows_with_endpoints_and_the_sidecar_with_requests(tmp_path):
    sizes = []
    for lines in 400, 4000:
        result = imported(tmp_path, browsing(lines)[1])
        assert [step["step"] for step in steps(result)] == ["get_products_id", "get_search"]
        assert sum(1 for _ in read_rows(result.workload)) == lines
        sizes.append(result.workload.path.read_text().count("\n"))
    assert sizes[0] == sizes[1]


def test_a_replay_keeps_the_skew_of_ids(tmp_path):
    paths, log = browsing(1000)
    seen, _ = sent(imported(tmp_path, log))
    assert sorted(Counter(r.target for r in seen).values()) == sorted(Counter(paths).values())


def test_lines_out_of_order_are_sorted_against_one_origin(tmp_path):
    lines = browsing(600)[1].splitlines(keepends=True)
    random.Random(2).shuffle(lines)
    times = [row["at_us"] for row in read_rows(imported(tmp_path, "".join(lines)).workload)]
    assert times == sorted(times)
    assert 59e6 <= times[-1] < 60e6


def test_many_words_after_a_collection_are_one_endpoint(tmp_path):
    words = (
        "red green blue black white small large heavy light cheap early late warm cold soft hard"
    )
    log = "".join(
        combined(f"GET /products/{one}-{other} HTTP/1.1", client=f"203.0.113.{n % 30}", second=n)
        for n, (one, other) in enumerate(itertools.product(words.split(), repeat=2))
    )
    assert [step["http"] for step in steps(imported(tmp_path, log))] == ["GET /products/<<row.id>>"]


def test_a_row_draws_on_its_own_line_and_not_on_the_latest(tmp_path):
    calls = []
    for person in range(25):
        who, at = ("X-Forwarded-For", f"203.0.113.{person}"), person * 10
        first, second = 70000 + person, 80000 + person
        calls += [
            call("POST /orders", who, at=at, status=201, answer={"id": first}),
            call("POST /orders", who, at=at + 1, status=201, answer={"id": second}),
            call(f"GET /orders/{first}", who, at=at + 2),
        ]
    ids = itertools.count(1)

    def shop(seen):
        if seen.target != "/orders":
            return reply()
        return reply(
            201, "Content-Type: application/json", body=json.dumps({"id": next(ids)}).encode()
        )

    seen, result = sent(imported(tmp_path, calls), shop)
    assert result.measured.total.failed == 0
    assert [r.target for r in seen[2::3]] == [f"/orders/{n}" for n in range(1, 50, 2)]


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 12)), min_size=1, max_size=25))
def test_a_row_waits_for_exactly_the_rows_that_had_finished(gaps_and_durations):
    precedence, start, spans, behind = Precedence(), 0, {}, {}
    for line, (gap, duration) in enumerate(gaps_and_durations, 1):
        start += gap
        exchange = Exchange(start, line, duration, "", "", "GET", "/", (), 200)
        request = SimpleNamespace(
            line=line, session=0, is_last=False, exchange=exchange, depends=set()
        )
        after = precedence.after(request) or []
        waits = [after] if isinstance(after, int) else after
        behind[line] = set(waits).union(*(behind[earlier] for earlier in waits))
        assert behind[line] == {earlier for earlier, end in spans.items() if end <= start}
        spans[line] = start + duration
