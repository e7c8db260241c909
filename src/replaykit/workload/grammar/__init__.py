"""The workload's keys and their types, declared once for both the loader and the JSON Schema.

`document` has the whole file, `setup` the `logins` and `records` sections, and `until` polling.
The keys of each kind of step come from its protocol.
"""
