"""What is known of all requests before any is correlated.

Two things have to be known in advance: the words that a session's requests will use, so that its
replies are indexed by those alone, and the values that the client generated. The index stage calls
`addressed` for each request, `see` and `may_name` for its values, and `close` when a session
ends.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct, field

from replaykit.bulk.spill import Spill, SpillMap
from replaykit.correlate.entities import Entity, is_safe_name, slug
from replaykit.correlate.generated.naming import NAMING_ROLES, Name, Naming, may_be_name, name_in
from replaykit.correlate.generated.recognise import GeneratedValue, Write, generator_for, is_member
from replaykit.correlate.links.patterns import word_ends
from replaykit.correlate.memory import words_in
from replaykit.correlate.replies import words_as_indexed
from replaykit.correlate.rules import ENOUGH_SESSIONS
from replaykit.detect.inner import STANDARD_HEADERS
from replaykit.detect.logins import LoginAttempt
from replaykit.detect.names import Role
from replaykit.fields.formats.urls import decode
from replaykit.fields.node import Form, Node
from replaykit.traffic.exchange import Exchange

_MAX_WORDS_OF_A_VALUE = 60
_MAX_GENERATED_LISTED = 64  # For each session. Only these are tried as the original of a hash.
_MAX_READ = 2000  # Ids that are noted for each session.
_MAX_ALIKE = 4  # Texts of one write that have the same words.
_SESSIONS_WITH_PAGES = 32  # The most recently active ones.
_PAGES_OF_A_SESSION = 4


class _Notes(Struct, eq=False):
    """What is known so far of one session that has not ended."""

    wanted: set[bytes] = field(default_factory=set)
    tokens: set[str] = field(default_factory=set)  # Their words are wanted too.
    generated_texts: list[str] = field(default_factory=list)
    # The ids that reads found, so the client did not generate them.
    read: set[str] = field(default_factory=set)
    # The names that reads got a 404 for, each with its line.
    missing: dict[str, int] = field(default_factory=dict)
    naming: Naming = field(default_factory=Naming)
    # The current write's texts, by their words.
    texts: dict[tuple[str, ...], list[Name]] = field(default_factory=dict)


def wanted_words(nodes: Iterable[Node]) -> list[bytes]:
    """The words under which these values would be found in a reply."""
    return [
        word
        for node in nodes
        if node.address not in STANDARD_HEADERS
        and node.form is not Form.BODY
        and (node.form is not Form.KEY or not node.text.isalpha())
        for word in words_of_a_value(node.text)
    ]


def words_of_a_value(text: str) -> list[bytes]:
    """Its own words, and what may follow a word that a client put in front."""
    words = words_as_indexed(text)[:_MAX_WORDS_OF_A_VALUE]
    for cut in word_ends(text):
        words.append(text[cut:].encode())
    return words


class RequestIndex:
    def __init__(self, spill: Spill, logins: Mapping[int, Sequence[LoginAttempt]]) -> None:
        self._spill, self.logins = spill, logins
        self._pages: dict[int, dict[str, bytes]] = {}  # By session and URL, the latest last.
        self._open: defaultdict[int, _Notes] = defaultdict(_Notes)
        self._closed: dict[int, tuple[int, int]] = {}
        self._generated: SpillMap[tuple[str, str, int, int, int, int, Entity, bool]]
        self._generated = SpillMap(spill)
        self._password_lines: set[int] = set()
        self.generated_count = 0

    def want(self, session: int, words: Iterable[bytes]) -> None:
        self._open[session].wanted.update(words)

    def want_token(self, session: int, token: str) -> None:
        """Its words are worked out only if the session's replies come to be indexed."""
        self._open[session].tokens.add(token)

    def looked_up(self, session: int, line: int, exchange: Exchange, ids: Sequence[str]) -> None:
        """Note whether a read found its thing. `ids` are the segments that may name it."""
        notes = self._open[session]
        if len(notes.read) + len(notes.missing) >= _MAX_READ or not ids:
            return
        if 200 <= exchange.status < 300:
            notes.read.update(ids)
        elif exchange.status == 404:
            *_, before, last = ["", *exchange.target.partition("?")[0].rstrip("/").split("/")]
            if last == ids[-1] and before and is_member(before, last) and not last.isdigit():
                notes.missing.setdefault(decode(last), line)

    def addressed(self, session: int, exchange: Exchange) -> None:
        """Begin a request. Its address or its reply may confirm that an earlier text was a name."""
        notes = self._open[session]
        notes.texts.clear()
        if not 200 <= exchange.status < 400:
            return
        is_page = exchange.method == "GET" and b"</" in exchange.reply_body[-200:]
        for name in notes.naming.addressed(exchange, is_page):
            self._add(name, "text", session)
        if is_page:
            pages = self._pages[session] = self._pages.pop(session, {})
            pages.pop(url := exchange.origin + exchange.target, None)
            pages[url] = exchange.reply_body
            if len(pages) > _PAGES_OF_A_SESSION:
                del pages[next(iter(pages))]
            if len(self._pages) > _SESSIONS_WITH_PAGES:
                del self._pages[next(iter(self._pages))]

    def may_name(
        self, node: Node, role: Role, field: int, exchange: Exchange, session: int, line: int
    ) -> None:
        """Call it after `see`, for a text that may yet turn out to name a new thing."""
        if exchange.status >= 400 or (exchange.only_reads and node.form is Form.SEGMENT):
            return
        if not may_be_name(node, role):
            return
        name, pages = name_in(node, field, exchange, line), self._pages.get(session, {})
        if confirmed := self._open[session].naming.sent(name, node, role, exchange, pages):
            self._add(confirmed, "text", session)
        if exchange.may_create and node.depth == 1 and role in NAMING_ROLES:
            self._may_be_slug(name, session)

    def _may_be_slug(self, name: Name, session: int) -> None:
        """If a write sends a generated name and its slug, generate the slug too."""
        alike = self._open[session].texts.setdefault(words_in(name.text), [])
        if len(alike) < _MAX_ALIKE:
            alike.append(name)
        made = [self.generated(each.text) for each in alike] if len(alike) > 1 else []
        if any(each and each.line == name.line for each in made):
            for each in alike:
                self._add(each, "text", session)

    def _add(self, made: Name, kind: str, session: int) -> None:
        if self._generated.get(made.text):
            return
        for login in self.logins.get(session, ()):
            if made.text in (login.username, login.password) and login.row <= made.line:
                return
        unnamed = "name" if kind == "text" else kind
        name = slug(made.called if is_safe_name(made.called) else unnamed).removeprefix("x_")
        entry = name, kind, self.generated_count, session, made.line, made.field, made.route
        self._generated.put(made.text, (*entry, made.is_presumed))
        self.generated_count += 1
        if len(generated_texts := self._open[session].generated_texts) < _MAX_GENERATED_LISTED:
            generated_texts.append(made.text)

    def see(
        self, node: Node, role: Role, field: int, write: Write, session: int, line: int
    ) -> None:
        """Note a value as generated, if its own request shows that."""
        kind = generator_for(node, role, write)
        text = node.text
        if role is Role.PASSWORD and "authorization" not in node.address:
            self._password_lines.add(line)
        # A name that got a 404 and is then written to was chosen by the client, as a new wiki
        # page's is.
        since = notes.missing.get(text) if (notes := self._open.get(session)) else None
        if since and write.is_write and (kind or node.form is Form.SEGMENT):
            kind, line = kind or "text", since
        if kind and (since or write.made or text not in self._open[session].read):
            self._add(Name(text, node.name, field, line, write.route), kind, session)

    def close(self, session: int) -> None:
        if notes := self._open.pop(session, None):
            # marshal would sort a set, which takes many times as long as joining it.
            kept = b" ".join(notes.wanted), list(notes.tokens), notes.generated_texts
            self._closed[session] = self._spill.put(kept)

    def of_session(self, session: int) -> tuple[set[bytes], list[str]]:
        """The words that its requests use, and the first values that it makes up."""
        handle = self._closed.get(session)
        wanted, tokens, generated_texts = self._spill.get(handle) if handle else (b"", (), [])
        return set(wanted.split()).union(*map(words_of_a_value, tokens)), generated_texts

    @property
    def is_crowd(self) -> bool:
        """Whether the capture has enough sessions for their agreement to count."""
        return len(self._closed) >= ENOUGH_SESSIONS

    def sets_password(self, line: int) -> bool:
        return line in self._password_lines

    def generated(self, text: str) -> GeneratedValue | None:
        found = self._generated.get(text)
        return GeneratedValue(*found) if found else None
