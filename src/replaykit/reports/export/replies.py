"""Replies made up from what a step expects and captures. A workload stores no real ones."""

from __future__ import annotations

import contextlib
import html
import json
import re
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any, Final, NamedTuple

from replaykit.fields.extract import Extractor, compile_extractor
from replaykit.fields.jsonpath import select
from replaykit.fields.node import Number
from replaykit.fields.reply import NotFound, Reply
from replaykit.replay.http.expect import accepted_statuses
from replaykit.reports.export.placeholders import embed, put, selectors_of
from replaykit.traffic.exchange import to_bytes
from replaykit.workload.steps.http import HttpAction, HttpExpect
from replaykit.workload.template import Template

_ELEMENT: Final = re.compile(r'([a-z][a-z0-9-]*)((?:\[[\w:-]+(?:="[^"\\]*")?\])*)')
_ATTRIBUTE: Final = re.compile(r'\[([\w:-]+)(?:="([^"\\]*)")?\]')
_CONDITION: Final = re.compile(r'\[([\w:-]+)[*^$]?="([^"\\]*)"\]')
_XML_PATH: Final = re.compile(r"[./]*[A-Za-z_][\w-]*(?:/[A-Za-z_][\w-]*)*")
_VOID_TAGS: Final = ("input", "meta", "link", "img")


class Response(NamedTuple):
    status: int
    headers: list[tuple[bytes, bytes]]
    body: bytes

    @property
    def reason(self) -> str:
        try:
            return HTTPStatus(self.status).phrase
        except ValueError:
            return "Unknown"

    def head(self) -> bytes:
        lines = b"".join(b"%b: %b\r\n" % pair for pair in self.headers)
        return b"HTTP/1.1 %d %b\r\n%b\r\n" % (self.status, self.reason.encode(), lines)


def expected_status(expect: HttpExpect, recorded: int) -> int:
    """The recorded status if it would pass, or else the most usual one that would."""
    accepted = accepted_statuses(expect.status, recorded)
    first = expect.status[0]
    liked = (recorded, first if isinstance(first, int) else 200, 200)
    final = (status for status in liked if status >= 200 and status in accepted)
    return next(final, 0) or min(accepted)


class ReplyDraft:
    def __init__(self, method: str, status: int, expect: HttpExpect) -> None:
        self._status, self._expect = status, expect
        self._has_body = method != "HEAD" and status >= 200 and status not in (204, 205, 304)
        self._headers: dict[str, str] = {}
        self._cookies: dict[str, str] = {}
        self._json: Any = None
        self._html: list[str] = []
        self._forms: list[str] = []
        self._text: list[str] = []
        if expect.redirect and 300 <= status < 400 and status != 304:
            self._headers["location"] = expect.redirect[0].replace("*", "x")

    def add_header(self, name: str, value: str) -> None:
        self._headers[name.lower()] = value

    def add_text(self, text: str) -> None:
        self._text.append(text)

    def add_json(self, path: str, value: object) -> None:
        with contextlib.suppress(ValueError):
            self._json = put(self._json, selectors_of(path), value)

    def offer(self, value: object, how: Extractor, siblings: Mapping[str, object]) -> None:
        """Put a value where `how` looks for it, or raise ValueError."""
        if how.header:
            known = self._headers.get(how.header.lower(), "/")
            self.add_header(how.header, str(embed(value, how, known)))
        elif how.cookie and how.cookie not in self._cookies:
            self._cookies[how.cookie] = str(embed(value, how))
        elif how.cookie or not self._has_body:
            raise ValueError("the reply has no room for it")
        elif how.json:
            self._offer_json(embed(value, how), how.json, siblings)
        else:
            self._offer_text(str(embed(value, how)), how)

    def offer_form(self, how: Extractor, token: str, sender: HttpAction | None) -> object:
        """Add a form for `sender` to submit, and return what `how` reads. Raises ValueError.

        The workload does not hold the form's hidden fields, so one with `token` stands for them.
        """
        if self._json is not None or not self._has_body:
            raise ValueError("the reply has no room for it")
        markup = _form(how.form or "", token, sender)
        try:
            controls = compile_extractor(how)(Reply(self._status, (), to_bytes(markup), {}))
        except NotFound:
            raise ValueError("the selector is not a plain one") from None
        self._forms.append(markup)
        return controls

    def _offer_json(self, value: object, path: str, siblings: Mapping[str, object]) -> None:
        selectors = selectors_of(path)
        if self._html or self._forms:
            raise ValueError("the body is a page")
        self._json = put(self._json, selectors, value, replace=False)
        if siblings and isinstance(owner := select(self._json, selectors[:-1])[-1], dict):
            owner |= {key: sibling for key, sibling in siblings.items() if key not in owner}

    def _offer_text(self, text: str, how: Extractor) -> None:
        if self._json is not None:
            raise ValueError("the body is JSON")
        if how.html_input:
            name, value = html.escape(how.html_input), html.escape(text)
            self._html.append(f'<input type="hidden" name="{name}" value="{value}">')
        elif how.html:
            self._html.append(_element(how.html, how.attribute, text))
        elif not how.xml:
            self._text.append(text)
        elif _XML_PATH.fullmatch(how.xml) and not self._text:
            tags = how.xml.lstrip("./").replace("/", " ")
            self._text.append(_element(tags, how.attribute, text, re.compile(r"(\S+)()")))
        else:
            raise ValueError("the path is not a plain one")

    def finish(self) -> Response:
        headers = dict(self._headers)
        media_type, body = self._body() if self._has_body else ("", b"")
        if media_type:
            headers.setdefault("content-type", media_type)
        if self._has_body:
            headers["content-length"] = str(len(body))
        cookies = [("set-cookie", f"{name}={text}; Path=/") for name, text in self._cookies.items()]
        pairs = [
            (to_bytes(name.title()), b" ".join(to_bytes(value).splitlines()))
            for name, value in (*headers.items(), *cookies)
        ]
        return Response(self._status, pairs, body)

    def _body(self) -> tuple[str, bytes]:
        stated = self._expect.content_type or ""
        if not (self._html or self._forms or self._text):
            self._add_outline()
            if self._json is None and ("json" in stated or not self._expect.graphql_errors):
                self._json = {}
        if self._json is not None:
            return stated or "application/json", json.dumps(self._json, default=_number).encode()
        text = "\n".join((*self._html, *self._text))
        if self._html or self._forms:
            page = ["<!doctype html>", *self._forms, *[f"<form>\n{text}\n</form>"] * bool(text)]
            return stated or "text/html", to_bytes("\n".join(page) + "\n")
        return stated or ("text/plain" if text else ""), to_bytes(text)

    def _add_outline(self) -> None:
        for path in self._expect.outline:
            with contextlib.suppress(ValueError):
                self._json = _outlined(self._json, selectors_of(path))


