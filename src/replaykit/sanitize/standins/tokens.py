"""Stand-ins for random strings: tokens, UUIDs, JWTs and passwords."""

from __future__ import annotations

import base64
import re
from functools import cache
from string import ascii_lowercase, ascii_uppercase, digits

from replaykit.sanitize.standins.keyed_random import Alphabets, KeyedRandom
from replaykit.sanitize.standins.marks import marked

SAME_CLASS = Alphabets({group: group for group in (digits, ascii_lowercase, ascii_uppercase)})
SAME_HEX_CLASS = Alphabets({group: group for group in (digits, "abcdef", "ABCDEF")})

# Only prefixes that name a type of record: no secret scanner looks for these.
_TYPE_PREFIX = re.compile(
    r"(?:acc|acct|addr|app|card|cart|ch|cs|cus|cust|dev|doc|evt|file|id|in|inv|item|job|msg|ord"
    r"|order|org|pay|pi|plan|pm|price|prod|proj|req|run|sess|sku|sub|task|team|tx|txn|user|usr)[_-]"
    r"(?=.)"
)
EXTENSION = re.compile(
    r"(?<=.)\.(?i:7z|avi|avif|bin|bmp|css|csv|dat|dcm|docx?|eml|gif|gz|heic|html?|ico|ics|ipynb"
    r"|jpe?g|js|json|log|m3u8|m4[as]|map|md|mov|mp[34]|od[st]|ogg|pdf|php|png|pptx?|py|rtf|sql|svg"
    r"|tar|tar\.gz|tiff?|ts|tsv|ttf|txt|vcf|wasm|wav|web[mp]|woff2?|xlsx?|xml|ya?ml|zip)\Z"
)
ESCAPED_PUNCTUATION = r"%(?:0[9ADad]|2[0-9A-Fa-f]|3[A-Fa-f]|[46]0|[57][B-Eb-e])"
_ESCAPE = re.compile(f"({ESCAPED_PUNCTUATION})|%[0-9A-Fa-f]{{2}}")
_HEX = re.compile(r"(?:0x)?(?:[0-9a-f_.:-]+|[0-9A-F_.:-]+)")
_LOWER_HEX = re.compile(r"[0-9a-f]+")
HEX_DIGITS = b"0123456789abcdef" * 16
_MIXED_HEX = re.compile(r"(?=.*[0-9])(?=.*[A-Fa-f])#?(?:[0-9a-f:-]{4,}|[0-9A-F:-]{4,})")
_ULID = re.compile(r"0[0-9A-HJKMNP-TV-Z]{25}")
_JWT_HEADERS = (b'{"alg":"HS256","typ":"JWT"}', b'{"alg":"HS256"}')


def token(text: str, rng: KeyedRandom) -> str:
    """Only the alphabet survives: where the digits stood would identify a hash of a known value."""
    if _LOWER_HEX.fullmatch(text) and text.islower():
        return marked(rng.bytes(len(text)).translate(HEX_DIGITS).decode())
    prefix = found[0] if (found := _TYPE_PREFIX.match(text)) else ""
    body, extension = split_extension(text[len(prefix) :])
    if _ULID.fullmatch(body):
        return _ulid(prefix, rng) + extension
    if body.startswith("0x") and _HEX.fullmatch(body):
        prefix, body = prefix + "0x", body[2:]
    return marked(prefix + _scramble_between_escapes(body, rng)) + extension


def uuid(text: str, rng: KeyedRandom) -> str:
    made = rng.bytes(len(text)).translate(HEX_DIGITS).decode()
    made = made.upper() if text.isupper() else made
    return marked(
        f"{made[:8]}-{made[9:13]}-{text[14]}{made[15:18]}-{text[19]}{made[20:23]}-{made[24:]}"
    )


def jwt(text: str, rng: KeyedRandom) -> str:
    """Three parts that decode, with one random claim and a signature that verifies nowhere."""
    signature = _base64url(rng.bytes(max(6, len(text.rpartition(".")[2]) * 3 // 4)))
    for header in map(_base64url, _JWT_HEADERS):
        room = len(text) - len(header) - len(signature) - 2
        if room >= 20:
            break
    if room % 4 == 1:  # No base64 text has that length; JSON may end with a space.
        header = _base64url(base64.urlsafe_b64decode(header) + b" ")
        room -= 2
    subject = rng.scramble("a" * max(2, room * 3 // 4 - len('{"sub":""}')), SAME_CLASS)
    claims = _base64url(b'{"sub":"%b"}' % marked(subject).encode())
    return f"{header}.{claims}.{marked(signature)}"


def code(text: str, rng: KeyedRandom) -> str:
    """Each character keeps its class."""
    prefix = found[0] if (found := _TYPE_PREFIX.match(text)) else ""
    body, extension = split_extension(text[len(prefix) :])
    return prefix + rng.scramble(body, SAME_HEX_CLASS if is_hex(body) else SAME_CLASS) + extension


def is_hex(text: str) -> bool:
    """Hex digits of one case, perhaps in groups, with at least one letter and one digit."""
    return _MIXED_HEX.fullmatch(text) is not None


def split_extension(text: str) -> tuple[str, str]:
    found = EXTENSION.search(text, max(0, len(text) - 8)) if "." in text else None
    return (text[: found.start()], found[0]) if found else (text, "")


def _ulid(prefix: str, rng: KeyedRandom) -> str:
    crockford = _any_of("0123456789ABCDEFGHJKMNPQRSTVWXYZ")
    while True:
        made = marked(prefix + "01" + rng.scramble("0" * 24, crockford))
        if _ULID.fullmatch(made, len(prefix)):
            return made


def _scramble_between_escapes(text: str, rng: KeyedRandom) -> str:
    if _HEX.fullmatch(text):
        alphabet = digits + "ABCDEF" * text.isupper() + "abcdef" * text.islower()
    else:
        alphabet = ascii_lowercase * (text != text.upper()) + ascii_uppercase * (
            text != text.lower()
        )
        alphabet += digits * any(map(text.__contains__, digits))
    made = rng.scramble(text, _any_of(alphabet))
    if "%" not in text:
        return made
    characters = list(made)
    for found in _ESCAPE.finditer(text):
        characters[found.start() : found.end()] = found[1] or f"%6{rng.between(1, 9)}"
    return "".join(characters)


@cache
def _any_of(alphabet: str) -> Alphabets:
    return Alphabets({digits + ascii_lowercase + ascii_uppercase: alphabet})


def _base64url(raw: bytes) -> str:
    return base64.urlsafe_b64encode(raw).decode().rstrip("=")
