"""A raw-socket HTTP server that shows the exact bytes it got, and a short way to replay to it."""

import contextlib
import json
import re
import socket
import socketserver
import textwrap
import threading
import time
from dataclasses import dataclass, replace

from replaykit.replay.plan import make_plan
from replaykit.replay.run import run
from replaykit.replay.targets import resolve_targets
from replaykit.workload.load import load_workload
from replaykit.workload.model import Load


@dataclass
class Seen:
    head: bytes
    body: bytes
    connection: socket.socket
    at: float

    @property
    def target(self):
        return self.head.split(b" ")[1].decode()

    def header(self, name):
        found = re.search(rb"(?im)^%b: (.*)\r$" % name.encode(), self.head)
        return found and found[1].decode()


def reply(status=200, *headers, body=b""):
    if not isinstance(body, bytes):
        body = json.dumps(body).encode()
    lines = [f"HTTP/1.1 {status} X", *headers, f"Content-Length: {len(body)}", "", ""]
    return "\r\n".join(lines).encode() + body


class _Handler(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(OSError):
            while head := self._until(b"\r\n"):
                seen = Seen(head, b"", self.connection, time.monotonic())
                if seen.header("transfer-encoding"):
                    seen.body = self._until(b"\r\n")
                else:
                    seen.body = self.rfile.read(int(seen.header("content-length") or 0))
                self.server.seen.append(seen)
                if (answer := self.server.answer(seen)) is None:
                    return
                self.connection.sendall(answer)

    def _until(self, last_line):
        data = b""
        for line in self.rfile:
            data += line
            if line == last_line:
                return data
        return b""


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 512


@contextlib.contextmanager
def raw_server(answer=lambda seen: reply()):
    """`answer` gives the bytes to send for a request, or None to close the connection."""
    with _Server(("127.0.0.1", 0), _Handler) as server:
        server.answer, server.seen = answer, []
        server.url = f"http://127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def write_workload(folder, steps, top="", service="", chain=""):
    """A workload of one chain, `c`, on one service, `app`, from pieces of YAML."""

    def indented(text, spaces):
        return textwrap.indent(textwrap.dedent(text).strip("\n"), " " * spaces) + "\n"

    path = folder / "w.yaml"
    path.write_text(
        "replaykit: 1\nname: test\nservices:\n  app:\n    protocol: http\n"
        + indented(service, 4)
        + indented(top, 0)
        + "chains:\n  - chain: c\n    service: app\n"
        + indented(chain, 4)
        + "    steps:\n"
        + indented(steps, 6)
    )
    return path


def play(path, url, variables=None, plan=None, **load):
    """Run in this process. `plan` holds fields of the plan, and `load` the load options."""
    workload = load_workload(path)
    made = make_plan(workload, Load(**load), resolve_targets(workload, [url]), variables)
    return run(workload, replace(made, **(plan or {})))
