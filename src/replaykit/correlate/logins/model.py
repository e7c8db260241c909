"""The logins that import found, and how each session of the capture began."""

from __future__ import annotations

from dataclasses import dataclass, field

from replaykit.correlate.rules import FieldId
from replaykit.correlate.sources import Link
from replaykit.correlate.table import Shape


@dataclass(eq=False)
class LoginFlow:
    """The requests with which one captured session logged in."""

    session: int
    password_line: int  # The request that sent the password.
    lines: set[int]  # All of its requests.
    # Where its replies hold each input, by the input's name. The credential is first.
    gives: dict[str, Link] = field(default_factory=dict)
    # The inputs whose source was guessed from a name or a form.
    guesses: list[str] = field(default_factory=list)
    name: str = ""


@dataclass
class Accounts:
    logins: list[LoginFlow] = field(default_factory=list)
    inputs: dict[FieldId, str] = field(default_factory=dict)  # The input that fills each field.
    # The fields that only a logged-in session has a value for.
    proofs: set[FieldId] = field(default_factory=set)
    entering: set[Shape] = field(default_factory=set)  # The login's requests, up to the password.
    leaving: set[Shape] = field(default_factory=set)  # The requests that log out.
    anonymous: set[int] = field(default_factory=set)  # Sessions that began logged out.
    # Sessions that log out or renew their token, so they cannot share a login.
    spending: set[int] = field(default_factory=set)

    def login_for(self, name: str) -> LoginFlow | None:
        return next((login for login in self.logins if name in login.gives), None)

    def outlives_login(self, name: str) -> bool:
        """Whether an input is the same after every login, as a user's id or a tenant's name is."""
        login = self.login_for(name)
        return not (
            login and (login.gives[name].extraction.secret or name == next(iter(login.gives)))
        )
