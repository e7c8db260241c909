"""What a reply to a poll says about the work, and which part of it shows that the work is done."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Final, NamedTuple

from replaykit.correlate.entities import is_safe_name
from replaykit.detect.names import Role, field_role
from replaykit.detect.people import points_at_people
from replaykit.detect.words import is_technical, is_vocabulary
from replaykit.fields.jsonpath import write_json_path
from replaykit.fields.reply import Reply
from replaykit.sanitize.decide.forms import is_option
from replaykit.traffic.exchange import Exchange

Path = tuple[str | int, ...]
PRESENT: Final = ("present",)  # Stands for any value that is data.
STATUS: Final[Path] = ()  # The path under which a state holds the reply's HTTP status.
_COMPLETE: Final = 100  # A progress of 100 per cent is the one number that can mark success.
# Words for unfinished work. A capture may end on one, but replay must not wait for it, since the
# target may go past it between two polls.
UNDER_WAY: Final = re.compile(r"(?i).*(?:ing|progress|queued|started|scheduled)")
_MAX_BODY: Final = 256 << 10
_MAX_DEPTH: Final = 4
_MAX_MEMBERS: Final = 200

# A reply's status and members. Words, flags and 100 stay, and other values are only PRESENT.
State = Mapping[Path, object]


class SuccessMarker(NamedTuple):
    """A member of a reply, with the value that shows that the work is done."""

    path: Path
    value: object

    def holds(self, state: State) -> bool:
        if self.value is PRESENT:
            return self.path in state
        found = state.get(self.path)
        return found == self.value and type(found) is type(self.value)

    def document(self) -> dict[str, object]:
        if self.path == STATUS:
            return {"status": self.value}
        path = write_json_path(self.path)
        return {"has": path} if self.value is PRESENT else {"json": {path: self.value}}


def document_of(exchange: Exchange) -> object:
    body = exchange.reply_body
    return Reply(exchange.status, (), body, {}).json_or_none() if len(body) <= _MAX_BODY else None


def state_of(exchange: Exchange) -> State:
    state: dict[Path, object] = {STATUS: exchange.status}
    for path, value in members(document_of(exchange)):
        is_word = isinstance(value, str) and 1 < len(value) < 30 and value.count(" ") < 2
        is_label = isinstance(value, bool) or value == _COMPLETE
        if is_word and not any(map(str.isdigit, str(value))):
            is_label = _is_a_state(str(path[-1]), str(value))
        state[path] = value if is_label else PRESENT
        if len(state) > _MAX_MEMBERS:
            break
    return state


def _is_a_state(name: str, word: str) -> bool:
    """Whether a word may be a state, such as `done`, and is not a name, a title or a message."""
    role = field_role(name)
    if role is Role.OPTION:
        return is_option(word)
    return is_technical(word) or (
        role is Role.NONE and not points_at_people(name) and is_vocabulary(word)
    )


def members(value: object, path: Path = ()) -> Iterator[tuple[Path, object]]:
    """Every member but nulls, containers included. Unlike `leaves`, it enters lists.

    Of a list it takes only the first item, since a batch of one job is a common reply.
    """
    if path and value is not None:
        yield path, value
    if len(path) < _MAX_DEPTH and isinstance(value, dict):
        for key, member in value.items():
            yield from members(member, (*path, key))
    elif len(path) < _MAX_DEPTH and isinstance(value, list) and value:
        yield from members(value[0], (*path, 0))


def outcome_of(earlier: Sequence[State], last: State) -> SuccessMarker | None:
    """What is true of the last reply and of no earlier one.

    If several things are, a member that changed to another word is preferred.
    """
    found = [
        outcome
        for outcome in map(SuccessMarker._make, last.items())
        if not any(map(outcome.holds, earlier))
        and all(isinstance(key, int) or is_safe_name(key) for key in outcome.path)
    ]

    def rank(outcome: SuccessMarker) -> tuple[bool, bool, bool, int]:
        has_moved = all(outcome.path in state for state in earlier)
        is_word = isinstance(outcome.value, str) or outcome.path == STATUS
        return outcome.value is PRESENT, not has_moved, not is_word, len(outcome.path)

    best = min(found, key=rank, default=None)
    return None if best and UNDER_WAY.fullmatch(str(best.value)) else best
