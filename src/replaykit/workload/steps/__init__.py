"""What a step sends and expects: `http` for HTTP, and what the other protocols' steps build on.

`kind` ties a step's key to its grammar. Each other protocol has a `step.py` in `protocols/`.

For example, a step with the key `redis` is read by the `StepKind` of that name. Its `action` is the
grammar of the step's keys, and its `protocols` say that the service must be a Redis one. It takes
`expect.error` and `capture` from `messages`, as PostgreSQL's steps do.
"""
