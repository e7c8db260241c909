import gzip

import pytest

from replaykit.importers import gor
from replaykit.traffic.exchange import Flag
from tests.support.captures import NOON_US, read

GET = b"GET /a HTTP/1.1\r\nHost: shop.example\r\n\r\n"
OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"


def record(kind, sequence, ms, payload, took=" 1000000"):
    header = f"{kind} c3500050cb007107{sequence:08x} {NOON_US * 1000 + ms * 10**6}{took}\n"
    return header.encode() + payload + gor.SEPARATOR


def test_requests_pair_with_their_original_replies_in_any_order():
    packed = gzip.compress(b"made")
    body = b"a" + gor.SEPARATOR + b"b"
    chunked = b"Transfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n"
    post = b"POST /b HTTP/1.1\r\n" + chunked % (len(body), body)
    created = b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 201 OK\r\nContent-Encoding: gzip\r\n"
    (first, second), account = read(
        record(1, 1, 0, GET, took="")
        + record(3, 1, 5, OK.replace(b"200", b"500"))
        + record(2, 1, 30, OK)
        + record(2, 2, 50, created + chunked % (len(packed), packed), took=" -1")
        + record(1, 2, 40, post)
    )
    assert first[:7] == (NOON_US, 1, 31_000, "203.0.113.7", "http://shop.example", "GET", "/a")
    assert (first.status, first.reply_body) == (200, b"ok")
    assert (second.body, second.status, second.reply_body) == (body, 201, b"made")
    assert first.connection == second.connection != ""
    assert (account.formats, account.warnings) == (["gor"], [])


def test_requests_without_replies_all_come_out_in_order(monkeypatch):
    monkeypatch.setattr(gor, "_MAX_WAITING_BYTES", 50_000)
    exchanges, account = read(b"".join(record(1, n, n, GET) for n in range(3000)))
    assert [e.line for e in exchanges] == list(range(1, 3001))
    assert {e.flags for e in exchanges} == {Flag.REPLY_BODY_MISSING}
    assert "--input-raw-track-response" in account.warnings[0]


@pytest.mark.parametrize(
    ("rest", "reason"),
    [
        (record(1, 2, 0, b"\x16\x03\x01\n"), "not_http_request"),
        (record(1, 2, 0, b"PUT / HTTP/1.1\r\nContent-Length: 9\r\n\r\nab"), "incomplete_request"),
        (record(1, 2, 0, GET)[:20], "damaged_record"),
        (record(1, 2, 0, GET)[:-20], "damaged_record"),
    ],
    ids=["tls", "short body", "cut header", "cut payload"],
)
def test_what_cannot_be_replayed_is_counted(rest, reason):
    exchanges, account = read(record(1, 1, 0, GET) + rest)
    assert (len(exchanges), account.left_out) == (1, {reason: 1})


def test_forwarding_headers_give_the_client_and_the_scheme():
    forwarded = b"X-Forwarded-For: 198.51.100.9\r\nX-Forwarded-Proto: https\r\n\r\n"
    (exchange,), _ = read(record(1, 1, 0, GET[:-2] + forwarded))
    assert (exchange.client, exchange.origin) == ("198.51.100.9", "https://shop.example")
