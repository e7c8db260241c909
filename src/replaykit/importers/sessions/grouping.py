"""Grouping exchanges into sessions, and sessions into people."""

from __future__ import annotations

from array import array
from collections.abc import Sequence

import numpy as np
from msgspec import Struct, field

from replaykit.bulk.columns import NONE, Ints, Mask, distinct, in_groups, ints
from replaykit.detect.logins import (
    LoginAttempt,
    basic_login,
    find_login,
    may_hold_password,
    password_fields,
    sent_values,
)
from replaykit.fields.http import set_cookies
from replaykit.importers.sessions.identity import (
    Identity,
    agent_alone,
    identify,
    issued_tokens,
    keyed_by,
    logged_identity,
    token_subject,
)
from replaykit.importers.sessions.people import People
from replaykit.protocols.registry import protocol_named
from replaykit.traffic.exchange import Exchange, Flag, header
from replaykit.traffic.rows import Rows

IDLE_MINUTES = 30
_IDLE_US = IDLE_MINUTES * 60_000_000
_SWEEP_EVERY = 20_000
_MAX_KEYS = 150_000
_MAX_CHOSEN = 20
_POOL = "the application"


class _Visit(Struct, eq=False):
    index: int
    client: str
    first_us: int
    last_us: int = 0
    name: str = ""  # Who the visitor said they were.
    agent: str = ""  # Set only if the visit is known by its address and user agent.
    held: dict[tuple[str, str], str] = field(default_factory=dict)  # Marks, by origin and name.
    cookies: frozenset[str] = frozenset()  # The names that replies have set.
    has_jar: bool = False  # It sends cookies back, so a request without any is someone else's.
    signed_in: bool = False
    last_login: LoginAttempt | None = None
    # A refused form is shown again with a 200, so only the retry that follows gives it away.
    unconfirmed: bool = False
    password_fields: frozenset[str] = frozenset()  # Of the last page that had any.
    # Values that it sent with a new password. A later login under one of them is the same visitor.
    chosen: frozenset[str] = frozenset()


