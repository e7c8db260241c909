import asyncio
import contextlib
import gzip
import http.client
import json
import re
import signal
import socket
import ssl
import subprocess
import threading

import aiohttp
import pytest
from aiohttp import web
from haralyzer import HarEntry

from replaykit.service.recorder.headers import for_client
from replaykit.traffic.exchange import Flag, header
from tests.support.captures import read_files
from tests.support.programs import QUIET_CHROMIUM, REPLAYKIT, free_port, replaykit, require, serving


async def echo(request):
    headers = [[name.decode(), value.decode()] for name, value in request.raw_headers]
    seen = {"target": request.raw_path, "headers": headers, "body": (await request.read()).hex()}
    body = gzip.compress(json.dumps(seen).encode())
    return web.Response(body=body, headers={"Content-Encoding": "gzip"})


async def form(_):
    page = "<form method=post action=/login></form><script>document.forms[0].submit()</script>"
    return web.Response(text=page, content_type="text/html")


async def login(request):
    if request.headers["Origin"] != f"http://{request.host}":
        raise web.HTTPForbidden
    cookie = "sid=s1; Domain=shop.example; Secure; SameSite=None"
    return web.Response(
        status=303, headers={"Location": f"http://{request.host}/me", "Set-Cookie": cookie}
    )


async def me(request):
    return web.Response(text=f"welcome {request.cookies.get('sid')}")


async def events(request):
    reply = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await reply.prepare(request)
    await reply.write(b"data: 1\n\n")
    await asyncio.Event().wait()


async def chat(request):
    connection = web.WebSocketResponse()
    await connection.prepare(request)
    async for message in connection:
        await connection.send_str(f"got {len(message.data)}")
    return connection


@contextlib.contextmanager
def running_app(tls=None):
    app = web.Application(client_max_size=1 << 24)
    for handler in (form, login, me, events, chat):
        app.router.add_route("*", f"/{handler.__name__}", handler)
    app.router.add_route("*", "/{rest:.*}", echo)
    loop, port = asyncio.new_event_loop(), free_port()
    runner = web.AppRunner(app, handler_cancellation=True)
    loop.run_until_complete(runner.setup())
    loop.run_until_complete(web.TCPSite(runner, "127.0.0.1", port, ssl_context=tls).start())
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    try:
        yield f"{'https' if tls else 'http'}://127.0.0.1:{port}"
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.run_until_complete(runner.cleanup())
        loop.close()


@pytest.fixture(scope="module")
def upstream():
    with running_app() as url:
        yield url


@contextlib.contextmanager
def recording(upstream, har, stop=signal.SIGINT, options=()):
    command = [*REPLAYKIT, "record", "--upstream", upstream, "-o", har, "--port", "0", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            port = int(re.search(r"127\.0\.0\.1:(\d+)", process.stdout.readline())[1])
            with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, 60)) as client:
                yield client
                process.send_signal(stop)
                assert process.wait(60) == (-stop if stop == signal.SIGKILL else 0)
        finally:
            process.kill()


def fetch(client, *request, **options):
    client.request(*request, **options)
    reply = client.getresponse()
    return reply.status, reply.read()


def test_requests_pass_unchanged_and_are_recorded(upstream, tmp_path):
    har, target, body = tmp_path / "r.har", "/a/..%2f//b?x=%2F+%7e&x", bytes(range(256)) * 4000
    with recording(upstream, har) as client:
        headers = {"x-odd-CASE": "1", "Referer": f"http://127.0.0.1:{client.port}/p?q"}
        headers["Expect"] = "100-continue"
        seen = json.loads(gzip.decompress(fetch(client, "PUT", target, iter([body]), headers)[1]))
        assert fetch(client, "HEAD", "/me") == (200, b"")
    assert (seen["target"], seen["body"]) == (target, body.hex())
    assert ["x-odd-CASE", "1"] in seen["headers"]
    assert ["Referer", upstream + "/p?q"] in seen["headers"]
    (put, head), account = read_files(har)
    assert (put.origin, put.target, put.body, put.flags) == (upstream, target, body, 0)
    assert [list(pair) for pair in put.headers] == seen["headers"]
    assert json.loads(put.reply_body) == seen
    assert put.connection == head.connection and not account.warnings
    assert har.stat().st_mode & 0o777 == 0o600
    independent = HarEntry(json.loads(har.read_text())["log"]["entries"][0])
    assert (independent.url, independent.status) == (upstream + target, 200)


