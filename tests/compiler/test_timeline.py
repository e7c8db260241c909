"""Large captures: a short list of endpoints, and a row for each request."""

import itertools
import json
import random
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from replaykit.compiler.emit.precedence import Precedence
from replaykit.workload.timeline.file import read_rows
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
        assert [step["step"] for step in steps(result)] == ["get_product", "get_search"]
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
    assert [step["http"] for step in steps(imported(tmp_path, log))] == [
        "GET /products/<<row.product>>"
    ]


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


@given(
    st.lists(st.tuples(st.integers(0, 5), st.integers(0, 12)), min_size=1, max_size=25),
    st.integers(1, 6),
)
def test_a_row_waits_for_exactly_the_rows_that_had_finished(gaps_and_durations, batch):
    starts = itertools.accumulate(gap for gap, _ in gaps_and_durations)
    timed = zip(starts, gaps_and_durations, strict=True)
    rows = [(start, line, start + took) for line, (start, (_, took)) in enumerate(timed, 1)]
    precedence, behind = Precedence(), {}
    for own in (rows[at : at + batch] for at in range(0, len(rows), batch)):
        zeros = np.zeros(len(own), int)
        after, several = precedence.after(np.array(own).T, zeros, zeros > 0, {})
        for row, (start, line, _) in enumerate(own):
            waits = several.get(row) or list(filter(None, [after[row]]))
            behind[line] = set(waits).union(*(behind[earlier] for earlier in waits))
            assert behind[line] == {n for _, n, end in rows[: line - 1] if end <= start}


def visits(targets, status=200, people=40):
    return "".join(
        combined(f"GET {target} HTTP/1.1", client=f"203.0.113.{n % people}", second=n // 10)
        for n, target in enumerate(targets)
    ).replace('" 200 ', f'" {status} ')


def test_a_scan_is_one_step_and_is_still_replayed(tmp_path):
    words = "admin backup config test old data files site".split()
    probes = [f"/{a}/{b}/{c}/?q={a}" for a, b, c in itertools.product(words, repeat=3)]
    probes[::2] = [probe.partition("/?")[0] for probe in probes[::2]]
    probes[0] = "/../../etc"
    log = visits(["/cart"] * 80) + visits(["/gone"] * 80, 404) + visits(probes, 404)
    result = imported(tmp_path, log)
    assert {step["http"].partition("?")[0]: step["count"] for step in steps(result)} == {
        "GET /cart": 80,
        "GET /gone": 80,
        "GET /<<row.path|raw>>": len(probes),
    }
    replayed = [seen.target for seen in sent(result)[0] if seen.target.count("/") > 1]
    assert len(set(replayed)) == len(probes)
    assert sum(target.startswith("/../../") for target in replayed) == 1
    assert Counter((t.count("/"), t.count("?")) for t in replayed) == {(3, 0): 256, (4, 1): 256}


def test_only_the_busiest_endpoints_have_steps(tmp_path):
    words = "admin backup config test old data help site".split()
    pages = [f"/{a}/{b}/{c}" for a, b, c in itertools.product(words, repeat=3)]
    found = steps(imported(tmp_path, visits(pages + [pages[-1]] * 9)))
    assert len(found) <= 201
    assert sum(step["count"] for step in found) == len(pages) + 9
    assert {"GET /site/site/site": 10}.items() <= {s["http"]: s["count"] for s in found}.items()


def test_pages_at_the_top_do_not_swallow_the_sections(tmp_path):
    slugs = [
        "-".join(three)
        for three in itertools.permutations("red hot tea cup pot lid mat".split(), 3)
    ]
    targets = [f"{section}/{slug}" for slug in slugs for section in ("", "/recipe", "/pantry")]
    assert {step["http"] for step in steps(imported(tmp_path, visits(targets)))} == {
        "GET /<<row.recipe>>",
        "GET /recipe/<<row.recipe>>",
        "GET /pantry/<<row.pantry>>",
    }


def test_made_up_query_parameters_do_not_each_get_a_slot(tmp_path):
    names = ["".join(pair) for pair in itertools.product("bcdfghjklmnpqrstvwxz", repeat=2)]
    result = imported(tmp_path, visits(f"/search?page=2&f_{name}=1" for name in names))
    (step,) = steps(result)
    assert len(step["row"]) <= 17
    queries = [seen.target.partition("?")[2].split("&") for seen in sent(result)[0]]
    assert len({query[1] for query in queries}) == len(names)
    assert {(len(query), query[0]) for query in queries} == {(2, "page=2")}


def test_rare_hosts_of_a_log_share_a_service(tmp_path):
    lines = visits(["/cart", "/help"] * 200).splitlines(keepends=True)
    log = "".join(f"shop{n // 4}.example:443 {line}" for n, line in enumerate(lines))
    result = imported(tmp_path, log)
    assert len(result.workload.services) == 21
    assert sorted(step["count"] for step in steps(result)) == [2] * 40 + [160, 160]
    assert any("80 least busy hosts" in warning for warning in result.account.warnings)


THINGS = """kettle lamp desk chair shelf rug vase clock stool sofa mirror blanket pillow candle
teapot ladder hammer broom towel curtain carpet fridge oven toaster""".split()


@pytest.mark.parametrize(
    ("path", "is_collection"),
    [
        ("/product/{}", True),
        ("/artikel/{}", True),
        ("/de/{}", False),
        ("/abteilung/{0}/{0}", False),
    ],
)
def test_many_words_that_lead_nowhere_are_keys_whatever_stands_before(
    tmp_path, path, is_collection
):
    rng = random.Random(1)
    log = "".join(
        combined(
            f"GET {path.format(rng.choice(THINGS))} HTTP/1.1",
            client=f"203.0.113.{n % 40}",
            second=n // 10,
        )
        for n in range(600)
    )
    assert len(steps(imported(tmp_path, log))) == (1 if is_collection else len(THINGS))
