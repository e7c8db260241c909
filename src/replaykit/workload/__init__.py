"""The workload file: model, YAML, schema, templates, lint and diff."""
