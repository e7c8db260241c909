"""HTTP/2 from a packet capture of curl and nginx to a replay on a fresh nginx."""

import contextlib
import json
import subprocess
import uuid
from collections import Counter

import pytest

from tests.support.nginx import SHOP_LOCATIONS, running_nginx
from tests.support.programs import require
from tests.support.tcpdump import recording
from tests.support.visitors import imported, leaked, people, replayed


@contextlib.contextmanager
def shop(folder, listen="http2"):
    """The shop also stores each profile that is PUT to it as a file."""
    folder.mkdir()
    profiles = f"""location /profiles/ {{
        if ($cookie_sid !~ ^s-) {{ return 403; }}
        root {folder}; dav_methods PUT; create_full_put_path on; client_body_temp_path {folder}/tmp;
    }}"""
    log = {"log": folder / "access.log", "log_format": "$server_protocol $request_method $status"}
    with running_nginx(SHOP_LOCATIONS + profiles, listen=listen, **log) as url:
        yield url


def visit(url, person, jar):
    def curl(path, *options):
        command = [require("curl"), "-sf", "--noproxy", "*", "--http2-prior-knowledge"]
        command += ["-b", jar, "-c", jar, "-A", f"shopper/{jar.name}", *options, url + path]
        return subprocess.run(command, capture_output=True, check=True).stdout

    token = json.loads(curl("/login", "-X", "POST"))["token"]
    key = f"Idempotency-Key: {uuid.uuid4()}"
    curl("/orders", "-H", f"Authorization: Bearer {token}", "-H", key, "-X", "POST")
    profile = json.dumps({"email": person.email, "full_name": person.name, "card": person.card})
    curl(f"/profiles/{uuid.uuid4()}", "-X", "PUT", "--json", profile)


def capture(folder, visitors):
    with shop(folder / "old") as url, recording(folder / "h2.pcap", url.rpartition(":")[2]) as path:
        for number, person in enumerate(visitors):
            visit(url, person, folder / f"{number}.0")
    return path


@pytest.mark.parametrize(
    ("count", "listen", "version"), [(2, "http2", "2.0"), (2, "", "1.1"), (22, "http2", "2.0")]
)
def test_a_capture_replays_on_a_fresh_server(tmp_path, count, listen, version):
    visitors, passes = people(count), 3
    workload, written = imported(capture(tmp_path, visitors))
    assert ("order: timeline" in workload.read_text()) == (count > 20)
    with shop(tmp_path / "new", listen) as url:
        result = replayed(workload, url, "--iterations", passes)
    lines = Counter((tmp_path / "new/access.log").read_text().splitlines())
    served = {line: n for line, n in lines.items() if not line.endswith(" 400")}
    kinds = ("POST 200", "POST 201", "PUT 201")
    assert served == {f"HTTP/{version} {kind}": count * passes for kind in kinds}
    assert lines.total() - sum(served.values()) == (0 if listen else 1)  # The one question.
    assert any("offers only HTTP/1.1" in warning for warning in result["warnings"]) == (not listen)
    stored = [path.read_bytes() for path in (tmp_path / "new/profiles").iterdir()]
    assert len({json.loads(profile)["email"] for profile in stored}) == count * passes
    assert not leaked(visitors, *written, *stored)
