"""NAME.base.json: the fingerprints of what import last wrote, under the workload's own names."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any, Final

from replaykit.errors import InputError
from replaykit.files import read_text, schema_path
from replaykit.merge.fingerprints import Fingerprinted
from replaykit.merge.matching import leaves
from replaykit.merge.symbols import definitions, owners, steps_of, token
from replaykit.workload.syntax.editing import lists_steps

VERSION: Final = 1
_MARKER: Final = "replaykit_base"
_MAX_BYTES: Final = 256 << 20


def base_text(side: Fingerprinted) -> str:
    return _lines({_MARKER: VERSION, **vars(side)}, (), "") + "\n"


def _lines(value: Any, place: tuple[Any, ...], margin: str) -> str:
    """JSON with a line for each step and entry, so that changes to it are small too."""
    inner = place[1:]
    leads_to_steps = inner[:1] in (("chains",), ("logins",), ("records",)) and len(inner) < 3
    if not value or not (len(place) < 2 or leads_to_steps or lists_steps(inner)):
        return json.dumps(value)
    if isinstance(value, dict):
        keyed, brackets = [(f"{json.dumps(key)}: ", key) for key in value], "{}"
    elif isinstance(value, list):
        keyed, brackets = [("", position) for position in range(len(value))], "[]"
    else:
        return json.dumps(value)
    deeper = margin + " "
    lines = (f"{deeper}{head}{_lines(value[key], (*place, key), deeper)}" for head, key in keyed)
    return brackets[0] + "\n" + ",\n".join(lines) + f"\n{margin}{brackets[1]}"


def load_base(path: Path) -> Fingerprinted | None:
    """None if there is no such file, as beside a version 1 workload."""
    if not path.exists():
        return None
    import jsonschema

    try:
        stored = json.loads(read_text(path, "base", _MAX_BYTES))
        if stored[_MARKER] > VERSION:
            raise InputError("the base is of a newer version", str(path), "upgrade replaykit")
        jsonschema.validate(stored, json.loads(schema_path("base").read_text("utf-8")))
        side = Fingerprinted(**{key: value for key, value in stored.items() if key != _MARKER})
        # Walking it now finds what the schema cannot say.
        definitions(side.document)
        list(leaves(side.document))
        steps = (step for owner in owners(side.document).values() for step in steps_of(owner))
        side.steps = {token(step): side.steps[token(step)] for step in steps}
        return side
    except (
        ValueError, LookupError, TypeError, AttributeError, RecursionError,
        jsonschema.ValidationError,
    ):  # fmt: skip
        raise InputError(
            "this is not the base of a workload, or it is damaged",
            str(path),
            "restore it; or delete it, and every difference is shown as a conflict",
        ) from None
