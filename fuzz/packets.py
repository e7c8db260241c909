"""Bytes read as a script of TCP segments, so that mutations reach past the packet headers."""

import contextlib
import ssl
import struct
import tempfile
from pathlib import Path

import h2.connection

from replaykit.protocols.grpc import wire as grpc
from replaykit.protocols.postgres import wire as postgres
from replaykit.protocols.redis import wire as resp
from replaykit.protocols.websocket import wire as websocket
from tests.support.certificates import make_certificates
from tests.support.packets import Section

SEPARATOR = b"\xfe\xfd"
CLIENT, SERVER, SECRETS = b"\x00\x00", b"\x01\x00", b"\xff\x00"
# By bits 1 to 3 of a segment's first byte: data, FIN, RST, SYN, SYN and ACK, a bare ACK.
_FLAGS = (0x18, 0x18, 0x18, 0x11, 0x04, 0x02, 0x12, 0x10)
_ADDRESSES = (bytes([198, 51, 100, 1]), bytes([192, 0, 2, 1]))
_PORTS = (40000, 8080)
GET = b"GET /a?b=1 HTTP/1.1\r\nHost: shop.example\r\n\r\n"
OK = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\nX: y\r\n\r\n"


def as_pcapng(script):
    """Each segment is a byte for its side and flags, a shift of its sequence number, and data."""
    section, sequence = Section(), [1, 1]
    section.interface(link_type=101)
    for tick, part in enumerate([b"\x0a\x00", b"\x0d\x00", *script.split(SEPARATOR)]):
        kind, shift = struct.unpack_from("Bb", part + bytes(2))
        if kind == SECRETS[0]:
            section.secrets(part[2:])
            continue
        side, flags, data = kind & 1, _FLAGS[kind >> 1 & 7], part[2:60000]
        start = sequence[side] + shift
        sequence[side] = start + len(data) + bool(flags & 3)
        ends = (_PORTS[side], _PORTS[1 - side], start % 2**32, sequence[1 - side] % 2**32)
        ip = struct.pack("!BxH5xB2x", 0x45, 40 + len(data), 6)
        ip += _ADDRESSES[side] + _ADDRESSES[1 - side]
        section.packet(ip + struct.pack("!HHIIBBH4x", *ends, 0x50, flags, 65535) + data, tick * 999)
    return section.data


def _script(*turns):
    return SEPARATOR.join((CLIENT, SERVER)[n % 2] + turn for n, turn in enumerate(turns))


def _http2():
    client = h2.connection.H2Connection()
    server = h2.connection.H2Connection(h2.config.H2Configuration(client_side=False))
    kind = ("content-type", "application/grpc")
    client.initiate_connection()
    head = [(":method", "POST"), (":path", "/a.B/C"), (":scheme", "http"), (":authority", "shop")]
    client.send_headers(1, [*head, kind])
    client.send_data(1, grpc.encode([b"\x08\x01\x12\x02hi"]), end_stream=True, pad_length=2)
    server.initiate_connection()
    server.receive_data(sent := client.data_to_send())
    server.send_headers(1, [(":status", "200"), kind])
    server.send_data(1, grpc.encode([b"\x08\x02"]))
    server.send_headers(1, [("grpc-status", "0")], end_stream=True)
    return sent, server.data_to_send()


def dialogues():
    """The turns of a short conversation in each protocol."""
    upgrade = (
        b"Upgrade: websocket\r\nConnection: Upgrade\r\n"
        b"Sec-WebSocket-Extensions: permessage-deflate\r\n\r\n"
    )
    text, ready = websocket.Opcode.TEXT, b"Z\0\0\0\x05I"
    bind = postgres.Bind.decode(b"\0\0\0\x01\0\x01\0\x01\0\0\0\x04\0\0\0\x07\0\0").encode()
    parse = postgres.Parse.decode(b"\0select * from t where id = $1\0\0\x01\0\0\0\x17").encode()
    return [
        (b"PROXY TCP4 198.51.100.7 192.0.2.1 1 2\r\n" + GET, OK),
        (b"POST / HTTP/1.1\r\nContent-Length: 3\r\n\r\na=1" + GET, OK + OK),
        (b"CONNECT shop.example:80 HTTP/1.1\r\n\r\n", b"HTTP/1.1 200 OK\r\n\r\n", GET, OK),
        _http2(),
        (
            GET[:-2] + upgrade,
            b"HTTP/1.1 101 Switching Protocols\r\n" + upgrade,
            websocket.encode(text, b'42["join",{"id":7}]', b"mask", 15),
            websocket.encode(text, b'{"room":7}'),
        ),
        (resp.encode_command([b"HSET", b"cart:7", b"n", b"2"]), b":1\r\n", b"GET a\r\n", b"_\r\n"),
        (
            postgres.encode_startup({b"user": b"app", b"database": b"shop"}),
            b"R\0\0\0\x08\0\0\0\0" + ready,
            postgres.encode_query(b"update t set a = 'x', b = 1.5 where id in (1, 2)"),
            b"C\0\0\0\x0dUPDATE 2\0" + ready,
            parse + bind + b"E\0\0\0\x09\0\0\0\0\0S\0\0\0\x04",
            b"D\0\0\0\x0b\0\x01\0\0\0\x017" + ready,
        ),
        (b"\0\x04ping", b"\0\x04pong"),
    ]


def tcp_seeds():
    return [_script(*turns) for turns in dialogues()]


def _tls_script(folder, version, ciphers):
    certificates, keys = make_certificates(folder), folder / "keys"
    client = ssl.create_default_context(cafile=certificates.ca)
    client.maximum_version, client.keylog_filename, client.check_hostname = version, keys, False
    client.set_ciphers(ciphers)
    server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    server.load_cert_chain(*certificates.server)
    pipes = [ssl.MemoryBIO() for _ in range(4)]
    ends = (client.wrap_bio(*pipes[:2]), server.wrap_bio(*pipes[2:], server_side=True))
    turns = []
    for turn in range(8):
        side = turn % 2
        with contextlib.suppress(ssl.SSLWantReadError):
            ends[side].do_handshake() if turn < 6 else ends[side].write((GET, OK)[side])
        turns.append(pipes[1 + 2 * side].read())
        pipes[2 - 2 * side].write(turns[-1])
    return SECRETS + keys.read_bytes() + SEPARATOR + _script(*turns)


def tls_seeds():
    old, new = ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3
    for version, ciphers in ((new, "DEFAULT"), (old, "AESGCM"), (old, "AES128+SHA256:!AESGCM")):
        with tempfile.TemporaryDirectory() as folder:
            yield _tls_script(Path(folder), version, ciphers)
