"""What authenticates the caller becomes an input of the replay."""

from __future__ import annotations

import re
from collections.abc import Sequence

from replaykit.correlate.entities import slug
from replaykit.correlate.memory import Memory
from replaykit.correlate.request_index import RequestIndex
from replaykit.correlate.sources import InputRef
from replaykit.detect.inner import is_random, kind_of
from replaykit.detect.logins import LoginAttempt, signer_of
from replaykit.detect.names import Role, field_role
from replaykit.detect.values import Kind
from replaykit.detect.words import is_name
from replaykit.fields.node import Form, Node, Placeholder
from replaykit.protocols.registry import protocol_named
from replaykit.traffic.exchange import Exchange, header, to_bytes

_MAX_TOKENS_REMEMBERED = 20_000  # Bounds memory.
_KEY_NAMES = ("token", "key", "auth")  # These name a credential only if the request has no other.
# Trackers' cookies look like sessions, but the app does not read them.
_ANALYTICS_COOKIE = re.compile(
    r"_+(?:ga|gid|hj|pk|uet|cl|fb|dd|cf|utm|hs)|(?:amp|mp|ajs|ph)_", re.I
)
# In a query or a body, `token` and `session_id` are as often data. These names never are.
_CALLER_SECRET = re.compile(r"(?:api|app|access|auth|refresh|private|client)_?(?:key|token|secret)")
_SCHEME_AND_TOKEN = re.compile(
    r"""((?:[A-Za-z][A-Za-z-]{1,24} )?(?:\w{0,12}(?i:token|key|auth)=["']?)?)"""
    r"""([\w.~+/|:-]{8,}={0,2})(["']?)""",
    re.ASCII,
)
# Inputs with a fixed meaning. Another field of that name gets a prefix.
_TAKEN_NAMES = ("token", "username", "password")
_OAUTH = re.compile(rb"(?:grant|response)_type\b")


def remember_logins(memory: Memory, request_index: RequestIndex) -> None:
    """Make inputs of a session's user names and passwords, unless a sign-up generated them."""
    accepted = [login for login in request_index.logins.get(memory.number, ()) if not login.refused]
    memory.logs_in = any(not login.basic for login in accepted)
    for login in sorted(accepted, key=lambda login: login.basic):
        # Basic credentials beside a login form are a gateway's, or an OAuth client's.
        prefix = "basic_" if login.basic and memory.logs_in else ""
        new_user, new_password = _made_up(login, memory.number, request_index)
        if login.password and not new_password:
            memory.passwords.setdefault(
                login.password, (Placeholder(InputRef(f"{prefix}password")),)
            )
            memory.password_fields.add(login.field)
        if login.username and not new_user:
            memory.own.setdefault(login.username, (Placeholder(InputRef(f"{prefix}username")),))


def _made_up(login: LoginAttempt, session: int, request_index: RequestIndex) -> tuple[bool, bool]:
    """Whether a sign-up chose the user name, and whether one chose the password."""
    user, password = map(request_index.generated, (login.username, login.password))
    new_password = bool(password and (user or password.session == session))
    return bool(user and (new_password or request_index.sets_password(user.line))), new_password


def is_basic(exchange: Exchange) -> bool:
    return header(exchange.headers, "authorization")[:6].lower() == "basic "


def scheme_and_token(node: Node) -> tuple[str, str, str] | None:
    """Split a header's value into the text before its credential, that, and the rest."""
    found = node.address.startswith("header.") and _SCHEME_AND_TOKEN.fullmatch(node.text)
    is_scheme = found and found[1] and not is_name(found[1].strip())
    return (found[1], found[2], found[3]) if found and is_scheme else None


def input_name(address: str, name: str) -> str:
    """Name an input after its field, so that every import of one app gives the same names."""
    if address == "header.authorization":
        return "token"
    plain = slug(name).removeprefix("x_")
    return f"{address.partition('.')[0]}_{plain}" if plain in _TAKEN_NAMES else plain


