"""The workload as a plain document: its services, its defaults, and its summary of the capture."""

from __future__ import annotations

import re
from collections.abc import Mapping

from replaykit.compiler.draft import Document
from replaykit.compiler.emit.declarations import Declarations, Names
from replaykit.compiler.emit.repeats import write_once
from replaykit.compiler.emit.steps import WorkloadBody, tidy
from replaykit.compiler.index.capture import Capture
from replaykit.correlate.entities import slug
from replaykit.detect.values import is_ip
from replaykit.detect.words import is_technical
from replaykit.importers.hosts import host_of
from replaykit.merge.fingerprints import Fingerprinted
from replaykit.merge.layout import LAYOUT, layouts_in
from replaykit.traffic.stats import ImportStats
from replaykit.workload.captured_hosts import MAX_HOSTS, fingerprints
from replaykit.workload.model import FORMAT_VERSION, Failure
from replaykit.workload.units import format_duration

_TIMEOUTS = (30, 60, 120, 300)


def _failure(slowest_success_us: int, is_timeline: bool) -> Document:
    """What differs from the defaults. The timeout outlasts the capture's slowest success."""
    enough = (seconds for seconds in _TIMEOUTS if seconds * 1e6 > 1.5 * slowest_success_us)
    timeout = next(enough, _TIMEOUTS[-1])
    section = {"timeout": format_duration(timeout)} if timeout != Failure.timeout else {}
    return section | ({"then": "continue"} if is_timeline else {})


def service_names(capture: Capture) -> dict[str, str]:
    """For each origin, the busiest first."""
    names = Names()
    for origin, _ in capture.origins.most_common():
        protocol, host = capture.protocols[origin], host_of(origin).removeprefix("www.")
        host = host.removeprefix("*.")
        is_named = host and host != "localhost" and not is_ip(host)
        base = (
            slug(host.partition(".")[0]) if is_named else "app" if protocol == "http" else protocol
        )
        names.give(origin, base)
    return {str(origin): name for origin, name in names.of.items()}


def stored_warnings(stats: ImportStats) -> list[str]:
    """People name captures after customers, so a file goes by its number."""
    warnings = stats.warnings
    for number, name in sorted(enumerate(stats.files, 1), key=lambda each: -len(each[1])):
        if warnings and not is_technical(re.sub(r"capture|pcap\w*|har\b|\d+", "file", name)):
            mention = re.compile(rf"(?<![\w.-]){re.escape(name)}(?![\w-])")
            warnings = [mention.sub(f"File {number}", warning) for warning in warnings]
    return warnings


def source_section(stats: ImportStats, sessions: Document, review: str) -> Document:
    section = {
        "formats": stats.formats,
        "seen": stats.seen,
        "kept": stats.kept,
        "left_out": dict(sorted((+stats.left_out).items())),
        "caveats": dict(sorted((+stats.caveats).items())),
        "clock": stats.clock,
        "sessions": sessions,
        "warnings": stored_warnings(stats),
        "review": review,
    }
    return {key: value for key, value in section.items() if value}


def workload_document(
    name: str,
    source: Document,
    capture: Capture,
    services: Mapping[str, str],
    seeds: Document,
    set_up: Document,
    declarations: Declarations,
    body: WorkloadBody,
    base: Fingerprinted | None,
) -> Document:
    """`base` is that of the workload that this one will be merged into."""
    entries: dict[str, Document] = {}
    layouts = layouts_in(base, services.values())
    for origin, service in services.items():
        entry = entries[service] = {"protocol": capture.protocols[origin], LAYOUT: layouts[service]}
        if origin:
            entry["captured_from"] = capture.captured_from.get(origin, origin)
        if members := capture.members.get(origin):
            entry["captured_hosts"] = fingerprints(map(host_of, members[:MAX_HOSTS]))
        if origin in capture.only_logged:
            entry["headers_missing"] = True
        if origin in capture.http2:
            entry["http_version"] = "2"
    for (service, compiler), steps in body.steps.items():
        compiler.finish_service(entries[service], steps)
        prefix = f"{service}_" if len(entries) > 1 else ""
        declarations.sections["input"] |= compiler.login(entries[service], prefix)
    for number, chain in enumerate(body.chains):
        write_once(chain, number, entries)
        if len(entries) == 1:
            del chain["service"]
    for entry in entries.values():
        del entry[LAYOUT]
    for (service, _), steps in body.steps.items():
        for step in steps:
            if step.get("json_style") == entries[service].get("json_style", []):
                del step["json_style"]
            tidy(step)
    declared = declarations.sections
    for entry in declared["input"].values():
        if entry.get("secret") is False:
            del entry["secret"]
    # What is sent comes first, then where its values come from, and last how it was captured.
    document = {
        "replaykit": FORMAT_VERSION,
        "name": slug(name),
        "chains": body.chains,
        "timeline": body.timeline,
        "input": declared["input"],
        **set_up,
        "seed": seeds,
        "gen": declared["gen"],
        "now": declared["now"],
        "derive": declared["derive"],
        "failure": _failure(capture.slowest_success_us, bool(body.timeline)),
        "services": entries,
        "source": source,
    }
    return {key: value for key, value in document.items() if value or value is False}
