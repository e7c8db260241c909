"""The stages that read a capture and count what it holds."""
