"""What every format provides, and the values that it finds in a reply."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from enum import Enum, auto
from typing import Any, NamedTuple

from replaykit.fields.extractor import Extractor
from replaykit.fields.node import Node, is_identifier
from replaykit.fields.reply import Reply

# The members that an item must have, by name.
Where = Mapping[str, str] | None
# Each value that an extractor finds, with the HTML element that `near` measures from.
Found = list[tuple[Any, Any]]
# Reads an extractor's source from a reply.
Source = Callable[[Reply, Where], Found]


class ReplyLocation(Enum):
    """The kind of place in a reply that holds a value, from the sturdiest to the most fragile."""

    INPUT = auto()  # What a form's control would send as it stands.
    FIELD = auto()  # A member of JSON, XML or another data format.
    HEADER = auto()
    COOKIE = auto()
    META = auto()  # A meta tag, or a page's data for its scripts.
    CHOICE = auto()  # An option, radio button, check box or button.
    LINK = auto()  # An attribute that holds a URL.
    ATTRIBUTE = auto()  # Any other attribute.
    LABEL = auto()  # The text of a link or a heading.
    TEXT = auto()  # Cut out of a script or of prose by a pattern.


class ReplyValue(NamedTuple):
    text: str
    name: str  # Of the member, control, attribute or header.
    extractor: Extractor  # Finds this value and the others of its column.
    location: ReplyLocation
    path_names: tuple[str, ...] = ()  # The captured names that the extractor quotes.
    in_list: bool = False
    holder: int = -1  # Equal for the values of one object, element, list item, row or form.
    is_number: bool = False  # A JSON number, and not a text of digits.
    is_url: bool = False
    parents: tuple[str, ...] = ()  # The names of the members around it, outermost first.
    owner: Any = None  # The parsed JSON container or HTML element that holds it.
    item: Any = None  # The item of a JSON list that it lies in, at any depth.
    is_segment: bool = False  # Of a URL's path. It has no name, and `parents` are those before it.

    def part(self, text: str, extractor: Extractor) -> ReplyValue:
        """A value inside this one, which goes by the same name."""
        return self._replace(text=text, extractor=extractor, is_number=False, is_url=is_url(text))


class Walk(NamedTuple):
    """What a walk over a reply is looking for."""

    wanted: Callable[[str], bool] | None = None  # None wants every value.
    # Whether a key may be written into an extractor. Any other becomes a wildcard.
    may_quote: Callable[[str], bool] = is_identifier
    may_name: Callable[[str], bool] = bool  # Whether a control may be found by this name.
    labels: bool = True  # Whether to read the text of links and headings.

    def wants(self, text: str) -> bool:
        return self.wanted is None or self.wanted(text)


def is_url(text: str) -> bool:
    return text.startswith(("/", "http://", "https://", "?", "./", "../")) and " " not in text


def first_character(text: str) -> str:
    return text[:64].lstrip("\ufeff \t\r\n")[:1]


class Format:
    """A way to write values into a text. Each method declines unless a format overrides it."""

    # A media type, in lower case. A body whose type starts with it, in any case, is opened by this
    # format or by none, and the format is asked about no other body.
    reserved_type = ""

    def body_fields(self, node: Node) -> list[Node] | None:
        """The values in a body of the type `node.media_type`, in order."""
        return None

    def value_fields(self, node: Node) -> list[Node] | None:
        """The values in another value, where only the text shows what the format is."""
        return None

    def reply_values(self, reply: Reply, walk: Walk) -> Iterable[ReplyValue] | None:
        """The values of a reply's body, if the format has a source of its own in extractors."""
        return None

    def source(self, extractor: Extractor) -> Source | None:
        """What runs that source, if the extractor has it. Raises ValueError for a bad one."""
        return None

    def inner_values(self, value: ReplyValue, walk: Walk) -> Iterable[ReplyValue]:
        """The values in a reply's value, if the format has a refinement of its own."""
        return ()

    def reveal(self, data: bytes) -> bytes:
        """Any text that this encoding hides somewhere in `data`, for an index of words."""
        return b""

    def page(self, reply: Reply) -> str | None:
        """The HTML that a reply carries, if it is a partial update in this format."""
        return None

    def failure_marks(self, reply: Reply) -> tuple[str, ...]:
        """If the reply is in this format: texts by which it reports a failure under a 200."""
        return ()


class Framing(Format):
    """A protocol on top of a socket. Its own syntax yields no nodes, so it is sent unchanged."""

    payload_type = ""  # The media type under which `body_fields` opens a payload by itself.

    def messages(self, batch: str) -> list[str] | None:
        """The messages that a server sent as one."""
        return None

    def payload(self, message: str) -> tuple[int, int] | None:
        """The span of a message's JSON."""
        return None

    def envelope_fields(self, text: str) -> list[Node] | None:
        """The data in what comes before a payload, or in a message that has none."""
        return None

    def kind(self, message: str) -> str:
        """The protocol's own word for a message."""
        return ""

    def answer_mark(self, message: str) -> str:
        """A text that the answer to this message will hold."""
        return ""

    def connects(self, message: str) -> bool:
        """Whether a client opens its connection with this, so that a password in it logs in."""
        return False

    def is_error(self, message: str) -> bool:
        return False


class Document(Format):
    """A format that is recognised by its text alone, and so is opened under any media type."""

    def body_fields(self, node: Node) -> list[Node] | None:
        return self.value_fields(node)
