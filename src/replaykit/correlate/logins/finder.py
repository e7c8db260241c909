"""Works out what the app's login has to give to the sessions that began logged in.

Most sessions of an incident hold a token from before the capture. A few log in during it, and one
of those is enough: its requests up to the token are the login. Whatever else the others hold from
before, such as a user's id or a CSRF token, is taken from the same replies.

For each such field, three ways to find its source are tried, from the surest to a guess:
`_as_taken`, `_by_extractor` and `_by_resemblance`.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice

from replaykit.correlate.entities import entity_of, is_control_name, is_id_name, same_entity, slug
from replaykit.correlate.links.extraction_rules import texts_at
from replaykit.correlate.links.request_values import SECRET_ROLES
from replaykit.correlate.logins.credentials import input_name
from replaykit.correlate.logins.flows import LoginFlows
from replaykit.correlate.logins.model import Accounts, LoginFlow
from replaykit.correlate.logins.sessions import classify_sessions
from replaykit.correlate.rules import FieldId, FieldRule, RuleAction
from replaykit.correlate.sources import ExtractionRule, Link
from replaykit.correlate.table import CaptureTable, RequestField
from replaykit.correlate.votes import FieldVotes, Votes
from replaykit.detect.inner import STANDARD_HEADERS
from replaykit.detect.logins import LoginAttempt
from replaykit.detect.names import Role, name_words
from replaykit.fields.extract import Extractor
from replaykit.fields.http import set_cookies
from replaykit.fields.reply import Reply
from replaykit.fields.reply_values import ReplyValue, reply_values
from replaykit.traffic.exchange import Exchange

_USES_READ = 5000  # Of each field. More would not change the answer.
_NEARLY_ALL = 0.97  # Leaves room for a few sessions that change their tenant or user.
# The user supplies these, so no login gives them.
_OWN_INPUTS = ("username", "password", "basic_username", "basic_password", "client_id")
# These follow from the page before, and never from a login.
_PER_REQUEST = ("header.referer", "header.if-")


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
        self._flows = LoginFlows(table, votes, exchanges)
        self._accounts = Accounts()

    def find(self, logins: Mapping[int, Sequence[LoginAttempt]]) -> Accounts:
        accounts, flows = self._accounts, self._flows.find(logins)
        if not flows:
            return accounts
        fields = sorted(self._held_from_before(), key=self._credentials_first)
        for way in (self._as_taken, self._by_extractor, self._by_resemblance):
            for place, votes in fields:
                for flow in (*accounts.logins, *flows) if place not in accounts.inputs else ():
                    is_open = flow in accounts.logins or self._may_be_credential(place, votes)
                    if (
                        is_open
                        and (link := way(flow, place, votes))
                        and self._flows.extend(flow, link)
                    ):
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
        classify_sessions(accounts, self._table, self._votes, self._rules)
        return accounts

    def lend_a_login(self, logins: Mapping[int, Sequence[LoginAttempt]]) -> None:
        """Give set-up a login for its own reads, although every session logs in by itself."""
        accounts = self._accounts
        if accounts.logins or not (flow := next(iter(self._flows.find(logins)), None)):
            return
        inputs, proofs = dict(accounts.inputs), set(accounts.proofs)
        for place, votes in sorted(self._votes.fields.items(), key=self._credentials_first):
            if place.shape is None and not place.address.startswith(_PER_REQUEST):
                if (link := self._as_taken(flow, place, votes)) and self._flows.extend(flow, link):
                    self._give(flow, place, votes, link, is_guess=False)
        accounts.inputs, accounts.proofs = inputs, proofs  # The load keeps its own links.

    def _give_constants(self, flow: LoginFlow) -> None:
        """Take from the login the values that everybody sends alike.

        In a capture of one tenant, the tenant's id looks like a constant. The target has another.
        """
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
                        if _is_no_accident(place, votes, value) and self._flows.extend(flow, link):
                            self._give(flow, place, votes, link, is_guess=False)

    def _spread_to_neighbours(self) -> None:
        """Use an input in every field where sessions send the same value in the same position.

        A tenant's name stands in many routes, and the few sessions that log in do not visit all.
        """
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

    def _held_from_before(self) -> Iterator[tuple[FieldId, FieldVotes]]:
        """The fields that some session sends with no source, so it had them before the capture."""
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
        """The input that the field's unlinked credentials became, or ""."""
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
        """Whether a linked value can be fetched once at login, and then used by every session."""
        if self._token_input(votes):
            return True
        if "[*]" in (link.extraction.extractor.json or ""):
            return False
        shape = self._table.shape(link.line)
        if link.line in flow.lines and not shape.reads:
            return (
                place.shape is None or votes.role in SECRET_ROLES or self._is_its_own(place, votes)
            )
        causes = (
            self._table.shape(line) for line in self._flows.with_causes({link.line}) - flow.lines
        )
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
        """Run the extractors that other sessions used on this session's replies."""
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
        """Guess the source of a credential that no session took from a reply.

        It is a value of the same form in the login's replies, by preference one of the same name.
        """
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
        return set(texts_at(rule.extractor, self._reply(line)))

    def _is_steady(self, flow: LoginFlow, rule: ExtractionRule) -> bool:
        """Whether a secret is the same on every page, and so can be used more than once."""
        found = [values for line in self._later_lines(flow) if (values := self._found(line, rule))]
        return rule.secret and len(found) > 1 and all(values == found[0] for values in found)

    def _give(
        self, flow: LoginFlow, place: FieldId, votes: FieldVotes, link: Link, is_guess: bool
    ) -> None:
        """Record that a flow gives a field's value, under an input name that is still free."""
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
    """What two tokens of one kind share: length (unless a JWT), being hex, and their dots."""
    dots = text.count(".")
    return 0 if dots == 2 else len(text), bool(re.fullmatch(r"[0-9a-f-]+", text)), dots
