"""The runner's database: its runs, their artifacts' names and digests, and the baselines."""

from __future__ import annotations

import contextlib
import json
import secrets
import sqlite3
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from replaykit.errors import InputError
from replaykit.service.runs import Artifact, Refusal, Run, RunOutcome, State, Submission, timestamp

SCHEMA_VERSION = 1
BASELINES_KEPT = 10
"""For each scenario and environment. A gate counts runs, so one baseline is thin evidence."""

_SCHEMA = f"""
BEGIN;
CREATE TABLE runs (
    position INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    idempotency_key TEXT UNIQUE,
    submission TEXT NOT NULL,
    state TEXT NOT NULL,
    reasons TEXT NOT NULL DEFAULT '[]',
    submitted_at TEXT NOT NULL,
    started_at TEXT,
    finished_at TEXT,
    conditions TEXT,
    compared_with TEXT NOT NULL DEFAULT '[]',
    marked_at TEXT,
    artifacts TEXT NOT NULL DEFAULT '[]',
    bytes INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX runs_by_state ON runs (state);
PRAGMA user_version = {SCHEMA_VERSION};
COMMIT;
"""


class StorageFailed(Refusal):
    def __init__(self, reason: object) -> None:
        message = f"the runner cannot write to its data folder: {reason}"
        super().__init__(507, "storage_failed", message, "on the runner, free space for --data")


