"""replaykit import"""

from __future__ import annotations

import gc
import os
import signal
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from replaykit.cli.load_options import RunOptions, with_run_options
from replaykit.errors import ExitCode, InputError
from replaykit.importers.options import FORMATS

Many = list[str] | None
# A trial takes the options that say where to send, and as whom. It sets its own load.
_NOT_FOR_A_TRIAL = (
    "profile", "iterations", "speed", "rate", "concurrency", "duration", "warmup", "arrivals",
    "stage", "burst", "connections", "workers", "cluster", "abort_on_errors", "no_setup",
    "bindings", "dataset", "random_seed", "traceparent", "telemetry", "region", "commit",
    "environment", "deployment", "label",
)  # fmt: skip


def _option(metavar: str, text: str, *names: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(
        *names, metavar=metavar, help=text, show_default=False
    )
    return option


@with_run_options(without=_NOT_FOR_A_TRIAL)
def command(
    captures: Annotated[
        list[Path],
        typer.Argument(metavar="CAPTURE...", help="Files, folders, or - for standard input."),
    ],
    output: Annotated[Path, _option("W.yaml", "The workload to write.", "--output", "-o")],
    options: RunOptions,
    keep_all: Annotated[
        bool, typer.Option("--all", help="Keep static assets, cache hits and third parties too.")
    ] = False,
    update: Annotated[
        bool, typer.Option("--update", help="Merge into an existing workload, and keep its edits.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Overwrite an existing workload.")] = False,
    since: Annotated[str | None, _option("TIME", "Keep requests from this time on.")] = None,
    until: Annotated[str | None, _option("TIME", "Keep requests before this time.")] = None,
    host: Annotated[Many, _option("GLOB", "Keep only these hosts. Repeatable.")] = None,
    include: Annotated[
        Many, _option("GLOB", "Keep only these paths. Repeatable.", "--include", "--path")
    ] = None,
    exclude: Annotated[Many, _option("GLOB", "Leave out these paths. Repeatable.")] = None,
    sample: Annotated[
        str | None, _option("SHARE", "Keep this share of whole sessions: 10% or 0.1.")
    ] = None,
    session_key: Annotated[
        str | None, _option("NAME", "The cookie or header that identifies a session.")
    ] = None,
    policy: Annotated[
        Path | None,
        _option("FILE", "Rules that keep, drop, replace, map, link or generate fields."),
    ] = None,
    key_file: Annotated[
        Path | None, _option("FILE", "A key that keeps stand-ins stable; also REPLAYKIT_KEY.")
    ] = None,
    example: Annotated[
        list[Path] | None,
        _option("FILE", "One person's HAR, which shows a log's logins and bodies. Repeatable."),
    ] = None,
    body: Annotated[
        Many, _option("'POST /path=FILE'", "A body for a write that was logged without one.")
    ] = None,
    keylog: Annotated[
        Path | None, _option("FILE", "TLS secrets for a PCAP (SSLKEYLOGFILE).")
    ] = None,
    descriptor_set: Annotated[
        list[Path] | None, _option("FILE", "Protobuf descriptors, for gRPC field names.")
    ] = None,
    format: Annotated[str | None, _option("NAME", f"Skip detection: {', '.join(FORMATS)}.")] = None,
    log_format: Annotated[str | None, _option("TEXT", "Your server's own format string.")] = None,
    field_map: Annotated[
        Many, _option("FIELD=KEY", "The key or column of a field. Repeatable.")
    ] = None,
    timezone: Annotated[
        str | None, _option("ZONE", "Of times that have no offset. Default: UTC.")
    ] = None,
    processes: Annotated[
        int,
        typer.Option("--workers", metavar="N", min=1, max=64, help="Processes for a large log."),
    ] = 1,
    targets: Annotated[
        Many, _option("[SERVICE=]URL", "Run the workload here, and repair it. Repeatable.", "--try")
    ] = None,
    try_host: Annotated[
        Many, _option("[SERVICE=]NAME", "For --try: the Host header, as replay's --host.")
    ] = None,
) -> None:
    """Turn HAR files, access logs or packet captures into a sanitized workload.

    With --try, exits 0 if the workload ran there. Otherwise it is still written, and exits 4.

    \b
    Example:
      replaykit import incident.har -o workloads/checkout.yaml
    """
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # numpy's idle threads would spin.
    gc.set_threshold(100_000, 20, 100)  # Loading modules makes many objects and no garbage.
    from replaykit.cli import import_options as parse
    from replaykit.cli.import_summary import import_progress, show, summary
    from replaykit.compiler.pipeline import ImportOptions, import_captures
    from replaykit.importers.filters import Selection
    from replaykit.importers.options import ReadOptions

    # So that temporary files are removed on this way out too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    times = parse.moment("--since", since, timezone), parse.moment("--until", until, timezone)
    sending = replace(options, host=try_host)
    if not targets and sending != RunOptions():
        what = "the options for a target and its inputs need --try"
        raise InputError(what, fix="add --try URL, or give them to replay instead")
    importing = ImportOptions(
        read=ReadOptions(
            format, log_format, parse.pairs("--field-map", field_map), keylog, timezone
        ),
        selection=Selection(
            keep_all, *times, tuple(host or ()), tuple(include or ()), tuple(exclude or ())
        ),
        sample=parse.share(sample),
        session_key=session_key,
        key=parse.stand_in_key(key_file),
        policy=policy,
        bodies={route: Path(file) for route, file in parse.pairs("--body", body).items()},
        force=force,
        update=update,
        descriptor_sets=descriptor_set or (),
        examples=example or (),
        workers=processes,
    )
    if not targets:
        with import_progress() as progress:
            imported = import_captures(captures, output, importing, progress)
        show(summary(imported))
        gc.freeze()  # The process is about to end, and need not look for garbage first.
        return
    from replaykit.trial.loop import import_with_trial

    with import_progress() as progress:
        tried = import_with_trial(
            captures, output, importing, lambda workload: sending.plan(workload, targets), progress
        )
    show(summary(tried.imported, tried))
    raise typer.Exit(ExitCode.PASSED if tried.ran else ExitCode.INVALID_RUN)
