"""Deny by default: the one place that says whether a value may stay."""

from __future__ import annotations

from collections.abc import Collection
from functools import lru_cache

from replaykit.detect.inner import STANDARD_HEADERS, kind_of
from replaykit.detect.names import Role, field_role, split_words
from replaykit.detect.values import VETOED, Kind, holds_vetoed
from replaykit.detect.words import is_name, is_vocabulary
from replaykit.fields.node import Form, Node, is_identifier
from replaykit.sanitize.evidence import CROWD, Evidence, is_plain, is_web_vocabulary, weak_evidence
from replaykit.sanitize.standins.table import StandIns
from replaykit.sanitize.survey import Field, Survey

_PRIVATE = frozenset({Role.PERSONAL, Role.SENSITIVE, Role.PASSWORD, Role.CREDENTIAL, Role.USERNAME})
_ID_KINDS = (Kind.INTEGER, Kind.CODE)
_MAX_TAINTED = 100_000
_MAX_COUNTED_LENGTH = 2000
_holds_vetoed = lru_cache(maxsize=8192)(holds_vetoed)


def _vetoing_role(field: Field, kind: Kind) -> bool:
    # `user: 17` and `account: 3` are record ids.
    return field.role in _PRIVATE and not (field.role is Role.USERNAME and kind is Kind.INTEGER)


def _vetoing_value(text: str, kind: Kind) -> bool:
    if kind is Kind.INTEGER:
        return False
    return kind in VETOED or len(text) > _MAX_COUNTED_LENGTH or _holds_vetoed(text)


class Judge:
    """Hears every value of the capture, then gives its verdicts."""

    def __init__(self, survey: Survey, stand_ins: StandIns, app_words: Collection[str]) -> None:
        self._survey, self._stand_ins, self._app_words = survey, stand_ins, app_words
        self._tainted: set[str] = set()  # Words seen in personal fields.
        self._shared_ids: set[str] = set()
        self._private_ids: set[str] = set()
        self.route_words: Collection[str] = ()

    def hear(self, field: Field, node: Node) -> str | None:
        """The text to count people for, or None if no crowd could save it."""
        text = node.text
        if node.form is Form.KEY:
            self._survey.note_key(field, text)
            if text.isidentifier() and len(text) < 16:
                return text
        if node.form is Form.BINARY:
            return None
        self._stand_ins.observe(text)
        kind = kind_of(text)
        if kind is Kind.INTEGER and len(text) < 4:
            field.small_ids.add(text)
        if node.form is not Form.KEY and _vetoing_role(field, kind):
            if kind is Kind.WORDS and len(self._tainted) < _MAX_TAINTED:
                self._tainted.add(text.casefold())
            return None
        return None if _vetoing_value(text, kind) else text

    def settle(self) -> None:
        """A record id stays in all its fields or in none."""
        self._survey.finish()
        id_fields = [f for f in self._survey.fields if f.role in (Role.ID, Role.USERNAME)]
        for field in id_fields:
            self._shared_ids.update(text for text in field.crowd if kind_of(text) in _ID_KINDS)
            if len(field.people) >= CROWD:
                self._private_ids |= field.small_ids - field.crowd
        small = {text for field in id_fields for text in field.small_ids}
        for text in sorted(self._shared_ids | (small - self._private_ids)):
            self._stand_ins.reserve(text)

    def evidence(self, field: Field, node: Node) -> Evidence | None:
        """Why a leaf may stay as it is; None if it may not."""
        text = node.text
        if node.form is Form.KEY:
            return self._key_evidence(field, text)
        if text in field.crowd:
            return Evidence.CROWD
        kind = kind_of(text)
        if kind in (Kind.EMPTY, Kind.BOOLEAN) or not any(map(str.isalnum, text)):
            return Evidence.NO_CONTENT
        if node.form is Form.BINARY or _vetoing_role(field, kind):
            return None
        if kind is Kind.DATE and node.name.lower().endswith("version"):
            return Evidence.GRAMMAR  # Some APIs name their versions by date.
        if kind in _ID_KINDS and field.role in (Role.ID, Role.USERNAME, Role.NONE):
            if text in self._shared_ids:
                return Evidence.SAME_ID
            if text in self._private_ids and field.role is not Role.NONE:
                return None
        if node.form is Form.SEGMENT and text in self.route_words and not self._is_tainted(text):
            return Evidence.ROUTE_WORD
        if len(field.people) >= CROWD or node.address in STANDARD_HEADERS:
            return None
        if _vetoing_value(text, kind) or self._is_tainted(text):
            return None
        if text in self._app_words and not is_name(text):
            return Evidence.APP_WORD
        return weak_evidence(text, kind, field.role)

    def why_not(self, field: Field, node: Node) -> str:
        kind = kind_of(node.text)
        if node.form is Form.KEY:
            return "a key that looks like data"
        if kind in VETOED:
            return f"looks like: {kind}"
        if _vetoing_role(field, kind):
            return f"the field's name says: {field.role}"
        if len(field.people) >= CROWD:
            return f"sent by fewer than {CROWD} people"
        return "no evidence that it is structural"

    def is_route_word(self, word: str) -> bool:
        return is_plain(word) or (word in self._app_words and not is_name(word))

    def _is_tainted(self, text: str) -> bool:
        return text.casefold() in self._tainted and not is_web_vocabulary(text)

    def _key_evidence(self, field: Field, key: str) -> Evidence | None:
        if field.role is Role.SENSITIVE and _is_data_in_sensitive_field(key):
            return None
        if key in field.crowd:
            return Evidence.CROWD
        if not any(map(str.isalnum, key)) or (key.isdigit() and len(key) < 3):
            return Evidence.NO_CONTENT
        if _vetoing_value(key, kind_of(key)):
            return None
        if self._is_tainted(key):
            return None
        if is_vocabulary(key):
            return Evidence.WORD
        if key in self._app_words and not is_name(key):
            return Evidence.APP_WORD
        return Evidence.IDENTIFIER if is_identifier(key) and _names_a_field(field, key) else None


@lru_cache(maxsize=4096)
def _is_data_in_sensitive_field(key: str) -> bool:
    """As in `"conditions": {"asthma": true}`."""
    return not is_web_vocabulary(key) and field_role(key) is Role.NONE


def _looks_programmed(key: str) -> bool:
    words = list(split_words(key))
    if not key.isascii():
        return field_role(key) is not Role.NONE
    if any(is_name(word) and len(word) > 3 for word in words):
        return False
    if len(words) > 1:
        return any(is_vocabulary(word) and not word.isdigit() for word in words)
    return len(key) <= 4 or field_role(key) is not Role.NONE


def _names_a_field(field: Field, key: str) -> bool:
    """An unknown word is a field's name among other names, and data among other unknown words."""
    if _looks_programmed(key):
        return True
    if not key.isascii() or (
        key.istitle() and (is_name(key) or not any(map(str.istitle, field.keys - {key})))
    ):
        return False
    known = sum(is_vocabulary(other) or _looks_programmed(other) for other in field.keys)
    if len(field.people) >= CROWD:
        return known * 4 >= len(field.keys) * 3
    return known * 2 >= len(field.keys)
