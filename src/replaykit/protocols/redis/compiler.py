"""Redis commands as steps. Commands that went out together stay together, as one pipeline."""

from __future__ import annotations

import json
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any, Final, NamedTuple

from replaykit.compiler.draft import Document, Draft, Item, Slot, slot_named
from replaykit.compiler.index.routes import Route
from replaykit.compiler.messages import (
    MARK,
    MessageCompiler,
    Shaped,
    expected_errors,
    fill,
    login_inputs,
)
from replaykit.compiler.protocol import CompilerContext
from replaykit.compiler.store_keys import subject_of
from replaykit.detect.words import is_vocabulary
from replaykit.fields.http import Part
from replaykit.fields.node import Node, join
from replaykit.fields.reply import as_json
from replaykit.protocols.redis import wire as resp
from replaykit.protocols.redis.commands import VALUE, argument_names, is_known
from replaykit.protocols.redis.replies import redis_errors, redis_value
from replaykit.protocols.redis.values import command_shape, script_nodes
from replaykit.traffic.exchange import Exchange, to_text
from replaykit.traffic.stats import ImportStats
from replaykit.wire.errors import ProtocolError

# Past these limits, commands are not written out in the YAML. A timeline's step only names them,
# and its rows hold their arguments.
_MAX_WRITTEN_COMMANDS: Final = 10
_MAX_WRITTEN_WORDS: Final = 24
_MAX_SHAPES: Final = 300
_MAX_PIPELINE: Final = 10_000
_MAX_CONNECTIONS: Final = 10_000
_ONE_WRITE_US: Final = 2000  # Commands closer together than this were probably one write.
# Commands that are left out. They could stop or reconfigure the target, or make it contact another
# host.
_ADMINISTRATION: Final = re.compile(
    r"(?:SHUTDOWN|REPLICAOF|SLAVEOF|MIGRATE|FAILOVER|P?SYNC|REPLCONF|MONITOR|DEBUG|MODULE|ACL"
    r"|SENTINEL|RESTORE\S*|PFDEBUG) .*|CONFIG (?!GET).*|CLIENT (?:KILL|PAUSE|REPLY)"
    r"|FUNCTION RESTORE|CLUSTER (?!INFO|NODES|SLOTS|SHARDS).*"
)
_REDIRECTS: Final = (b"-MOVED ", b"-ASK ")
_ROUTING: Final = frozenset({"CLUSTER", "ASKING", "READONLY", "READWRITE"})
_CLUSTER_ADVICE: Final = (
    "The capture is of a Redis Cluster. Stand-ins move keys to other nodes, and replay follows no "
    "redirect, so give every Redis service one standalone server as its target."
)
_KEYWORD: Final = re.compile(r"[A-Z]{2,20}")
_VARIADIC: Final = re.compile(r"H?MGET|MSET|[HX]?DEL|UNLINK|EXISTS|[LR]PUSH|(?:[SZ]|PF)ADD|[SZ]REM")
_BLOCKS: Final = re.compile(r"B[LRZ]\w*(?:POP|MOVE)\w*|XREAD\w*")
_MAKES_ID: Final = frozenset({"INCR", "INCRBY", "HINCRBY", "XADD"})
_READS: Final = re.compile(r"[HM]?GET(?:ALL)?|EXISTS|P?TTL|\w*(?:RANGE|SCAN|CARD|LEN|MEMBERS?)")
# Errors that depend on the server's state, so that replay accepts success in their place.
_TRANSIENT_ERRORS: Final = re.compile(
    r"OOM|LOADING|BUSY\w*|READONLY|MOVED|ASK|TRYAGAIN|CLUSTERDOWN|MASTERDOWN|MISCONF|NOREPLICAS"
    r"|NOSCRIPT|NOAUTH|WRONGPASS|NOPERM|NOPROTO|CROSSSLOT"
)
# What these answer depends on the server's version and its settings.
_HANDSHAKE: Final = frozenset({"CLIENT", "HELLO", "CONFIG", "AUTH", "CLUSTER", "COMMAND"})


class _Command(NamedTuple):
    exchange: Exchange
    words: list[str]
    reply: resp.Value


