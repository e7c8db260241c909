"""What ties a request to a visitor: its address, its credentials and its cookies."""

from __future__ import annotations

import re
from functools import lru_cache
from operator import attrgetter, itemgetter
from typing import NamedTuple

import orjson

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
_NAME, _AUTHENTICATES = itemgetter(0), attrgetter("authenticates")
_FORWARDING = ("x-forwarded-for", "x-real-ip", "cf-connecting-ip", "true-client-ip")


class Mark(NamedTuple):
    """A value that a visitor keeps sending."""

    name: str
    value: str
    authenticates: bool


class Identity(NamedTuple):
    forwarded_for: str
    agent: str
    marks: tuple[Mark, ...]  # Credentials first.
    has_cookies: bool


class _Layout(NamedTuple):
    """The positions of the headers that tell who is asking. Clients send few lists of names."""

    forwarded_for: int | None
    agent: int | None
    marking: list[tuple[int, str]]  # Cookies and credentials, with their names in lower case.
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


@lru_cache(maxsize=1024)
def _layout(names: tuple[str, ...]) -> _Layout:
    lower = [name.lower() for name in names]
    last = {name: position for position, name in enumerate(lower)}
    return _Layout(
        next((last[name] for name in _FORWARDING if name in last), None),
        last.get("user-agent"),
        [(at, lower[at]) for at, name in enumerate(names) if _marks_a_visitor(name)],
        "cookie" in last,
    )


def _marks_a_visitor(name: str) -> bool:
    roles = field_role(name), field_role(name.lower())
    return name.lower() == "cookie" or Role.CREDENTIAL in roles


def identify(headers: Headers) -> Identity:
    forwarded, agent, marking, has_cookies = _layout(tuple(map(_NAME, headers)))
    marks: list[Mark] = []
    for position, name in marking:
        marks += _marks(name, headers[position][1])
    marks.sort(key=_AUTHENTICATES, reverse=True)
    return Identity(
        "" if forwarded is None else headers[forwarded][1].partition(",")[0].strip(),
        "" if agent is None else headers[agent][1],
        tuple(marks),
        has_cookies,
    )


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
    headers, found = exchange.reply_headers, []
    for position, name in _layout(tuple(map(_NAME, headers))).marking:
        if name not in ("cookie", "set-cookie"):
            found.append(_bare_token(headers[position][1]))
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
    if not JWT.fullmatch(token):
        return ""
    try:
        claims = orjson.loads(DECODERS["jwt"](token))
        return str(claims.get("sub") or claims.get("user_id") or claims.get("email") or "")
    except (ValueError, AttributeError):
        return ""
