"""A timeline's second file, which has one row for each request.

`file` writes it, verifies its digest and streams it. `rows` checks a row against its step.

For example, the step `search` declares the slot `q` and sends `<<row.q>>`. One request of it is:

    {"at_us": 0, "session": 0, "step": "search", "row": {"q": "atlas"}, "status": 200, "line": 1}

A row can only fill its step's slots, so a reviewer who has read the YAML knows what can be sent.
"""
