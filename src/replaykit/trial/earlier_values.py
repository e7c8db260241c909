"""Finds where a session's earlier replies held a value, and what the target has there instead."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Final, NamedTuple

from replaykit.compiler.apply.directed import places_of
from replaykit.correlate.entities import is_control_name, slug
from replaykit.correlate.links.extraction_rules import texts_at
from replaykit.detect.quoting import Unheard
from replaykit.fields.extractor import Extractor
from replaykit.fields.node import Node
from replaykit.fields.reply import Reply
from replaykit.fields.reply_values import reply_values
from replaykit.trial.iterations import Played

_REPLIES_SEARCHED: Final = 12


class EarlierValue(NamedTuple):
    source: Played
    how: Extractor
    is_namesake: bool  # The reply calls the value what the request does.
    in_list: bool
    live: list[str]  # What the target's reply holds there.
    has_changed: bool  # Whether the target holds other values there than the capture did.


def earlier_values(
    node: Node, earlier: Sequence[Played], only_namesakes: bool = False
) -> Iterator[EarlierValue]:
    """The places that held a node's value, in the latest reply first."""
    for source in earlier[: -_REPLIES_SEARCHED - 1 : -1]:
        if only_namesakes and node.name not in source.recorded.text():
            continue
        for how, name, in_list in _places(node, source):
            is_namesake = slug(name) == slug(node.name)
            if (is_namesake or not only_namesakes) and (live := _found(how, source.reply)):
                has_changed = live != _found(how, source.recorded)
                yield EarlierValue(source, how, is_namesake, in_list, live, has_changed)


def _places(node: Node, source: Played) -> Iterator[tuple[Extractor, str, bool]]:
    """The extractor, name and `in_list` of each place.

    If the capture lacks the reply's body, any live value of the same name may be the source.
    """
    for place in places_of(node.text, node.name, source.recorded, Unheard()):
        yield place.extractor, place.name, place.in_list
    if not source.has_recorded_body and is_control_name(node.name):
        for live in reply_values(source.reply):
            if slug(live.name) == slug(node.name):
                yield live.extractor, live.name, live.in_list


def _found(how: Extractor, reply: Reply) -> list[str]:
    return list(dict.fromkeys(texts_at(how, reply)))
