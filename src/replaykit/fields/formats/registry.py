"""Every format, in the order in which they are tried. The first that opens a text wins.

A new module in this folder is found by itself, and is tried first. List a format here only if it
has to be tried after another.
"""

from __future__ import annotations

import pkgutil
from collections.abc import Iterator
from functools import cache, lru_cache
from importlib import import_module
from pathlib import Path

from replaykit.fields.formats.base import Format
from replaykit.fields.formats.content_lines import ContentLines
from replaykit.fields.formats.delimited import Csv
from replaykit.fields.formats.graphql_text import GraphQL
from replaykit.fields.formats.header_values import HeaderValue
from replaykit.fields.formats.json_text import Json, JsonLines
from replaykit.fields.formats.multipart import Multipart
from replaykit.fields.formats.pages.aspnet import AspNet
from replaykit.fields.formats.pages.html_page import Html
from replaykit.fields.formats.pages.jsf import Jsf
from replaykit.fields.formats.protobuf_text import Protobuf
from replaykit.fields.formats.sockets.engine_io import EngineIo
from replaykit.fields.formats.sockets.signalr import SignalR
from replaykit.fields.formats.sockets.sockjs import SockJs
from replaykit.fields.formats.sockets.stomp import Stomp
from replaykit.fields.formats.urls import Pairs, Url
from replaykit.fields.formats.wrappers import Base64, DataUrl, Gzip, Jwt, PercentEncoded
from replaykit.fields.formats.xml_text import Xml

_IN_ORDER: list[Format] = [
    HeaderValue(),
    Multipart(),
    Protobuf(),
    EngineIo(),
    SignalR(),
    SockJs(),
    Stomp(),
    Jsf(),
    AspNet(),
    Json(),
    Xml(),
    Html(),
    GraphQL(),
    ContentLines(),
    Gzip(),
    Jwt(),
    Base64(),
    DataUrl(),
    Url(),
    JsonLines(),
    Pairs(),
    Csv(),
    PercentEncoded(),
]


def _unlisted() -> Iterator[Format]:
    known = {Format.__module__, __name__, *(type(each).__module__ for each in _IN_ORDER)}
    for module in pkgutil.iter_modules([str(Path(__file__).parent)], f"{__package__}."):
        if not module.ispkg and module.name not in known:
            for each in vars(import_module(module.name)).values():
                is_format = isinstance(each, type) and issubclass(each, Format)
                if is_format and each.__module__ == module.name:
                    yield each()


FORMATS: list[Format] = [*_unlisted(), *_IN_ORDER]


@cache
def formats_with(method: str) -> list[Format]:
    """The formats that override a method. The others would only decline."""
    return [each for each in FORMATS if getattr(type(each), method) is not getattr(Format, method)]


@lru_cache(maxsize=256)
def formats_for_body(media_type: str) -> list[Format]:
    """The formats that may open a body of this type."""
    lower = media_type.lower()
    reserved = [
        each for each in FORMATS if each.reserved_type and lower.startswith(each.reserved_type)
    ]
    return reserved or [each for each in FORMATS if not each.reserved_type]
