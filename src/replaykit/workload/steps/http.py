"""HTTP services and steps: their model, their keys, and how they are described."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from replaykit.fields.extract import DECODERS, Extractor, compile_extractor
from replaykit.fields.jsonpath import compile_json_path
from replaykit.workload.implied.browsing import CAUSES, KINDS
from replaykit.workload.model import (
    Action,
    Chain,
    Extraction,
    Field,
    Headers,
    Json,
    JsonObject,
    Located,
    Pairs,
    Service,
)
from replaykit.workload.steps.kind import StepKind, service_keys
from replaykit.workload.syntax import shapes, values
from replaykit.workload.syntax.mistakes import Mistake, suggest
from replaykit.workload.syntax.nodes import Node
from replaykit.workload.syntax.shapes import About, Choice, Custom, ListOf, MapOf, Record, Text
from replaykit.workload.syntax.values import json_fields, pair_fields
from replaykit.workload.template import Template, parse_template

_BODIES = ("json", "form", "multipart", "text", "body_file")
_SOURCES = ("json", "header", "cookie", "html_input", "html", "form", "xml", "body")
_METHOD = r"[A-Za-z][A-Za-z0-9_-]*"
_PAGE_ADDRESS = r"none|(?:/|<<target\.|[A-Za-z][\w+.-]*://)[^\r\n\x00]*"
_REQUEST_LINE = rf"{_METHOD} +(?:/[^\x00-\x20\x7f]*|\*)"


# The loader turns these into each step's own headers, which is where the digest sees them.
_SPELLED_OUT = {"digest": False}


@dataclass(frozen=True, kw_only=True)
class Browser(Located):
    by: str = "click"  # For steps that do not say.
    sec_fetch: bool = False
    headers: Mapping[str, Headers] = field(default_factory=dict)  # By kind of request.


@dataclass(frozen=True, kw_only=True)
class HttpService(Service):
    browser: Browser | None = field(default=None, metadata=_SPELLED_OUT)
    http_version: str = "1.1"
    cookies: str = "per_session"  # or none
    headers: Headers = ()
    header_sets: Mapping[str, Headers] = field(default_factory=dict)
    header_order: tuple[str, ...] = ()
    json_style: tuple[str, ...] = ()
    headers_missing: bool = False  # It came from a log, so its requests lack their credentials.

    def sent(self) -> Iterator[Field]:
        for headers in (self.headers, *self.header_sets.values()):
            yield from pair_fields("header", headers)


@dataclass(frozen=True)
class JsonBody:
    value: Json


@dataclass(frozen=True, kw_only=True)
class Part(Located):
    name: Template
    text: Template
    filename: Template | None = None
    content_type: Template | None = None


@dataclass(frozen=True, kw_only=True)
class Size(Located):
    min: int | None = None
    max: int | None = None


@dataclass(frozen=True, kw_only=True)
class HttpExpect(Located):
    status: tuple[int | str, ...]  # codes, "2xx", "success", "any", "recorded"
    redirect: tuple[str, ...] = ()
    content_type: str | None = None
    outline: tuple[str, ...] = ()
    graphql_errors: bool = True  # False: the reply may hold none
    no_html: str | None = None
    json: Mapping[str, Json] = field(default_factory=dict)
    headers: Mapping[str, Template] = field(default_factory=dict)
    size: Size | None = None
    contains: tuple[Template, ...] = ()
    not_contains: tuple[Template, ...] = ()

    def fields(self) -> Iterator[Field]:
        for path, value in self.json.items():
            yield from json_fields("expect", value, self.line, path)
        yield from (Field("expect", name, value) for name, value in self.headers.items())
        yield from (Field("expect", "contains", value) for value in self.contains)
        yield from (Field("expect", "not_contains", value) for value in self.not_contains)
        for route in self.redirect:
            yield Field("expect", "redirect", Template((route,), self.line))

    def phrases(self) -> list[str]:
        size = self.size or Size()
        phrases = (
            self.status and "status " + " or ".join(map(str, self.status)),
            self.redirect and "a redirect to " + " or ".join(self.redirect),
            self.content_type,
            self.outline and "has " + " ".join(self.outline),
            not self.graphql_errors and "no GraphQL errors",
            self.no_html and f"no element {self.no_html}",
            size.min is not None and f"at least {size.min} bytes",
            size.max is not None and f"at most {size.max} bytes",
            *(f"{path} is {values.json_text(value)}" for path, value in self.json.items()),
            *(f"header {name} is {value}" for name, value in self.headers.items()),
            *(f"contains {json.dumps(str(value))}" for value in self.contains),
            *(f"does not contain {json.dumps(str(value))}" for value in self.not_contains),
        )
        return [phrase for phrase in phrases if phrase and isinstance(phrase, str)]


@dataclass(frozen=True, kw_only=True)
class HttpExtraction(Extraction):
    extractor: Extractor
    where: Mapping[str, Template] = field(default_factory=dict)
    near: Template | None = None

    def describe(self) -> str:
        return self.extractor.describe()

    def templates(self) -> Iterator[Template]:
        yield from self.where.values()
        if self.near:
            yield self.near


@dataclass(frozen=True, kw_only=True)
class HttpAction(Action):
    """At most one of json, form, multipart, text and body_file is set."""

    method: str
    path: Template
    expect: HttpExpect
    capture: Mapping[str, HttpExtraction] = field(default_factory=dict)
    query: Pairs = ()
    header_set: str | None = None  # a set's name, or "none"
    headers: Headers = ()
    headers_from_here: Headers = field(default=(), metadata=_SPELLED_OUT)
    by: str | None = field(default=None, metadata=_SPELLED_OUT)
    came_from: Template | None = field(default=None, metadata=_SPELLED_OUT)  # `from` in the file
    cookies: Pairs = ()
    json: JsonBody | None = None
    form: Pairs | None = None
    multipart: tuple[Part, ...] | None = None
    text: Template | None = None
    body_file: str | None = None
    submit: Template | None = None  # A captured form or object. The body holds the changes to it.
    without: tuple[str, ...] = ()  # Its fields that are not sent.
    json_style: tuple[str, ...] | None = None  # None: the service's
    boundary: str | None = None
    compress: str | None = None
    body_missing: bool = False  # True only while the step has no body
    read_for: float | None = None

    def summary(self) -> str:
        return f"{self.method} {self.path}"

    def counts_as(self) -> tuple[str, str]:
        return "methods", self.method

    def sent(self) -> Iterator[Field]:
        yield Field("path", "", self.path)
        yield from pair_fields("query", self.query)
        yield from pair_fields("header", self.headers)
        yield from pair_fields("cookie", self.cookies)
        if self.submit:
            yield Field("submit", "", self.submit)
        for name in self.without:
            yield Field("submit", "without", Template((name,), self.line))
        yield from pair_fields("form", self.form or ())
        if self.json:
            yield from json_fields("json", self.json.value, self.line)
        for part in self.multipart or ():
            yield from pair_fields("multipart", ((part.name, part.text),))
            for key, value in (("filename", part.filename), ("content_type", part.content_type)):
                if value:
                    yield Field("multipart", f"{part.name}.{key}", value)
        if self.text:
            yield Field("text", "", self.text)

    def inherited(self, service: Service, chain: Chain) -> Iterator[Field]:
        assert isinstance(service, HttpService)
        layers = (
            service.headers,
            service.header_sets.get(self.header_set or "", ()),
            chain.headers,
        )
        replaced = {str(name).lower() for name, _ in self.headers}
        for layer in () if self.header_set == "none" else reversed(layers):
            yield from (f for f in pair_fields("header", layer) if f.name.lower() not in replaced)
            replaced |= {str(name).lower() for name, _ in layer}
        yield from pair_fields("cookie", chain.cookies)

    def expected(self) -> Iterator[Field]:
        return self.expect.fields()

    def expectations(self) -> list[str]:
        return self.expect.phrases()

    def files(self) -> tuple[str, ...]:
        return (self.body_file,) if self.body_file else ()

    def caveats(self) -> Iterator[tuple[str, str]]:
        if self.body_missing:
            yield "is sent empty, since its body was not captured", "add json:, form: or text:"

    def check(self, service: Service, in_timeline: bool) -> None:
        assert isinstance(service, HttpService)
        if self.header_set not in (None, "none", *service.header_sets):
            fix = suggest(self.header_set or "", service.header_sets, "add it under header_sets:")
            what = f'the service has no header set "{self.header_set}"'
            raise Mistake(what, self.line, fix, needle="header_set:")
        if "recorded" in self.expect.status and not in_timeline:
            what = "only a timeline has recorded statuses"
            raise Mistake(what, self.expect.line, "write the status code", needle="recorded")


def _read_request_line(node: Node) -> tuple[str, Template]:
    text = node.value if isinstance(node.value, str) else ""
    if re.match(rf"(?:{_METHOD} +)?(?:[A-Za-z]+://|<<)", text):
        fix = "start the path with /, as in GET /orders, and give the host with --target"
        raise node.mistake("a step cannot choose the host", fix)
    if not re.fullmatch(_REQUEST_LINE, text):
        raise shapes.wrong(node, "a method and a path", "write it like GET /orders; a space is %20")
    values.read_template(node)
    method, _, path = text.partition(" ")
    return method, parse_template(path.lstrip(" "), node.line)


def _read_parts(node: Node) -> tuple[Part, ...]:
    if node.type != "object":
        return _PARTS.read(node)
    return tuple(
        Part(line=name.line, name=name, text=text) for name, text in values.PAIRS.read(node)
    )


def _read_page(node: Node) -> Template:
    if not (isinstance(node.value, str) and re.fullmatch(_PAGE_ADDRESS, node.value)):
        raise shapes.wrong(node, "a page's path or URL, or none", "write it like from: /basket")
    return Template((), node.line) if node.value == "none" else values.read_template(node)


def _browser(line: int, by: str = "click", sec_fetch: bool = False, **headers: Headers) -> Browser:
    return Browser(line=line, by=by, sec_fetch=sec_fetch, headers=headers)


def _action(http: tuple[str, Template], body_missing: bool = False, **keys: Any) -> HttpAction:
    still_missing = body_missing and not any(key in keys for key in _BODIES)
    if keys.get("submit") and not any(key in keys for key in _BODIES):
        keys["form"] = ()
    action = HttpAction(method=http[0], path=http[1], body_missing=still_missing, **keys)
    _check_submit(action)
    return action


def _check_submit(action: HttpAction) -> None:
    line = action.line
    if not action.submit:
        if action.without:
            raise Mistake('"without" needs submit', line, "remove it", needle="without")
        return
    if not (ref := action.submit.lone) or ref.source not in ("got", "row") or ref.filters:
        fix = "write it like submit: <<got.get_page.form>>"
        raise Mistake("submit takes one captured form or object", line, fix, needle="submit")
    if action.body_file or (action.json and not isinstance(action.json.value, JsonObject)):
        fix = "give the changes under form:, multipart:, or json: as a mapping"
        raise Mistake("this body cannot hold changes to what is submitted", line, fix)


def _capture(line: int, **keys: Any) -> HttpExtraction:
    own = {key: keys.pop(key) for key in ("secret", "optional", "where", "near") if key in keys}
    for key, sources in (("where", ("json",)), ("attribute", ("html", "xml"))):
        if key in own | keys and not any(source in keys for source in sources):
            raise Mistake(f'"{key}" needs {" or ".join(sources)}', line, "remove it", needle=key)
    if "form" in keys and (extra := next((k for k in keys if k not in ("form", "pick")), None)):
        raise Mistake(f'a form cannot be refined by "{extra}"', line, "remove it", needle=extra)
    extractor = Extractor(**keys)
    try:
        compile_extractor(extractor)
    except ValueError as error:
        raise Mistake(f"this capture cannot run: {error}", line, "correct it") from None
    return HttpExtraction(line=line, extractor=extractor, **own)


def _compiling(wanted: str, compile_: Callable[[str], object]) -> Text:
    def checked(text: str) -> str:
        compile_(text)
        return text

    return Text(wanted=wanted, convert=checked)


_JSON_PATH = _compiling("a JSON path such as $.order.id", compile_json_path)
_SELECTOR = _compiling("a CSS selector", lambda text: compile_extractor(Extractor(html=text)))
_STATUS = Text(
    "[1-9][0-9][0-9]|[1-5]xx|success|any|recorded",
    "a status code, a family such as 2xx, success, any or recorded",
    lambda text: int(text) if text.isdigit() else text,
)
_JSON_STYLE = ListOf(Choice("spaced", "indent2", "indent4", "ascii"), or_one=True)
_TEMPLATES = ListOf(values.TEMPLATE, or_one=True)
EXPECT = Record(
    HttpExpect,
    {
        "status": About(ListOf(_STATUS, or_one=True, filled=True), "such as 200, 2xx or success"),
        "redirect": About(ListOf(shapes.TEXT, or_one=True), "Location's path; * is one segment"),
        "content_type": shapes.TEXT,
        "outline": About(ListOf(_JSON_PATH, or_one=True), "JSON paths that must exist"),
        "graphql_errors": About(shapes.FLAG, "false: the reply may hold no GraphQL errors"),
        "no_html": About(_SELECTOR, "a CSS selector that must match nothing"),
        "json": MapOf(values.JSON, _JSON_PATH),
        "headers": MapOf(values.TEMPLATE, shapes.TEXT),
        "size": Record(Size, {"min": shapes.COUNT, "max": shapes.COUNT}),
        "contains": _TEMPLATES,
        "not_contains": _TEMPLATES,
    },
    ("status",),
)
CAPTURE = Record(
    _capture,
    {
        **dict.fromkeys(
            (*_SOURCES, "attribute", "regex", "url_param", "then_json", "inside"), shapes.TEXT
        ),
        "body": Custom(lambda node: bool(Choice("true").read(node)), {"const": True}),
        "route": About(shapes.TEXT, "only URLs of this route; * is a segment, {int} a number"),
        "url_segment": shapes.INTEGER,
        "decode": ListOf(Choice(*DECODERS), or_one=True),
        "where": MapOf(values.TEMPLATE, shapes.TEXT),
        "near": values.TEMPLATE,
        "pick": shapes.INTEGER,
        "type": Choice("string", "int", "number", "any"),
        "secret": shapes.FLAG,
        "optional": About(shapes.FLAG, "finding nothing does not fail the step"),
    },
    one_of=_SOURCES,
)
_PART = Record(
    Part,
    dict.fromkeys(("name", "filename", "content_type", "text"), values.TEMPLATE),
    ("name", "text"),
)
_PARTS = ListOf(_PART)
_PAGE = Custom(_read_page, {"type": "string", "pattern": f"^(?:{_PAGE_ADDRESS})$"})
_BROWSER = Record(
    _browser,
    {"by": Choice(*CAUSES), "sec_fetch": shapes.FLAG, **dict.fromkeys(KINDS, values.HEADERS)},
)
_ACTION = Record(
    _action,
    {
        "http": Custom(_read_request_line, {"type": "string", "pattern": f"^{_REQUEST_LINE}$"}),
        "query": values.PAIRS,
        "by": About(Choice(*CAUSES), "what made a browser send it"),
        "from": About(_PAGE, "the page that it came from, if not the latest; or none"),
        "headers_from_here": About(values.HEADERS, "sent by it and by the chain's later steps"),
        "header_set": About(shapes.IDENTIFIER, "one of the service's header_sets, or none"),
        "headers": values.HEADERS,
        "cookies": values.COOKIES,
        "submit": About(values.TEMPLATE, "a captured form or object; the body holds the changes"),
        "without": About(ListOf(shapes.TEXT, or_one=True), "fields of submit that are not sent"),
        "json": Custom(lambda node: JsonBody(values.read_json(node)), {}),
        "form": values.PAIRS,
        "multipart": Custom(_read_parts, {"anyOf": [_PARTS.schema(), {"type": "object"}]}),
        "text": values.TEMPLATE,
        "body_file": values.DATA_FILE,
        "json_style": _JSON_STYLE,
        "boundary": Text("[ -~]{1,200}", "printable ASCII"),
        "compress": Choice("gzip", "deflate", "br", "zstd"),
        "body_missing": About(shapes.FLAG, "the capture did not hold this request's body"),
        "read_for": About(values.POSITIVE_DURATION, "stop reading a stream after this long"),
        "expect": About(EXPECT, "what the reply must be, such as {status: 200}"),
        "capture": About(MapOf(CAPTURE), "values from the reply, for later steps"),
    },
    ("http", "expect"),
    {"from": "came_from"},
    at_most_one_of=_BODIES,
)
_SERVICE = Record(
    HttpService,
    {
        **service_keys("http"),
        "captured_hosts": About(shapes.TEXT, "fingerprints of the hosts that share it"),
        "http_version": Choice("1.1", "2"),
        "cookies": Choice("per_session", "none"),
        "headers": values.HEADERS,
        "browser": About(_BROWSER, "a browser sent the steps: its headers, by kind of request"),
        "header_sets": MapOf(values.HEADERS),
        "header_order": ListOf(shapes.TEXT),
        "json_style": _JSON_STYLE,
        "headers_missing": About(shapes.FLAG, "it came from a log, which held no credentials"),
    },
    ("protocol",),
)

KIND = StepKind("http", _ACTION, protocols=("http",), services={"http": _SERVICE})
