"""Files made to exhaust memory or time are refused or survived, under caps on both."""

import base64
import gzip
import json
import zlib

import pytest

from tests.support.captures import combined, har
from tests.support.importing import call
from tests.support.limited import limited

JSON = ("Content-Type", "application/json")
WORKLOAD = """
replaykit: 1
name: hostile
services: {web: {protocol: http}}
chains:
  - chain: visit
    steps:
      - step: send
        http: POST /
        expect: {status: 200}
        %s
"""


def bomb(start=b"", filling=b" "):
    """2 GiB in 2 MiB of gzip. The piece is compressed once, and repeated."""
    packer = zlib.compressobj(9, wbits=31)
    head = packer.compress(start) + packer.flush(zlib.Z_FULL_FLUSH)
    return head + (packer.compress(filling * (1 << 20)) + packer.flush(zlib.Z_FULL_FLUSH)) * 2048


def import_limited(folder, content):
    (folder / "capture").write_bytes(content if isinstance(content, bytes) else content.encode())
    return limited("import", folder / "capture", "-o", folder / "w.yaml")


def assert_refused(done, cause):
    assert (done.returncode, cause in done.stderr) == (2, True), done.stderr


@pytest.mark.parametrize("start", [b"", b'{"log":{"entries":[{"a":"'], ids=["log", "har"])
def test_a_capture_that_is_a_bomb(start, tmp_path):
    assert_refused(import_limited(tmp_path, bomb(start, b"a")), "capture")
    assert not (tmp_path / "w.yaml").exists()


def test_bombs_in_requests_replies_and_values(tmp_path):
    packed, coding = base64.b64encode(bomb()).decode(), ("Content-Encoding", "gzip")
    first = call("POST /a", JSON, coding, sets=[JSON, coding])
    first["request"]["postData"] = {"text": packed, "encoding": "base64"}
    first["response"]["content"] = {"text": packed, "encoding": "base64"}
    second = call("POST /b", JSON, body=json.dumps({"blob": packed}), at=1)
    done = import_limited(tmp_path, har(first, second))
    assert done.returncode == 0, done.stderr
    assert "kind: filler" in (tmp_path / "w.yaml").read_text()


def test_deep_nesting_in_every_kind_of_body(tmp_path):
    def bodies(depth):
        yield JSON[1], "[" * depth + "]" * depth
        yield JSON[1], '{"a":' * depth + "1" + "}" * depth
        yield JSON[1], json.dumps({"query": "query " + "{a" * depth + "}" * depth})
        yield "application/xml", "<a>" * depth + "</a>" * depth
        yield "text/html", "<div>" * depth
        yield "application/x-www-form-urlencoded", "a=%" + "25" * depth

    calls = []
    for media_type, text in (body for depth in (90, 900, 20_000) for body in bodies(depth)):
        kind = ("Content-Type", media_type)
        calls.append(call("POST /a", kind, body=text, sets=[kind], at=len(calls)))
        calls[-1]["response"]["content"] = {"text": text}
    too_deep = har(*calls)[: -len("]}}")] + "," + "[" * 100_000
    done = import_limited(tmp_path, too_deep)
    assert done.returncode == 0, done.stderr
    assert f"kept {len(calls)}" in done.stdout
    assert "nested too deeply" in done.stdout + done.stderr


def test_huge_lines_and_paths_are_left_out_and_counted(tmp_path):
    lines = [
        combined(),
        combined(agent="a" * (40 << 20)),
        combined(f"GET {'/a' * 200_000} HTTP/1.1"),
    ]
    done = import_limited(tmp_path, "".join(lines))
    assert done.returncode == 0, done.stderr
    assert "kept 1, left out 2" in done.stdout


def test_values_that_make_regular_expressions_backtrack(tmp_path):
    units = ["a", "1", " ", "%2", "a.", "a@", "1.", "1 ", "a-", "aA", "<a ", '"', "\\", "a=", "eyJ"]
    values = [unit * (60_000 // len(unit)) + "!" for unit in units]
    calls = [
        call("POST /a", JSON, ("User-Agent", text), body=json.dumps({"note": text}), answer=text)
        for text in values
    ]
    done = import_limited(tmp_path, har(*calls))
    assert done.returncode == 0, done.stderr


def aliases():
    levels = (f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 12))
    return "json: {a0: &a0 x, " + ", ".join(levels) + "}"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (aliases(), "anchor"),
        ("json: " + "[" * 200_000, "100"),
        ("json: !!python/object/apply:os.getcwd []", "tag"),
        ("body_file: ../outside", "folder"),
        ("body_file: {outside}", "folder"),
        ("body_file: link", "folder"),
    ],
    ids=["aliases", "nesting", "tag", "parent", "absolute", "link"],
)
def test_a_hostile_workload(line, cause, tmp_path):
    (outside := tmp_path / "outside").write_text("private")
    (folder := tmp_path / "workloads").mkdir()
    (folder / "link").symlink_to(outside)
    (folder / "w.yaml").write_text(WORKLOAD % line.replace("{outside}", str(outside)))
    assert_refused(limited("export", folder / "w.yaml", "--to=har", "-o", folder / "out"), cause)


def test_a_workload_or_a_timeline_that_is_a_bomb(tmp_path):
    (tmp_path / "w.yaml").write_bytes(bomb())
    assert_refused(limited("inspect", tmp_path / "w.yaml"), "larger than 32 MiB")
    (tmp_path / "w.yaml").unlink()
    log = "".join(combined(client=f"198.51.100.{n}") for n in range(30))
    assert import_limited(tmp_path, gzip.compress(log.encode())).returncode == 0
    (tmp_path / "w.timeline.jsonl.gz").write_bytes(bomb())
    done = limited("export", tmp_path / "w.yaml", "--to=har", "-o", tmp_path / "out")
    assert_refused(done, "timeline")
