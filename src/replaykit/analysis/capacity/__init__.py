"""`replaykit capacity`: the highest rate at which a gate holds.

A *trial* is a short run at one rate, judged by the gate. `rates` chooses the next rate: it doubles
until a trial fails, halves the gap until it is within 5%, and then repeats both ends, since one
trial can be luck. `run` plays each trial, and after an overload waits until the target has
recovered. `bounds` says how fast and how long a trial may be. `conclusion` gives the verdict, and
`model` is what capacity.json holds.

Two things keep the answer true. A trial in which latency climbs throughout fails even under its
limits, because a longer one would break them. And a trial that the generator could not keep up
with is invalid: it ends the search with "at least", and is never blamed on the target.

For example, a target's p95 passes its limit up to 130 requests a second:

    50 holds, 100 holds, 200 fails               doubling
    141 fails, 119 holds, 130 holds, 135 fails   halving the gap
    135 fails again, 130 holds again             confirming

The result has `sustainable_rate` 130 and `breaks_at` 135, and names the rule that broke there.
"""
