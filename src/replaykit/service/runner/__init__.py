"""`replaykit serve`: runs configured scenarios for callers of a REST API, one at a time.

1. `server` listens, and `api` checks the token and the request (by the `openapi` description).
2. `plan` turns the submission and the `config` into the arguments of `replay`, or refuses it.
3. `queue` records the run in the `store`, and starts it when the one before has ended.
4. `job` runs `replay` and then `report` as child processes, each under a `guard`.
5. `artifacts` flushes the run's files and takes their digests. Only then is the run finished.

No load outlives its caller. Each poll renews the run's *lease*, and a run whose lease ends is
cancelled. If the runner itself is killed, the guard ends the load.
"""
