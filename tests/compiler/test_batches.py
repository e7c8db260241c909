"""A log is imported in columns. That must give what its requests give one by one."""

import gzip
import json
import multiprocessing
import random
import uuid

import pytest

from replaykit import ImportOptions, Selection, import_captures
from replaykit.compiler.index import part_columns
from replaykit.importers import ordering
from replaykit.importers.logs import reader
from replaykit.importers.sessions.grouping import SessionGrouper
from replaykit.traffic.exchange import Exchange, Flag
from replaykit.traffic.rows import Rows

KEY = b"a key for these tests"
WORDS = "blue red kettle lamp chair garden river stone paper cloud".split()


def target(rng, user):
    hot, org = int(rng.paretovariate(0.6)) % 9000 + 100_000, rng.randrange(6)
    return rng.choice([
        f"/api/products/{hot}",
        f"/repos/{org + 700_000}/issues/{rng.randrange(1, 9)}",
        f"/repos/{org + 700_000}",
        f"/search?q={rng.choice(WORDS)}+{rng.choice(WORDS)}" + rng.choice(["", "&sort=a%2Fb,c"]),
        f"/login?next=%2Fapi%2Fproducts%2F{hot}",
        f"/feed?cursor={rng.getrandbits(128):032x}&limit=20",
        f"/compare?id={hot}&id={hot + 1}&ts={1772442000 + rng.randrange(99)}",
        f"/files/{uuid.UUID(int=rng.getrandbits(128))}",
        f"/users?email=user{user}%40mail.example.org",
        f"/report?api_key={user:032x}",
        rng.choice(["/static/app.js", "/api/cart?", f"/x?{hot}", f"/a;jsessionid=AB{hot}"]),
    ])  # fmt: skip


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    rng, lines = random.Random(3), []
    for n in range(1500):
        user = n // 30 + rng.randrange(20)
        method, status = rng.choice([("GET", 200)] * 12 + [("GET", 404), ("DELETE", 204)])
        referer = rng.choice(["-", f"https://shop.example/api/products/{100_000 + user}"])
        lines.append(
            f"203.0.113.{user} - - [02/Mar/2026:09:{n // 600:02}:{n // 10 % 60:02} +0000] "
            f'"{method} {target(rng, user)} HTTP/1.1" {status} {rng.choice([90, 4000])} '
            f'"{referer}" "app/1.{user % 3}" 90 {rng.expovariate(2):.3f} [web] [] - - - - id\n'
        )
    path = tmp_path_factory.mktemp("log") / "access.log"
    path.write_text("".join(lines))
    return path


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(ordering, "_BUFFER_BYTES", 200_000)
    monkeypatch.setattr(reader, "_BLOCK_CHARS", 10_000)


def written(log, folder, **options):
    folder.mkdir()
    import_captures([log], folder / "w.yaml", ImportOptions(key=KEY, **options))
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("keep_all", [False, True])
def test_columns_give_what_single_requests_do(log, tmp_path, monkeypatch, keep_all):
    selection = Selection(keep_all=keep_all)
    in_columns = written(log, tmp_path / "columns", selection=selection)
    monkeypatch.setattr(part_columns, "_LEAST_ROWS", 10**9)
    singly = written(log, tmp_path / "singly", selection=selection)
    rows = [gzip.decompress(each["w.timeline.jsonl.gz"]) for each in (in_columns, singly)]
    assert rows[0].splitlines() == rows[1].splitlines()
    for name in "w.yaml", "w.review.json", "w.capture.json":
        assert in_columns[name].decode() == singly[name].decode()
    assert sum(b'"in":[' in row for row in rows[0].splitlines()) > 50
    assert json.loads(singly["w.capture.json"])["skew"]


@pytest.mark.parametrize("sample", [1, 0.5])
@pytest.mark.parametrize("methods", [["fork", "spawn"], ["spawn"]])
def test_workers_give_the_same_bytes(log, tmp_path, monkeypatch, methods, sample):
    monkeypatch.setattr(multiprocessing, "get_all_start_methods", lambda: methods)
    alone = written(log, tmp_path / "one", sample=sample)
    assert written(log, tmp_path / "three", workers=3, sample=sample) == alone


@pytest.mark.parametrize("with_tokens", [False, True])
@pytest.mark.parametrize("seed", range(5))
def test_a_batch_has_the_sessions_of_its_requests(seed, with_tokens):
    rng, now_us, exchanges = random.Random(seed), 0, []
    tokens = [f"sid={rng.getrandbits(128):032x}" for _ in range(3)]
    for line in range(600):
        now_us += rng.choice([10**6] * 30 + [10**9])
        headers = [("User-Agent", rng.choice("aaaab"))]
        if with_tokens and rng.random() < 0.8:
            headers.append(("Cookie", rng.choices(tokens, [20, 1, 1])[0]))
        path = rng.choice(["/"] * 40 + ["/login?user=ann&password=secret12"])
        user = rng.choice([""] * 20 + ["ann", "bob"])
        client = f"203.0.113.{rng.randrange(4)}"
        exchanges.append(
            Exchange(
                now_us, line, 0, client, "", "GET", path, (*headers,), 200, Flag.FROM_LOG, user
            )
        )
    singly, batched = SessionGrouper(), SessionGrouper()
    expected = [singly.assign(exchange, row) for row, exchange in enumerate(exchanges, 1)]
    batches = ((Rows.of(exchanges[at : at + 200]), at + 1) for at in range(0, 600, 200))
    assert [n for each in batches for n in batched.assign_logged(*each).tolist()] == expected
    assert (batched.people(), batched.by, batched.logins) == (
        singly.people(),
        singly.by,
        singly.logins,
    )


def test_a_block_with_no_ordinary_line_is_imported(tmp_path):
    line = '203.0.113.9 - - [02/Mar/2026:09:00:00 +0000] "PURGE /a HTTP/1.1" 200 1 "-" "x"\n'
    (tmp_path / "a.log").write_text(line)
    assert import_captures([tmp_path / "a.log"], tmp_path / "w.yaml").account.kept == 1
