"""Failing closed, and only when something leaked."""

import base64
import gzip
import json
from urllib.parse import quote

import pytest

from replaykit.bulk.spill import spilling
from replaykit.errors import InputError
from replaykit.sanitize.sanitizer import Sanitizer
from replaykit.sanitize.scan import FinalScan
from replaykit.sanitize.standins.table import StandIns
from tests.support.captures import combined
from tests.support.importing import call, imported
from tests.support.private import post, visitor, written

NAME = "Zörvel Quandrik"


def scan(hidden, output, allowed=()):
    with spilling() as spill:
        final = FinalScan(spill)
        final.hide(hidden, "json.who")
        for text in allowed:
            final.allow(text)
        final.read(output, "the workload")
        final.finish()


@pytest.mark.parametrize(
    "spelling",
    [
        NAME,
        NAME.upper().replace(" ", "_"),
        quote(quote(NAME)),
        json.dumps(NAME),
        NAME.encode("ascii", "xmlcharrefreplace").decode(),
        base64.b64encode(json.dumps({"n": NAME}).encode()).decode(),
        base64.b64encode(gzip.compress(NAME.encode())).decode(),
    ],
    ids=["plain", "case", "percent", "json", "xml", "base64", "gzip"],
)
def test_an_original_is_found_under_its_encodings(spelling):
    with pytest.raises(InputError, match=r"json\.who"):
        scan(NAME, f"step: a\nvalue: {spelling}\n")


def test_base64_that_has_no_letter_is_read_too():
    original = "羴羵羶羷羸羹羺羾"
    with pytest.raises(InputError):
        scan(original, base64.urlsafe_b64encode(original.encode()).decode())


def test_a_number_is_found_though_its_groups_are_allowed():
    with pytest.raises(InputError):
        scan("512-34-5678", "x: 512 34 5678", allowed=["512", "34", "5678"])


@pytest.mark.parametrize(
    ("hidden", "output", "allowed"),
    [
        ("s_ccx=true", 's_ccx: "true"', ["s_ccx"]),
        (NAME, "Zörvel\nQuandrik", []),
        ("%2Fsmartphones", "path: a%2Fsmartphones", []),
    ],
)
def test_a_coincidence_is_no_leak(hidden, output, allowed):
    with pytest.raises(InputError):
        scan("zorvelunk", f"{output} zorvelunk", allowed)
    scan(hidden, output, allowed)


def test_a_route_word_that_someone_is_named_after_does_not_block_the_import(tmp_path):
    visits = [call("GET /zorvelunk/home", visitor(n), at=n) for n in range(5)]
    imported(tmp_path, [*visits, post("/a", {"surname": "Zorvelunk"}, visitor(0), at=9)])
    assert "/home" in written(tmp_path)
    assert "zorvelunk" not in written(tmp_path)


LOG = "".join(combined("GET /a?who=zorvelunk HTTP/1.1", second=n) for n in range(2000))
LONG_LOG = LOG + combined("GET /a?who=quandrikel HTTP/1.1", second=2001)


@pytest.mark.parametrize("capture", [[call("GET /a?who=zorvelunk")], LONG_LOG], ids=["har", "log"])
def test_a_fault_that_lets_a_value_through_writes_nothing(tmp_path, monkeypatch, capture):
    replace = Sanitizer.replace

    def faulty(self, field, node, why=""):
        replace(self, field, node, why)
        return f"x-{node.text}"

    monkeypatch.setattr(Sanitizer, "replace", faulty)
    with pytest.raises(InputError, match=r"query\.who") as refusal:
        imported(tmp_path, capture)
    assert "zorvelunk" not in str(refusal.value)
    assert "quandrikel" not in str(refusal.value)
    assert "keep" not in refusal.value.fix  # That would publish the value.
    assert [path.name for path in tmp_path.iterdir()] == ["capture"]


def test_a_short_value_is_checked_in_its_position(tmp_path, monkeypatch):
    monkeypatch.setattr(StandIns, "replace", lambda self, text, *_: text)
    with pytest.raises(InputError, match=r"query\.age .* its own position"):
        imported(tmp_path, [call("GET /a?age=42")])
    assert [path.name for path in tmp_path.iterdir()] == ["capture"]
