"""Record each example's traffic on real servers, and import it again: `make examples`.

It needs what the tests need: tcpdump, nginx, Redis and PostgreSQL. Name some examples to remake
only those. The incident's workload has hand edits, so it is updated and not replaced.
"""

from __future__ import annotations

import secrets
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from replaykit import ImportOptions, import_captures
from replaykit.demo.shopper import record_purchase
from tests.compiler import test_http2
from tests.protocols.grpc import test_compiler as grpc
from tests.protocols.raw.test_compiler import capture_of
from tests.protocols.websocket import test_compiler as websocket
from tests.support import stores
from tests.support.grpc_shop import DESCRIPTOR_SET
from tests.support.postgres_server import running_postgres
from tests.support.raw_servers import Datagrams, Lines
from tests.support.redis_server import running_redis
from tests.support.shop import running_shop
from tests.support.tcpdump import recording
from tests.support.visitors import people

HERE = Path(__file__).parent
INCIDENT = "incidents/checkout"


def shop(folder: Path) -> Path:
    with running_shop() as running:
        record_purchase(running, folder / "shop.har")
    return folder / "shop.har"


def redis(folder: Path) -> Path:
    with running_redis(secrets.token_hex(8)) as server:
        with server.client() as client:
            client.set("order:next_id", 500)
        with recording(folder / "redis.pcap", server.port):
            stores.use_redis(server)
    return folder / "redis.pcap"


def postgres(folder: Path) -> Path:
    with running_postgres() as server:
        schema = f"{stores.SCHEMA}; alter sequence customers_id_seq restart 900"
        database = server.emptied("source", schema)
        with recording(folder / "postgres.pcap", server.port):
            stores.use_postgres(server, database)
    return folder / "postgres.pcap"


EXAMPLES: dict[str, Callable[[Path], Path]] = {
    "shop": shop,
    INCIDENT: shop,
    "http2": lambda folder: test_http2.capture(folder, people(1)),
    "grpc": lambda folder: grpc.capture(folder, people(1)),
    "websocket": lambda folder: websocket.capture(folder, people(1), pushes=2),
    "redis": redis,
    "postgres": postgres,
    "tcp": lambda folder: capture_of(Lines, stores.use_lines, 1, folder),
    "udp": lambda folder: capture_of(Datagrams, stores.use_datagrams, 1, folder),
}


def remake(name: str, folder: Path) -> None:
    folder.chmod(0o755)  # nginx's workers run as another user.
    (descriptors := folder / "shop.pb").write_bytes(DESCRIPTOR_SET)
    path, has_edits = HERE / f"{name}.yaml", name == INCIDENT
    options = ImportOptions(
        force=not has_edits, update=has_edits, descriptor_sets=[descriptors] * (name == "grpc")
    )
    import_captures([EXAMPLES[name](folder)], path, options)
    # The repository has the schema already.
    path.with_name("workload.schema.json").unlink()
    schemas = "../" * (1 + name.count("/")) + "schemas"
    path.write_text(path.read_text().replace("$schema=workload", f"$schema={schemas}/workload"))


if __name__ == "__main__":
    for example in sys.argv[1:] or EXAMPLES:
        with tempfile.TemporaryDirectory() as scratch:
            remake(example, Path(scratch))
        print(f"workloads/{example}.yaml")
