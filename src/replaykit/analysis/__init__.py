"""From measurements to answers. Nothing here prints; `reports/` shows what it returns.

Some packages judge results that exist:

    gates/        Did this run meet its policy? It also decides whether the run is valid.
    compare/      Is the candidate build slower than the baseline?
    diagnosis/    Why are these runs slow or flaky?
    history/      At which commit did a step change for good?

Others choose their own runs, and start them through `replay/`:

    experiments/  Do these requests contend for something?
    capacity/     What is the highest rate at which the gate holds?
    shrink/       What is the smallest workload that still fails?

`statistics/` has every rule that calls something slower, and `search/` has what capacity and
shrink share. In all of them, a failed target, an invalid run and too little evidence are three
different answers.

For example, `gates.gate.gate(result, policy)` finds a p95 of 310 ms against a limit of 250 ms, and
returns a `Decision` that is "failed". Had the generator's own lateness explained the excess, it
would be "invalid". A `Decision` is also what `capacity` and `shrink` read after each trial.
"""
