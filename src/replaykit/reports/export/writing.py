"""Writing an export whole or not at all, and saying what it holds."""

from __future__ import annotations

import importlib.util
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from replaykit.errors import InputError, missing_extra
from replaykit.files import replacing
from replaykit.reports.export.har import write_har
from replaykit.reports.export.traffic import Traffic
from replaykit.workload.model import Workload
from replaykit.workload.tables import data_path
from replaykit.workload.units import counted


def export(workload: Workload, form: str, output: Path) -> Traffic:
    """Write `har` or `pcap`. The result holds the counts."""
    write = _writer(form)
    own = [
        workload.path,
        *([data_path(workload, workload.timeline.file)] if workload.timeline else []),
    ]
    if output.resolve() in (path.resolve() for path in own):
        raise InputError("the export would replace the workload", str(output), "choose another -o")
    traffic = Traffic(workload, keep_https=form == "har")
    with replacing(output) as file:
        write(traffic, file)
        if not traffic.requests:
            raise InputError(
                "the workload has no HTTP request to export",
                str(workload.path),
                excerpt="\n".join(_omissions(traffic)),
            )
    return traffic


def _writer(form: str) -> Callable[[Traffic, BinaryIO], None]:
    if form == "har":
        return write_har
    if not importlib.util.find_spec("scapy"):
        raise missing_extra("pcap-export", "writing a packet capture")
    from replaykit.reports.export.pcap import write_pcap

    return write_pcap


def _omissions(traffic: Traffic) -> list[str]:
    return [
        *(f"Left out: {what} ({count:,})" for what, count in traffic.left_out.most_common()),
        *(f"Note: {what} ({count:,})" for what, count in traffic.caveats.most_common()),
    ]


def summary_lines(traffic: Traffic, output: Path) -> list[str]:
    requests = counted(traffic.requests, "request")
    sessions = counted(traffic.sessions, "session")
    return [
        f"Wrote {output}: {requests} in {sessions}.",
        "Hosts, inputs and captured values are placeholders; replies are made from expectations.",
        *_omissions(traffic),
    ]
