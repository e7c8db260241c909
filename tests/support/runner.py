"""A real runner process, and a target that records what reaches it."""

import contextlib
import http.client
import http.server
import json
import os
import secrets
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from tests.support.programs import free_port, serving
from tests.support.warm import Forked

TOKEN = secrets.token_hex(16)
API_KEY = secrets.token_hex(12)

WORKLOAD = """\
replaykit: 1
name: ping
services:
  app: {protocol: http}
profiles:
  long: {rate: 20, duration: 2m}
overridable:
  rate: {max: 500}
  concurrency: any
  duration: any
  region: any
  workers: any
input:
  key: {secret: true}
chains:
  - chain: ping
    service: app
    steps:
      - step: get
        http: GET /PATH
        headers:
          X-Key: <<input.key>>
        expect: {status: 200}
"""


def eventually(condition, timeout=90):
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition was not met in time"
        time.sleep(0.05)
    return value


@dataclass
class Target:
    """Answers 500 under /broken, and 200 elsewhere."""

    url: str = ""
    keys: list = field(default_factory=list)  # The X-Key header of each request.

    def wait_for_traffic(self):
        before = len(self.keys)
        eventually(lambda: len(self.keys) >= before + 3)

    def is_quiet(self, seconds=0.5):
        before = len(self.keys)
        time.sleep(seconds)
        return len(self.keys) == before


@contextlib.contextmanager
def running_target():
    target = Target()

    class Handler(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            target.keys.append(self.headers["X-Key"])
            self.send_response_only(500 if self.path == "/broken" else 200)
            self.send_header("Content-Length", "0")
            self.end_headers()

    with http_server(Handler) as target.url:
        yield target


@contextlib.contextmanager
def http_server(handler):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def write_config(folder, target_url, limits=None, scenarios=None, **settings):
    """Scenarios: `once` (one request), `long` (two minutes) and `broken` (one failed request)."""
    for name in ("ping", "broken"):
        (folder / f"{name}.yaml").write_text(WORKLOAD.replace("PATH", name))
    staging = {
        "targets": {"app": target_url},
        "inputs": {"key": {"env": "STAGING_KEY"}},
        "ceilings": {"rate": 1000, "concurrency": 50, "duration": "5m"},
        "regions": ["eu-west"],
        **settings,
    }
    document = {
        "replaykit_runner": 1,
        "environments": {"staging": staging},
        "scenarios": {
            "once": {"workload": "ping.yaml"},
            "long": {"workload": "ping.yaml", "profile": "long"},
            "broken": {"workload": "broken.yaml"},
            **(scenarios or {}),
        },
        "limits": limits or {},
    }
    path = folder / "runner.yaml"
    path.write_text(yaml.safe_dump(document, sort_keys=False))
    return path


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


@dataclass
class Runner:
    port: int
    process: Forked
    folder: Path

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def env(self):
        """What `replaykit submit` needs."""
        return {"REPLAYKIT_RUNNER": self.url, "REPLAYKIT_RUNNER_TOKEN": TOKEN}

    @property
    def log(self):
        return (self.folder / "serve.log").read_text()

    def call(self, method, path, body=None, headers=None, token=TOKEN):
        headers = {**({"Authorization": f"Bearer {token}"} if token else {}), **(headers or {})}
        content = json.dumps(body) if isinstance(body, dict) else body
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=90)
        with contextlib.closing(connection):
            connection.request(method, path, content, headers)
            reply = connection.getresponse()
            return Reply(reply.status, reply.headers, reply.read())

    def submit(self, scenario, key=None, **fields):
        body = {"scenario": scenario, "environment": "staging", **fields}
        return self.call("POST", "/v1/runs", body, {"Idempotency-Key": key} if key else {})

    def start(self, scenario, **fields):
        reply = self.submit(scenario, **fields)
        assert reply.status == 201, reply.body
        return reply.json["id"]

    def poll(self, run_id):
        return self.call("GET", f"/v1/runs/{run_id}").json

    def runs(self, query=""):
        return self.call("GET", f"/v1/runs?{query}").json["runs"]

    def finished(self, run_id):
        eventually(lambda: self.poll(run_id)["finished_at"])
        return self.poll(run_id)

    def cancel(self, run_id):
        return self.call("POST", f"/v1/runs/{run_id}/cancel").json

    def fetch(self, run_id, name):
        return self.call("GET", f"/v1/runs/{run_id}/artifacts/{name}")


@contextlib.contextmanager
def running_runner(config, *options, port=None, env=None):
    folder, port = config.parent, port or free_port()
    command = ["replaykit", "serve", config, "--data", folder / "data", "--port", port, *options]
    env = {**os.environ, "REPLAYKIT_RUNNER_TOKEN": TOKEN, "STAGING_KEY": API_KEY, **(env or {})}
    with (
        (folder / "serve.log").open("a") as log,
        serving(command, port, forked=True, env=env, stdout=log, stderr=log) as process,
    ):
        yield Runner(port, process, folder)
