"""The gate's record: its verdicts beside what was deployed, and what then went wrong."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Final, NamedTuple

from replaykit.analysis.gates.decision import EXIT_CODES, worst_verdict
from replaykit.analysis.history.model import Entry, GateRecord
from replaykit.analysis.history.runs import PastRun
from replaykit.errors import InputError
from replaykit.importers.times import parse_time
from replaykit.workload.tables import read_table
from replaykit.workload.units import counted

_COLUMNS: Final = ("time", "commit", "kind", "link")
_KINDS: Final = {
    "deployment": "deployment",
    "deploy": "deployment",
    "rollback": "deployment",
    "incident": "incident",
    "recovery": "recovery",
    "resolved": "recovery",
}
_SHORT_COMMIT: Final = 7
_MISSING: Final = "missing"


class Event(NamedTuple):
    at: datetime
    kind: str  # deployment, incident or recovery
    commit: str
    link: str


def read_events(path: Path) -> list[Event]:
    rows = read_table(path, "table of events", _COLUMNS, need_all=False)
    if missing := [name for name in _COLUMNS[:3] if name not in rows[0][1]]:
        what = f"the table of events has no column {' or '.join(missing)}"
        raise InputError(what, str(path), f"give it a header row such as: {','.join(_COLUMNS)}")
    events = []
    for line, cells in rows:
        where, kind = f"{path}:{line}", _KINDS.get(cells["kind"].lower())
        if kind is None:
            fix = "write deployment, rollback, incident or recovery"
            raise InputError("this event is of no known kind", where, fix)
        if (stamp := parse_time(cells["time"], UTC)) is None or stamp.date_guessed:
            fix = "write it like 2030-01-31T14:05:00Z"
            raise InputError("this event's time is unclear", where, fix)
        if kind == "deployment" and not cells["commit"]:
            raise InputError("this deployment has no commit", where, "fill it in")
        at = datetime.fromtimestamp(stamp[0] / 1e6, UTC)
        events.append(Event(at, kind, cells["commit"], cells.get("link", "")))
    return sorted(events, key=lambda event: event.at)


def gate_record(runs: Sequence[PastRun], events: Sequence[Event]) -> GateRecord:
    judged = _Judged(runs)
    deployments = [event for event in events if event.kind == "deployment"]
    incidents = [event for event in events if event.kind == "incident"]
    record = GateRecord(len(deployments), len(incidents))
    for event in deployments:
        verdict = judged.verdict(event.commit, event.at)
        if verdict == "failed":
            record.past_failed_gate.append(_entry(event, "its gate had failed"))
        elif verdict != "passed":
            detail = "no gate had run" if verdict == _MISSING else f"its gate was {verdict}"
            record.past_missing_gate.append(_entry(event, detail))
    for event in incidents:
        earlier = (each for each in reversed(deployments) if each.at <= event.at)
        live = next(
            (e for e in earlier if not event.commit or _same(e.commit, event.commit)), event
        )
        if judged.verdict(live.commit, live.at) == "passed":
            record.incidents_after_pass.append(_entry(event._replace(commit=live.commit), ""))
        if end := _end_of(event, events):
            record.recoveries_s.append((end.at - event.at).total_seconds())
    deployed = _Commits(event.commit for event in deployments)
    for commit, series in judged.by_commit.items():
        last = [each[-1] for each in series.values()]
        failed = [run for run in last if run.id.verdict == "failed"]
        if failed and not deployed.like(commit):
            names = ", ".join(sorted({run.workload for run in failed}))
            record.blocked.append(_of_run(failed[0], f"failed {names}"))
        record.retried_until_green += _retries(series.values())
    record.overrides = [*_overrides(runs)]
    return record


class _Commits:
    """Matches a short hash with a full one."""

    def __init__(self, commits: Iterable[str]) -> None:
        self._by_start: defaultdict[str, set[str]] = defaultdict(set)
        for commit in commits:
            self._by_start[commit[:_SHORT_COMMIT].lower()].add(commit)

    def like(self, commit: str) -> list[str]:
        near = self._by_start.get(commit[:_SHORT_COMMIT].lower(), ())
        return [other for other in near if _same(commit, other)]


def _same(first: str, second: str) -> bool:
    short, long = sorted((first.lower(), second.lower()), key=len)
    return short == long or (len(short) >= _SHORT_COMMIT and long.startswith(short))


class _Judged:
    def __init__(self, runs: Sequence[PastRun]) -> None:
        # A commit's runs, oldest first, for each workload and way of running it.
        self.by_commit: dict[str, dict[object, list[PastRun]]] = {}
        for run in runs:
            if run.id.commit and run.id.verdict in EXIT_CODES:
                series = self.by_commit.setdefault(run.id.commit, {})
                series.setdefault((run.workload, *sorted(run.conditions.items())), []).append(run)
        self._commits = _Commits(self.by_commit)

    def verdict(self, commit: str, at: datetime) -> str:
        """The worst of the latest verdicts that each workload had given by then."""
        known = (
            [run.id.verdict for run in series if run.at <= at]
            for each in self._commits.like(commit)
            for series in self.by_commit[each].values()
        )
        latest = [verdicts[-1] for verdicts in known if verdicts]
        return "failed" if "failed" in latest else worst_verdict(latest) if latest else _MISSING


def _end_of(incident: Event, events: Sequence[Event]) -> Event | None:
    """What ended an incident: its own recovery, or the next unclaimed recovery or deployment."""
    later = [event for event in events if event.at >= incident.at and event.kind != "incident"]
    recoveries = [event for event in later if event.kind == "recovery"]
    links = {event.link for event in events if event.kind == "incident" and event.link}
    own = [event for event in recoveries if incident.link and event.link == incident.link]
    unclaimed = [event for event in recoveries if event.link not in links]
    following = (e.at for e in events if e.kind == "incident" and e.at > incident.at)
    next_incident = next(following, datetime.max.replace(tzinfo=UTC))
    in_time = [event for event in unclaimed if event.at <= next_incident]
    fixes = [e for e in later if e.kind == "deployment" and e.at > incident.at]
    return next(iter([*own, *in_time, *fixes, *unclaimed]), None)


def _retries(all_series: Iterable[list[PastRun]]) -> Iterator[Entry]:
    """Commits that failed and later passed. Retrying an invalid or inconclusive run is fine."""
    for series in all_series:
        verdicts = [run.id.verdict for run in series]
        green = series[verdicts.index("passed")] if "passed" in verdicts else None
        failures = verdicts[: verdicts.index("passed")].count("failed") if green else 0
        if green and failures and not green.overrides:
            yield _of_run(green, f"{green.workload} passed after {counted(failures, 'failure')}")


def _overrides(runs: Sequence[PastRun]) -> Iterator[Entry]:
    """Each override once, from the first run that it excused."""
    uses: defaultdict[tuple[str, ...], list[PastRun]] = defaultdict(list)
    for run in runs:
        for each in run.overrides:
            uses[each.rule, each.owner, each.reason, each.link].append(run)
    for (rule, owner, reason, link), excused in uses.items():
        detail = f"{rule} in {counted(len(excused), 'run')}, for {owner}: {reason}"
        yield _of_run(excused[0], detail, link)


def _time(at: datetime) -> str:
    return at.astimezone(UTC).isoformat(timespec="seconds")


def _entry(event: Event, detail: str) -> Entry:
    return Entry(_time(event.at), event.commit, event.link, detail)


def _of_run(run: PastRun, detail: str, link: str = "") -> Entry:
    return Entry(_time(run.at), run.id.commit, link, detail)
