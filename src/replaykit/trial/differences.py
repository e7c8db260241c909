"""How a live reply differs from the recorded one in what it says, whatever its status.

Ids, times and other people's data always differ. What must not is how the session's own values
come back, the members of a reply, and whether a form was accepted.
"""

from __future__ import annotations

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Final, NamedTuple

from replaykit.compiler.emit.explain.evidence import Explainer, action_of, is_aside
from replaykit.correlate.entities import is_safe_name
from replaykit.detect.names import Role
from replaykit.fields.extractor import as_text
from replaykit.fields.reply import NotFound, Reply
from replaykit.replay.session.probe import NOT_AS_MEANT
from replaykit.traffic.json_leaves import MemberPath, leaves
from replaykit.trial.earlier_values import earlier_values
from replaykit.trial.iterations import Played
from replaykit.workload.review.evidence import GENERATED, GUESSED, KEPT, LINKED, REPLACED

_SHORTEST_TRACKED: Final = 6  # A shorter value may stand in a reply by chance.
_MAX_DEPTH: Final = 6
_MAX_REMEMBERED: Final = 200  # Values for each session.
_STATE: Final = re.compile(r"[A-Za-z_]{2,20}")  # A word such as `paid`.
_ISSUED: Final = re.compile(r"(?=.*\d)\S{8,}")  # An id or a token that the server made.
_ERROR_MARKUP: Final = (
    '[class*="error"], [class*="invalid"], [class*="danger"], [aria-invalid="true"]'
)


class ReplyDifference(NamedTuple):
    line: int
    what: str  # Safe to print.
    # Whether it shows that the step did not do its work. Others may come from the target's data.
    is_certain: bool
    stale: str = ""  # The address of a field that did not send back what an earlier reply gave.


class _Written(NamedTuple):
    """A value that a write sent, which later replies should show where the recorded ones did."""

    sent: str
    origin: str  # The field and the step.
    must_return: bool  # Its absence is a certain failure. That of a stand-in is not.


@dataclass
class _Session:
    played: list[Played] = field(default_factory=list)
    written: dict[str, _Written] = field(default_factory=dict)  # By the recorded value.
    # What replies to writes issued: by member and recorded value, the live value and the step.
    issued: dict[tuple[str, str], tuple[object, str]] = field(default_factory=dict)


def differences(
    played: dict[int, Played], explainer: Explainer, is_crowd: bool
) -> list[ReplyDifference]:
    """The differences in one iteration.

    With `is_crowd`, states are not compared, since its reads are bound to other records.
    """
    sessions: dict[int, _Session] = {}
    found = []
    for line, each in played.items():
        session = sessions.setdefault(each.entry.session, _Session())
        if failure := each.failure:
            is_certain = failure.kind != NOT_AS_MEANT
            found.append(
                ReplyDifference(line, f"expected {failure.expected}, got {failure.got}", is_certain)
            )
            continue
        found += _stale_fields(each, session.played, explainer)
        session.played.append(each)
        _note_written(each, session, explainer)
        if each.has_recorded_body and each.reply.body and each.recorded.status < 300:
            found += (ReplyDifference(line, *pair) for pair in _by_content(each, session, is_crowd))
    return found


def _stale_fields(
    played: Played, earlier: list[Played], explainer: Explainer
) -> Iterator[ReplyDifference]:
    """Fields that echoed an earlier reply's value in the capture, and did not in the replay.

    The reply may not show this: an app may silently ignore a form's row that has a wrong id.
    """
    for decision in () if played.entry.shape.reads else played.entry.decisions:
        node, action = decision.node, action_of(decision)
        if decision.by_policy or is_aside(decision) or not any(map(str.isdigit, node.text)):
            continue
        if action not in (KEPT, REPLACED, LINKED, GUESSED) or not (sent := played.sent(decision)):
            continue
        is_id = decision.field.role is Role.ID or action in (LINKED, GUESSED)
        found = list(earlier_values(node, earlier, only_namesakes=True))
        if found and all(sent not in each.live for each in found):
            if found[0].has_changed and (is_id or not found[0].in_list):
                address, step = explainer.address(decision), found[0].source.step
                what = f"{address} is not what {step} gave under that name"
                yield ReplyDifference(played.entry.line, what, False, node.address)


def _note_written(played: Played, session: _Session, explainer: Explainer) -> None:
    """Remember the texts that a write sent in place of the recorded ones."""
    for decision in () if played.entry.shape.reads else played.entry.decisions:
        text, action, sent = decision.node.text, action_of(decision), played.sent(decision)
        is_content = not (is_aside(decision) or decision.field.role in (Role.TIME, Role.PASSWORD))
        # A rule that keeps a value must not end the check that it is meant to satisfy.
        is_decided = action == GENERATED or (action == KEPT and decision.by_policy)
        if (
            (is_decided or action == REPLACED)
            and is_content
            and sent
            and len(text) >= _SHORTEST_TRACKED
        ):
            if len(session.written) < _MAX_REMEMBERED and "\n" not in text:
                origin = f"{explainer.address(decision)} of {played.step}"
                session.written.setdefault(text, _Written(sent, origin, is_decided))


