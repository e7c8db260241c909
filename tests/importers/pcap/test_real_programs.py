"""Real clients and servers, recorded by tcpdump."""

import asyncio
import os
import shutil
import subprocess
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import aiohttp
import grpc
import psycopg
import pytest
import redis
from aiohttp import web

from replaykit.protocols.grpc import wire as grpc_framing
from replaykit.protocols.postgres import wire as postgres
from replaykit.protocols.redis import wire as resp
from replaykit.traffic.exchange import header
from tests.support.packets import read, request
from tests.support.programs import free_port, require, serving
from tests.support.tcpdump import recording

NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr; events {{}}
http {{
  access_log off; gzip on; gzip_min_length 1; gzip_types *;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
  uwsgi_temp_path .; scgi_temp_path .;
  server {{
    listen 127.0.0.1:{port} {options};
    ssl_certificate {certificate}; ssl_certificate_key {certificate};
    ssl_protocols TLSv1.2 TLSv1.3; ssl_early_data on;
    ssl_conf_command Options -AntiReplay;
    return 200 "$uri answered";
  }}
}}
"""


def run(program, *words, **options):
    command = [require(program), *map(str, words)]
    return subprocess.run(command, check=True, capture_output=True, timeout=60, **options)


@pytest.fixture
def capture(tmp_path):
    return tmp_path / "capture.pcap"


@pytest.fixture
def nginx(tmp_path, certificate):
    def start(port, options):
        config = tmp_path / "nginx.conf"
        config.write_text(NGINX.format(port=port, options=options, certificate=certificate))
        return serving([require("nginx"), "-e", "stderr", "-p", tmp_path, "-c", config], port)

    return start


@pytest.mark.parametrize(
    ("listen", "options", "version"),
    [
        ("proxy_protocol", ["--haproxy-protocol"], "1.1"),
        ("ssl http2", ["--tls13-ciphers", "TLS_CHACHA20_POLY1305_SHA256"], "2"),
        ("ssl http2", ["--tls-max", "1.2"], "2"),
        ("ssl", ["--tls13-ciphers", "TLS_AES_128_GCM_SHA256"], "1.1"),
    ],
)
def test_curl_and_nginx(nginx, capture, tmp_path, listen, options, version):
    port, keys, secure = free_port(), tmp_path / "keys.log", "ssl" in listen
    origin = f"{'https' if secure else 'http'}://127.0.0.1:{port}"
    with nginx(port, listen), recording(capture, port, interface="any"):
        words = ["-k", "--noproxy", "*", "--compressed", *options, f"{origin}/[1-3]"]
        run("curl", *words, env={**os.environ, "SSLKEYLOGFILE": str(keys)})
    result = read(capture.read_bytes(), keys if secure else None)
    assert result.pick("origin", "version", "reply_body") == [
        (origin, version, b"/%d answered" % number) for number in (1, 2, 3)
    ]
    assert header(result.exchanges[0].reply_headers, "content-encoding") == "gzip"
    assert (result.account.seen, result.account.warnings) == (0, [])


def test_key_update_and_early_data(nginx, capture, tmp_path):
    port, keys, session = free_port(), tmp_path / "keys.log", tmp_path / "session"
    client = ["s_client", "-connect", f"127.0.0.1:{port}", "-keylogfile", keys]
    early = tmp_path / "early"
    early.write_bytes(request("/early", headers="Connection: close\r\n"))
    with nginx(port, "ssl"), recording(capture, port):
        command = list(map(str, [require("openssl"), *client, "-sess_out", session]))
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(command, bufsize=0, **pipes) as process:
            script = [
                (request("/old"), b"/old a"),
                (b"K\n", b"KEYUPDATE"),
                (request("/new"), b"/new a"),
            ]
            for typed, awaited in script:
                process.stdin.write(typed)
                shown = b""
                while awaited not in shown:
                    shown += (more := process.stdout.read(4096))
                    assert more
        resume = ["-sess_in", session, "-early_data", early, "-ign_eof"]
        # nginx's $ssl_early_data is no witness: it is empty if the handshake ends first.
        assert b"Early data was accepted" in run("openssl", *client, *resume, input=b"").stdout
    result = read(capture.read_bytes(), keys)
    assert result.pick("reply_body") == [b"/old answered", b"/new answered", b"/early answered"]


def test_grpc(capture):
    def fail(_, context):
        context.abort(grpc.StatusCode.NOT_FOUND, "no")

    methods = {
        "Echo": grpc.stream_stream_rpc_method_handler(lambda messages, _: messages),
        "Fail": grpc.unary_unary_rpc_method_handler(fail),
    }
    server = grpc.server(
        ThreadPoolExecutor(2), [grpc.method_handlers_generic_handler("a.B", methods)]
    )
    port, sent = server.add_insecure_port("127.0.0.1:0"), [b"one", b"two" * 30_000]
    server.start()
    try:
        options = [("grpc.enable_http_proxy", 0)]
        with (
            recording(capture, port),
            grpc.insecure_channel(f"127.0.0.1:{port}", options, grpc.Compression.Gzip) as channel,
        ):
            assert list(channel.stream_stream("/a.B/Echo")(iter(sent))) == sent
            with pytest.raises(grpc.RpcError):
                channel.unary_unary("/a.B/Fail")(b"")
    finally:
        server.stop(0).wait()
    echo, failed = read(capture.read_bytes()).exchanges
    assert (echo.target, echo.version, echo.flags) == ("/a.B/Echo", "2", 0)
    assert grpc_framing.decode(echo.body, header(echo.headers, "grpc-encoding")) == sent
    assert grpc_framing.decode(echo.reply_body) == sent
    assert [header(call.reply_headers, "grpc-status") for call in (echo, failed)] == ["0", "5"]


def test_websocket_with_compression(capture):
    texts = ["the same words again"] * 3 + ["long " * 30_000]

    async def shout(asked):
        socket = web.WebSocketResponse()
        await socket.prepare(asked)
        async for message in socket:
            await socket.send_str(message.data.upper())
        return socket

    async def converse(port):
        runner = web.ServerRunner(web.Server(shout))
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", port).start()
        async with (
            aiohttp.ClientSession() as session,
            session.ws_connect(f"http://127.0.0.1:{port}/", compress=15) as socket,
        ):
            for text in texts:
                await socket.send_str(text)
                await socket.receive()
        await runner.cleanup()

    with recording(capture, port := free_port()):
        asyncio.run(converse(port))
    upgrade, *messages = read(capture.read_bytes()).exchanges
    assert "deflate" in header(upgrade.reply_headers, "sec-websocket-extensions")
    assert [(each.body.decode(), each.reply_body.decode()) for each in messages] == [
        (text, text.upper()) for text in texts
    ]


def test_redis(capture, tmp_path):
    port = free_port()
    server = [require("redis-server"), "--bind", "127.0.0.1", "--port", port, "--save", ""]
    with serving(server, port, cwd=tmp_path), recording(capture, port):
        run("redis-benchmark", "-p", port, "-n", 40, "-c", 2, "-P", 5, "-t", "ping,set,lrange_100")
        with redis.Redis("127.0.0.1", port, protocol=3) as client:
            client.pipeline().hset("h", "k", "v").hgetall("h").execute()
            served = client.info("commandstats")
    result = read(capture.read_bytes())
    counts = Counter(result.pick("method"))
    for name in "PING", "SET", "LPUSH", "LRANGE", "MULTI", "HSET":
        assert counts[name] == served[f"cmdstat_{name.lower()}"]["calls"]
    replies = dict(result.pick("method", "reply_body"))
    assert resp.decode(replies["EXEC"]) == [1, [b"k", b"v"]]
    assert not result.account.left_out


@pytest.fixture(scope="module")
def database(certificate):
    """The port of a PostgreSQL server, which refuses to run as root."""
    port, user = free_port(), "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "password").write_text("made-up")
        pem = Path(shutil.copy(certificate, folder))
        pem.chmod(0o600)
        if user:
            for path in folder, pem:
                shutil.chown(path, user)
        options = ["-N", "-U", "app", "-A", "scram-sha-256", "--pwfile", "password"]
        run("initdb", "data", *options, user=user, cwd=folder)
        settings = ["--ssl=on", f"--ssl_cert_file={pem}", f"--ssl_key_file={pem}"]
        server = [require("postgres"), "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", ""]
        with serving([*server, *settings], port, user=user, cwd=folder):
            ready = [require("pg_isready"), "-q", "-h", "127.0.0.1", "-p", str(port)]
            while subprocess.run(ready, check=False).returncode == 1:
                pass
            yield port


@pytest.mark.parametrize("sslmode", ["disable", "require"])
def test_postgres(database, capture, tmp_path, sslmode):
    keys, secure = tmp_path / "keys.log", sslmode == "require"
    address = f"host=127.0.0.1 port={database} dbname=postgres user=app password=made-up"
    address += f" sslmode={sslmode}" + f" sslkeylogfile={keys}" * secure
    with recording(capture, database), psycopg.connect(address, autocommit=True) as connection:
        connection.execute("create temp table t (n text)")
        with connection.cursor().copy("copy t from stdin") as copy:
            copy.write_row(["copied"])
        connection.execute("select n || %s from t", ["!"])
    result = read(capture.read_bytes(), keys if secure else None)
    assert result.pick("method") == ["startup", "query", "query", "extended"]
    startup, _, copied, selected = (postgres.decode(body, True) for body in result.pick("body"))
    assert [postgres.decode_startup(each.payload)[b"user"] for each in startup] == [b"app"]
    assert [each.kind for each in copied] == [b"Q", b"d", b"c"]
    assert postgres.Bind.decode(selected[1].payload).values == (b"!",)
    answer = dict(postgres.decode(result.exchanges[-1].reply_body))
    assert postgres.decode_row(answer[b"D"]) == (b"copied!",)
    assert postgres.decode_columns(answer[b"T"]) == [(b"?column?", 25, 0)]
    assert not result.account.left_out
