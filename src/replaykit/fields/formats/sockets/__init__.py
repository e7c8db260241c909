"""Protocols that frame messages on a WebSocket, or on the long polls that stand in for one.

Each of `engine_io`, `signalr`, `sockjs` and `stomp` is a `base.Framing`. It says where a message's
data lies, and what will mark its answer. Its own syntax yields no nodes, so it is sent as captured.

For example, in Socket.IO's `42["post",{"text":"hi"}]`, the `42` says that this is an event, and
stays. The list after it is opened as JSON, so `hi` is linked or sanitized like any other value.
"""
