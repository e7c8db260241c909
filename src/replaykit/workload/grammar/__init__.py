"""The workload's keys and their types, declared once for both the loader and the JSON Schema.

`document` has the whole file, `setup` the `logins` and `records` sections, and `until` polling.
The keys of each kind of step come from its protocol.

For example, `think` is declared once, as a shape from `syntax/`. By it the loader refuses
`think: soon`, and the schema tells an editor what may stand there. After a change, run:

    python -m replaykit.workload.grammar > schemas/workload.schema.json
"""
