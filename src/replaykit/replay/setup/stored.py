"""The bindings file. `python -m replaykit.replay.setup.stored` rewrites its schema."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Final

from replaykit.errors import InputError
from replaykit.files import read_text, schema_path, write_file
from replaykit.replay.plan import Plan
from replaykit.replay.setup.state import Bindings, Keys
from replaykit.results.codec import ShapeError, decode, encode, schema_of
from replaykit.results.model import KindCoverage
from replaykit.workload.model import Workload

VERSION: Final = 1
MAX_BINDINGS_BYTES: Final = 512 << 20
_MARKER: Final = "replaykit_bindings"
_BIND_AGAIN: Final = "make it again with: replaykit bind WORKLOAD --target URL -o FILE"


@dataclass
class _Document:
    workload_digest: str = ""
    targets: dict[str, str] = field(default_factory=dict)
    accounts: str = ""  # Their digest, if any binding depends on which row is which account.
    spare_turns: int = 1
    coverage: dict[str, KindCoverage] = field(default_factory=dict)
    people: dict[str, int] = field(default_factory=dict)
    shared: dict[str, dict[str, dict[str, Any]]] = field(default_factory=dict)
    personal: dict[str, dict[str, dict[str, dict[str, Any]]]] = field(default_factory=dict)


def _targets(plan: Plan) -> dict[str, str]:
    return {name: target.url for name, target in plan.targets.items()}


def _accounts_digest(workload: Workload, plan: Plan) -> str:
    """A digest of the accounts' columns that are not secret, and that no login fills."""
    filled = {name for login in workload.logins.values() for name in login.gives}
    names = [name for name, each in workload.inputs.items() if not (each.secret or name in filled)]
    rows = [[account.get(name) for name in names] for account in plan.accounts]
    return hashlib.sha256(json.dumps(rows).encode()).hexdigest()


def save_bindings(workload: Workload, plan: Plan, path: Path) -> None:
    """Kinds with a secret key are left out, and a run binds them again."""
    bindings = plan.bindings or Bindings()
    plain = [n for n, kind in workload.records.items() if not any(map(kind.is_secret, kind.keys))]

    def without_secrets(kinds: Mapping[str, Any]) -> dict[str, Any]:
        return {name: kinds[name] for name in plain if name in kinds}

    has_owners = bindings.people or bindings.personal or bindings.spare_turns > 1
    head = _Document(
        workload_digest=workload.digest,
        targets=_targets(plan),
        accounts=_accounts_digest(workload, plan) if has_owners else "",
        spare_turns=bindings.spare_turns,
        coverage=without_secrets(bindings.coverage),
    )
    document = {_MARKER: VERSION, **encode(head), "people": bindings.people}
    document["shared"] = without_secrets(bindings.shared)
    document["personal"] = without_secrets(bindings.personal)
    write_file(path, json.dumps(document, separators=(",", ":")) + "\n", 0o600)


def load_bindings(workload: Workload, plan: Plan, path: Path) -> Bindings:
    try:
        raw = json.loads(read_text(path, "bindings file", MAX_BINDINGS_BYTES), parse_constant=int)
        version = raw[_MARKER]
        if type(version) is int and version > VERSION:
            raise InputError("the bindings are in a newer format", str(path), "upgrade replaykit")
        document = decode(_Document, raw)
        bindings = _bindings(document)
        accounts = range(max(len(plan.accounts), 1))
        is_sound = version == VERSION and document.spare_turns > 0
    except (ValueError, LookupError, TypeError, RecursionError):
        is_sound = False
    if not is_sound:
        raise InputError("this is not a bindings file, or it is damaged", str(path), _BIND_AGAIN)
    for what in _mismatches(document, workload, plan):
        raise InputError(f"the bindings were made for {what}", str(path), _BIND_AGAIN)
    if not all(account in accounts for account in bindings.people.values()):
        raise InputError("the bindings were made for more accounts", str(path), _BIND_AGAIN)
    return bindings


def _mismatches(document: _Document, workload: Workload, plan: Plan) -> Iterator[str]:
    if document.workload_digest != workload.digest:
        yield "another workload"
    if document.targets != _targets(plan):
        yield "another target"
    if document.accounts not in ("", _accounts_digest(workload, plan)):
        yield "other accounts"


def _bindings(document: _Document) -> Bindings:
    def numbered(records: Mapping[str, Keys]) -> dict[int, Keys]:
        if any(
            type(v) not in (str, int, float) for keys in records.values() for v in keys.values()
        ):
            raise ShapeError("keys")
        return {int(n): keys for n, keys in records.items()}

    return Bindings(
        shared={kind: numbered(records) for kind, records in document.shared.items()},
        personal={
            kind: {int(n): numbered(owners) for n, owners in records.items()}
            for kind, records in document.personal.items()
        },
        people={int(person): account for person, account in document.people.items()},
        spare_turns=document.spare_turns,
        coverage=document.coverage,
    )


def schema_text() -> str:
    definitions: dict[str, dict[str, Any]] = {}
    schema_of(_Document, definitions)
    properties = {_MARKER: {"const": VERSION}, **definitions.pop("_Document")["properties"]}
    schema = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "replaykit bindings",
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "$defs": definitions,
    }
    return json.dumps(schema, indent=2) + "\n"


if __name__ == "__main__":
    write_file(schema_path("bindings"), schema_text())
