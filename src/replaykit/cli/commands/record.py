from __future__ import annotations

import shlex
from pathlib import Path
from typing import Annotated

import typer


def command(
    upstream: Annotated[
        str, typer.Option(metavar="URL", help="The app to record, such as http://localhost:3000.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The HAR to write.")] = Path(
        "recording.har"
    ),
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The proxy's port; 0 picks a free one.")
    ] = 8780,
    ca_file: Annotated[
        Path | None, typer.Option(help="Trust these certificates (PEM) for an https upstream.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the HAR if it exists.")] = False,
) -> None:
    """Record a HAR through a reverse proxy on loopback.

    Point a browser, a script or a test suite at the address that it prints, and press Ctrl-C when
    you are done. The HAR holds raw passwords and tokens: import it, and do not commit it.

    \b
    Example:
      replaykit record --upstream http://localhost:3000 -o checkout.har
    """
    from replaykit.service.recorder.proxy import record

    def announce(address: str) -> None:
        print(f"Recording to {output}. Open {address} and press Ctrl-C when done.", flush=True)

    count = record(upstream, output, port, ca_file, force, announce)
    print(f"Recorded {count} request{'' if count == 1 else 's'} in {output}.")
    if count:
        print("It holds raw credentials, so keep it private. Next:")
        print(f"  replaykit import {shlex.quote(str(output))} -o workload.yaml")
