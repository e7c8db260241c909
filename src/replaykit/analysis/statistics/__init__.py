"""The rules that call something slower. They take plain numbers, and know nothing of runs.

There are several because the evidence differs, and each answers one question:

`estimates`: is this build slower than that one?  (`compare`, `gate --baseline`)
    Two known groups of runs, and a tolerance from the user. A t interval around the change, with
    a stated rate of false alarms. It can also say how many more runs would decide.
`repeats`: is this arm of an experiment slower than that one?  (`experiment`)
    Two known groups, of as few as three short trials. One disturbed trial would wreck a variance,
    so the rule uses only their order.
`groups`: do these runs fall into a fast and a slow group?  (`diagnose`)
    The groups are not known beforehand. The answer is a lead for a diagnosis, never a verdict.
`shifts`: at which run did this series change for good?  (`history`)
    The place is not known beforehand, so the t test is corrected for every place that was tried.
`climb`: did latency rise all through one run?  (`capacity`, and drift in `diagnose`)
`counts`: are the slow requests of one run clearly more than its gate allows?  (`shrink`)

Two modules serve the others. `student` has the t distribution, and `noise` says how much of a
slowdown a busy machine could explain.

For example, six pairs of runs have a p95 of about 212 ms before and 268 ms after. `compare` passes
their logarithms to `estimates.paired`, which finds +26% with an interval of +19% to +34%.
`estimates.judge` then says "failed", since the whole interval lies above a tolerance of 10%. With
a tolerance of 25% it would say "inconclusive", and `trials_needed` would say how many more to run.
"""
