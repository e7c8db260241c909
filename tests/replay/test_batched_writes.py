"""A request on a reused connection waits for the end of the event loop's turn."""

import asyncio
import socket

from replaykit.replay.clock import run_loop
from replaykit.replay.drivers.http1_connection import Connection, Pool, Reading
from replaykit.replay.session.probe import Probe
from tests.support.raw_server import reply


async def second_request(meanwhile):
    """What became of it, if `meanwhile` happens to its connection before it is written."""
    ours, theirs = socket.socketpair()
    with theirs:
        loop, probe = asyncio.get_running_loop(), Probe()
        _, connection = await loop.create_connection(lambda: Connection(Pool(5)), sock=ours)
        first = connection.send(b"first", Probe(), Reading())
        theirs.sendall(reply())
        assert await first is None and theirs.recv(100) == b"first"
        second = connection.send(b"second", probe, Reading())
        meanwhile(connection)
        await asyncio.sleep(0)
        await asyncio.sleep(0)
        if received := theirs.recv(100):
            theirs.sendall(reply(201))
        failure = await second
        connection.close()
        return received, failure, connection, probe


def test_it_is_timed_from_its_write():
    received, failure, _, probe = run_loop(second_request(lambda _: None))
    assert (received, failure, probe.status, probe.bytes_sent) == (b"second", None, 201, 6)
    assert probe.held > 0 and probe.sent < probe.first_byte


def test_bytes_that_come_before_its_write_are_not_its_reply():
    too_early = second_request(lambda connection: connection.data_received(reply(408)))
    received, failure, connection, probe = run_loop(too_early)
    assert (received, probe.status, probe.bytes_sent) == (b"", 0, 0)
    assert failure and connection.was_stale
