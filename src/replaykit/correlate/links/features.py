"""The features of a match between a request's value and a place in a reply.

Each is a function from a `Match` to a strength between 0 and 1. Its weights are at the end.
The heavy ones compare an app's nouns only with each other, so they hold whatever it calls its
things. Only `related_words` knows what some nouns mean, and it is light.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import NamedTuple

from replaykit.correlate.entities import may_refer_to, same_entity
from replaykit.correlate.links.candidates import Candidate
from replaykit.correlate.links.context import RequestContext
from replaykit.correlate.links.request_values import RequestValue, Strictness
from replaykit.correlate.replies import StoredReply
from replaykit.detect.names import Role, field_role, name_words
from replaykit.detect.words import WEB_WORDS
from replaykit.fields.reply_values import ReplyLocation

_CONTROLS = (ReplyLocation.INPUT, ReplyLocation.CHOICE)
# From 1 to 0, in the order in which `ReplyLocation` lists its members.
_STURDINESS = {
    location: 1 - index / (len(ReplyLocation) - 1) for index, location in enumerate(ReplyLocation)
}
# From this number up, every id counts as equally unlikely to match by chance.
_RARE_NUMBER = 50
_STEM = 4  # Letters that two forms of one noun must share: `firma` and `firmen`.


class Match(NamedTuple):
    """A value in a request, and one place in an earlier reply that holds the same text."""

    use: RequestValue
    received: StoredReply
    candidate: Candidate
    agreement: float = 0.0
    context: RequestContext | None = None  # None if the client has sent this number before.
    # Every match of the value, with this one. Only preferences look at them.
    rivals: Sequence[Match] = ()


# Evidence that the client took the value from this place.


def sessions_agree(match: Match) -> float:
    """Other sessions took this field's value from the same place."""
    return match.agreement


def unlikely_by_chance(match: Match) -> float:
    """The value is unusual. Every table has an id 1, but few things seen have the id 57."""
    text = match.use.text
    if match.use.strictness is Strictness.DISTINCTIVE:
        return 1
    size = int(text) if text.isdecimal() and len(text) < 10 else 10 ** min(len(text) - 1, 2)
    return min(1, math.log(max(size, 1), _RARE_NUMBER))


def same_name(match: Match) -> bool:
    """The request and the reply call it the same."""
    mine, theirs = match.use.name, match.candidate.name
    words = name_words(mine)
    return bool(words) and (words == name_words(theirs) or theirs.endswith(f"[{mine}]"))


def same_last_word(match: Match) -> bool:
    """The names end in the same word: `issue_number` is an issue's `number`, not its `id`."""
    last = name_words(match.use.name)[-1:]
    is_named = bool(last) and not match.candidate.is_segment
    return is_named and last == name_words(match.candidate.name)[-1:]


def same_control(match: Match) -> bool:
    """The request sends what a form's control of that name held."""
    return match.candidate.location in _CONTROLS and same_name(match)


def same_ending(match: Match) -> bool:
    """A name that is run together ends as an id's name does: `parentorderid` and `lastOrderId`."""
    theirs, mine = name_words(match.candidate.name), name_words(match.use.name)
    is_named = match.candidate.is_id and len(theirs) > 1 and not match.candidate.is_segment
    return is_named and len(mine) == 1 and mine[0].endswith("".join(theirs[-2:]))


def same_place(match: Match) -> bool:
    """The reply holds it as the id of the entity, control or variable that the request names."""
    use, candidate = match.use, match.candidate
    if same_entity(use.entity, candidate.entity) or not (use.entity or candidate.entity):
        if candidate.is_id or (use.is_id and candidate.location is ReplyLocation.FIELD):
            return True
    if same_ending(match):
        return True
    return same_control(match) or (use.is_id and cut_from_text(match) and same_name(match))


def same_context(match: Match) -> bool:
    """The request is for the link that holds it, or sends back the object that does."""
    candidate, context = match.candidate, match.context
    if not context or not same_name(match):
        return False
    if candidate.url:
        return context.follows(candidate.url)
    return isinstance(candidate.owner, dict) and context.sends_back(candidate.owner, candidate.name)


def fills_a_null(match: Match) -> bool:
    """A write's reply had this id, and null in the member that the request now sends it in.

    A new comment has `parent: null`, and the answer to it sends that comment's id as `parent`.
    """
    thing = match.candidate.owner
    is_empty = isinstance(thing, dict) and thing.get(match.use.name, "") is None
    return is_empty and from_a_write(match)


def both_ids(match: Match) -> bool:
    """The request takes an id here, and the reply gives one."""
    return match.use.is_id and match.candidate.is_id


