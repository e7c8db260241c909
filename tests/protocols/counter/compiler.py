"""Commands as steps."""

from __future__ import annotations

import json
from collections.abc import Iterator

from replaykit.compiler.messages import MARK, MessageCompiler, Shaped, expected_errors, value_part
from replaykit.fields.reply import as_json
from replaykit.traffic.exchange import Exchange
from replaykit.traffic.stats import ImportStats

from .wire import read_command, read_reply


class CounterCompiler(MessageCompiler):
    def prepare(self, exchange: Exchange, stats: ImportStats) -> Iterator[Exchange]:
        verb, arguments = read_command(exchange.body)
        errors, reply = read_reply(exchange.reply_body)
        # The shape is written as it stands, so each captured value must be a MARK in it.
        shape = {"counter": [verb, *[MARK] * len(arguments)], "expect": expected_errors(errors)}
        values = [value_part("text", f"counter.{name}", name, v) for name, v in arguments.items()]
        shaped = Shaped(verb, "counter", json.dumps(shape), values)
        yield shaped.stored_in(exchange, reads=False, reply=as_json(reply))


COMPILER = CounterCompiler
