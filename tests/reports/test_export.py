"""Exports, as haralyzer, tshark and our own import read them."""

import base64
import gzip
import ipaddress
import json
import re
import subprocess
import sys
from datetime import datetime

import pytest
from haralyzer import HarParser

from replaykit.compiler.pipeline import ImportOptions, import_captures
from replaykit.errors import InputError
from replaykit.fields.extract import Extractor, Reply, compile_extractor
from replaykit.reports.export.replies import ReplyDraft
from replaykit.reports.export.writing import export
from replaykit.workload.load import load_workload
from replaykit.workload.steps.http import HttpExpect
from tests.support.captures import combined
from tests.support.importing import imported, sent
from tests.support.programs import ROOT, replaykit, require

SHOP = ROOT / "workloads" / "shop.yaml"
DOCUMENTATION = ("192.0.2.0/24", "198.51.100.0/24", "203.0.113.0/24", "2001:db8::/32")
MIXED = """
replaykit: 1
name: mixed
services:
  web: {protocol: http, captured_from: "https://www.production.test"}
  cache: {protocol: redis}
input:
  password: {secret: true}
gen:
  upload: {kind: filler, size: 200000, format: binary, unique: never}
chains:
  - chain: visit
    service: web
    weight: 2
    start: 1s
    steps:
      - step: login
        http: POST /login
        form: {password: <<input.password>>}
        expect: {status: 201}
        capture:
          sid: {cookie: sid}
          odd: {json: "$..key"}
      - step: ping
        service: cache
        redis: [PING]
        expect: {error: none}
      - think: 1s..3s
        parallel:
          - {step: left, http: GET /left/<<got.login.odd>>, expect: {status: 4xx}}
          - step: right
            http: PUT /right
            headers: {Transfer-Encoding: chunked}
            text: <<gen.upload>>
            expect: {status: success}
      - step: packed
        http: POST /packed
        headers: {Connection: close}
        json: {a: 1}
        compress: gzip
        expect: {status: 204}
"""


@pytest.fixture
def mixed(tmp_path):
    (path := tmp_path / "mixed.yaml").write_text(MIXED)
    return path


def entries(workload, folder):
    export(workload, "har", folder / "out.har")
    return json.loads((folder / "out.har").read_text())["log"]["entries"]


def offsets(listed):
    times = [datetime.fromisoformat(entry["startedDateTime"]) for entry in listed]
    return [(time - times[0]).total_seconds() for time in times]


def tshark(path, shown, *fields):
    checks = ["-oip.check_checksum:TRUE", "-otcp.check_checksum:TRUE"]
    columns = [f"-e{field}" for field in fields]
    command = [require("tshark"), "-nr", path, *checks, "-Y", shown, "-Tfields", *columns]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return [line.split("\t") for line in output.splitlines()]


def many_visitors(count):
    return "".join(
        combined(f"GET /items?page={n % 3} HTTP/1.1", client=f"10.0.{n // 250}.{n % 250}", second=n)
        for n in range(count)
    )


def test_the_command_writes_sessions_times_and_statuses_and_says_what_is_missing(mixed, tmp_path):
    secret = {"REPLAYKIT_VAR_PASSWORD": "the real one"}
    done = replaykit("export", mixed, "--to", "har", "-o", tmp_path / "out.har", env=secret)
    assert done.returncode == 0, done.stderr
    assert "8 requests in 2 sessions" in done.stdout
    assert "Left out: redis steps (2)" in done.stdout
    assert "their reply does not show (2)" in done.stdout
    text = (tmp_path / "out.har").read_text()
    assert "real" not in text and "production" not in text
    pages = HarParser.from_string(text).pages
    assert len(pages) == 2
    for page in pages:
        login, left, right, packed = page.entries
        assert [each.status for each in page.entries] == [201, 400, 200, 204]
        assert offsets([each.raw_entry for each in page.entries]) == [0, 2.002, 2.002, 2.003]
        assert login.url == "https://web.replaykit.example/login"
        assert login.request.text == "password=placeholder-password"
        assert left.request.cookies == login.response.raw_entry["cookies"] != []
        assert "/left/placeholder-odd-" in left.url
        assert right.request.bodySize == 200000
        assert gzip.decompress(base64.b64decode(packed.request.text)) == b'{"a":1}'


def test_tshark_reassembles_every_exchange_without_complaint(mixed, tmp_path):
    export(load_workload(mixed), "pcap", path := tmp_path / "out.pcap")
    replies = tshark(path, "http.request_in", "http.response.code")
    assert sorted(code for (code,) in replies) == sorted(["201", "400", "200", "204"] * 2)
    assert tshark(path, 'http.request.method == "PUT"', "http.chunk_size") == [["200000,0"]] * 2
    faults = "tcp.analysis.flags || _ws.malformed || tcp.checksum.status != 1"
    assert tshark(path, f"{faults} || frame.time_delta < 0", "frame.number") == []
    opened = tshark(path, "tcp.flags == 2", "tcp.stream")
    assert len(opened) == 4 == len(tshark(path, "tcp.flags.fin == 1 && tcp.dstport == 80", "ip.id"))


