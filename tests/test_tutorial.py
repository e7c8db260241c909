"""The tutorial works as it is written: each command's exit code and shown output are checked.

Its `console` blocks are typed into one bash, and its `diff` blocks are applied to the workload.
Only the port numbers are changed.
"""

import contextlib
import os
import re
import signal
import subprocess
import sys
import time

import pytest

from tests.support.manual import blocks, stated_exit
from tests.support.programs import ROOT, free_port, require

PATIENCE_S = 120
PROMPT = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.M)


class Terminal:
    """One bash. What its commands and their background jobs print goes to one file."""

    def __init__(self, bash, screen):
        self._bash, self._screen = bash, screen

    def type(self, command):
        """Gives the exit code."""
        self._bash.stdin.write(f"{command}\necho $? >&3\n")
        self._bash.stdin.flush()
        return int(self._bash.stdout.readline())

    def read(self):
        """What has been printed since the last call."""
        return self._screen.read()

    def read_a_line(self):
        """A server that was just started says when it is ready."""
        deadline, text = time.monotonic() + PATIENCE_S, ""
        while not text.endswith("\n"):
            assert time.monotonic() < deadline, "the server printed nothing"
            time.sleep(0.01)
            text += self.read()
        return text


@pytest.fixture
def terminal(tmp_path):
    require("curl")
    (tmp_path / "home").mkdir()
    (tmp_path / "screen").touch()
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    with (
        (tmp_path / "screen").open() as screen,
        subprocess.Popen(
            [require("bash")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            cwd=tmp_path / "home",
            env=os.environ | {"PATH": path, "no_proxy": "127.0.0.1"},
            start_new_session=True,
        ) as bash,
    ):
        try:
            opened = Terminal(bash, screen)
            opened.type("exec 3>&1 >>../screen 2>&1")
            yield opened
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(bash.pid, signal.SIGKILL)


def matches(shown, printed):
    """A line of `...` stands for any lines, and `...` in a line for any text within it."""
    pattern = "".join(
        r"(?:.*\n)*?" if line == "..." else ".*".join(map(re.escape, line.split("..."))) + r"\n"
        for line in shown.splitlines()
    )
    return re.fullmatch(pattern, printed) is not None


def patched(text, diff):
    """A diff with nothing but added lines is appended."""
    lines = diff.splitlines(keepends=True)
    before = "".join(line[1:] for line in lines if line[0] in " -")
    after = "".join(line[1:] for line in lines if line[0] in " +")
    if not before:
        return text + after
    assert text.count(before) == 1, diff
    return text.replace(before, after)


def test_the_tutorial(terminal, tmp_path):
    text = (ROOT / "docs/tutorial.md").read_text()
    ports = {port: str(free_port()) for port in re.findall(r"--port (\d+)", text)}
    text = re.sub(rf"\b({'|'.join(ports)})\b", lambda port: ports[port[0]], text)
    workload, exits = tmp_path / "home/checkout.yaml", []
    for block in blocks(text, "console", "diff"):
        if not block.startswith("$ "):
            workload.write_text(patched(workload.read_text(), block))
        for command, shown in PROMPT.findall(block):
            code = terminal.type(command)
            printed = terminal.read_a_line() if command.endswith("&") else terminal.read()
            assert code == stated_exit(command), f"$ {command}\n{printed}"
            assert matches(shown, printed), f"$ {command}\n{printed}"
            if command.startswith("replaykit replay"):
                exits.append(code)
    assert exits == [3, 3, 0, 0, 3]
    assert {"report.html", "junit.xml"} <= set(os.listdir(tmp_path / "home/results"))
    assert not re.search("(?i)maya|lindqvist|live-secret", workload.read_text())


@pytest.mark.parametrize("printed", ["", "one 1\n", "one 1\nthree\nfour\n", "one\n1\nthree\n"])
def test_other_output_than_is_shown_is_noticed(printed):
    shown = "one ...\n...\nthree\n"
    assert matches(shown, "one 1\ntwo\nthree\n")
    assert not matches(shown, printed)
