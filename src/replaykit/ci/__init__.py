"""`replaykit init`: from a workload to a CI job.

1. `measure` makes a few short runs on a healthy target. If one fails, nothing is written.
2. `proposal` turns the runs into a gate, three profiles and bounds, each with its reason.
3. `workflow` writes the job for one CI system, from `templates/`.
4. `initialize` adds whichever of these are missing, and changes nothing that is there.

For example, in three runs the p95 of `shop.create_order` was 40, 44 and 52 ms. Its limit is the
highest of twice the worst run (104 ms), the worst plus three times the range (88 ms) and the worst
plus 25 ms (77 ms), raised to a round number. The workload gains:

    gate:
      latency:
        # It was 40 ms to 52 ms.
        shop.create_order: {p95: 150ms}

A step that the smoke profile sends too seldom for a p95 gets a limit on its median, or none.
"""
