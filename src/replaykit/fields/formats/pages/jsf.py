"""JavaServer Faces: postbacks, and the `<partial-response>` that answers an Ajax one."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Final

from replaykit.fields.formats.pages.postbacks import Postback, hidden_input, link
from replaykit.fields.reply import NotFound, Reply

_OWN: Final = r"(?:javax|jakarta)\.faces\."
_ID: Final = r"[A-Za-z_][\w-]*(?::[\w-]+)*"
_IDS: Final = re.compile(rf"@?{_ID}(?: +@?{_ID})*", re.ASCII)
_NAMING: Final = re.compile(rf"{_OWN}(?:source|partial\.\w+|behavior\.event)")
_STATE_UPDATE: Final = re.compile(rf"{_OWN}(?:ViewState|ClientWindow)")


class Jsf(Postback):
    state = re.compile(rf"{_OWN}ViewState=")
    component = re.compile(rf"{_OWN}[A-Za-z.]+|j_id\w+|[A-Za-z_][\w-]*(?::[\w-]+)+", re.ASCII)

    def names_components(self, key: str, value: str, form: Mapping[str, str]) -> bool:
        """A form and the button that was pressed are each sent under their own name."""
        is_own_name = value == key and bool(self.component.fullmatch(key))
        return is_own_name or bool(_NAMING.fullmatch(key) and _IDS.fullmatch(value))

    def page(self, reply: Reply) -> str | None:
        if b"<partial-response" not in reply.body[:200]:
            return None
        try:
            root = reply.xml()
        except NotFound:
            return None
        parts = [link(each.get("url", "")) for each in root.iter("redirect")]
        for each in root.iter():
            if state := _STATE_UPDATE.search(each.get("id", "")):
                parts.append(hidden_input(state[0], each.text or ""))
            elif each.tag in ("update", "before", "after"):
                parts.append(each.text or "")
        return "".join(parts)

    def failure_marks(self, reply: Reply) -> tuple[str, ...]:
        return ("<error>", "<redirect ") if b"<partial-response" in reply.body[:200] else ()
