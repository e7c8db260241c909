"""Asking what an import lets through."""

import gzip
import json

from tests.support.importing import call, imported, sent
from tests.support.raw_server import reply

GIVEN = "4711"  # For every input.
JSON = ("Content-Type", "application/json")
FORM = ("Content-Type", "application/x-www-form-urlencoded")


def post(path, body, *headers, **options):
    text = json.dumps(body, ensure_ascii=False, separators=(",", ":"))
    return call(f"POST {path}", JSON, *headers, body=text, **options)


def visitor(number):
    return "X-Forwarded-For", f"203.0.{113 + number // 250}.{number % 250 + 1}"


def written(folder):
    """Everything that an import into this folder wrote, in lower case."""
    files = (path.read_bytes() for path in sorted(folder.glob("w.*")))
    plain = (gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data for data in files)
    return b"\n".join(plain).decode().lower()


def on_the_wire(folder, capture, answer=lambda seen: reply(), **options):
    result = imported(folder, capture, **options)
    return sent(result, answer, **dict.fromkeys(result.workload.inputs, GIVEN))[0]
