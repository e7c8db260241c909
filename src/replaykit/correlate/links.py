"""Choosing, among the places where a value was seen, the one that the client took it from."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from enum import Enum, auto
from typing import NamedTuple

from replaykit.correlate.entities import VERSION_WORDS, Entity, may_refer_to, same_entity
from replaykit.correlate.offers import Offer, Place, Search
from replaykit.correlate.recipes import recipe_for
from replaykit.correlate.replies import Received, ReplyIndex, ReplyStore, key_word
from replaykit.correlate.sources import Link
from replaykit.detect.names import Role, field_role, name_words
from replaykit.fields.node import Value

_SECRET_ROLES = (Role.CREDENTIAL, Role.CSRF, Role.NONCE, Role.PASSWORD, Role.SIGNATURE)
Rank = tuple[int, ...]


class Need(Enum):
    """How much it takes to believe that two equal values are one."""

    DISTINCTIVE = auto()  # Too unusual to be equal by chance.
    SMALL_ID = auto()  # Names have to agree.
    SAME_NAME = auto()  # A short value, which only a field of the same name explains.
    CHOSEN_NAME = auto()  # Ordinary words, which count only as the name of a thing just made.


class Use(NamedTuple):
    text: str
    name: str
    entity: Entity
    role: Role
    is_id: bool
    in_header: bool
    need: Need


class Choice(NamedTuple):
    link: Link
    doubt: str  # Why it is a guess; "" if it is none.


class Linker:
    def __init__(self, store: ReplyStore) -> None:
        self._store = store

    def link(self, use: Use, index: ReplyIndex, own: Mapping[str, Value]) -> Choice | None:
        word = key_word(use.text)
        exact = use.text if use.need is Need.DISTINCTIVE else None
        rank = _RANKS[use.need]
        ranked: list[tuple[Rank, Received, Offer]] = []
        for received in _likeliest_first(use, index.holding(word)):
            offers = Search(self._store.get(received), received.route, word, exact).offers()
            ranked += [
                (score, received, offer)
                for offer in offers
                if offer.text == use.text and (score := rank(use, received, offer))
            ]
            if any(score[0] >= _SURE for score, _, _ in ranked):
                break
        secret = use.role in _SECRET_ROLES
        for score, received, offer in sorted(ranked, key=lambda item: item[0], reverse=True):
            is_secret = secret or field_role(offer.name) in _SECRET_ROLES or "eyJ" in use.text
            if made := recipe_for(offer, self._store.get(received), own, is_secret):
                doubt = "the names differ" if score[0] == _GUESS else ""
                doubt = doubt or ("it is chosen by its position" if made[1] else "")
                return Choice(Link(received.line, made[0]), doubt)
        return None

    def inside(self, text: str, word: str, index: ReplyIndex) -> Iterator[str]:
        """Whole values of earlier replies that hold `word` and stand inside `text`."""
        for received in index.holding(word)[:4]:
            for offer in Search(self._store.get(received), received.route, word, None).offers():
                if offer.text in text and offer.text != text:
                    yield offer.text


_GUESS, _LIKELY, _SURE = 1, 2, 3


def _rotates(use: Use) -> bool:
    words = name_words(use.name)
    return use.role in _SECRET_ROLES or use.in_header or bool(VERSION_WORDS.intersection(words))


def _likeliest_first(use: Use, holders: list[Received]) -> list[Received]:
    if use.need is Need.CHOSEN_NAME:
        return [received for received in holders if received.is_write]
    if use.need is Need.DISTINCTIVE and not _rotates(use):
        return holders
    if use.need is Need.SMALL_ID and not _rotates(use):
        return sorted(holders, key=lambda received: (not received.is_write, -received.line))
    return holders[::-1]


def _same_name(use: Use, offer: Offer) -> bool:
    mine, theirs = name_words(use.name), name_words(offer.name)
    return bool(mine) and (mine == theirs or offer.name.endswith(f"[{use.name}]"))


def _rank_distinctive(use: Use, received: Received, offer: Offer) -> Rank:
    """A value that rotates comes from its latest issue, and an id from where it was made."""
    same_name = _same_name(use, offer)
    if _rotates(use):
        echoes_cookie = use.in_header and offer.place is Place.COOKIE
        sure = offer.place > Place.TEXT and (same_name or not offer.in_list)
        return _SURE if sure else _LIKELY, received.line, echoes_cookie, same_name, offer.place
    sure = offer.place >= Place.META and not offer.in_list
    order = received.line if offer.in_list else -received.line
    related = same_name or same_entity(use.entity, offer.entity)
    return _SURE if sure else _LIKELY, offer.place, related, not offer.is_part, order


def _rank_small_id(use: Use, received: Received, offer: Offer) -> Rank:
    if any(text == use.text and same_entity(e, offer.entity) for e, text in received.carried):
        if offer.place is not Place.INPUT and not _rotates(use):
            return ()  # The reply only repeats what its request said.
    same_name = _same_name(use, offer)
    if _rotates(use) and not use.is_id:
        return (_SURE, received.line, offer.place) if same_name and not offer.in_list else ()
    from_form = offer.place in (Place.INPUT, Place.CHOICE) and same_name
    named_alike = same_entity(use.entity, offer.entity) or not (use.entity or offer.entity)
    made_here = received.is_write and not offer.in_list and offer.is_id
    is_open = may_refer_to(use.entity, offer.entity)
    could_be_new = made_here and (is_open or len(use.text) > 2)
    could_be_listed = offer.is_id and is_open and bool(use.entity)
    if named_alike and (offer.is_id or (use.is_id and offer.place is Place.FIELD)):
        level = _SURE if made_here else _LIKELY
    elif from_form:
        level = _LIKELY
    elif use.is_id and (could_be_new or could_be_listed):
        level = _GUESS
    else:
        return ()
    return level, made_here, not offer.in_list, from_form, received.line, offer.place


def _rank_same_name(use: Use, received: Received, offer: Offer) -> Rank:
    return (_SURE, received.line, offer.place) if _same_name(use, offer) else ()


def _rank_chosen_name(use: Use, received: Received, offer: Offer) -> Rank:
    if offer.in_list:
        return ()
    if offer.place is Place.FIELD and not offer.is_part:
        names_it = offer.is_id or offer.name == "path" or field_role(offer.name) is Role.LABEL
        return (_SURE, -received.line, 1) if names_it else ()
    is_created = received.status == 201 and offer.extractor.url_segment == -1
    return (_SURE, -received.line, 0) if offer.place is Place.HEADER and is_created else ()


_RANKS: dict[Need, Callable[[Use, Received, Offer], Rank]] = {
    Need.DISTINCTIVE: _rank_distinctive,
    Need.SMALL_ID: _rank_small_id,
    Need.SAME_NAME: _rank_same_name,
    Need.CHOSEN_NAME: _rank_chosen_name,
}
