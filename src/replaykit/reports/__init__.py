"""Stored results as terminal text, HTML, Markdown, JUnit, CSV and JTL."""
