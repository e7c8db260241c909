"""Deny by default: the one place that says whether a value may stay."""

from __future__ import annotations

import re
from itertools import filterfalse

from replaykit.bulk.columns import picked
from replaykit.detect.constants import is_constant, is_grammar, is_symbol
from replaykit.detect.inner import STANDARD_HEADERS, kind_of
from replaykit.detect.names import Role, name_words, split_words
from replaykit.detect.people import is_full_name
from replaykit.detect.usual_ids import usual_ids
from replaykit.detect.values import VETOED, Kind
from replaykit.detect.words import (
    could_be_name,
    is_coined,
    is_english_name,
    is_technical,
    is_vocabulary,
)
from replaykit.fields.formats.expressions import operand_start
from replaykit.fields.formats.graphql_text import ENUM, is_persisted_query
from replaykit.fields.node import Form, Node
from replaykit.sanitize.decide import forms, keys
from replaykit.sanitize.decide.contents import (
    OWN_WORDS,
    PRIVATE_ROLES,
    Content,
    is_placeholder,
)
from replaykit.sanitize.decide.observations import ID_KINDS, Observations
from replaykit.sanitize.decide.survey import Field
from replaykit.sanitize.decide.vetoes import (
    field_vetoes,
    form_vetoes,
    holds_vetoed_cached,
)
from replaykit.sanitize.evidence import CROWD, Evidence

_NUMBERS = (Kind.INTEGER, Kind.DECIMAL)
_DATED_VERSION = re.compile(r"(?:19|20)\d\d-?\d\d-?\d\d(?:[-.][a-z]{1,12})?")
_ALPHANUMERIC = re.compile(r"[^\W_]")
_API_VERSION = re.compile(r"v\d\d?(?:\.\d)?")
_HOST = re.compile(r"(?:[a-z0-9-]+\.)+[a-z]{2,}(?::\d+)?")
_URIS = re.compile(r"(?:[\w./:#-]{1,200}+(?: |\Z))++")
_NAMED_BY_URIS = ("scope", "scopes", "type", "system", "schema", "schemas", "context")
_WHY_NOT = {
    Content.PRIVATE: "it is part of a private field",
    Content.PEOPLE: "the field points at people",
    Content.GUARDED: "an unknown field of a route for secrets",
    Content.TYPED: "somebody typed it",
    Content.NAMED: "somebody chose this name",
}
UNEXPLAINED = "no evidence that it is structural"


