"""What JSF and ASP.NET Web Forms share: a form that names components, and a reply of fragments.

The names of components are generated from the page's source, and so are grammar. A partial update
is read as the page that its fragments and fields would make, so that it needs no extractors of its
own: `html_input: __VIEWSTATE` finds the latest state in a whole page and in an update alike.
"""

from __future__ import annotations

import html
import re
from collections.abc import Iterable, Mapping
from urllib.parse import parse_qsl

from replaykit.fields.formats.base import Format, ReplyValue, Walk
from replaykit.fields.formats.pages.html_page import Html
from replaykit.fields.formats.urls import Pairs
from replaykit.fields.node import Form, Node
from replaykit.fields.reply import Reply

# A name with a long number in it may hold an id, so it is judged after all.
_LIKE_DATA = re.compile(r"\d{6}")


class Postback(Format):
    state: re.Pattern[str]  # Found in a form's text if it is this framework's.
    component: re.Pattern[str]  # The name of a component, or of one of the framework's fields.

    def names_components(self, key: str, value: str, form: Mapping[str, str]) -> bool:
        """Whether a field's value is the name of a component, and so is no data."""
        raise NotImplementedError

    def body_fields(self, node: Node) -> list[Node] | None:
        if not self.state.search(node.text) or not (fields := Pairs().body_fields(node)):
            return None
        found, key, form = [], "", dict(parse_qsl(node.text, keep_blank_values=True))
        for field in fields:
            if field.form is Form.KEY:
                key, is_grammar = field.text, bool(self.component.fullmatch(field.text))
            else:
                is_grammar = self.names_components(key, field.text, form)
            if not is_grammar or _LIKE_DATA.search(field.text):
                found.append(field)
        return found

    def reply_values(self, reply: Reply, walk: Walk) -> Iterable[ReplyValue] | None:
        if (page := self.page(reply)) is None:
            return None
        return Html().reply_values(Reply(reply.status, (), f"<html>{page}".encode(), {}), walk)


def hidden_input(name: str, value: str) -> str:
    return f'<input type="hidden" name="{html.escape(name)}" value="{html.escape(value)}">'


def link(url: str) -> str:
    return f'<a href="{html.escape(url)}"></a>'
