"""An incident on the demo shop, through the commands that a user would type."""

from __future__ import annotations

import gzip
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import textwrap
from collections.abc import Iterable
from pathlib import Path

from replaykit.demo.accounts import Account, accounts_csv
from replaykit.demo.browser import CREATOR
from replaykit.demo.crowd import CrowdRecording, made_up_customers, record_sale
from replaykit.demo.faults import Fault
from replaykit.demo.process import RunningShop, running_shop
from replaykit.errors import ExitCode, InputError
from replaykit.files import write_file
from replaykit.reports.terminal import show
from replaykit.reports.text import Table, aligned
from replaykit.workload.load import load_workload

_CAPTURE, _WORKLOAD, _ACCOUNTS, _GATE, _REPLAY, _BROKEN, _COMPARE = _MADE = (
    "shop.har", "shop.yaml", "users.csv", "gate.yaml", "replay", "replay-broken", "compare",
)  # fmt: skip
_PRODUCTION_SEED, _STAGING_SEED = 1, 5
_STOCK_ROUTE = re.compile(r"GET /api/products/.+/stock")
_JUDGED = ("--accounts", _ACCOUNTS, "--policy", _GATE)
_POLICY = """\
replaykit_policy: 1
name: shop
errors:
  overall: {{max: 0%}}
latency:
  {step}: {{p50: 200ms}}
regression:
  tolerance: 10%
  metrics: [p50]
  ignore_under: 20ms
  baseline: optional
invalid_if:
  generator_lag: {{p99_over: 1s}}  # The shop and the load share one machine, which may be busy.
"""


class DemoFailed(Exception):
    """Something that the demo sets out to show did not happen."""


def run_tour(folder: Path) -> Path:
    """Gives the HTML report's path."""
    _make_room(folder)
    _heading("1. Record a sale in production, from the middle of the traffic")
    sale = _record(folder)

    _heading("2. Import it")
    _import(folder)
    _show_removed(folder, sale.private)

    _heading("3. Replay it on a healthy build, with another database")
    testers = (Account.made_up(f"tester{n}@example.test") for n in range(len(sale.private)))
    users = folder / _ACCOUNTS
    write_file(users, accounts_csv(testers), mode=0o600)
    stock = _write_gate(folder)
    _say(f"Staging has other products, orders and accounts. {_ACCOUNTS} has names and passwords.")
    _say(f"{_GATE} allows no errors, and a median of 200 ms for {stock}.\n")
    with running_shop(accounts=users, seed=_STAGING_SEED) as healthy:
        _replay_healthy(folder, healthy, sale.orders)
        _heading("4. Replay it on a broken build, which locks a product while it reads the stock")
        with running_shop(Fault.RECORD_LOCK, accounts=users, seed=_STAGING_SEED) as broken:
            _replay_broken(folder, broken, stock)
            _heading("5. Compare the two builds")
            _compare(folder, healthy, broken, stock)
    return folder / _COMPARE / "report.html"


def _make_room(folder: Path) -> None:
    """Clear an earlier demo's results. Refuse a folder that has other files of those names."""
    capture = folder / _CAPTURE
    ours = capture.is_file() and CREATOR.encode() in capture.read_bytes()[:200]
    if not ours and (taken := [name for name in _MADE if (folder / name).exists()]):
        fix = "name an empty folder with --out"
        raise InputError("the demo would overwrite this", str(folder / taken[0]), fix)
    for name in (_REPLAY, _BROKEN, _COMPARE):
        shutil.rmtree(folder / name, ignore_errors=True)


def _heading(title: str) -> None:
    show(f"\n{title}\n{'=' * len(title)}\n")


def _say(text: str) -> None:
    show(text + "\n")
    sys.stdout.flush()


def _quote(lines: Iterable[str]) -> None:
    _say(textwrap.indent("\n".join(lines), "  "))


