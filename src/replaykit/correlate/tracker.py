"""Follows each session through the capture, and remembers what its replies gave it."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from replaykit.bulk.spill import Spill
from replaykit.correlate.entities import Entity, subject_of
from replaykit.correlate.links.context import RequestContext
from replaykit.correlate.links.linker import LinkChoice
from replaykit.correlate.links.submissions import SentBack, Submissions
from replaykit.correlate.logins.credentials import remember_logins
from replaykit.correlate.memory import Memory, comes_from
from replaykit.correlate.replies import ReplyStore, StoredReply, recorded_reply, words_in_reply
from replaykit.correlate.request_index import RequestIndex
from replaykit.correlate.sources import GeneratedRef
from replaykit.correlate.table import Shape
from replaykit.detect.quoting import Quoting
from replaykit.fields.node import Value
from replaykit.traffic.exchange import Exchange, Flag, header

_MAX_SEARCHED_PAGE = 1 << 20  # Bytes of a page that are searched for its headings.
_HEADING = re.compile(rb"<(?:title|h1|h2)\b[^>]{0,200}>(?:\s*<\w[^>]{0,200}>){0,3}([^<]{1,300})")
# A name that a page would spell just as it was sent.
_NEEDS_NO_ESCAPE = re.compile(r"[\w -]{6,60}", re.ASCII)
_SAFE_METHODS = frozenset({"HEAD", "OPTIONS"})  # Beside GET.


class SessionTracker:
    """Takes the requests in time order: call `begin`, rewrite the request, and call `end`.

    Its attributes describe the request at hand. A logged request has no reply to draw on, so those
    share one empty memory, and `remembers` is false for them.
    """

    exchange: Exchange
    shape: Shape

    def __init__(self, requests: RequestIndex, spill: Spill, gate: Quoting) -> None:
        self.requests, self.replies, self._gate = requests, ReplyStore(spill), gate
        self._submissions = Submissions()
        self._memories: dict[int, Memory] = {}
        self._empty = self.memory = Memory(-1, set(), [], gate)
        self.remembers = False
        self.remembers_forms = True  # Only needed if `submitted_form` or `_object` will be asked.
        self.line = self.session = 0
        self.depends: set[int] = set()  # The lines whose replies it needs.
        self.doubts: list[tuple[str, LinkChoice]] = []  # Its guessed links, by their addresses.
        self.carried: set[tuple[Entity, str]] = set()  # The small ids that it sends.
        # The submitted form's controls whose names hold an id, as `quantity[12]` does.
        self.controls: Mapping[str, LinkChoice] = {}

    def begin(self, exchange: Exchange, line: int, session: int, shape: Shape) -> None:
        self.exchange, self.line, self.session = exchange, line, session
        self.shape, self.depends = shape, set()
        if self.doubts or self.carried or self.controls:
            self.doubts, self.carried, self.controls = [], set(), {}
        self.remembers = not exchange.flags & Flag.FROM_LOG or session in self.requests.logins
        if not self.remembers:
            self.memory = self._empty
            return
        memory = self.memory = self._memories.get(session) or self._open(session)
        memory.request = RequestContext(exchange.target, exchange.body)
        location, redirected_on = memory.redirect
        if location and location.endswith(exchange.target):
            self.depends.add(redirected_on)

    def _open(self, session: int) -> Memory:
        wanted, upcoming = self.requests.of_session(session)
        memory = self._memories[session] = Memory(session, wanted, upcoming, self._gate)
        if session in self.requests.logins:
            remember_logins(memory, self.requests)
        return memory

    def has_begun(self, session: int) -> bool:
        return session in self._memories

    @property
    def subject(self) -> Entity:
        return subject_of(self.shape.segments, self.exchange.body)

    def end(self, exchange: Exchange, is_last: bool) -> set[bytes]:
        """Remember the reply. Returns those of its words that the session's requests use."""
        memory, line, status = self.memory, self.line, exchange.status
        if is_last:
            self._memories.pop(memory.number, None)
            self.replies.drop(memory.index.latest)
        if is_last or not self.remembers:
            return set()
        for name in (reply := recorded_reply(exchange)).cookies:
            memory.jar[name] = line
        if 300 <= status < 400:
            memory.redirect = header(exchange.reply_headers, "location").partition("#")[0], line
        if self.remembers_forms:
            self._submissions.remember(memory.number, line, exchange.target, reply)
        words = words_in_reply(exchange, memory.wanted) if status < 500 else set()
        if words:
            is_write = not exchange.only_reads and exchange.method not in _SAFE_METHODS
            carried = frozenset(self.carried)
            received = StoredReply(line, is_write, status, self.subject, carried, self.shape)
            self.replies.put(received, reply)
            memory.index.add(received, words)
        return words

    def jar_holds(self, cookie: str) -> bool:
        """Whether a reply of this session set the cookie, so that replay will have its own."""
        if line := self.memory.jar.get(cookie):
            self.depends.add(line)
        return bool(line)

    def submitted_form(self, pairs: Sequence[tuple[str, str | None]]) -> SentBack | None:
        """The form of an earlier page that the request at hand submits."""
        found = self._submissions.form(self.memory, self.exchange, pairs)
        self.controls = found.numbered if found else {}
        return found

    def submitted_object(self, sent: Mapping[str, object]) -> SentBack | None:
        """The object of an earlier reply that the request at hand sends back."""
        return self._submissions.object(self.memory, self.exchange, sent)

    def heading(self) -> Value | None:
        """The generated name that heads this reply's page, if a redirect led to the page.

        Expecting that name at replay proves that the write before was saved.
        """
        exchange, location = self.exchange, self.memory.redirect[0]
        if not location.endswith(exchange.target) or exchange.status != 200:
            return None
        if exchange.protocol != "http" or exchange.flags & Flag.FROM_LOG:
            return None
        headings = b" ".join(_HEADING.findall(exchange.reply_body, 0, _MAX_SEARCHED_PAGE))
        for text, value in self.memory.recent():
            if comes_from(value, GeneratedRef) and _NEEDS_NO_ESCAPE.fullmatch(text):
                if re.search(rb"\b%b\b" % re.escape(text.encode()), headings):
                    return value
        return None
