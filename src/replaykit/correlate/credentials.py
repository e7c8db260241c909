"""What authenticates the caller becomes an input of the replay."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from replaykit.correlate.entities import slug
from replaykit.correlate.foresight import Foresight
from replaykit.detect.inner import kind_of
from replaykit.detect.logins import Login
from replaykit.detect.names import Role
from replaykit.detect.values import Kind
from replaykit.fields.node import Node

_MAX_TOKENS_REMEMBERED = 20_000
_ANALYTICS_COOKIE = re.compile(
    r"_+(?:ga|gid|hj|pk|uet|cl|fb|dd|cf|utm|hs)|(?:amp|mp|ajs|ph)_", re.I
)
# In a query or a body, `token` and `session_id` are as often data. These names never are.
_CALLER_SECRET = re.compile(r"(?:api|app|access|auth|refresh|private|client)_?(?:key|token|secret)")


def login_inputs(
    logins: Sequence[Login], session: int, foresight: Foresight
) -> Iterator[tuple[str, str]]:
    """Each captured user name and password with its input, unless the capture made the account."""
    accepted = [login for login in logins if not login.refused]
    has_form = any(not login.basic for login in accepted)
    for login in sorted(accepted, key=lambda login: login.basic):
        prefix = "basic_" if login.basic and has_form else ""
        new_user, new_password = map(foresight.invention, (login.username, login.password))
        if new_password and (new_user or new_password.session == session):
            if new_user or not login.username:
                continue
        elif login.password:
            yield login.password, f"{prefix}password"
        if login.username:
            yield login.username, f"{prefix}username"


class Inputs:
    def __init__(self) -> None:
        self.about: dict[str, str] = {}  # Every input that is used, and where it goes.
        self._by_field: dict[str, str] = {}
        self._by_value: dict[str, str] = {}

    def for_token(self, node: Node, role: Role, logs_in: bool, has_credentials: bool) -> str | None:
        """The input for a value that no reply issued, if that value authenticates the caller."""
        kind = kind_of(node.text)
        section, _, rest = node.address.partition(".")
        if kind in (Kind.EMPTY, Kind.BOOLEAN) or ">" in rest:
            return None
        if known := self._by_value.get(node.text):
            return known
        name = slug(node.name).removeprefix("x_")
        if section in ("header", "cookie"):
            authenticates = role is Role.CREDENTIAL or kind is Kind.JWT
            # A cookie from before the session's own login is a leftover.
            if section == "cookie" and (logs_in or _ANALYTICS_COOKIE.match(node.name)):
                return None
        else:
            sole = not has_credentials and name in ("token", "key", "auth") and len(node.text) >= 16
            authenticates = sole or (role is Role.CREDENTIAL and bool(_CALLER_SECRET.search(name)))
        if not authenticates:
            return None
        if name not in self._by_field:
            further = f"{section}_{name}" if name in self.about or name == "token" else name
            self._by_field[name] = further if self._by_field else "token"
            self.about[self._by_field[name]] = f"sent in {node.address}"
        if len(self._by_value) < _MAX_TOKENS_REMEMBERED and len(node.text) >= 8:
            self._by_value[node.text] = self._by_field[name]
        return self._by_field[name]
