"""Binary PostgreSQL values, framing and DNS."""

import contextlib
import ipaddress
import uuid
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import psycopg
import pytest
from hypothesis import given
from hypothesis import strategies as st
from psycopg.adapt import PyFormat, Transformer

from replaykit.protocols.postgres.datatypes import binary_to_text
from replaykit.protocols.raw.dns import Query, decode_query
from replaykit.wire.errors import ProtocolError
from replaykit.wire.framing import Framing


def through_psycopg(value):
    dumper = Transformer().get_dumper(value, PyFormat.BINARY)
    return binary_to_text(bytes(dumper.dump(value)), dumper.oid)


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (True, "true"),
        (1.5, "1.5"),
        (b"\0\xff", "\\x00ff"),
        (date(1984, 3, 17), "1984-03-17"),
        (time(9, 30), "09:30:00"),
        (datetime(2026, 1, 2, 3, 4, 5, 6, UTC), "2026-01-02 03:04:05.000006+00:00"),
        (timedelta(days=2, seconds=1.5), "0 months 2 days 1.5 seconds"),
        (uuid.UUID(int=1), "00000000-0000-0000-0000-000000000001"),
        (ipaddress.ip_network("2001:db8::/32"), "2001:db8::/32"),
        ([[1, None], [3, 4]], "{{1,NULL},{3,4}}"),
        (['a"b', "NULL"], '{"a\\"b","NULL"}'),
    ],
)
def test_binary_values_read_as_text(value, text):
    assert through_psycopg(value) == text


@given(st.integers() | st.decimals(-(10**12), 10**12, places=5))
def test_numbers_keep_their_value(number):
    assert Decimal(through_psycopg(number)) == number


@given(st.binary(max_size=40), st.sampled_from([*psycopg.postgres.types]), st.booleans())
def test_damaged_values_raise_only_protocol_errors(data, kind, is_array):
    with contextlib.suppress(ProtocolError):
        assert isinstance(binary_to_text(data, kind.array_oid if is_array else kind.oid), str)


@pytest.mark.parametrize(
    "framing", [Framing(delimiter="\r\n"), Framing(length_prefix="u32le"), Framing(size=4)]
)
def test_a_message_survives_any_split(framing):
    wire = framing.wrap(b"ping")
    for cut in range(len(wire)):
        buffer = bytearray(wire[:cut])
        assert framing.take(buffer) is None
        buffer += wire[cut:] + b"x"
        assert (framing.take(buffer), buffer) == (b"ping", b"x")


@given(st.from_regex(r"[a-z_]{1,20}(\.[a-z]{1,9}){0,4}", fullmatch=True), st.integers(0, 0xFFFF))
def test_a_query_is_read_back_only_when_whole(name, number):
    query = Query(name, number, bool(number % 2), number // 2)
    wire = query.encode(number)
    assert decode_query(wire) == query
    assert not any(decode_query(wire[:cut]) for cut in range(len(wire) - 11))
