"""Where each value of a request came from."""
