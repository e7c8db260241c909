"""replaykit export"""

from __future__ import annotations

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


class ExportFormat(StrEnum):
    HAR = "har"
    PCAP = "pcap"


def command(
    path: Annotated[Path, typer.Argument(metavar="WORKLOAD", help="A workload's YAML file.")],
    to: Annotated[
        ExportFormat, typer.Option(case_sensitive=False, help="pcap needs the pcap-export extra.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="Where to write.")],
) -> None:
    """Write one iteration of a workload's HTTP traffic as a HAR file or a packet capture.

    Nothing is sent. Hosts, inputs and captured values are placeholders, and replies are made up
    from what each step expects. Steps of other protocols are left out, and counted.

    \b
    Example:
      replaykit export workloads/checkout.yaml --to har -o checkout.har
    """
    from replaykit.reports.export.writing import export, summary_lines
    from replaykit.workload.load import load_workload

    traffic = export(load_workload(path), to.value, output)
    print(*summary_lines(traffic, output), sep="\n")
