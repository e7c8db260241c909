"""What ties a request to a visitor: its address, its credentials and its cookies."""

from __future__ import annotations

import re
from functools import lru_cache
from operator import attrgetter

import orjson
from msgspec import Struct

from replaykit.detect.inner import is_random
from replaykit.detect.logins import signer_of
from replaykit.detect.names import Role, field_role
from replaykit.fields.extract import DECODERS
from replaykit.fields.formats.wrappers import JWT
from replaykit.fields.http import cookie_pairs
from replaykit.traffic.exchange import Exchange, Headers, header, to_bytes, to_text

_MAX_ISSUED = 20  # From each search of a reply.
_MAX_SCANNED = 32 << 10
_ISSUED_TOKEN = re.compile(rb"""[":='>]([\w.~+/|:-]{16,}={0,2})(?=["&'<\\]|\s*$)""")
_TOKEN_LABEL = re.compile(r"\A[A-Za-z_]+=(?=[^=])")
_AUTHENTICATES = attrgetter("authenticates")
_FORWARDING = ("x-forwarded-for", "x-real-ip", "cf-connecting-ip", "true-client-ip")
_ABOUT_THE_CLIENT = frozenset({*_FORWARDING, "user-agent"})
_GIVE_NO_TOKEN = _ABOUT_THE_CLIENT | {"cookie", "set-cookie"}  # Cookies are read by themselves.
_MAX_NAMES = 5000


class Mark(Struct, frozen=True):
    """A value that a visitor keeps sending."""

    name: str
    value: str
    authenticates: bool


class Identity(Struct, frozen=True):
    forwarded_for: str
    agent: str
    marks: tuple[Mark, ...]  # Credentials first.
    has_cookies: bool


def _bare_token(value: str) -> str:
    """The credential without its scheme, such as `Bearer ` or `Token token=`."""
    return _TOKEN_LABEL.sub("", value.rpartition(" ")[2]).strip('"')


@lru_cache(maxsize=4096)
def _marks(name: str, value: str) -> list[Mark]:
    if name == "cookie":
        return [
            Mark(key, text, authenticates)
            for key, text in cookie_pairs(value)
            if (authenticates := field_role(key) is Role.CREDENTIAL and len(text) > 5)
            or is_random(text)
        ]
    return [Mark(name, signer_of(value) or _bare_token(value), True)]


def agent_alone(headers: Headers) -> str | None:
    """The user agent, if no header could say more about the visitor: as in most logs."""
    agent = ""
    for name, value in headers:
        if name == "User-Agent":
            agent = value
        elif name != "Referer":
            return None
    return agent


class _TellingNames(dict[str, str]):
    """For a header's name: itself in lower case if it tells who is asking, or else ""."""

    def __missing__(self, name: str) -> str:
        if len(self) > _MAX_NAMES:
            self.clear()
        lower = name.lower()
        is_credential = Role.CREDENTIAL in (field_role(name), field_role(lower))
        self[name] = lower if is_credential or lower in {"cookie", *_ABOUT_THE_CLIENT} else ""
        return self[name]


_TELLING = _TellingNames()


def identify(headers: Headers) -> Identity:
    marks: list[Mark] = []
    said: dict[str, str] = {}
    for spelling, value in headers:
        if name := _TELLING[spelling]:
            said[name] = value
            if name not in _ABOUT_THE_CLIENT:
                marks += _marks(name, value)
    if len(marks) > 1:
        marks.sort(key=_AUTHENTICATES, reverse=True)
    forwarding = next(filter(said.__contains__, _FORWARDING), None)
    forwarded = said[forwarding].partition(",")[0].strip() if forwarding else ""
    return Identity(forwarded, said.get("user-agent", ""), tuple(marks), "cookie" in said)


def logged_identity(headers: Headers, session_key: str) -> tuple[Identity, str]:
    """All that a log's headers say about the visitor, with the value of the session key."""
    agent = agent_alone(headers)
    identity = identify(headers) if agent is None else Identity("", agent, (), False)
    return identity, session_key and keyed_by(headers, session_key)


def keyed_by(headers: Headers, name: str) -> str:
    """The value of the header or cookie that the user says identifies a session."""
    if value := header(headers, name):
        return value
    cookies = cookie_pairs(header(headers, "cookie"))
    return next((value for key, value in cookies if key.lower() == name), "")


def issued_tokens(exchange: Exchange) -> list[str]:
    """Long values in a reply that the visitor may come back with as credentials."""
    found = []
    for spelling, value in exchange.reply_headers:
        if (name := _TELLING[spelling]) and name not in _GIVE_NO_TOKEN:
            found.append(_bare_token(value))
    body = exchange.reply_body
    if 300 <= exchange.status < 400:
        body = to_bytes(header(exchange.reply_headers, "location"))
    # Other long values may come first, so the search starts again where a token is named.
    starts = [] if exchange.only_reads else [0]
    if (named := body.find(b"oken", 0, _MAX_SCANNED)) >= 0:
        starts.append(named)
    for start in starts:
        tokens = _ISSUED_TOKEN.findall(body, start, _MAX_SCANNED)
        found += map(to_text, tokens[:_MAX_ISSUED])
        if len(tokens) <= _MAX_ISSUED:
            break
    return found


def token_subject(token: str) -> str:
    """Whom a JWT is about, or ""."""
    if not (token.startswith("eyJ") and JWT.fullmatch(token)):
        return ""
    try:
        claims = orjson.loads(DECODERS["jwt"](token))
        return str(claims.get("sub") or claims.get("user_id") or claims.get("email") or "")
    except (ValueError, AttributeError):
        return ""
