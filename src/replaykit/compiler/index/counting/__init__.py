"""Counting who sends each value, and finding where replies hold those values.

`stage.py` reads the requests, and then the replies. Requests with replies go through `by_row.py`.
A log's go through `by_column.py`, which gives the same counts faster. `replies.py` then searches
each reply for the values that some request sent.
"""
