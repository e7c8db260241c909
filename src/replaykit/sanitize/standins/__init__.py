"""Keyed, one-to-one replacements that keep the shape of a value."""