class KeepRules:
    """Ask it only after the observations are finalized."""

    def __init__(self, observed: Observations) -> None:
        self.observed = observed
        self._taint, self._app, self._segments = observed.taint, observed.app, observed.segments
        self.withheld: set[str] = set()  # Keys of records: data, however many people send them.

    def reason_to_keep(self, field: Field, node: Node) -> Evidence | None:
        """Why a leaf may stay as it is; None if it may not."""
        text = node.text
        if text in self.withheld and node.form is not Form.KEY:
            return None
        if text in field.verdicts:
            return field.verdicts[text]
        if node.form is Form.KEY:
            evidence = keys.key_evidence(
                field, text, self._taint, self._app, self.observed.route_words
            )
        elif operand_start(node):  # The operator must not vouch for it, so it is judged in pieces.
            evidence = None
        elif text in field.crowd:
            evidence = self._crowd_evidence(field, node)
        else:
            evidence = self._rare_evidence(field, node)
        if text in field.crowd or text in field.values:
            field.verdicts[text] = evidence
        return evidence

    def may_keep(self, field: Field, node: Node, texts: list[str]) -> set[str]:
        """Of a field's values, all that may have a reason to stay. The others are replaced.

        Where many people each send their own, only a value that is known from elsewhere can stay.
        """
        name = node.name.lower()
        is_the_protocols = name in ("operationname", "sha256hash") or name.endswith("version")
        if not field.is_open or field.content is Content.OPTIONS or is_the_protocols:
            return set(texts)
        others = picked(texts, usual_ids(texts).others)
        found = set(filter(str.isalpha, others))
        found.update(filterfalse(_ALPHANUMERIC.search, filterfalse(str.isalnum, others)))
        for known in (
            field.crowd,
            self.observed.shared_ids,
            self._app.build_ids,
            self.observed.route_words,
        ):
            found.update(filter(known.__contains__, texts) if known else ())
        return found

    def _crowd_evidence(self, field: Field, node: Node) -> Evidence | None:
        text, content, kind = node.text, field.content, kind_of(node.text)
        if field.is_birth_date:
            return None
        if content is Content.GUARDED and field.is_open:  # A common PIN or pet's name.
            return self._rare_evidence(field, node)
        if kind in (*_NUMBERS, Kind.BOOLEAN, Kind.EMPTY):
            return Evidence.CROWD
        if node.form is Form.SEGMENT:
            if self._segments.is_private(text, node.name):
                return None
            is_sensitive = text not in self.observed.route_words and self._taint.is_sensitive(text)
            return None if is_sensitive else Evidence.CROWD
        if content is Content.PEOPLE:
            return Evidence.CROWD if _is_nobody(field, text) else None
        if self._taint.holds_person(text):
            return None
        if field.name in forms.ADDRESSING and kind is Kind.WORDS and content is Content.UNKNOWN:
            is_a_word = is_vocabulary(text) and not is_english_name(text)
            if not (is_grammar(text) or is_a_word or text.isupper()):
                return None  # As in `with=jdoe`.
        if field.role is not Role.OPTION and (self._taint.is_sensitive(text) or is_full_name(text)):
            return None
        is_own = content in OWN_WORDS and not is_technical(text)
        return Evidence.SHARED_TEXT if is_own else Evidence.CROWD

    def _rare_evidence(self, field: Field, node: Node) -> Evidence | None:
        text, kind = node.text, kind_of(node.text)
        if kind in (Kind.EMPTY, Kind.BOOLEAN) or not any(map(str.isalnum, text)):
            return Evidence.NO_CONTENT
        if node.form is Form.BINARY or field.is_birth_date or field_vetoes(field, node, kind):
            return None
        if kind in ID_KINDS and field.role in (Role.ID, Role.USERNAME, Role.NONE):
            if text in self.observed.shared_ids and field.content is not Content.GUARDED:
                return None if self._taint.holds_person(text) else Evidence.SAME_ID
            if text in self.observed.private_ids and field.role is not Role.NONE:
                return None
        is_among_few = len(field.people) < CROWD
        if kind in _NUMBERS:
            if self._may_be_a_code(field, text):
                return None
            is_a_setting = field.content is Content.OPTIONS and not field.is_open
            return (
                forms.number_evidence(field, text, kind) if is_among_few or is_a_setting else None
            )
        if is_persisted_query(node) or (
            _is_the_protocols(node) and not self._taint.holds_person(text)
        ):
            return Evidence.GRAMMAR
        if text in self._app.build_ids and not self._taint.covers(text):
            return Evidence.APP_WORD
        if node.address in STANDARD_HEADERS or form_vetoes(text, kind):
            return None
        if node.form is Form.SEGMENT and kind is not Kind.VERSION:
            return self._segment_evidence(field, node)
        if node.form is Form.SEGMENT and _API_VERSION.fullmatch(text) and is_among_few:
            return Evidence.GRAMMAR  # Whatever word stands before it: /client/v3.
        if field.content in (Content.PEOPLE, Content.PRIVATE):
            return Evidence.CONSTANT if _is_nobody(field, text) else None
        if kind is Kind.VERSION:
            return Evidence.GRAMMAR if is_among_few or not field.is_open else None
        if is_among_few or (not field.is_open and field.content is Content.OPTIONS):
            evidence = forms.word_evidence(field, text, self._app)
            if not evidence and field.content is Content.UNKNOWN and self._is_in_a_route(text):
                evidence = Evidence.APP_WORD
        else:
            evidence = self._evidence_among_many(field, text)
        return None if evidence and self._is_tainted(field, text, evidence) else evidence

    def _may_be_a_code(self, field: Field, number: str) -> bool:
        """Three odd digits under an unknown name may be a card's code, in whatever language."""
        is_odd = len(number) == 3 and number.isdigit() and int(number) % 10 and int(number) % 32
        is_unknown = field.role is Role.NONE and field.address.startswith(("json.", "form."))
        return bool(is_odd) and is_unknown and number not in self.observed.small_ids

    def _is_in_a_route(self, text: str) -> bool:
        """A name that a path keeps has to stay in a body too."""
        return text in self.observed.route_words and not self._taint.touches(text)

    def _evidence_among_many(self, field: Field, text: str) -> Evidence | None:
        """Where most values are shared, a rare one needs more than its looks."""
        if field.content is Content.UNKNOWN and field.is_one_of_few(text):
            return Evidence.OPTION if forms.is_option(text) else None
        if field.content in OWN_WORDS or (field.is_open and field.content is not Content.OPTIONS):
            return None
        if is_grammar(text):
            return Evidence.GRAMMAR
        if field.content is Content.UNKNOWN and (is_coined(text) or forms.is_algorithm(text)):
            return Evidence.SYMBOL
        return Evidence.CONSTANT if is_constant(text) and not is_full_name(text) else None

    def _is_tainted(self, field: Field, text: str, evidence: Evidence) -> bool:
        if evidence is Evidence.GRAMMAR:
            return False
        if field.content is Content.OPTIONS:
            return self._taint.names_somebody(text) or (
                text in self.observed.secrets and not is_technical(text)
            )
        is_weak = evidence is not Evidence.CONSTANT and field.content not in OWN_WORDS
        return self._taint.covers(text) or (is_weak and self._taint.is_named(text))

    def _segment_evidence(self, field: Field, node: Node) -> Evidence | None:
        text = node.text
        # Where many people each send a word of their own, every word is someone's.
        if len(field.people) >= CROWD and text not in self.observed.route_words:
            is_setting = not field.is_open and is_technical(text) and text.isalpha()
            return Evidence.ROUTE_WORD if is_setting else None
        position = str(field.scope.count("/"))
        is_action = field.scope.startswith("POST ") and field.address == f"path.{position}"
        is_first = node.address.endswith("path.1")
        return self._segments.evidence(text, node.name or "*" * (not is_first), is_action)

    def is_identifying_uri(self, field: Field, node: Node) -> bool:
        """An OAuth scope or an event's type may be a URL, which names a thing and leads nowhere."""
        text = node.text
        if "://" not in text or "".join(name_words(node.name)[-1:]) not in _NAMED_BY_URIS:
            return False
        if field.content is Content.PRIVATE or not _URIS.fullmatch(text):
            return False
        words = re.split(r"[ /:#]+", text)
        return not (any(map(holds_vetoed_cached, words)) or self._taint.names_somebody(text))

    def reason_to_replace(self, field: Field, node: Node) -> str:
        kind = kind_of(node.text)
        if node.form is Form.KEY:
            return "a key that looks like data"
        if kind in VETOED:
            return f"looks like: {kind}"
        if field.content is Content.PRIVATE and field.role in PRIVATE_ROLES:
            return f"the field's name says: {field.role}"
        if node.text in self.withheld:
            return "it names a record"
        if field.is_birth_date:
            return "part of a birth date"
        if field.content in _WHY_NOT:
            return _WHY_NOT[field.content]
        if node.text in field.crowd:
            return "it is private elsewhere"
        return f"sent by fewer than {CROWD} people" if len(field.people) >= CROWD else UNEXPLAINED


