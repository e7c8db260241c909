"""From an offer to a recipe that survives other ids, orders and lengths, checked on the capture."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache

from replaykit.correlate.entities import is_safe_name, slug
from replaykit.correlate.offers import Offer, Place
from replaykit.correlate.sources import Recipe
from replaykit.detect.names import Role, field_role
from replaykit.detect.words import is_vocabulary
from replaykit.fields.extract import Extractor, as_text, compile_search, distance
from replaykit.fields.node import Value
from replaykit.fields.reply import NotFound, Reply

_MAX_LANDMARKS = 30
_search = lru_cache(maxsize=1024)(compile_search)


def _found(
    how: Extractor, reply: Reply, where: dict[str, str] | None = None, near: str | None = None
) -> list[str]:
    try:
        return [as_text(value) for value in _search(how)(reply, where, near)]
    except (ValueError, NotFound):
        return []


def recipe_for(
    offer: Offer, reply: Reply, own: Mapping[str, Value], secret: bool
) -> tuple[Recipe, bool] | None:
    """The recipe, and whether it goes by position. `own` is what the session made or was given."""
    how = offer.extractor
    found = _found(how, reply)
    if offer.text not in found:
        return None
    name = offer.name if is_safe_name(offer.name) else ""
    recipe = Recipe(slug(name or "value"), how, secret=secret)
    several = len(set(found)) > 1
    if (several or offer.in_list) and not secret:
        if marked := _by_sibling(recipe, offer, reply, own) or _by_landmark(
            recipe, offer, reply, own
        ):
            return marked, False
    if not several:
        return recipe, False
    index = found.index(offer.text)
    pick = -1 if found[-1] == offer.text else index
    if where := _stable_sibling(offer, reply):
        return replace(recipe, extractor=replace(how, pick=pick), where=where), False
    return replace(recipe, extractor=replace(how, pick=pick or None)), True


def _siblings(offer: Offer) -> list[tuple[str, str]]:
    owner = offer.owner if isinstance(offer.owner, dict) else {}
    return [
        (key, value)
        for key, value in owner.items()
        if isinstance(value, str) and value != offer.text and is_safe_name(key)
    ]


def _selects(offer: Offer, reply: Reply, key: str, value: str) -> bool:
    return set(_found(offer.extractor, reply, {key: value})) == {offer.text}


def _by_sibling(
    recipe: Recipe, offer: Offer, reply: Reply, own: Mapping[str, Value]
) -> Recipe | None:
    """The item whose name is the one that this session gave it."""
    for key, value in _siblings(offer):
        if value in own and _selects(offer, reply, key, value):
            return replace(recipe, where=((key, own[value]),))
    return None


def _stable_sibling(offer: Offer, reply: Reply) -> tuple[tuple[str, Value], ...]:
    """The item that the app calls `default` or `backlog`."""
    for key, value in _siblings(offer):
        is_label = field_role(key) in (Role.OPTION, Role.LABEL, Role.ID) and " " not in value
        if is_label and is_vocabulary(value) and _selects(offer, reply, key, value):
            return ((key, value),)
    return ()


def _by_landmark(
    recipe: Recipe, offer: Offer, reply: Reply, own: Mapping[str, Value]
) -> Recipe | None:
    """The link or option that stands nearest to a name that this session made."""
    if offer.extractor.json or offer.place in (Place.HEADER, Place.COOKIE, Place.META):
        return None
    element = offer.owner if offer.extractor.html or offer.extractor.html_input else None
    text = reply.text()
    gaps = [
        (gap, landmark)
        for landmark in list(own)[-_MAX_LANDMARKS:]
        if len(landmark) > 2
        and (landmark in text or (element and landmark in reply.html().text()))
        and (gap := distance(reply, offer.text, element, landmark)) is not None
    ]
    for _, landmark in sorted(gaps):
        if _found(offer.extractor, reply, near=landmark)[:1] == [offer.text]:
            return replace(recipe, near=own[landmark])
    return None
