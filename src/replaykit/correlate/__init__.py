"""Where the values of requests come from.

There are two levels. The `Correlator` answers for one value of one session: it searches the
session's earlier replies for candidates, scores them (`scores`), and checks an extractor on the
winner (`extraction_rules`). Failing that, the value may be a credential, a time, or something that
the client made up (`generated`).

The other level looks across sessions. `votes` counts the correlator's answers for a sample, and
makes a `FieldRule` of each field's. `accounts` finds the login, `records` finds the things that
existed before the capture, and `journeys` finds the writes whose first half is missing.

For example, one session searches for "red lamp" just after a list showed a product of that title.
The correlator alone would link the two. In the votes, most searches have no such source, so the
rule for `q` turns that one down, and the term is bound like the others.
"""
