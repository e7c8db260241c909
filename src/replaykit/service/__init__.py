"""Two servers that the command line can start: the REST runner and the recording proxy.

The `runner/` lets a CI job ask for a load test without holding its targets or its secrets. Its
configuration names scenarios and environments, and a caller only picks among them.

- `runs` has the types that both sides share, and `tokens` their authentication.
- `client` makes one call of the API, with retries. `submit` follows one run to its verdict.

For example, `replaykit submit smoke --environment staging` posts to `/v1/runs`, and polls the run
until it has ended. It then downloads the reports, and exits with the run's own exit code.

The `recorder/` is unrelated. It stands between a browser and an app, and writes a HAR file.
"""
