import contextlib
import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from replaykit.errors import InputError
from replaykit.importers.logs import reader
from replaykit.importers.logs.spreading import Spreader
from replaykit.importers.logs.wrappers import MAX_LINE_CHARS
from replaykit.traffic.exchange import Exchange, header, to_bytes
from replaykit.traffic.rows import Rows
from tests.support.captures import LOGS, NOON_US, combined, read

SAMPLES = [line for path in sorted(LOGS.iterdir()) for line in path.read_text().splitlines()]
JUNK = st.sampled_from([*'"\\ \t-[]{}:,%0é', "", r"\x00", r"\ud800", "null", "1e999", "9" * 30])


@st.composite
def damaged(draw, lines):
    line = draw(st.sampled_from(lines))
    start = draw(st.integers(0, len(line)))
    return line[:start] + draw(JUNK) + line[start + draw(st.integers(0, 6)) :]


def test_one_second_ties_are_spread_evenly_across_blocks():
    text = "".join(combined(f"GET /{n} HTTP/1.1", second=n // 4000) for n in range(12_000))
    exchanges, account = read(text)
    assert [e.start_us - NOON_US for e in exchanges] == list(range(0, 3_000_000, 250))
    assert [e.line for e in exchanges] == list(range(1, 12_001))
    assert "log order" in account.clock["within_second"]


def test_a_slow_request_does_not_move_before_the_one_that_it_followed():
    tails = [f" 90 {took} [web] [] - - - - id" for took in ("0.001", "0.900", "5.200")]
    quick, slow, long = read("".join(combined(tail=tail) for tail in tails))[0]
    assert long.start_us == NOON_US - 5_000_000 < quick.start_us < slow.start_us


@given(st.lists(st.lists(st.integers(0, 3), max_size=8), max_size=8))
def test_spreading_keeps_each_row_in_its_second_and_in_order(batches):
    spreader = Spreader()
    logged = [[Exchange(s * 10**6, 0, 0, "", "", "GET", "/", (), 200) for s in b] for b in batches]
    spread = [rows for batch in logged for rows in spreader.add(Rows.of(batch))]
    starts = [exchange.start_us for rows in spread + spreader.finish() for exchange in rows]
    assert [start // 10**6 for start in starts] == list(itertools.chain(*batches))
    assert sorted(starts, key=lambda start: start // 10**6) == sorted(starts)


@given(st.lists(damaged([x for x in SAMPLES if x.startswith("203.")]), min_size=1, max_size=12))
def test_the_fast_path_agrees_with_the_general_one(lines):
    lines = [combined().strip(), *lines]
    fast, fast_account = read("".join(f"{line}\n" for line in lines), format="combined")
    slow, slow_account = read("".join(f" {line}\n" for line in lines), format="combined")
    assert (fast, fast_account.left_out) == (slow, slow_account.left_out)


@given(st.lists(damaged([x for x in SAMPLES if x[0] != "#"]), min_size=5, max_size=30))
def test_every_damaged_line_is_accounted_for_and_safe_to_send(lines):
    exchanges, account = read(combined() + "\n".join(lines) + "\n")
    assert len(exchanges) + account.left_out.total() == len(lines) + 1
    for exchange in exchanges:
        assert all(32 < byte < 127 for byte in to_bytes(exchange.method + exchange.target))
        assert not any(b"\0" in to_bytes(value) for _, value in exchange.headers)


@given(st.binary(min_size=2, max_size=30))
def test_nginx_escaping_round_trips(data):
    data = b"a" + bytes(byte for byte in data if byte >= 32 and byte != 127)
    escaped = "".join(f"\\x{b:02X}" if b > 126 or b in b'"\\' else chr(b) for b in data)
    (exchange,), _ = read(combined(agent=escaped))
    assert to_bytes(header(exchange.headers, "user-agent")) == data


def test_huge_and_deep_lines_are_counted_and_passed():
    huge = combined(f"GET /{'a' * 3 * MAX_LINE_CHARS} HTTP/1.1")
    deep = '{"log":' * 50_000 + "1" + "}" * 50_000 + "\n"
    exchanges, account = read(combined() + huge + deep + combined())
    assert [e.line for e in exchanges] == [1, 4]
    assert account.left_out == {"line_too_long": 1, "unrecognized_line": 1}


@pytest.mark.parametrize("filler", ['" "', " ", "a:1 ", "\\", '"GET a', "1, ", '" 200 1 "'])
def test_repetitive_lines_do_not_stall_the_patterns(filler):
    """A quadratic pattern would need hours here, and meet the suite's timeout."""
    samples = [x for x in SAMPLES if "POST" in x and x[0] != "{"]
    cuts = [x[: x.index(mark)] for x in samples for mark in ("POST", "Mozilla")]
    text = "".join(cut + filler * (200_000 // len(filler)) + "x\n" for cut in cuts)
    exchanges, account = read(text + combined())
    assert len(exchanges) + account.left_out.total() == len(cuts) + 1


def test_a_cut_last_line_is_reported():
    exchanges, account = read(combined() + combined()[:50])
    assert len(exchanges) == 1 and "truncated" in account.warnings[0]
    assert account.left_out == {"damaged_record": 1}


def test_detection_gives_up_on_a_long_run_of_other_text(monkeypatch):
    monkeypatch.setattr(reader, "MAX_LEADING_LINES", 100)
    text = ("x" * 99 + "\n") * (2 * reader._BLOCK_CHARS // 100) + combined()
    with pytest.raises(InputError, match="--format"):
        read(text)
    assert len(read(text, format="nginx")[0]) == 1


@given(st.binary(max_size=200))
def test_arbitrary_bytes_are_refused_or_read(data):
    with contextlib.suppress(InputError):
        assert read(data)[0]