def test_every_session_of_a_timeline_has_a_documentation_address_of_its_own(tmp_path):
    workload = imported(tmp_path, many_visitors(520)).workload
    export(workload, "pcap", path := tmp_path / "out.pcap")
    rows = tshark(path, "http.request", "ip.src", "ipv6.src", "ip.dst", "ipv6.dst")
    assert len({row[0] or row[1] for row in rows}) == len(rows) == 520
    networks = list(map(ipaddress.ip_network, DOCUMENTATION))
    for address in {address for row in rows for address in row if address}:
        assert any(ipaddress.ip_address(address) in network for network in networks)


def test_a_timeline_keeps_its_times_and_the_requests_that_replay_sends(tmp_path):
    result = imported(tmp_path, many_visitors(30))
    assert result.workload.timeline
    listed = entries(result.workload, tmp_path)
    assert offsets(listed) == list(range(30))
    seen, _ = sent(result)
    targets = ["/" + entry["request"]["url"].split("/", 3)[3] for entry in listed]
    assert targets == [request.target for request in seen]


@pytest.mark.parametrize("form", ["har", "pcap"])
def test_an_export_imports_to_the_same_steps_links_and_inputs(form, tmp_path):
    def outline(workload):
        steps = [step.action for _, step in workload.steps()]
        links = [{ref.address for each in s.sent() for ref in each.value.refs} for s in steps]
        links = [{a for a in each if not a.startswith("gen.")} for each in links]
        return [(step.summary(), step.expect.status) for step in steps], links

    shop = load_workload(SHOP)
    export(shop, form, path := tmp_path / "export")
    again = import_captures([path], tmp_path / "again.yaml", ImportOptions()).workload
    assert outline(again) == outline(shop)


@pytest.mark.parametrize(
    "how",
    [
        Extractor(json="$.items[*].links[2].href", url_param="after"),
        Extractor(json="$.token", decode=("jwt",), then_json="$.sub"),
        Extractor(json="$.id", regex=r"^ord_(\d+)$"),
        Extractor(header="Location", url_segment=2),
        Extractor(html='meta[name="csrf-token"]', attribute="content"),
        Extractor(html='select[name="size"] option', attribute="value"),
        Extractor(html="a[href]", attribute="href", regex=r"(?:^|/)a/[^/]+/(\d+)/?(?:[?#]|$)"),
        Extractor(html='script[id="state"]', then_json="$.cart.id"),
        Extractor(html_input='user["id"]'),
        Extractor(xml="order/meta", attribute="id"),
        Extractor(body=True, regex=r'nonce\s*=\s*"([^"]+)'),
    ],
    ids=Extractor.describe,
)
def test_a_reply_holds_the_value_where_its_capture_looks(how):
    draft = ReplyDraft("GET", 200, HttpExpect(status=(200,), outline=("$.items[*].name",)))
    draft.offer("900000001", how, {})
    status, headers, body = draft.finish()
    reply = Reply(status, [(name.decode(), text.decode()) for name, text in headers], body, {})
    assert compile_extractor(how)(reply) == "900000001"


def test_with_nothing_to_export_or_the_workload_as_output_nothing_is_written(mixed, tmp_path):
    with pytest.raises(InputError, match="would replace the workload"):
        export(load_workload(mixed), "har", mixed)
    mixed.write_text(re.sub(r"(?s)- step: login.*(- step: ping.*)      - think.*", r"\1", MIXED))
    with pytest.raises(InputError, match=r"(?s)no HTTP request.*redis steps \(2\)"):
        export(load_workload(mixed), "har", tmp_path / "out.har")
    assert list(tmp_path.iterdir()) == [mixed]


@pytest.mark.parametrize(("form", "code"), [("har", 0), ("pcap", 2)])
def test_only_pcap_needs_scapy(form, code, tmp_path):
    program = "import sys; sys.modules['scapy'] = None; from replaykit.cli.main import main; main()"
    command = [sys.executable, "-c", program, "export", SHOP, "--to", form, "-o", tmp_path / "out"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == code
    assert ('pip install ".[pcap-export]"' in done.stderr) == bool(code)


def test_a_step_that_http_carries_is_left_out_under_its_own_protocol(mixed, tmp_path):
    call = "grpc: shop.v1.Orders/Ping\n        message: {}\n        expect: {status: OK}"
    mixed.write_text(re.sub(r"(?s)service: cache\n +redis:.*?none\}", call, MIXED))
    assert export(load_workload(mixed), "har", tmp_path / "out.har").left_out == {"grpc steps": 2}