def test_streams_and_websockets_pass_through_and_survive_a_stop(upstream, tmp_path):
    async def talk(port):
        async with (
            aiohttp.ClientSession() as session,
            session.ws_connect(f"ws://127.0.0.1:{port}/chat", compress=15) as connection,
        ):
            await connection.send_str("hello")
            assert await connection.receive_str() == "got 5"
            await connection.send_bytes(b"\xff" * 200_000)
            assert await connection.receive_str() == "got 200000"

    with recording(upstream, tmp_path / "r.har", signal.SIGTERM) as client:
        asyncio.run(talk(client.port))
        client.request("GET", "/events")
        stream = client.getresponse()
        assert stream.readline() == b"data: 1\n"
    upgrade, text, binary, endless = sorted(read_files(tmp_path / "r.har")[0])
    assert (upgrade.status, text.body, text.reply_body) == (101, b"hello", b"got 5")
    assert (binary.method, binary.body) == ("binary", b"\xff" * 200_000)
    assert (endless.flags, endless.reply_body) == (Flag.ENDLESS, b"data: 1\n\n")


def test_a_browser_logs_in_through_the_proxy(upstream, tmp_path):
    from playwright.sync_api import sync_playwright

    chromium = require("chromium")
    with recording(upstream, tmp_path / "r.har") as client, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium, args=QUIET_CHROMIUM).new_page()
        page.goto(f"http://127.0.0.1:{client.port}/form", wait_until="commit")
        page.wait_for_url(f"http://127.0.0.1:{client.port}/me")
        assert "welcome s1" in page.content()
    posted = next(e for e in read_files(tmp_path / "r.har")[0] if e.method == "POST")
    assert header(posted.reply_headers, "location") == upstream + "/me"
    assert "Domain=shop.example" in header(posted.reply_headers, "set-cookie")


def test_a_dead_upstream_strangers_and_a_kill(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        dead = f"http://127.0.0.1:{closed.getsockname()[1]}"
        with recording(dead, tmp_path / "r.har", signal.SIGKILL) as client:
            status, text = fetch(client, "GET", "/a")
            assert status == 502 and b"refused" in text
            assert fetch(client, "GET", "/", headers={"Host": "other.example"})[0] == 421
            assert fetch(client, "GET", dead + "/")[0] == 400
    (exchange,), account = read_files(tmp_path / "r.har")
    assert (exchange.target, exchange.status, account.warnings) == ("/a", 0, [])


def test_only_the_upstreams_own_origin_is_rewritten():
    kept = (
        ("Location", "https://shop.example.net/"),
        ("Location", "/a?next=https://shop.example/"),
        ("Set-Cookie", "__Host-a=1; Secure; Path=/"),
    )
    headers = (*kept, ("Location", "//SHOP.example:443/a"), ("Alt-Svc", "h3"))
    assert for_client(headers, "http://localhost:1", "https://shop.example") == (
        *kept,
        ("Location", "http://localhost:1/a"),
    )


def test_bad_usage_leaves_an_earlier_recording_alone(upstream, tmp_path):
    har = tmp_path / "r.har"
    har.write_text("earlier")
    for options, message in [
        ([upstream, "--port", 0], "--force"),
        (["localhost:3000", "--force"], "not an http or https URL"),
        ([upstream, "--force", "--port", upstream.rpartition(":")[2]], "cannot listen"),
    ]:
        done = replaykit("record", "-o", har, "--upstream", *options)
        assert done.returncode == 2 and message in done.stderr
    assert har.read_text() == "earlier"


def test_an_https_upstream_is_verified(tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "cert.pem"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    command = [require("openssl"), *request.split(), "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with running_app(tls) as url:
        with recording(url, tmp_path / "a.har") as client:
            status, text = fetch(client, "GET", "/me")
            assert status == 502 and b"--ca-file" in text
        with recording(url, tmp_path / "b.har", options=["--ca-file", certificate]) as client:
            assert fetch(client, "GET", "/me") == (200, b"welcome None")
    assert read_files(tmp_path / "b.har")[0][0].origin == url


def test_a_full_disk_stops_the_proxy_and_keeps_earlier_entries(upstream, tmp_path):
    resource = pytest.importorskip("resource")
    har, port = tmp_path / "r.har", free_port()
    command = [*REPLAYKIT, "record", "--upstream", upstream, "-o", har, "--port", port]

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    with serving(command, port, preexec_fn=limit_file_size) as process:
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, 60)) as client:
            fetch(client, "GET", "/me")
            fetch(client, "PUT", "/large", b"a" * 300_000)
        assert process.wait(60) == 2
    assert len(json.loads(har.read_text())["log"]["entries"]) == 1
