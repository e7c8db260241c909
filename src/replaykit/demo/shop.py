"""Run the demo shop on the loopback address: `python -m replaykit.demo.shop`."""

from __future__ import annotations

import argparse
import asyncio
import contextlib
import logging
import random
import socket
import time
from pathlib import Path

from aiohttp import web

from replaykit.demo.accounts import Account, read_accounts
from replaykit.demo.faults import Fault, Faults
from replaykit.demo.routes import Shop
from replaykit.demo.seeding import seed_history, seed_plain
from replaykit.demo.store import ShopStore

_BACKLOG = 1024
_STALL_CHANCE, _STALL_S = 0.02, 0.15


async def _serve(shop: Shop, listener: socket.socket) -> None:
    runner = web.AppRunner(shop.application(), access_log=None)
    await runner.setup()
    assert runner.server is not None
    loop = asyncio.get_running_loop()
    opening: set[asyncio.Task[object]] = set()
    while True:
        connection, _ = await loop.sock_accept(listener)
        task = loop.create_task(loop.connect_accepted_socket(runner.server, connection))
        opening.add(task)
        task.add_done_callback(opening.discard)
        if Fault.NETWORK_JITTER in shop.faults.on and random.random() < _STALL_CHANCE:
            await _drop_handshakes(listener)


async def _drop_handshakes(listener: socket.socket) -> None:
    """With its accept queue full, the kernel drops SYNs, as a lossy network would."""
    listener.listen(0)
    await asyncio.sleep(_STALL_S)
    listener.listen(_BACKLOG)


def _parser() -> argparse.ArgumentParser:
    account = Account.made_up()
    parser = argparse.ArgumentParser(prog="python -m replaykit.demo.shop", description=__doc__)
    parser.add_argument("--port", type=int, default=0, help="default: a free one")
    parser.add_argument("--fault", choices=list(map(str, Fault)), nargs="+", action="extend")
    parser.add_argument("--username", default=account.username, help="default: %(default)s")
    parser.add_argument("--password", default=account.password, help="default: a random one")
    parser.add_argument("--accounts", type=Path, help="more accounts: a CSV of username,password")
    parser.add_argument("--seed", type=int, help="open with this seed's products and old orders")
    return parser


def _open_store(accounts: list[Account], seed: int | None) -> ShopStore:
    store = ShopStore(accounts)
    if seed is None:
        seed_plain(store)
    else:
        seed_history(store, seed)
    return store


def main() -> None:
    parser = _parser()
    options = parser.parse_args()
    try:
        others = read_accounts(options.accounts) if options.accounts else []
    except ValueError as error:
        parser.error(f"{options.accounts}: {error}; give a CSV with the header username,password")
    try:
        listener = socket.create_server(("127.0.0.1", options.port), backlog=_BACKLOG)
    except (OSError, OverflowError):
        parser.error(f"cannot listen on port {options.port}; choose another with --port")
    listener.setblocking(False)
    logging.Formatter.converter = time.gmtime
    logging.basicConfig(
        format="%(asctime)s.%(msecs)03dZ %(levelname)s %(message)s", datefmt="%Y-%m-%dT%H:%M:%S"
    )
    account = Account(options.username, options.password)
    store = _open_store([*others, account], options.seed)
    shop = Shop(store, Faults(map(Fault, options.fault or ())))
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    login = f"--var username={account.username} --var password={account.password}"
    print(f"{url} is open; sign in with {login}", flush=True)
    with listener, contextlib.suppress(KeyboardInterrupt):
        asyncio.run(_serve(shop, listener))


if __name__ == "__main__":
    main()
