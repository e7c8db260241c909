"""Which hosts of one client's capture belong to its journey.

A browser also talks to analytics, advertising and widgets. Those are left out. A host of another
site stays if the journey passes through it: a login provider, or the place that takes an upload.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from functools import lru_cache
from typing import Final

from replaykit.detect.inner import is_random
from replaykit.detect.values import is_ip
from replaykit.importers.request_parts import split_url
from replaykit.traffic.exchange import Exchange, header, to_bytes, to_text
from replaykit.traffic.stats import ImportStats

_MAX_ORIGINS: Final = 10_000
_MAX_TOKENS: Final = 20_000
_MAX_SEARCHED: Final = 64 << 10
_HOSTS_NAMED: Final = 10
_SECOND_LEVELS: Final = frozenset("ac co com edu gov net org".split())
_FORM_ACTION: Final = re.compile(rb"""(?i)<form\b[^>]{0,400}\baction=["'](http[^"']+)""")
_ORIGIN: Final = re.compile(rb"https?:\\?/\\?/[\w.:-]+")
_TOKEN: Final = re.compile(rb"[\w-]{16,}")


def host_of(origin: str) -> str:
    """The host name or address of an origin, without its port."""
    authority = origin.partition("//")[2]
    return authority[1:].partition("]")[0] if authority[:1] == "[" else authority.partition(":")[0]


@lru_cache(maxsize=4096)
def site_of(origin: str) -> str:
    """What the hosts of one organisation share: shop.example.co.uk is in example.co.uk."""
    host = host_of(origin)
    if "." not in host or is_ip(host):
        return "an internal host"
    labels = host.split(".")
    return ".".join(labels[-3 if labels[-2] in _SECOND_LEVELS and len(labels[-1]) == 2 else -2 :])


def _origin_in(url: str) -> str:
    return (split_url(url) or ("", ""))[0] if url.startswith("http") else ""


class Hosts:
    def __init__(self) -> None:
        self._requests: Counter[str] = Counter()
        self._first_us: dict[str, int] = {}
        self._clients: set[str] = set()
        self._signed_in: set[str] = set()  # The sites that were sent an Authorization header.
        self._first_page: tuple[int, str] | None = None
        # For each origin: where it sent the browser, and which origins its JSON or headers named.
        self._sends_to: defaultdict[str, set[str]] = defaultdict(set)
        self._names: defaultdict[str, set[str]] = defaultdict(set)
        self._takes_uploads: set[str] = set()
        self._issuers: dict[bytes, str] = {}  # The origin whose reply first held each token.
        # For each origin: the origins that were sent one of its tokens, and those that were sent
        # one as a credential.
        self._supplies: defaultdict[str, set[str]] = defaultdict(set)
        self._authorizes: defaultdict[str, set[str]] = defaultdict(set)

    @property
    def is_one_client(self) -> bool:
        """If not, the capture was made at a server, and every host is its own."""
        return len(self._clients) < 2

    def see(self, exchange: Exchange) -> None:
        if not self.is_one_client or len(self._requests) > _MAX_ORIGINS:
            return
        origin = exchange.origin
        self._clients.add(exchange.client)
        self._requests[origin] += 1
        self._first_us[origin] = min(self._first_us.get(origin, 1 << 62), exchange.start_us)
        if header(exchange.headers, "authorization"):
            self._signed_in.add(site_of(origin))
        is_form_data = header(exchange.headers, "content-type").lower().startswith("multipart/")
        if exchange.method in ("PUT", "PATCH") or is_form_data:
            self._takes_uploads.add(origin)
        self._follow_urls(exchange)
        if len(self._requests) > 1:
            self._follow_tokens(exchange)

    def _follow_urls(self, exchange: Exchange) -> None:
        origin, body = exchange.origin, exchange.reply_body[:_MAX_SEARCHED]
        location = _origin_in(header(exchange.reply_headers, "location"))
        media_type = header(exchange.reply_headers, "content-type")
        if location:
            (self._sends_to if exchange.status >= 300 else self._names)[origin].add(location)
        if exchange.status == 200 and "html" in media_type:
            page = exchange.start_us, origin
            self._first_page = min(self._first_page or page, page)
            actions = (to_text(url) for url in _FORM_ACTION.findall(body))
            self._sends_to[origin].update(map(_origin_in, actions))
        elif b"http" in body and len(self._names[origin]) < _MAX_ORIGINS:
            urls = (to_text(url).replace("\\", "") for url in set(_ORIGIN.findall(body)))
            self._names[origin].update(map(_origin_in, urls))

    def _follow_tokens(self, exchange: Exchange) -> None:
        origin = exchange.origin
        sent = to_bytes(exchange.target) + b" " + exchange.body[:_MAX_SEARCHED]
        credentials = to_bytes(header(exchange.headers, "authorization"))
        for text, users in ((sent, self._supplies), (credentials, self._authorizes)):
            for token in _TOKEN.findall(text) if self._issuers else ():
                if issuer := self._issuers.get(token):
                    users[issuer].add(origin)
        if exchange.method == "POST" and len(self._issuers) < _MAX_TOKENS:
            for token in _TOKEN.findall(exchange.reply_body, 0, _MAX_SEARCHED):
                if token not in sent and is_random(token.decode()):
                    self._issuers.setdefault(token, origin)

    def _main_site(self) -> str:
        """The site of the first page, unless the app had sent the browser there to log in."""
        page_us, page = self._first_page or (0, self._requests.most_common(1)[0][0])
        senders = (
            origin
            for origin in self._sends_to[page]
            if self._first_us.get(origin, page_us) < page_us and page in self._sends_to[origin]
        )
        return site_of(min(senders, default=page))

    def third_parties(self, stats: ImportStats) -> list[str]:
        """The origins to leave out. They are named in a warning, and so are those that stay."""
        if not self._requests or not self.is_one_client:
            return []
        sites = {self._main_site(), *self._signed_in}
        own = {origin for origin in self._requests if site_of(origin) in sites}
        began_us, kept = min(self._first_us[origin] for origin in own), set(own)
        later = {origin for origin in self._requests if self._first_us[origin] >= began_us}
        while needed := {origin for origin in later - kept if self._is_needed(origin, kept)}:
            kept |= needed
        others = [origin for origin, _ in self._requests.most_common() if origin not in kept]
        if kept - own:
            stats.warn(
                f"The journey logs in or uploads at {_named(sorted(kept - own))}, so that is kept "
                "as a service. If staging has it at an address of its own, give it a --target."
            )
        if suppliers := [origin for origin in others if self._supplies[origin] & kept]:
            stats.warn(
                f"The journey sends the app a value from {_named(suppliers)}, which is left out, "
                "so a stand-in is sent. Staging has to accept that, or else add it with --host."
            )
        if others:
            stats.warn(f"Left out as third parties: {_named(others)}. --host picks the hosts.")
        return others

    def _is_needed(self, origin: str, kept: set[str]) -> bool:
        if self._sends_to[origin] & kept or self._authorizes[origin] & kept:
            return True
        return origin in self._takes_uploads and any(origin in self._names[own] for own in kept)


def _named(origins: list[str]) -> str:
    """List hosts for a warning. A label that looks random may be a token, and is masked."""
    hosts = dict.fromkeys(
        ".".join("*" if is_random(label) else label for label in host_of(origin).split("."))
        for origin in origins
    )
    more = len(hosts) - _HOSTS_NAMED
    return ", ".join([*hosts][:_HOSTS_NAMED]) + f" and {more:,} more" * (more > 0)
