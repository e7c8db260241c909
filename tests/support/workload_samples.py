"""The stored example workloads, and edited copies of them."""

import shutil

from replaykit.workload.load import load_workload
from tests.support.programs import ROOT

INLINE = ROOT / "fixtures/formats/workload-v1.yaml"
TIMELINE = ROOT / "fixtures/formats/workload-v1-timeline.yaml"


def edited_copy(folder, *edits, sample=INLINE):
    """A copy beside its data files, with each (old, new) replaced once."""
    folder.mkdir(exist_ok=True)
    for file in sample.parent.glob("workload-v1*"):
        shutil.copy(file, folder)
    text = sample.read_text()
    for old, new in edits:
        assert old in text
        text = text.replace(old, new, 1)
    (folder / sample.name).write_text(text, encoding="utf-8")
    return folder / sample.name


def edited(folder, *edits, sample=INLINE):
    return load_workload(edited_copy(folder, *edits, sample=sample))
