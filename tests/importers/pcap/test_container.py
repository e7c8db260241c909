import io
import struct

import pytest

from replaykit.errors import InputError
from replaykit.importers.pcap.reader import read_pcap
from replaykit.traffic.stats import ImportStats
from tests.support.packets import EPOCH_US, Section, dialogue, frame, pcap, read, reply, request


def two_requests():
    return dialogue(request("/a"), reply(), request("/b"), reply()).packets


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("nanoseconds", [False, True])
def test_byte_orders_and_clocks(order, nanoseconds):
    result = read(two_requests(), order=order, nanoseconds=nanoseconds)
    assert result.pick("start_us", "duration_us", "line") == [
        (EPOCH_US + 3000, 1000, 4),
        (EPOCH_US + 5000, 1000, 6),
    ]


def test_interfaces_and_sections_have_their_own_link_types_and_clocks():
    a, b, c = (
        dialogue(request(f"/{port}"), client_port=port, opened=False).packets[0]
        for port in (5001, 5002, 5003)
    )
    first, second = Section("<"), Section(">")
    first.interface(link_type=1, resolution=9)
    first.interface(link_type=101, resolution=3, offset_s=100)
    first.packet(frame(a), 1_000_000_000)
    first.block(0x0BAD, "I", 7)
    first.packet(bytes(b), 2_000, interface=1)
    second.interface(link_type=0, resolution=0x80 | 10)
    second.packet(struct.pack(">I", 2) + bytes(c), 300 * 1024)
    assert read(first.data + second.data).pick("target", "start_us") == [
        ("/5001", 1_000_000),
        ("/5002", 102_000_000),
        ("/5003", 300_000_000),
    ]


def test_simple_and_obsolete_packet_blocks():
    section = Section()
    section.interface()
    *early, last = map(frame, dialogue(request(), reply()).packets)
    for data in early:
        section.block(3, "I", len(data), data=data)
    section.block(2, "HH4I", 0, 0, 0, 5, len(last), len(last), data=last)
    assert read(section.data).pick("status") == [200]


def test_a_truncated_file_gives_what_it_holds():
    result = read(pcap(two_requests())[:-5])
    assert result.pick("target", "status") == [("/a", 200), ("/b", 0)]
    assert result.advises("cut short after packet 6")


@pytest.mark.parametrize(
    ("data", "cause"),
    [(b"", "not a pcap"), (b"GET / HTTP/1.1", "not a pcap"), (pcap([])[:10], "cut short")],
)
def test_unusable_files(data, cause):
    with pytest.raises(InputError, match=cause):
        read(data)


def test_no_packets():
    assert read([]).advises("holds no packets")


def test_unknown_link_type_fails_loudly():
    with pytest.raises(InputError, match=r"link type \(147\)"):
        read(two_requests(), link_type=147)


def test_unknown_link_type_beside_a_known_one_is_counted():
    section = Section()
    section.interface()
    section.interface(link_type=147)
    section.packet(b"?", 1, interface=1)
    section.packet(frame(two_requests()[3]), 2)
    result = read(section.data)
    assert result.pick("target") == ["/a"]
    assert result.account.left_out == {"unknown_link_type": 1}


@pytest.mark.parametrize(("count", "size"), [(1200, 2), (20, 40_000)])
def test_exchanges_come_before_the_file_ends(count, size):
    pipelined = request("/a") + request("/b"), reply(body=b"x" * size) + reply()
    data = pcap(dialogue(*pipelined * count).packets)
    stream = io.BytesIO(data)
    next(read_pcap(stream, "pipe", None, ImportStats()))
    assert stream.tell() < len(data) / 2
