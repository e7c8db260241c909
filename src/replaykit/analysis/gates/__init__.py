"""From a run and a policy to a verdict.

`policy_file` reads a policy into the classes of `policy`. `gate` then works in four steps:

1. `validity` and `fidelity` ask whether the run is evidence about the target: whether the
   generator kept up, there were enough requests, and they were as the workload meant them.
2. `limits` applies each absolute rule to each step that it covers, which gives one `Check` each.
   With a baseline, `analysis.compare` adds a check for each change.
3. An override that has not expired excuses the checks that it names.
4. The checks and the reasons give the verdict. A failure that is surely the target's fails even
   an invalid run, and an invalid run never passes.

The outcome is a `Decision` (`decision`), which `runs` stores beside the result. `incidents` keeps
a workload, its gate and its owner together as a regression test.

For example, the policy allows `checkout.pay` a p95 of 250 ms, and the run measured 310 ms. The
check `latency.checkout.pay.p95` fails, and the exit code is 3. If the generator's own lateness
explains the excess, the run is invalid instead, and the exit code is 4.
"""
