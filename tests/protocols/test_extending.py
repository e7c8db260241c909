"""The how-tos of docs/architecture.md, followed on a copy of the product."""

import json
import os
import re
import secrets
import shutil
import socketserver
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
import yaml

import replaykit
from replaykit.compiler.messages import MARK, value_part
from replaykit.compiler.store_keys import key_shape
from replaykit.protocols.registry import protocols
from tests.support.captures import har
from tests.support.importing import call
from tests.support.packets import dialogue, pcap
from tests.support.programs import ROOT
from tests.support.raw_server import raw_server, reply
from tests.support.raw_servers import running

SNIPPETS = re.findall(r"```python\n(.*?)```", (ROOT / "docs/architecture.md").read_text(), re.S)
PRIVATE = "kim.larsen@corp.example"


class Counters(socketserver.StreamRequestHandler):
    def handle(self):
        own = secrets.token_hex(8)
        for line in self.rfile:
            verb, name, *_ = words = line.decode().split()
            self.server.received.append(words)
            answer = f"OK {own}" if verb == "NEW" else "OK 1" if name == own else "ERR UNKNOWN"
            self.wfile.write(f"{answer}\n".encode())


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """Runs a module of a copy that has the toy protocol and the page's body format."""
    root = tmp_path_factory.mktemp("extended")
    package = shutil.copytree(Path(replaykit.__file__).parent, root / "replaykit")
    shutil.copytree(ROOT / "schemas", package / "schemas", dirs_exist_ok=True)
    shutil.copytree(Path(__file__).with_name("counter"), package / "protocols/counter")
    registry = package / "protocols/registry.py"
    registry.write_text(
        registry.read_text().replace('    "raw",\n', '    "raw",\n    "counter",\n')
    )
    (format_code,) = (code for code in SNIPPETS if "(Format)" in code)
    (package / "fields/formats/lines.py").write_text(format_code)

    def run(*arguments, code=0):
        environment = {**os.environ, "PYTHONPATH": str(root)}
        command = [sys.executable, "-m", *map(str, arguments)]
        done = subprocess.run(command, cwd=root, env=environment, capture_output=True, text=True)
        assert done.returncode == code, done.stdout + done.stderr
        return done.stdout

    return run


def capture(folder, sessions):
    packets = []
    for number in range(sessions):
        own = secrets.token_hex(8)
        turns = f"NEW {PRIVATE}\n", f"OK {own}\n", f"ADD {own} 3\n", "OK 3\n"
        packets += dialogue(*map(str.encode, turns), port=7070, client_port=40000 + number).packets
    (folder / "in.pcap").write_bytes(pcap(packets))
    return folder / "in.pcap"


@pytest.mark.parametrize("sessions", [2, 22], ids=["chains", "timeline"])
def test_a_new_protocol_goes_from_a_capture_to_a_replay(python, tmp_path, sessions):
    workload = tmp_path / "w.yaml"
    said = python("replaykit", "import", capture(tmp_path, sessions), "-o", workload)
    assert "1 person" in said  # Its connections are no crowd, since it does not say that they are.
    assert "--target counter://HOST:PORT" in said
    document = yaml.safe_load(workload.read_text())
    assert ("timeline" in document) == (sessions > 2)
    jsonschema.validate(document, json.loads(python("replaykit.workload.grammar")))
    summary = json.loads(python("replaykit", "inspect", workload, "--json"))
    assert summary["messages"]["counter"] == 2 * sessions

    with running(Counters) as server:
        target = f"counter://127.0.0.1:{server.port}"
        python(
            "replaykit",
            "replay",
            workload,
            "--target",
            target,
            "--speed",
            "0",
            "--out",
            tmp_path / "run",
        )
    # The server refuses any id but the one that it gave, and that would have failed the run.
    assert sorted(words[0] for words in server.received) == ["ADD"] * sessions + ["NEW"] * sessions
    assert "larsen" not in f"{workload.read_text()} {server.received}"


def test_a_new_body_format_is_sanitized_and_linked(python, tmp_path):
    lines, ticket = ("Content-Type", "Text/X-Lines; charset=utf-8"), secrets.token_hex(8)
    opening = call("GET /ticket", sets=[lines])
    opening["response"]["content"] = {"mimeType": lines[1], "text": f"ticket: {ticket}\n"}
    body = f"ticket: {ticket}\nemail: {PRIVATE}\r\nkim_larsen: yes"
    sending = call("POST /notes", lines, at=1, body=body)
    (tmp_path / "in.har").write_text(har(opening, sending))
    python("replaykit", "import", tmp_path / "in.har", "-o", tmp_path / "w.yaml")
    assert "lines.ticket" in (tmp_path / "w.yaml").read_text()

    answer = (
        b"HTTP/1.1 200 OK\r\nContent-Type: text/x-lines\r\nContent-Length: 12\r\n\r\nticket: new\n"
    )
    with raw_server(lambda seen: answer) as server:
        options = "--target", server.url, "--speed", "0", "--out", tmp_path / "run"
        python("replaykit", "replay", tmp_path / "w.yaml", *options)
    assert re.fullmatch(rb"ticket: new\nemail: \S+@\S+\r\n\S+: yes", server.seen[1].body)
    assert b"larsen" not in server.seen[1].body


def test_any_store_can_cut_its_keys_into_words_and_ids():
    values = []
    assert key_shape("cache", "order:48214", values) == (f"{MARK}:{MARK}", "order")
    assert values == [
        value_part("key", "cache.prefix.<key>", "", "order"),
        value_part("text", "cache.key[]", "order_id", "48214"),
    ]


def test_each_protocol_declares_the_keys_of_its_steps():
    for protocol in protocols():
        assert tuple(kind.key for kind in protocol.load("step").STEP_KINDS) == protocol.step_keys


def test_replaying_http_imports_no_other_protocol_and_no_compiler(tmp_path):
    step = {"step": "home", "http": "GET /", "expect": {"status": 200}}
    services, chains = {"web": {"protocol": "http"}}, [{"chain": "visit", "steps": [step]}]
    workload = tmp_path / "w.yaml"
    workload.write_text(
        yaml.safe_dump({"replaykit": 1, "name": "w", "services": services, "chains": chains})
    )
    script = (
        "import atexit, runpy, sys; atexit.register(lambda: print(*sys.modules));"
        "runpy.run_module('replaykit', run_name='__main__')"
    )
    with raw_server(lambda seen: reply()) as server:
        command = [sys.executable, "-c", script, "replay", workload, "--target", server.url]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    modules = [name.split(".") for name in done.stdout.split() if name.startswith("replaykit.")]
    assert {name[2] for name in modules if name[1] == "protocols" and name[2:]} == {
        "registry",
        "http",
    }
    assert not {"compiler", "importers"} & {name[1] for name in modules}
