"""What the sanitizer learns from replies: who the people are, and which words are the app's.

A reply is searched as text, for a name with a value after it. That finds a JSON member, a script's
variable, an XML element and an HTML attribute alike, and only a pair that is new costs any work.
"""

from __future__ import annotations

import html
import re
from collections.abc import Iterator
from itertools import chain
from urllib.parse import parse_qsl

from replaykit.detect.inner import kind_of
from replaykit.detect.names import Role, field_role, name_words
from replaykit.detect.people import is_full_name, points_at_people
from replaykit.detect.values import Kind
from replaykit.detect.word_lists import word_set
from replaykit.detect.words import could_be_name
from replaykit.fields.formats.urls import decode, pair_names
from replaykit.sanitize.decide.app_words import AppWords
from replaykit.sanitize.decide.taint import Taint
from replaykit.traffic.exchange import Exchange, to_bytes, to_text

# Bounds on the work for a very large capture, whose first replies are much like its last.
_MAX_BYTES = 16 << 20
_HEAD_BYTES = 300
_MAX_WORDS = 100_000
_LONGEST_WORD = 60
_MAX_PAIRS = 200_000
_LONGEST_SESSION_SCRIPT = 64 << 10  # A longer one is a bundle that every visitor gets.
_WORDS_ONLY = bytes(c if c > 127 or chr(c).isalnum() else 32 for c in range(256))
_OLD_DATE = re.compile(rb'"((?:19\d|20[01])\d-\d\d-\d\d)"')
_PAIR = re.compile(
    r"""(?<![\w-])([\w-]{1,40}+)(?:\\?["']?\s{0,8}+[:=]\s{0,8}+\\?["']|>(?=[^<>]{2,80}+</))"""
    r"""((?:[^"'<>\\\n]|\\u|(?<=\w)'(?=\w)){2,80}+)(?=\\?["'<])"""
)
_FORM_ENCODED = re.compile(r"[\w-]{1,40}+=\S{1,4000}+\s*+")
_GROUP = re.compile(r'"([\w-]{1,40}+)":\s?(?=(\[\s*+"[^\[\]{}]{0,4000}+|\[?\s*+\{[^{}]{0,1000}+))')
_ENUM = re.compile(r'"enum":\s?\[([^\[\]]{0,8000}+)')
_STRING = re.compile(r'"([^"\\]{1,80})"')
_MEMBER_NAME = re.compile(r'"([^\W\d][\w-]{0,40}+)":')
_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})")
_CONTROL = re.compile(r"<(select|option|input|textarea|button|meta)\b([^<>]{0,1000})>")
_ATTRIBUTE = re.compile(r"""\b(name|type|value|content)=(?:"([^"]*)"|'([^']*)'|([^\s"']+))""")
_OFFERS_A_LOGIN = re.compile(r"""href=["'][^"']{0,200}(?:log|sign)[_-]?in|type=["']?password""")
_OFFERS_A_LOGOUT = re.compile(r"(?i)(?:log|sign)[_ -]?(?:out|off)")
_LINK_TEXT = re.compile(r"<a\s[^<>]{0,500}+>([^<>]{2,200}+)<")
_WORD = re.compile(r"[^\W\d_]+")
_CHOICES = ("submit", "radio", "checkbox")
_NOT_A_HANDLE = word_set("not_handles")


def _may_be_a_capitalised_handle(name: str, value: str) -> bool:
    if not (value[0].isupper() and value.isalnum()) or field_role(value) is not Role.NONE:
        return False
    is_handle = field_role(name) is Role.USERNAME or points_at_people(name)
    return is_handle and name_words(name)[-1] not in _NOT_A_HANDLE


