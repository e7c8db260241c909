"""The REST runner, its client, and the recording proxy."""
