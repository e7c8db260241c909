"""Which values may stay, stand-ins for the rest, and the final scan."""
