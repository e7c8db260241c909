"""Running the command line without paying for Python's start-up each time.

A fork server imports the whole product once. Each command is a fork of it: a real process with its
own arguments, environment, folder and streams, which ends as `python -m replaykit` does. What forks
share is the hash seed and the order of imports, so a test of either needs a new interpreter.
"""

import atexit
import contextlib
import functools
import gc
import importlib
import json
import os
import pkgutil
import resource
import runpy
import signal
import socket
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

# They load a large library that few commands use.
_LEFT_COLD = ("pytest_plugin", "export.pcap", "cluster", "demo.routes", "demo.shop", "__main__")
_NUMBER = struct.Struct("i")
_LINE_WITH_UNKNOWN_WORDS = (
    "203.0.113.7 - - [01/Mar/2025:12:00:00 +0000] "
    '"GET /foo/bar/vlorbindus?q=Vlorbindus+tea&name=Alice HTTP/1.1" 200 5 "-" "curl/8"\n'
)


class Forked:
    """A command in a session of its own, with as much of `subprocess.Popen` as the tests need.

    `limits` are pairs of a resource and its cap.
    """

    def __init__(self, args, *, env, stdout, stderr, cwd=None, input="", limits=()):
        self.args, self.returncode = args, None
        self._supervisor, theirs = socket.socketpair()
        with theirs:
            socket.send_fds(_server(), [b"!"], [each.fileno() for each in (theirs, stdout, stderr)])
        cwd = os.path.abspath(cwd or ".")
        request = {"argv": args, "env": env, "cwd": cwd, "input": input, "limits": limits}
        self._supervisor.sendall(json.dumps(request).encode() + b"\n")
        self.pid = self._hear()

    def _hear(self):
        return _NUMBER.unpack(self._supervisor.recv(_NUMBER.size))[0]

    def wait(self, timeout=None):
        if self.returncode is None:
            self._supervisor.settimeout(timeout)
            try:
                self.returncode = self._hear()
            except (TimeoutError, BlockingIOError):
                raise subprocess.TimeoutExpired(self.args, timeout) from None
            self._supervisor.close()
        return self.returncode

    def poll(self):
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.wait(0)
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def run_forked(args, *, timeout, **options):
    """Like `subprocess.run` with captured text."""
    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
        process = Forked(args, stdout=stdout, stderr=stderr, **options)
        try:
            code = process.wait(timeout)
        finally:
            process.kill()
        stdout.seek(0)
        stderr.seek(0)
        return subprocess.CompletedProcess(args, code, stdout.read(), stderr.read())


@functools.cache
def _server():
    """The socket of this process's fork server, which ends when the socket closes."""
    ours, theirs = socket.socketpair()
    with theirs:
        process = subprocess.Popen(
            [sys.executable, "-P", __file__],
            stdin=theirs,
            stdout=subprocess.DEVNULL,
            # A fork keeps no threads, and each arena would count towards a cap on memory.
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "1"},
        )
    atexit.register(process.wait)
    atexit.register(ours.close)
    return ours


def _load_the_product():
    """Import its modules, then use it once, which loads its word lists and typer's validators."""
    replaykit = importlib.import_module("replaykit")
    for found in pkgutil.walk_packages(replaykit.__path__, "replaykit."):
        if not found.name.endswith(_LEFT_COLD):
            importlib.import_module(found.name)
    # If this fails, the tests say so better.
    with tempfile.TemporaryDirectory() as folder, contextlib.suppress(Exception):
        log, workload = Path(folder, "access.log"), Path(folder, "workload.yaml")
        log.write_text(_LINE_WITH_UNKNOWN_WORDS)
        replaykit.import_captures([log], workload)
        app = importlib.import_module("replaykit.cli.main").build_app(("lint",))
        app(["lint", str(workload)], standalone_mode=False)
    sys.stdout.flush()
    gc.freeze()


def _serve():
    """Returns only in a fork that is ready to run a command."""
    requests = socket.socket(fileno=os.dup(0))
    signal.signal(signal.SIGCHLD, _reap)
    while descriptors := socket.recv_fds(requests, 1, 3)[1]:
        if not os.fork():
            requests.close()
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            return _supervise(*descriptors)
        for descriptor in descriptors:
            os.close(descriptor)
    return os._exit(0)


def _reap(*_):
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def _supervise(client, stdout, stderr):
    """Fork the command, feed its input through a pipe, and tell the client how it ended."""
    with open(client, closefd=False) as lines:
        request = json.loads(lines.readline())
    stdin, feed = os.pipe()
    if pid := os.fork():
        try:
            os.write(client, _NUMBER.pack(pid))
            os.close(stdin)
            with contextlib.suppress(BrokenPipeError), open(feed, "w") as pipe:
                pipe.write(request["input"])
            os.write(client, _NUMBER.pack(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])))
        finally:
            os._exit(0)
    for number, descriptor in enumerate((stdin, stdout, stderr)):
        os.dup2(descriptor, number)
    for descriptor in (client, feed, stdin, stdout, stderr):
        os.close(descriptor)
    os.setsid()
    os.chdir(request["cwd"])
    os.environ.clear()
    os.environ.update(request["env"])
    tempfile.tempdir = None
    sys.argv = request["argv"]
    sys.dont_write_bytecode = True  # A cap on file size would leave half of it.
    for kind, cap in request["limits"]:
        resource.setrlimit(kind, (cap, cap))


def _run_command():
    """Threads and exit handlers finish as usual, but the slow teardown of modules is left out."""
    code = 1

    @atexit.register
    def leave():
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(code)

    try:
        runpy.run_module("replaykit", run_name="__main__")
        code = 0
    except SystemExit as exiting:
        code = exiting.code or 0


if __name__ == "__main__":
    _load_the_product()
    _serve()
    _run_command()
