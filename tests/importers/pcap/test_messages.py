"""Conversations that are not HTTP."""

import pytest

from replaykit.protocols.postgres import wire as postgres
from replaykit.protocols.postgres.wire import Bind, Message, Parse
from replaykit.protocols.redis import wire as resp
from replaykit.protocols.websocket import wire as websocket
from replaykit.protocols.websocket.wire import Opcode
from replaykit.traffic.exchange import Flag
from tests.support.packets import CLIENT, SERVER, Talk, datagram, dialogue, read, request

UPGRADE = (
    request("/live?room=1", headers="Upgrade: websocket\r\n"),
    b"HTTP/1.1 101 Switching\r\nUpgrade: WebSocket\r\n\r\n",
)


def sent(data, opcode=Opcode.TEXT, **options):
    return websocket.encode(opcode, data, b"mask", **options)


def pushed(data):
    return websocket.encode(Opcode.TEXT, data)


def command(text):
    return resp.encode_command(text.encode().split())


def messages(kinds):
    return postgres.encode(Message(bytes([kind]), b"") for kind in kinds)


def test_websocket_turns():
    talk = dialogue(UPGRADE[0], UPGRADE[1] + pushed(b"hello"))
    talk.client(sent(b"one") + sent(b"", Opcode.PING), size=3)
    talk.server(pushed(b"first") + websocket.encode(Opcode.PONG, b"") + pushed(b"second"))
    talk.client(sent(b"\xff", Opcode.BINARY, deflate_bits=15))
    result = read(talk)
    assert result.pick("protocol", "method", "body", "reply_body", "status") == [
        ("http", "GET", b"", b"", 101),
        ("websocket", "listen", b"", b"hello", 1),
        ("websocket", "text", b"one", b"first", 2),
        ("websocket", "binary", b"\xff", b"", 0),
    ]
    assert len(set(result.pick("connection", "origin", "target"))) == 1


@pytest.mark.parametrize(
    ("bits", "bodies", "reason"),
    [(0, [b"a", b"c"], "incomplete_request"), (15, [b"a"], "undecodable")],
)
def test_websocket_after_a_lost_message(bits, bodies, reason):
    talk = dialogue(*UPGRADE, sent(b"a", deflate_bits=bits))
    talk.lose(True, sent(b"b"))
    talk.client(sent(b"c", deflate_bits=bits))
    result = read(talk)
    assert result.pick("body")[1:] == bodies
    assert result.account.left_out == {reason: 1}


def test_websocket_joined_midway():
    result = read(dialogue(sent(b"a"), pushed(b"b"), opened=False))
    assert (result.exchanges, result.account.left_out) == ([], {"joined_midway": 1})


@pytest.mark.parametrize("opened", [True, False])
def test_redis_pipeline(opened):
    asked = command("set a 1") + command("GET a")
    talk = dialogue(asked, b"+OK\r\n>1\r\n+push\r\n$1\r\n1\r\n", b"PING\r\n", opened=opened)
    result = read(talk)
    assert result.pick("method", "body", "reply_body", "flags") == [
        ("SET", command("set a 1"), b"+OK\r\n", 0),
        ("GET", command("GET a"), b"$1\r\n1\r\n", Flag.PIPELINED),
        ("PING", b"PING\r\n", b"", Flag.REPLY_BODY_MISSING),
    ]
    assert result.exchanges[0].origin == f"redis://{SERVER}:80"


def test_a_redis_reply_at_the_start_is_not_taken_for_a_command():
    talk = dialogue(b"", command("name ada"), command("hgetall h"), command("a b"), opened=False)
    assert read(talk).pick("client", "method") == [(CLIENT, "HGETALL")]


def test_redis_inline_from_the_start():
    assert read(dialogue(b"PING\r\n", b"+PONG\r\n")).pick("protocol") == ["redis"]


def test_redis_subscriptions_do_not_shift_replies():
    events = command("subscribe a 1") + command("subscribe b 2") + command("message a hi")
    result = read(dialogue(command("SUBSCRIBE a b") + command("PING"), events + b"+PONG\r\n"))
    assert result.pick("reply_body") == [command("subscribe a 1"), b"+PONG\r\n"]
    assert not result.account.left_out


def test_redis_after_cut_messages():
    turns = command("SET a " + "x" * 3000), b"+OK\r\n", command("GET a"), b"$3000\r\n" + bytes(3002)
    result = read(dialogue(*turns, command("DEL a"), b":1\r\n"), snap=200)
    assert result.pick("method", "reply_body") == [("GET", b""), ("DEL", b":1\r\n")]
    assert result.account.left_out == {"incomplete_request": 1}