class Store:
    """Each change is one statement, so a crash leaves it either done or not begun.

    A change that cannot be written raises StorageFailed.
    """

    def __init__(self, path: Path) -> None:
        self._unsaved: dict[str, tuple[RunOutcome, str]] = {}  # With when the run ended.
        try:
            self._db = sqlite3.connect(path, isolation_level=None)
            self._db.row_factory = sqlite3.Row
            version = self._db.execute("PRAGMA user_version").fetchone()[0]
            if version == 0:
                self._db.executescript(_SCHEMA)
        except sqlite3.Error as error:
            raise InputError(
                f"cannot open the runner's database: {error}",
                str(path),
                "restore it from a backup, or name another folder with --data",
            ) from None
        if version > SCHEMA_VERSION:
            self.close()
            raise InputError(
                f"the database has version {version}; this replaykit reads up to {SCHEMA_VERSION}",
                str(path),
                "upgrade replaykit, or name another folder with --data",
            )

    def close(self) -> None:
        self._db.close()

    def add(self, submission: Submission, idempotency_key: str | None) -> str:
        run_id = secrets.token_hex(8)
        self._write(
            "INSERT INTO runs (id, idempotency_key, submission, state, submitted_at)"
            " VALUES (?, ?, ?, ?, ?)",
            (run_id, idempotency_key, json.dumps(asdict(submission)), State.QUEUED, timestamp()),
        )
        return run_id

    def start(self, run_id: str, conditions: str, baselines: Sequence[str]) -> None:
        """`conditions` is a digest of all that must be equal for two runs to be compared."""
        self._write(
            "UPDATE runs SET state = ?, started_at = ?, conditions = ?, compared_with = ?"
            " WHERE id = ?",
            (State.RUNNING, timestamp(), conditions, json.dumps(baselines), run_id),
        )

    def finish(self, run_id: str, outcome: RunOutcome, artifacts: Sequence[Artifact] = ()) -> None:
        self._write(
            "UPDATE runs SET state = ?, reasons = ?, finished_at = ?, artifacts = ?, bytes = ?"
            " WHERE id = ?",
            (
                outcome.state,
                json.dumps(outcome.reasons),
                timestamp(),
                json.dumps([asdict(artifact) for artifact in artifacts]),
                sum(artifact.size for artifact in artifacts),
                run_id,
            ),
        )

    def finish_in_memory(self, run_id: str, outcome: RunOutcome) -> None:
        """Show the run as ended from now on; `catch_up` writes that when there is room."""
        self._unsaved[run_id] = (outcome, timestamp())

    def catch_up(self) -> None:
        with contextlib.suppress(StorageFailed):
            for run_id, (outcome, _) in [*self._unsaved.items()]:
                self.finish(run_id, outcome)
                del self._unsaved[run_id]

    def get(self, run_id: str) -> Run | None:
        return next(iter(self._select("id = ?", run_id)), None)

    def with_key(self, idempotency_key: str) -> Run | None:
        return next(iter(self._select("idempotency_key = ?", idempotency_key)), None)

    def in_state(self, state: State) -> list[Run]:
        """Oldest first."""
        runs = self._select("state = ? ORDER BY position", state)
        return [run for run in runs if run.state == state]

    def newest(self, limit: int, before: str | None = None, **wanted: str) -> list[Run]:
        """Runs submitted before the run `before`, with this state, scenario, commit and so on."""
        conditions, values = ["1"], []
        if before is not None:
            conditions.append("position < (SELECT position FROM runs WHERE id = ?)")
            values.append(before)
        for name, value in wanted.items():
            if name == "state":
                conditions.append("state = ?")
            else:
                conditions.append("json_extract(submission, ?) = ?")
                values.append(f"$.{name}")
            values.append(value)
        return self._select(
            f"{' AND '.join(conditions)} ORDER BY position DESC LIMIT ?", *values, limit
        )

    def baselines(self) -> list[Run]:
        return self._select("marked_at NOT NULL ORDER BY marked_at DESC, position DESC")

    def baselines_under(self, conditions: str) -> list[str]:
        return [run.id for run in self._select("marked_at NOT NULL AND conditions = ?", conditions)]

    def mark_baseline(self, run: Run) -> None:
        self._write("UPDATE runs SET marked_at = ? WHERE id = ?", (timestamp(), run.id))
        alike = [other for other in self.baselines() if _pair(other) == _pair(run)]
        for oldest in alike[BASELINES_KEPT:]:
            self.unmark_baseline(oldest.id)

    def unmark_baseline(self, run_id: str) -> None:
        self._write("UPDATE runs SET marked_at = NULL WHERE id = ?", (run_id,))

    def surplus(self, max_runs: int, max_bytes: int) -> list[str]:
        """The longest-finished runs that must go to meet the limits. Baselines in use stay."""
        rows = self._db.execute(
            "SELECT id, bytes, marked_at FROM runs WHERE finished_at NOT NULL"
            " ORDER BY finished_at, position"
        ).fetchall()
        in_use = {other for run in self.in_state(State.RUNNING) for other in run.compared_with}
        count, size = len(rows), sum(row["bytes"] for row in rows)
        surplus = []
        # The last to finish stays too: its submitter has yet to fetch it.
        for row in rows[:-1]:
            needed = row["marked_at"] or row["id"] in in_use
            if (count > max_runs or size > max_bytes) and not needed:
                surplus.append(row["id"])
                count, size = count - 1, size - row["bytes"]
        return surplus

    def remove(self, run_id: str) -> None:
        self._write("DELETE FROM runs WHERE id = ?", (run_id,))

    def _select(self, condition: str, *values: Any) -> list[Run]:
        rows = self._db.execute(f"SELECT * FROM runs WHERE {condition}", values)
        return [self._up_to_date(_run(row)) for row in rows]

    def _up_to_date(self, run: Run) -> Run:
        if run.id not in self._unsaved:
            return run
        outcome, ended = self._unsaved[run.id]
        return replace(run, state=outcome.state, reasons=outcome.reasons, finished_at=ended)

    def _write(self, statement: str, values: Sequence[Any]) -> None:
        try:
            self._db.execute(statement, values)
        except sqlite3.OperationalError as error:
            raise StorageFailed(error) from None


def _pair(run: Run) -> tuple[str, str]:
    return run.submission.scenario, run.submission.environment


def _run(row: sqlite3.Row) -> Run:
    return Run(
        id=row["id"],
        submission=Submission(**json.loads(row["submission"])),
        state=State(row["state"]),
        reasons=tuple(json.loads(row["reasons"])),
        submitted_at=row["submitted_at"],
        started_at=row["started_at"],
        finished_at=row["finished_at"],
        compared_with=tuple(json.loads(row["compared_with"])),
        is_baseline=row["marked_at"] is not None,
        artifacts=tuple(Artifact(**artifact) for artifact in json.loads(row["artifacts"])),
    )
