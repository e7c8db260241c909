"""`replay --debug`: two iterations, one session at a time. The second shows only what is new."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Final, TextIO

from replaykit.detect.inner import is_random
from replaykit.fields.reply import Reply
from replaykit.replay.debug.causes import likely_cause
from replaykit.replay.debug.masking import MASK, Masker, is_secret_name
from replaykit.replay.debug.suspects import stored_evidence, suspect_lines, suspects
from replaykit.replay.http.head import decoded_body
from replaykit.replay.plan import Plan
from replaykit.replay.run import prepare, run
from replaykit.replay.session.executor import PreparedStep
from replaykit.replay.session.probe import NOT_AS_MEANT, Probe, StepFailed, StepSkipped
from replaykit.replay.session.state import Session
from replaykit.replay.session.values import Values
from replaykit.results.model import Result
from replaykit.traffic.exchange import to_text
from replaykit.wire.errors import ProtocolError
from replaykit.workload.filters import FILTERS, FilterError, as_text
from replaykit.workload.model import Load, Workload
from replaykit.workload.template import Ref, Template
from replaykit.workload.walk import fields, reached

_SHOWN_CHARACTERS: Final = 600
_SHOWN_WHEN_FAILED: Final = 2000
# Masking comes before cutting, with this much to spare, so that no secret is cut in half.
_MASKED_CHARACTERS: Final = 20_000
_NOT_TEXT: Final = re.compile("[\0-\x08\udc80-\udcff]")


def run_debug(workload: Workload, plan: Plan, output: TextIO, speed: float = 0.0) -> Result:
    kept = plan.load
    load = Load(iterations=2, concurrency=1, speed=speed, connections=kept.connections)
    load = replace(load, dataset=kept.dataset, region=kept.region)
    plan = prepare(workload, replace(plan, load=load, debug=True, cluster=None))
    transcript = _Transcript(workload, plan, output)
    result = run(workload, plan, observer=transcript)
    transcript.conclude()
    return result


def _secret_fields(value: object) -> Iterator[str]:
    """The tokens in a captured form or object, which a later request will send."""
    pairs = value.items() if isinstance(value, dict) else value if isinstance(value, list) else ()
    for name, inner in (pair for pair in pairs if type(pair) is tuple):
        if isinstance(inner, str) and inner and (is_secret_name(name) or is_random(inner)):
            yield inner
        elif isinstance(inner, dict):
            yield from _secret_fields(inner)


def _readable(message: bytes) -> tuple[str, str]:
    """The head and the body of a message; a protocol without heads has only a body."""
    head, blank_line, body = message.partition(b"\r\n\r\n")
    if not blank_line:
        head, body = b"", message
    with contextlib.suppress(ProtocolError):
        body = decoded_body(head + b"\r\n", body) if head else body
    text = to_text(body)
    if re.search(rb"(?i)\ncontent-type: *text/html", head):
        page = Reply(200, (), body, {}).html()
        page.strip_tags(["script", "style", "textarea"])
        text = "(text of the page) " + " ".join(page.text(separator=" ").split())
    if unreadable := _NOT_TEXT.search(text, 0, _MASKED_CHARACTERS):
        lines = text[: text.rfind("\n", 0, unreadable.start()) + 1]
        text = f"{lines}({len(body):,} bytes, not all text)"
    return to_text(head), text


class _Transcript:
    def __init__(self, workload: Workload, plan: Plan, output: TextIO) -> None:
        self._workload, self._output = workload, output
        self._divergence: list[str] = []
        self._mask = Masker()
        self._session = -1
        self._evidence = stored_evidence(workload).steps
        self._failed: set[str] = set()  # The steps whose failure has been shown.
        self._passwords = [target.password for target in plan.targets.values()]
        for inputs in (plan.inputs, *plan.accounts[:1000]):
            self._passwords += (
                str(text) for name, text in inputs.items() if self._is_secret_input(name)
            )
        values = Values(workload, plan, "debug")
        refs = {ref for _, field in fields(workload) for ref in field.value.refs}
        self._secret_refs = [values.reference(ref) for ref in refs if self._holds_secret(ref)]

    def finished(
        self,
        step: PreparedStep,
        session: Session,
        due: float,
        ready: float,
        probe: Probe,
        failure: StepFailed | None,
    ) -> None:
        self._enter(session)
        captured = list(self._extractions(step, session))
        self._learn(session)
        outcome = "FAILED" if failure else "ok"
        if failure and failure.kind == NOT_AS_MEANT:
            outcome = f"NOT AS MEANT ({probe.lack})"
        self._write(f"{step.name}: {outcome} in {(probe.done - due) * 1000:.1f} ms")
        is_repeat = session.iteration > 0
        if is_repeat and (not failure or step.name in self._failed):
            return
        if failure:
            self._failed.add(step.name)
        request, reply = probe.dialogue or (step.model.action.summary().encode(), b"")
        limit = _SHOWN_WHEN_FAILED if failure else _SHOWN_CHARACTERS
        self._show(">", request, limit)
        reply_text = self._show("<", reply, limit)
        for name, text in captured:
            self._write(f"  captured {name} = {self._mask(text)[:200]}")
        if failure:
            lines = [f"  expected: {failure.expected}", f"  got:      {failure.got}"]
            self._write(*lines)
            cause = likely_cause(step.model, failure, probe.status, reply_text)
            where = self._workload.where(step.model.line)
            evidence = self._evidence.get(step.name) if probe.status else None
            found = suspects(evidence, reply_text, is_repeat) if evidence else []
            self._divergence = self._divergence or [
                f"first step that diverged: {step.name} ({where})"
                + ", in the second iteration" * is_repeat,
                *lines,
                *(f"  {line}" for line in suspect_lines(found)),
                f"  likely cause: {cause}",
            ]
        self._write("")

    def skipped(self, step: PreparedStep, session: Session) -> None:
        self._write(f"{step.name}: skipped, since an earlier step failed")

    def conclude(self) -> None:
        self._write("", *(self._divergence or ["no step diverged"]), "")

    def _is_secret_input(self, name: str) -> bool:
        declared = self._workload.inputs.get(name)  # Other columns hold secret keys of records.
        return declared is None or declared.secret or is_secret_name(name)

    def _holds_secret(self, ref: Ref) -> bool:
        """Whether a value is made from a secret input, such as its hash or a Basic header."""
        if ref.source == "record":
            return self._workload.records[ref.names[0]].is_secret(ref.names[1])
        sources = list(reached(self._workload, Template((ref,))))
        return all(source.source in ("input", "derive", "got") for source in sources) and any(
            source.source == "input" and self._is_secret_input(source.names[0])
            for source in sources
        )

    def _enter(self, session: Session) -> None:
        if session.index != self._session:
            self._session, self._mask = session.index, Masker()
            for password in self._passwords:
                self._mask.learn(password)
            again = ", second iteration" * (session.iteration > 0)
            self._write(f"== session {session.index + 1}{again} ==")

    def _learn(self, session: Session) -> None:
        for get in self._secret_refs:
            with contextlib.suppress(StepSkipped, StepFailed, FilterError):
                self._mask.learn(as_text(get(session)))

    def _extractions(self, step: PreparedStep, session: Session) -> Iterator[tuple[str, str]]:
        for name, capture in step.model.action.capture.items():
            key = session.key_of(step.model.id, name)
            if key in session.values:
                value = session.values[key]
                text = value if isinstance(value, str) else as_text(FILTERS["json_value"](value))
                if capture.secret or is_secret_name(name):
                    for secret in (text, *_secret_fields(value)):
                        self._mask.learn(secret)
                    text = f"{MASK} ({len(text)} characters)"
                yield name, text

    def _show(self, arrow: str, message: bytes, limit: int) -> str:
        head, body = _readable(message)
        shown = self._mask(body[:_MASKED_CHARACTERS])[:limit]
        if len(body) > limit and len(shown) == limit:
            shown += f"... ({len(body):,} characters)"
        lines = [*self._mask(head[:_MASKED_CHARACTERS]).splitlines(), *shown.splitlines()]
        self._write(*(f"  {arrow} {line}" for line in lines))
        return f"{head}\n{body[:_MASKED_CHARACTERS]}"

    def _write(self, *lines: str) -> None:
        """What a target sends must not be able to steer the terminal."""
        encoding = self._output.encoding or "utf-8"
        for line in lines:
            plain = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)
            print(plain.encode(encoding, "backslashreplace").decode(encoding), file=self._output)
