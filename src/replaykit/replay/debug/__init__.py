"""`replay --debug`: two iterations, shown request by request, and why a step may have failed.

`transcript` shows the exchanges, with the secrets that `masking` finds hidden. For a failed step,
`suspects` lists the fields that import changed, and `causes` says what the reply suggests. A 404
for `GET /api/speech/runs` gives "path.2 was replaced", and the rule that would keep it.
"""
