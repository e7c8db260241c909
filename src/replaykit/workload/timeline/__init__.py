"""A timeline's second file, which has one row for each request.

`file` writes it, verifies its digest and streams it. `rows` checks a row against its step.
"""
