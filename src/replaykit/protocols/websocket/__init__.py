"""WebSocket: an HTTP request opens a socket, and each message of the client is a step.

Nothing in the protocol says which message of the server answers which of the client. `turns.py`
works that out from the capture: by an id that the answer repeats, or else by the kind of message
that always follows. It is written as `wait_for`, and `answers.py` applies it at replay.
`sockets.py` names each session's sockets, and `connection.py` holds a live one.

A client sends `{"type": "join", "ref": "a7"}`. A chat message comes, and then
`{"type": "joined", "ref": "a7"}`. Only the second repeats `ref`, so the step waits for a message
with its own `ref`, expects the type `joined`, and passes over any others.
"""

from replaykit.protocols.registry import Protocol, Scheme

PROTOCOL = Protocol(
    __name__,
    schemes={"ws": Scheme(80), "wss": Scheme(443, tls=True)},
    step_keys=("ws_open", "ws"),
    over_http=True,
    connections_are_people=True,
    tokens_authenticate=True,
    layout={"protobuf": "fields"},
)
