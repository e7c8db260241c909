"""The command line. It parses options, calls the packages below, prints, and picks the exit code.

`main` imports only the module of the command that was typed, and each command imports its heavy
dependencies inside its function, so that every command starts quickly. An `InputError` from
anywhere becomes a message and exit code 2. Any other exception is reported as a bug, without its
message, which might quote a captured value.

`load_options` has the options that all commands which send traffic share. `conclude` and
`comparing` end a run with its gate and its report. `import_options` and `import_summary` serve
`import`.

For example, to add `replaykit ping`, write `commands/ping.py` and add "ping" to `main.COMMANDS`:

    @with_run_options(without=("duration",))
    def command(path: Path, target: Targets, options: RunOptions) -> None:
        "The docstring is the command's help."
        workload = load_workload(path)
        result = run(workload, options.plan(workload, target))
        raise typer.Exit(conclude(result, workload, None, None, []))
"""
