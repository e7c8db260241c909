"""Links: request values that the client took from an earlier reply of its session."""
