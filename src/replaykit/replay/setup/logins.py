"""Logging accounts in, and keeping them logged in while set-up or the load goes on.

What a login gives becomes columns of its account in the plan, which steps read as they are sent.
"""

from __future__ import annotations

import asyncio
import contextlib
import json
import math
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Final

from replaykit.fields.extract import DECODERS
from replaykit.fields.reply import NotFound, Reply
from replaykit.replay.debug.suspects import changes_before
from replaykit.replay.http.cookies import CookieJar
from replaykit.replay.http.headers import literal
from replaykit.replay.plan import Plan
from replaykit.replay.session.probe import StepFailed, StepSkipped
from replaykit.replay.session.state import Session
from replaykit.replay.setup.sender import Sender, SetupAnswer, jars_of, map_concurrently
from replaykit.replay.setup.state import LoggedIn, LoginStep, SetupFailed
from replaykit.results.model import Invalid
from replaykit.traffic.exchange import to_text
from replaykit.workload.filters import FilterError
from replaykit.workload.model import Chain, Login, Step, Workload
from replaykit.workload.review.evidence import login_step_name
from replaykit.workload.steps.http import HttpAction
from replaykit.workload.walk import reached, step_refs

Key = tuple[int, str]  # An account, and the name of a login.

_ATTEMPTS: Final = 4  # Of a login that fails in a way that may pass, such as a 429.
_AT_ONCE_IN_THE_LOAD: Final = 256
# The share of a login's lifetime after which it is renewed, well before it expires.
_RENEW_AFTER: Final = 0.6
_SHORTEST_RENEWAL_S: Final = 0.25
_FIRST_PAUSE_S: Final = 1.0  # Between renewals that follow a failure; it doubles.
_LONGEST_PAUSE_S: Final = 60.0


class _Holder:
    """Registers a running session with a login, so that it gets the cookies of each renewal."""

    def __init__(self, session: Session, holders: set[_Holder]) -> None:
        self.values, self._holders = session.values, holders
        holders.add(self)

    def close(self) -> None:
        self._holders.discard(self)


