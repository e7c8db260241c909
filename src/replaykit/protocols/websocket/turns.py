"""Telling the answer to a WebSocket message from the pushes that happened to follow it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any, Final, NamedTuple

from replaykit.correlate.entities import is_id_name, is_safe_name
from replaykit.detect.inner import is_random
from replaykit.detect.words import is_vocabulary
from replaykit.fields.formats.sockets.sockjs import texts_in
from replaykit.fields.framing import kind_of, split_envelope, unbatched
from replaykit.fields.jsonpath import write_json_path
from replaykit.fields.reply import Reply
from replaykit.protocols.websocket.step import KIND_KEYS
from replaykit.traffic.exchange import Exchange, to_bytes, to_text

PROMPT_US: Final = 1_000_000  # A message that comes later than this is probably a push.
_MAX_ECHO_DEPTH: Final = 4
_MAX_OUTLINE: Final = 3
_MAX_KINDS: Final = 10_000
# Members by which an answer refers to the `id` of the client's message.
_ANSWERS_TO: Final = ("reply_to", "replyTo", "in_reply_to", "request_id", "requestId", "ref", "ack")
_CALL_IDS: Final = (
    "ref", "requestid", "reqid", "callid", "invocationid", "correlationid", "nonce", "cid",
    "clientmsgid", "clientmessageid",
)  # fmt: skip
_ENGINE_IO_PING: Final = b"2"

Path = tuple[str | int, ...]


class Kind(NamedTuple):
    """A message's type, such as `type: joined`, with no data in it. `Kind()` matches any."""

    key: str | int | None = None  # The member that holds the type.
    value: str | int = ""  # Its value; with no key, the whole of a short text message.
    outline: tuple[str, ...] = ()  # If no member holds a type: the names of the members.


class Message(NamedTuple):
    data: bytes
    document: Any  # None unless it is JSON.
    kind: Kind
    delay_us: int = 0


class Echo(NamedTuple):
    """A value that the answer repeats. An empty `sent` path stands for the whole text."""

    sent: Path
    answered: str  # A JSON path.
    is_call_id: bool = False  # Whether only the answer carries it, even if that is an error.


def read(data: bytes, delay_us: int = 0) -> Message:
    document = Reply(101, (), split_envelope(data).payload, {}).json_or_none()
    document = document if isinstance(document, dict | list) else None
    return Message(data, document, _kind(data, document), delay_us)


def server_messages(exchange: Exchange) -> list[Message]:
    first = [(exchange.duration_us, exchange.reply_body)] if exchange.status else []
    batches = (each for each in (*first, *exchange.later_replies) if each[1] != _ENGINE_IO_PING)
    return [read(data, delay) for delay, batch in batches for data in unbatched(batch)]


def _is_label(value: object) -> bool:
    if isinstance(value, str):
        return 0 < len(value) < 40 and value.count(" ") < 2 and is_vocabulary(value)
    return type(value) is int and 0 <= value < 100


def _kind(data: bytes, document: Any) -> Kind:
    if isinstance(document, dict):
        key = next((key for key in KIND_KEYS if _is_label(document.get(key))), None)
        names = (name for name in document if name.isidentifier() and is_safe_name(name))
        return Kind(key, document[key]) if key else Kind(outline=tuple(sorted(names)))
    if isinstance(document, list):
        if (texts := texts_in(to_text(data))) and (inner := read(to_bytes(texts[0]))).kind.value:
            return inner.kind  # A SockJS client wraps each message in a list.
        # Socket.IO names its event first, and Phoenix fourth.
        index = 3 if len(document) == 5 and isinstance(document[4], dict) else 0
        named = document and isinstance(document[index], str) and _is_label(document[index])
        return Kind(index, document[index]) if named else Kind()
    if word := kind_of(data):
        return Kind(value=word)
    text = to_text(data[:40])
    is_code = len(text) < 3 and text.isdecimal()
    return Kind(value=text) if is_code or (text.isalpha() and _is_label(text)) else Kind()


def rules_for(kind: Kind) -> dict[str, Any]:
    """A kind as `wait_for` and `expect` spell it."""
    if kind.key is not None:
        return {"json": {write_json_path([kind.key]): kind.value}}
    if kind.outline:
        return {"outline": [write_json_path([name]) for name in kind.outline[:_MAX_OUTLINE]]}
    return {"contains": kind.value} if kind.value else {}