class Replies:
    def __init__(self, taint: Taint, app: AppWords) -> None:
        self._taint, self._app = taint, app
        self._words: set[bytes] = set()
        self._pairs: set[tuple[str, str]] = set()
        self._asked: set[str] = set()  # The words of the queries so far.
        self._budget = _MAX_BYTES

    def observe(self, exchange: Exchange) -> list[str]:
        """Returns the words, numbers and birth dates that no earlier reply had."""
        if self._budget <= 0:
            return []
        body = exchange.reply_body[: self._budget]
        self._budget -= len(body) + _HEAD_BYTES
        text = to_text(body)
        if "?" in exchange.target and len(self._asked) < _MAX_WORDS:
            self._asked.update(_WORD.findall(decode(exchange.target.partition("?")[2]).casefold()))
        is_data = text.lstrip()[:1] in ("{", "[") or text.startswith("<?xml")
        self._observe_pairs(text, is_data)
        self._observe_groups(text)
        self._observe_unquoted(exchange, text)
        if not is_data:
            self._observe_controls(text, exchange)
            self._observe_public_links(text)
        if len(self._words) > _MAX_WORDS:
            return []
        head = to_bytes(" ".join(chain.from_iterable(exchange.reply_headers)))
        words = (head + b" " + body).translate(_WORDS_ONLY).split()
        new = {*words, *_OLD_DATE.findall(body)} - self._words
        self._words |= new
        return [to_text(word) for word in sorted(new) if len(word) <= _LONGEST_WORD]

    def observe_script(self, script: bytes, path: str) -> None:
        self._app.note_script(text := to_text(script), path)
        if len(script) <= _LONGEST_SESSION_SCRIPT:
            self._observe_pairs(text, is_data=False)

    def _news(self, pairs: list[tuple[str, str]]) -> list[tuple[str, str]]:
        new = set(pairs) - self._pairs if len(self._pairs) < _MAX_PAIRS else set()
        self._pairs |= new
        return sorted(new)

    def _observe_pairs(self, text: str, is_data: bool) -> None:
        pairs = _PAIR.findall(text)
        news = self._news(pairs)
        for name, value in news:
            self._observe_value(name, value, is_data)
        if handles := [value for name, value in news if _may_be_a_capitalised_handle(name, value)]:
            # A table of translations has a caption for the password as well.
            if not any(field_role(n) is Role.PASSWORD and v[0].isupper() for n, v in pairs):
                for handle in handles:
                    self._taint.note_capitalised(handle)
        for name in set(_MEMBER_NAME.findall(text, 0, 1 << 16)) if is_data else ():
            if name.endswith(("_id", "Id")) or field_role(name) is not Role.NONE:
                self._app.note_name(name)  # Any other may be a key of a map.

    def _observe_unquoted(self, exchange: Exchange, text: str) -> None:
        """A user's name in a header, in a cookie or in a form-encoded body."""
        pairs = parse_qsl(text.strip()) if _FORM_ENCODED.fullmatch(text) else []
        for name, value in exchange.reply_headers:
            if name.lower() == "set-cookie":
                name, _, value = value.partition(";")[0].partition("=")
            pairs.append((name, value))
        handles = [pair for pair in pairs if pair[1] and field_role(pair[0]) is Role.USERNAME]
        for name, value in self._news(handles) if handles else ():
            self._observe_value(name, value, is_data=True)
            if _may_be_a_capitalised_handle(name, value):
                self._taint.note_capitalised(value)

    def _observe_groups(self, text: str) -> None:
        """A list or an object tells what its members are: `"owner": {"name": "kim"}`."""
        for members in _ENUM.findall(text) if '"enum"' in text else ():
            self._app.note_written(_STRING.findall(members))
        for name, members in dict.fromkeys(_GROUP.findall(text)):
            if points_at_people(name) and name not in _NOT_A_HANDLE:
                pairs = _PAIR.findall(members)
                names = [value for key, value in pairs if key in ("name", "slug")]
                values = names if "{" in members else _STRING.findall(members)
                for _, value in self._news([("username", value) for value in values]):
                    self._observe_value("username", value, is_data=True)

    def _observe_value(self, name: str, value: str, is_data: bool) -> None:
        role = field_role(name)
        is_handle = role is Role.USERNAME or points_at_people(name)
        if not (is_handle or role in (Role.PERSONAL, Role.SENSITIVE, Role.LABEL)):
            return
        if "\\" in value:
            value = _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), value)
        if (kind := kind_of(value)) not in (Kind.WORDS, Kind.CODE, Kind.EMAIL):
            return
        words = name_words(name)
        # A table of translations says `"login": "Anmelden"`, and a page `"user": "Your name"`.
        is_caption = value[0].isupper() and not (is_full_name(value) or could_be_name(value))
        if is_handle and not is_caption and words[-1] not in _NOT_A_HANDLE:
            if not field_role(value) is role is Role.USERNAME:
                self._taint.note(value, kind, Role.USERNAME)
        elif role in (Role.PERSONAL, Role.SENSITIVE) and not is_caption and is_data:
            self._taint.note(value, kind, role)
        elif is_full_name(value) or words[-2:] in (("display", "name"), ("full", "name")):
            self._taint.note_person(value, is_handle=False)
        elif is_data:
            self._taint.note_named(value)

    def _observe_public_links(self, page: str) -> None:
        """A page that offers a login is what any visitor sees, but for what its request asked."""
        if _OFFERS_A_LOGIN.search(page) and not _OFFERS_A_LOGOUT.search(page):
            words = _WORD.findall(html.unescape(" ".join(_LINK_TEXT.findall(page))).casefold())
            self._app.note_published(set(words) - self._asked)

    def _observe_controls(self, page: str, exchange: Exchange) -> None:
        for kind, name, value in self._controls(page):
            # A hidden field may only repeat what the request for its page sent.
            is_fixed = kind == "hidden" and not exchange.body and value not in exchange.target
            if kind in _CHOICES or is_fixed:
                self._app.note_offer(name, value)
            if kind not in _CHOICES:
                self._observe_value(name, value, is_data=False)

    def _controls(self, page: str) -> Iterator[tuple[str, str, str]]:
        """Each control's type, name and value. An option counts as a radio button."""
        select = ""
        for tag, attributes in _CONTROL.findall(page):
            given = {found[0]: "".join(found[1:]) for found in _ATTRIBUTE.findall(attributes)}
            name = pair_names(given.get("name", ""))[1]
            value = html.unescape(given.get("value") or given.get("content", ""))
            if tag == "textarea" or (tag == "input" and given.get("type", "text") == "text"):
                self._app.note_blank(name)
            if tag == "select":
                select = name
            elif tag == "option" and value:
                yield "radio", select, value
            elif name and value:
                yield "submit" if tag == "button" else given.get("type", ""), name, value
