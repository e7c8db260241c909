"""Access logs: each format names the fields of a line, and one builder makes the exchange."""
