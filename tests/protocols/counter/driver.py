"""Each session sends its commands on a connection of its own."""

from __future__ import annotations

from replaykit.fields.reply import as_json
from replaykit.replay.drivers.base import Driver, Perform
from replaykit.replay.drivers.channel import Channel, ChannelDriver
from replaykit.replay.drivers.replies import Extractions, check_errors
from replaykit.replay.session.pieces import as_render
from replaykit.replay.session.probe import Probe, bad_value
from replaykit.replay.session.state import Session
from replaykit.workload.model import Action, Chain, Step

from .step import CounterAction
from .wire import LINES, read_reply


class CounterDriver(ChannelDriver[Channel]):
    async def connect(self, session: Session, probe: Probe) -> Channel:
        return await self.dialer.open(Channel, probe)

    def prepare(self, chain: Chain, step: Step) -> Perform:
        action = step.action
        assert isinstance(action, CounterAction)
        words = [as_render(self.values.piece(word)) for word in action.counter]
        extractions = Extractions(self.values, step, action.capture)

        def render(session: Session) -> bytes:
            line = b" ".join(word(session) for word in words)
            if b"\n" in line:  # A value must never start a command of its own.
                raise bad_value("a value on one line", "a line break")
            return LINES.wrap(line)

        async def talk(channel: Channel, line: bytes, probe: Probe) -> bytes:
            channel.begin(line, probe, self.timeout)
            return await channel.receive(LINES, probe)

        def judge(line: bytes, session: Session, probe: Probe) -> None:
            errors, reply = read_reply(line)
            check_errors(action.expect.error, errors)
            extractions.take(session, lambda: as_json(reply))

        return self.in_turn(render, talk, judge)


def driver_for(action: Action, http_version: str) -> type[Driver]:
    return CounterDriver
