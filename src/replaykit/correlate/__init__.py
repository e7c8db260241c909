"""Finds where the values of requests come from, so that a replay can get its own.

A captured token, id or name is no good on another copy of the app. Each has one of these sources,
and `sources` has a type for each:

| Source | Written as | Found in |
|---|---|---|
| An earlier reply of the session | `<<got.STEP.NAME>>` | `links/` |
| The client made it up, or read the clock | `<<gen.NAME>>`, `<<now.NAME>>` | `generated/` |
| A login, or the user | `<<input.NAME>>` | `logins/` |
| A thing that existed before the capture | a record, which set-up binds | `records/` |

The work has two levels. The `Correlator` answers for one value of one session, from the `memory`
and `replies` that the `tracker` keeps for it. The other level looks across sessions, in the
capture's `table`: `votes` counts the correlator's answers for a sample, and makes a `FieldRule`
(`rules`) for each field. The correlator then runs again over all requests, and follows those rules.

For example, one session searches for "red lamp" just after a list showed a product of that title.
The correlator alone would link the two. In the votes, most searches have no such source, so the
rule for `q` turns that link down, and the term is bound like the others.

Some words are used throughout. A *line* is a request's number in the sorted capture, from 1. A
*shape* is a route together with its operation. A field's *address* is its path in the request, such
as `json.items[].id`. An *entity* is the noun for what an id names, such as `order` (`entities`).
"""
