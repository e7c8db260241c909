"""Turns a candidate into a rule that finds the right value among other data too.

A candidate's extractor may find several values, such as every id of a list. The target's list will
have other items in another order, so a position is the last resort. In order of preference:

1. The form that holds the control, told by its other controls.
2. A *landmark*: a value that the session knows at replay too, such as the name that it generated.
   It stands in the same JSON item (`where`) or close by in the page (`near`).
3. The page's own label for the element: an id, a class, a route or a link's text.
4. A fixed word of the app in the same item, such as `"type": "default"`.
5. The position, which is reported as a guess.

Every rule is checked on the captured reply.
"""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

from replaykit.correlate.entities import is_control_name, is_safe_name, slug
from replaykit.correlate.links.candidates import Candidate
from replaykit.correlate.links.selectors import is_web_phrase, narrower
from replaykit.correlate.memory import Memory, comes_from, words_in
from replaykit.correlate.sources import ExtractionRule, GeneratedRef, InputRef
from replaykit.detect.names import Role, field_role
from replaykit.fields.extract import Extractor, as_text, compile_search, distance
from replaykit.fields.node import Placeholder, Value
from replaykit.fields.reply import NotFound, Reply
from replaykit.fields.reply_values import ReplyLocation

_MAX_CONTROLS = 20  # Of a form, tried as what tells it from other forms.
# Elements within this many levels of a common ancestor are in one row of a page.
_LEVELS_OF_AN_ITEM = 3
_CHARACTERS_OF_AN_ITEM = 200  # The same, for a value in plain text.
_search = lru_cache(maxsize=1024)(compile_search)


def _landmark_rank(landmark: Value) -> int:
    """Lower is better. A generated value is one session's alone, but many share a user name."""
    return 0 if comes_from(landmark, GeneratedRef) else 2 if comes_from(landmark, InputRef) else 1


def texts_at(
    how: Extractor, reply: Reply, where: dict[str, str] | None = None, near: str | None = None
) -> list[str]:
    """All that an extractor would find in a reply at replay."""
    try:
        return [as_text(value) for value in _search(how)(reply, where, near)]
    except (ValueError, NotFound):
        return []


