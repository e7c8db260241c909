"""The words that the target itself serves. Such a word is a constant of the app, and no one's data.

Captured values are compared with them here, so none is sent to find out. A target may be a copy
of production, and any page may show people's data. So only what a programmer wrote counts: the
scripts that every visitor gets, the markup of pages, an API's schema, and its error replies.
"""

from __future__ import annotations

import asyncio
import contextlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Final
from urllib.parse import quote, urljoin, urlsplit

from replaykit.compiler.apply.journal import ValueDecision
from replaykit.detect.inner import kind_of
from replaykit.detect.names import Role, split_words
from replaykit.detect.values import VETOED, Kind, holds_vetoed
from replaykit.detect.words import is_name, tells_health_or_belief
from replaykit.fields.reply import NotFound, Reply
from replaykit.replay.clock import run_loop
from replaykit.replay.http.headers import literal
from replaykit.replay.http_versions import settle_versions
from replaykit.replay.plan import Plan
from replaykit.replay.setup.sender import Sender
from replaykit.replay.setup.state import SetupFailed
from replaykit.sanitize.decide.contents import Content
from replaykit.sanitize.decide.observations import Observations
from replaykit.traffic.exchange import Headers, header
from replaykit.trial.iterations import Played
from replaykit.workload.model import Step, Workload
from replaykit.workload.steps.http import HttpAction, HttpExpect

MAX_READS: Final = 40
_MAX_CHARACTERS: Final = 64 << 20  # Of all the texts that are kept.
_LONGEST: Final = 100
_PUBLIC_ROLES: Final = (Role.NONE, Role.ID, Role.OPTION, Role.LABEL)
_BUILD_IDS: Final = (Kind.TOKEN, Kind.UUID)  # Such as the hash of a persisted query.
_CREDENTIALS: Final = ("authorization", "cookie")
_FIRST_READS: Final = ("/", "/openapi.json")
# Places in a page that a programmer wrote, as (selector, attribute).
_MARKUP: Final = (
    ("form [name]", "name"),
    ("button[value], input[type=submit]", "value"),
    ("script[src]", "src"),
    ("link[rel=stylesheet]", "href"),
)
# These count only in a page that anyone gets. After a login they may name the account's own
# projects or colleagues.
_PUBLIC_MARKUP: Final = (("form", "action"), ("input[type=hidden], input[type=radio]", "value"))


def may_be_a_constant(decision: ValueDecision, observed: Observations) -> bool:
    """Whether the target may vouch for a value. One that looks private never counts."""
    node, text = decision.node, decision.node.text
    kind = kind_of(text)
    if decision.field.role not in _PUBLIC_ROLES or text in observed.secrets:
        return False
    if not 1 < len(text) <= _LONGEST or text.count(" ") > 2 or not any(map(str.isalpha, text)):
        return False
    if kind in _BUILD_IDS:
        return not node.address.startswith("cookie.")
    return not (
        kind in VETOED
        or holds_vetoed(text)
        or observed.taint.covers(text)
        or decision.field.content in (Content.PRIVATE, Content.PEOPLE)
        or tells_health_or_belief(text)
        or any(len(word) > 3 and is_name(word) for word in split_words(text))
    )


