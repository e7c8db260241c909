"""A small stateful shop, with faults that can be switched on."""
