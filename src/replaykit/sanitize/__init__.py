"""Deciding what captured text may be written, and replacing the rest. It denies by default.

1. **Observe.** `decide.observations` is given every value and reply of the capture. It learns what
   each field holds, who the people are, and which words the app vouches for.
2. **Decide.** `decide.keep_rules` gives the `evidence` on which a value may stay, or none. The
   user's `policy` overrules it.
3. **Replace.** The `sanitizer` keeps the value or gives it one of the `standins`. It tells the
   `review` what it did, and the final `scan` what must not appear.
4. **Release.** Files and the terminal take only text that the `outlet` has cleared. Code that
   quotes a reply asks the `gate` first, so that it can pick a selector that the outlet will accept.

Take `GET /orders?sort=oldest&q=divorce`, whose reply is `{"zorvik": {"token": "..."}}`, in a
capture where another reply says `"username": "zorvik"`. `sort` holds options, so `oldest` stays and
is listed in the review. `q` holds typed text, so `divorce` gets a stand-in. The gate says that
`zorvik` is private, so the token is not extracted by that key. If some code wrote `$.zorvik.token`
without asking, the outlet would refuse the whole workload.

`lint` is a separate search, for what a user may have added to a workload later.
"""
