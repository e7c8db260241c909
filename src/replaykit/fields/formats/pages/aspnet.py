"""ASP.NET Web Forms: postbacks, and the `length|type|id|content|` records of a partial one."""

from __future__ import annotations

import html
import re
from collections.abc import Mapping
from typing import Final
from urllib.parse import unquote

from replaykit.fields.formats.lengths import after_units
from replaykit.fields.formats.pages.postbacks import Postback, hidden_input, link
from replaykit.fields.reply import Reply

_START: Final = re.compile(rb"\d{1,9}\|[#A-Za-z]+\|")
_RECORD: Final = re.compile(r"([0-9]{1,9})\|([#A-Za-z]+)\|([^|]*)\|")
_NESTED: Final = r"[A-Za-z_]\w*(?:\$\w+)+"
_CONTROL: Final = re.compile(r"[A-Za-z_]\w*(?:\$\w+)*", re.ASCII)
_GRID_COMMAND: Final = re.compile(r"[A-Z][a-z]{2,10}\$(?:\d{1,3}|Next|Prev|First|Last)")


class AspNet(Postback):
    state = re.compile("__(?:VIEWSTATE|ASYNCPOST)=")
    component = re.compile(rf"__[A-Z]+|{_NESTED}", re.ASCII)

    def names_components(self, key: str, value: str, form: Mapping[str, str]) -> bool:
        if key in ("__EVENTTARGET", "__LASTFOCUS", "__ASYNCPOST"):
            return bool(_CONTROL.fullmatch(value))
        if key == "__EVENTARGUMENT":
            return bool(_GRID_COMMAND.fullmatch(value))
        # The script manager sends the panel to update, and the control that asked for it.
        panel, _, control = value.partition("|")
        asked = control == form.get("__EVENTTARGET") or control in form or f"{control}.x" in form
        return bool(asked and _CONTROL.fullmatch(panel) and _CONTROL.fullmatch(control))

    def page(self, reply: Reply) -> str | None:
        if not _START.match(reply.body) or (found := records(reply.text())) is None:
            return None
        return "".join(_markup(*record) for record in found)

    def failure_marks(self, reply: Reply) -> tuple[str, ...]:
        return ("|error|", "|pageRedirect|") if self.page(reply) is not None else ()


def records(text: str) -> list[tuple[str, str, str]] | None:
    """The type, id and content of each record. None unless they make up the whole text."""
    found, at = [], 0
    while at < len(text):
        head = _RECORD.match(text, at)
        end = head and after_units(text, head.end(), int(head[1]))
        if not (head and end and text.startswith("|", end)):
            return None
        found.append((head[2], head[3], text[head.end() : end]))
        at = end + 1
    return found


def _markup(kind: str, name: str, content: str) -> str:
    """The HTML that stands for a record in the page that the update is read as."""
    if kind == "hiddenField":
        return hidden_input(name, content)
    if kind == "pageRedirect":
        return link(
            unquote(content) if content.lower().startswith(("%2f", "http%", "https%")) else content
        )
    if kind == "formAction":
        return f'<form action="{html.escape(content)}"></form>'
    return content if kind == "updatePanel" else ""
