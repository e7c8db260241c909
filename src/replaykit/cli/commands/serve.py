from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer


def command(
    config: Annotated[Path, typer.Argument(help="Scenarios, environments and limits, in YAML.")],
    data: Annotated[Path, typer.Option(help="The folder for runs and artifacts.")] = Path(
        "replaykit-runner"
    ),
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free port.")] = 8377,
    token_file: Annotated[
        Path | None, typer.Option(help="Tokens, one a line. Default: $REPLAYKIT_RUNNER_TOKEN.")
    ] = None,
    tls_cert: Annotated[Path | None, typer.Option(help="Serve TLS with this PEM chain.")] = None,
    tls_key: Annotated[Path | None, typer.Option(help="The certificate's private key.")] = None,
    check: Annotated[
        bool, typer.Option("--check", help="Only check the configuration, and list its choices.")
    ] = False,
) -> None:
    """Run load tests for CI, one at a time, behind a REST API.

    \b
    Example:
      export REPLAYKIT_RUNNER_TOKEN=$(openssl rand -hex 32)
      replaykit serve runner.yaml
    """
    import asyncio

    from replaykit.service.runner.config import load_config
    from replaykit.service.runner.plan import check_scenarios
    from replaykit.service.runner.queue import open_runner
    from replaykit.service.runner.server import serve, tls_context
    from replaykit.service.tokens import Tokens, read_tokens

    settings = load_config(config)
    choices = check_scenarios(settings)
    if check:
        print("\n".join(choices))
        return
    tokens, tls = Tokens(read_tokens(token_file)), tls_context(tls_cert, tls_key)
    with open_runner(settings, data) as runner:
        # An empty host, as an unset variable gives, would mean every interface.
        asyncio.run(serve(runner, tokens, host or "127.0.0.1", port, tls))
