"""Telling a login from the other requests that carry a password."""

from __future__ import annotations

import base64
import re
from collections.abc import Collection
from typing import NamedTuple

from replaykit.detect.inner import is_random, kind_of
from replaykit.detect.names import Role, field_role, name_words
from replaykit.detect.values import Kind
from replaykit.detect.word_lists import word_set
from replaykit.fields.formats.urls import decode
from replaykit.fields.framing import connects
from replaykit.fields.http import body_part, part_nodes
from replaykit.fields.node import Form, Node
from replaykit.fields.tree import children
from replaykit.traffic.exchange import Exchange, header, to_text

MAX_LOGIN_BYTES = 32 << 10

_LOGIN_WORDS = re.compile(
    r"log[_-]?[io]n|sign[_-]?in|token|authenticat|session|security_check|/o?auth2?/?$|connexion"
    r"|anmeld|with-password|/jwt/",
    re.IGNORECASE,
)
_SIGNUP_WORDS = re.compile(
    r"regist|sign[_-]?up|subscribe|enrol|install|setup|invit|reset|change|inscri|cadastr|\bjoin"
    r"|\b(?:add|new|create|update)(?:\b|_|user|account)",
    re.IGNORECASE,
)
# Some logins ask for the user name first, and for the password in a second request.
_FIRST_STEP = re.compile(r"(?:log[_-]?in|sign[_-]?in)(?:/identif\w+|/email)?/?$", re.IGNORECASE)
_ACCOUNTS = ("users", "accounts", "customers", "members")
_SHORT_STRING = re.compile(rb'"([^"]{1,40})"\s*:')
_TEXT_MEMBER = re.compile(r'"(\w{1,40})"\s*:\s*"([^"]{1,100})"')
_HIDES_NAMES = re.compile(rb'\\|eyJ|"(?:query|method|params|value)"')
_NEW_PASSWORD_WORDS = word_set("new_password")
_SIGNATURE = re.compile(r"[\s,](?:\w*signature|response|mac)=", re.IGNORECASE)
_SIGNER = re.compile(r'\b(?:username|keyId|credential|oauth_token|id)="?([^",/]+)', re.IGNORECASE)
_PASSWORD_INPUT = re.compile(rb"""<input\b[^<>]{0,500}\btype=["']?password[^<>]{0,500}""", re.I)
_INPUT_NAME = re.compile(rb"""\sname=["']?([^\s"'>]+)""", re.IGNORECASE)
_PASSWORD_VARIABLE = re.compile(rb"assword: ?\$(\w+)")  # Of GraphQL.
_LOGIN_CALL = re.compile(rb'(?i)(?:"method": ?"|<methodName>)[\w.]*(?:login|authenticate)["<]')
_MAX_PAGE_BYTES = 1 << 20
_REFUSED = (400, 401, 403, 422)


class LoginAttempt(NamedTuple):
    username: str  # "" if the login has none.
    password: str
    refused: bool = False
    basic: bool = False
    row: int = 0  # Of the first request that used it.
    field: str = ""  # The password's.


def signer_of(authorization: str) -> str:
    """Who signed, if a header holds a signature of its request (Digest, OAuth 1, AWS, Hawk)."""
    if "=" not in authorization[:-2] or not _SIGNATURE.search(authorization):
        return ""
    signer = _SIGNER.search(authorization)
    return signer[1] if signer else "anonymous"


def password_fields(page: bytes) -> frozenset[str]:
    """The names of a page's password inputs, which may be as short as `p`."""
    names = (_INPUT_NAME.search(tag) for tag in _PASSWORD_INPUT.findall(page, 0, _MAX_PAGE_BYTES))
    return frozenset(to_text(name[1]) for name in names if name)


def basic_login(exchange: Exchange) -> LoginAttempt | None:
    scheme, _, credentials = header(exchange.headers, "authorization").partition(" ")
    if scheme.lower() != "basic":
        return None
    try:
        username, _, password = to_text(base64.b64decode(credentials)).partition(":")
    except ValueError:
        return None
    return LoginAttempt(username, password, exchange.status == 401, basic=True)


def _named_values(nodes: list[Node], fields: Collection[str]) -> list[Node]:
    """A password that happens to look like base64 or a URL is still one value."""
    found = []
    for node in nodes:
        if node.form is Form.KEY or not node.text:
            continue
        is_secret = node.form is not Form.BODY and _is_password(node, fields)
        inner = None if is_secret else children(node)
        found += [node] if inner is None else _named_values(inner, fields)
    return found


def _role(node: Node) -> Role:
    return field_role(node.name, node.parent)


def _is_password(node: Node, fields: Collection[str]) -> bool:
    return node.name in fields or _role(node) is Role.PASSWORD


