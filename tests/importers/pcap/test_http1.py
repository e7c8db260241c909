import gzip
import ipaddress

import pytest

from replaykit.importers.pcap import http1
from replaykit.traffic.exchange import Flag
from replaykit.wire.compression import compress
from tests.support.packets import CLIENT, SERVER, Talk, dialogue, read, reply, request

CHUNKED = b"Transfer-Encoding: chunked\r\n\r\n"


def test_an_exchange_in_full():
    asked = request("/a%2Fb?q=1", b"{}", headers="X-Twice: 1\r\nx-twice:  2 \r\n")
    answer = reply(b"made", 201, "Set-Cookie: a=1\r\nSet-Cookie: b=2\r\n")
    (exchange,) = read(dialogue(asked, answer, port=5432)).exchanges
    assert exchange[3:7] == (CLIENT, "http://shop.example", "POST", "/a%2Fb?q=1")
    assert exchange.headers[1:3] == (("X-Twice", "1"), ("x-twice", "2"))
    assert exchange.reply_headers[:2] == (("Set-Cookie", "a=1"), ("Set-Cookie", "b=2"))
    assert (exchange.status, exchange.flags, exchange.protocol) == (201, 0, "http")
    assert (exchange.version, exchange.body, exchange.reply_body) == ("1.1", b"{}", b"made")


@pytest.mark.parametrize(
    ("head", "origin", "target"),
    [
        (b"GET / HTTP/1.1\r\nHOST: Shop.Example:80", "http://shop.example", "/"),
        (b"GET / HTTP/1.0", f"http://{SERVER}:8080", "/"),
        (b"GET / HTTP/1.1\r\nHost: a b/c", f"http://{SERVER}:8080", "/"),
        (b"GET http://u:p@other.example?q HTTP/1.1\r\nHost: x", "http://other.example", "/?q"),
        (b"GET /a b\xff HTTP/1.1\nHost: [::1]:81", "http://[::1]:81", "/a%20b%FF"),
        (b"OPTIONS * HTTP/1.1\r\nHost: x", "http://x", "*"),
    ],
)
def test_origin_and_target(head, origin, target):
    result = read(dialogue(head + b"\r\n\r\n", port=8080))
    assert result.pick("origin", "target") == [(origin, target)]


def test_folded_and_invalid_headers():
    result = read(dialogue(request(headers="A: 1\r\n\t2\r\nno colon\r\nB c: 3\r\n")))
    assert result.exchanges[0].headers[1:] == (("A", "1 2"),)
    assert result.account.caveats["invalid_header_dropped"] == 1


@pytest.mark.parametrize("waits", [True, False])
def test_100_continue_without_a_reason_phrase(waits):
    upload, interim = (
        request("/", b"file", headers="Expect: 100-continue\r\n"),
        b"HTTP/1.1 100\r\n\r\n",
    )
    cut = -4 if waits else len(upload)
    result = read(dialogue(upload[:cut], interim, upload[cut:], reply(status=201)))
    assert result.pick("body", "status") == [(b"file", 201)]


def test_a_refused_upload_does_not_swallow_the_next_request():
    upload = request("/a", b"file", headers="Expect: 100-continue\r\n")[:-4]
    result = read(dialogue(upload, reply(status=401), request("/b"), reply()))
    assert result.pick("target", "status", "flags") == [
        ("/a", 401, Flag.BODY_MISSING),
        ("/b", 200, 0),
    ]


def test_a_reply_before_the_upload_ends():
    upload = request("/", b"file")
    result = read(dialogue(upload[:-2], reply(status=413), upload[-2:]))
    assert result.pick("body", "status") == [(b"file", 413)]


def test_chunks_lose_their_framing_and_the_last_may_come_later():
    talk = dialogue(b"PUT / HTTP/1.1\r\n" + CHUNKED + b"2;x=y\r\nab\r\n0\r\n\r\n")
    talk.server(b"HTTP/1.1 200 OK\r\n" + CHUNKED + b"A\r\n0123456789\r\n")
    talk.server(b"0\r\nSum: 45\r\n\r\n")
    (exchange,) = read(talk).exchanges
    assert (exchange.body, exchange.reply_body) == (b"ab", b"0123456789")
    assert (exchange.reply_headers[-1], exchange.duration_us) == (("Sum", "45"), 2000)


def test_pipelined_requests_pair_in_order():
    disguised = request("/not-a-request")
    asked = request("/a", disguised) + request("/b", method="HEAD") + request("/c") + request("/d")
    answers = reply(b"A") + reply(b"B")[:-1] + reply(b"C", 304)[:-1] + reply(b"D")
    assert read(dialogue(asked, answers)).pick("target", "reply_body", "flags") == [
        ("/a", b"A", 0),
        ("/b", b"", Flag.PIPELINED),
        ("/c", b"", Flag.PIPELINED),
        ("/d", b"D", Flag.PIPELINED),
    ]


def test_a_reply_that_ends_with_the_connection():
    talk = dialogue(request(), b"HTTP/1.0 200 OK\r\n\r\nall of it")
    assert read(talk).pick("flags") == [Flag.ENDLESS | Flag.REPLY_BODY_MISSING]
    talk.close()
    assert read(talk).pick("reply_body", "flags") == [(b"all of it", 0)]


