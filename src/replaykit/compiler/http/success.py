"""The members of a JSON reply that show success. Many APIs answer 200 to a refusal too."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from replaykit.compiler.draft import Document
from replaykit.compiler.index.polling.states import UNDER_WAY
from replaykit.correlate.entities import is_safe_name
from replaykit.detect.inner import kind_of
from replaykit.detect.names import Role, field_role, name_words
from replaykit.detect.values import Kind
from replaykit.detect.words import is_technical, is_vocabulary, tells_health_or_belief
from replaykit.fields.jsonpath import write_json_path
from replaykit.fields.reply import NotFound, Reply
from replaykit.traffic.exchange import Exchange

Path = tuple[str, ...]

_MAX_DEPTH = 4
_MAX_MEMBERS = 200
_MAX_CHECKED = 3
_MAX_ECHOES = 2
_MAX_ECHOED_BODY = 64 << 10
_FLAGS = frozenset({"success", "ok"})
_STATES = frozenset({"status", "state", "result", "outcome"})
_ALL_IS_WELL = frozenset({"ok", "success"})
_CODES = frozenset({"code", "errcode", "errno"})
_TYPE_NAME = re.compile(r"[A-Z][A-Za-z]{1,60}")
# A server may reformat a number, an address or a date, so those are not expected back.
_ECHOED_ROLES = (Role.OPTION, Role.LABEL, Role.ID, Role.FREE_TEXT, Role.NONE)
_ECHOED_KINDS = (Kind.WORDS, Kind.CODE, Kind.TEXT)


def _members(value: object, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """The members of nested objects, outer ones first. Lists vary with data, so are skipped."""
    if not isinstance(value, dict) or len(path) >= _MAX_DEPTH or len(value) > _MAX_MEMBERS:
        return
    own = [((*path, key), each) for key, each in value.items() if _is_structure(key)]
    yield from own
    for inner, member in own:
        yield from _members(member, inner)


def _is_structure(key: str) -> bool:
    return key == "__typename" or is_safe_name(key)


def success_members(document: object, is_write: bool, is_graphql: bool) -> Document:
    """The members that said all was well, by their paths."""
    depth = 3 if is_graphql else 2 if is_write else 1  # `data.payOrder.status`, `order.status`.
    found = [
        (write_json_path(path), value)
        for path, value in _members(document)
        if len(path) <= depth and _shows_success(path, value, is_write)
    ]
    return dict(found[:_MAX_CHECKED])


def _shows_success(path: Path, value: object, is_write: bool) -> bool:
    key, last_word = path[-1], "".join(name_words(path[-1])[-1:])
    if key == "__typename":  # A union answers with another type in place of an error.
        return is_write and len(path) == 3 and bool(_TYPE_NAME.fullmatch(str(value)))
    if isinstance(value, bool):
        return value and key in _FLAGS
    if isinstance(value, str) and key in _STATES:
        return value.lower() in _ALL_IS_WELL or (is_write and _is_final_state(value))
    if last_word in ("error", "errors"):
        return is_write and (value is None or value == [])
    return len(path) == 1 and key.lower() in _CODES and type(value) is int and value in (0, 200)


def _is_final_state(word: str) -> bool:
    """`paid` or `CONFIRMED`. Work that is `pending` in one run may be done in the next."""
    if not word.isalpha() or UNDER_WAY.fullmatch(word) or tells_health_or_belief(word):
        return False
    return is_technical(word) or (word.lower().endswith("d") and is_vocabulary(word.lower()))


def echoes(exchange: Exchange, document: object) -> dict[str, Path]:
    """Find texts that a write sent and its reply repeated. Maps the reply's path to the body's."""
    if exchange.body[:1] != b"{" or len(exchange.body) > _MAX_ECHOED_BODY:
        return {}
    try:
        sent = Reply(0, (), exchange.body, {}).json()
    except NotFound:
        return {}
    shown: dict[tuple[str, str], Path] = {}
    for path, value in _members(document):
        if isinstance(value, str):
            shown.setdefault((path[-1], value), path)
    found = [
        (_ECHOED_ROLES.index(role), write_json_path(shown[path[-1], value]), path)
        for path, value in _members(sent)
        if isinstance(value, str)
        and (path[-1], value) in shown
        and (role := field_role(path[-1])) in _ECHOED_ROLES
        and kind_of(value) in _ECHOED_KINDS
        and len(value) < 200
    ]
    found.sort(key=lambda each: each[0])
    return {reply_path: path for _, reply_path, path in found}


def expect_echoes(step: Document) -> None:
    """Now that the step's body is written, expect its own templates in the reply."""
    expect = step.get("expect") or {}
    optional = [f"<<row.{n}>>" for n, slot in step.get("row", {}).items() if "?" in str(slot)]
    if (heading := step.pop("heading", None)) and heading not in optional:
        expect["contains"] = heading
    found = {}
    for reply_path, path in expect.pop("echo", {}).items():
        sent = step.get("json")
        for key in path:
            sent = sent.get(key) if isinstance(sent, dict) else None
        if type(sent) is str and sent not in optional:
            found[reply_path] = sent
    if found:
        expect["json"] = expect.get("json", {}) | dict(list(found.items())[:_MAX_ECHOES])