def _number(value: Number) -> object:
    return json.loads(str(value))


def _outlined(holder: Any, selectors: tuple[Any, ...]) -> Any:
    """`holder` with something at the path, in every item that a wildcard meets."""
    if not selectors:
        return "placeholder" if holder is None else holder
    first, rest = selectors[0], selectors[1:]
    if first is None and not isinstance(holder, dict):
        return [_outlined(item, rest) for item in (holder if isinstance(holder, list) else [None])]
    inner = next(iter(select(holder, (first,))), None)
    return put(holder, (first,), _outlined(inner, rest))


def _form(selector: str, token: str, sender: HttpAction | None) -> str:
    """Markup for the selectors that import writes: by id, class, attribute or a control's name."""
    own, _, inside = selector.partition(":has(")
    attributes = dict(_CONDITION.findall(own))
    for mark, word in re.findall(r"([#.])([\w-]+)", _CONDITION.sub("", own)):
        attributes["id" if mark == "#" else "class"] = word
    names = [value for name, value in _CONDITION.findall(inside) if name == "name"]
    if sender:
        names += (str(name) for name in _field_names(sender) if not name.refs)
        if not sender.path.refs:
            attributes.setdefault("action", str(sender.path))
    written = "".join(f' {name}="{html.escape(value)}"' for name, value in attributes.items())
    hidden = f'<input type="hidden" name="placeholder" value="{html.escape(token)}">'
    # A box that is not ticked gives the form the name, and adds nothing to what is sent.
    boxes = (f'<input type="checkbox" name="{html.escape(name)}">' for name in dict.fromkeys(names))
    return f'<form method="post"{written}>{hidden}{"".join(boxes)}</form>'


def _field_names(action: HttpAction) -> list[Template]:
    return [*(name for name, _ in action.form or ()), *(p.name for p in action.multipart or ())]


def _element(
    selector: str, attribute: str | None, text: str, form: re.Pattern[str] = _ELEMENT
) -> str:
    """Markup for a selector of nested tags with plain attributes."""
    markup = ""
    for part in reversed(selector.split()):
        if not (found := form.fullmatch(part)):
            raise ValueError("the selector is not a plain one")
        tag, attributes = found[1], dict(_ATTRIBUTE.findall(found[2]))
        if not markup and attribute:
            attributes[attribute] = text
        elif not markup:
            markup = text if tag == "script" else html.escape(text)
        written = "".join(f' {name}="{html.escape(value)}"' for name, value in attributes.items())
        closing = "" if form is _ELEMENT and tag in _VOID_TAGS else f"</{tag}>"
        markup = f"<{tag}{written}>{markup}{closing}"
    return markup
