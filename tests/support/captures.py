"""Reading captures in tests, and making small ones."""

import json
import tempfile
from pathlib import Path

from replaykit.importers.options import ReadOptions
from replaykit.importers.sources import read_captures
from replaykit.traffic.stats import ImportStats
from tests.support.programs import ROOT

LOGS = ROOT / "fixtures" / "captures" / "logs"
NOON_US = 1_740_830_400_000_000  # 2025-03-01T12:00:00Z, when the fixtures begin.


def read_files(*paths, **options):
    account = ImportStats()
    return list(read_captures(paths, ReadOptions(**options), account)), account


def read(content, **options):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "capture")
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_files(path, **options)


def combined(request="GET / HTTP/1.1", *, client="203.0.113.7", second=0, agent="curl/8", tail=""):
    time = f"01/Mar/2025:12:{second // 60:02}:{second % 60:02} +0000"
    return f'{client} - - [{time}] "{request}" 200 5 "-" "{agent}"{tail}\n'


def pairs(*headers):
    return [{"name": name, "value": value} for name, value in headers]


def entry(request=(), response=(), **members):
    return {
        "startedDateTime": "2025-03-01T12:00:00.000Z",
        "time": 12.5,
        "request": {"method": "GET", "url": "https://shop.example/", **dict(request)},
        "response": {"status": 200, **dict(response)},
        **members,
    }


def har(*entries, creator="test"):
    return json.dumps({"log": {"version": "1.2", "creator": {"name": creator}, "entries": entries}})
