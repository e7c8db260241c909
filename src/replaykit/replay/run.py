"""Running a workload from Python: `run(workload, plan)` gives a `Result`."""

from __future__ import annotations

import contextlib
import secrets
import time
from collections.abc import Callable
from typing import Final

from replaykit.errors import InputError
from replaykit.replay.debug.suspects import name_changes
from replaykit.replay.distribute.messages import ShardJob, ShardUpdate
from replaykit.replay.distribute.shard import run_shard
from replaykit.replay.http_versions import settle_versions
from replaykit.replay.measure import advice, validity
from replaykit.replay.measure.beside import slow_beside
from replaykit.replay.measure.collector import Collector, Progress
from replaykit.replay.measure.context import describe_run
from replaykit.replay.measure.fidelity import set_beside_capture
from replaykit.replay.measure.step_series import StepSlices
from replaykit.replay.plan import Plan, Shard
from replaykit.replay.schedule.pacing import has_rate, is_closed_loop, measured_duration, segments
from replaykit.replay.session.executor import Observer, step_names
from replaykit.results.merge import merge_windows
from replaykit.results.model import Generator, Phase, Result, Window
from replaykit.results.store import mark_unfinished
from replaykit.signals import on_stop_signals
from replaykit.workload.model import Workload
from replaykit.workload.units import counted

MAX_WORKERS: Final = 256
MAX_SESSIONS_PER_WORKER: Final = 200_000


def run(
    workload: Workload,
    plan: Plan,
    on_progress: Callable[[Progress], None] | None = None,
    observer: Observer | None = None,
) -> Result:
    """One run, with a new namespace for its fresh values. The result is not judged or saved.

    SIGINT, SIGTERM and SIGHUP end the load, and give a result that is `interrupted`. An `observer`
    is told of each step, and needs a run in one process.
    """
    if plan.out and (plan.logins or workload.records):
        mark_unfinished(plan.out)  # Set-up can take long, and the run can die in it.
    run_id, plan = secrets.token_hex(8), prepare(workload, plan).for_shards()
    if plan.prepared and plan.prepared.failure:
        context = describe_run(workload, plan, run_id, time.time())
        return Result(invalid=[plan.prepared.failure], context=context, setup=plan.prepared.summary)
    with contextlib.ExitStack() as stack:
        cluster = None
        if plan.cluster:
            from replaykit.replay.distribute.cluster import Cluster

            cluster = stack.enter_context(
                contextlib.closing(Cluster(plan.cluster, plan.load.region))
            )
        count = _shard_count(plan, cluster.size if cluster else 1)
        jobs = [ShardJob(workload, plan, run_id, Shard(number, count)) for number in range(count)]
        collector = stack.enter_context(contextlib.closing(Collector(plan, count, on_progress)))
        stack.enter_context(_stopping_on_signals(collector))
        telemetry = None
        if plan.telemetry:
            from replaykit.replay.measure.telemetry import Telemetry

            telemetry = stack.enter_context(Telemetry(plan.telemetry, plan.tls))
        if cluster or count > 1:
            from replaykit.replay.distribute.workers import LocalWorkers, coordinate

            pool = cluster or stack.enter_context(contextlib.closing(LocalWorkers()))
            coordinate(pool, jobs, collector)
        else:
            run_shard(jobs[0], _InProcess(collector), observer)
    result = _assemble(jobs[0], collector)
    if telemetry:
        result.target_metrics = telemetry.metrics(collector.started_at)
        result.warnings += telemetry.warnings()
    return result


def prepare(workload: Workload, plan: Plan) -> Plan:
    """Do what a run does first. A plan that is prepared once can serve several runs."""
    plan = settle_versions(workload, plan)
    if workload.version == 1:
        return plan
    from replaykit.replay.setup.run import set_up

    return set_up(workload, plan)


