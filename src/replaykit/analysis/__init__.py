"""Validity, gates, comparison, experiments and diagnosis."""
