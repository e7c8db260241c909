"""Written WebSocket steps against aiohttp."""

import asyncio
import contextlib
import ssl

import pytest
from aiohttp import web

from replaykit.errors import InputError
from replaykit.replay.network import Tls
from tests.support.certificates import make_certificates
from tests.support.raw_server import play, raw_server, reply, write_workload
from tests.support.websocket_chat import serving_app

OPEN = "- {step: open, ws_open: /live, socket: main, expect: {status: 101}}\n"
HELLO = "- {step: hello, ws: main, text: hello, wait_for: {json: {$.type: hi}}}\n"


@contextlib.contextmanager
def scripted(script, tls=None):
    """`script` is a coroutine function of the server's side of each socket. Yields the URL."""

    async def talk(request):
        socket = web.WebSocketResponse(autoping=False)
        await socket.prepare(request)
        await script(socket)
        return socket

    app = web.Application()
    app.add_routes([web.get("/live", talk)])
    with serving_app(app, tls) as port:
        yield f"{'wss' if tls else 'ws'}://127.0.0.1:{port}"


def failures(folder, steps, script, top=""):
    with scripted(script) as url:
        result = play(write_workload(folder, OPEN + steps, top), url)
    return [(failure.kind, failure.got) for failure in result.measured.failures]


def test_pings_are_answered_and_the_socket_is_closed_politely_over_tls(tmp_path):
    certificates, heard = make_certificates(tmp_path), []
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(*certificates.server)

    async def script(socket):
        await socket.receive()
        await socket.ping(b"there?")
        heard.append((await socket.receive()).data)
        await socket.send_json({"type": "hi"})
        heard.append((await socket.receive()).data)

    steps = (
        OPEN
        + HELLO
        + "- {step: bye, ws: main, close: true}\n- {step: rest, think: 500ms, ws: main}"
    )
    with scripted(script, tls) as url:
        result = play(write_workload(tmp_path, steps), url, plan={"tls": Tls(ca=certificates.ca)})
    assert (result.measured.total.failed, heard) == (0, [b"there?", 1000])


def test_values_come_from_the_answer_and_from_later_messages(tmp_path):
    heard = []

    async def script(socket):
        await socket.receive()
        for _ in range(3000):
            await socket.send_json({"type": "tick", "id": 0})
        await socket.send_str('42{"type":"hi","id":7}')
        await asyncio.sleep(0.05)
        await socket.send_bytes(b"\x12\x03abc")
        heard.append((await socket.receive()).data)
        await socket.send_str("done")

    captures = ", capture: {id: {json: $.id}, code: {field: 2}}}"
    steps = HELLO.replace("}\n", captures + "\n")
    message = "{1: <<got.hello.id>>, 2: <<got.hello.code>>}"
    steps += f"- {{step: use, ws: main, protobuf: {message}, wait_for: {{contains: done}}}}"
    assert failures(tmp_path, steps, script) == []
    assert heard == [b"\x08\x07\x12\x03abc"]


def test_an_answer_that_came_early_still_counts_but_only_once(tmp_path):
    async def script(socket):
        await socket.send_json({"type": "hi"})
        await socket.send_json({"type": "ready"})
        async for _ in socket:
            pass

    steps = "- {step: ready, ws: main, wait_for: {json: {$.type: ready}}}\n"
    steps += HELLO + HELLO.replace("step: hello", "step: again")
    assert failures(tmp_path, steps, script, "failure: {timeout: 2s}") == [("timeout", "none")]


@pytest.mark.parametrize(
    ("last", "failure"),
    [
        (lambda s: s.close(code=1011), "a socket that the target closed with code 1011"),
        (lambda s: s.send_json({"type": "error"}), "an error message"),
    ],
)
def test_a_refusal_ends_the_wait(tmp_path, last, failure):
    async def script(socket):
        await socket.receive()
        await last(socket)
        await socket.receive()

    assert [got for _, got in failures(tmp_path, HELLO, script)] == [failure]


@pytest.mark.parametrize(
    ("answer", "got"),
    [
        (reply(403), "status 403"),
        (reply(101), "a wrong Sec-WebSocket-Accept"),
        (None, "connection closed"),
    ],
)
def test_messages_are_skipped_when_the_upgrade_fails(tmp_path, answer, got):
    with raw_server(lambda seen: answer) as server:
        path = write_workload(tmp_path, OPEN + HELLO, "failure: {then: continue}")
        result = play(path, server.url)
    assert [failure.got for failure in result.measured.failures] == [got]
    assert result.measured.total.skipped == 1


def test_a_socket_that_no_step_opens_is_refused_before_the_run(tmp_path):
    with raw_server() as server, pytest.raises(InputError, match="no ws_open step"):
        play(write_workload(tmp_path, OPEN + HELLO.replace("main", "mian")), server.url)
    assert not server.seen
