"""TCP that no other reader recognises, and UDP: a step is one turn of the client.

DNS is read by its fields, and text by its words. Other bytes become filler. The compiler guesses
where messages end, and writes that down as a `wire.framing.Framing`.

Take `USER kim`, answered by `+OK`. Both end in CRLF, so that is the delimiter. `USER` is a verb,
which names its argument, and `kim` is replaced. The step expects one reply that starts with `+OK`.
"""

from replaykit.protocols.registry import Protocol, Scheme

PROTOCOL = Protocol(
    __name__,
    schemes={"tcp": Scheme(), "udp": Scheme()},
    step_keys=("send", "dns"),
    transports=("tcp", "udp"),
    connections_are_people=True,
    tokens_authenticate=True,
    lookup_origins=r"udp://.*:(?:53|5353)",
)