class Logins:
    """Make it inside the running loop, and close it."""

    def __init__(self, workload: Workload, plan: Plan, sender: Sender) -> None:
        self.failed = 0  # How many renewals, and logins of single sessions, have failed.
        self._workload, self._plan, self._sender = workload, plan, sender
        self._logged_in = plan.prepared.logged_in if plan.prepared else {}
        self._steps = {
            name: [_without_own_inputs(workload, login, step) for step in login.steps]
            for name, login in workload.logins.items()
        }
        self._holders: defaultdict[Key, set[_Holder]] = defaultdict(set)
        self._timers: dict[Key, asyncio.TimerHandle] = {}
        self._renewals: dict[Key, asyncio.Task[None]] = {}
        self._pauses: dict[Key, tuple[float, float]] = {}  # When one ends, and its length.
        self._used_by: dict[int, list[str]] = {}

    def close(self) -> None:
        for timer in self._timers.values():
            timer.cancel()
        for renewal in self._renewals.values():
            renewal.cancel()
        self._sender.close()

    async def log_in(self, accounts: Sequence[int]) -> None:
        """Log in the accounts that are not logged in, or are due for renewal.

        Raises SetupFailed.
        """

        async def log_in_account(account: int) -> None:
            for name in self._plan.logins:
                known = self._logged_in.get((account, name))
                if known is None or known.renew_at <= time.time():
                    self._adopt((account, name), await self._perform(account, name, bool(known)))
                else:
                    self._schedule((account, name), known.renew_at - time.time())

        # The first goes alone, so that a login that cannot work locks no other account out.
        await map_concurrently(log_in_account, accounts[:1])
        await map_concurrently(log_in_account, accounts[1:])

    def keep_fresh(self) -> None:
        """Schedule the renewal of every login."""
        for key, known in self._logged_in.items():
            self._schedule(key, known.renew_at - time.time())

    def give_cookies(self, session: Session, account: int, names: Iterable[str]) -> None:
        """Start a session with copies of the jars that its account's logins ended with."""
        for name in names:
            if known := self._logged_in.get((account, name)):
                _fill_jars(session.values, known, None)
                session.resources["login", name] = _Holder(session, self._holders[account, name])

    async def log_in_alone(self, session: Session, account: int, names: Collection[str]) -> bool:
        """Give a session a login that no other shares. False if that failed."""
        session.values["own_login"] = True
        for name in self._plan.logins:
            if name in names or not names:
                try:
                    own = await self._perform(account, name, True)
                except SetupFailed:
                    self.failed += 1
                    return False
                session.values.update(own.values.items())
                _fill_jars(session.values, own, None)
        return True

    def refused(self, chain: Chain, step: Step, session: Session, account: int) -> None:
        """After an unexpected 401, renew the login that the step used, with a growing pause."""
        if "own_login" in session.values:
            return
        held = [name for name in self._plan.logins if ("login", name) in session.resources]
        for name in held or self._logins_of(chain, step):
            key = (account, name)
            if key in self._logged_in and self._pauses.get(key, (0.0, 0.0))[0] <= time.time():
                self._pause(key)
                self._renew_soon(key)

    def _logins_of(self, chain: Chain, step: Step) -> list[str]:
        if id(step) not in self._used_by:
            used = {ref.address for ref in step_refs(self._workload, chain, step)}
            used.update(source for slot in step.row.values() for source in slot.sources)
            logins = self._workload.logins
            self._used_by[id(step)] = [
                name for name in self._plan.logins if f"input.{logins[name].credential}" in used
            ]
        return self._used_by[id(step)]

    def _pause(self, key: Key) -> float:
        ended, length = self._pauses.get(key, (0.0, 0.0))
        is_recent = time.time() < ended + length
        length = min(length * 2, _LONGEST_PAUSE_S) if is_recent else _FIRST_PAUSE_S
        self._pauses[key] = time.time() + length, length
        return length

    def _schedule(self, key: Key, delay: float) -> None:
        if key in self._timers:
            self._timers.pop(key).cancel()
        if delay < 1e9:
            loop = asyncio.get_running_loop()
            self._timers[key] = loop.call_later(max(delay, 0.0), self._renew_soon, key)

    def _renew_soon(self, key: Key) -> None:
        if key not in self._renewals:
            self._renewals[key] = asyncio.create_task(self._renew(key))

    async def _renew(self, key: Key) -> None:
        try:
            self._adopt(key, await self._perform(*key, True))
        except SetupFailed:
            self.failed += 1
            self._schedule(key, self._pause(key))
        finally:
            del self._renewals[key]

    def _adopt(self, key: Key, fresh: LoggedIn) -> None:
        """Put a login's result into use: in the plan's account, and in running sessions' jars."""
        stale, self._logged_in[key] = self._logged_in.get(key), fresh
        columns = self._plan.accounts[key[0]]
        for address, value in fresh.values.items():
            columns[address.removeprefix("input.")] = value
        for holder in self._holders[key]:
            _fill_jars(holder.values, fresh, stale)
        self._schedule(key, fresh.renew_at - time.time())

    async def _perform(self, account: int, name: str, is_repeat: bool) -> LoggedIn:
        for attempt in range(_ATTEMPTS):
            began, session = time.time(), self._sender.session(account)
            with contextlib.closing(session):
                replies: list[Reply] = []
                for step in self._steps[name]:
                    answer = await self._sender.send(step, session)
                    replies.append(answer.reply)
                    if answer.failure:
                        break
                else:
                    done = self._logged_in_from(account, name, session, replies, began)
                    if is_repeat:
                        done.values |= await self._secrets(name, session, done)
                    return done
            if not answer.is_transient or attempt + 1 == _ATTEMPTS:
                break
            await asyncio.sleep(answer.pause(attempt))
        raise self._failure(account, name, replies, answer)

    def _logged_in_from(
        self, account: int, name: str, session: Session, replies: list[Reply], began: float
    ) -> LoggedIn:
        login, jars = self._workload.logins[name], jars_of(session)
        values: dict[str, object] = {}
        for given, template in login.gives.items():
            try:
                values[f"input.{given}"] = self._sender.values.value(template)(session)
            except (StepSkipped, StepFailed, FilterError):
                values[f"input.{given}"] = ""
        credential = str(values.get(f"input.{login.credential}") or "")
        # A cookie may have another name on this target, and then the jar is the credential.
        if login.gives and not credential and not any(jar.values() for jar in jars.values()):
            message = f"login {name} gave no {login.credential} for {self._who(account)}"
            raise SetupFailed(Invalid.CREDENTIALS_REFUSED, f"{message}; check the credentials")
        lifetime = min(login.lasts or math.inf, stated_lifetime(credential, replies, jars.values()))
        return LoggedIn(values, jars, began + max(lifetime * _RENEW_AFTER, _SHORTEST_RENEWAL_S))

    async def _secrets(self, name: str, session: Session, done: LoggedIn) -> dict[str, object]:
        """Read an account's secret keys again.

        One such as a CSRF token lasts for only one login.
        """
        found: dict[str, object] = {}
        session.values.update(done.values.items())
        for kind_name, kind in self._workload.records.items():
            keys = [key for key in kind.keys if kind.of and kind.is_secret(key)]
            for step in kind.lists if keys and name in (kind.login or (name,)) else ():
                await self._sender.send(step, session)
                for key in keys:
                    if (value := session.values.get(f"got.{step.id}.{key}")) is not None:
                        found.setdefault(f"record.{kind_name}.{key}", value)
        return found

    def _who(self, account: int) -> str:
        file = self._plan.accounts_file
        return f"row {account + 1} of {file}" if file else "the account"

    def _failure(
        self, account: int, name: str, replies: list[Reply], answer: SetupAnswer
    ) -> SetupFailed:
        assert answer.failure
        sent = [
            LoginStep(login_step_name(name, step.id), step, reply, None)
            for step, reply in zip(self._steps[name], replies, strict=False)
        ]
        last = sent[-1] = sent[-1]._replace(failure=answer.failure)
        detail = f"{last.step.id} expected {answer.failure.expected}, got {answer.failure.got}"
        who, status = self._who(account), answer.reply.status
        if answer.is_transient or (not status and answer.failure.phase != "request"):
            fix = "raise the target's limit on logins" if status == 429 else "check the target"
            message = f"login {name} did not get through for {who} ({detail}); {fix}"
            return SetupFailed(Invalid.TARGET_UNREACHABLE, message)
        fix = changes_before(self._workload, last.name, "check the credentials")
        message = f"the target refused login {name} for {who} ({detail}); {fix}"
        return SetupFailed(Invalid.CREDENTIALS_REFUSED, message, sent)


