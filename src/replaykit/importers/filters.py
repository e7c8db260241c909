"""Which exchanges are worth replaying. Each one that is not is counted, with its reason."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np

from replaykit.bulk.columns import Coded, Ints, Mask, distinct
from replaykit.importers.hosts import Hosts, host_of
from replaykit.importers.own_calls import Caller, OwnCalls
from replaykit.protocols.registry import protocol_named
from replaykit.traffic.exchange import Exchange, Flag, header
from replaykit.traffic.rows import Rows
from replaykit.traffic.stats import ImportStats

_STATIC_PATH = re.compile(
    r"\.(?:css|m?js|map|png|jpe?g|gif|svg|webp|avif|ico|bmp|woff2?|ttf|otf|eot|mp[34]|webm|wasm"
    r"|webmanifest)\Z",
    re.IGNORECASE,
)
_STATIC_TYPE = re.compile(r"image/|font/|audio/|video/|text/css|\w+/(?:x-)?(?:javascript|font)")
_MAX_SCRIPT_BYTES = 24 << 20
_READS = ("GET", "HEAD")
_NEVER = (1 << 63) - 1
_MAX_SEGMENTS = 256  # Work on a path grows with the square of their number.


@dataclass(frozen=True)
class Selection:
    """Which requests of a capture to import. Times are microseconds since the Unix epoch."""

    keep_all: bool = False  # Static assets, cache hits and third parties too.
    since_us: int | None = None
    until_us: int | None = None
    hosts: Sequence[str] = ()  # These three hold glob patterns.
    include: Sequence[str] = ()
    exclude: Sequence[str] = ()


def _globs(patterns: Sequence[str], flags: int = 0) -> re.Pattern[str] | None:
    return re.compile("|".join(map(fnmatch.translate, patterns)), flags) if patterns else None


def _path_globs(patterns: Sequence[str]) -> re.Pattern[str] | None:
    """`/api` also stands for everything under it."""
    return _globs([*patterns, *(pattern.rstrip("/") + "/*" for pattern in patterns)])


class Selector:
    """Judges each exchange as it is read, and whole hosts once everything has been seen."""

    def __init__(self, selection: Selection, stats: ImportStats) -> None:
        self._selection, self._stats = selection, stats
        self._hosts = _globs(selection.hosts, re.IGNORECASE)
        self._include = _path_globs(selection.include)
        self._exclude = _path_globs(selection.exclude)
        self._is_narrowed = bool(self._hosts or self._include or self._exclude)
        self._since_us, self._until_us = selection.since_us or -_NEVER, selection.until_us or _NEVER
        self._seen = 0
        self._seen_hosts, self._own_calls, self._has_http = Hosts(), OwnCalls(), False
        self._lookups: set[str] = set()
        self._outside_us: tuple[int, int] | None = None  # The span of what the time range excludes.
        self.scripts: dict[bytes, str] = {}  # With their paths. They show the app's own words.
        self._script_room = _MAX_SCRIPT_BYTES
        self.has_replies = False

    def select(self, exchanges: Iterable[Exchange]) -> Iterator[Exchange]:
        for exchange in exchanges:
            self._seen += 1
            if not self._since_us <= exchange.start_us < self._until_us:
                self._leave_out_by_time([exchange.start_us])
            elif reason := self._reason(exchange):
                self._stats.left_out[reason] += 1
            else:
                if not exchange.flags & Flag.FROM_LOG:
                    self.has_replies = True
                    if not self._selection.keep_all:
                        self._note_host(exchange)
                yield exchange

    def select_logged(self, rows: Rows) -> Rows:
        """The same for a batch of a log. Requests that are alike are judged once."""
        self._seen += len(rows)
        kept = (rows.start_us >= self._since_us) & (rows.start_us < self._until_us)
        if not kept.all():
            self._leave_out_by_time(rows.start_us[~kept].tolist())
        if len(doubted := np.flatnonzero(kept & self._may_have_a_reason(rows))):
            some = rows[doubted]
            alike: list[Ints] = [
                c.compacted().codes for c in (some.origin, some.method, some.target)
            ]
            firsts, codes = distinct(*alike, some.flags)
            reasons = Coded.of(list(map(self._reason, some[firsts])))[codes]
            counts = zip(reasons.values, np.bincount(reasons.codes).tolist(), strict=True)
            self._stats.left_out.update({reason: count for reason, count in counts if reason})
            kept[doubted] = ~reasons.where(bool)
        return rows if kept.all() else rows[kept]

    def _may_have_a_reason(self, rows: Rows) -> Mask:
        if self._is_narrowed:
            return np.ones(len(rows), bool)
        targets = rows.target.values
        found = np.zeros(len(rows), bool)
        if max(map(len, targets), default=0) > _MAX_SEGMENTS:
            found |= rows.target.numbers(len) > _MAX_SEGMENTS
        if not self._selection.keep_all:
            found |= rows.flags & (Flag.STATIC | Flag.FROM_CACHE) != 0
            found |= np.array(["." in target for target in targets], bool)[rows.target.codes]
        return found

    def _reason(self, exchange: Exchange) -> str:
        """Why a request in the time range is left out; "" if it is not."""
        path, keep_all = exchange.target.partition("?")[0], self._selection.keep_all
        reason = self._unwanted(exchange, path) if self._is_narrowed else ""
        is_named_static = "." in path and _STATIC_PATH.search(path[-14:]) is not None
        if not reason and is_named_static:
            self._note_script(exchange, path)
        if not (reason or keep_all):
            if _is_static(exchange, is_named_static):
                reason = "static_asset"
            elif exchange.flags & Flag.FROM_CACHE:
                reason = "cache_hit"
        if len(path) > _MAX_SEGMENTS and path.count("/") > _MAX_SEGMENTS:
            reason = "path_too_deep"
        return reason

    def _leave_out_by_time(self, starts_us: list[int]) -> None:
        self._stats.left_out["outside_time_range"] += len(starts_us)
        starts_us += self._outside_us or ()
        self._outside_us = min(starts_us), max(starts_us)

    def finish(self) -> None:
        """If the time range kept nothing, say what it missed."""
        if self._outside_us and self._stats.left_out["outside_time_range"] == self._seen:
            first, last = (datetime.fromtimestamp(us // 1_000_000, UTC) for us in self._outside_us)
            self._stats.warn(
                f"The capture runs from {first:%Y-%m-%dT%H:%M:%SZ} to {last:%Y-%m-%dT%H:%M:%SZ}."
            )

    def _unwanted(self, exchange: Exchange, path: str) -> str:
        if self._hosts and not exchange.origin:
            self._stats.warn("--host cannot match lines that log no host. Use --path instead.")
        if self._hosts and not (
            self._hosts.match(host_of(exchange.origin))
            or self._hosts.match(exchange.origin.partition("//")[2])
        ):
            return "other_host"
        if path and self._include and not self._include.match(path):
            return "path_filter"
        return "path_filter" if self._exclude and self._exclude.match(path) else ""

    def _note_script(self, exchange: Exchange, path: str) -> None:
        body, media_type = exchange.reply_body, header(exchange.reply_headers, "content-type")
        if exchange.method in _READS and "javascript" in media_type.lower():
            if body not in self.scripts and len(body) <= self._script_room:
                self.scripts[body] = path
                self._script_room -= len(body)

    def _note_host(self, exchange: Exchange) -> None:
        if exchange.protocol == "http":
            self._has_http = True
            self._seen_hosts.see(exchange)
            self._own_calls.see(exchange)
        elif pattern := protocol_named(exchange.protocol).lookup_origins:
            if re.fullmatch(pattern, exchange.origin):
                self._lookups.add(exchange.origin)

    def unwanted_origins(self) -> dict[str, str]:
        """The origins to leave out, with the reason. Call it after `select` has finished."""
        if self._selection.keep_all or self._hosts or not self._has_http:
            return {}
        third_parties = dict.fromkeys(self._seen_hosts.third_parties(self._stats), "third_party")
        return dict.fromkeys(self._lookups, "name_lookup") | third_parties

    def own_callers(self) -> set[Caller]:
        """The clients that are the server itself. Call it after `select` has finished."""
        return set() if self._selection.keep_all else self._own_calls.callers()


def _is_static(exchange: Exchange, by_name: bool) -> bool:
    if exchange.method not in _READS:
        return False
    media_type = header(exchange.reply_headers, "content-type").lower()
    if media_type.startswith("application/json"):  # An API may be about files: /files/a.png
        return bool(exchange.flags & Flag.STATIC)
    return by_name or bool(exchange.flags & Flag.STATIC or _STATIC_TYPE.match(media_type))
