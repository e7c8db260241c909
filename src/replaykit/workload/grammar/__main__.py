"""Prints the content of schemas/workload.schema.json."""

from replaykit.workload.grammar.document import schema_text

print(schema_text(), end="")
