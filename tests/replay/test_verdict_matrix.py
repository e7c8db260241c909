"""Every way to pace a load, against every way for a target to behave, under generator limits.

All cells run at once, since they mostly wait. A target changes after a number of requests and not
at a time, and each claim holds however slow the machine is.
"""

import asyncio
import gc
import itertools
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from replaykit.analysis.gates.gate import gate
from replaykit.replay.plan import make_plan
from replaykit.replay.run import run
from replaykit.replay.targets import resolve_targets
from replaykit.results.model import Invalid
from replaykit.workload.load import load_workload
from replaykit.workload.model import Load, Stage
from tests.replay.test_timeline import after, write_timeline
from tests.support.raw_server import reply, write_workload
from tests.support.runs import policy

ASKED = 36  # In every mode but the closed loop.
MODES = {
    "closed_loop": Load(concurrency=2, duration=3),
    "rate": Load(rate=12, duration=3),
    "capped_rate": Load(rate=12, duration=3, concurrency=3),
    "stages": Load(stages=(Stage(rate=16, duration=1.5, ramp=True), Stage(rate=16, duration=1.5))),
    "timeline": Load(duration=3),
}
HEALTHY = ("healthy", "closing_idle")
BROKEN = ("slow", "hung", "restarting", "erroring")
LIMITS = ("ceiling", "frozen", "one_place")
STEPS = """
- {step: a, http: GET /a, expect: {status: 200}}
- {step: b, think: 100ms, http: GET /b, expect: {status: 200}}
"""
RULES = """
errors: {overall: {max: 1%}}
latency: {overall: {p95: 2s, min_samples: 2}}
throughput: {overall: {min: RATE/s}}
"""
TIMEOUT_S, SLOW_S, USUAL_S = 3.0, 2.2, 0.1
MACHINES_FAULTS = {
    Invalid.GENERATOR_LATE, Invalid.GENERATOR_SATURATED, Invalid.MACHINE_BUSY, "failed_by_lag",
}  # fmt: skip


def cells():
    """Each mode and behaviour runs free, and under one limit. Each limit meets each of them."""
    chance = random.Random(17)
    modes, behaviours = chance.sample([*MODES], 5), chance.sample([*HEALTHY, *BROKEN], 6)
    for (m, mode), (b, behaviour) in itertools.product(enumerate(modes), enumerate(behaviours)):
        for limit in ("free", LIMITS[(m + b) % len(LIMITS)]):
            yield mode, behaviour, limit, chance.randint(2, 5)


CELLS = sorted(cells())


class Target:
    def __init__(self, behaviour, turn):
        self.behaviour, self.turn = behaviour, turn
        self.requests = self.turned_away = 0
        self.down_until, self.open = 0.0, set()

    async def serve(self, reader, writer):
        self.open.add(writer)
        try:
            for served in itertools.count():
                await reader.readuntil(b"\r\n\r\n")
                if not (answer := await self.answer(served)):
                    break
                writer.write(answer)
        except (OSError, EOFError):
            pass
        finally:
            self.open.discard(writer)
            writer.close()

    async def answer(self, served):
        self.requests += 1
        behaviour = self.behaviour if self.requests > self.turn else "healthy"
        if behaviour == "closing_idle" and served >= 2:
            return None  # The idle timer rang while this request was on its way.
        if behaviour == "restarting" and not self.down_until:
            self.down_until = time.monotonic() + 0.5
            for writer in self.open:
                writer.close()
        if self.down_until and (time.monotonic() < self.down_until or self.turned_away < 6):
            self.turned_away += 1
            return None
        await asyncio.sleep({"slow": SLOW_S, "hung": TIMEOUT_S * 2}.get(behaviour, USUAL_S))
        if behaviour == "hung":
            return None
        is_error = behaviour == "erroring" and self.requests % 3 == 0
        return reply(503 if is_error else 200, body={"id": 1})


class Freeze:
    """Stops the generator's loop once, as a machine that swaps does."""

    def __init__(self):
        self.freezes = iter([0.8])

    def finished(self, *_):
        time.sleep(next(self.freezes, 0))

    def skipped(self, *_):
        pass


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("matrix")
    chains = load_workload(write_workload(folder, STEPS))
    rows = [(n * 80, n % 4, {"name": "a"}, after(n, 4)) for n in range(ASKED)]
    # The last row lies past the end of the run, so that there is no second pass.
    timeline = load_workload(write_timeline(folder, [*rows, (9000, 4, {"name": "a"}, {})]))
    # A closed loop asks for no rate, so a minimum there would be a claim about this machine.
    rules = {
        mode: policy(folder, RULES.replace("RATE", "0.1" if mode == "closed_loop" else "11"))
        for mode in MODES
    }
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()

    def play(cell):
        mode, behaviour, limit, turn = cell
        target, load = Target(behaviour, turn), MODES[mode]
        listening = asyncio.start_server(target.serve, "127.0.0.1", 0)
        server = asyncio.run_coroutine_threadsafe(listening, loop).result()
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        workload = timeline if mode == "timeline" else chains
        workload = replace(workload, failure=replace(workload.failure, timeout=TIMEOUT_S))
        plan = make_plan(workload, load, resolve_targets(workload, [url]))
        if limit == "ceiling":
            plan = replace(plan, rate_ceiling=4)
        elif limit == "one_place" and mode == "closed_loop":
            plan = replace(plan, load=replace(load, concurrency=1))
        elif limit == "one_place":
            plan = replace(plan, concurrency_ceiling=1)
        result = run(workload, plan, observer=Freeze() if limit == "frozen" else None)
        loop.call_soon_threadsafe(server.close)
        return result, gate(result, rules[mode]), target

    async def end_targets():
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)

    thresholds = gc.get_threshold()  # Runs that overlap would put back each other's.
    try:
        with ThreadPoolExecutor(30) as pool:
            return dict(zip(CELLS, pool.map(play, CELLS), strict=True))
    finally:
        gc.set_threshold(*thresholds)
        asyncio.run_coroutine_threadsafe(end_targets(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


@pytest.mark.parametrize("cell", CELLS, ids=lambda cell: "-".join(cell[:3]))
def test_no_verdict_is_false_and_no_request_is_lost(outcomes, cell):
    mode, behaviour, *_ = cell
    result, decision, target = outcomes[cell]
    window, total = result.measured, result.measured.total
    if mode != "closed_loop":
        assert total.sent + total.skipped + window.not_sent == ASKED
    if behaviour in HEALTHY:
        assert (total.failed, target.requests) == (0, total.sent + total.resent)
        assert behaviour == "closing_idle" or not total.resent
    assert decision.exit_code == right_exit_code(cell, result, decision), decision.reasons


def right_exit_code(cell, result, decision):
    """What the cell sets up decides, unless the run shows that this machine was too busy."""
    mode, behaviour, limit, _ = cell
    faults = {reason.code for reason in decision.invalid}
    is_disturbed = bool(faults & MACHINES_FAULTS)
    if behaviour in BROKEN:
        has_failed = any(check.outcome == "failed" for check in decision.checks)
        return 4 if is_disturbed and not has_failed else 3
    if result.measured.not_sent or (limit == "ceiling" and mode != "closed_loop"):
        return 4
    was_prompt = limit == "free" and result.measured.total.latency.max < 2 * USUAL_S * 1000
    return 4 if faults and (is_disturbed or not was_prompt) else 0