def may_hold_password(exchange: Exchange) -> bool:
    """A quick look that spares most JSON bodies a full reading."""
    body = exchange.body
    if body[:1] != b"{" or "?" in exchange.target or _HIDES_NAMES.search(body):
        return True
    names = map(to_text, _SHORT_STRING.findall(body, 0, MAX_LOGIN_BYTES))
    return any(field_role(name) in (Role.PASSWORD, Role.USERNAME) for name in names)


def sent_values(exchange: Exchange, fields: Collection[str]) -> tuple[list[Node], list[Node]]:
    """The values of a request's query and body, and the passwords among them."""
    if len(exchange.body) > MAX_LOGIN_BYTES:
        return [], []
    parts = [("query", "", pair) for pair in exchange.target.partition("?")[2].split("&")]
    if exchange.body:
        parts.append(body_part(exchange))
    fields = {*fields, *map(to_text, _PASSWORD_VARIABLE.findall(exchange.body))}
    values = _named_values([node for part in parts for node in part_nodes(part)], fields)
    values = [node for node in values if kind_of(node.text) is not Kind.BOOLEAN]
    return values, [node for node in values if _is_password(node, fields)]


def find_login(
    exchange: Exchange, values: list[Node], passwords: list[Node], signed_in: bool
) -> LoginAttempt | None:
    """The credentials that a request logs in with, among its `sent_values`."""
    path = exchange.target.partition("?")[0]
    if not passwords and _LOGIN_CALL.search(exchange.body):
        return _by_position(values, exchange.status in _REFUSED)
    if not passwords and exchange.body and _FIRST_STEP.search(path):
        username = _username(values, None)
        return LoginAttempt(username, "", exchange.status in _REFUSED) if username else None
    if len(passwords) != 1:
        return None
    if _NEW_PASSWORD_WORDS.intersection(name_words(passwords[0].name)):
        return None
    # RPC and GraphQL name the operation in the body.
    operations = (node.text for node in values if _role(node) is Role.OPTION)
    graphql = re.findall(r'"query"\s*:\s*"([^"]{0,200})', to_text(exchange.body))
    words = " ".join([*operations, passwords[0].parent, *graphql, path])
    if not (_is_login(exchange, words, values, signed_in) or connects(exchange.body)):
        return None
    password, refused = passwords[0], exchange.status in _REFUSED
    # Asked for again to make an API token, a password stands beside the token's name.
    is_confirmation = signed_in and "token" in words.lower()
    username = _username(values, None if is_confirmation else password) or _user_in_path(exchange)
    return LoginAttempt(username, password.text, refused, field=password.name)


def _user_in_path(exchange: Exchange) -> str:
    """`POST /login/jdoe` names the user if its reply says so. `POST /login/ldap` does not."""
    segments = set(map(decode, exchange.target.partition("?")[0].split("/")))
    members = _TEXT_MEMBER.findall(to_text(exchange.reply_body[:MAX_LOGIN_BYTES]))
    users = (text for name, text in members if field_role(name) is Role.USERNAME)
    return next((text for text in users if text in segments), "")


def _by_position(values: list[Node], refused: bool) -> LoginAttempt | None:
    """A remote call with unnamed arguments ends with the user name and the password."""
    arguments = [node for node in values if node.form is Form.TEXT and "params" in node.address]
    if len(arguments) < 2:
        return None
    return LoginAttempt(arguments[-2].text, arguments[-1].text, refused, field=arguments[-1].name)


def _is_login(exchange: Exchange, words: str, values: list[Node], signed_in: bool) -> bool:
    ending = "/".join(words.rstrip("/").split("/")[-2:])
    if _LOGIN_WORDS.search(ending.rpartition("/")[2]):
        return True
    if _LOGIN_WORDS.search(words) and not _SIGNUP_WORDS.search(ending):
        return not signed_in or not _SIGNUP_WORDS.search(words)
    identities = sum(_role(node) in (Role.PERSONAL, Role.USERNAME) for node in values)
    creates = exchange.status == 201 or exchange.method != "POST" or ending.endswith(_ACCOUNTS)
    return not (signed_in or creates or identities > 1 or _SIGNUP_WORDS.search(words))


def _username(values: list[Node], password: Node | None) -> str:
    others = [node for node in values if node is not password and node.form is Form.TEXT]
    # Beside a user name, `account` is a tenant.
    named = [node for node in others if _role(node) is Role.USERNAME]
    if named:
        return min(named, key=lambda node: "account" in node.name.lower()).text
    for node in others:
        if kind_of(node.text) in (Kind.EMAIL, Kind.PHONE):
            return node.text
    unexplained = [
        node
        for node in others
        if _role(node) in (Role.NONE, Role.LABEL, Role.PERSONAL, Role.ID)
        and not is_random(node.text)
        and ">" not in node.address
        and password
        and node.start < password.start
    ]
    return unexplained[-1].text if unexplained else ""
