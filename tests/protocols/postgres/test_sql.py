import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from replaykit.protocols.postgres.sql.statement import Literal, read_statement
from replaykit.protocols.postgres.sql.tokens import SqlError


def literals(sql):
    return [piece for piece in read_statement(sql).pieces if isinstance(piece, Literal)]


@pytest.mark.parametrize(
    ("sql", "columns"),
    [
        ("insert into s.t (a, \"B\") values ('x', lower('y')), (1, $1)", "a B a B"),
        ("INSERT INTO t AS x (a, b) VALUES (1, 2) ON CONFLICT (a) DO UPDATE SET c = 3", "a b c"),
        ("insert into t (first, zone, time) values ('a', 'b', 'c')", "first zone time"),
        ("update t set a = a + -5, b = case when id = 1 then 'x' end where c = 2", "a id b c"),
        ("select 1 from t where lower(t.email) = lower('x') and 'y' = u.ssn", "- email ssn"),
        ("select from t where a between 1 and 2 and b not in ('x', 'y')", "a a b b"),
        (
            "select from t where data->>'phone' = '5' or born::date > date '2000-01-01'",
            "- phone born",
        ),
        ("select 'x' as name, jsonb_build_object('ssn', '1', 'age', 2)", "name - ssn - age"),
        ("select from t where (email, pin) = ('x', 1)", "email pin"),
        ("select from t where first = 'Jo' and zone like 'x'", "first zone"),
    ],
)
def test_values_are_named_by_their_columns(sql, columns):
    assert [each.column or "-" for each in literals(sql)] == columns.split()


@pytest.mark.parametrize(
    ("sql", "code"),
    [
        ("select to_char(d, 'YYYY'), 'x' order by 1, 2 limit 50 offset $1", "YYYY 1 2 50 1"),
        ("select nextval('s'), 't'::regclass, interval '1day', 'x'::varchar(20)", "s t 1day 20"),
        ("select date_trunc('week', '2020-01-01'), to_tsquery('english', 'x')", "week english"),
        ("select to_tsquery('x'), set_config('app.user', 'x', true)", "app.user"),
        ("set local statement_timeout = 5000", "5000"),
        ("set app.customer = 'x'", ""),
        ("select to_char('1984-03-17'::date, 'YY'), substr('private', 2)", "YY 2"),
        ("select from pg_class where relname = 't'; select from t where name = 'x'", ""),
        ("select from pg_class where relname = 't'", "t"),
        ("select substring(name from 'private'), nextval(f('x'))", ""),
    ],
)
def test_only_literals_that_are_code_are_called_so(sql, code):
    assert [each.text for each in literals(sql) if each.is_code] == code.split()


@pytest.mark.parametrize(
    ("sql", "texts"),
    [
        (r"select 'a\', 'b''c', E'd\'\n\x41\u00e9'", ["a\\", "b'c", "d'\nAé"]),
        ("select $t$ a ' $$ $t$, 'b'\n 'c', U&'\\0041\\+000042'", [" a ' $$ ", "bc", "AB"]),
        ("select /* ' /* 1 */ ' */ 2 -- '\n, a1, \"x'1\"", ["2"]),
        (
            "select 1-2, (-3), a*-4, 0x1F, 1_000, .5, 007",
            ["1", "2", "-3", "-4", "31", "1000", "0.5", "7"],
        ),
        ("do $$ begin perform 'x'; end $$", ["x"]),
    ],
)
def test_literals_are_read_as_the_server_reads_them(sql, texts):
    assert [each.text for each in literals(sql)] == texts


@given(st.text())
def test_any_text_survives_quoting(text):
    quoted = text.replace("'", "''")
    assert [each.text for each in literals(f"select '{quoted}' from t")] == [text]


_BITS = (
    "select insert into values set as do E U& B ' \" $$ $1 ( ) [ , ; . - -- /* */ \\ 1 0x :: = a"
)


@given(st.lists(st.sampled_from([*_BITS.split(), " ", "\n"])).map("".join))
def test_damaged_sql_raises_only_its_own_error(sql):
    with contextlib.suppress(SqlError):
        assert read_statement(sql).pieces
