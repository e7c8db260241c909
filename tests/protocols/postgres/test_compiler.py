"""From a capture of real PostgreSQL clients to a fresh database's own state."""

import pytest

from replaykit.sanitize.lint.audit import audit_workload
from replaykit.workload.review.summary import summarize
from tests.support.postgres_server import running_postgres
from tests.support.stores import EMAIL, NAME, SCHEMA, imported, leaks, replay, use_postgres, written
from tests.support.tcpdump import recording


@pytest.fixture(scope="module")
def server():
    with running_postgres() as running:
        yield running


@pytest.mark.parametrize("sessions", [2, 22], ids=["chains", "timeline"])
def test_orders_replay_on_a_fresh_database(server, tmp_path, sessions):
    source = server.emptied("source", f"{SCHEMA}; alter sequence customers_id_seq restart 900")
    with recording(tmp_path / "in.pcap", server.port) as capture:
        for number in range(sessions):
            use_postgres(server, source, number)
    workload = imported(capture).workload
    assert bool(workload.timeline) == (sessions > 20)
    assert len(list(workload.steps())) < (15 if workload.timeline else 30)
    assert server.password.encode() not in written(workload)
    fresh = server.emptied("fresh", SCHEMA)
    inputs = {"username": "app", "password": server.password, "database": fresh}
    with recording(tmp_path / "out.pcap", server.port) as wire:
        url = f"postgres://127.0.0.1:{server.port}"
        outcome = replay(workload, url, inputs=inputs, iterations=3, concurrency=4)
    assert outcome.failures == []
    state = """select count(distinct customer_id), sum(total)::float, max(length(avatar)),
        max(cardinality(tags)), (select count(email) from contacts)
        from orders join customers c on c.id = customer_id where status = 'paid'"""
    count = 3 * sessions
    assert server.rows(fresh, state) == [(count, pytest.approx(19.9 * count), 320, 2, count)]
    assert leaks(capture.read_bytes())
    assert leaks(written(workload), wire.read_bytes()) == []
    assert [finding for finding in audit_workload(workload) if finding.level == "error"] == []


@pytest.mark.parametrize("mode", ["simple", "extended", "prepared"])
def test_pgbench_replays_with_no_failed_transaction(server, tmp_path, mode):
    source, fresh = (server.emptied(name) for name in ("source", "fresh"))
    for database in (source, fresh):
        server.pgbench(database, "-i")
    with recording(tmp_path / "in.pcap", server.port) as capture:
        server.pgbench(source, "-n", "-M", mode, "-c", 6, "-t", 10)
    workload = imported(capture).workload
    assert len(list(workload.steps())) < 20
    assert summarize(workload)["messages"]["postgres"] >= 60 * 7
    assert replay(workload, server.url(fresh)).failures == []
    sums = """select count(*), sum(delta), (select sum(abalance) from pgbench_accounts),
        (select sum(tbalance) from pgbench_tellers), (select sum(bbalance) from pgbench_branches)
        from pgbench_history"""
    ((count, *balances),) = server.rows(fresh, sums)
    assert (count, len(set(balances))) == (60, 1)


def test_pipelines_cursors_and_code_survive(server, tmp_path):
    source, fresh = (server.emptied(name, SCHEMA) for name in ("source", "fresh"))
    quoted = NAME.replace("'", "''")
    with (
        recording(tmp_path / "in.pcap", server.port) as capture,
        server.connect(source, options="-c statement_timeout=9000") as connection,
    ):
        with connection.pipeline():
            insert = "INSERT INTO contacts (full_name) VALUES (%s)"
            connection.cursor().executemany(insert, [[NAME], [None], [NAME]])
        with connection.transaction(), connection.cursor("names") as cursor:
            cursor.execute("SELECT * FROM contacts").fetchmany(2)
        connection.execute(f"DO $$ BEGIN INSERT INTO contacts VALUES ('{quoted}'); END $$")
        connection.execute(f"SELECT $x${NAME}$x$, B'1011', now() - interval '2 days', 1 -2")
        connection.execute("INSERT INTO contacts SELECT current_setting('statement_timeout')")
        connection.execute("ALTER USER legacy CONNECTION LIMIT 50")
    result = imported(capture)
    assert result.account.left_out["server_administration"] == 1
    assert leaks(written(result.workload)) == []
    assert replay(result.workload, server.url(fresh)).failures == []
    counts = "select count(*), count(full_name), count(*) filter (where full_name = '9s')"
    assert server.rows(fresh, f"{counts} from contacts") == [(5, 4, 1)]


def test_a_look_up_is_followed_only_if_replay_finds_the_row_again(server, tmp_path):
    older = "insert into customers values (7000, 'older@mailbox.org')"
    restart = "alter sequence customers_id_seq restart 9000"
    source = server.emptied("source", f"{SCHEMA}; {older}; {restart}")
    find = "SELECT id FROM customers WHERE email = %s"
    with (
        recording(tmp_path / "in.pcap", server.port) as capture,
        server.connect(source) as connection,
    ):
        connection.execute("INSERT INTO customers (email) VALUES (%s)", [EMAIL])
        new = connection.execute(find, [EMAIL]).fetchone()
        connection.execute("INSERT INTO orders (customer_id) VALUES (%s)", new)
        old = connection.execute(find, ["older@mailbox.org"]).fetchone()
        connection.execute("SELECT * FROM orders WHERE customer_id = %s", old)
    fresh = server.emptied("fresh", SCHEMA)
    assert replay(imported(capture).workload, server.url(fresh)).failures == []
    assert server.rows(fresh, "select customer_id from orders") == [(1,)]