def test_an_event_stream_is_endless():
    head = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n" + CHUNKED
    (exchange,) = read(dialogue(request(), head + b"7\r\ndata: 1\r\n")).exchanges
    assert exchange.flags & Flag.ENDLESS
    assert exchange.reply_body == b"data: 1"


@pytest.mark.parametrize("encoding", ["gzip", "br", "zstd"])
def test_replies_are_decompressed_and_requests_are_not(encoding):
    packed, headers = compress(b"text", encoding), f"Content-Encoding: {encoding}\r\n"
    result = read(dialogue(request("/", packed, headers=headers), reply(packed, headers=headers)))
    assert result.pick("body", "reply_body") == [(packed, b"text")]


@pytest.mark.parametrize(
    ("headers", "body"),
    [
        ("Content-Type: image/png\r\n", b"png"),
        ("Content-Encoding: gzip\r\n", b"damaged"),
        ("Content-Encoding: gzip\r\n", gzip.compress(bytes(5 << 20))),
    ],
    ids=["media", "damaged", "large"],
)
def test_reply_bodies_that_are_not_kept(headers, body):
    result = read(dialogue(request(), reply(body, headers=headers), request(), reply()))
    assert result.pick("reply_body", "flags") == [(b"", Flag.REPLY_BODY_MISSING), (b"ok", 0)]


def test_a_body_past_the_limit_is_marked(monkeypatch):
    monkeypatch.setattr(http1, "MAX_BODY", 2000)
    result = read(dialogue(request("/", bytes(3000)), reply()))
    assert result.pick("body", "flags") == [(b"", Flag.BODY_MISSING)]
    assert result.account.caveats == {"request_body_not_kept": 1}


def test_short_snap_length():
    talk = dialogue(
        *(request("/body-cut", bytes(3000)), reply(status=201)),
        *(request("/reply-cut"), reply(bytes(3000), 202)),
        *(request("/head-cut", headers=f"A: {'a' * 200}\r\n"), reply(status=203)),
        *(request("/reply-head-cut"), reply(bytes(3000), 404, f"A: {'a' * 200}\r\n")),
        *(request("/whole"), reply()),
    )
    result = read(talk, snap=160)
    assert result.pick("target", "status", "flags") == [
        ("/reply-cut", 202, Flag.REPLY_BODY_MISSING),
        ("/reply-head-cut", 404, Flag.REPLY_BODY_MISSING),
        ("/whole", 200, 0),
    ]
    assert result.account.left_out == {"incomplete_request": 2}
    assert result.advises("tcpdump -s 0")


def test_a_snap_length_that_leaves_no_request_line():
    result = read(
        dialogue(request("/" + "a" * 50), reply(), request("/" + "b" * 50), reply()), snap=68
    )
    assert not result.exchanges
    assert result.account.left_out == {"incomplete_request": 2}


@pytest.mark.parametrize("rest", [b'"}', b"x" * 70_000], ids=["short", "long"])
@pytest.mark.parametrize("in_request", [True, False])
def test_starting_inside_a_body(rest, in_request):
    first = (rest, reply(status=201)) if in_request else (b"", rest)
    talk = dialogue(*first, request("/next"), reply(), opened=False, port=50000)
    assert read(talk).pick("target", "status", "client") == [("/next", 200, CLIENT)]


def test_starting_at_the_reply_to_a_head():
    talk = dialogue(b"", reply(bytes(500))[:-500], request("/next"), reply(), opened=False)
    result = read(talk)
    assert result.pick("target", "status") == [("/next", 200)]
    assert result.account.left_out == {"request_not_captured": 1}


def test_bytes_that_are_not_http_are_counted_once():
    turns = request("/a"), reply(), b"\x01\x02\n", reply(status=400), request("/b"), reply()
    result = read(dialogue(*turns))
    assert result.pick("target", "status") == [("/a", 200), ("/b", 200)]
    assert result.account.left_out == {"malformed": 1}


def test_requests_inside_a_connect_tunnel():
    connect = request("shop.example:80", method="CONNECT")
    result = read(dialogue(connect, b"HTTP/1.1 200 OK\r\n\r\n", request("/in"), reply()))
    assert result.pick("target", "status") == [("/in", 200)]
    assert result.account.left_out == {"connect_tunnel": 1}


def version_2(command, family, addresses):
    return b"\r\n\r\n\0\r\nQUIT\n" + bytes([command, family, 0, len(addresses)]) + addresses


@pytest.mark.parametrize("size", [3, 1400])
@pytest.mark.parametrize(
    ("header", "client"),
    [
        (b"PROXY TCP4 203.0.113.9 10.0.0.1 5 80\r\n", "203.0.113.9"),
        (b"PROXY UNKNOWN\r\n", CLIENT),
        (version_2(0x21, 0x11, bytes([203, 0, 113, 9]) + bytes(8) + b"\4\0\1x"), "203.0.113.9"),
        (
            version_2(0x21, 0x21, ipaddress.ip_address("2001:db8::9").packed + bytes(20)),
            "2001:db8::9",
        ),
        (version_2(0x20, 0, b""), CLIENT),
    ],
)
def test_proxy_header(header, client, size):
    talk = Talk()
    talk.client(header + request(), size)
    assert read(talk).pick("client", "target") == [(client, "/")]
