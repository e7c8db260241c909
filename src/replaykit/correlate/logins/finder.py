"""The app's login, and what it has to give to the sessions that began logged in.

Most sessions of an incident hold a token from before the capture. A few log in during it, and one
of those is enough: its requests up to the token are the login. Whatever else the others hold from
before, such as a user's id or a CSRF token, is taken from the same replies.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice

from replaykit.correlate.entities import entity_of, is_control_name, is_id_name, same_entity, slug
from replaykit.correlate.links.request_values import SECRET_ROLES
from replaykit.correlate.logins.credentials import input_name
from replaykit.correlate.rules import FieldId, FieldRule, RuleAction
from replaykit.correlate.sources import ExtractionRule, Link
from replaykit.correlate.table import CaptureTable, RequestField, Shape
from replaykit.correlate.votes import FieldVotes, Votes
from replaykit.detect.inner import STANDARD_HEADERS
from replaykit.detect.logins import LoginAttempt
from replaykit.detect.names import Role, name_words
from replaykit.fields.extract import Extractor, as_text, compile_search
from replaykit.fields.http import set_cookies
from replaykit.fields.reply import NotFound, Reply
from replaykit.fields.reply_values import ReplyValue, reply_values
from replaykit.traffic.exchange import Exchange

_MAX_STEPS = 12
_USES_READ = 5000
_NEARLY_ALL = 0.97
_ENDS_A_LOGIN = re.compile(r"(?i)(?:log|sign)[_-]?o(?:ut|ff)|revoke")
_OWN_INPUTS = ("username", "password", "basic_username", "basic_password", "client_id")
_PER_REQUEST = ("header.referer", "header.if-")


@dataclass(eq=False)
class LoginFlow:
    """The requests with which one captured session logged in."""

    session: int
    password_line: int
    lines: set[int]
    gives: dict[str, Link] = field(default_factory=dict)  # By input; the credential first.
    guesses: list[str] = field(default_factory=list)  # Inputs that no session was seen to take.
    name: str = ""


@dataclass
class Accounts:
    logins: list[LoginFlow] = field(default_factory=list)
    inputs: dict[FieldId, str] = field(default_factory=dict)
    proofs: set[FieldId] = field(default_factory=set)  # The cookies that no stranger is given.
    entering: set[Shape] = field(default_factory=set)  # The login's requests, up to the password.
    leaving: set[Shape] = field(default_factory=set)  # Those that end a login.
    anonymous: set[int] = field(default_factory=set)  # Sessions that began logged out.
    spending: set[int] = field(default_factory=set)  # Sessions that use up their login.

    def login_for(self, name: str) -> LoginFlow | None:
        return next((login for login in self.logins if name in login.gives), None)

    def outlives_login(self, name: str) -> bool:
        """Whether an input is the same after every login, as a user's id or a tenant's name is."""
        login = self.login_for(name)
        return not (
            login and (login.gives[name].extraction.secret or name == next(iter(login.gives)))
        )


class AccountFinder:
    def __init__(
        self,
        table: CaptureTable,
        votes: Votes,
        rules: Mapping[FieldId, FieldRule],
        exchanges: Mapping[int, Exchange],
        is_constant: Callable[[RequestField], bool],
    ) -> None:
        """`exchanges` are those of the sampled sessions that log in, by line."""
        self._table, self._votes, self._rules = table, votes, rules
        self._exchanges, self._is_constant = exchanges, is_constant
        self._accounts = Accounts()

    def find(self, logins: Mapping[int, Sequence[LoginAttempt]]) -> Accounts:
        accounts, flows = self._accounts, sorted(self._flows(logins), key=self._flaws)
        if not flows:
            return accounts
        fields = sorted(self._held_from_before(), key=self._credentials_first)
        for way in (self._as_taken, self._by_extractor, self._by_resemblance):
            for place, votes in fields:
                for flow in (*accounts.logins, *flows) if place not in accounts.inputs else ():
                    is_open = flow in accounts.logins or self._may_be_credential(place, votes)
                    if is_open and (link := way(flow, place, votes)) and self._extend(flow, link):
                        self._give(flow, place, votes, link, way == self._by_resemblance)
                        break
        for flow in accounts.logins:
            self._give_constants(flow)
        self._spread_to_neighbours()
        for place, votes in self._votes.fields.items():
            is_in_a_login = any(self._table.shape(f.password_line) is place.shape for f in flows)
            is_theirs = is_in_a_login or self._is_its_own(place, votes)
            if (
                votes.inputs["username"]
                and place.address.startswith(("path.", "query."))
                and is_theirs
            ):
                accounts.inputs.setdefault(place, "username")
        self._sort_sessions(logins)
        return accounts

    def lend_a_login(self, logins: Mapping[int, Sequence[LoginAttempt]]) -> None:
        """Where every session logs in by itself, set-up still needs a login for its own reads."""
        accounts = self._accounts
        if accounts.logins or not (flow := min(self._flows(logins), key=self._flaws, default=None)):
            return
        inputs, proofs = dict(accounts.inputs), set(accounts.proofs)
        for place, votes in sorted(self._votes.fields.items(), key=self._credentials_first):
            if place.shape is None and not place.address.startswith(_PER_REQUEST):
                if (link := self._as_taken(flow, place, votes)) and self._extend(flow, link):
                    self._give(flow, place, votes, link, is_guess=False)
        accounts.inputs, accounts.proofs = inputs, proofs  # The load keeps its own links.

    def _give_constants(self, flow: LoginFlow) -> None:
        """With one tenant, everybody sends the same id. It is the login's all the same."""
        constants = [
            (place, votes)
            for place, votes in self._votes.fields.items()
            if place not in self._accounts.inputs and set(votes.actions) == {RuleAction.KEEP}
            if flow.session in votes.values and place.address not in STANDARD_HEADERS
            if place.shape is not self._table.shape(flow.password_line)
            if place.address.startswith("header.") or votes.is_constant_in_sessions()
        ]
        for line in self._later_lines(flow) if constants else ():
            shape = self._table.shape(line)
            if line not in flow.lines and not (shape.reads and not shape.fields):
                continue
            for value in reply_values(self._reply(line)):
                is_plain = value.extractor.json and not value.in_list
                if not (is_plain and all(map(is_control_name, value.path_names))):
                    continue
                link = Link(line, ExtractionRule(slug(value.name), value.extractor))
                for place, votes in constants:
                    is_new = place not in self._accounts.inputs
                    if is_new and set(votes.values[flow.session]) == {hash(value.text)}:
                        if _is_no_accident(place, votes, value) and self._extend(flow, link):
                            self._give(flow, place, votes, link, is_guess=False)

    def _spread_to_neighbours(self) -> None:
        """A tenant's name stands in many routes, and the few who log in do not visit them all."""
        accounts = self._accounts
        fields = {FieldId(each.shape, each.address): each for each in self._table.fields}
        known: dict[tuple[str, object], dict[int, int]] = {}
        for place, name in accounts.inputs.items():
            if (sent := fields.get(place)) and accounts.outlives_login(name):
                known.setdefault((name, sent.home or sent.name), {}).update(self._by_session(sent))
        for (name, spot), own in known.items():
            for place, sent in fields.items():
                if place not in accounts.inputs and spot == (sent.home or sent.name):
                    values = self._by_session(sent)
                    same = [own[session] == value for session, value in values if session in own]
                    if same and sum(same) >= _NEARLY_ALL * len(same):
                        accounts.inputs[place] = name

    def _by_session(self, place: RequestField) -> Iterator[tuple[int, int]]:
        uses = islice(self._table.uses(place), _USES_READ)
        return ((self._table.session[line], value) for line, value, _ in uses)

    def _flows(self, logins: Mapping[int, Sequence[LoginAttempt]]) -> Iterator[LoginFlow]:
        """A session that signed up a moment ago logs in to an account that is not the user's."""
        typed = {
            line
            for votes in self._votes.fields.values()
            if votes.inputs["password"]
            for line in votes.unsourced
        }
        # Basic credentials are a login only where they are exchanged for a token.
        authorization = self._votes.fields.get(FieldId(None, "header.authorization"))
        issuing = {link.line for _, link in authorization.links} if authorization else set()
        for session, tries in logins.items():
            accepted = [e for e in tries if not e.refused and (not e.basic or e.row in issuing)]
            if login := next((e for e in accepted if e.password and e.row in typed), None):
                first_steps = [e.row for e in accepted if e.row < login.row and not e.password]
                lines = self._with_causes({login.row, *first_steps[-1:]})
                for line in sorted(self._exchanges):  # The redirects that follow.
                    causes = self._votes.depends.get(line, set())
                    if max(lines) in causes and 300 <= self._table.status[max(lines)] < 400:
                        shape, headers = (
                            self._table.shape(line),
                            self._exchanges[line].reply_headers,
                        )
                        if shape.reads and (set_cookies(headers) or "*" not in shape.segments):
                            lines |= self._with_causes({line})
                if len(lines) <= _MAX_STEPS and lines <= self._exchanges.keys():
                    yield LoginFlow(session, login.row, lines)

    def _with_causes(self, lines: set[int]) -> set[int]:
        found: set[int] = set()
        waiting = set(lines)
        while waiting and len(found) <= _MAX_STEPS:
            found.add(line := waiting.pop())
            waiting |= self._votes.depends.get(line, set()) - found
        return found

    def _flaws(self, flow: LoginFlow) -> tuple[int, int, int]:
        """A login whose form was fetched before the capture lacks that form's token."""
        gaps = sum(
            line in flow.lines
            for place, votes in self._votes.fields.items()
            if votes.links
            for line in votes.unsourced
        )
        with_values = sum(bool(self._table.shape(line).segments.count("*")) for line in flow.lines)
        return gaps, with_values, flow.password_line

    def _held_from_before(self) -> Iterator[tuple[FieldId, FieldVotes]]:
        """The fields that some session sends with no source. A log's sessions have none at all."""
        for place, votes in self._votes.fields.items():
            is_linked = bool(self._rules[place].sources)
            lacks_it = self._table.example_rows or votes.unsourced
            is_cookie = place.address.startswith("cookie.") and ">" not in place.address
            if not place.address.startswith(_PER_REQUEST) and lacks_it:
                if self._token_input(votes) or is_linked or is_cookie:
                    yield place, votes

    def _credentials_first(self, item: tuple[FieldId, FieldVotes]) -> tuple[bool, bool, int]:
        place, votes = item
        is_credential = bool(self._token_input(votes)) or votes.role is Role.CREDENTIAL
        return place.shape is not None, not is_credential, -votes.actions.total()

    @staticmethod
    def _token_input(votes: FieldVotes) -> str:
        return next((name for name, _ in votes.inputs.most_common() if name not in _OWN_INPUTS), "")

    def _may_be_credential(self, place: FieldId, votes: FieldVotes) -> bool:
        return bool(self._token_input(votes)) or place.shape is None

    def _is_its_own(self, place: FieldId, votes: FieldVotes) -> bool:
        """Whether a field holds something of the session's own user, and never another's."""
        if place.shape and (sent := place.shape.fields.get(place.address)):
            if len(sent.samples) > 1:
                return self._is_constant(sent)
        return votes.is_constant_in_sessions()

    def _as_taken(self, flow: LoginFlow, place: FieldId, votes: FieldVotes) -> Link | None:
        """The source from which this very session took the field, once it had logged in."""
        if place.address.startswith("cookie."):
            return self._cookie(flow, votes.name)
        for line, link in votes.links:
            if self._table.session[line] == flow.session and line > max(flow.lines):
                is_plain = not (
                    link.extraction.where or link.extraction.near or link.extraction.extractor.pick
                )
                if is_plain and self._belongs_to_the_login(flow, link, place, votes):
                    return link
        return None

    def _belongs_to_the_login(
        self, flow: LoginFlow, link: Link, place: FieldId, votes: FieldVotes
    ) -> bool:
        if self._token_input(votes):
            return True
        if "[*]" in (link.extraction.extractor.json or ""):
            return False
        shape = self._table.shape(link.line)
        if link.line in flow.lines and not shape.reads:
            return (
                place.shape is None or votes.role in SECRET_ROLES or self._is_its_own(place, votes)
            )
        causes = (self._table.shape(line) for line in self._with_causes({link.line}) - flow.lines)
        if place.address == "header.authorization" and link.line > flow.password_line:
            return True  # As after an OAuth code is exchanged.
        is_fixed = all(each.reads and not each.fields for each in causes)
        if not is_fixed:
            return False
        # The log's sessions may have read this before the capture began.
        is_personal = link.line <= self._table.example_rows and link.extraction.extractor.json
        return (
            bool(is_personal)
            or self._is_its_own(place, votes)
            or self._is_steady(flow, link.extraction)
        )

    def _cookie(self, flow: LoginFlow, name: str) -> Link | None:
        for line in sorted(flow.lines, reverse=True):
            cookies = dict(set_cookies(self._exchanges[line].reply_headers))
            if name in cookies:
                rule = ExtractionRule(
                    slug(name), Extractor(cookie=name), secret=True, optional=True
                )
                return Link(line, rule) if cookies[name] and is_control_name(name) else None
        return None

    def _by_extractor(self, flow: LoginFlow, place: FieldId, votes: FieldVotes) -> Link | None:
        """What other sessions took from a page may stand on this session's pages too."""
        for evidence in self._rules[place].sources.values():
            for line in self._later_lines(flow):
                link = Link(line, evidence.extraction)
                rule, shape = evidence.extraction, self._table.shape(line)
                is_same = any(source.shape is shape for source in self._rules[place].sources)
                if rule.where or rule.near or (rule.extractor.json and not is_same):
                    continue
                if len(self._found(line, rule)) == 1:
                    if self._belongs_to_the_login(flow, link, place, votes):
                        return link
        return None

    def _by_resemblance(self, flow: LoginFlow, place: FieldId, votes: FieldVotes) -> Link | None:
        """For a credential that no session took from a reply: a value of its name, or its form."""
        if not self._token_input(votes):
            return None
        alike = [
            (name_words(value.name) == name_words(votes.name), line, value)
            for line in sorted(flow.lines)
            if line >= flow.password_line
            for value in reply_values(self._reply(line))
            if _form(value.text) == _form(votes.example) and not value.in_list
            if all(map(is_control_name, value.path_names))
        ]
        if not alike:
            return None
        _, line, value = max(alike, key=lambda each: each[0])
        return Link(line, ExtractionRule(slug(value.name), value.extractor, secret=True))

    def _later_lines(self, flow: LoginFlow) -> list[int]:
        own = (line for line in self._exchanges if self._table.session[line] == flow.session)
        return [line for line in own if line >= flow.password_line]

    def _reply(self, line: int) -> Reply:
        exchange = self._exchanges[line]
        headers = exchange.reply_headers
        return Reply(exchange.status, headers, exchange.reply_body, dict(set_cookies(headers)))

    def _found(self, line: int, rule: ExtractionRule) -> set[str]:
        try:
            return set(map(as_text, compile_search(rule.extractor)(self._reply(line), None, None)))
        except NotFound:
            return set()

    def _is_steady(self, flow: LoginFlow, rule: ExtractionRule) -> bool:
        """Whether a secret is the same on every page, and so can be used more than once."""
        found = [values for line in self._later_lines(flow) if (values := self._found(line, rule))]
        return rule.secret and len(found) > 1 and all(values == found[0] for values in found)

    def _extend(self, flow: LoginFlow, link: Link) -> bool:
        lines = flow.lines | self._with_causes({link.line})
        if fits := len(lines) <= _MAX_STEPS and lines <= self._exchanges.keys():
            flow.lines = lines
        return fits

    def _give(
        self, flow: LoginFlow, place: FieldId, votes: FieldVotes, link: Link, is_guess: bool
    ) -> None:
        accounts = self._accounts
        same = (name for name, given in flow.gives.items() if given == link)
        name = self._token_input(votes) or next(same, "")
        if not name:
            base = input_name(
                place.address, votes.name if place.shape is None else link.extraction.name
            )
            taken = {*accounts.inputs.values(), *_OWN_INPUTS}
            names = (base, f"account_{base}", *(f"{base}_{n}" for n in range(2, len(taken) + 3)))
            name = next(each for each in names if each not in taken and each != "id")
        accounts.inputs[place] = name
        earlier = (self._exchanges[line] for line in flow.lines if line < flow.password_line)
        given = {cookie for each in earlier for cookie, _ in set_cookies(each.reply_headers)}
        if self._token_input(votes) and votes.name not in given:
            accounts.proofs.add(place)
        if accounts.login_for(name):
            return
        flow.gives[name] = link
        flow.guesses += [name] * is_guess
        if flow not in accounts.logins:
            flow.name = "log_in" if not accounts.logins else f"log_in_for_{name}"
            accounts.logins.append(flow)

    def _sort_sessions(self, logins: Mapping[int, Sequence[LoginAttempt]]) -> None:
        """The first telling request of a session shows how it began."""
        table, accounts = self._table, self._accounts
        for flow in accounts.logins:
            before = (table.shape(line) for line in flow.lines if line <= flow.password_line)
            routes = {
                table.shape(line).segments for line in flow.lines if line == flow.password_line
            }
            accounts.entering.update(each for each in before if each.segments in routes)
        renewing = self._renewing()
        accounts.leaving = set(self._leaving()) - renewing
        told: set[int] = set()
        telling = {*accounts.entering, *accounts.leaving, *renewing}
        for line in table.lines_of(telling) if accounts.logins else ():
            session, shape = table.session[line], table.shape(line)
            if session in told:
                continue
            if shape in accounts.entering:
                accounts.anonymous.add(session)
                told.add(session)
            elif shape in accounts.leaving or shape in renewing:
                accounts.spending.add(session)
                told.add(session)

    def _renewing(self) -> set[Shape]:
        """The writes that take something which the login gave, and give a credential again."""
        accounts = self._accounts
        issuing = {s.shape for p in accounts.inputs if not p.shape for s in self._rules[p].sources}
        return {
            place.shape
            for place in accounts.inputs
            if place.shape and self._votes.fields[place].role is Role.CREDENTIAL
            if not place.shape.reads and (place.shape in issuing or "refresh" in place.address)
        }

    def _leaving(self) -> Iterator[Shape]:
        accounts = self._accounts
        routes = {shape.segments for shape in accounts.entering}
        cookies = {
            link.extraction.extractor.cookie for f in accounts.logins for link in f.gives.values()
        }
        for shape in self._table.shapes:
            is_deleted = shape.method == "DELETE" and shape.segments in routes
            if is_deleted or _ENDS_A_LOGIN.search(f"{shape.label} {shape.operation}"):
                yield shape
        for shape, name in self._votes.cleared_cookies:
            if name in cookies and shape not in accounts.entering:
                yield shape


def _is_no_accident(place: FieldId, votes: FieldVotes, value: ReplyValue) -> bool:
    """Whether a reply's value is an unusual one, or is named like the field that sends it."""
    if re.fullmatch(r"(?=.*\d)[\w-]{5,64}", value.text, re.ASCII):
        return True
    shown = entity_of(value.name, "".join(value.parents[-1:]), frozenset())
    is_alike = same_entity(entity_of(votes.name, "", frozenset()), shown)
    return (is_alike and (votes.is_id or not place.shape)) or (
        not place.shape and is_id_name(value.name) and not value.text.isdigit()
    )


def _form(text: str) -> tuple[int, bool, int]:
    """What two tokens of one kind have in common."""
    dots = text.count(".")
    return 0 if dots == 2 else len(text), bool(re.fullmatch(r"[0-9a-f-]+", text)), dots