class RedisCompiler(MessageCompiler):
    def __init__(self, context: CompilerContext) -> None:
        super().__init__(context)
        self._logins: defaultdict[str, set[str]] = defaultdict(set)
        self._shapes: set[Hashable] = set()
        self._listed: defaultdict[tuple[Route, Hashable], Counter[str]] = defaultdict(Counter)
        self._open: dict[str, list[_Command]] = {}
        self._loads_scripts = False

    def prepare(self, exchange: Exchange, stats: ImportStats) -> Iterator[Exchange]:
        try:
            words = [to_text(word) for word in resp.decode_command(exchange.body)]
        except ProtocolError:
            stats.left_out["unreadable_command"] += 1
            return
        words[0] = exchange.method
        if reason := _unwanted(exchange, words):
            stats.left_out[reason] += 1
            return
        if _is_routing(exchange):
            stats.left_out["cluster_routing"] += 1
            stats.warn(_CLUSTER_ADVICE)
            return
        self._note_scripts(words, stats)
        _note_unknown_keywords(words, stats)
        sent = _Command(exchange, self._without_login(exchange.origin, words), _reply(exchange))
        pipeline = self._open.pop(exchange.connection, [])
        if pipeline and _continues(pipeline, exchange):
            stats.caveats["commands_joined_to_a_pipeline"] += 1
        elif pipeline:
            yield _step(pipeline)
            pipeline = []
        pipeline.append(sent)
        self._open[exchange.connection] = pipeline
        if len(self._open) > _MAX_CONNECTIONS:
            yield _step(self._open.pop(next(iter(self._open))))

    def held_back(self) -> Iterable[Exchange]:
        return map(_step, self._open.values())

    def _note_scripts(self, words: list[str], stats: ImportStats) -> None:
        self._loads_scripts |= words[0] in ("SCRIPT", "EVAL", "FUNCTION")
        if words[0].startswith(("EVALSHA", "FCALL")) and not self._loads_scripts:
            stats.warn("Some Redis scripts were loaded before the capture; load them first.")

    def _without_login(self, origin: str, words: list[str]) -> list[str]:
        """Remove credentials from AUTH and HELLO, and note which inputs the service needs."""
        if words[0] == "AUTH":
            self._logins[origin] |= {"password", *["username"] * (len(words) > 2)}
            return ["AUTH"]
        upper = [word.upper() for word in words] if words[0] == "HELLO" else []
        if "AUTH" not in upper:
            return words
        self._logins[origin] |= {"username", "password"}
        return words[: upper.index("AUTH")] + words[upper.index("AUTH") + 3 :]

    def login(self, service: Document, prefix: str) -> Document:
        keys = sorted(self._logins[service.get("captured_from", "")], reverse=True)
        return login_inputs(service, prefix, keys)

    def opened(self, kind: str, node: Node) -> list[Node]:
        return script_nodes(node) if kind == "script" else [node]

    def slot_name(self, address: str, name: str) -> str:
        return (
            name
            if name and name.isascii() and is_vocabulary(name)
            else super().slot_name(address, name)
        )

    def draft(self, exchange: Exchange, route: Route, items: list[Item], inline: bool) -> Draft:
        draft = super().draft(exchange, route, items, inline)
        if inline:
            return draft
        assert isinstance(draft.variant, tuple)
        shape = draft.variant[0]
        variant = shape, *(i.tree if i.slot.section == "key" else tuple(i.slot) for i in items)
        if variant in self._shapes or (len(self._shapes) < _MAX_SHAPES and _is_short(shape)):
            self._shapes.add(variant)
            draft.variant = variant
            return draft
        written = fill(json.loads(shape)["redis"], (item.tree for item in items), _joined)
        if route.method != "PIPELINE":
            short = {"redis": [written[0], MARK], "expect": draft.outcome.expect}
            draft.variant = (json.dumps(short),)
            draft.items = [Item(slot_named("list", "arguments"), written[1:])]
            return draft
        names = Counter(command[0] for command in written)
        short = {"redis": MARK, "expect": draft.outcome.expect}
        draft.variant = json.dumps(short), frozenset(names)
        draft.items = [Item(slot_named("list", "commands"), written)]
        self._listed[route, draft.variant].update(names)
        return draft

    def action(
        self, route: Route, variant: Hashable, fields: Sequence[tuple[Slot, Any]]
    ) -> Document:
        action = super().action(route, variant, fields)
        words = action["redis"]
        if isinstance(words, str):
            action["commands"] = dict(sorted(self._listed[route, variant].items()))
        elif route.method != "PIPELINE" and isinstance(words[-1], list):
            action["redis"] = [words[0], *words[-1]]  # Every row had the same arguments.
        return action

    def name_words(self, action: Document, route: Route, variant: Hashable) -> list[str]:
        words = action["redis"]
        if route.method == "PIPELINE":
            names = list(action.get("commands") or dict.fromkeys(each[0] for each in words))
            kind = "transaction" if "MULTI" in names else "pipeline"
            return [kind, *[name for name in names if name not in ("MULTI", "EXEC")][:2]]
        prefix = re.sub(r"<<.*?>>", "", str("".join(words[1:2])))
        return [words[0], *filter(is_vocabulary, re.findall(r"\b[A-Za-z_]{2,20}\b", prefix)[:2])]


