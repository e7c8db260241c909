import base64
import email
import gzip
import json
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from replaykit.errors import InputError
from replaykit.fields.reply import Reply
from replaykit.importers.json_stream import JsonStream
from replaykit.importers.options import ReadOptions
from replaykit.importers.sources import read_captures
from replaykit.traffic.exchange import Flag, header, to_bytes
from replaykit.traffic.stats import ImportStats
from replaykit.wire.compression import decompress
from tests.support.captures import NOON_US, entry, har, pairs, read

FORM = "application/x-www-form-urlencoded"
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=6,
)


def only(request=(), response=(), **members):
    (exchange,), _ = read(har(entry(request, response, **members)))
    return exchange


def post(headers=(), **posted):
    return only({"method": "POST", "headers": pairs(*headers), "postData": posted})


def b64(data):
    return base64.b64encode(data).decode()


def test_a_plain_entry():
    exchange = only({"url": "HTTPS://ann:pw@Shop.example:443/a b/é?x=%2f#top"})
    assert exchange[:7] == (
        NOON_US, 1, 12_500, "", "https://shop.example", "GET", "/a%20b/%C3%A9?x=%2f",
    )  # fmt: skip


@pytest.mark.parametrize(
    ("spelling", "version"),
    [("h3-29", "3"), ("http/2.0", "2"), ("", "1.1"), ("HTTP/1.0", "1.0"), ("odd", "1.1")],
)
def test_pseudo_headers_and_versions(spelling, version):
    headers = pairs(
        (":authority", "a.example"), (":path", "/"), ("cookie", "a=1"), ("cookie", "b=2")
    )
    exchange = only({"headers": headers, "httpVersion": spelling})
    assert exchange.headers == (("host", "a.example"), ("cookie", "a=1; b=2"))
    assert exchange.version == version


def test_form_text_wins_over_params():
    assert post(mimeType=FORM, text="a=%7e", params=pairs(("a", "other"))).body == b"a=%7e"


def test_form_is_rebuilt_from_params():
    exchange = post(params=[*pairs(("b", "x y&"), ("b", "é")), {"name": "empty"}])
    assert exchange.body == b"b=x+y%26&b=%C3%A9&empty="
    assert exchange.headers == (("Content-Type", FORM),)
    assert post(params=pairs(("to", "a%40b"))).body == b"to=a%40b"
    assert post([("Content-Length", "10")], params=pairs(("to", "a%40b"))).body == b"to=a%2540b"


def test_multipart_is_rebuilt_with_a_matching_boundary():
    upload = {"name": "f", "fileName": "a.bin", "value": "data:x/y;base64," + b64(b"\xff\0")}
    exchange = post(mimeType="multipart/form-data", params=[*pairs(("a", "1")), upload])
    head = f"Content-Type: {header(exchange.headers, 'content-type')}\r\n\r\n".encode()
    parts = email.message_from_bytes(head + exchange.body).get_payload()
    assert [(part.get_filename(), part.get_payload(decode=True)) for part in parts] == [
        (None, b"1"),
        ("a.bin", b"\xff\0"),
    ]
    assert not exchange.flags


def test_missing_bodies_and_uploads_are_flagged_and_said():
    framed = '--b\r\nContent-Disposition: form-data; name="f"; filename="a"\r\n\r\n\r\n--b--\r\n'
    kind = "multipart/form-data; boundary=b"
    requests = [
        {"postData": {"mimeType": kind, "text": framed}},
        {"postData": {"mimeType": kind, "params": [{"name": "f", "fileName": "a"}]}},
        {"headers": pairs(("Content-Length", "9")), "postData": {"comment": "too large"}},
        {"headers": pairs(("Content-Length", "2")), "postData": {"text": "\ufffda"}},
    ]
    exchanges, account = read(har(*(entry({"method": "POST", **r}) for r in requests)))
    assert [e.flags for e in exchanges] == [Flag.BODY_MISSING] * 4
    assert exchanges[0].body == framed.encode() and "request bodies" in account.warnings[0]