class CredentialInputs:
    """The inputs that the workload needs, and which captured value each one replaces."""

    def __init__(self) -> None:
        self.about: dict[str, str] = {}  # Every input that is used, and where it goes.
        # A second name for an input, under which scripts that were written for version 1 give it.
        self.also: dict[str, str] = {}
        self._has_credential = False
        self._by_value: dict[str, str] = {}

    def for_token(
        self, node: Node, role: Role, exchange: Exchange, logs_in: bool
    ) -> InputRef | None:
        """The input for a value that no reply issued, if that value authenticates the caller."""
        text = node.text
        if node.form is not Form.TEXT or exchange.status == 401:
            return None
        if not protocol_named(exchange.protocol).tokens_authenticate:
            return None
        if node.name == "client_id" and _OAUTH.search(to_bytes(exchange.target) + exchange.body):
            self.about.setdefault("client_id", "the OAuth client")
            return InputRef("client_id")
        if (role is not Role.CREDENTIAL and len(text) < 16) or ">" in node.address:
            return None
        if known := self._by_value.get(text):
            return InputRef(known)
        name = slug(node.name).removeprefix("x_")
        if _is_stored(node, exchange, logs_in):
            return None
        if not _authenticates(node, name, role, exchange, logs_in):
            return None
        return self.named(input_name(node.address, node.name), node)

    def passes_over(self, node: Node, role: Role, texts: Sequence[str]) -> list[bool]:
        """For each value of a path or query field: whether `for_token` is sure to find nothing."""
        name = slug(node.name).removeprefix("x_")
        may_authenticate = role is Role.CREDENTIAL or name in (*_KEY_NAMES, "client_id")
        return [not (may_authenticate or text in self._by_value) for text in texts]

    def named(self, name: str, node: Node) -> InputRef:
        """Note that an input takes the place of a node's value, here and wherever that is sent."""
        if name not in self.about and name not in ("username", "password"):
            is_credential = field_role(node.name) is Role.CREDENTIAL or name.endswith(
                ("key", "auth")
            )
            if (is_credential or kind_of(node.text) is Kind.JWT) and not self._has_credential:
                self._has_credential = True
                self.also |= {name: "token"} if name != "token" else {}
            elif name == "token":
                self.also[name] = "authorization"
            self.about[name] = f"sent in {node.address}"
        if len(self._by_value) < _MAX_TOKENS_REMEMBERED and len(node.text) >= 8:
            self._by_value[node.text] = name
        return InputRef(name)


def _is_stored(node: Node, exchange: Exchange, logs_in: bool) -> bool:
    """Whether a secret in a body is only data that is being saved, such as a webhook's token.

    That is so if a header already holds the credential from the session's own login.
    """
    if not logs_in or node.address.startswith(("header.", "cookie.", "query.")):
        return False
    has_login = any(
        field_role(name) is Role.CREDENTIAL and name.lower() != "cookie"
        for name, _ in exchange.headers
    )
    return has_login and not is_basic(exchange) and not _OAUTH.search(exchange.body)


def _authenticates(node: Node, name: str, role: Role, exchange: Exchange, logs_in: bool) -> bool:
    text, section = node.text, node.address.partition(".")[0]
    kind = kind_of(text)
    if kind in (Kind.EMPTY, Kind.BOOLEAN):
        return False
    if section == "cookie":  # One from before the session's own login is a leftover.
        is_leftover = logs_in or _ANALYTICS_COOKIE.match(node.name)
        return not is_leftover and (role is Role.CREDENTIAL or kind is Kind.JWT)
    if section == "header" and (role is Role.CREDENTIAL or kind is Kind.JWT):
        return not signer_of(header(exchange.headers, node.name.lower()))
    if role is Role.CREDENTIAL and _CALLER_SECRET.search(name):
        return True
    # If nothing else identifies the caller, a long value named `token` or `key` must.
    is_key = name in _KEY_NAMES or (
        section == "header" and name.endswith("key") and role is not Role.NONCE and is_random(text)
    )
    others = ("authorization",) if section == "header" else ("authorization", "cookie")
    alone = not logs_in and not any(sent.lower() in others for sent, _ in exchange.headers)
    return is_key and alone and len(text) >= 16
