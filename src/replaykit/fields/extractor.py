"""How to find a value in a reply, as data. `extract.py` runs it."""

from __future__ import annotations

import json
from dataclasses import dataclass, fields


@dataclass(frozen=True)
class Extractor:
    """One source, then refinements in the order of these fields. They are the YAML's keys."""

    json: str | None = None
    header: str | None = None
    cookie: str | None = None
    html_input: str | None = None  # The name of a form's control.
    html: str | None = None  # A CSS selector.
    form: str | None = None  # A selector. The value is the form's controls, for `submit`.
    xml: str | None = None
    body: bool = False
    # Of the HTML or XML element. Without it, the value is the element's text.
    attribute: str | None = None
    regex: str | None = None
    route: str | None = None  # Keeps only the URLs of this route.
    url_segment: int | None = None
    url_param: str | None = None
    decode: tuple[str, ...] = ()
    then_json: str | None = None  # A JSON path into the value found so far.
    inside: str | None = None  # An address in the field tree of the value found so far.
    pick: int | None = None  # Which of several values to take, from 0; -1 is the last.
    type: str = "any"

    def __hash__(self) -> int:
        """Extractors are keys in hot loops, and these fields tell nearly all of them apart."""
        return hash((self.json, self.header, self.html_input, self.html, self.regex, self.route))

    def as_document(self) -> dict[str, object]:
        chosen = ((f.name, getattr(self, f.name), f.default) for f in fields(self))
        return {
            name: list(value) if isinstance(value, tuple) else value
            for name, value, default in chosen
            if value != default
        }

    def describe(self) -> str:
        keys = self.as_document().items()
        return ", ".join(name if value is True else f"{name} {value}" for name, value in keys)


def as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)
