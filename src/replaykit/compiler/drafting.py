"""The third pass: rewrite each request, in time order."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from replaykit.compiler.capture import Capture
from replaykit.compiler.draft import Item
from replaykit.compiler.part_cache import PartCache
from replaykit.compiler.request import Request
from replaykit.compiler.rewriter import Rewriter
from replaykit.detect.inner import STANDARD_HEADERS
from replaykit.traffic.account import Account
from replaykit.traffic.exchange import Flag


def draft_requests(
    capture: Capture,
    people: Sequence[int],
    rewriter: Rewriter,
    label: Callable[[str], str],
    account: Account,
) -> Iterator[Request]:
    cache: PartCache[list[Item]] = PartCache()
    correlator = rewriter.correlator
    for line, session, is_last, exchange, dialect in capture:
        route, parts = dialect.split(exchange, capture.routes)
        correlator.begin(exchange, line, session, route.segments)
        rewriter.scope = route.label
        # A log has no replies to draw on, so a part means the same in every session.
        from_log = exchange.flags & Flag.FROM_LOG
        items: list[Item] = []
        for part in parts:
            key = part if part[0] in cache.SHARED else (route, part)
            lasting = from_log or (
                part[0] == "header" and f"header.{part[1].lower()}" in STANDARD_HEADERS
            )
            if not lasting or (made := cache.get(key)) is None:
                made = dialect.items(part, rewriter)
                if lasting:
                    cache.put(key, part, made)
            items += made
        draft = dialect.draft(exchange, route, items, rewriter.inline)
        if rewriter.notes or correlator.doubts:
            guesses = [
                f"the link in {label(address)} is a guess: {choice.doubt}"
                for address, choice in correlator.doubts
            ]
            account.caveats["link_guessed"] += len(guesses)
            draft.notes = list(dict.fromkeys(draft.notes + rewriter.notes + guesses))
            rewriter.notes = []
        depends = correlator.depends
        correlator.end(exchange if from_log else dialect.reply(exchange), is_last)
        yield Request(line, session, people[session], is_last, exchange, dialect, draft, depends)
