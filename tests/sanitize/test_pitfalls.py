"""Places where other sanitizers have left a secret."""

import base64
import gzip
import json
from urllib.parse import quote

import pytest

from tests.support.importing import call, imported
from tests.support.private import FORM, JSON, on_the_wire, post, written
from tests.support.raw_server import reply

SECRET = "".join(reversed("Qx7vLm2Zk9Tb4Wn8Rc5Hy3Jd"))
WORD = "zorvelunk"


def compressed(data):
    entry = call("POST /collect", JSON, ("Content-Encoding", "gzip"), body="")
    entry["request"]["postData"] = {"text": base64.b64encode(data).decode(), "encoding": "base64"}
    return entry


def graphql(query):
    return post("/graphql", {"query": query})


def xml(body):
    return call("POST /soap", ("Content-Type", "text/xml"), body=body)


def multipart(head):
    body = f'--b\r\nContent-Disposition: form-data; name="f"\r\n{head}\r\n\r\nok\r\n--b--\r\n'
    return call("POST /upload", ("Content-Type", "multipart/form-data; boundary=b"), body=body)


SIGN_UP = post("/people", {"surname": WORD})
CASES = {
    "tokens in a reply": [
        post("/token", {}, answer={"access_token": SECRET, "other": WORD}),
        call("GET /me", ("Authorization", f"Bearer {SECRET}"), at=1),
    ],
    "credentials in a JSON request": [post("/login", {"user": WORD, "password": SECRET})],
    "an encoded field name": [call("POST /set", FORM, body=f"a%5Bpass%77ord%5D={WORD}")],
    "a second copy of the URL": [
        call(f"GET /a?k={SECRET}", status=302, sets=[("Location", f"/b/{WORD}?k={SECRET}")]),
        call("GET /c", ("Referer", f"https://shop.example/a?k={SECRET}"), at=1),
    ],
    "a URL inside a parameter": [
        call("GET /go?next=" + quote("/in?to=" + quote(f"https://x.test/?t={SECRET}", ""), ""))
    ],
    "a secret in a path": [
        call(f"GET /reset/{SECRET}", status=302, sets=[("Location", f"/invite/{SECRET}/accept")]),
        call("GET /hooks", ("Link", f"</hooks/{SECRET}>; rel=next"), at=1),
    ],
    "a name before an id in a reply's URL": [
        post("/notes", {}, status=201, sets=[("Location", f"/{WORD}/{SECRET}")]),
        call(f"GET /{WORD}/{SECRET}", at=1),
    ],
    "a random key in a reply": [
        post("/notes", {}, answer={f"item_{SECRET[:12]}": {"id": 48151623}, "n": 1}),
        call("GET /notes/48151623", at=1),
    ],
    "a header name in capitals": [call("GET /", ("COOKIE", f"a={SECRET}; b={WORD}"))],
    "a compressed body": [compressed(gzip.compress(json.dumps({"k": SECRET}).encode()))],
    "a body that does not decompress": [compressed(b"\x1f\x8b\x08" + SECRET.encode())],
    "a name in a cookie's name": [SIGN_UP, call("GET /", ("Cookie", f"id.{WORD}.seen=1"), at=1)],
    "a name in a header's name": [SIGN_UP, call("GET /", (f"X-{WORD}-Seen", "1"), at=1)],
    "a name as an XML tag": [SIGN_UP, xml(f"<scores><{WORD}>1</{WORD}></scores>")],
    "a name in a GraphQL alias": [SIGN_UP, graphql(f"{{ u_{WORD}: user(id: 1) {{ id }} }}")],
    "a sensitive GraphQL enum": [graphql(f"{{ people(religion: {WORD.upper()}) {{ id }} }}")],
    "a file name in a part's type": [multipart(f'Content-Type: text/plain; name="{WORD}.txt"')],
    "a folded header of a part": [multipart(f"X-Owner: a\r\n {WORD}")],
    "a query that is only a name": [call(f"GET /profile?{WORD}")],
    "a name in a user agent": [call("GET /", ("User-Agent", f"App/1.0 ({WORD}; iOS 17)"))],
}


@pytest.mark.parametrize("capture", CASES.values(), ids=CASES)
def test_nothing_is_written_or_sent(tmp_path, capture):
    responses = (entry["response"] for entry in capture)

    def as_captured(_):
        """With the values that a fresh copy of the app would issue."""
        fresh = json.dumps(next(responses)).replace(SECRET, SECRET[::-1]).replace(WORD, "other")
        response = json.loads(fresh)
        headers = (f"{header['name']}: {header['value']}" for header in response["headers"])
        body = response.get("content", {}).get("text", "")
        return reply(response["status"], *headers, body=body.encode())

    seen = on_the_wire(tmp_path, capture, as_captured)
    assert len(seen) == len(capture)
    bodies = [gzip.decompress(s.body) if s.body[:2] == b"\x1f\x8b" else s.body for s in seen]
    wire = b"".join([*(s.head for s in seen), *bodies]).decode(errors="replace").lower()
    for private in (SECRET[:12].lower(), WORD):
        assert private not in written(tmp_path) + wire


def test_what_cannot_be_read_is_reported(tmp_path):
    result = imported(tmp_path, CASES["a body that does not decompress"])
    assert result.account.caveats["unreadable_value_became_filler"] == 1


def test_harmless_text_with_an_equals_sign_is_not_taken_for_a_form(tmp_path):
    capture = [call("POST /calc", ("Content-Type", "text/plain"), body="total=1,mode=fast")]
    assert on_the_wire(tmp_path, capture)[0].body == b"total=1,mode=fast"
