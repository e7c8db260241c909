"""Hand-written PostgreSQL steps on a real server."""

import json

import pytest

from replaykit.errors import InputError
from replaykit.results.model import Invalid
from tests.support.certificates import make_certificates
from tests.support.postgres_server import USERS, running_postgres
from tests.support.stores import chain_of, replay

VALUE = "input: {v: {}}"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    pem = folder / "both.pem"
    pem.write_bytes(b"".join(path.read_bytes() for path in make_certificates(folder).server))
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
