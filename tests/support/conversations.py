"""Packet captures of one short connection in each protocol, built without a server."""

import struct

from h2.config import H2Configuration
from h2.connection import H2Connection

from tests.support.packets import dialogue, pcap


def tcp(*turns, port=7000):
    """The client and the server take turns."""
    return pcap(
        dialogue(*(t.encode() if isinstance(t, str) else t for t in turns), port=port).packets
    )


def redis(*turns):
    """A command is a line of words. A reply is a line too, and is sent as an array of them."""

    def array(line):
        words = line.encode().split()
        return b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%s\r\n" % (len(w), w) for w in words)

    return tcp(*map(array, turns), port=6379)


def postgres(*statements, user="app", column="id", cell="1"):
    """Each statement is answered with one row of one column."""

    def message(tag, body):
        return tag + struct.pack("!I", len(body) + 4) + body

    ready = message(b"Z", b"I")
    described = b"\0\1" + column.encode() + b"\0" + struct.pack("!IHIhiH", 0, 0, 25, -1, -1, 0)
    row = struct.pack("!HI", 1, len(cell)) + cell.encode()
    answer = message(b"T", described) + message(b"D", row) + message(b"C", b"SELECT 1\0") + ready
    hello = struct.pack("!I", 3 << 16) + f"user\0{user}\0database\0{user}\0\0".encode()
    turns = [message(b"", hello), message(b"R", bytes(4)) + ready]
    for statement in statements:
        turns += message(b"Q", statement.encode() + b"\0"), answer
    return tcp(*turns, port=5432)


def grpc(
    path="/shop.Carts/Get", text="a", answer="a", metadata=(), trailers=(("grpc-status", "0"),)
):
    """One unary call. Each message has a string as its first field."""

    def message(string):
        return struct.pack("!BIBB", 0, len(string) + 2, 10, len(string)) + string.encode()

    client, server = H2Connection(), H2Connection(H2Configuration(client_side=False))
    media_type = ("content-type", "application/grpc")
    head = [(":method", "POST"), (":scheme", "http"), (":authority", "shop"), (":path", path)]
    client.initiate_connection()
    client.send_headers(1, [*head, media_type, *metadata])
    client.send_data(1, message(text), end_stream=True)
    server.initiate_connection()
    server.receive_data(sent := client.data_to_send())
    server.send_headers(1, [(":status", "200"), media_type])
    server.send_data(1, message(answer))
    server.send_headers(1, list(trailers), end_stream=True)
    return tcp(sent, server.data_to_send(), port=50051)