def test_postgres_start_up_keeps_no_password():
    startup, password = postgres.encode_startup({b"user": b"app"}), Message(b"p", b"secret\0")
    turns = postgres.SSL_REQUEST, b"N", startup, messages(b"R"), password.encode()
    result = read(dialogue(*turns, messages(b"RSKZ"), messages(b"X")))
    assert result.pick("method", "body", "reply_body") == [("startup", startup, messages(b"SZ"))]


def test_postgres_batches_end_at_flush_or_sync():
    prepare = Parse(b"s", b"select $1").encode() + messages(b"DH")
    run = Bind(b"", b"s", (), (b"1",)).encode() + messages(b"ES")
    turns = prepare, messages(b"1tT"), run + run, messages(b"2DCZ2EZ")
    assert read(dialogue(*turns, opened=False)).pick("method", "body", "reply_body", "flags") == [
        ("extended", prepare, messages(b"1tT"), 0),
        ("extended", run, messages(b"2DCZ"), 0),
        ("extended", run, messages(b"2EZ"), Flag.PIPELINED),
    ]


def test_postgres_rows_are_capped():
    rows = Message(b"D", bytes(10_000)).encode() * 10
    talk = dialogue(postgres.encode_query(b"select"), rows + messages(b"CZ"), opened=False)
    result = read(talk)
    kinds = b"".join(each.kind for each in postgres.decode(result.exchanges[0].reply_body))
    assert kinds == b"DDDDDDDCZ"
    assert result.account.caveats == {"reply_body_too_large": 1}


def test_tcp_turns():
    talk = dialogue(b"", b"220 ready\r\n")
    for number in range(6):
        talk.client(b"NOOP %d\r\n" % number, size=3)
        talk.server(b"250 ok\r\n", size=3)
    result = read(talk)
    assert result.pick("method", "body", "reply_body") == [
        ("listen", b"", b"220 ready\r\n"),
        *(("send", b"NOOP %d\r\n" % number, b"250 ok\r\n") for number in range(6)),
    ]
    assert set(result.pick("protocol", "origin")) == {("tcp", f"tcp://{SERVER}:80")}


def test_tcp_roles_are_guessed_from_ports_and_said_to_be():
    result = read(dialogue(b"", b"late answer", b"ask", b"answer", opened=False))
    assert result.pick("client", "body", "reply_body") == [(CLIENT, b"ask", b"answer")]
    assert result.account.caveats == {"client_guessed_from_ports": 1}


def test_a_cut_tcp_turn_is_left_out():
    result = read(dialogue(b"\1" * 500, b"no", b"short", b"yes"), snap=100)
    assert result.pick("body") == [b"short"]
    assert result.account.left_out == {"incomplete_request": 1}


def test_empty_connections_and_probes_are_nothing():
    talk = Talk()
    talk.close()
    result = read(talk.packets + dialogue(b"\0", opened=False, client_port=9).packets)
    assert (result.exchanges, result.account.seen) == ([], 0)


def test_ssh_is_encrypted():
    assert read(dialogue(b"", b"SSH-2.0-x\r\n", b"SSH-2.0-y\r\n")).account.left_out == {
        "encrypted": 1
    }


def test_udp_answers_find_their_questions():
    packets = [datagram(b"AA?"), datagram(b"BB?"), datagram(b"CC?")]
    result = read([*packets, datagram(b"BB!", reply=True), datagram(b"AA!", reply=True)])
    assert result.pick("body", "reply_body") == [(b"AA?", b"AA!"), (b"BB?", b"BB!"), (b"CC?", b"")]
    assert result.exchanges[0].origin == f"udp://{SERVER}:53"


def test_udp_captured_twice_differs_from_sent_twice():
    assert len(read([datagram(b"hits:1|c", id=number) for number in (1, 1, 2)]).exchanges) == 2


def test_quic_is_encrypted_and_multicast_is_noise():
    initial = b"\xc3\0\0\0\1\x08".ljust(1200, b"x")
    quic = [datagram(initial, port=8443), datagram(b"\x40x", reply=True, port=8443)]
    result = read([*quic, datagram(b"who?", server="224.0.0.251", port=5353)])
    assert (result.exchanges, result.account.left_out) == ([], {"encrypted": 1, "multicast": 1})
    assert result.advises("--disable-quic")


def test_redis_joined_at_an_administrative_command():
    talk = dialogue(command("CONFIG GET save"), b"*0\r\n", opened=False)
    assert read(talk).pick("protocol", "method") == [("redis", "CONFIG")]
