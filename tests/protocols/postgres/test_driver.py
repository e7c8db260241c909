"""Hand-written PostgreSQL steps on a real server."""

import json
from dataclasses import replace

import psycopg
import pytest

from replaykit.errors import InputError
from replaykit.replay.network import Tls
from replaykit.replay.plan import make_plan
from replaykit.replay.run import run
from replaykit.replay.targets import resolve_targets
from replaykit.results.model import Invalid
from replaykit.workload.model import Load
from tests.support.certificates import make_certificates
from tests.support.postgres_server import USERS, running_pgbouncer, running_postgres
from tests.support.stores import chain_of, replay

VALUE = "input: {v: {}}"


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    return make_certificates(tmp_path_factory.mktemp("tls"))


@pytest.fixture(scope="module")
def server(certificates):
    pem = certificates.ca.with_name("both.pem")
    pem.write_bytes(b"".join(path.read_bytes() for path in certificates.server))
    with running_postgres(pem) as running:
        yield running


@pytest.fixture
def database(server):
    return server.emptied("postgres", "create table t (n serial, v text)")


def sql(text, more="expect: {}"):
    return f"sql: {json.dumps(text)}, {more}"


@pytest.mark.parametrize("user", USERS)
@pytest.mark.parametrize("mode", ["disable", "require"])
def test_each_way_of_logging_in(server, database, user, mode):
    step = sql("insert into t (v) select user || ssl from pg_stat_ssl where pid = pg_backend_pid()")
    url = f"{server.url(database, user)}?sslmode={mode}"
    assert replay(chain_of("postgres", [step]), url).failures == []
    assert server.rows(database, "select v from t") == [(f"{user}{mode == 'require'}".lower(),)]


@pytest.mark.parametrize("login", ["app:wrong@", "app@", "nobody:wrong@"])
def test_a_refused_login_makes_the_run_invalid(server, login):
    url = f"postgres://{login}127.0.0.1:{server.port}/postgres"
    assert replay(chain_of("postgres", [sql("select")]), url).invalid == [
        Invalid.CREDENTIALS_REFUSED
    ]


def test_an_untrusted_certificate_is_refused_when_asked(server):
    url = f"{server.url('postgres')}?sslmode=verify-full"
    assert replay(chain_of("postgres", [sql("select")]), url).failures[0][1] == "tls_error"


@pytest.mark.parametrize(
    "value", ["'); drop table t; --", "\\'; select '", "1 or true", "é$$", "-7"]
)
def test_a_value_stays_a_value(server, database, value):
    steps = [
        sql("insert into t (v) values ('<<input.v>>') returning v", "expect: {rows: 1}")
        + ", capture: {v: {json: $.row.v}}",
        sql("insert into t (v) values (<<got.s0.v>>)"),
        sql("insert into t (v) values ($1)", "params: [<<got.s0.v>>], expect: {}"),
    ]
    workload = chain_of("postgres", steps, top=VALUE)
    assert replay(workload, server.url(database), inputs={"v": value}).failures == []
    assert server.rows(database, "select v from t") == [(value,)] * 3


def test_a_negative_number_does_not_begin_a_comment(server, database):
    workload = chain_of("postgres", [sql("insert into t (n) select 1 -<<input.v>>")], top=VALUE)
    assert replay(workload, server.url(database), inputs={"v": "-7"}).failures == []
    assert server.rows(database, "select n from t") == [(8,)]


@pytest.mark.parametrize(
    ("steps", "value"),
    [
        (["set standard_conforming_strings = off", "select '<<got.s0.v>>'"], "\\"),
        (["do $$ begin perform '<<got.s0.v>>'; end $$"], "$$"),
    ],
)
def test_a_value_that_cannot_be_quoted_is_not_sent(server, database, steps, value):
    first = sql("select '<<input.v>>' as v", "expect: {}, capture: {v: {json: $.row.v}}")
    workload = chain_of("postgres", [first, *map(sql, steps)], top=VALUE)
    assert replay(workload, server.url(database), inputs={"v": value}).failures[0][1] == "bad_value"


@pytest.mark.parametrize(
    "text",
    [
        "select * from t_<<input.v>>",
        'select "<<input.v>>"',
        "select E'<<input.v>>'",
        "select E'a'\n'<<input.v>>'",
        "select $$<<input.v>>$$",
        "select 1 -- <<input.v>>",
        "select '<<input.v>>",
        "<<input.v>>",
    ],
)
def test_a_reference_cannot_stand_where_it_would_be_code(text):
    with pytest.raises(InputError, match="this SQL cannot be sent"):
        chain_of("postgres", [sql(text)], top=VALUE)


def test_portals_flushes_and_errors_keep_the_connection_in_step(server, database):
    series = sql("select generate_series(1, 5) as n", "portal: p, execute: false, expect: {}")
    steps = [
        sql("begin"),
        series,
        "sql: [{fetch: p, limit: 2}], sync: false, expect: {}",
        'sql: [{fetch: p, limit: 2}], expect: {}, capture: {n: {json: "$.rows[1].n"}}',
        sql("insert into t (n) values ($1)", "params: [<<got.s3.n>>], statement: s, expect: {}"),
        sql("commit"),
        sql("select 1 / 0", "sync: false, statement: s, expect: {error: 22012}"),
        sql("copy t (n) from stdin", 'params: [], copy: "9\\n", expect: {rows: 1}'),
        sql("select nothing"),
    ]
    outcome = replay(chain_of("postgres", steps), server.url(database))
    assert outcome.failures == [("c.s8", "expect_mismatch", "error 42703")]
    assert server.rows(database, "select n from t order by n") == [(4,), (9,)]


def test_an_open_transaction_is_not_handed_to_the_next_session(server, database):
    steps = [sql("select from t", "expect: {rows: 0}"), sql("begin; insert into t default values")]
    assert replay(chain_of("postgres", steps), server.url(database), iterations=3).failures == []


@pytest.mark.parametrize("with_ca", [False, True])
@pytest.mark.parametrize("user", ["hostssl", "hostnossl"])
@pytest.mark.parametrize(
    "mode", ["disable", "allow", "prefer", "require", "verify-ca", "verify-full"]
)
def test_each_sslmode_connects_where_libpq_does(server, certificates, mode, user, with_ca):
    url = f"postgres://{user}@localhost:{server.port}/postgres?sslmode={mode}"  # Not its name.
    ca = certificates.ca if with_ca else None
    try:
        psycopg.connect(url, hostaddr="127.0.0.1", sslrootcert=str(ca or "absent.pem")).close()
        connects = True
    except psycopg.OperationalError:
        connects = False
    workload = chain_of("postgres", [sql("select")])
    plan = make_plan(workload, Load(), resolve_targets(workload, [url]))
    assert (not run(workload, replace(plan, tls=Tls(ca=ca))).measured.failures) == connects


@pytest.mark.parametrize("method", ["scram-sha-256", "md5"])
def test_pgbouncers_refusals_are_told_from_its_overload(server, method):
    workload = chain_of("postgres", [sql("select")])
    with running_pgbouncer(server, f"auth_type = {method}\nmax_client_conn = 3") as pool:
        url = pool.url("postgres")
        assert replay(workload, url).failures == []
        for old, new in ((server.password, "wrong"), ("app:", "other:"), ("/postgres", "/absent")):
            assert replay(workload, url.replace(old, new)).invalid == [Invalid.CREDENTIALS_REFUSED]
        with pool.connect("postgres"), pool.connect("postgres"), pool.connect("postgres"):
            assert replay(workload, url)[1:] == ([("c.s0", "connect_error", "error 08P01")], [])
