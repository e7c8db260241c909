"""One run's processes: `replay`, then `report`, each under a guard in its own process group."""

from __future__ import annotations

import asyncio
import contextlib
import os
import re
import signal
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import orjson

from replaykit.errors import ExitCode
from replaykit.results.lines import SERIES_FILE
from replaykit.results.store import RESULT_FILE
from replaykit.service.runner.artifacts import folder_bytes
from replaykit.service.runner.plan import JobPlan
from replaykit.service.runs import EXIT_CODES, RunOutcome, State
from replaykit.workload.units import format_duration

LOG_FILE = "replay.log"

_WATCH_S = 0.25
_REPORT_TIMEOUT_S = 900
_PYTHON = (sys.executable, "-P", "-m")
# Nothing else is inherited: not the token, another environment's secrets or a CI system's context.
_INHERITED = re.compile(
    r"PATH|HOME|USER|LANG|LC_\w+|TZ|TMPDIR|PYTHON\w+|(DY)?LD_LIBRARY_PATH|SSL_CERT_\w+|DASK_\w+"
)
_STATES = {code: state for state, code in EXIT_CODES.items()}


def job_environment(variables: Mapping[str, str]) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if _INHERITED.fullmatch(name)}
    return {**inherited, **variables}


class Job:
    def __init__(self, plan: JobPlan, folder: Path, max_bytes: int, generator_lock: int) -> None:
        self._plan, self._folder, self._max_bytes = plan, folder, max_bytes
        self._generator_lock = generator_lock
        self._started = time.monotonic()
        self._replay: asyncio.subprocess.Process | None = None
        self._stopped: RunOutcome | None = None
        self._series_read = self._requests = self._failed = 0

    def progress(self) -> dict[str, float]:
        elapsed_s = round(time.monotonic() - self._started, 1)
        return {"elapsed_s": elapsed_s, "requests": self._requests, "failed": self._failed}

    def stop(self, outcome: RunOutcome) -> None:
        """End the load, and give the run this outcome.

        It has no effect once `replay` has exited.
        """
        self._stopped = self._stopped or outcome
        if self._replay and self._replay.stdin:
            self._replay.stdin.close()

    async def run(self, baselines: Path | None) -> RunOutcome:
        self._folder.mkdir(parents=True)
        arguments = ["replay", *self._plan.arguments, f"--out={self._folder}"]
        if baselines:
            arguments.append(f"--baseline={baselines}")
        self._replay = await self._start(arguments, self._plan.variables)
        if self._stopped:
            self.stop(self._stopped)
        watcher = asyncio.create_task(self._watch())
        try:
            code = await _wait(self._replay)
        finally:
            watcher.cancel()
        outcome = self._stopped or self._judge(code)
        if (self._folder / RESULT_FILE).is_file() and not await self._write_reports():
            problem = f"the reports could not be written; see {LOG_FILE}"
            return RunOutcome(outcome.state, (*outcome.reasons, problem))
        return outcome

    async def _start(
        self, arguments: Sequence[str], variables: Mapping[str, str]
    ) -> asyncio.subprocess.Process:
        with (self._folder / LOG_FILE).open("ab") as log:
            return await asyncio.create_subprocess_exec(
                *(*_PYTHON, "replaykit.service.runner.guard", *_PYTHON, "replaykit", *arguments),
                stdin=asyncio.subprocess.PIPE,
                stdout=log,
                stderr=log,
                cwd=self._plan.folder,
                env=job_environment(variables),
                start_new_session=True,
                pass_fds=[self._generator_lock],
            )

    async def _write_reports(self) -> bool:
        report = await self._start(["report", str(self._folder), "--all"], {})
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_REPORT_TIMEOUT_S):
                return await _wait(report) == 0
        return False

    async def _watch(self) -> None:
        while True:
            await asyncio.sleep(_WATCH_S)
            if time.monotonic() - self._started > self._plan.time_limit_s:
                limit = format_duration(self._plan.time_limit_s)
                self.stop(RunOutcome(State.INVALID, (f"the run was still going after {limit}",)))
            if folder_bytes(self._folder) > self._max_bytes:
                self.stop(RunOutcome(State.INVALID, ("the run's files outgrew limits.run_mb",)))
            self._read_series()

    def _read_series(self) -> None:
        with contextlib.suppress(OSError), (self._folder / SERIES_FILE).open("rb") as file:
            file.seek(self._series_read)
            for line in file:
                if not line.endswith(b"\n"):
                    break
                self._series_read += len(line)
                tick = _object(line)
                self._requests += tick.get("requests", 0)
                self._failed += tick.get("failed", 0)

    def _judge(self, code: int) -> RunOutcome:
        if code in _STATES and (self._folder / RESULT_FILE).is_file():
            return RunOutcome(_STATES[ExitCode(code)], self._decision_reasons())
        reason = f"replay exited with {code} and no verdict: {self._last_error()}"
        return RunOutcome(State.INVALID, (reason,))

    def _decision_reasons(self) -> tuple[str, ...]:
        with contextlib.suppress(OSError):
            return tuple(_object((self._folder / "decision.json").read_bytes()).get("reasons", ()))
        return ()

    def _last_error(self) -> str:
        log = (self._folder / LOG_FILE).read_text(errors="replace")
        errors = re.findall(r"^error: (.{1,300})", log, re.MULTILINE)
        return errors[-1] if errors else f"see {LOG_FILE}"


async def _wait(process: asyncio.subprocess.Process) -> int:
    """Wait for a process, and then kill what is left of its group, however the wait ended."""
    try:
        return await process.wait()
    finally:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)


def _object(text: bytes) -> dict[str, Any]:
    with contextlib.suppress(orjson.JSONDecodeError):
        if isinstance(document := orjson.loads(text), dict):
            return document
    return {}