def _shard_count(plan: Plan, default: int) -> int:
    """Never more shards than sessions in flight, so that each has a share of the cap."""
    load = plan.load
    if (load.workers or 0) > MAX_WORKERS:
        raise InputError(f"--workers is at most {MAX_WORKERS}", fix="use one for each core")
    cap = load.concurrency if has_rate(load) else None
    if is_closed_loop(load):
        cap = int(max(segment.last for segment in segments(load)))
        if cap > (plan.concurrency_ceiling or cap):
            raise InputError("the concurrency is over --concurrency-ceiling", fix="lower it")
    count = min(
        load.workers or default, cap or MAX_WORKERS, plan.concurrency_ceiling or MAX_WORKERS
    )
    if (cap or 0) > count * MAX_SESSIONS_PER_WORKER:
        what = f"--concurrency is at most {MAX_SESSIONS_PER_WORKER:,} for each worker"
        raise InputError(what, fix="lower it, or add --workers")
    return count


class _InProcess:
    def __init__(self, collector: Collector) -> None:
        self._collector = collector

    def await_start(self) -> float:
        self._collector.start(lead_s=0.001)
        return self._collector.started_at

    def send(self, update: ShardUpdate) -> None:
        self._collector.add(update)

    def stop_reason(self) -> str:
        return self._collector.stop_reason


def _stopping_on_signals(collector: Collector) -> contextlib.AbstractContextManager[None]:
    def stop(*_: object) -> None:
        if not collector.started_at:
            raise KeyboardInterrupt  # There is nothing to save yet.
        collector.stop_reason = "interrupted"

    return on_stop_signals(stop)


def _side_by_side(windows: list[Window], names: list[str]) -> Window:
    merged = merge_windows(windows, max((window.duration_s for window in windows), default=0.0))
    merged.overrun_s = max((window.overrun_s for window in windows), default=0.0)
    merged.steps = {name: merged.steps[name] for name in names if name in merged.steps}
    return merged


def _waits_hold_back_load(workload: Workload, plan: Plan, result: Result) -> bool:
    """A rate starts its sessions whatever happens, and a number of passes sends them all."""
    if workload.timeline and result.generator.scheduled:
        return True
    if has_rate(plan.load):
        return Phase.SLOT_WAIT in result.measured.total.phases
    return bool(measured_duration(plan.load))


def _assemble(job: ShardJob, collector: Collector) -> Result:
    workload, plan, names = job.workload, job.plan, step_names(job.workload)
    reports = collector.reports.values()
    slices = StepSlices()
    for report in reports:
        slices.absorb(report.step_slices)
    result = Result(
        stopped=collector.stop_reason,
        context=describe_run(workload, plan, job.run_id, collector.started_at or time.time()),
        measured=_side_by_side([report.measured for report in reports], names),
        warmup=_side_by_side([report.warmup for report in reports], names),
        generator=Generator(
            workers=job.shard.of,
            scheduled=any(report.scheduled for report in reports),
            cpu_s=sum(report.cpu_s for report in reports),
            peak_memory_mb=sum(report.peak_memory_mb for report in reports),
            peak_in_flight=sum(report.peak_in_flight for report in reports),
            peak_sessions=sum(report.peak_sessions for report in reports),
            crowded_out=any(report.crowded_out for report in reports),
            samples=collector.health_samples(),
        ),
        step_series=slices.series(names),
        beside=slow_beside((report.flights for report in reports), names),
        series=collector.series,
    )
    if _waits_hold_back_load(workload, plan, result):
        start_s, whole = (
            result.warmup.duration_s,
            merge_windows([result.warmup, result.measured], 0),
        )
        end_s = start_s + result.measured.duration_s
        result.measured.stalls = collector.silences.stalls(whole.steps.values(), start_s, end_s)
    result.invalid = list(validity.reasons(workload, plan, result, reports, len(collector.lost)))
    result.warnings = [*advice.before_run(workload, plan), *advice.after_run(result, reports)]
    if plan.prepared:
        result.setup = plan.prepared.summary
        result.warnings += plan.prepared.warnings
    if failed := sum(report.failed_logins for report in reports):
        result.warnings.append(
            f"{counted(failed, 'login')} failed during the run, so some sessions were skipped "
            "or kept an old credential"
        )
    name_changes(workload, result)
    set_beside_capture(result, workload, plan, reports)
    return result
