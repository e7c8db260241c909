"""Stored runs over time: when each step changed, and what the gate did for the team.

`runs` finds the results under some folders, and reduces each to its commit, its verdict and a few
figures for each step. `trends` groups the runs that did the same work in the same way, and searches
each figure for lasting changes with `statistics.shifts`. Figures that moved at the same run become
one change. `record` sets the verdicts beside a table of deployments and incidents, if there is one.
`review` joins the three into the `History` of `model`.

For example, 40 nightly runs have a p95 for `search` of about 80 ms, with one of 300 ms at run 12,
and about 100 ms from run 25 on. The spike does not last, so it is ignored. The history has one
change, of +25%, with the commits of runs 24 and 25.
"""