@pytest.mark.parametrize("coding", ["gzip", "br", "zstd", "deflate"])
def test_a_request_body_agrees_with_its_encoding(coding):
    body = post([("Content-Encoding", coding)], text='{"a": 1}').body
    assert decompress(body, coding) == b'{"a": 1}' != body
    assert post([("Content-Encoding", coding)], text=b64(body), encoding="base64").body == body


@pytest.mark.parametrize(
    ("stored", "is_cut"),
    [
        ('{"data": "QUJD'.ljust(1 << 20, "A"), True),
        ("data=".ljust(1 << 20, "A"), True),
        ('[{"a": 1}, {"a"', True),
        ('{"edited": "by hand"}\n', False),
        ("edited=by+hand", False),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_body_that_firefox_cut_is_told_from_an_edited_one(stored, is_cut):
    request = {"method": "POST", "headers": pairs(("Content-Length", "1600000"))}
    (exchange,), account = read(har(entry({**request, "postData": {"text": stored}})))
    assert bool(exchange.flags & Flag.BODY_MISSING) == bool(account.warnings) == is_cut
    assert exchange.body == (b"" if is_cut else stored.encode())


@pytest.mark.parametrize(("size", "flags"), [(1 << 20, 0), (1_600_000, Flag.REPLY_BODY_MISSING)])
def test_a_reply_that_firefox_cut_keeps_its_start_and_is_flagged(size, flags):
    exchange = only(response={"content": {"text": "<p>".ljust(1 << 20), "size": size}})
    assert (len(exchange.reply_body), exchange.flags) == (1 << 20, flags)


@pytest.mark.parametrize("charset", ["shift_jis", "UTF-8"])
def test_a_reply_has_the_same_text_whether_it_was_stored_decoded_or_as_bytes(charset):
    headers = pairs(("Content-Type", f"text/html; charset={charset}"))
    for content in ({"text": "東京"}, {"text": b64("東京".encode(charset)), "encoding": "base64"}):
        exchange = only(response={"headers": headers, "content": content})
        assert Reply(200, exchange.reply_headers, exchange.reply_body, {}).text() == "東京"


def test_text_goes_back_into_its_charset():
    assert post(mimeType="text/plain; charset=iso-8859-1", text="é").body == b"\xe9"
    packed = gzip.compress(b"hi")
    assert post([("Content-Encoding", "gzip")], text=packed.decode("latin-1")).body == packed


@pytest.mark.parametrize(
    ("content", "body", "flags"),
    [
        ({"text": b64(b"\xffok"), "encoding": "base64"}, b"\xffok", 0),
        ({"text": b64(gzip.compress(b"ok")), "encoding": "base64"}, b"ok", 0),
        ({"text": b64(b'{"a": 1}'), "mimeType": "application/json"}, b'{"a": 1}', 0),
        ({"text": "c2VjcmV0dG9r", "mimeType": "text/plain", "size": 12}, b"c2VjcmV0dG9r", 0),
        ({"text": "not base64!", "encoding": "base64"}, b"", Flag.REPLY_BODY_MISSING),
        ({"size": 9, "comment": "not kept"}, b"", Flag.REPLY_BODY_MISSING),
        ({"text": "x", "mimeType": "image/png"}, b"", Flag.REPLY_BODY_MISSING | Flag.STATIC),
        ({"text": "data: 1", "mimeType": "text/event-stream"}, b"data: 1", Flag.ENDLESS),
    ],
)
def test_reply_bodies(content, body, flags):
    exchange = only(response={"content": content, "headers": pairs(("Content-Encoding", "gzip"))})
    assert (exchange.reply_body, exchange.flags) == (body, flags)


def test_a_reply_that_is_a_bomb_is_withheld():
    content = {"text": b64(gzip.compress(bytes(80 << 20), 1)), "encoding": "base64"}
    exchange = only(response={"content": content, "headers": pairs(("Content-Encoding", "gzip"))})
    assert (exchange.reply_body, exchange.flags) == (b"", Flag.REPLY_BODY_MISSING)


def test_cookies_split_on_newlines_and_come_from_arrays():
    cookies = ["a=1; Expires=Wed, 01 Jan 2031 00:00:00 GMT", "b=2"]
    exchange = only(response={"headers": pairs(("Set-Cookie", "\n".join(cookies)))})
    assert [value for _, value in exchange.reply_headers] == cookies
    listed = {"name": "a", "value": "1", "expires": "2031-01-01T00:00:00Z", "secure": False}
    exchange = only({"cookies": pairs(("a", "1"), ("b", "2"))}, {"cookies": [listed]})
    assert exchange.headers == (("Cookie", "a=1; b=2"),)
    assert exchange.reply_headers == (("Set-Cookie", cookies[0]),)


def test_cache_hits_and_assets_are_marked_not_dropped():
    assert only(_fromCache="disk").flags == only(_fetchType="Memory Cache").flags == Flag.FROM_CACHE
    assert only(response={"status": 304}, _fromCache="disk").flags == 0
    assert only(_resourceType="script").flags == Flag.STATIC
    script = {"content": {"mimeType": "text/javascript"}}
    assert only(response=script, _resourceType="xhr").flags == 0


def test_cancelled_timeless_and_foreign_entries():
    exchanges, account = read(
        har(
            entry(response={"status": -1}, time=None, timings={"wait": 3, "dns": -1}),
            entry({"method": "CONNECT", "url": "shop.example:443"}),
            entry({"url": "data:text/plain,a"}),
            None,
            entry(startedDateTime=None),
            entry(startedDateTime="2025-03-01T12:59:59.0000000+01:00"),
        )
    )
    assert [(e.line, e.start_us - NOON_US, e.status) for e in exchanges] == [
        (1, 0, 0),
        (5, 3000, 200),
        (6, -1_000_000, 200),
    ]
    assert account.left_out == {"connect_tunnel": 1, "not_http_url": 1, "damaged_record": 1}
    assert account.caveats == {"time_missing": 1}


def test_chromes_export_without_credentials_is_named():
    assert "sensitive data" in read(har(entry(), creator="WebInspector"))[1].warnings[0]
    full = entry({"headers": pairs(("cookie", "a=1"))})
    assert not read(har(entry(), full, creator="WebInspector"))[1].warnings
    assert not read(har(entry(), creator="Firefox"))[1].warnings


def test_websocket_messages_follow_their_upgrade():
    script = [("receive", 1, "hi"), ("send", 1, "a"), ("receive", 1, "b"), ("receive", 1, "c")]
    script += [("send", 9, ""), ("send", 2, b64(b"\xff"))]
    messages = [
        {"type": kind, "opcode": opcode, "data": data, "time": NOON_US / 1e6 + index}
        for index, (kind, opcode, data) in enumerate(script, 1)
    ]
    socket = entry({"url": "wss://shop.example/ws"}, {"status": 101}, _webSocketMessages=messages)
    (upgrade, *rest), _ = read(har(socket))
    assert (upgrade.origin, header(upgrade.headers, "upgrade")) == (
        "https://shop.example",
        "websocket",
    )
    assert [(e.start_us - NOON_US, e.method, e.body, e.reply_body, e.status) for e in rest] == [
        (0, "listen", b"", b"hi", 1),
        (2_000_000, "text", b"a", b"b", 2),
        (6_000_000, "binary", b"\xff", b"", 0),
    ]
    assert {(e.protocol, e.connection) for e in rest} == {("websocket", upgrade.connection)}


def test_broken_text_inside_strings_is_survived():
    text = har(entry(response={"content": {"text": "\ud83d|X"}})).encode().replace(b"X", b"\xff\t")
    assert read(text)[0][0].reply_body == "\ufffd|".encode() + b"\xff\t"


def test_every_truncation_gives_the_whole_entries():
    text = har(entry(), entry())
    for size in range(text.index("}}, ") + 2, len(text), 7):
        exchanges, account = read(text[:size])
        assert len(exchanges) == 1 + (size >= len(text) - 3)
        assert "truncated" in account.warnings[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (har(), "has no entries"),
        (har(entry())[:90], "is truncated"),
        ('{"log": {"entries": [\n{"a": oops, "padding": "........"}]}}', "JSON at line 2"),
        ('{"log": {"entries": [' + "[" * 200_000, "nested too deeply"),
        (har(entry({"url": "blob:x"})), "1 not http url"),
    ],
    ids=["empty", "cut", "invalid", "deep", "foreign"],
)
def test_unusable_archives_name_the_cause(text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_memory_does_not_grow_with_the_file(tmp_path):
    path = tmp_path / "large.har"
    path.write_text(har(*[entry(response={"content": {"text": "x " * 25_000}})] * 400))
    tracemalloc.start()
    try:
        count = sum(1 for _ in read_captures([path], ReadOptions(), ImportStats()))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert count == 400 and peak < path.stat().st_size / 5


@given(st.data())
def test_any_member_may_have_any_type(data):
    item = entry(
        {"headers": pairs(("a", "b")), "postData": {"params": pairs(("a", "b")), "text": ""}},
        {"content": {"text": "a", "size": 1}, "cookies": [{"name": "a", "expires": ""}]},
        _webSocketMessages=[{"type": "send", "time": 1, "opcode": 2, "data": ""}],
    )
    holders = [item, item["request"], item["response"], item["response"]["content"]]
    holders += [item["request"]["postData"], *item["request"]["headers"]]
    holders += [*item["response"]["cookies"], *item["_webSocketMessages"]]
    for holder in data.draw(st.lists(st.sampled_from(holders), min_size=1, max_size=4)):
        holder[data.draw(st.sampled_from(sorted(holder)))] = data.draw(JSON)
    exchanges, account = read(har(entry(), item))
    assert len(exchanges) + account.left_out.total() >= 2
    assert not any(b"\n" in to_bytes(n + v) for e in exchanges for n, v in e.headers)


@given(st.lists(JSON, max_size=5), st.integers(1, 9))
def test_the_json_stream_survives_any_split(values, size):
    text = json.dumps(values, indent=1)
    stream = JsonStream(text[start : start + size] for start in range(0, len(text), size))
    assert list(stream.items()) == values


def test_entries_without_a_time_stay_beside_their_neighbours():
    epoch = entry(startedDateTime="1970-01-01T00:00:00.000Z")
    exchanges, account = read(har(entry(startedDateTime=""), entry(), epoch))
    assert [e.start_us - NOON_US for e in exchanges] == [0, 0, 12_500]
    assert account.caveats == {"time_missing": 2}


def test_safaris_redirect_gets_its_time_body_and_cookies_back():
    cookies = ["a=1; Expires=Fri, 31 Dec 2100 23:59:59 GMT", "b=x,y=z; Path=/"]
    form = pairs(("Content-Type", "application/x-www-form-urlencoded"))
    redirected = entry(
        {"method": "POST", "headers": form, "bodySize": -1},
        {"status": 302, "headers": pairs(("Set-Cookie", ", ".join(cookies)))},
        startedDateTime="1970-01-01T00:00:12.345Z",
        time=0,
    )
    arrived = entry({"postData": {"mimeType": "", "text": "name=jo", "params": []}})
    (post, get), account = read(har(redirected, arrived, creator="WebKit Web Inspector"))
    assert (post.start_us, post.body, get.start_us, get.body) == (
        NOON_US - 1,
        b"name=jo",
        NOON_US,
        b"",
    )
    assert [value for name, value in post.reply_headers if name == "Set-Cookie"] == cookies
    assert account.caveats == {"redirect_filled_in": 1}