class SessionGrouper:
    """Takes exchanges in time order, and says which session each belongs to."""

    def __init__(self, session_key: str | None = None) -> None:
        self._session_key = (session_key or "").lower()
        # Everything that leads to a visit: tokens, connections, addresses. Oldest first.
        self._visits: dict[object, _Visit] = {}
        self._open: dict[int, _Visit] = {}
        self._people = People()
        self._seen = self._row = self._swept_us = 0
        self._chosen: Sequence[str] = ()  # What the request at hand sends beside a new password.
        self._no_logins: set[int] = set()  # Hashes of the requests that were searched in vain.
        self.count = 0
        self.logins: dict[int, list[LoginAttempt]] = {}
        self.by: set[str] = set()
        self.names: set[str] = set()  # Who the visitors said they were.

    def assign(self, exchange: Exchange, row: int) -> int:
        """`row` is the caller's number for the exchange, by which logins say when they began."""
        return self._assign(exchange, row).index

    def assign_logged(self, rows: Rows, first_row: int) -> Ints:
        """The same for a batch of a log.

        A request with the same identity as its visitor's last one stays in that session. So only
        the first of each such run is looked at.
        """
        visitors, claims, is_marked = self._visitors(rows)
        order = in_groups(visitors)
        is_changed = np.ones(len(rows), bool)
        is_changed[1:] = (np.diff(visitors[order]) != 0) | (np.diff(claims[order]) != 0)
        is_changed[1:] |= np.diff(rows.start_us[order]) > _IDLE_US
        is_changed |= (logs_in := may_log_in(rows)[order])
        # A new token or a login changes what is known, so the next row is looked at too.
        is_changed[1:] |= (is_changed & (is_marked[order] | logs_in))[:-1]
        starts = np.flatnonzero(is_changed)
        firsts, lasts = order[starts], order[np.append(starts[1:], len(rows)) - 1]
        in_time = np.argsort(firsts)
        of_runs = np.full(len(starts), NONE)
        runs = zip(
            in_time.tolist(), rows[firsts[in_time]], (firsts[in_time] + first_row).tolist(),
            rows.start_us[lasts[in_time]].tolist(), strict=True,
        )  # fmt: skip
        for run, exchange, row, last_us in runs:
            visit = self._assign(exchange, row)
            of_runs[run], visit.last_us = visit.index, max(visit.last_us, last_us)
        self._sweep_if_due(int(rows.start_us[-1]))
        sessions = np.empty(len(rows), np.int32)
        sessions[order] = of_runs[np.cumsum(is_changed) - 1]
        return sessions

    def _visitors(self, rows: Rows) -> tuple[Ints, Ints, Mask]:
        """For each row: a number for its visitor, one for its identity, and if it has a mark."""
        # A Referer says nothing about the visitor, and would make nearly every row differ.
        telling = rows.headers.map(
            lambda each: each[1:] if each and each[0][0] == "Referer" else each
        )
        said = telling.map(lambda headers: logged_identity(headers, self._session_key))
        is_marked = said.where(lambda each: each[0].marks or each[1])
        if not is_marked.any():
            agents = said.map(lambda each: each[0].agent).codes
            return distinct(rows.client.codes, agents)[1], rows.user.codes, is_marked
        # A token follows its client from browser to browser, and a proxy's client is anyone.
        is_forwarded = any(identity.forwarded_for for identity, _ in said.values)
        visitors = ints([0] * len(rows)) if is_forwarded else rows.client.codes
        claims = (rows.client, said, rows.user, rows.origin, rows.connection)
        return visitors, distinct(*(column.codes for column in claims))[1], is_marked

    def _assign(self, exchange: Exchange, row: int) -> _Visit:
        self._seen, self._row = self._seen + 1, row
        if not self._seen % _SWEEP_EVERY:
            self._sweep_if_due(exchange.start_us)
        if exchange.protocol != "http":
            visit = self._by_key(("connection", exchange.connection), exchange, "connection")
            if protocol_named(exchange.protocol).over_http and b"pass" in exchange.body.lower():
                self._note_login(visit, self._login(exchange, visit))
        elif self._session_key and (key := keyed_by(exchange.headers, self._session_key)):
            visit = self._by_key(("key", key), exchange, self._session_key)
            self._learn(visit, exchange, identify(exchange.headers), self._login(exchange, visit))
        else:
            visit = self._by_evidence(exchange)
        visit.last_us = max(visit.last_us, exchange.start_us)
        return visit

    def people(self) -> array[int]:
        """The person behind each session, from 0. Call it after the last exchange."""
        self._sweep(None)
        return self._people.of_sessions(self.count)

    def _live(self, key: object, now_us: int) -> _Visit | None:
        visit = self._visits.get(key)
        return visit if visit and now_us - visit.last_us <= _IDLE_US else None

    def _start(self, client: str, now_us: int) -> _Visit:
        visit = self._open[self.count] = _Visit(self.count, client, now_us, now_us)
        self.count += 1
        return visit

    def _by_key(self, key: object, exchange: Exchange, label: str) -> _Visit:
        if not (visit := self._live(key, exchange.start_us)):
            visit = self._visits[key] = self._start(exchange.client, exchange.start_us)
            self.by.add(label)
            protocol = protocol_named(exchange.protocol)
            if not protocol.connections_are_people:
                visit.name = _POOL
            elif protocol.over_http:
                visit.held["", "connection"] = exchange.connection
        return visit

    def _by_evidence(self, exchange: Exchange) -> _Visit:
        is_logged = exchange.flags & Flag.FROM_LOG
        if is_logged and (agent := agent_alone(exchange.headers)) is not None:
            return self._by_address(exchange, agent)
        identity, now = identify(exchange.headers), exchange.start_us
        if is_logged and not identity.marks:
            return self._by_address(exchange, identity.agent)
        client = identity.forwarded_for or exchange.client
        group = client, identity.agent
        visit = self._marked(exchange, identity, client)
        recognised = visit is not None
        if visit is None and (
            not (visit := self._live(("connection", exchange.connection), now))
            or visit.client != client
        ):
            visit = self._live(group, now)
        login = self._login(exchange, visit)
        if visit is None or (not recognised and _is_stranger(visit, exchange, identity, login)):
            visit = self._start(client, now)
            self.by.add("client and user agent")
        self._visits[group] = visit
        self._learn(visit, exchange, identity, login)
        return visit

    def _by_address(self, exchange: Exchange, agent: str) -> _Visit:
        group = exchange.client, agent
        visit = self._live(group, exchange.start_us)
        if not visit or (exchange.user and visit.name and exchange.user != visit.name):
            visit = self._visits[group] = self._by_name(exchange, group)
            visit.agent = agent
        if exchange.user:
            visit.name = exchange.user
        return visit

    def _by_name(self, exchange: Exchange, group: tuple[str, str]) -> _Visit:
        """A log's users stay apart even when they share an address and a browser."""
        if exchange.user:
            return self._by_key((*group, exchange.user), exchange, "client, user agent and user")
        self.by.add("client and user agent")
        return self._start(exchange.client, exchange.start_us)

    def _marked(self, exchange: Exchange, identity: Identity, client: str) -> _Visit | None:
        """A token that a reply issued is one visitor's. Others may be shared, as API keys are."""
        now = exchange.start_us
        for mark in identity.marks:
            if visit := self._live(mark.value, now):
                self.by.add("cookies and tokens")
                return visit
        for mark in identity.marks:
            visit = self._live((client, mark.name, mark.value), now)
            if visit and not _holds_other(visit, exchange, identity, credentials_only=True):
                self.by.add("cookies and tokens")
                return visit
        return None

    def _login(self, exchange: Exchange, visit: _Visit | None) -> LoginAttempt | None:
        self._chosen = ()
        if not (exchange.body or "pass" in exchange.target):
            return None
        if visit and visit.signed_in and not (visit.password_fields or may_hold_password(exchange)):
            return None
        fields = visit.password_fields if visit else ()
        if (sent := hash((exchange.target, exchange.body, fields))) in self._no_logins:
            return None
        values, passwords = sent_values(exchange, fields)
        login = find_login(exchange, values, passwords, bool(visit and visit.signed_in))
        if not (login or passwords) and len(self._no_logins) < _MAX_KEYS:
            self._no_logins.add(sent)
        if passwords and not login:
            self._chosen = [
                exchange.target.rpartition("/")[2],
                *(n.text for n in values[:_MAX_CHOSEN]),
            ]
        return login

    def _learn(
        self, visit: _Visit, exchange: Exchange, identity: Identity, login: LoginAttempt | None
    ) -> None:
        visits = self._visits
        if exchange.connection:
            visits["connection", exchange.connection] = visit
        for mark in identity.marks:
            if visit.held.get(slot := (exchange.origin, mark.name)) != mark.value:
                visit.held[slot] = mark.value
                visits[visit.client, mark.name, mark.value] = visit
                visit.name = visit.name or token_subject(mark.value)
                if mark.name == "authorization":
                    visit.signed_in = True
                    self._note_login(visit, basic_login(exchange))
        visit.name = exchange.user or visit.name
        visit.has_jar = visit.has_jar or identity.has_cookies
        self._note_login(visit, login)
        if self._chosen and len(visit.chosen) < 10 * _MAX_CHOSEN:
            visit.chosen = visit.chosen.union(self._chosen)
        if exchange.reply_body[:1] not in (b"{", b"[", b"") and b"password" in exchange.reply_body:
            visit.password_fields = password_fields(exchange.reply_body) or visit.password_fields
        if login or exchange.method != "GET":
            visit.unconfirmed = bool(login) and _shows_form_again(exchange)
        for name, value in set_cookies(exchange.reply_headers):
            visit.cookies = visit.cookies | {name} if value else visit.cookies - {name}
            visit.held.pop((exchange.origin, name), None)
            if len(value) >= 8:
                self._issue(value, visit)
        for token in issued_tokens(exchange):
            self._issue(token, visit)

    def _issue(self, token: str, visit: _Visit) -> None:
        """A value that two visitors were given identifies neither."""
        other = self._visits.setdefault(token, visit)
        if other is not visit:
            self._visits[token] = _NOBODY

    def _note_login(self, visit: _Visit, login: LoginAttempt | None) -> None:
        if login is None:
            return
        logins = self.logins.setdefault(visit.index, [])
        login = login._replace(row=self._row)
        if not login.basic:
            last = visit.last_login
            if last and visit.unconfirmed and last.password and last[:2] != login[:2]:
                logins[:] = [old._replace(refused=True) if old == last else old for old in logins]
            visit.last_login = login
        if all(old[:4] != login[:4] for old in logins):
            logins.append(login)
        if not login.refused:
            visit.signed_in = visit.signed_in or bool(login.password)
            visit.name = visit.name or login.username

    def _sweep_if_due(self, now_us: int) -> None:
        """A sweep looks at every open visit, so it waits until a good share of them may be idle."""
        if now_us - self._swept_us > _IDLE_US // 4 or len(self._visits) > _MAX_KEYS:
            self._swept_us = now_us
            self._sweep(now_us)

    def _sweep(self, now_us: int | None) -> None:
        """Close idle visits (all, at the end), and forget what led to them."""
        idle = [v for v in self._open.values() if not now_us or now_us - v.last_us > _IDLE_US]
        for visit in idle:
            del self._open[visit.index]
            if visit.name not in ("", _POOL) and len(self.names) < _MAX_KEYS:
                self.names.add(visit.name)
            self._people.add(
                visit.index,
                visit.name,
                visit.client,
                bool(visit.held),
                visit.first_us,
                visit.last_us,
                visit.agent,
            )
        if idle or len(self._visits) > _MAX_KEYS:
            live = [(key, v) for key, v in self._visits.items() if v.index in self._open]
            surplus = sum(isinstance(key, str) for key, _ in live) - _MAX_KEYS // 2
            self._visits = {}
            for key, visit in live:
                # A token that was used is also known by its client, so the oldest can go.
                if surplus > 0 and isinstance(key, str):
                    surplus -= 1
                else:
                    self._visits[key] = visit


