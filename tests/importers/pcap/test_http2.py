import hpack
import pytest
from hyperframe import frame as frames

from replaykit.protocols.grpc import wire as grpc
from replaykit.traffic.exchange import Flag
from replaykit.wire.http2 import PREFACE
from tests.support.packets import Talk, read, request


class Peer:
    def __init__(self):
        self.encoder = hpack.Encoder()

    def headers(self, stream, pairs, ends=True, split=False):
        block, flags = self.encoder.encode(pairs), ["END_STREAM"] * ends
        if not split:
            return frames.HeadersFrame(stream, block, flags=[*flags, "END_HEADERS"]).serialize()
        first = frames.HeadersFrame(stream, block[:3], flags=[*flags, "PADDED", "PRIORITY"])
        first.pad_length = 4
        rest = frames.ContinuationFrame(stream, block[3:], flags=["END_HEADERS"])
        return first.serialize() + rest.serialize()

    def ask(self, stream, path, *extra, **options):
        pseudo = [(":method", "POST"), (":path", path), (":authority", "api.example")]
        return self.headers(stream, [*pseudo, *extra], **options)

    def answer(self, stream, status, *extra, **options):
        return self.headers(stream, [(":status", str(status)), *extra], **options)


def data(stream, payload, ends=True):
    return frames.DataFrame(stream, payload, flags=["END_STREAM"] * ends).serialize()


@pytest.fixture
def h2():
    talk = Talk()
    talk.server(frames.SettingsFrame().serialize())
    talk.client(PREFACE + frames.SettingsFrame().serialize(), size=10)
    return talk, Peer(), Peer()


@pytest.mark.parametrize("size", [7, 1400])
def test_headers_are_decoded_in_wire_order(h2, size):
    talk, client, server = h2
    talk.client(client.ask(1, "/slow", ("x-a", "1"), ends=False, split=True), size)
    talk.client(client.ask(3, "/fast", ("x-b", "2"), ("x-a", "1")) + data(1, b"up"), size)
    talk.server(server.answer(1, 103, ends=False) + server.answer(1, 200, ends=False), size)
    promise = server.encoder.encode([(":path", "/pushed"), ("x-c", "3")])
    talk.server(frames.PushPromiseFrame(1, 2, promise, flags=["END_HEADERS"]).serialize(), size)
    talk.server(server.answer(2, 200) + server.answer(3, 404, ("x-c", "3"), ("x-d", "4")), size)
    talk.server(data(1, b"down", ends=False) + server.headers(1, [("x-d", "4")], split=True), size)
    result = read(talk)
    assert result.pick("target", "headers", "body", "status", "reply_headers", "reply_body") == [
        ("/slow", (("x-a", "1"),), b"up", 200, (("x-d", "4"),), b"down"),
        ("/fast", (("x-b", "2"), ("x-a", "1")), b"", 404, (("x-c", "3"), ("x-d", "4")), b""),
    ]
    assert set(result.pick("origin", "version")) == {("http://api.example", "2")}
    assert not result.account.left_out


def test_cookie_crumbs_are_joined_and_line_breaks_refused(h2):
    talk, client, _ = h2
    talk.client(client.ask(1, "/", ("cookie", "a=1"), ("x", "1\r\ny: 2"), ("cookie", "b=2")))
    result = read(talk)
    assert result.pick("headers") == [(("cookie", "a=1; b=2"),)]
    assert result.account.caveats["invalid_header_dropped"] == 1


def test_joined_midway_invents_nothing():
    client, server, talk = Peer(), Peer(), Talk(opened=False)
    client.ask(1, "/known-only-to-the-table")
    for stream in 3, 5:
        talk.client(client.ask(stream, "/known-only-to-the-table", ends=False) + data(stream, b"x"))
        talk.server(server.answer(stream, 200))
    result = read(talk)
    assert not result.exchanges
    assert result.account.left_out == {"joined_midway": 1}
    assert result.advises("before the clients connect")


def test_a_hole_inside_data_costs_only_that_body(h2):
    talk, client, server = h2
    talk.client(client.ask(1, "/a") + client.ask(3, "/b"))
    talk.server(server.answer(1, 200, ends=False) + data(1, bytes(5000)))
    del talk.packets[-2]
    talk.server(server.answer(3, 201))
    assert read(talk).pick("status", "flags") == [(200, Flag.REPLY_BODY_MISSING), (201, 0)]


def test_lost_headers_end_decoding_and_later_requests_are_counted(h2):
    talk, client, server = h2
    for stream in 1, 3, 5:
        asked = client.ask(stream, f"/{stream}")
        talk.lose(True, asked) if stream == 3 else talk.client(asked)
        talk.server(server.answer(stream, 200))
    result = read(talk)
    assert result.pick("target") == ["/1"]
    assert result.account.left_out == {"undecodable": 1, "request_not_captured": 2}


def test_a_cancelled_upload_is_incomplete_and_an_open_grpc_stream_is_kept(h2):
    talk, client, server = h2
    talk.client(client.ask(1, "/upload", ends=False) + frames.RstStreamFrame(1).serialize())
    talk.client(client.ask(3, "/a.B/Watch", ("content-type", "application/grpc"), ends=False))
    talk.client(data(3, grpc.encode([b"hi"]), ends=False))
    talk.server(server.answer(3, 200, ends=False))
    result = read(talk)
    assert result.pick("target") == ["/a.B/Watch"]
    assert result.exchanges[0].flags & Flag.ENDLESS
    assert result.account.left_out == {"incomplete_request": 1}


def test_h2c_upgrade():
    talk, client, server = Talk(), Peer(), Peer()
    talk.client(request("/first", headers="Upgrade: h2c\r\nHTTP2-Settings: AA\r\n"))
    talk.server(b"HTTP/1.1 101 Switching\r\nUpgrade: h2c\r\n\r\n" + server.answer(1, 204))
    talk.client(PREFACE + client.ask(3, "/second"))
    talk.server(server.answer(3, 200))
    result = read(talk)
    assert result.pick("target", "status", "version") == [
        ("/first", 204, "2"),
        ("/second", 200, "2"),
    ]
    assert result.exchanges[0].headers == (("Host", "shop.example"),)
