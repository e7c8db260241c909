"""The edits in a workload that a new import in its place would discard. No value is named."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from replaykit.merge.fingerprints import Fingerprint, Fingerprinted, Fingerprinter
from replaykit.merge.outcome import CONFLICT, GONE, label
from replaykit.merge.symbols import flattened, name_of, symbol_in, token, with_symbols
from replaykit.merge.update import under_names_of
from replaykit.workload.syntax.dump import SCHEMA_HINT
from replaykit.workload.syntax.editing import Place, comments_in, lists_steps, read_document
from replaykit.workload.syntax.legend import LEGEND_LINES
from replaykit.workload.units import counted

_NEVER_IMPORTED = ("gate", "profiles", "datasets")


def edits_in(text: str, base: Fingerprinted | None) -> list[str]:
    """The text must be a valid workload."""
    ours = Fingerprinter().of_document(with_symbols(read_document(text)))
    own = (SCHEMA_HINT.partition("=")[0], CONFLICT, GONE, *LEGEND_LINES)
    comments = sum(not comment.startswith(own) for comment in comments_in(text))
    found = [counted(comments, "comment")] if comments else []
    if base is None:
        found += (key for key in _NEVER_IMPORTED if key in ours.document)
        services = ours.document["services"].items()
        found += (label(("services", key, "allow")) for key, entry in services if "allow" in entry)
        return [*found, "any other edits, which cannot be told from import's text without a base"]
    base = under_names_of(ours, base)
    found += _differences((), base.document, ours.document)
    return found + [f"the name {name_of(symbol_in(each))}" for each in base.renamed]


def _differences(place: Place, base: Any, ours: Any) -> Iterator[str]:
    if isinstance(base, list) and isinstance(ours, list):
        if place == ("chains",) or lists_steps(place):
            base, ours = (_by_name(side) for side in (base, ours))
        elif len(base) == len(ours):
            base, ours = dict(enumerate(base)), dict(enumerate(ours))
    if isinstance(base, dict) and isinstance(ours, dict):
        for key in ours | base:
            if key not in ours:
                yield f"the removal of {label((*place, key))}"
            else:
                yield from _differences((*place, key), base.get(key), ours[key])
    elif not _is_same_value(base, ours):
        yield label(place)


def _is_same_value(base: Any, ours: Any) -> bool:
    if not (isinstance(base, str) and isinstance(ours, str)):
        return False
    return Fingerprint.parse(base)._replace(masked="") == Fingerprint.parse(ours)


def _by_name(items: list[Any]) -> dict[str, Any]:
    return {token(symbol_in(item.get("chain") or item["step"])): item for item in flattened(items)}
