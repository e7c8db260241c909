"""Deciding which values may stay: first `observations` of the whole capture, then `keep_rules`."""
