"""The places where a session's earlier replies held a value, and what they hold on the target."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Final, NamedTuple

from replaykit.compiler.apply.directed import places_of
from replaykit.correlate.entities import is_control_name, slug
from replaykit.detect.quoting import Unheard
from replaykit.fields.extract import as_text, compile_search
from replaykit.fields.extractor import Extractor
from replaykit.fields.node import Node
from replaykit.fields.reply import NotFound, Reply
from replaykit.fields.reply_values import reply_values
from replaykit.trial.iterations import Played

_REPLIES_SEARCHED: Final = 12


class Offer(NamedTuple):
    source: Played
    how: Extractor
    is_namesake: bool  # The reply calls the value what the request does.
    in_list: bool
    live: list[str]
    has_changed: bool  # Whether the target holds other values there than the capture did.


def offers(node: Node, earlier: Sequence[Played], only_namesakes: bool = False) -> Iterator[Offer]:
    """The latest reply first."""
    for source in earlier[: -_REPLIES_SEARCHED - 1 : -1]:
        if only_namesakes and node.name not in source.recorded.text():
            continue
        for how, name, in_list in _places(node, source):
            is_namesake = slug(name) == slug(node.name)
            if (is_namesake or not only_namesakes) and (live := _found(how, source.reply)):
                has_changed = live != _found(how, source.recorded)
                yield Offer(source, how, is_namesake, in_list, live, has_changed)


def _places(node: Node, source: Played) -> Iterator[tuple[Extractor, str, bool]]:
    """Where the capture lacks the reply's body, a live value of the same name may be the source."""
    for place in places_of(node.text, node.name, source.recorded, Unheard()):
        yield place.extractor, place.name, place.in_list
    if not source.has_recorded_body and is_control_name(node.name):
        for live in reply_values(source.reply):
            if slug(live.name) == slug(node.name):
                yield live.extractor, live.name, live.in_list


def _found(how: Extractor, reply: Reply) -> list[str]:
    try:
        return list(dict.fromkeys(map(as_text, compile_search(how)(reply, None, None))))
    except (NotFound, ValueError):
        return []