def _unwanted(exchange: Exchange, words: list[str]) -> str:
    if _ADMINISTRATION.fullmatch(f"{words[0]} {''.join(words[1:2]).upper()}".replace("\n", " ")):
        return "server_administration"
    return "still_blocked" if not exchange.status and _BLOCKS.fullmatch(words[0]) else ""


def _is_routing(exchange: Exchange) -> bool:
    """Whether it is cluster traffic. A redirected command did not run, and is sent again."""
    reply = exchange.reply_body
    return reply.startswith(_REDIRECTS) or (exchange.method in _ROUTING and reply[:1] not in b"-")


def _note_unknown_keywords(words: list[str], stats: ImportStats) -> None:
    if is_known(words[0]) or words[0] in ("AUTH", "HELLO"):
        return
    named = zip(words, argument_names(words), strict=True)
    if any(name == VALUE and _KEYWORD.fullmatch(word) for word, name in named):
        stats.caveats["redis_keywords_not_known"] += 1
        stats.warn(
            "Some Redis commands are not known, such as a module's, so their keywords are replaced "
            "as data. Keep them with a policy rule: {field: redis.value, value: WORD, action: keep}"
        )


def _reply(exchange: Exchange) -> resp.Value:
    """Only what the import needs: errors, and the ids that the server made."""
    if exchange.reply_body[:1] not in b"-!" and exchange.method not in (*_MAKES_ID, "EXEC"):
        return None
    try:
        return resp.decode(exchange.reply_body)
    except ProtocolError:
        return None


def _continues(pipeline: list[_Command], exchange: Exchange) -> bool:
    """Whether a command is part of a pipeline: in the same packet, or sent before any reply."""
    first, last = pipeline[0].exchange, pipeline[-1].exchange
    is_waiting = not first.status or exchange.start_us < first.start_us + first.duration_us
    is_near = exchange.start_us - last.start_us < _ONE_WRITE_US
    return len(pipeline) < _MAX_PIPELINE and (
        exchange.line == last.line or (is_waiting and is_near)
    )


def _step(pipeline: list[_Command]) -> Exchange:
    """A pipeline, or one command, as a single exchange that holds a `Shaped`."""
    values: list[Part] = []
    shapes = [command_shape(words, values) for _, words, _ in pipeline]
    first, last = pipeline[0].exchange, pipeline[-1].exchange
    errors = [(code, e.method) for e, _, reply in pipeline for code in redis_errors(reply)]
    # Older servers do not know CLIENT SETINFO, and clients take no notice.
    errors += [("ERR", "CLIENT") for _, words, _ in pipeline if words[:2] == ["CLIENT", "SETINFO"]]
    lasting = {code for code, name in errors if name not in _HANDSHAKE}
    expect = expected_errors(
        [code for code, _ in errors], lambda c: c not in lasting or _TRANSIENT_ERRORS.fullmatch(c)
    )
    ids = [redis_value(reply) if e.method in _MAKES_ID else None for e, _, reply in pipeline]
    maker = next((words for e, words, _ in pipeline if e.method in _MAKES_ID), None)
    is_alone = len(pipeline) == 1
    shape = json.dumps({"redis": shapes[0] if is_alone else shapes, "expect": expect})
    verb = first.method if is_alone else "PIPELINE"
    shaped = Shaped(verb, subject_of(maker[1]) if maker and maker[1:] else "", shape, values)
    reads = all(_READS.fullmatch(exchange.method) for exchange, _, _ in pipeline)
    whole = first._replace(
        duration_us=last.start_us + max(last.duration_us, 0) - first.start_us,
        body=b"".join(each.body for each, _, _ in pipeline if each.method not in _HANDSHAKE),
    )
    return shaped.stored_in(whole, reads, as_json(ids[0] if is_alone else ids) if maker else b"")


def _is_short(shape: str) -> bool:
    words = json.loads(shape)["redis"]
    commands = words if isinstance(words[0], list) else [words]
    return len(commands) <= _MAX_WRITTEN_COMMANDS and all(
        len(command) <= (4 if _VARIADIC.fullmatch(command[0]) else _MAX_WRITTEN_WORDS)
        for command in commands
    )


def _joined(pieces: list[str], values: list[Any]) -> Any:
    parts: list[Any] = [*pieces]
    parts[1::2] = [str(value) if isinstance(value, str) else value for value in values]
    return join(parts)


COMPILER = RedisCompiler
