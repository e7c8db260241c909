"""Fuzzers for the parsers and for a whole import. Run them with `python -m fuzz`."""
