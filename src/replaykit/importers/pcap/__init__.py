"""Packet captures: frames, then TCP and UDP flows, then the conversations in them."""
