"""Finding a step's answer among a socket's messages, however many pushes come between."""

from __future__ import annotations

import asyncio
import contextlib
import re
from collections.abc import Callable, Iterable
from typing import Final

from replaykit.fields.framing import is_error, split_envelope
from replaykit.fields.reply import NotFound, Reply
from replaykit.protocols.protobuf.driver import compile_field_extraction
from replaykit.protocols.protobuf.step import FieldExtraction
from replaykit.protocols.websocket.connection import Received, Socket
from replaykit.protocols.websocket.step import WebSocketMessage
from replaykit.replay.clock import now
from replaykit.replay.http.expect import Check, content_checks, value_checks
from replaykit.replay.http.reply import compile_extraction
from replaykit.replay.session.probe import StepFailed, mismatch
from replaykit.replay.session.state import Session
from replaykit.replay.session.values import Values
from replaykit.workload.model import Extraction, Step
from replaykit.workload.steps.http import HttpExpect, HttpExtraction

# A message that followed the step's own in the capture may precede it at replay. So if no answer
# comes for this long, earlier unread messages are tried too.
_PATIENCE_S: Final = 1.0
# An error where an answer was due ends the wait early, instead of at the timeout.
_ERROR: Final = re.compile(rb'\{\s*"(?:(?:type|event|status)"\s*:\s*"error"|error"\s*:\s*["{])')

Take = Callable[[Reply, Session], object]


class _Message(Reply):
    """A message as a `Reply`. Its JSON may be inside an envelope, such as Socket.IO's."""

    inside: Reply | None = None

    @classmethod
    def of(cls, data: bytes) -> _Message:
        payload = split_envelope(data).payload
        return cls(
            101, (), data, {}, inside=None if payload == data else Reply(101, (), payload, {})
        )

    def json(self) -> object:
        return self.inside.json() if self.inside else super().json()


def _checks(values: Values, rules: HttpExpect | None) -> list[Check]:
    return [*content_checks(rules), *value_checks(values, rules)] if rules else []


def _compile_take(values: Values, step: Step, capture: Extraction) -> Take:
    if isinstance(capture, FieldExtraction):
        take = compile_field_extraction(values, step, capture)
        return lambda message, session: take([message.body], session)
    assert isinstance(capture, HttpExtraction)
    return compile_extraction(values, step, capture)


class Answers:
    """What one step waits for."""

    def __init__(self, values: Values, step: Step, action: WebSocketMessage) -> None:
        judged = "expect_mismatch" in values.workload.failure.when
        self.step_id, self.timeout = step.id, values.workload.failure.timeout
        self.waits = bool(action.wait_for or action.expect)
        self.wanted = " and ".join(action.wait_for.phrases()) if action.wait_for else ""
        self.selectors = _checks(values, action.wait_for)
        self.checks = _checks(values, action.expect if judged else None)
        self.takes = {n: _compile_take(values, step, each) for n, each in action.capture.items()}


class Wait:
    """One session's wait. `after` is the number of the last message before its own was sent."""

    def __init__(self, answers: Answers, socket: Socket, session: Session, after: int) -> None:
        self._answers, self._socket, self._session, self._after = answers, socket, session, after
        self._unanswered = answers.waits
        self._missing = {n: take for n, take in answers.takes.items() if session.wants(n)}
        self._was_refused = False
        self._passed: list[Received] = []
        self.used: list[Received] = []
        self.last: Received | None = None  # The latest message that it looked at.

    @property
    def is_over(self) -> bool:
        return not (self._unanswered or self._missing)

    async def run(self) -> None:
        if self.is_over:
            return
        began, timeout = now(), self._answers.timeout
        patience = min(_PATIENCE_S, timeout / 2)
        if await self._read_until(began + patience):
            return
        older = [message for message in self._socket.unread if message.number <= self._after]
        if self._offer(reversed(older)):
            return
        while not self._was_refused and not self._socket.ended and now() < began + timeout:
            if await self._read_until(min(now() + patience, began + timeout)):
                return
        raise self._failure()

    async def _read_until(self, deadline: float) -> bool:
        socket = self._socket
        while True:
            fresh = socket.unread_after(self.last.number if self.last else self._after)
            self.last = fresh[-1] if fresh else self.last
            self._was_refused |= any(_ERROR.match(m.data) or is_error(m.data) for m in fresh)
            if self._offer(fresh):
                return True
            if socket.ended or now() >= deadline:
                return False
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(deadline - now()):
                    await socket.changed()

    def _offer(self, messages: Iterable[Received]) -> bool:
        """Try messages as the answer, then for extractors. True once the step has all it needs."""
        for received in messages:
            if not self._unanswered:
                self._capture(received)
            elif self._is_answer(message := _Message.of(received.data)):
                self._unanswered = False
                self._use(received)
                for check in self._answers.checks:
                    check(message, self._session)
                for candidate in (received, *reversed(self._passed)):
                    self._capture(candidate)
            elif self._missing:
                self._passed = [*self._passed[-63:], received]
            if self.is_over:
                break
        return self.is_over

    def _is_answer(self, message: _Message) -> bool:
        try:
            for check in self._answers.selectors:
                check(message, self._session)
        except StepFailed as failure:
            if failure.kind != "expect_mismatch":
                raise
            return False
        return True

    def _capture(self, received: Received) -> None:
        message = _Message.of(received.data)
        for name, take in [*self._missing.items()]:
            with contextlib.suppress(NotFound):
                self._session.keep(self._answers.step_id, name, take(message, self._session))
                del self._missing[name]
                self._use(received)

    def _use(self, received: Received) -> None:
        if received not in self.used:
            self.used.append(received)
            self._socket.take(received)

    def _failure(self) -> StepFailed:
        answers, ended = self._answers, self._socket.ended
        condition = answers.wanted and f" where {answers.wanted}"
        if self._was_refused:
            return mismatch(f"an answer{condition}", "an error message")
        got = ended or ("only other messages" if self.last else "none")
        within = "" if ended else f" in {answers.timeout:g}s"
        if not self._unanswered:
            expected = f"a value to capture as {next(iter(self._missing))}{within}"
            return StepFailed("capture_missing", "capture", expected, got)
        expected = f"a message{within}{condition}"
        return StepFailed("protocol_error" if ended else "timeout", "first_byte", expected, got)
