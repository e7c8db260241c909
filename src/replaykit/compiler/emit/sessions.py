"""What a workload says about each session: whose it is, and how it was logged in."""

from __future__ import annotations

from array import array
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from replaykit.bulk.columns import NONE, Ints, distinct
from replaykit.compiler.draft import Document
from replaykit.compiler.request import Request
from replaykit.correlate.logins.model import Accounts

# Sessions that use one another's records share a worker. Larger groups would unbalance the workers.
_MAX_TOGETHER = 16


class SessionRows:
    """Numbers sessions from 0, in the order of their first request."""

    def __init__(self, accounts: Accounts, sessions: int) -> None:
        """`sessions` is how many the capture has."""
        self._accounts = accounts
        proofs = {accounts.inputs[place] for place in accounts.proofs}
        # A stranger may hold some of what a login gives too, such as a CSRF cookie.
        self._login_of = {
            f"input.{name}": login.name
            for login in accounts.logins
            for position, name in enumerate(login.gives)
            if not position or name in proofs
        }
        self._numbers = array("i", [NONE]) * sessions
        self._people = array("I")
        self._logins: dict[int, dict[str, None]] = {}
        self._spending: set[int] = set()
        self._leaders: dict[int, int] = {}
        self._sizes: Counter[int] = Counter()
        self.first_lines, self.last_lines = array("I"), array("I", [0]) * sessions

    def add(self, request: Request) -> int:
        if (number := self._numbers[request.session]) == NONE:
            number = self._open(request.session, request.person, request.line)
        if request.line > self.last_lines[number]:
            self.last_lines[number] = request.line
        return number

    def add_all(self, lines: Ints, sessions: Ints, people: Sequence[int]) -> None:
        """For a batch whose requests will then come in any order, or not one by one at all."""
        firsts = distinct(sessions)[0]
        new = firsts[self.numbers(sessions[firsts]) == NONE]
        for session, line in zip(sessions[new].tolist(), lines[new].tolist(), strict=True):
            self._open(session, people[session], line)
        np.asarray(self.last_lines)[self.numbers(sessions)] = lines

    def numbers(self, sessions: Ints) -> Ints:
        found: Ints = np.asarray(self._numbers)[sessions]
        return found

    def _open(self, session: int, person: int, line: int) -> int:
        number = self._numbers[session] = len(self._people)
        self._people.append(person)
        self.first_lines.append(line)
        # Logging in again ends a session's first login, as logging out does.
        if session in self._accounts.spending or session in self._accounts.anonymous:
            self._spending.add(number)
        return number

    def note_sources(self, number: int, sources: Iterable[str]) -> None:
        """A session that uses a login's credential began logged in."""
        for source in sources if self._login_of else ():
            if login := self._login_of.get(source):
                self._logins.setdefault(number, {})[login] = None

    def join(self, number: int, session: int) -> int:
        """Note that a session draws on another one, and return that one's number."""
        other = self._numbers[session]
        first, second = sorted(map(self._leader, (number, other)))
        if first != second and self._sizes[first] + self._sizes[second] + 2 <= _MAX_TOGETHER:
            self._leaders[second] = first
            self._sizes[first] += self._sizes[second] + 1
        return other

    def _leader(self, number: int) -> int:
        while number in self._leaders:
            number = self._leaders[number]
        return number

    def opening(self, number: int, with_user: bool) -> Document:
        """The keys of a session's first row, or of its chain."""
        keys: Document = {"user": self._people[number]} if with_user else {}
        if logins := list(self._logins.get(number, ())):
            keys["login"] = logins[0] if len(logins) == 1 else logins
            if number in self._spending:
                keys["own_login"] = True
        if number in self._leaders:
            keys["with"] = self._leader(number)
        return keys
