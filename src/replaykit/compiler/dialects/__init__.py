"""One module for each protocol: how its exchanges open into fields, and close into steps."""