def _replaykit(folder: Path, expected: ExitCode, *words: str) -> str:
    """Run a command, which must end as expected. Gives its output."""
    _say(f"$ replaykit {shlex.join(words)}")
    # The user's own inputs and target are not for this shop.
    theirs = ("REPLAYKIT_VAR_", "REPLAYKIT_TARGET")
    done = subprocess.run(
        [sys.executable, "-P", "-m", "replaykit", *words],
        cwd=folder,
        env={name: value for name, value in os.environ.items() if not name.startswith(theirs)},
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode != expected:
        what = f"replaykit {words[0]} exited with {done.returncode}, not {expected:d}"
        raise DemoFailed(f"{what}\n{done.stdout}{done.stderr}".rstrip())
    return done.stdout


def _blocks(output: str) -> list[str]:
    return output.rstrip().split("\n\n")


def _record(folder: Path) -> CrowdRecording:
    customers = made_up_customers()
    with tempfile.TemporaryDirectory() as scratch:
        accounts = Path(scratch, _ACCOUNTS)
        write_file(accounts, accounts_csv(one.account for one in customers), mode=0o600)
        with running_shop(accounts=accounts, seed=_PRODUCTION_SEED) as production:
            sale = record_sale(production, customers, folder / _CAPTURE)
    _say(
        f"{folder / _CAPTURE} holds {sale.requests} requests of {len(customers)} people, "
        f"{sale.already_signed_in} of whom had signed in before it began.\n"
        f"They look up old orders, and all of them watch the stock of {sale.on_sale['slug']} "
        f"(id {sale.on_sale['id']})."
    )
    return sale


def _import(folder: Path) -> None:
    (folder / _WORKLOAD).unlink(missing_ok=True)
    output = _replaykit(folder, ExitCode.PASSED, "import", _CAPTURE, "-o", _WORKLOAD)
    _quote(_blocks(output)[-1:])
    workload = (folder / _WORKLOAD).read_text(encoding="utf-8")
    _say(f"\nFrom {_WORKLOAD}: how to log in, and where to find the target's own records.\n")
    _quote(_outline(workload, "logins", r"(steps|- step|http|form|gives):|\w+: <<"))
    _quote(_outline(workload, "records", r"(keys|of|search|lists|reads|- step|http):"))


def _outline(workload: str, section: str, wanted: str) -> list[str]:
    """A top-level section of the YAML: its names, and its lines that begin with `wanted`."""
    found = re.search(rf"(?m)^{section}:\n(?: .*\n|\n)+", workload)
    if not found:
        raise DemoFailed(f"the workload has no {section}")
    lines = found[0].splitlines()
    return [line for line in lines if re.match(rf" {{0,2}}\w| +({wanted})", line)]


def _show_removed(folder: Path, private: list[dict[str, str]]) -> None:
    written = b"".join(
        gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        for path in folder.glob("shop.*")
        if path.name != _CAPTURE
    )
    values = [pair for customer in private for pair in customer.items()]
    if leaked := [name for name, value in values if value.encode() in written]:
        raise DemoFailed(f"the workload still holds a captured {leaked[0]}")
    _say(f"\nA search of the workload finds none of the customers' {len(values)} private values:\n")
    _quote([*aligned(Table([], [list(pair) for pair in private[0].items()])), "..."])


def _write_gate(folder: Path) -> str:
    """Write the policy, and return the name of the step that it limits."""
    for chain, step in load_workload(folder / _WORKLOAD).steps():
        if _STOCK_ROUTE.fullmatch(step.action.summary()):
            name = f"{chain.name}.{step.id}"
            write_file(folder / _GATE, _POLICY.format(step=name))
            return name
    raise DemoFailed("the workload has no step that reads the stock")


def _replay(folder: Path, shop: RunningShop, expected: ExitCode, out: str) -> str:
    words = ("replay", _WORKLOAD, "--target", shop.url, *_JUDGED, "--out", out)
    return _replaykit(folder, expected, *words)


def _replay_healthy(folder: Path, shop: RunningShop, captured_orders: int) -> None:
    old_orders = shop.state()["orders"]
    verdict, figures, *tables = _blocks(_replay(folder, shop, ExitCode.PASSED, _REPLAY))
    fidelity = [table for table in tables if table.startswith("fidelity")]
    _quote(["\n\n".join([verdict, figures, *fidelity])])
    state = shop.state()
    if state["orders"] != old_orders + captured_orders or state["refused"]:
        raise DemoFailed(f"the shop's own state is not that of {captured_orders} orders: {state}")
    _say(f"\nThe shop's own count: {captured_orders} new orders, as in production, and no refusal.")


def _replay_broken(folder: Path, shop: RunningShop, stock: str) -> None:
    _quote(_blocks(_replay(folder, shop, ExitCode.TARGET_FAILED, _BROKEN))[:1])
    _check_blame(folder / _BROKEN, stock)
    _say("\nOne of staging's products was as hot as the one on sale, so its readers queued.")


def _compare(folder: Path, baseline: RunningShop, candidate: RunningShop, stock: str) -> None:
    sides = ("--baseline", baseline.url, "--candidate", candidate.url)
    load = ("--pairs", "3", "--duration", "500ms", "--concurrency", "16", "--speed", "0")
    words = ("compare", _WORKLOAD, *sides, *_JUDGED, *load, "--out", _COMPARE)
    _quote(_blocks(_replaykit(folder, ExitCode.TARGET_FAILED, *words))[:1])
    _check_blame(folder / _COMPARE, stock)
    _say(f"\nThe gate caught the slow {stock}, and exited with 3.")


def _check_blame(results: Path, step: str) -> None:
    reasons = json.loads((results / "decision.json").read_bytes())["reasons"]
    if not any(step in reason for reason in reasons):
        raise DemoFailed(f"the gate failed, but not on {step}")
