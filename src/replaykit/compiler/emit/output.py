"""The files of a workload, written together or not at all."""

from __future__ import annotations

import contextlib
import glob
import shutil
from dataclasses import dataclass
from pathlib import Path

from replaykit.files import read_text, replacing, saved_like, schema_path, write_file
from replaykit.sanitize.outlet import Cleared, ClearedRows
from replaykit.workload.load import MAX_WORKLOAD_BYTES


@dataclass(frozen=True)
class Output:
    workload: Path

    @property
    def review(self) -> Path:
        return self.workload.with_suffix(".review.json")

    @property
    def profile(self) -> Path:
        return self.workload.with_suffix(".capture.json")

    @property
    def timeline(self) -> Path:
        return self.workload.with_suffix(".timeline.jsonl.gz")

    @property
    def rules(self) -> Path:
        """The policy that a trial wrote, which later imports into this workload apply."""
        return self.workload.with_suffix(".rules.yaml")

    @property
    def base(self) -> Path:
        return self.workload.with_suffix(".base.json")

    @property
    def old_timeline(self) -> Path:
        """Where an update leaves rows that had been edited."""
        return self.workload.with_suffix(".timeline.old.jsonl.gz")

    def write(
        self,
        workload: Cleared,
        review: Cleared,
        profile: Cleared,
        base: Cleared,
        timeline: ClearedRows | None,
        keeps_old_rows: bool = False,
        is_update: bool = False,
    ) -> None:
        schema = schema_path("workload")
        # They are renamed into place from last to first. So the workload never names a file that
        # is not there, and the base never makes import's changes look like the user's.
        contents = {
            self.base: base.text.encode(),
            self.workload: self._as_saved(workload) if is_update else workload.text.encode(),
            self.review: review.text.encode(),
            self.profile: profile.text.encode(),
            self.workload.with_name(schema.name): schema.read_bytes(),
        }
        for path in (*contents, self.timeline):
            for abandoned in path.parent.glob(f".{glob.escape(path.name)}.*.partial"):
                # Another import into this folder may be writing the schema right now.
                if path.name != schema.name or not _is_being_written(abandoned):
                    abandoned.unlink(missing_ok=True)
        with contextlib.ExitStack() as files:
            for path, content in contents.items():
                file = files.enter_context(replacing(path))
                file.write(content)
                file.flush()
            if timeline:
                with timeline.path.open("rb") as rows:
                    shutil.copyfileobj(rows, files.enter_context(replacing(self.timeline)))
            if keeps_old_rows:
                with self.timeline.open("rb") as rows:
                    shutil.copyfileobj(rows, files.enter_context(replacing(self.old_timeline)))

    def _as_saved(self, workload: Cleared) -> bytes:
        """With the byte-order mark and the line ends that the user's file has."""
        if workload.text == read_text(self.workload, "workload", MAX_WORKLOAD_BYTES):
            return self.workload.read_bytes()
        return saved_like(self.workload, workload.text)

    def write_rules(self, rules: Cleared) -> None:
        write_file(self.rules, rules.text)


def _is_being_written(partial: Path) -> bool:
    import psutil

    writer = partial.suffixes[-2].removeprefix(".")
    return writer.isdigit() and psutil.pid_exists(int(writer))
