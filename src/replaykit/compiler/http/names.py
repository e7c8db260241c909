"""What an HTTP step does, in words: `log_in`, `save_page`, `ship_order`.

A name holds only words that the workload spells out anyway, and never a stand-in, which would
differ in the next import.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from urllib.parse import unquote_plus

from replaykit.compiler.draft import Document, Draft, sources_in
from replaykit.compiler.index.routes import OTHER, Route
from replaykit.correlate.entities import slug
from replaykit.correlate.sources import Link
from replaykit.correlate.table import ANY
from replaykit.detect.names import singular
from replaykit.traffic.exchange import Exchange, to_text

# Segments that say nothing about a step.
_NAMELESS = re.compile(r"(?:api|rest|v\d.*|index|.?)(?:\.\w+)?")
_EXTENSION = re.compile(r"\.(?:php|s?html?|json|aspx?|jsp|cgi|do)$")
_REFERENCE = re.compile(r"<<[^<>]+>>")
_LOGGING = re.compile(r"(?i)(?:log|sign)[-_ ]?(?:(in|on)|out|off)")
# Fields whose value names the operation.
_SELECTOR = re.compile(r"(?i)_?(?:action|do|op|cmd|method|grant_type)")
_OPERATION = re.compile(r"[A-Za-z][A-Za-z_./:-]{1,39}")
_BUTTON = re.compile(r"(?i)submit|commit|button|btn|^op$")
_LABEL = re.compile(r"[A-Z][a-z]+(?: [A-Za-z]+){0,3}")
_FORM_NAME = re.compile(r"""(?:#|\[(?:id|name)=")([A-Za-z_-]+)(?:"\])?$""")
_VERBS = {"PUT": "update", "PATCH": "update", "DELETE": "delete"}
_BODIES = ("form", "json", "multipart")
_MAX_SEARCHED_BODY = 1 << 20


def route_words(action: Document, route: Route) -> list[str]:
    """A verb for the method, then the route's words."""
    method = route.method
    if route.segments == OTHER:
        return [method, "other"]
    words, is_item, follows_item = _path(action, route)
    if method != "GET" and _sends_password(action):
        return ["log_in", *words[:-1]] if len(words) > 2 else ["log_in"]
    logging = _LOGGING.fullmatch(words[-1]) if words and not is_item else None
    if logging and (method == "POST" or not logging[1]):
        return ["log_in" if logging[1] else "log_out"]
    is_many = bool(words) and not is_item and _is_plural(words[-1])
    if method == "GET" and len(words) > 1 and re.match(r"get(?:$|[-_A-Z])", words[-1]):
        return ["get", singular(words[-2]), words[-1][3:]]
    if method == "GET":
        verb = "open" if _asks_for_page(action) else "list" if is_many else "get"
        return [verb, *(words or ["page" if is_item else "home"])]
    if method != "POST":
        return [_VERBS.get(method, method), *words]
    if is_many:
        return ["create", *words[:-1], singular(words[-1])]
    if not is_item and len(words) > 1 and (follows_item or _is_plural(words[-2])):
        # In /orders/7/ship and /orders/cancel, the last word is what is done to one.
        has_object = "_" in slug(words[-1])
        return [words[-1]] if has_object else [words[-1], singular(words[-2])]
    return ["post", *words]


def stated_words(action: Document, draft: Draft, exchange: Exchange) -> list[str]:
    """The words that the request itself uses: its operation, its button or its form's name."""
    if exchange.method != "GET" and _sends_password(action):
        return []
    sent = f"{exchange.target} {to_text(exchange.body[:_MAX_SEARCHED_BODY])}"
    sent += unquote_plus(sent)
    body = [pair for key in _BODIES for pair in _fixed(action.get(key)) if pair[1] in sent]
    query = [pair for pair in _fixed(_query(action)) if pair[1] in sent]
    words, is_item, _ = _path(action, draft.route)
    subject = [singular(word) for word in words[-1:]]
    if exchange.method == "GET":
        verb = "open" if _asks_for_page(action) else "get"
        if operation := _operation(query):
            return [verb, operation, *subject]
        if not words and (first := next(iter(_query(action)), None)):
            is_word = first in query and _OPERATION.fullmatch(first[1])
            return [verb, first[1] if is_word else _REFERENCE.sub("", first[0])]
        return []
    form = _form_name(draft)
    said = _operation(body) or _button(body) or form * ("_" in form) or _operation(query)
    if logging := _LOGGING.fullmatch(said or form):
        return ["log_in" if logging[1] else "log_out"]
    if not said:
        return ["submit", form] if form else []
    if "_" in slug(said) or slug(said) in (*words, form):
        return [said]
    return [said, *([form] if form and "_" not in form and not is_item else subject)]


def has_no_words(action: Document, route: Route) -> bool:
    return not (_path(action, route)[0] or _operation(_query(action)))


def _path(action: Document, route: Route) -> tuple[list[str], bool, bool]:
    """The route's own words; whether a value ends the path; whether one precedes the last word."""
    target = _REFERENCE.sub(ANY, action["http"].partition(" ")[2]).partition("?")[0]
    captured = "/".join(route.segments).strip("/").split("/")
    words: list[str] = []
    is_item = follows_item = False
    for written, original in zip(target.strip("/").split("/"), captured, strict=False):
        if written != original or written == ANY:
            is_item = True
            words[-1:] = map(singular, words[-1:])
        elif not _NAMELESS.fullmatch(written):
            words.append(_EXTENSION.sub("", written))
            is_item, follows_item = False, is_item
    return words, is_item, follows_item


def _is_plural(word: str) -> bool:
    return singular(word) != word


def _asks_for_page(action: Document) -> bool:
    accepts = (value for name, value in action["headers"] if name.lower() == "accept")
    return next(accepts, "").startswith("text/html")


def _sends_password(action: Document) -> bool:
    """Whether a step sends the account's password, and does not set a new one."""
    body = str([action.get(key) for key in (*_BODIES, "text")])
    return set(re.findall(r"<<(input|gen)\.\w*password", body)) == {"input"}


def _query(action: Document) -> list[tuple[str, str]]:
    pairs = (pair.partition("=") for pair in action["http"].partition("?")[2].split("&") if pair)
    written = action["query"].items() if isinstance(action["query"], dict) else action["query"]
    return [*((name, value) for name, _, value in pairs), *((n, str(v)) for n, v in written)]


def _fixed(fields: object) -> Iterator[tuple[str, str]]:
    """The fields of a query or a body that hold fixed text."""
    members = fields.items() if isinstance(fields, dict) else fields
    for member in members if isinstance(fields, dict | list) else ():  # type: ignore[attr-defined]
        pair = (member.get("name"), member.get("text")) if isinstance(member, dict) else member
        if isinstance(pair, tuple | list) and len(pair) == 2:
            if all(type(text) is str and "<<" not in text for text in pair):
                yield pair[0], pair[1]


def _operation(fields: list[tuple[str, str]]) -> str:
    named = (value for name, value in fields if _SELECTOR.fullmatch(name))
    return next(filter(_OPERATION.fullmatch, named), "")


def _button(fields: list[tuple[str, str]]) -> str:
    """A button's field is called a button, or repeats a word of its label."""
    for name, label in reversed(fields):
        if _LABEL.fullmatch(label):
            if _BUTTON.search(name) or set(label.lower().split()) & set(slug(name).split("_")):
                return label
    return ""


def _form_name(draft: Draft) -> str:
    """The id or the name of the form that is submitted, without the word "form"."""
    sources = (
        s for item in draft.items if item.slot.section == "submit" for s in sources_in(item.tree)
    )
    selector = next((s.extraction.extractor.form for s in sources if isinstance(s, Link)), None)
    found = _FORM_NAME.search(selector or "")
    return re.sub(r"^form_|_?form(?:set)?$", "", slug(found[1])) if found else ""
