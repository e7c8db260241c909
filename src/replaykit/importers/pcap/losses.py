"""Why parts of a packet capture are left out or in doubt, and what the user can do about it."""

from __future__ import annotations

from typing import Final

from replaykit.traffic.stats import ImportStats

ENCRYPTED: Final = "encrypted"
JOINED_MIDWAY: Final = "joined_midway"
INCOMPLETE: Final = "incomplete_request"
UNSEEN_REQUEST: Final = "request_not_captured"
UNDECODABLE: Final = "undecodable"
MALFORMED: Final = "malformed"
TUNNEL: Final = "connect_tunnel"
MULTICAST: Final = "multicast"
CANCEL_REQUEST: Final = "cancel_request"

NO_REPLY: Final = "reply_not_captured"
REPLY_CUT: Final = "reply_cut_short"
REPLY_UNREADABLE: Final = "reply_body_unreadable"
REPLY_TOO_LARGE: Final = "reply_body_too_large"
BODY_NOT_KEPT: Final = "request_body_not_kept"
INVALID_HEADER: Final = "invalid_header_dropped"
ROLES_GUESSED: Final = "client_guessed_from_ports"

NO_KEYS: Final = (
    "Some TLS connections have no secrets. Run the client or server with SSLKEYLOGFILE set and "
    "pass that file as --keylog, or capture behind the proxy that ends TLS."
)
WRONG_KEYS: Final = (
    "The key log does not unlock some TLS connections. Record it at the same time as the capture, "
    "from every process that takes part."
)
ENCRYPTED_HELLO: Final = (
    "The key log does not unlock some TLS connections that offer Encrypted Client Hello (ECH). "
    "If it was recorded with the capture, ECH is the cause: turn it off in the browser (Chrome: "
    "the policy EncryptedClientHelloEnabled; Firefox: network.dns.echconfig.enabled)."
)
NO_HANDSHAKE: Final = (
    "Some TLS connections lack their handshake, so no key log can unlock them. "
    "Start the capture before the clients connect, with tcpdump -s 0."
)
UNSUPPORTED_TLS: Final = (
    "Some TLS connections use a version or cipher that cannot be decrypted. "
    "Use TLS 1.2 or 1.3 with AES or ChaCha20."
)
QUIC: Final = (
    "QUIC (HTTP/3) and DTLS cannot be decrypted. Turn QUIC off in the client "
    "(Chrome: --disable-quic), or import a HAR or an access log."
)
OTHER_ENCRYPTION: Final = (
    "SSH and GSSAPI connections cannot be decrypted. Filter them out, or for PostgreSQL set "
    "gssencmode=disable."
)
SNAP_LENGTH: Final = (
    "Packets were cut to a snap length, so some messages are not whole. Capture with tcpdump -s 0."
)
DROPPED_PACKETS: Final = (
    "Some TCP data is missing from the capture. If tcpdump reported dropped packets, give it a "
    "larger buffer (-B 65536) or a narrower filter."
)
_ADVICE = {
    JOINED_MIDWAY: "Some HTTP/2 or WebSocket connections were already open when the capture began, "
    "so their requests cannot be decoded. Start the capture before the clients connect.",
    UNDECODABLE: "Some connections could not be read past lost or damaged bytes, so later "
    "messages on them are missing. Capture again with tcpdump -s 0 -B 65536.",
}


class Losses:
    def __init__(self, stats: ImportStats) -> None:
        self._stats = stats
        self.advise = stats.warn

    def leave_out(self, reason: str) -> None:
        self._stats.left_out[reason] += 1
        if reason in _ADVICE:
            self.advise(_ADVICE[reason])

    def caveat(self, reason: str) -> None:
        self._stats.caveats[reason] += 1
