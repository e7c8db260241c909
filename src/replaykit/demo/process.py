"""A shop in a process of its own."""

from __future__ import annotations

import contextlib
import http.client
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from replaykit.demo.accounts import Account


@dataclass(frozen=True)
class RunningShop:
    url: str
    account: Account
    pid: int

    @property
    def inputs(self) -> dict[str, str]:
        """The values that a workload needs to sign in."""
        return {"username": self.account.username, "password": self.account.password}

    @property
    def options(self) -> list[str]:
        """The inputs as command-line options."""
        return [word for pair in self.inputs.items() for word in ("--var", "=".join(pair))]

    def connect(self) -> http.client.HTTPConnection:
        return http.client.HTTPConnection(self.url.removeprefix("http://"), timeout=30)

    def state(self) -> dict[str, Any]:
        """The shop's own counts: requests, logins, carts, orders, refusals and faults."""
        return self._ask("GET", "/_shop/state")

    def switch_faults(self, *faults: str) -> None:
        """Have just these faults on, timed from the next request."""
        self._ask("PUT", "/_shop/faults", json.dumps(faults))

    def _ask(self, method: str, path: str, body: str | None = None) -> dict[str, Any]:
        with contextlib.closing(self.connect()) as connection:
            connection.request(method, path, body)
            return dict(json.load(connection.getresponse()))


@contextlib.contextmanager
def running_shop(
    *faults: str,
    account: Account | None = None,
    accounts: Path | None = None,
    seed: int | None = None,
    log: Path | None = None,
) -> Iterator[RunningShop]:
    """A fresh shop on a free loopback port, until the block ends. Warnings go to `log`."""
    account = account or Account.made_up()
    # -P: a module in the current folder must not stand in for one of ours.
    command = [sys.executable, "-P", "-m", "replaykit.demo.shop"]
    command += [f"--username={account.username}", f"--password={account.password}"]
    command += [f"--fault={fault}" for fault in faults]
    if accounts is not None:
        command.append(f"--accounts={accounts}")
    if seed is not None:
        command.append(f"--seed={seed}")
    with (
        open(log or os.devnull, "wb") as warnings,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=warnings, text=True) as process,
    ):
        try:
            assert process.stdout is not None
            if not (greeting := process.stdout.readline()):
                raise RuntimeError("the demo shop did not start")
            yield RunningShop(greeting.split()[0], account, process.pid)
        finally:
            process.kill()