class Vocabulary:
    def __init__(self, workload: Workload, plan: Plan) -> None:
        self._workload, self._plan = workload, plan
        self._scripts: list[str] = []
        self._texts: dict[str, str] = {}  # Each with the kind of place that served it.
        self._asked: set[tuple[str, str]] = set()
        self._room = _MAX_CHARACTERS

    def place_of(self, text: str) -> str:
        """Where the target serves a text, as a word of its own; "" if it does not."""
        word = re.compile(rf"(?<![^\W_]){re.escape(text)}(?![^\W_])")
        places = [(script, "a script") for script in self._scripts]
        if kind_of(text) not in _BUILD_IDS:  # In a page, that would be the id of some record.
            places += self._texts.items()
        return next(
            (place for served, place in places if text in served and word.search(served)), ""
        )

    def learn(self, refused: Played, played: Iterable[Played]) -> None:
        """Take in a run's replies. Then read the home page, the refused path, and their scripts."""
        paths = [
            *_FIRST_READS,
            refused.request.target.partition("?")[0] if refused.request else "/",
        ]
        credentials: Headers = ()
        service = refused.model.service
        for each in (each for each in played if each.model.service == service):
            headers, target = (
                (each.request.headers, each.request.target) if each.request else ((), "/")
            )
            own = tuple(pair for pair in headers if pair[0].lower() in _CREDENTIALS)
            credentials = own or credentials
            self._take(each.reply, is_public=False)
            paths += self._linked_from(target, each.reply, service)
        if isinstance(refused.model.action, HttpAction):
            with contextlib.suppress(SetupFailed):
                run_loop(self._read(service, paths, credentials))

    async def _read(self, service: str, paths: list[str], credentials: Headers) -> None:
        sender = Sender(self._workload, settle_versions(self._workload, self._plan))
        with contextlib.closing(sender):
            for path in paths:  # It grows as pages name their scripts.
                if (service, path) in self._asked or len(self._asked) >= MAX_READS:
                    continue
                self._asked.add((service, path))
                for headers in dict.fromkeys([(), credentials]):
                    reply = (
                        await sender.send(_get(service, path, headers), sender.session(0))
                    ).reply
                    self._take(reply, is_public=not headers)
                    paths += self._linked_from(path, reply, service)
                    if reply.status not in (401, 403):
                        break
        await asyncio.sleep(0)  # Lets closed transports say so before the loop goes.

    def _take(self, reply: Reply, is_public: bool) -> None:
        media_type, text = reply.media_type(), ""
        if self._room <= 0 or not reply.status:
            return
        if "html" in media_type:
            self._texts[text := "\n".join(_markup(reply, is_public))] = "the markup of a page"
        elif reply.status >= 400:
            self._texts[text := reply.text()] = "an error reply"
        elif is_public and "javascript" in media_type:
            self._scripts.append(text := reply.text())
        elif is_public:
            self._texts[text := "\n".join(_schema(reply))] = "its API's schema"
        self._room -= len(text)

    def _linked_from(self, path: str, reply: Reply, service: str) -> Iterator[str]:
        """The scripts of a page, or where the home page redirects to. Never on another host."""
        scripts = reply.html().css("script[src]") if "html" in reply.media_type() else []
        urls = [script.attributes["src"] or "" for script in scripts]
        if path == "/":
            urls.append(header(tuple(reply.headers), "location"))
        for url in filter(None, urls):
            with contextlib.suppress(ValueError):
                parts = urlsplit(urljoin(path, url))
                if not parts.netloc or parts.hostname == self._plan.targets[service].host:
                    target = "/" + parts.path.lstrip("/") + f"?{parts.query}" * bool(parts.query)
                    yield quote(target, "/?&=%:,;+@|", errors="replace")


def _markup(reply: Reply, is_public: bool) -> Iterator[str]:
    for selector, attribute in (*_MARKUP, *(_PUBLIC_MARKUP if is_public else ())):
        yield from (each.attributes.get(attribute) or "" for each in reply.html().css(selector))


def _schema(reply: Reply) -> Iterator[str]:
    """The paths of an OpenAPI document."""
    with contextlib.suppress(NotFound):
        match reply.json():
            case {"info": dict(), "paths": dict(paths)}:
                yield from paths


def _get(service: str, path: str, headers: Headers) -> Step:
    action = HttpAction(
        method="GET", path=literal(path), expect=HttpExpect(status=("any",)), header_set="none"
    )
    pairs = tuple((literal(name), literal(value)) for name, value in headers)
    return Step(id="read", service=service, action=replace(action, headers=pairs))