def _is_nobody(field: Field, text: str) -> bool:
    """`owner=me`, `client=web`, or a program's marker such as `__DEFAULT__`.

    A program's word is somebody's if it is a name too (`mark`), or stands among people's names.
    """
    if _is_a_marker(field, text):
        return True
    if not _is_a_setting(text) or any(map(could_be_name, split_words(text))):
        return False
    others = (each for each in field.values if kind_of(each) is Kind.WORDS)
    return all(_is_a_setting(each) or _is_a_marker(field, each) for each in others)


def _is_a_marker(field: Field, text: str) -> bool:
    is_reserved = text.isupper() and text[:2] == text[-2:] == "__" and is_technical(text)
    return is_reserved or is_placeholder(text, field.name, field.role)


def _is_a_setting(text: str) -> bool:
    return is_symbol(text) and text[-1].isalpha() and is_technical(text)


def _is_the_protocols(node: Node) -> bool:
    """A GraphQL operation or enum, the host that a proxy names, or an API's dated version."""
    if node.name == "operationName" or node.address.endswith(ENUM):
        return node.text.isidentifier()
    if node.name.lower() in ("x-forwarded-host", "host") and node.address.startswith("header."):
        return _HOST.fullmatch(node.text) is not None
    return node.name.lower().endswith("version") and bool(_DATED_VERSION.fullmatch(node.text))