def logins_for_the_load(workload: Workload, plan: Plan) -> Logins:
    logins = Logins(workload, plan, Sender(workload, plan, _AT_ONCE_IN_THE_LOAD))
    logins.keep_fresh()
    return logins


def _fill_jars(values: dict[object, object], fresh: LoggedIn, stale: LoggedIn | None) -> None:
    for key, jar in fresh.jars.items():
        own = values.setdefault(key, CookieJar())
        assert isinstance(own, CookieJar)
        own.take_from(jar, stale.jars.get(key) if stale else None)


def _without_own_inputs(workload: Workload, login: Login, step: Step) -> Step:
    """A login's step, without the service's headers that need what this login will give."""
    action, inputs = step.action, {f"input.{name}" for name in login.gives}
    assert isinstance(action, HttpAction)
    inherited = action.inherited(workload.services[step.service], Chain(name="", items=()))
    names = {
        found.name
        for found in inherited
        if any(ref.address in inputs for ref in reached(workload, found.value))
    }
    removed = tuple((literal(name), None) for name in sorted(names))
    return replace(step, action=replace(action, headers=action.headers + removed))


def stated_lifetime(credential: str, replies: Iterable[Reply], jars: Iterable[CookieJar]) -> float:
    """How many seconds the target says that a login lasts; infinity if it does not say.

    It is the least of `expires_in`, a JWT's `exp` and the cookie's expiry.
    """
    figures = [*_of_token(credential.rpartition(" ")[2])]
    for reply in replies:
        with contextlib.suppress(NotFound):
            figures += _expires_in(reply.json(), 3)
    expiries = [(to_text(value), at) for jar in jars for value, at in jar.expiries()]
    if credential:
        figures += (at - time.time() for value, at in expiries if value and value in credential)
    elif expiries:
        # Any of the cookies may be the one that matters.
        figures.append(min(at for _, at in expiries) - time.time())
    return min((seconds for seconds in figures if seconds > 0), default=math.inf)


def _of_token(text: str) -> Iterator[float]:
    with contextlib.suppress(ValueError, LookupError, TypeError, AttributeError, OverflowError):
        claims = json.loads(DECODERS["jwt"](text))
        # Counting from `iat` leaves out any difference between the two clocks.
        yield float(claims["exp"]) - float(claims.get("iat", time.time()))


def _expires_in(document: Any, depth: int) -> Iterator[float]:
    for name, value in document.items() if isinstance(document, dict) and depth else ():
        if name.lower().replace("_", "") == "expiresin":
            with contextlib.suppress(ValueError, TypeError, OverflowError):
                yield float(value)
        yield from _expires_in(value, depth - 1)