def _by_content(played: Played, session: _Session, is_crowd: bool) -> Iterator[tuple[str, bool]]:
    """What differs in the bodies, each with whether it is certain."""
    recorded, live = _members(played.recorded), _members(played.reply)
    if recorded:
        yield from _of_members(recorded, live, played, session, is_crowd)
        yield from _numbers_not_taken(recorded, live, played)
    elif "html" in played.recorded.media_type() and "html" in played.reply.media_type():
        yield from _of_pages(played)
    if session.written:
        before, now = (_folded(_plain_text(each)) for each in (played.recorded, played.reply))
        for text, written in session.written.items():
            if _folded(text) in before and _folded(written.sent) not in now:
                yield f"the reply lacks what was sent in {written.origin}", False


def _of_members(
    recorded: dict[MemberPath, object],
    live: dict[MemberPath, object],
    played: Played,
    session: _Session,
    is_crowd: bool,
) -> Iterator[tuple[str, bool]]:
    for name in ("error", "errors"):
        if _holds(live, name) and not _holds(recorded, name):
            yield f"the reply has a member {name}, and the recorded one has none", True
    if {path[0] for path in recorded}.isdisjoint(path[0] for path in live):
        # The members of a map are data, so only a write's reply has to keep some.
        is_named = all(is_safe_name(path[0]) for path in recorded)
        yield (
            "the reply has none of the recorded members",
            is_named and not played.entry.shape.reads,
        )
    for path in (path for path in recorded if path in live):
        old, new, text = recorded[path], live[path], as_text(recorded[path])
        name = ".".join(key if is_safe_name(key) else "*" for key in path)
        if written := session.written.get(text):
            if _folded(written.sent)[:20] not in _folded(as_text(new)):
                yield f"{name} is not what was sent in {written.origin}", written.must_return
        elif _ISSUED.fullmatch(text):
            value, step = session.issued.get((path[-1], text), (new, ""))
            if value != new:
                yield f"{name} is not what {step} answered, as it was in the capture", False
            elif not played.entry.shape.reads and len(session.issued) < _MAX_REMEMBERED:
                session.issued.setdefault((path[-1], text), (new, played.step))
        elif old != new and not is_crowd and _is_state(old, played) and _is_state(new, played):
            yield f"{name} has another state than the recorded one", False


def _numbers_not_taken(
    recorded: dict[MemberPath, object], live: dict[MemberPath, object], played: Played
) -> Iterator[tuple[str, bool]]:
    """Ids that a write sent, and that its reply has as null although the recorded one did not.

    An app may accept a write, and silently drop a reference that it does not know.
    """
    for decision in () if played.entry.shape.reads else played.entry.decisions:
        name, text, sent = decision.node.name, decision.node.text, played.sent(decision)
        if text.isdecimal() and is_safe_name(name) and not is_aside(decision):
            for path in (path for path in recorded if path[-1] == name and path in live):
                if as_text(recorded[path]) == text and sent and live[path] is None:
                    yield f"{name} was sent, and the reply has it empty", True


def _is_state(value: object, played: Played) -> bool:
    """A flag, or a word that the request did not send."""
    if not isinstance(value, str):
        return isinstance(value, bool)
    is_sent = any(value in (each.node.text, each.result) for each in played.entry.decisions)
    return _STATE.fullmatch(value) is not None and not is_sent


def _holds(members: dict[MemberPath, object], name: str) -> bool:
    return any(value for path, value in members.items() if path[0].lower() == name)


def _members(reply: Reply) -> dict[MemberPath, object]:
    """The values of a JSON object and of the objects in it. A list stands as its length."""
    found = leaves(reply.json_or_none(), _MAX_DEPTH)
    return {path: len(v) if isinstance(v, list | dict) else v for path, v in found if path}


def _of_pages(played: Played) -> Iterator[tuple[str, bool]]:
    writes = not played.entry.shape.reads
    if _error_marks(played.reply) - _error_marks(played.recorded):
        # A page that comes with its form again was refused. Any other may only carry a warning.
        is_refused = writes and _has_form(played.reply, played)
        yield "the page shows errors that the recorded one does not", is_refused
    if writes and _has_form(played.reply, played) and not _has_form(played.recorded, played):
        yield "the form came back, and in the capture it did not", True


def _error_marks(reply: Reply) -> set[str]:
    marked = reply.html().css(_ERROR_MARKUP)
    return {each.attributes.get("class") or "" for each in marked if each.text(strip=True)}


def _has_form(reply: Reply, played: Played) -> bool:
    """Whether a form has most of the controls that the request filled in."""
    nodes = (each.node for each in played.entry.decisions)
    sent = {node.name for node in nodes if node.address.startswith(("form.", "multipart."))}
    forms = reply.html().css("form") if len(sent) > 1 else []
    controls = ({each.attributes["name"] for each in form.css("[name]")} for form in forms)
    return any(2 * len(sent & names) > len(sent) for names in controls)


def _plain_text(reply: Reply) -> str:
    try:
        return repr(reply.json())
    except NotFound:
        return html.unescape(reply.text())


def _folded(text: str) -> str:
    """Only the letters and digits, since apps change the case and punctuation of their input."""
    return re.sub(r"[\W_]+", "", text).casefold()
