import contextlib
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st
from wsproto.extensions import PerMessageDeflate
from wsproto.frame_protocol import FrameProtocol

from replaykit.protocols.grpc import wire as grpc
from replaykit.protocols.postgres import wire as postgres
from replaykit.protocols.redis import wire as resp
from replaykit.protocols.websocket import wire as websocket
from replaykit.protocols.websocket.wire import Opcode
from replaykit.wire import proxy_header
from replaykit.wire.errors import ProtocolError

names = st.binary(max_size=8).map(lambda data: data.replace(b"\0", b""))
payloads = st.binary() | st.sampled_from([bytes(126), bytes(70_000)])


def in_pieces(decoder, data, size):
    pieces = (data[start : start + size] for start in range(0, len(data), size))
    return [message for piece in pieces for message in decoder.feed(piece)]


@given(st.lists(st.binary()), st.sampled_from(["", "gzip"]))
def test_grpc_round_trip(messages, encoding):
    assert grpc.decode(grpc.encode(messages, encoding), encoding) == messages


def test_grpc_limit_covers_all_messages():
    with pytest.raises(ProtocolError):
        grpc.decode(grpc.encode([bytes(600)] * 2, "gzip"), "gzip", limit=1000)


@given(st.lists(st.lists(st.binary(), min_size=1)), st.integers(1, 50))
def test_resp_commands_survive_any_split(commands, size):
    wire = b"".join(map(resp.encode_command, commands))
    assert list(map(resp.decode_command, in_pieces(resp.Splitter(True), wire, size))) == commands


@pytest.mark.parametrize(
    ("wire", "value"),
    [
        (b"*3\r\n$-1\r\n*-1\r\n:-5\r\n", [None, None, -5]),
        (b"%1\r\n+k\r\n~2\r\n#t\r\n,1.5\r\n", [b"k", [True, 1.5]]),
        (b"|1\r\n+ttl\r\n:3\r\n=6\r\ntxt:hi\r\n", b"hi"),
        (b"-ERR no\r\n", resp.Error(b"ERR no")),
        (b"_\r\n", None),
    ],
)
def test_resp_values(wire, value):
    assert in_pieces(resp.Splitter(), wire * 2, 1) == [wire, wire]
    assert resp.decode(wire) == value


def test_resp_inline_command():
    assert resp.decode_command(b'SET k "a b"\r\n') == [b"SET", b"k", b"a b"]


def test_resp_limits():
    with pytest.raises(ProtocolError, match="nested"):
        resp.decode(b"*1\r\n" * 5000)
    with pytest.raises(ProtocolError, match="over"):
        list(resp.Splitter().feed(b"$999999999\r\n"))


@given(names, names, st.lists(st.none() | st.binary()), st.integers(1, 50))
def test_postgres_messages_survive_any_split(statement, sql, values, size):
    parse = postgres.Parse(statement, sql, (23,))
    bind = postgres.Bind(b"", statement, (1,), tuple(values))
    wire = postgres.encode_startup({b"user": sql}) + parse.encode() + bind.encode()
    first, second, third = in_pieces(postgres.Splitter(True), wire, size)
    assert postgres.decode_startup(first.payload) == {b"user": sql}
    assert postgres.Parse.decode(second.payload) == parse
    assert postgres.Bind.decode(third.payload) == bind


def test_postgres_error_fields():
    assert postgres.decode_error(b"SERROR\0C23505\0\0") == {b"S": b"ERROR", b"C": b"23505"}


def other_implementation(client):
    deflate = PerMessageDeflate()
    deflate.finalize("permessage-deflate")
    return FrameProtocol(client, [deflate])


@given(payloads, st.sampled_from([0, 9, 15]))
def test_wsproto_reads_our_frames(data, bits):
    server = other_implementation(client=False)
    server.receive_bytes(websocket.encode(Opcode.BINARY, data, b"mask", bits))
    assert [frame.payload for frame in server.received_frames()] == [data]


@given(st.lists(payloads, max_size=3), st.integers(1, 50))
def test_we_read_wsproto_fragments(messages, size):
    client, wire = other_implementation(client=True), b""
    for data in messages:
        wire += client.send_data(data[:3], fin=False) + client.ping() + client.send_data(data[3:])
    assert in_pieces(websocket.Decoder(from_client=True), wire, size) == [
        message for data in messages for message in ((Opcode.PING, b""), (Opcode.BINARY, data))
    ]


@pytest.mark.parametrize("bits", [0, 15])
def test_websocket_limit(bits):
    wire = websocket.encode(Opcode.BINARY, bytes(5000), deflate_bits=bits)
    with pytest.raises(ProtocolError, match="over 1000"):
        list(websocket.Decoder(from_client=False, limit=1000).feed(wire))


@given(st.binary() | st.text("*$%|+:,-0129\r\n").map(str.encode))
def test_damage_is_only_ever_a_protocol_error(data):
    for decode in (
        grpc.decode,
        proxy_header.parse,
        resp.decode,
        resp.decode_command,
        postgres.decode,
        postgres.decode_columns,
        postgres.decode_startup,
        postgres.Bind.decode,
        lambda data: list(websocket.Decoder(from_client=False).feed(data)),
    ):
        with contextlib.suppress(ProtocolError):
            decode(data)


@pytest.mark.parametrize("ending", [b"\0", b""])
def test_final_deflate_blocks_end_neither_the_message_nor_the_window(ending):
    def final_block(text, window):
        deflater = zlib.compressobj(wbits=-15, zdict=window)
        return deflater.compress(text) + deflater.flush()

    text = b"the same words again "
    payloads = [final_block(text, b" ") + final_block(text, text), final_block(text, text * 2)]
    wire = b"".join(b"\xc1%c%b" % (len(each + ending), each + ending) for each in payloads)
    assert [message.data for message in websocket.Decoder(from_client=False).feed(wire)] == [
        text * 2,
        text,
    ]


@pytest.mark.parametrize("minor", [0, 2, 9999])
def test_every_minor_version_that_libpq_asks_for_opens_a_connection(minor):
    startup = postgres.encode_startup({b"user": b"app"})
    assert postgres.OPENING.match(startup[:6] + minor.to_bytes(2) + startup[8:])
