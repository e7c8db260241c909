"""Finds the sequences of requests with which captured sessions logged in."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from replaykit.correlate.logins.model import LoginFlow
from replaykit.correlate.rules import FieldId
from replaykit.correlate.sources import Link
from replaykit.correlate.table import CaptureTable
from replaykit.correlate.votes import Votes
from replaykit.detect.logins import LoginAttempt
from replaykit.fields.http import set_cookies
from replaykit.traffic.exchange import Exchange

_MAX_STEPS = 12  # A longer sequence is a journey, and too costly to repeat for each account.


class LoginFlows:
    def __init__(
        self, table: CaptureTable, votes: Votes, exchanges: Mapping[int, Exchange]
    ) -> None:
        self._table, self._votes, self._exchanges = table, votes, exchanges

    def find(self, logins: Mapping[int, Sequence[LoginAttempt]]) -> list[LoginFlow]:
        """One flow for each session that logged in, the most complete first."""
        return sorted(self._flows(logins), key=self._flaws)

    def _flows(self, logins: Mapping[int, Sequence[LoginAttempt]]) -> Iterator[LoginFlow]:
        """Each session's first accepted login, with the requests that it depends on.

        Only a password that became an input counts. A session that signed up a moment ago logs in
        to an account of its own making, which set-up could not use.
        """
        typed = {
            line
            for votes in self._votes.fields.values()
            if votes.inputs["password"]
            for line in votes.unsourced
        }
        # Basic credentials are a login only where they are exchanged for a token.
        authorization = self._votes.fields.get(FieldId(None, "header.authorization"))
        issuing = {link.line for _, link in authorization.links} if authorization else set()
        of_sessions: dict[int, list[int]] = {}
        for line in sorted(self._exchanges):
            of_sessions.setdefault(self._table.session[line], []).append(line)
        for session, tries in logins.items():
            accepted = [e for e in tries if not e.refused and (not e.basic or e.row in issuing)]
            if login := next((e for e in accepted if e.password and e.row in typed), None):
                first_steps = [e.row for e in accepted if e.row < login.row and not e.password]
                lines = self.with_causes({login.row, *first_steps[-1:]})
                for line in of_sessions.get(session, ()):  # The redirects that follow.
                    causes = self._votes.depends.get(line, set())
                    if max(lines) in causes and 300 <= self._table.status[max(lines)] < 400:
                        shape, headers = (
                            self._table.shape(line),
                            self._exchanges[line].reply_headers,
                        )
                        if shape.reads and (set_cookies(headers) or "*" not in shape.segments):
                            lines |= self.with_causes({line})
                if len(lines) <= _MAX_STEPS and lines <= self._exchanges.keys():
                    yield LoginFlow(session, login.row, lines)

    def with_causes(self, lines: set[int]) -> set[int]:
        """These lines and all whose replies they need, directly or not."""
        found: set[int] = set()
        waiting = set(lines)
        while waiting and len(found) <= _MAX_STEPS:
            found.add(line := waiting.pop())
            waiting |= self._votes.depends.get(line, set()) - found
        return found

    def _flaws(self, flow: LoginFlow) -> tuple[int, int, int]:
        """A sort key that puts the flows first that are likeliest to work on the target.

        The worst flaw is a value with no source, such as the token of a form that was fetched
        before the capture. Next is a path with an id in it.
        """
        gaps = sum(
            line in flow.lines
            for place, votes in self._votes.fields.items()
            if votes.links
            for line in votes.unsourced
        )
        with_values = sum(bool(self._table.shape(line).segments.count("*")) for line in flow.lines)
        return gaps, with_values, flow.password_line

    def extend(self, flow: LoginFlow, link: Link) -> bool:
        """Add the source of a link to a flow. False if that would make the flow too long."""
        lines = flow.lines | self.with_causes({link.line})
        if fits := len(lines) <= _MAX_STEPS and lines <= self._exchanges.keys():
            flow.lines = lines
        return fits