def from_a_write(match: Match) -> bool:
    """A write answered with it, as the id of what it made or touched."""
    received, candidate = match.received, match.candidate
    is_its_own = received.status == 201 or not candidate.in_list
    return received.is_write and candidate.is_id and is_its_own


def created(match: Match) -> bool:
    """A 201 gave it as the id of the new thing, and not of something that the thing refers to."""
    entity, received = match.candidate.entity, match.received
    is_subject = not entity or same_entity(entity, received.route)
    return received.status == 201 and is_subject and from_a_write(match)


def related_words(match: Match) -> bool:
    """The entities differ, but may be one.

    `parent` may be anything, an `assignee` is a user, and `firma` shares its stem with `firmen`.
    """
    mine, theirs = match.use.entity, match.candidate.entity
    if not both_ids(match) or same_place(match):
        return False
    if not mine:
        return from_a_write(match)
    return may_refer_to(mine, theirs) or any(_share_a_stem(a, b) for a in mine for b in theirs)


def _share_a_stem(one: str, other: str) -> bool:
    size = max(_STEM, min(len(one), len(other)) - 2)
    return len(one) >= size and one[:size] == other[:size]


def offered_choice(match: Match) -> bool:
    """A read showed things of a related kind, for the client to choose from."""
    return not from_a_write(match) and related_words(match)


def other_route(match: Match) -> bool:
    """The request's path has it in another collection than the reply did. This counts against."""
    return match.use.is_segment and not (same_place(match) or related_words(match))


def repeats_request(match: Match) -> bool:
    """The reply only repeats an id that its own request sent. This counts against."""
    is_input = match.candidate.location is ReplyLocation.INPUT
    is_followed = match.candidate.url and same_context(match)
    return not (is_input or is_followed) and match.received.repeats(
        match.candidate.entity, match.use.text
    )


def is_a_switch(match: Match) -> bool:
    """It is the 1 of `preview=1`, which the links to every such thing have."""
    return match.candidate.is_common and match.use.text == "1"


def header_to_header(match: Match) -> bool:
    """A header sends back a header, as If-Match does ETag."""
    return match.use.in_header and match.candidate.location is ReplyLocation.HEADER


def whole_field(match: Match) -> bool:
    """It is all of a member or a control, and not some words in one."""
    candidate = match.candidate
    return candidate.location in (ReplyLocation.FIELD, *_CONTROLS) and not candidate.is_part


def cut_from_text(match: Match) -> bool:
    """Only a pattern finds it, in a script or in prose."""
    return match.candidate.location is ReplyLocation.TEXT


def names_new_thing(match: Match) -> bool:
    """A write answered with these ordinary words as the name or the address of what it made."""
    use, received, candidate = match.use, match.received, match.candidate
    if candidate.in_list or not received.is_write:
        return False
    words = name_words(use.text)
    is_unusual = len(words) > 1 and not WEB_WORDS.issuperset(words)
    if candidate.location is ReplyLocation.FIELD and not candidate.is_part:
        has_no_role = field_role(candidate.name) is Role.NONE
        return naming_field(match) or (has_no_role and use.is_segment and is_unusual)
    if candidate.location is not ReplyLocation.HEADER:
        return False
    is_last = candidate.extractor.url_segment == -1
    if candidate.is_part and use.text[-1].isdigit() and (is_last or len(use.text) > 3):
        return True  # As `issue7` and `T7` are.
    is_member = is_unusual and bool(use.name) and same_entity(use.entity, received.route)
    return is_last and (received.status == 201 or is_member)


# Preferences. Among places that are all believed, they choose the one that is likeliest to work on
# other data.


def stands_alone(match: Match) -> bool:
    """It can be extracted with no position in a list and no pattern.

    A token in a list counts too if its name picks it out.
    """
    is_token = match.use.rotates and match.use.strictness is Strictness.DISTINCTIVE
    is_alone = not match.candidate.in_list or (is_token and same_name(match))
    return is_alone and not cut_from_text(match)


def sturdy_location(match: Match) -> float:
    """A control or a member changes less with the page's layout than a link or an attribute."""
    return _STURDINESS[match.candidate.location]


def whole_value(match: Match) -> bool:
    """It is not a part of a URL or of another value."""
    return not match.candidate.is_part


def naming_field(match: Match) -> bool:
    """The reply has it as an id, a name or a path."""
    candidate = match.candidate
    return candidate.is_id or candidate.name == "path" or field_role(candidate.name) is Role.LABEL


def cookie_to_header(match: Match) -> bool:
    """A script copies a cookie into a header."""
    return match.use.in_header and match.candidate.location is ReplyLocation.COOKIE


