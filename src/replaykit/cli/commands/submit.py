from __future__ import annotations

import math
import sys
from pathlib import Path
from typing import Annotated

import typer

from replaykit.errors import ExitCode, InputError


def _say(line: str) -> None:
    # A line from the runner must not move the cursor, or start a line of its own in a CI log.
    print("".join(c if c.isprintable() else " " for c in line), file=sys.stderr, flush=True)


def command(
    runner: Annotated[str, typer.Option(envvar="REPLAYKIT_RUNNER", help="The runner's URL.")],
    scenario: Annotated[str, typer.Argument(help="One of the runner's scenarios.")] = "",
    environment: Annotated[str, typer.Option(help="One of the runner's environments.")] = "",
    commit: Annotated[
        str | None,
        typer.Option(
            envvar=["GITHUB_SHA", "GIT_COMMIT", "CI_COMMIT_SHA"], help="The commit under test."
        ),
    ] = None,
    rate: Annotated[float | None, typer.Option(help="Requests a second.")] = None,
    concurrency: Annotated[int | None, typer.Option(help="Sessions in flight at most.")] = None,
    duration: Annotated[str | None, typer.Option(help="The measured window, such as 5m.")] = None,
    region: Annotated[str | None, typer.Option(help="One of the environment's regions.")] = None,
    dataset: Annotated[str | None, typer.Option(help="One of the workload's datasets.")] = None,
    out: Annotated[Path, typer.Option(help="The folder for the artifacts.")] = Path("results"),
    mark_baseline: Annotated[
        bool, typer.Option("--mark-baseline", help="Make the run a baseline if it passes.")
    ] = False,
    idempotency_key: Annotated[
        str | None, typer.Option(help="Join the run that this key started. Default: a new key.")
    ] = None,
    cancel: Annotated[
        bool, typer.Option("--cancel", help="Submit nothing; cancel the run recorded in --out.")
    ] = False,
    retry_for: Annotated[
        str, typer.Option(help="How long to retry while the runner is away or full.")
    ] = "2m",
    token_file: Annotated[
        Path | None, typer.Option(help="A file with the token. Default: $REPLAYKIT_RUNNER_TOKEN.")
    ] = None,
    ca: Annotated[Path | None, typer.Option(help="The runner's certificate authority.")] = None,
) -> None:
    """Run a scenario on a runner, fetch its artifacts, and exit with its verdict.

    Exits 0 if it passed, 3 if the application failed, 4 if the run was invalid or the runner
    could not be used, 5 if it was inconclusive, and 130 if it was cancelled.

    \b
    Example:
      replaykit submit smoke --environment staging --runner https://runner.example:8377
    """
    import asyncio

    from replaykit.cli.load_options import seconds
    from replaykit.service.client import RunnerClient, RunnerError, runner_url
    from replaykit.service.submit import Follower
    from replaykit.service.tokens import read_tokens
    from replaykit.workload.units import format_duration

    if not (cancel or (scenario and environment)):
        raise InputError(
            "a run needs a scenario and an environment",
            fix="write it like: replaykit submit smoke --environment staging",
        )
    if rate is not None and not math.isfinite(rate):
        raise InputError("the rate must be a number of requests a second", "--rate")
    retry_s = seconds(retry_for, "--retry-for")
    if duration is not None:
        duration = format_duration(seconds(duration, "--duration"))
    url, token = runner_url(runner), read_tokens(token_file)[0]
    submission = {
        "scenario": scenario, "environment": environment, "commit": commit, "rate": rate,
        "concurrency": concurrency, "duration": duration, "region": region, "dataset": dataset,
    }  # fmt: skip

    async def run() -> ExitCode:
        client = RunnerClient(url, token, ca, retry_s, _say)
        follower = Follower(client, out, _say)
        try:
            if cancel:
                return await follower.cancel_recorded()
            return await follower.submit(submission, idempotency_key, mark_baseline)
        except RunnerError as error:
            _say(f"error: {error}")
            return ExitCode.INVALID_RUN
        finally:
            await client.close()

    raise typer.Exit(asyncio.run(run()))
