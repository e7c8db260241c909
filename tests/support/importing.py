"""Importing made-up traffic, and seeing what a replay of it puts on the wire."""

import json
from datetime import UTC, datetime

import yaml

from replaykit import ImportOptions, Load, import_captures, replay_workload
from tests.support.captures import NOON_US, entry, har, pairs
from tests.support.raw_server import raw_server, reply

KEY = b"a key for tests only"


def call(line, *headers, at=0.0, ms=10, body=None, status=200, answer=None, sets=(), host="shop"):
    """A HAR entry. `line` is "METHOD /target", and `at` is in seconds."""
    method, target = line.split(" ")
    request = {
        "method": method,
        "url": f"https://{host}{'' if '.' in host else '.example'}{target}",
        "headers": pairs(*headers),
    }
    if body is not None:
        request["postData"] = {"text": body}
    response = {"status": status, "headers": pairs(*sets)}
    if answer is not None:
        media_type = "text/html" if isinstance(answer, str) else "application/json"
        text = answer if isinstance(answer, str) else json.dumps(answer)
        response["headers"] += pairs(("Content-Type", media_type))
        response["content"] = {"mimeType": media_type, "text": text}
    started = datetime.fromtimestamp(NOON_US / 1e6 + at, UTC).isoformat(timespec="milliseconds")
    return entry(request, response, startedDateTime=started, time=ms)


def imported(folder, capture, **options):
    """Import a list of HAR entries, or the text of a log."""
    path = folder / "capture"
    path.write_text(capture if isinstance(capture, str) else har(*capture))
    return import_captures([path], folder / "w.yaml", ImportOptions(key=KEY, force=True, **options))


def document(result):
    return yaml.safe_load(result.workload.path.read_text())


def steps(result, chain=0):
    return document(result)["chains"][chain]["steps"]


def sent(result, answer=lambda seen: reply(), **inputs):
    """The requests of one pass, one session at a time, and the run's result."""
    with raw_server(answer) as server:
        load = Load(iterations=1, concurrency=1, speed=0)
        return server.seen, replay_workload(result.workload, server.url, load, inputs=inputs)
