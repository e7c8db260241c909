"""One capture with several protocols is one workload with several services."""

import contextlib
import json
import urllib.request
from urllib.parse import urlsplit

from tests.support import stores
from tests.support.nginx import running_nginx
from tests.support.postgres_server import running_postgres
from tests.support.programs import replaykit
from tests.support.raw_servers import Datagrams, Lines, running
from tests.support.redis_server import running_redis
from tests.support.tcpdump import recording


def test_one_capture_replays_on_five_targets(tmp_path):
    workload, out = tmp_path / "w.yaml", tmp_path / "run"
    with contextlib.ExitStack() as stack:
        web = stack.enter_context(running_nginx("location / { return 200 ok; }"))
        servers = running_postgres(), running_redis(), running(Lines), running(Datagrams)
        database, cache, lines, datagrams = map(stack.enter_context, servers)
        source, fresh = (database.emptied(name, stores.SCHEMA) for name in ("source", "fresh"))
        ports = [urlsplit(web).port] + [
            server.port for server in (database, cache, lines, datagrams)
        ]
        with recording(tmp_path / "in.pcap", *ports) as capture:
            urllib.request.build_opener(urllib.request.ProxyHandler({})).open(web).close()
            stores.use_postgres(database, source)
            stores.use_redis(cache)
            stores.use_lines(lines)
            stores.use_datagrams(datagrams)
        assert replaykit("import", capture, "-o", workload).returncode == 0
        urls = web, database.url(fresh), cache.url, lines.url, datagrams.url
        done = replaykit("replay", workload, "--out", out, *(f"--target={url}" for url in urls))
        assert done.returncode == 0, done.stdout + done.stderr
        assert database.rows(fresh, "select status from orders") == [("paid",)]
        assert (cache.calls()["hset"], len(lines.received)) == (2, 4)
        assert len(stores.received(datagrams, 6)) == 6
    summary = json.loads(replaykit("inspect", workload, "--json").stdout)
    assert (summary["requests"], len(summary["services"])) == (1, 5)
    assert "postgres_password" in summary["inputs"]
    assert stores.leaks(workload.read_bytes()) == []
    stored = "".join(file.read_text() for file in out.glob("*.json*"))
    assert database.password not in stored + done.stdout + done.stderr
