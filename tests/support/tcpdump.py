"""Recording a test's own loopback ports with tcpdump."""

import contextlib
import os
import socket
import subprocess
import time

import pytest

from tests.support.programs import require


@contextlib.contextmanager
def recording(path, *ports, interface="lo"):
    """Write the traffic on these ports to `path`, which is whole when the block ends.

    The test skips where it may not capture packets, which in CI is a failure.
    """
    with socket.socket(type=socket.SOCK_DGRAM) as marker, open(path, "wb") as file:
        marker.bind(("127.0.0.1", 0))
        wanted = " or ".join(f"port {port}" for port in ports)
        only_ours = f"(host 127.0.0.1 or host ::1) and ({wanted} or udp port {_port(marker)})"
        options = ["-i", interface, "-n", "-p", "-U", "-B", "32768", "-w", "-"]
        with subprocess.Popen(
            [require("tcpdump"), *options, only_ours], stdout=file, stderr=subprocess.PIPE
        ) as process:
            try:
                _await_listening(process)
                yield path
                end = _await_marker(marker, path)
            finally:
                process.kill()
    os.truncate(path, end)


def _port(bound):
    return bound.getsockname()[1]


def _await_listening(process):
    said = b""
    for line in process.stderr:
        said += line
        if b"listening on" in line:
            return
    denied = b"permi" in said.lower()
    (pytest.skip if denied else pytest.fail)(f"tcpdump cannot capture: {said.decode()}")


def _await_marker(marker, path):
    """Send one last packet, and return where it starts once tcpdump has written it."""
    token = os.urandom(16)
    marker.sendto(token, marker.getsockname())
    for _ in range(10):  # The kernel hands packets over when a block is full, or after a second.
        marker.sendto(bytes(60_000), marker.getsockname())
    deadline = time.monotonic() + 30
    while (found := (data := path.read_bytes()).find(token)) < 0:
        assert time.monotonic() < deadline, "tcpdump did not write the last packet"
        time.sleep(0.01)
    start = position = 24
    while position < found:
        start = position
        position += 16 + int.from_bytes(data[position + 8 : position + 12], "little")
    return start