def latest(match: Match) -> float:
    """1 for the latest reply that holds it, a half for the one before, then a third."""
    line = match.received.line
    return 1 / len({each.received.line for each in match.rivals if each.received.line >= line})


def first_issue(match: Match) -> float:
    """1 for the earliest reply that holds it, a half for the next, and 0 in a list.

    The earliest reply is where it was made. A list only shows what was there already.
    """
    line = match.received.line
    earlier = {each.received.line for each in match.rivals if each.received.line <= line}
    return 0 if match.candidate.in_list else 1 / len(earlier)


def has_twins(match: Match) -> bool:
    """The same object holds it as two ids, and a path could mean either.

    A tracker's first issue has both `id: 1` and `number: 1`.
    """
    own = match.candidate
    if not match.use.is_segment or not isinstance(own.owner, dict):
        return False
    members = (each.candidate for each in match.rivals if each.candidate.owner is own.owner)
    return (
        sum(each.entity == own.entity and each.is_id and not each.is_part for each in members) > 1
    )


def own_url(match: Match) -> bool:
    """Between such twins, it is the one in the record's own URL."""
    return match.candidate.is_part and has_twins(match)


def public_number(match: Match) -> bool:
    """Between such twins, it is the one not called `id`, which apps add to use in paths."""
    return name_words(match.candidate.name)[-1:] != ("id",) and has_twins(match)


# The weights. A match earns the one in its column, times the feature's strength.


class ValueClass(IntEnum):
    """The columns of the tables. What counts as evidence depends on what the value is like."""

    ID = 0  # Distinctive, and names one thing for good: a UUID, a long number.
    TOKEN = 1  # Distinctive, and only its latest issue is any good.
    NUMBER = 2  # A small id.
    VERSION = 3  # A small number that any write may change.
    SHORT = 4  # Any other short value: a price, a date.
    WORDS = 5  # A text that someone may have typed.
    NAME = 6  # Ordinary words, which may be the name of a thing just made.


Feature = Callable[[Match], float]

# fmt: off
EVIDENCE: dict[Feature, tuple[float, ...]] = {
    #                     ID TOKEN NUMBER VERSION SHORT WORDS NAME
    sessions_agree:     ( 20,    5,    45,      5,   50,   20,  20),
    unlikely_by_chance: (100,  100,    14,      0,    0,    0,   0),
    same_place:         (  2,    0,    50,      0,    0,    0,   0),
    same_context:       (  0,    0,    50,      0,    0,    0,   0),
    fills_a_null:       (  0,    0,    36,      0,    0,    0,   0),
    same_name:          (  2,    6,     0,     30,   80,   50,   0),
    same_last_word:     (  0,    0,     0,     50,    0,    0,   0),
    both_ids:           (  0,    0,    30,      0,    0,    0,   0),
    from_a_write:       (  0,    0,    10,      0,    0,    0,   0),
    created:            (  0,    0,     4,      0,    0,    0,   0),
    related_words:      (  0,    0,     5,      0,    0,    0,   0),
    offered_choice:     (  0,    0,    10,      0,    0,    0,   0),
    header_to_header:   (  0,    0,     0,     80,    0,    0,   0),
    whole_field:        (  0,    0,     0,      0,    0,   50,   0),
    names_new_thing:    (  0,    0,     0,      0,    0,    0,  80),
    other_route:        (  0,    0,    -5,      0,    0,    0,   0),
    cut_from_text:      (  0,    0,   -10,      0,    0,  -50,   0),
    is_a_switch:        (  0,    0,  -200,      0,    0,    0,   0),
    repeats_request:    (  0,    0,  -200,      0,    0,    0,   0),
}
PREFERENCE: dict[Feature, tuple[float, ...]] = {
    #                     ID TOKEN NUMBER VERSION SHORT WORDS NAME
    stands_alone:       ( 50,  100,     8,    100,    0,   60,   0),
    latest:             (  1,   60,     3,     60,   60,    3,   0),
    first_issue:        (  2,    0,     0,      0,    0,    0,  20),
    sturdy_location:    ( 45,    4,     2,      4,    4,    0,   4),
    whole_value:        (  2,    0,   0.5,      0,    0,    0,   0),
    from_a_write:       (  0,    0,     4,      0,    0,    0,   0),
    same_control:       (  0,    0,     4,      0,    0,    0,   0),
    same_last_word:     (  0,    0,     1,      0,    0,    0,   0),
    cookie_to_header:   (  0,   12,     0,      0,    0,    0,   0),
    naming_field:       (  0,    0,     0,      0,    0,    0,   1),
    own_url:            (  0,    0,    15,      0,    0,    0,   0),
    public_number:      (  0,    0,     5,      0,    0,    0,   0),
}
# fmt: on
