"""What set-up leaves in a plan. It is plain data, so that it can travel to workers."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from replaykit.fields.reply import Reply
from replaykit.replay.http.cookies import CookieJar
from replaykit.replay.session.probe import StepFailed
from replaykit.results.model import KindCoverage, Reason, Setup
from replaykit.workload.model import Step

Keys = Mapping[str, object]


class LoginStep(NamedTuple):
    name: str
    step: Step
    reply: Reply
    failure: StepFailed | None


class SetupFailed(Exception):
    """The run cannot start. The reason holds no value."""

    def __init__(self, code: str, message: str, refused_login: Sequence[LoginStep] = ()) -> None:
        self.reason, self.refused_login = Reason(code, message), refused_login


def nameless_person(session: int) -> int:
    """The person of a timeline session that has no `user`."""
    return -1 - session


def spare_ordinal(turn: int, account: int, accounts: int) -> int:
    """The ordinal of a spare record, which is negative.

    A reference with no ordinal means any record. Sessions take the spares in turn for it.
    """
    return -1 - (turn * accounts + account)


@dataclass
class Bindings:
    """The target's keys for each record, by kind and ordinal. Accounts are numbered from 0."""

    shared: dict[str, dict[int, Keys]] = field(default_factory=dict)
    # Kinds whose records differ between accounts have a binding for each account that uses one.
    personal: dict[str, dict[int, dict[int, Keys]]] = field(default_factory=dict)
    # Each person's account. Those who are not here take the accounts in turn.
    people: dict[int, int] = field(default_factory=dict)
    spare_turns: int = 1  # How many spare records each account has.
    coverage: dict[str, KindCoverage] = field(default_factory=dict)


@dataclass
class LoggedIn:
    """What one login of one account ended with."""

    values: dict[str, object]  # By address, such as `input.token`.
    jars: dict[str, CookieJar]
    renew_at: float = math.inf  # Seconds since the epoch.


@dataclass
class SetupOutcome:
    logged_in: dict[tuple[int, str], LoggedIn] = field(default_factory=dict)  # By account, login.
    summary: Setup = field(default_factory=Setup)
    warnings: list[str] = field(default_factory=list)
    failure: Reason | None = None
    refused_login: Sequence[LoginStep] = ()  # If that is the failure: its steps, for a trial.
