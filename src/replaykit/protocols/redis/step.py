"""Redis services and steps: one command, or a pipeline of them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Final

from replaykit.protocols.redis.commands import COMMAND_NAME, argument_names
from replaykit.workload.model import Action, Field, Located, Service
from replaykit.workload.steps import messages
from replaykit.workload.steps.http import JsonBody
from replaykit.workload.steps.kind import StepKind, service_keys
from replaykit.workload.steps.messages import NO_ERROR, LoginService, MessageExtraction
from replaykit.workload.syntax import shapes, values
from replaykit.workload.syntax.mistakes import Mistake
from replaykit.workload.syntax.nodes import Node
from replaykit.workload.syntax.shapes import About, Custom, ListOf, MapOf, Record, Text
from replaykit.workload.template import Template

Command = tuple[Template, ...]

_ERASING: Final = frozenset({"FLUSHALL", "FLUSHDB"})
_WORDS = ListOf(values.TEMPLATE, filled=True)


@dataclass(frozen=True, kw_only=True)
class RedisExpect(Located):
    error: tuple[str, ...] = (NO_ERROR,)
    reply: JsonBody | None = None


@dataclass(frozen=True, kw_only=True)
class RedisAction(Action):
    """Either `commands`, or a timeline cell that holds commands whose names are in `listed`."""

    commands: tuple[Command, ...] = ()
    is_pipeline: bool = False
    cell: Template | None = None
    listed: Mapping[str, int] = field(default_factory=dict)  # With how often the rows send each.
    expect: RedisExpect
    capture: Mapping[str, MessageExtraction] = field(default_factory=dict)

    @property
    def names(self) -> list[str]:
        return [str(command[0]).upper() for command in self.commands] or list(self.listed)

    def summary(self) -> str:
        if self.is_pipeline:
            return "pipeline of " + ", ".join(dict.fromkeys(self.names))
        return " ".join(map(str, self.commands[0][:2]))

    def counts_as(self) -> tuple[str, str]:
        return "messages", "redis"

    def message_count(self, times: int) -> int:
        return sum(self.listed.values()) if self.cell else times * len(self.commands)

    def sent(self) -> Iterator[Field]:
        if self.cell:
            yield Field("redis", "commands", self.cell)
        for command in self.commands:
            names = argument_names([str(word) for word in command])
            for name, word in zip(names, command, strict=True):
                yield Field("redis", name or "", word, is_name=name is None)

    def expected(self) -> Iterator[Field]:
        if self.expect.reply:
            yield from values.json_fields("expect", self.expect.reply.value, self.expect.line)

    def expectations(self) -> list[str]:
        reply = self.expect.reply
        exact = [f"reply {values.json_text(reply.value)}"] if reply else []
        return [messages.describe_errors(self.expect.error), *exact]

    def caveats(self) -> Iterator[tuple[str, str]]:
        if _ERASING.intersection(self.names):
            yield "erases the target's keys", "remove it, unless the target is yours alone"

    def check(self, service: Service, in_timeline: bool) -> None:
        if self.cell and not in_timeline:
            fix = "write the command as a list: [GET, key]"
            raise Mistake("only a timeline's rows can hold commands", self.line, fix)


def _read_command(node: Node) -> Command:
    command = _WORDS.read(node)
    if not re.fullmatch(COMMAND_NAME, command[0].literal or ""):
        raise node.mistake("a command starts with its name", "write it like [GET, key]")
    return command


def _read_commands(node: Node) -> dict[str, Any]:
    if node.type != "array":
        cell = values.read_template(node)
        if not cell.lone or cell.lone.source != "row":
            raise shapes.wrong(node, "a list of words", "write it like [GET, key]")
        return {"cell": cell, "is_pipeline": True}
    if node.value and node.value[0].type == "array":
        return {"commands": tuple(map(_read_command, node.value)), "is_pipeline": True}
    return {"commands": (_read_command(node),)}


def _action(line: int, redis: dict[str, Any], **keys: Any) -> RedisAction:
    if ("cell" in redis) != ("listed" in keys):
        fix = "write redis: <<row.SLOT>> and commands: together, or neither"
        raise Mistake('"commands" lists what the rows of a timeline may send', line, fix)
    return RedisAction(line=line, **redis, **keys)


_FORMS = {"anyOf": [_WORDS.schema(), ListOf(_WORDS).schema(), {"type": "string"}]}
_EXPECT = Record(
    RedisExpect,
    {
        "error": messages.errors("[A-Z]+", "WRONGTYPE"),
        "reply": Custom(lambda node: JsonBody(values.read_json(node)), {}),
    },
)
_ACTION = Record(
    _action,
    {
        "redis": About(Custom(_read_commands, _FORMS), "a command, or a list of commands"),
        "commands": About(
            MapOf(shapes.COUNT, Text(COMMAND_NAME, "a command's name", str.upper)),
            "the commands that rows may send, and how many of each they hold",
        ),
        "expect": About(_EXPECT, "what the reply must be, such as {error: none}"),
        "capture": messages.extractions(),
    },
    ("redis", "expect"),
    {"commands": "listed"},
)
_SERVICE = Record(LoginService, {**service_keys("redis"), **messages.LOGIN_KEYS}, ("protocol",))

STEP_KINDS = (StepKind("redis", _ACTION, protocols=("redis",), services={"redis": _SERVICE}),)
