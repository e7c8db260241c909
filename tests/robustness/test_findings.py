"""What the fuzzers found, and a short run of each without atheris."""

import base64
import gzip
import itertools
import json

import pytest

from fuzz.targets import TARGETS
from fuzz.whole_import import check_import
from replaykit.errors import InputError
from replaykit.wire.compression import compress
from tests.support.captures import combined, har, read
from tests.support.importing import call, imported

JSON = ("Content-Type", "application/json")
FORM = ("Content-Type", "application/x-www-form-urlencoded")
PARTS = ("Content-Type", "multipart/form-data; boundary=edge")
VISITORS = [call("GET /", at=99) | {"_clientAddress": f"198.51.100.{n}"} for n in range(25)]


@pytest.fixture(params=[[], VISITORS], ids=["chains", "timeline"])
def first_sent(request):
    return lambda *calls, **how: check_import(har(*calls, *request.param).encode(), **how)[0]


def upload(head, boundary="edge"):
    disposition = 'Content-Disposition: form-data; name="file"; filename="a.txt"'
    return f"--{boundary}\r\n{disposition}\r\n{head}\r\n\r\nlist\r\n--{boundary}--\r\n"


@pytest.mark.parametrize("name", TARGETS)
def test_each_fuzzer_passes_on_its_seeds(name):
    check, make_seeds = TARGETS[name]
    seeds = list(itertools.islice(make_seeds(), 50))
    assert seeds
    for seed in seeds:
        check(seed)


@pytest.mark.parametrize("media_type", ["<<", "<<input.password>>"])
def test_a_parts_type_is_text_and_not_a_template(first_sent, media_type):
    body = upload(f"Content-Type: {media_type}")
    assert first_sent(call("POST /a", PARTS, body=body), keep_all=True).body == body.encode()


@pytest.mark.parametrize(
    "head",
    [
        'Content-Type: text/plain; name="Zebulon Quaritch.txt"',
        'Content-Type: text/plain;\r\n name="Zebulon Quaritch.txt"',
    ],
)
def test_a_parts_head_is_sanitized(first_sent, head):
    assert b"Quaritch" not in first_sent(call("POST /a", PARTS, body=upload(head))).body


def test_a_boundary_that_a_workload_cannot_name(first_sent):
    kind, body = ("Content-Type", "multipart/form-data; boundary=é"), upload("X: 1", "é")
    assert first_sent(call("POST /a", kind, body=body), keep_all=True).body == body.encode()


@pytest.mark.parametrize(
    ("kind", "body"), [(FORM, "sort=price asc&tag=#new\r\n"), (JSON, '{"mode":"\\u007f"}')]
)
def test_bodies_that_clients_encode_oddly_keep_their_bytes(first_sent, kind, body):
    assert first_sent(call("POST /a", kind, body=body), keep_all=True).body == body.encode()


def test_a_stray_word_in_content_encoding_does_not_lose_the_body(first_sent):
    odd = call("POST /a", JSON, ("Content-Encoding", "utf-8"), body='{"page":2}')
    assert first_sent(odd).body == b'{"page":2}'


def test_an_alias_of_gzip_is_compressed_again(first_sent):
    packed = call("POST /a", JSON, ("Content-Encoding", "x-gzip"))
    text = base64.b64encode(compress(b'{"page":2}', "gzip")).decode()
    packed["request"]["postData"] = {"text": text, "encoding": "base64"}
    assert gzip.decompress(first_sent(packed).body) == b'{"page":2}'


def test_a_made_up_number_stays_a_number(first_sent):
    body = first_sent(call("POST /a", JSON, body='{"nonce":-1.5e-40}')).body
    assert isinstance(json.loads(body)["nonce"], float)


def test_a_made_up_text_does_not_stand_for_a_number_that_was_spelled_alike(first_sent):
    calls = (
        call("PUT /a", JSON, body='{"data":1e5}'),
        call("POST /b", ("Cookie", "csrf_token=1e5"), at=1),
    )
    assert isinstance(json.loads(first_sent(*calls).body)["data"], float)


def test_an_input_that_is_sent_as_a_number_gets_a_numeric_placeholder(first_sent):
    logins = ['{"username":"ann","password":[482913]}', '{"username":"ann","password":[]}']
    calls = (call("POST /login", JSON, body=body, at=n) for n, body in enumerate(logins))
    assert json.loads(first_sent(*calls).body)["password"][0] > 900_000_000


def test_a_kept_encoding_is_not_taken_for_a_leak(first_sent):
    token = "eyJhbGciOiJub25lIn0.eyJzdWIiOjF9."
    assert first_sent(call("POST /a", JSON, ("Accept", token), body=f'["{token}"]')).body


def test_a_logged_fragment_is_left_out():
    lines = [combined("GET /a?page=2#top HTTP/1.1", client=f"198.51.100.{n}") for n in range(25)]
    assert {each.target for each in check_import("".join(lines).encode())} == {b"/a?page=2"}


def test_two_timelines_with_cookies_in_one_process():
    cookie = "sid=5f1c0a9e7b3d4c28"
    calls = [
        call("GET /a", sets=[("Set-Cookie", cookie)]),
        call("GET /b", ("Cookie", cookie), at=1),
    ]
    first, second = (check_import(har(*calls, *VISITORS).encode()) for _ in range(2))
    assert len(first) == len(second) == len(calls) + len(VISITORS)


@pytest.mark.parametrize(("requests", "members"), [(1, 1_100_000), (60, 19_000)])
def test_bodies_with_more_members_than_a_workload_may_hold(tmp_path, requests, members):
    bodies = [f"[{'true,' * (members + n)}null]" for n in range(requests)]
    calls = [call("POST /a", JSON, body=body, at=n) for n, body in enumerate(bodies)]
    assert imported(tmp_path, calls).workload.timeline.rows == requests


@pytest.mark.parametrize("line", ["```json", "// exported on Monday"])
def test_a_har_under_a_stray_line_is_refused_by_name(line):
    with pytest.raises(InputError, match="a HAR under a comment or a Markdown fence"):
        read(f"{line}\n{har(call('GET /'))}")
