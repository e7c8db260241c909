"""HTTP services and steps."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from replaykit.workload.model import Action, Capture, Headers, Json, Located, Pairs, Service
from replaykit.workload.template import Template


@dataclass(frozen=True, kw_only=True)
class HttpService(Service):
    http_version: str = "1.1"
    cookies: str = "per_session"  # or none
    headers: Headers = ()
    header_sets: Mapping[str, Headers] = field(default_factory=dict)
    header_order: tuple[str, ...] = ()
    json_style: tuple[str, ...] = ()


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


@dataclass(frozen=True, kw_only=True)
class HttpCapture(Capture):
    extractor: object  # a replaykit.fields.extract.Extractor
    where: Mapping[str, Template] = field(default_factory=dict)
    near: Template | None = None


@dataclass(frozen=True, kw_only=True)
class HttpAction(Action):
    """At most one of json, form, multipart, text and body_file is set."""

    method: str
    path: Template
    expect: HttpExpect
    capture: Mapping[str, HttpCapture] = field(default_factory=dict)
    query: Pairs = ()
    header_set: str | None = None  # a set's name, or "none"
    headers: Headers = ()
    cookies: Pairs = ()
    json: JsonBody | None = None
    form: Pairs | None = None
    multipart: tuple[Part, ...] | None = None
    text: Template | None = None
    body_file: str | None = None
    json_style: tuple[str, ...] | None = None  # None: the service's
    boundary: str | None = None
    compress: str | None = None
    body_missing: bool = False  # True only while the step has no body
    read_for: float | None = None
