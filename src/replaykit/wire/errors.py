"""The error that every codec raises."""


class ProtocolError(Exception):
    """Bytes that break their protocol or pass a limit. The message never quotes them."""