class ExtractionRuleBuilder:
    """The ways to take one candidate out of the reply on `line`."""

    def __init__(self, candidate: Candidate, reply: Reply, line: int, memory: Memory) -> None:
        self._candidate, self._reply, self._line, self._memory = candidate, reply, line, memory
        self._gap = 0  # How far from the candidate the landmark that `_near` chose is.

    def best(self, secret: bool) -> tuple[ExtractionRule, str] | None:
        """The rule, with the reason if it is a guess. None if no rule finds the candidate."""
        candidate, how = self._candidate, self._candidate.extractor
        found = self._found(how)
        if candidate.text not in found or self._memory.gate.hides(how.describe()):
            return None
        is_named = is_safe_name(candidate.name) or (
            (how.html_input or how.url_param == candidate.name) and is_control_name(candidate.name)
        )
        is_named = is_named and not self._memory.gate.hides(candidate.name)
        rule = ExtractionRule(slug(candidate.name if is_named else "value"), how, secret=secret)
        several = len(set(found)) > 1
        if several and (in_form := self._in_its_form()):
            return replace(rule, extractor=in_form), ""
        is_listed = candidate.in_list and (bool(how.json) or not secret)
        marked = (self._by_sibling(rule) or self._near(rule)) if several or is_listed else None
        if several and not self._is_in_its_row(marked) and (known := self._identified(rule)):
            return known, ""
        if marked:
            return marked, ""
        if not several:
            is_lone_item = (
                candidate.is_id and isinstance(candidate.item, dict) and self._reply.status != 201
            )
            return rule, "it is the only item of a list" if is_lone_item else ""
        pick = -1 if found[-1] == candidate.text else found.index(candidate.text)
        if where := self._stable_sibling():
            return replace(rule, extractor=replace(how, pick=pick), where=where), ""
        by_position = replace(rule, extractor=replace(how, pick=pick or None))
        return by_position, "it is chosen by its position"

    def _found(
        self, how: Extractor, where: dict[str, str] | None = None, near: str | None = None
    ) -> list[str]:
        return texts_at(how, self._reply, where, near)

    def _in_its_form(self) -> Extractor | None:
        """An extractor for the control in its own form, since each form may have its own token."""
        how, form = self._candidate.extractor, self._candidate.owner
        if not how.html_input or form is None or form.tag != "input":
            return None
        while form is not None and form.tag != "form":
            form = form.parent
        names = (control.attributes["name"] or "" for control in form.css("[name]")) if form else ()
        own = f"[name={json.dumps(how.html_input)}]"
        names = (name for name in names if not self._memory.gate.hides(name))
        for name in list(filter(is_control_name, names))[:_MAX_CONTROLS]:
            selector = f"form:has([name={json.dumps(name)}]) {own}"
            scoped = replace(how, html_input=None, html=selector, attribute="value")
            if set(self._found(scoped)) == {self._candidate.text}:
                return scoped
        return None

    def _is_in_its_row(self, marked: ExtractionRule | None) -> bool:
        """Whether the landmark stands in the candidate's own item, and not just on its page."""
        return marked is not None and (not marked.near or self._gap <= _LEVELS_OF_AN_ITEM)

    def _identified(self, rule: ExtractionRule) -> ExtractionRule | None:
        """Pick a link or a form by the page's own label: an id, a class, a route or a text."""
        how, element, wanted = rule.extractor, self._candidate.owner, {self._candidate.text}
        if not how.html or element is None:
            return None
        url = how.attribute if self._candidate.location is ReplyLocation.LINK else None
        for selector in narrower(element, how.html, url, self._memory.is_data):
            if set(self._found(narrowed := replace(how, html=selector))) == wanted:
                return replace(rule, extractor=narrowed)
        text = element.text().strip() if url else ""
        # A link's text may be written down if its address says the same: "New ticket" and
        # /newticket.
        spells_it = "".join(words_in(text)) == self._candidate.text
        spells_it = spells_it and all(map(self._memory.gate.vouches_for, text.lower().split()))
        if (
            text
            and (spells_it or is_web_phrase(text))
            and set(self._found(how, near=text)) == wanted
        ):
            return replace(rule, near=text)
        return None

    def _siblings(self) -> Iterator[tuple[str, str]]:
        """The other members of the candidate's list item, and those of the objects in it."""
        candidate = self._candidate
        holders = [
            candidate.owner,
            *([] if candidate.item is candidate.owner else [candidate.item]),
        ]
        for holder in (each for each in holders if isinstance(each, dict)):
            for key, value in holder.items():
                members = value.items() if isinstance(value, dict) else [("", value)]
                for inner, member in members if self._may_quote(key) else ():
                    if type(member) in (str, int) and (not inner or self._may_quote(inner)):
                        if holder is not candidate.owner or inner or key != candidate.name:
                            yield f"{key}.{inner}" if inner else key, as_text(member)

    def _may_quote(self, name: str) -> bool:
        return is_safe_name(name) and not self._memory.gate.hides(name)

    def _selects(self, key: str, value: str) -> bool:
        """Whether `where: {key: value}` finds the candidate and nothing else."""
        return set(self._found(self._candidate.extractor, {key: value})) == {self._candidate.text}

    def _by_sibling(self, rule: ExtractionRule) -> ExtractionRule | None:
        """Pick the item by a member that holds a landmark."""
        marks = [
            (key, text, landmark)
            for key, text in self._siblings()
            if (landmark := self._memory.landmark(key, text, self._line))
        ]
        for key, text, landmark in sorted(marks, key=lambda mark: _landmark_rank(mark[2])):
            if self._selects(key, text):
                return replace(rule, where=((key, landmark),))
        return None

    def _stable_sibling(self) -> tuple[tuple[str, Value], ...]:
        """Pick the item by a member that holds a word of the app, such as `default`."""
        for key, text in self._siblings():
            is_label = field_role(key) in (Role.OPTION, Role.LABEL, Role.ID) and " " not in text
            gate = self._memory.gate
            is_choice = field_role(key) is Role.OPTION and text.isalpha() and not gate.hides(text)
            is_word = is_choice or (is_label and gate.vouches_for(text))
            if is_word and self._selects(key, text):
                return ((key, text),)
        return ()

    def _near(self, rule: ExtractionRule) -> ExtractionRule | None:
        """Pick the link or option that stands nearest to a landmark."""
        candidate, reply, how = self._candidate, self._reply, self._candidate.extractor
        if how.json or candidate.location in (
            ReplyLocation.HEADER,
            ReplyLocation.COOKIE,
            ReplyLocation.META,
        ):
            return None
        element = candidate.owner if how.html or how.html_input else None
        text = reply.text() + (reply.html().text() if element else "")
        marks = [
            (_landmark_rank(value), gap, age, landmark, value)
            for age, (landmark, value) in enumerate(self._landmarks())
            if len(landmark) > 2
            and landmark in text
            and (gap := distance(reply, candidate.text, element, landmark)) is not None
        ]
        for rank, gap, _, landmark, value in sorted(marks, key=lambda mark: mark[:3]):
            # Every page shows the user's name somewhere, so that counts only in the same row. A
            # generated name counts at any distance.
            is_beside = rank == 0 or gap <= (
                _LEVELS_OF_AN_ITEM if element else _CHARACTERS_OF_AN_ITEM
            )
            if is_beside and set(self._found(how, near=landmark)) == {candidate.text}:
                self._gap = gap
                return replace(rule, near=value)
        return None

    def _landmarks(self) -> Iterator[tuple[str, Value]]:
        yield from self._memory.recent()
        for text, link in self._memory.recent_links():
            if link.line < self._line and not link.extraction.secret and len(text) > 5:
                yield text, (Placeholder(link),)
