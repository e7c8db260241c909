"""What the capture as a whole shows: what each field holds, who its people are, and its words."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterable

import numpy as np

from replaykit.bulk.columns import picked, selected
from replaykit.detect.constants import is_round
from replaykit.detect.inner import kind_of
from replaykit.detect.names import Role, resembles_an_option
from replaykit.detect.people import is_full_name, is_initial_and_surname
from replaykit.detect.usual_ids import usual_ids
from replaykit.detect.values import VETOED, Kind
from replaykit.detect.words import is_known_word, is_technical, tells_health_or_belief
from replaykit.fields.formats.delimited import file_stem, is_document
from replaykit.fields.node import Form, Node
from replaykit.protocols.registry import store_fields
from replaykit.sanitize.decide import forms, keys
from replaykit.sanitize.decide.app_words import AppWords
from replaykit.sanitize.decide.contents import (
    KEY_SUFFIX,
    OWN_WORDS,
    SECRET_ROLES,
    Content,
    is_placeholder,
    may_be_guarded,
)
from replaykit.sanitize.decide.key_suffixes import KeySuffixes
from replaykit.sanitize.decide.segments import Segments
from replaykit.sanitize.decide.survey import Field, Survey
from replaykit.sanitize.decide.taint import Taint
from replaykit.sanitize.decide.vetoes import (
    LONGEST_KEPT,
    field_vetoes,
    form_vetoes,
)
from replaykit.sanitize.evidence import CROWD
from replaykit.sanitize.standins.table import StandIns

ID_KINDS = (Kind.INTEGER, Kind.CODE)
_ID_ROLES = (Role.ID, Role.USERNAME)
_WORDY = (Kind.WORDS, Kind.CODE)
_MAX_REMEMBERED = 100_000
_WORDS_OF_A_PHRASE = 6  # A list of this many plain words is a text, or a wallet's recovery phrase.
_BIRTH_YEAR = re.compile(r"19\d\d|200\d|201[0-2]")
_DAY_OR_MONTH = re.compile(r"0?[1-9]|[12]\d|3[01]")


class Observations:
    """It is given each value of each request, and is then finalized. `KeepRules` reads it."""

    def __init__(self, survey: Survey, stand_ins: StandIns) -> None:
        self._survey, self._stand_ins = survey, stand_ins
        self.taint, self.app = Taint(), AppWords()
        self.segments = Segments(self.taint, self.app)
        self._suffixes = KeySuffixes()
        self.route_words: Collection[str] = ()
        self.secrets: set[str] = set()  # Passwords and keys that look like ordinary text.
        self.shared_ids: set[str] = set()  # Record ids that a crowd sends in some field.
        self.small_ids: set[str] = set()  # Record ids of up to three digits.
        self.private_ids: set[str] = set()  # Small ids that are rare in a field that a crowd uses.

    def observe(self, field: Field, node: Node) -> str | None:
        """Learn from one value of a request, and return the text whose senders are to be counted.

        A value that five people send may be kept. A vetoed one, such as an e-mail address, is never
        kept, so it is not counted and the result is None.
        """
        text = node.text
        if node.form is Form.BINARY:
            return None
        self._stand_ins.observe(text)
        is_new = field.sample(text)
        if node.form is Form.KEY and len(text) < 16 and text.isalpha():
            return text
        kind = kind_of(text)
        if kind is Kind.INTEGER and len(text) < 4:
            field.small_ids.add(text)
        elif kind is Kind.INTEGER and len(field.people) < CROWD and field.role is not Role.ID:
            if is_round(text):
                field.round_numbers.add(text)
        if node.form is not Form.KEY and field_vetoes(field, node, kind):
            self.taint.note(text, kind, field.role)
            is_secret = field.role in SECRET_ROLES and kind not in VETOED
            if is_secret and len(self.secrets) < _MAX_REMEMBERED:
                self.secrets.add(text[:LONGEST_KEPT])
            return None
        if kind is Kind.WORDS and node.parent.isdigit() and field.name.endswith(KEY_SUFFIX):
            self._suffixes.observe(field, text, node.parent)
        if kind is Kind.EMAIL:
            self.taint.note(text, kind, Role.PERSONAL)
        elif is_new and "." in text and is_document(text):
            self.taint.note_named(file_stem(text))
        elif is_new and field.content in OWN_WORDS and len(field.people) < CROWD:
            self.taint.note_named(text)
        elif kind in _WORDY and field.content is Content.PEOPLE and node.form is Form.TEXT:
            # `client: web` and `profile: compact` are replaced, but name nobody elsewhere.
            if not is_placeholder(text, node.name, field.role):
                self.taint.note_person(text, is_handle=not text.isalpha())
        return None if form_vetoes(text, kind) else text

    def observe_all(self, field: Field, node: Node, texts: list[str]) -> list[bool]:
        """Observe many values of one field, and say which to count. It overwrites `node.text`."""
        found: list[bool] = []
        for node.text in texts:
            if field.is_sampled and len(field.people) >= CROWD:
                break
            found.append(self.observe(field, node) is not None)
        rest = texts[len(found) :]
        # From here on, neither a longer number nor a random id shows anything new. A random id is
        # vetoed, holds no word, and is too long for a stand-in to equal it by chance.
        ids, is_public = usual_ids(rest), field.content is not Content.PRIVATE
        is_counted = ids.numbers & (ids.lengths > 3) & is_public
        self._stand_ins.observe_integers(selected(rest, is_counted))
        others = np.flatnonzero(~(is_counted | (ids.random & is_public)))
        for index, node.text in zip(others.tolist(), picked(rest, others), strict=True):
            is_counted[index] = self.observe(field, node) is not None
        return [*found, *is_counted.tolist()]

    def finalize(self) -> None:
        """Once every value is observed, work out what each field holds."""
        self._survey.finish()
        fields = self._survey.fields
        for field in fields:
            for key in sorted(field.values) if keys.is_spelled_by_code(field) else ():
                if not field.address.endswith("json.<key>") or len(field.values) > 2:
                    self.app.note_language(key)
        guarded = {each.scope for each in fields if _holds_a_secret(each)}
        self._suffixes.finalize(self.taint)
        for field in fields:
            self._correct_content(field, field.scope in guarded)
        _find_birth_dates(fields)
        for field in fields:
            for key in field.values if field.holds_keys else ():
                if keys.key_evidence(field, key, self.taint, self.app, self.route_words):
                    self.app.note_name(key)
        self._reserve_numbers()

    def _correct_content(self, field: Field, is_guarded: bool) -> None:
        """The values say what the field holds where its name does not, in whatever language."""
        if field.holds_keys:
            if keys.is_map_of_people(field, self.taint):
                field.content = Content.PEOPLE
            return
        if field.role is Role.OPTION and self._is_typed_into(field):
            field.content = Content.UNKNOWN
        if is_guarded and may_be_guarded(field.address, field.name, field.content):
            field.content = Content.GUARDED
        if field.content is not Content.UNKNOWN or "path." in field.address:
            return
        words = [text for text in field.values if kind_of(text) in _WORDY]
        people = sum(map(self._is_a_person, words))
        plain = sum(text.isalpha() and not (text.isupper() or is_technical(text)) for text in words)
        if people * 2 > len(words) and ">piece" not in field.address:
            field.content = Content.PEOPLE
        elif plain >= _WORDS_OF_A_PHRASE and len(field.people) < CROWD:
            field.content = Content.TYPED
        elif plain and field.role is Role.NONE and _has_a_foreign_options_name(field):
            if not self._is_typed_into(field):
                field.role, field.content = Role.OPTION, Content.OPTIONS

    def _is_typed_into(self, field: Field) -> bool:
        """A field that takes free text has no options, whatever it is called: a chat's `status`."""
        if field.content not in (Content.OPTIONS, Content.UNKNOWN) or field.crowd:
            return False  # What a crowd shares are options, and a rare phrase is judged alone.
        phrases = (text for text in field.values if forms.is_phrase(text))
        is_unoffered = any(not self.app.offers(field.name, text) for text in phrases)
        return is_unoffered or self.app.has_blank(field.name)

    def _is_a_person(self, text: str) -> bool:
        if self.taint.holds_person(text) or is_full_name(text):
            return True
        is_the_apps = self.app.wrote(text) or self.app.uses(text.rpartition(".")[2])
        return not is_the_apps and is_initial_and_surname(text)

    def _reserve_numbers(self) -> None:
        """A record id stays in all its fields or in none, and no stand-in equals one that stays."""
        small_ids = self.small_ids
        numbers: set[str] = set()
        for field in self._survey.fields:
            if field.holds_keys:
                continue
            if field.role in _ID_ROLES:
                self.shared_ids.update(text for text in field.crowd if kind_of(text) in ID_KINDS)
                small_ids |= field.small_ids
                if len(field.people) >= CROWD:
                    self.private_ids |= field.small_ids - field.crowd
            else:
                numbers |= _numbers_that_stay(field)
        for text in sorted(self.shared_ids | (small_ids - self.private_ids) | numbers):
            self._stand_ins.reserve(text)


