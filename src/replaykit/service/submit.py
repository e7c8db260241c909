"""One run from a pipeline's side: submit, follow, cancel on a signal, and fetch the artifacts."""

from __future__ import annotations

import asyncio
import contextlib
import json
import secrets
import signal
import time
from collections.abc import Callable, Coroutine, Mapping
from pathlib import Path
from typing import Any, cast

from replaykit.errors import ExitCode, InputError
from replaykit.files import read_text, write_file
from replaykit.service.client import RemoteRun, RunnerClient, RunnerError
from replaykit.service.runs import ARTIFACT_NAME, EXIT_CODES, IDEMPOTENCY_KEY, KEY_RULE, State
from replaykit.signals import stop_signals

RUN_FILE = "run.json"

_POLL_S = 0.5
_SAY_EVERY_S = 10
_WIND_DOWN_S = 45  # After a signal, how long to wait for the cancelled run's artifacts.


class Follower:
    def __init__(self, client: RunnerClient, out: Path, say: Callable[[str], None]) -> None:
        self._client, self._out, self._say = client, out, say
        self._interrupted = False

    async def submit(
        self, submission: Mapping[str, object], key: str | None, mark_baseline: bool
    ) -> ExitCode:
        key = key or secrets.token_hex(16)  # With a key, a retried submission starts no second run.
        if not IDEMPOTENCY_KEY.fullmatch(key):
            raise InputError(KEY_RULE, "--idempotency-key")
        _clear_earlier_run(self._out)
        return await self._interruptibly(self._submit(submission, key, mark_baseline))

    async def cancel_recorded(self) -> ExitCode:
        """Teardown for a pipeline whose `submit` was killed outright."""
        if run := _recorded_run(self._out):
            await self._collect(await self._client.cancel(run["id"]))
        else:
            self._say(f"nothing to cancel: {self._out / RUN_FILE} names no run")
        return ExitCode.PASSED

    async def _submit(
        self, submission: Mapping[str, object], key: str, mark_baseline: bool
    ) -> ExitCode:
        run = await self._client.submit(submission, key)
        self._record(run)
        run = await self._collect(run)
        if mark_baseline and run["state"] == State.PASSED and not self._interrupted:
            self._record(await self._client.mark_baseline(run["id"]))
            self._say(f"run {run['id']} is now a baseline")
        return EXIT_CODES[State(run["state"])]

    async def _interruptibly(self, work: Coroutine[Any, Any, ExitCode]) -> ExitCode:
        task = asyncio.ensure_future(work)
        loop = asyncio.get_running_loop()

        # CI systems repeat their signal, so only the first counts.
        def interrupt() -> None:
            if not self._interrupted:
                self._interrupted = True
                self._say("interrupted: cancelling the run")
                self._client.stop_retrying_after(3)
                loop.call_later(_WIND_DOWN_S, task.cancel)

        for number in stop_signals():
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(interrupt))
        try:
            code = await task
        except (RunnerError, asyncio.CancelledError):
            if not self._interrupted:
                raise
            self._say("the runner did not confirm; it cancels any run when its lease ends")
        finally:
            for number in stop_signals():
                signal.signal(number, signal.SIG_IGN)  # Only the exit is left.
        return ExitCode.INTERRUPTED if self._interrupted else code

    async def _collect(self, run: RemoteRun) -> RemoteRun:
        run = await self._follow(run)
        self._record(run)
        for artifact in run["artifacts"]:
            await self._client.download(run["id"], artifact, self._out)
        self._say(f"run {run['id']}: {run['state']}")
        for reason in run["reasons"]:
            self._say(f"  {reason}")
        if run["artifacts"]:
            self._say(f"{len(run['artifacts'])} artifacts are in {self._out}")
        return run

    async def _follow(self, run: RemoteRun) -> RemoteRun:
        said_state, said_at = None, 0.0
        while run["state"] not in EXIT_CODES:
            if run["state"] != said_state or time.monotonic() - said_at >= _SAY_EVERY_S:
                said_state, said_at = run["state"], time.monotonic()
                self._say(f"run {run['id']}: {_progress(run)}")
            await asyncio.sleep(min(_POLL_S, run["lease_s"] / 4))
            ask = self._client.cancel if self._interrupted else self._client.poll
            run = await ask(run["id"])
        return run

    def _record(self, run: RemoteRun) -> None:
        write_file(self._out / RUN_FILE, json.dumps(run, indent=2) + "\n")


def _progress(run: RemoteRun) -> str:
    if progress := run["progress"]:
        return "running for {elapsed_s:.0f} s, {requests} requests, {failed} failed".format_map(
            progress
        )
    return f"queued behind {run['runs_ahead']}" if run["runs_ahead"] else str(run["state"])


def _recorded_run(out: Path) -> RemoteRun | None:
    with contextlib.suppress(InputError, ValueError, RecursionError):
        run = json.loads(read_text(out / RUN_FILE, "run record"))
        if isinstance(run, dict) and run.get("version") == 1 and run.keys() >= {"id", "artifacts"}:
            return cast(RemoteRun, run)
    return None


def _clear_earlier_run(out: Path) -> None:
    """Delete an earlier run's files, so that none is taken for this run's.

    This also fails early if `out` cannot be written.
    """
    earlier = _recorded_run(out)
    names = [artifact["name"] for artifact in earlier["artifacts"]] if earlier else []
    write_file(out / RUN_FILE, "")
    for name in filter(ARTIFACT_NAME.fullmatch, [*names, RUN_FILE]):
        (out / name).unlink(missing_ok=True)
