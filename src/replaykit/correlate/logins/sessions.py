"""Tells the sessions that began logged out, and those that end or renew their login."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from replaykit.correlate.logins.model import Accounts
from replaykit.correlate.rules import FieldId, FieldRule
from replaykit.correlate.table import CaptureTable, Shape
from replaykit.correlate.votes import Votes
from replaykit.detect.names import Role

_ENDS_A_LOGIN = re.compile(r"(?i)(?:log|sign)[_-]?o(?:ut|ff)|revoke")


def classify_sessions(
    accounts: Accounts, table: CaptureTable, votes: Votes, rules: Mapping[FieldId, FieldRule]
) -> None:
    """Fill in which requests log in and out, and how each session began.

    Of a session's requests that log in, log out or renew a token, the first decides. If it logs in,
    the session began logged out.
    """
    for flow in accounts.logins:
        before = (table.shape(line) for line in flow.lines if line <= flow.password_line)
        routes = {table.shape(line).segments for line in flow.lines if line == flow.password_line}
        accounts.entering.update(each for each in before if each.segments in routes)
    renewing = _renewing(accounts, votes, rules)
    accounts.leaving = set(_leaving(accounts, table, votes)) - renewing
    decided: set[int] = set()
    deciding = {*accounts.entering, *accounts.leaving, *renewing}
    for line in table.lines_of(deciding) if accounts.logins else ():
        session, shape = table.session[line], table.shape(line)
        if session in decided:
            continue
        if shape in accounts.entering:
            accounts.anonymous.add(session)
            decided.add(session)
        elif shape in accounts.leaving or shape in renewing:
            accounts.spending.add(session)
            decided.add(session)


def _renewing(accounts: Accounts, votes: Votes, rules: Mapping[FieldId, FieldRule]) -> set[Shape]:
    """The writes that take something which the login gave, and give a credential again."""
    issuing = {s.shape for p in accounts.inputs if not p.shape for s in rules[p].sources}
    return {
        place.shape
        for place in accounts.inputs
        if place.shape and votes.fields[place].role is Role.CREDENTIAL
        if not place.shape.reads and (place.shape in issuing or "refresh" in place.address)
    }


def _leaving(accounts: Accounts, table: CaptureTable, votes: Votes) -> Iterator[Shape]:
    """The requests that log out: by their name, a DELETE of the login, or a cleared cookie."""
    routes = {shape.segments for shape in accounts.entering}
    cookies = {
        link.extraction.extractor.cookie for f in accounts.logins for link in f.gives.values()
    }
    for shape in table.shapes:
        is_deleted = shape.method == "DELETE" and shape.segments in routes
        if is_deleted or _ENDS_A_LOGIN.search(f"{shape.label} {shape.operation}"):
            yield shape
    for shape, name in votes.cleared_cookies:
        if name in cookies and shape not in accounts.entering:
            yield shape
