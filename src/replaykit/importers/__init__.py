"""Capture files to a stream of exchanges, grouped into sessions."""
