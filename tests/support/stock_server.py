"""A threaded server with a lock for each item and no Server-Timing, unlike the shop."""

import collections
import contextlib
import itertools
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        url, server = urlsplit(self.path), self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "{}")
        sent = {"item_id": url.path.rpartition("/")[2], **dict(parse_qsl(url.query)), **body}
        item, user = sent["item_id"], self.headers["Cookie"]
        server.seen.append((self.command, item))
        if item == "login":
            name = f"user={next(server.numbers)}"
            server.owners[name[5:]] = name
            return self._reply(200, {"item": int(name[5:])}, {"Set-Cookie": name})
        if item == "missing" or server.owners.get(str(item), user) != user:
            return self._reply(404, {})
        if item != "health":
            with server.locks[str(item)]:
                time.sleep(server.hold_s)
        return self._reply(200, {})

    do_POST = do_GET

    def _reply(self, status, body, headers=None):
        data = json.dumps(body)
        lines = {"Content-Length": len(data), **(headers or {})}
        head = "".join(f"{name}: {value}\r\n" for name, value in lines.items())
        self.wfile.write(f"HTTP/1.1 {status} -\r\n{head}\r\n{data}".encode())


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


@contextlib.contextmanager
def stock_server(hold_s=0.01):
    """Gives the server: `url`, and `seen`, the method and item of each request."""
    with _Server(("127.0.0.1", 0), _Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.seen, server.owners, server.hold_s = [], {}, hold_s
        server.locks = collections.defaultdict(threading.Lock)
        server.numbers = itertools.count(1000)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()
