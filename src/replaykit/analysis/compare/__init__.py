"""A candidate build against a baseline.

The unit of evidence is a run and never a request, since the requests of one run share its luck.

`pairs` makes the runs. It plays both builds back to back, in a random order, so that a slow minute
on the machine falls on both. `comparability` checks that runs did the same work in the same way.
`comparison` chooses the runs that count, and looks for errors that need no statistics. `changes`
estimates the change in each metric of each step, and judges it by `statistics.estimates`.

A change fails only if it is clear of noise and over the tolerance. It passes only if a change over
the tolerance is ruled out. Anything else is inconclusive, and says how many runs would decide.

For example, over six pairs the p95 of `place_order` goes from 212 ms to 268 ms. That is +26%, with
an interval of +19% to +34%, so it fails a tolerance of 10%. With two pairs the interval would be
too wide, and the verdict inconclusive.
"""
