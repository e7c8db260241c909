"""Hand-written TCP and UDP steps."""

import socket

import pytest

from replaykit.errors import InputError
from replaykit.results.model import Invalid
from tests.support.raw_servers import Datagrams, Frames, Lines, running
from tests.support.stores import chain_of, replay

PREFIXED, LINES = "framing: {length_prefix: u16be}", r'framing: {delimiter: "\r\n"}'


def test_parts_are_joined_and_the_prefix_is_computed():
    steps = [
        'send: [{hex: "01 ff"}, {text: abc}], expect: {starts_with_hex: "7b 22"}, '
        "capture: {word: {bytes: {at: 2, length: 6}}, n: {json: $.stored}}",
        "send: [{bytes: <<got.s0.word>>}, {u32le: <<got.s0.n>>}], expect: {contains: '2'}",
        "send: [{message: x}, {message: y}], expect: {replies: 2, contains: ['3', '4']}",
        "send: {text: z}, expect: {framing: {size: 15}, starts_with_hex: 000d}",
    ]
    with running(Frames) as server:
        assert replay(chain_of("tcp", steps, PREFIXED), server.url).failures == []
    assert server.received == [b"\x01\xffabc", b"stored\x01\0\0\0", b"x", b"y", b"z"]


@pytest.mark.parametrize(
    ("step", "kind"),
    [
        ("send: {text: WHAT}, expect: {starts_with: OK}", "expect_mismatch"),
        ("send: [], expect: {timeout: 50ms}", "timeout"),
        ("send: {text: OPEN}, expect: {framing: {delimiter: x, max_bytes: 9}}", "protocol_error"),
    ],
)
def test_failures_have_their_kind(step, kind):
    steps = ["send: [], expect: {starts_with: READY}", step]
    workload = chain_of("tcp", steps, LINES)
    with running(Lines) as server:
        outcome = replay(workload, server.url)
    assert [failure[:2] for failure in outcome.failures] == [("c.s1", kind)]


@pytest.mark.parametrize(("part", "value"), [("text", "a\r\nOPEN"), ("u8", "256"), ("hex", "z")])
def test_a_value_that_would_break_its_message_is_not_sent(part, value):
    step = f"send: {{{part}: <<input.v>>}}, expect: {{}}"
    workload = chain_of("tcp", [step], LINES, "input: {v: {}}")
    with running(Lines) as server, pytest.raises(InputError, match="step s0 needs"):
        replay(workload, server.url, inputs={"v": value})


def test_a_lost_datagram_fails_only_its_own_step():
    steps = ["send: {text: hi}, expect: {timeout: 50ms}", "dns: a.test, expect: {rcode: NOERROR}"]
    with running(Datagrams) as server:
        outcome = replay(chain_of("udp", steps, top="failure: {then: continue}"), server.url)
    assert sorted(failure[2] for failure in outcome.failures) == ["NXDOMAIN", "none"]


def test_a_udp_port_with_no_listener_is_unreachable():
    with socket.socket(type=socket.SOCK_DGRAM) as held:
        held.bind(("127.0.0.1", 0))
        held.connect(held.getsockname())  # It keeps the port, and takes no one else's datagrams.
        url = f"udp://127.0.0.1:{held.getsockname()[1]}"
        outcome = replay(chain_of("udp", ["dns: a.test, expect: {}"]), url)
    assert outcome.invalid == [Invalid.TARGET_UNREACHABLE]
