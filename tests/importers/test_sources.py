import bz2
import gzip
import io
import lzma
import random
import struct
import sys
from pathlib import Path

import dpkt
import pytest
import zstandard

from replaykit.errors import InputError
from replaykit.importers import streams
from replaykit.importers.options import ReadOptions
from replaykit.importers.sources import read_captures
from replaykit.traffic.stats import ImportStats
from tests.support.captures import LOGS, combined, entry, har, read, read_files

SAVED = {
    "gzip": lambda text: gzip.compress(text.encode()),
    "gzip twice": lambda text: gzip.compress(gzip.compress(text.encode())),
    "gzip members": lambda text: b"".join(gzip.compress(x.encode()) for x in text.partition(" ")),
    "zstd frames": lambda text: b"".join(
        zstandard.compress(x.encode()) for x in text.partition(" ")
    ),
    "xz": lambda text: lzma.compress(text.encode()),
    "bzip2": lambda text: bz2.compress(text.encode()),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 big-endian": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "utf-16 unmarked": lambda text: text.encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
    "gzipped utf-16": lambda text: gzip.compress(text.encode("utf-16")),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "blank lines": lambda text: text + "\n \n\n",
}


@pytest.mark.parametrize("way", SAVED)
@pytest.mark.parametrize(
    "text",
    [har(entry()), combined(agent="é") * 2, (LOGS / "caddy.jsonl").read_text()],
    ids=["har", "text", "json"],
)
def test_files_as_people_save_them(text, way):
    assert read(SAVED[way](text)) == read(text)


def test_utf16_that_is_cut_inside_a_character_gives_its_whole_lines():
    exchanges, _ = read((combined() * 3 + "19").encode("utf-16")[:-1])
    assert len(exchanges) == 3


@pytest.mark.parametrize("compress", [gzip.compress, zstandard.compress, lzma.compress])
def test_a_truncated_download_gives_what_it_holds(compress):
    ids = random.Random(1)
    text = "".join(combined(f"GET /{ids.random()} HTTP/1.1") for _ in range(6000))
    packed = compress(text.encode())
    exchanges, account = read(packed[: len(packed) * 3 // 4])
    assert 3000 < len(exchanges) < 6000 and "truncated" in account.warnings[0]
    assert [e.target for e in exchanges] == [e.target for e in read(text)[0][: len(exchanges)]]


@pytest.mark.parametrize("compress", [gzip.compress, zstandard.compress])
def test_bombs_are_refused(compress, monkeypatch):
    monkeypatch.setattr(streams, "FREE_EXPANSION_BYTES", 1 << 20)
    with pytest.raises(InputError, match="expands to more than"):
        read(compress(combined().encode() + (b" " * 1023 + b"\n") * (16 << 10)))


def test_folders_skip_and_name_what_is_no_capture(tmp_path):
    (tmp_path / "old").mkdir()
    (tmp_path / "old" / "a.har").write_text(har(entry(connection="7")))
    (tmp_path / "b10.har").write_text(har(entry(connection="7")))
    (tmp_path / "b2.log.gz").write_bytes(gzip.compress(combined().encode()))
    (tmp_path / "notes.txt").write_text("one\ntwo\n")
    exchanges, account = read_files(tmp_path, tmp_path / "b10.har")
    assert len({e.connection for e in exchanges}) == len(exchanges) == 3
    assert (account.formats, account.left_out) == (["combined", "har"], {})
    assert (account.clock["resolution"], account.clock["logged_at"]) == ("1s", "mixed")
    assert "read once" in account.warnings[0] and "Skipped notes.txt" in account.warnings[1]


def test_standard_input_and_progress(monkeypatch):
    data = gzip.compress(combined().encode())
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
    size = (LOGS / "envoy.log").stat().st_size
    calls = []
    for path in (Path("-"), LOGS / "envoy.log"):
        assert list(read_captures([path], ReadOptions(), ImportStats(), lambda *n: calls.append(n)))
    assert calls == [(len(data), 0), (size, size)]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (b"", {}, "is empty"),
        (b"\x1f\x8bxxxxxxxx", {}, "truncated or damaged"),
        (b"PK\x03\x04", {}, "unpack it"),
        (b"CLIENT_RANDOM " + b"0" * 64 + b" 00\n", {}, "--keylog"),
        (b"private words\n", {}, "not a HAR, a packet capture or an access log"),
        (combined("-"), {}, "1 no request"),
        (combined(), {"format": "haproxy"}, "no line is in the haproxy format"),
        (combined(), {"format": "xlsx"}, "use one of: har"),
        (combined(), {"timezone": "Mars/Base"}, "unknown time zone"),
    ],
)
def test_nothing_usable_names_the_cause(content, options, message):
    with pytest.raises(InputError, match=message) as error:
        read(content, **options)
    assert "private" not in str(error.value)


def test_missing_files_and_empty_folders(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        read_files(LOGS, tmp_path / "absent")
    with pytest.raises(InputError, match="no files"):
        read_files(tmp_path)


def packet(second, sequence, data):
    tcp = dpkt.tcp.TCP(sport=50_000, dport=80, seq=sequence, flags=dpkt.tcp.TH_ACK, data=data)
    ip = dpkt.ip.IP(src=bytes([10, 0, 0, 1]), dst=bytes([10, 0, 0, 2]), p=6, data=tcp)
    frame = bytes(dpkt.ethernet.Ethernet(data=ip))
    return struct.pack("<4I", second, 0, len(frame), len(frame)) + frame


def test_a_request_continues_across_the_pieces_of_a_ring_buffer(tmp_path):
    header = struct.pack("<IHH4I", 0xA1B2C3D4, 2, 4, 0, 0, 65_535, 1)
    head = b"POST /a HTTP/1.1\r\nHost: shop.example\r\nContent-Length: 2\r\n\r\n"
    (tmp_path / "dump.pcap1").write_bytes(header + packet(1, 0, head) + packet(1, 0, head)[:30])
    (tmp_path / "dump.pcap0.gz").write_bytes(gzip.compress(header + packet(2, len(head), b"ok")))
    (exchange,), account = read_files(tmp_path)
    assert exchange.body == b"ok" and "truncated" in account.warnings[0]