def _leaves(value: Any, path: Path = ()) -> Iterator[tuple[Path, str | int]]:
    if isinstance(value, dict) and len(path) < _MAX_ECHO_DEPTH:
        for key, member in value.items():
            if is_safe_name(key):
                yield from _leaves(member, (*path, key))
    elif isinstance(value, list) and not path:
        for index, member in enumerate(value[:5]):
            yield from _leaves(member, (index,))
    elif type(value) in (str, int):
        yield path, value


def _is_call_id(path: Path) -> bool:
    return str(path[-1]).lower().replace("_", "") in _CALL_IDS


def echo_in(sent: Message, reply: Message, id_counts_calls: bool) -> Echo | None:
    """The value of `sent` that best shows `reply` to be about it."""
    if sent.document is None:
        return Echo((), "") if len(sent.data) > 3 and sent.data in reply.data else None
    places: dict[str | int, list[Path]] = {}
    for path, value in _leaves(sent.document):
        if value != sent.kind.value:
            places.setdefault(value, []).append(path)
    ranked = []
    for answered, value in _leaves(reply.document):
        is_unique = isinstance(value, str) and is_random(value)
        is_prose = isinstance(value, str) and " " in value and len(value) > 7
        for path in places.get(value, ()):
            is_own_id = path == ("id",)
            same_place = path == answered or (is_own_id and answered[0] in _ANSWERS_TO)
            numbers_it = _is_call_id(path) or (is_own_id and id_counts_calls)
            is_call_id = numbers_it and (same_place or is_unique)
            rank = is_call_id, is_unique, is_prose, same_place and is_id_name(str(path[-1]))
            if any(rank):
                ranked.append((rank, Echo(path, write_json_path(answered), is_call_id)))
    return max(ranked, key=lambda each: each[0])[1] if ranked else None


class FollowUps:
    """Counts which kinds of server message follow each kind of client message, on one origin."""

    def __init__(self) -> None:
        self._sent: Counter[Kind | None] = Counter()  # None is the opening of a socket.
        self._unanswered: set[Kind | None] = set()
        self._follows: defaultdict[Kind, Counter[Kind | None]] = defaultdict(Counter)
        self._repeated: set[Kind] = set()
        self._late: set[Kind] = set()

    def observe(self, sent: Kind | None, replies: list[Message]) -> None:
        if len(self._sent) + len(self._follows) > _MAX_KINDS:
            return
        self._sent[sent] += 1
        if not replies:
            self._unanswered.add(sent)
        self._late.update(reply.kind for reply in replies if reply.delay_us > PROMPT_US)
        for kind, count in Counter(reply.kind for reply in replies).items():
            self._follows[kind][sent] += 1
            if count > 1:
                self._repeated.add(kind)

    def answer(self, sent: Kind | None, replies: list[Message]) -> Message | None:
        """Of the replies that are not pushes, the one that is most specific to `sent`."""
        answers = [reply for reply in replies if self._answers(reply.kind, sent)]
        # Where nothing shows that the server ever pushes, a lone reply is an answer.
        if not (answers or self._late or self._repeated) and len(replies) == 1:
            causes = self._follows.get(replies[0].kind, Counter())
            is_usual = sent == Kind() or causes[sent] * 2 >= self._sent[sent]
            return replies[0] if len(causes) == 1 and is_usual else None
        return min(answers, key=lambda reply: self._rank(reply.kind, sent), default=None)

    def always_follows(self, kind: Kind, sent: Kind | None) -> bool:
        return kind in self._follows and self._follows[kind][sent] == self._sent[sent]

    def _rank(self, kind: Kind, sent: Kind | None) -> tuple[bool, int]:
        return not self.always_follows(kind, sent), len(self._follows[kind])

    def _answers(self, kind: Kind, sent: Kind | None) -> bool:
        """Whether a kind of message behaves like an answer: it comes once, and predictably."""
        causes = self._follows.get(kind)
        if not causes or kind in self._repeated:
            return False
        if all(count == self._sent[cause] for cause, count in causes.items()):
            return kind not in self._late or causes[sent] > 1
        # One of several possible answers, such as a result or an error.
        return len(causes) == 1 and kind not in self._late and sent not in self._unanswered
