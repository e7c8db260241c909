"""What a step sends and expects: `http` for HTTP, and what the other protocols' steps build on.

`kind` ties a step's key to its grammar. Each other protocol has a `step.py` in `protocols/`.
"""