_NOBODY = _Visit(-1, "", 0, -(1 << 62))


def may_log_in(rows: Rows) -> Mask:
    """The logged requests that `SessionGrouper` would search for a password."""
    found = rows.body.where(bool)
    if "pass" in "".join(rows.target.values):
        found |= rows.target.where(lambda target: "pass" in target)
    return found


def _shows_form_again(exchange: Exchange) -> bool:
    if exchange.status == 200:
        return b"password" in exchange.reply_body.lower() or b"error" in exchange.reply_body[:200]
    location = header(exchange.reply_headers, "location").partition("?")[0]
    return bool(location) and location.endswith(exchange.target.partition("?")[0])


def _holds_other(
    visit: _Visit, exchange: Exchange, identity: Identity, credentials_only: bool = False
) -> bool:
    return any(
        visit.held.get((exchange.origin, mark.name), mark.value) != mark.value
        for mark in identity.marks
        if mark.authenticates or not credentials_only
    )


def _is_stranger(
    visit: _Visit, exchange: Exchange, identity: Identity, login: LoginAttempt | None
) -> bool:
    """Whether a request from a known address and browser is someone else's."""
    claim = login or (basic_login(exchange) if visit.chosen else None)
    if claim and claim.username in visit.chosen:
        return False
    if _holds_other(visit, exchange, identity):
        return True
    if exchange.user and visit.name and exchange.user != visit.name:
        return True
    if login and visit.last_login and login.username != visit.last_login.username:
        return bool(login.username) and not (visit.last_login.refused or visit.unconfirmed)
    given = (name for name, value in set_cookies(exchange.reply_headers) if value)
    return not identity.has_cookies and visit.has_jar and not visit.cookies.isdisjoint(given)