def _holds_a_secret(field: Field) -> bool:
    """A password or a card shows what a route is for, whatever the route is called."""
    if not field.scope or field.holds_keys or field.address.startswith(store_fields()):
        return False
    return field.role is Role.PASSWORD or any(kind_of(text) is Kind.CARD for text in field.values)


def _has_a_foreign_options_name(field: Field) -> bool:
    name = field.name
    return resembles_an_option(name) and not (
        is_known_word(name, "en") or tells_health_or_belief(name)
    )


def _find_birth_dates(fields: Iterable[Field]) -> None:
    """Numbers that a birth date holds, or an old year beside exactly two small numbers."""
    groups: defaultdict[tuple[str, str], list[Field]] = defaultdict(list)
    for field in fields:
        if field.values and not field.holds_keys and "path." not in field.address:
            if field.role not in (Role.ID, Role.AMOUNT, Role.OPTION, *SECRET_ROLES):
                groups[field.scope, field.address.rpartition(".")[0]].append(field)
    for group in groups.values():
        years = [each for each in group if all(map(_BIRTH_YEAR.fullmatch, each.values))]
        small = [each for each in group if all(map(_DAY_OR_MONTH.fullmatch, each.values))]
        for field in (*years, *small):
            is_whole = len(years) == 1 and len(small) == 2
            is_named = field.content is Content.PRIVATE and (years or field.role is Role.TIME)
            field.is_birth_date = bool(is_whole or is_named)


def _numbers_that_stay(field: Field) -> set[str]:
    """The kept numbers that another number of the field might otherwise get as its stand-in.

    Amounts of one digit are left out: if most digits were reserved, a rare quantity such as 7 would
    have to become a number of two digits.
    """
    if len(field.people) < CROWD:
        return field.round_numbers
    contested = {len(text) for text in field.small_ids - field.crowd}
    if field.role is Role.AMOUNT:
        contested.discard(1)
    return {t for t in field.crowd if t.isdigit() and (len(t) > 3 or len(t) in contested)}
