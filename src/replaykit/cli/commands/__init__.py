"""One thin command in each file, as a function named `command`.

Its annotated parameters are the options, and its docstring is the help. It imports what does the
work inside its body, so that `--help` stays quick. It reports bad input by raising `InputError`,
and ends with any other exit code by raising `typer.Exit`.

For example, `replaykit lint a.yaml` calls `lint.command([Path("a.yaml")])`. That prints each
problem, and exits with 2 if one is an error. `import` is a keyword, so its file is `import_.py`.
"""
