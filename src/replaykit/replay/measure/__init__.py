"""Measuring a run, and deciding whether the measurement is valid.

In each shard, the `meter` packs the times and sizes of a finished step into one row of numbers.
Ten times a second (a *tick*) it folds the rows into histograms with numpy (`tally`), for the whole
run, for the tick, and for each step over time (`step_series`). It also looks at a sample of the
`replies`, while `health` watches the generator's own CPU. No payload is kept.

The `collector` merges the shards' ticks as they come, writes the series, shows `progress`, and
notices `stalls`. Histograms are merged, never percentiles. `telemetry` samples the target's own
metrics meanwhile.

After the run, `validity` gives the reasons why it did not measure the target under the load that
was asked for, and `advice` gives warnings. `fidelity` sets the run beside its capture, `beside`
finds steps that are slow while others are in flight, and `context` records what ran and where.

For example, a request is due at 1.000 s, sent at 1.002 s and answered at 1.030 s. Its latency is
30 ms, of which 2 ms is lag and 28 ms is the response. If many requests had a lag of over 50 ms,
the run would be invalid, and the target would neither pass nor fail.
"""
