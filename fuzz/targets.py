"""Each fuzzer: a function of bytes that raises only for a fault of ours, and its first inputs."""

import contextlib
import io
import random
import tempfile
from pathlib import Path

from fuzz import packets
from fuzz.odd_traffic import OddTraffic
from replaykit.errors import InputError
from replaykit.fields import framing, protobuf
from replaykit.fields.node import Form, Node
from replaykit.fields.tree import children
from replaykit.importers.options import ReadOptions
from replaykit.importers.pcap.reader import read_pcap
from replaykit.importers.sources import read_captures
from replaykit.protocols.grpc import wire as grpc
from replaykit.protocols.postgres import datatypes as postgres_types
from replaykit.protocols.postgres import wire as postgres
from replaykit.protocols.postgres.sql import statement as sql_statement
from replaykit.protocols.postgres.sql.tokens import SqlError
from replaykit.protocols.protobuf.reading import read_message
from replaykit.protocols.raw import dns
from replaykit.protocols.redis import wire as resp
from replaykit.protocols.websocket import wire as websocket
from replaykit.traffic.exchange import to_bytes, to_text
from replaykit.traffic.stats import ImportStats
from replaykit.wire import proxy_header
from replaykit.wire.compression import compress, decompress
from replaykit.wire.errors import ProtocolError
from replaykit.workload.load import parse_workload
from replaykit.workload.template import TemplateError, escape, parse_template

ROOT = Path(__file__).parents[1]
ENCODINGS = ("gzip", "deflate", "br", "zstd")
MEDIA_TYPES = (
    "", "application/json", "application/x-www-form-urlencoded", "application/xml", "text/csv",
    "multipart/form-data; boundary=edge", "application/graphql", "text/html", "text/plain",
)  # fmt: skip
POSTGRES_TYPES = (0, 16, 17, 20, 700, 869, 1007, 1082, 1083, 1114, 1184, 1186, 1700, 2950, 3802)


def stored(*patterns):
    return lambda: [path.read_bytes() for pattern in patterns for path in ROOT.glob(pattern)]


def packet_file(data):
    with contextlib.suppress(InputError):
        return list(read_pcap(io.BytesIO(data), "capture", None, ImportStats()))


def packet_file_seeds():
    return [*stored("fixtures/captures/*.pcap")(), *map(packets.as_pcapng, packets.tcp_seeds())]


def segments(data):
    return packet_file(packets.as_pcapng(data))


def _binary_value(data):
    postgres_types.binary_to_text(data[1:], POSTGRES_TYPES[sum(data[:1]) % len(POSTGRES_TYPES)])


def _protobuf(data):
    protobuf.wire_fields(data)
    read_message(data)


CODECS = (
    lambda data: [resp.decode(message) for message in resp.Splitter().feed(data)],
    lambda data: [resp.decode_command(message) for message in resp.Splitter(True).feed(data)],
    lambda data: list(websocket.Decoder(from_client=False).feed(data)),
    lambda data: postgres.decode(data, from_client=True),
    lambda data: grpc.decode(data, "gzip"),
    lambda data: sql_statement.read_statement(to_text(data)),
    *(lambda data, name=name: decompress(data, name, 1 << 20) for name in ENCODINGS),
    postgres.Bind.decode, postgres.Parse.decode, postgres.decode_columns, postgres.decode_row,
    postgres.decode_startup, dns.decode_query, proxy_header.parse,
    framing.split_envelope, framing.unbatched, _binary_value, _protobuf,
)  # fmt: skip


def codecs(data):
    with contextlib.suppress(ProtocolError, SqlError):
        CODECS[sum(data[:1]) % len(CODECS)](data[1:])


def codec_seeds():
    samples = [turn for turns in packets.dialogues()[4:] for turn in turns]
    samples += [compress(b"text " * 9, name) for name in ENCODINGS]
    samples += [b"insert into t (a, b) values (E'\\n', $$x$$) -- c", b"\x08\x01\x12\x02\x08\x02"]
    samples.append(bytes.fromhex("000101000001000000000000") + b"\x01a\x07example\0\0\1\0\1")
    return [bytes([number]) + sample for number in range(len(CODECS)) for sample in samples]


def _walk(node):
    """Values lie in order inside the text that holds them."""
    for child in children(node) or ():
        assert 0 <= child.start <= child.end <= len(node.text), f"{child.address} is out of place"
        _walk(child)


def bodies(data):
    text, media_type = to_text(data[1:]), MEDIA_TYPES[sum(data[:1]) % len(MEDIA_TYPES)]
    root = Node(text, "body", form=Form.BODY, end=len(text))
    root.media_type = media_type
    _walk(root if media_type else Node(text, "header.authorization", "authorization"))


def body_seeds():
    for seed in range(150):
        media_type, text = OddTraffic(random.Random(seed)).body()
        yield bytes([MEDIA_TYPES.index(media_type)]) + text.encode(errors="replace")[:1000]


def capture_file(data):
    with tempfile.TemporaryDirectory() as folder, contextlib.suppress(InputError):
        (path := Path(folder, "capture")).write_bytes(data)
        for exchange in read_captures([path], ReadOptions(), ImportStats()):
            to_bytes(exchange.target + "".join(map("".join, exchange.headers)))


def har_seeds():
    made = (OddTraffic(random.Random(seed)).har() for seed in range(60))
    return [data for data in made if len(data) < 4000]


def templates(data):
    text = to_text(data)
    assert (parse_template(escape(text)).literal or "") == text
    with contextlib.suppress(TemplateError):
        template = parse_template(text)
        assert parse_template(str(template)) == template


def template_seeds():
    return [b"a <<got.login.token|base64|url>> <<>> b", b"<<seed.p.sku.n1>><<<row.q|raw>>>"]


def workloads(data):
    with contextlib.suppress(InputError):
        parse_workload(data.decode(errors="replace"), ROOT / "fixtures" / "formats" / "w.yaml")


def check_import(capture, keep_all=False):
    from fuzz import whole_import  # Late, since instrumenting the compiler takes long.

    whole_import.check_import(capture, keep_all)


def odd_import(make):
    def check(data):
        chance = random.Random(data)
        check_import(make(OddTraffic(chance)), keep_all=chance.random() < 0.5)

    return check, lambda: [b"%d" % number for number in range(3)]


TARGETS = {
    "pcap": (packet_file, packet_file_seeds),
    "tcp": (segments, packets.tcp_seeds),
    "tls": (segments, packets.tls_seeds),
    "codecs": (codecs, codec_seeds),
    "bodies": (bodies, body_seeds),
    "har": (capture_file, har_seeds),
    "logs": (capture_file, stored("fixtures/captures/logs/*")),
    "templates": (templates, template_seeds),
    "workloads": (workloads, stored("fixtures/formats/workload-*.yaml", "workloads/*.yaml")),
    "protocol-steps": (lambda data: check_import(packets.as_pcapng(data)), packets.tcp_seeds),
    "import-har": odd_import(OddTraffic.har),
    "import-log": odd_import(OddTraffic.log),
}
