"""The subprotocols that a client may offer by name."""

from __future__ import annotations

import re
from typing import Final

_SUBPROTOCOL: Final = re.compile(
    r"actioncable-(?:v1-json|unsupported)|graphql-(?:transport-)?ws|v1[012]\.stomp|mqtt(?:v3\.1)?"
    r"|wamp(?:\.2\.(?:json|msgpack|cbor))?|ocpp\d\.\d(?:\.\d)?|xmpp|amqp|sip|jsonrpc"
)


def are_known_subprotocols(offered: str) -> bool:
    """Clients also put tokens and names in that header, so others are judged as values."""
    return all(_SUBPROTOCOL.fullmatch(name.strip()) for name in offered.split(","))
