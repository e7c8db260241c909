"""Small TCP and UDP servers on loopback that remember what they were sent."""

import contextlib
import json
import secrets
import socketserver
import threading


class Lines(socketserver.StreamRequestHandler):
    """A greeting; OPEN gives a ticket; `NOTE ticket text` is stored if the ticket is its own."""

    def handle(self):
        self.wfile.write(b"READY\r\n")
        ticket = None
        for line in self.rfile:
            verb, *rest = line.rstrip(b"\r\n").split(b" ", 2)
            if verb == b"OPEN":
                ticket = secrets.token_hex(12).encode()
                self.wfile.write(b"OK ticket=%b\r\n" % ticket)
            elif verb == b"NOTE" and rest[0] == ticket:
                self.server.received.append(rest[1])
                self.wfile.write(b"OK\r\n")
            else:
                self.wfile.write(b"ERROR\r\n")


class Frames(socketserver.StreamRequestHandler):
    """Stores each message that follows a two-byte length, and answers with its number."""

    def handle(self):
        while size := int.from_bytes(self.rfile.read(2)):
            self.server.received.append(self.rfile.read(size))
            reply = json.dumps({"stored": len(self.server.received)}).encode()
            self.wfile.write(len(reply).to_bytes(2) + reply)


class Datagrams(socketserver.BaseRequestHandler):
    """Stores each datagram. It answers a DNS query with NXDOMAIN, and nothing else."""

    def handle(self):
        data, sock = self.request
        self.server.received.append(data)
        if data[2:6] == b"\x01\0\0\x01":
            sock.sendto(data[:2] + b"\x81\x83" + data[4:], self.client_address)


class _Tcp(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128


@contextlib.contextmanager
def running(handler):
    """A server with `port`, `url` and `received`."""
    scheme, kind = ("udp", socketserver.UDPServer) if handler is Datagrams else ("tcp", _Tcp)
    with kind(("127.0.0.1", 0), handler) as server:
        server.received, server.port = [], server.server_address[1]
        server.url = f"{scheme}://127.0.0.1:{server.port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
