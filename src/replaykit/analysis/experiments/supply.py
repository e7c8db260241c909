"""Requests that are ready to release: their sessions have done what must come first."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from replaykit.analysis.experiments.keys import ContendedKey
from replaykit.analysis.experiments.operations import is_login, is_read
from replaykit.replay.trials import Releaser, Script, Sent, Shot, TrialSession

_PREPARED_AT_ONCE = 8


class Unmeasurable(Exception):
    """The step does not succeed even alone. `sent` is the first request that failed."""

    def __init__(self, sent: Sent) -> None:
        super().__init__(describe_failure(sent))
        self.sent, self.at_login = sent, is_login(sent.call.step)


def describe_failure(sent: Sent) -> str:
    assert sent.failure is not None
    why = f", since it had {sent.lacked}" if sent.lacked else ""
    return f"{sent.call.name} expected {sent.failure.expected}, got {sent.failure.got}{why}"


@dataclass
class Supply:
    """Prepares sessions for one operation. A `Shot` is a session with its next request."""

    releaser: Releaser
    scripts: Sequence[Script]
    key: ContendedKey | None = None
    records: Sequence[object] = ()  # Given to requests in turn; if empty, each uses its own.
    one_session: bool = False
    repeatable: bool = True  # False once a read has turned out to work only once.
    # Sessions that have already sent some of the earlier steps.
    spare: list[TrialSession] = field(default_factory=list)
    _kept: dict[int, TrialSession] = field(default_factory=dict, init=False)

    @property
    def reuses_sessions(self) -> bool:
        """A read can be sent again, which saves a login for each request."""
        first = self.scripts[0]
        return self.repeatable and is_read(first.call.step) and any(s.before for s in self.scripts)

    async def shots(self, count: int, width: int, start: int = 0) -> list[Shot]:
        """`count` requests, from number `start`; no two in a group of `width` share a session."""
        numbers = [n % width if self.reuses_sessions else n for n in range(start, start + count)]
        limit = asyncio.Semaphore(_PREPARED_AT_ONCE)

        async def prepare(number: int) -> Shot:
            async with limit:
                return await self._shot(number)

        distinct = [0] if self.one_session else list(dict.fromkeys(numbers))
        ready = dict(zip(distinct, await asyncio.gather(*map(prepare, distinct)), strict=True))
        return [ready.get(number) or ready[0] for number in numbers]

    async def _shot(self, number: int) -> Shot:
        script = self.scripts[number % len(self.scripts)]
        pins = {}
        if self.key and self.records:
            pins[self.key.ref] = self.records[number % len(self.records)]
        client = self._kept.get(number) or self._spare_for(script)
        upstream = pins if self.key and self.key.upstream else {}
        await self.releaser.begin(client, script)
        await self.releaser.advance(client, script.before, upstream)
        if self.reuses_sessions:
            self._kept[number] = client
        return Shot(client, script.call, pins)

    def _spare_for(self, script: Script) -> TrialSession:
        for index, client in enumerate(self.spare):
            # A session that is logged in, or names records, cannot stand for another person's.
            fits = not self.releaser.has_people or client.session.user == script.user
            if fits and client.done == script.before[: len(client.done)]:
                return self.spare.pop(index)
        return self.releaser.new_client(script.user)

    def finish(self, shots: Iterable[Shot]) -> None:
        if not self.reuses_sessions:
            for shot in shots:
                shot.client.session.close()

    async def release(self, count: int) -> list[Sent]:
        """Send one unmeasured group. For a failed request, its session's first failure is given."""
        shots = await self.shots(count, count)
        sent = await self.releaser.release(shots)
        self.finish(shots)
        pairs = zip(sent, shots, strict=True)
        return [[*shot.client.failed, own][0] if own.failure else own for own, shot in pairs]

    async def alone_ms(self, tries: int) -> float:
        """The step's best latency with nothing beside it."""
        times: list[float] = []
        for _ in range(tries):
            [sent] = await self.release(1)
            if sent.failure and times and self.reuses_sessions:
                self.repeatable, self._kept = False, {}
                [sent] = await self.release(1)
            if not sent.failure:
                times.append(sent.latency_ms)
            elif not times:
                raise Unmeasurable(sent)
        return min(times)

    def pinned(self, records: Sequence[object], one_session: bool = False) -> Supply:
        """A copy whose requests name these records."""
        return replace(self, records=records, one_session=one_session)
