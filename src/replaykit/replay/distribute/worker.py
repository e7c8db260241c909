"""A worker process. It talks to its parent in pickles over its own pipes, and dies with it."""

from __future__ import annotations

import os
import pickle
import queue
import sys
import threading
import time
import traceback
from typing import BinaryIO

from replaykit.errors import InputError
from replaykit.replay.distribute.messages import Crash, Notice, ShardUpdate, Start, Stop
from replaykit.replay.distribute.shard import run_shard


class _PipeChannel:
    def __init__(self, orders: BinaryIO, reports: BinaryIO) -> None:
        self._reports = reports
        self._start: queue.SimpleQueue[Start] = queue.SimpleQueue()
        self._stop_reason = ""
        threading.Thread(target=self._listen, args=(orders,), daemon=True).start()

    def await_start(self) -> float:
        self.send(Notice.READY)
        start = self._start.get()
        # Another machine's clock may be off; the order cannot have taken less than no time.
        return min(max(start.epoch_s, time.time()), time.time() + start.lead_s)

    def send(self, update: ShardUpdate | Notice | InputError | Crash) -> None:
        try:
            pickle.dump(update, self._reports)
            self._reports.flush()
        except OSError:
            os._exit(1)

    def stop_reason(self) -> str:
        return self._stop_reason

    def _listen(self, orders: BinaryIO) -> None:
        try:
            while True:
                order = pickle.load(orders)
                if isinstance(order, Start):
                    self._start.put(order)
                elif isinstance(order, Stop):
                    self._stop_reason = order.reason
        finally:
            os._exit(1)  # The pipe closes however the parent ends.


def main() -> None:
    orders = sys.stdin.buffer
    job = pickle.load(orders)
    channel = _PipeChannel(orders, sys.stdout.buffer)
    try:
        run_shard(job, channel)
    except InputError as error:
        channel.send(error)
    except Exception as error:
        # The message is withheld, since it may quote a value.
        channel.send(
            Crash("".join(traceback.format_tb(error.__traceback__)) + type(error).__name__)
        )
    os._exit(0)


if __name__ == "__main__":
    main()
