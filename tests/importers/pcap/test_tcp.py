import pytest
from hypothesis import given
from hypothesis import strategies as st

from replaykit.importers.pcap import reader, reassembly, tcp
from tests.support.packets import Talk, dialogue, frame, read, reply, request

CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n1\r\nc\r\n0\r\n\r\n"
TURNS = [request("/a", b"one"), CHUNKED, request("/b", method="HEAD"), reply(b"12")[:-2]]
TURNS += [request("/c"), reply(b"three", 404)]
EXPECTED = [("/a", b"one", 200, b"abc"), ("/b", b"", 200, b""), ("/c", b"", 404, b"three")]


def summary(result):
    return sorted(result.pick("target", "body", "status", "reply_body"))


@given(
    st.lists(st.integers(8, 80), min_size=6, max_size=6),
    st.sampled_from([1000, 2**32 - 40, 2**31 - 40]),
    st.booleans(),
    st.randoms(use_true_random=True),
)
def test_any_segmentation_order_and_duplication(sizes, seq, opened, rng):
    talk = Talk(seq=seq, opened=opened)
    for index, (data, size) in enumerate(zip(TURNS, sizes, strict=True)):
        talk.say(index % 2 == 0, data, size)
    talk.close()
    frames = list(map(frame, talk.packets))
    frames += rng.choices(frames, k=10)
    rng.shuffle(frames)
    result = read(frames)
    assert summary(result) == EXPECTED
    assert (result.account.seen, result.account.warnings) == (0, [])


def test_one_byte_at_a_time():
    talk = Talk()
    for index, data in enumerate(TURNS):
        talk.say(index % 2 == 0, data, 1)
    assert summary(read(talk)) == EXPECTED


def test_overlapping_retransmissions():
    talk, data = Talk(), request("/", b"0123456789")
    start = talk.seq[True]
    for begin, end in (0, 20), (30, 50), (10, 40), (45, len(data)):
        talk.seq[True] = start + begin
        talk.segment(True, data[begin:end])
    assert read(talk).pick("body") == [b"0123456789"]


def test_the_acknowledgement_changes_within_a_request():
    talk, second = dialogue(request("/a")), request("/b", b"body")
    talk.client(second[:20])
    talk.server(reply(b"A"))
    talk.client(second[20:])
    talk.server(reply(b"B"))
    assert summary(read(talk)) == [("/a", b"", 200, b"A"), ("/b", b"body", 200, b"B")]


@pytest.mark.parametrize("opened", [True, False])
def test_the_request_lies_between_two_segments_of_its_reply(opened):
    talk = dialogue(request(), reply(b"x" * 2000), opened=opened)
    *handshake, asked, first, second = talk.packets
    assert read([*handshake, first, asked, second]).pick("reply_body") == [b"x" * 2000]


@pytest.mark.parametrize(("closed", "opened"), [(True, True), (False, True), (False, False)])
def test_a_reused_port_is_another_connection(closed, opened):
    first = dialogue(request("/a"), reply())
    if closed:
        first.close()
    second = dialogue(request("/b"), reply(), seq=900 if opened else 3 << 30, opened=opened)
    result = read(first.packets + second.packets)
    assert result.pick("target", "status") == [("/a", 200), ("/b", 200)]
    assert len(set(result.pick("connection"))) == 2


def test_only_one_direction_was_captured():
    talk = dialogue(*TURNS)
    result = read([packet for packet in talk.packets if packet.dport == 80])
    assert result.pick("target", "status") == [("/a", 0), ("/b", 0), ("/c", 0)]
    assert result.account.caveats == {"reply_not_captured": 3}


@pytest.mark.parametrize("step_us", [1000, 20_000_000])
@pytest.mark.parametrize("lost", range(6))
def test_a_lost_message_does_not_shift_later_replies(lost, step_us):
    talk = Talk()
    for number in range(4):
        talk.client(request(f"/{number}"))
        talk.server(reply(b"%d" % number))
    del talk.packets[3 + lost]
    result = read(talk, step_us=step_us)
    expected = {f"/{number}": b"%d" % number for number in range(4)}
    if lost % 2:
        expected[f"/{lost // 2}"] = b""
    else:
        del expected[f"/{lost // 2}"]
    assert dict(result.pick("target", "reply_body")) == expected
    assert len(result.exchanges) + result.account.left_out.total() == 4
    assert result.advises("missing from the capture")


def test_bytes_held_for_a_hole_are_bounded(monkeypatch):
    monkeypatch.setattr(reassembly, "_MAX_HELD", 2000)
    talk = dialogue(request("/a"), reply(b"x" * 9000), request("/b"), reply())
    talk.packets.append(talk.packets.pop(5))
    assert read(talk).pick("reply_body") == [b"", b"ok"]


@pytest.mark.parametrize(("limit", "value"), [("IDLE_US", 500), ("MAX_CONNECTIONS", 1)])
def test_idle_and_surplus_connections_are_forgotten(monkeypatch, limit, value):
    monkeypatch.setattr(reader, "_PACKETS_BETWEEN_EXPIRIES", 1)
    monkeypatch.setattr(tcp, limit, value)
    idle = dialogue(request("/a"), reply(), request("/b"))
    busy = dialogue(*TURNS, client_port=5000)
    result = read(idle.packets[:5] + busy.packets + idle.packets[5:])
    ours = [each for each in result.exchanges if each.target in ("/a", "/b")]
    assert ours[0].connection != ours[-1].connection
    assert len(result.exchanges) == 5
