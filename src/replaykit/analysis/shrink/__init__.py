"""`replaykit shrink`: the smallest part of a workload that still breaks the same rule.

A *cut* is a set of the workload's requests, with the earlier requests that they need. The *victim*
is the step that is slow or fails. A *cause* is a step without which the rule holds.

    run          the checks before a shrink, its first trial, and the files that it leaves
    broken_rule  which rule to follow, and what one trial says about it
    outline      the workload's requests, and what each needs
    search       which cut to try next: fewer endpoints, then records, time and sessions
    trials       runs a cut within the budget, until `votes` says that its outcome is clear
    writer       a cut as an ordinary workload, with `rows` for a timeline
    explanation  what was found, in a sentence; `model` is what shrink.json holds

Every trial runs the file that would be written, so the result fails as its trials did. A cut's rate
is lowered with its size, so that the steps that stay keep their own rates.

For example, a workload of 14 endpoints breaks the p95 of `view_product`. The search drops endpoints
until only `view_product` and `reserve` are left, with the login that `reserve` needs. In a control
trial the two use different products, and the rule holds. So the explanation is that `view_product`
is slow only while `reserve` is in flight for the same product. Most products and sessions are then
dropped too, and a last trial confirms that what is left still breaks the rule.
"""
