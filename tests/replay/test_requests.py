"""What the workload says is what a raw socket gets."""

import base64
import gzip
import json
import time

import pytest

from replaykit.errors import InputError
from tests.support.programs import replaykit
from tests.support.raw_server import play, raw_server, reply, write_workload

OK = "expect: {status: 200}"
CAPTURE = f"- {{step: first, http: GET /first, {OK}, capture: {{v: {{json: $.v}}}}}}\n"


def sent(tmp_path, steps, answer=None, variables=None, **parts):
    with raw_server(answer or (lambda _: reply())) as server:
        result = play(write_workload(tmp_path, steps, **parts), server.url, variables, speed=0)
    return server.seen, result


def with_value(tmp_path, value, step):
    seen, result = sent(tmp_path, CAPTURE + step, lambda _: reply(body={"v": value}))
    return seen[1:], result.measured.failures


def test_target_and_headers_go_byte_for_byte(tmp_path):
    (seen,), _ = sent(
        tmp_path,
        f"""
        - step: s
          http: GET /a%2Fb/../c;x?next=%2fhome&sig=a+b%3D&&
          headers: [[x-LOWER, one], [Accept, "*/*"], [x-LOWER, two], [Empty, ""]]
          {OK}
        """,
    )
    assert seen.head.decode().split("\r\n") == [
        "GET /a%2Fb/../c;x?next=%2fhome&sig=a+b%3D&& HTTP/1.1",
        f"Host: {seen.header('host')}",
        *("x-LOWER: one", "Accept: */*", "x-LOWER: two", "Empty: ", "", ""),
    ]


def test_layers_replace_in_place_and_header_order_sorts(tmp_path):
    (shared, bare), _ = sent(
        tmp_path,
        f"""
        - step: shared
          http: POST /
          header_set: page
          headers: {{b: step, C: null}}
          cookies: {{k: v}}
          text: hi
          {OK}
        - {{step: bare, http: GET /, header_set: none, headers: {{Z: z}}, {OK}}}
        """,
        service="""
        headers: {A: service, B: service, C: service}
        header_sets: {page: {D: set}}
        header_order: [D, content-length, Host, Cookie]
        """,
    )
    names = [line.partition(":")[0] for line in shared.head.decode().split("\r\n")[1:-2]]
    assert names == ["D", "content-length", "Host", "Cookie", "A", "b"]
    assert bare.head.count(b": ") == 2


@pytest.mark.parametrize(
    ("step", "length", "body"),
    [
        ("http: PUT /, headers: {Content-Length: '999'}, text: é", "2", "é".encode()),
        ("http: GET /, headers: {Content-Length: '999'}", "0", b""),
        ("http: POST /", "0", b""),
        ("http: GET /", None, b""),
        ("http: POST /, form: [[a b, 1&2], [a b, '']]", "14", b"a+b=1%262&a+b="),
        ("http: POST /, json: {n: 19.90, s: 100%}", "22", b'{"n":19.90,"s":"100%"}'),
    ],
)
def test_length_comes_from_the_final_bytes(tmp_path, step, length, body):
    (seen,), _ = sent(tmp_path, f"- {{step: s, {step}, {OK}}}")
    assert (seen.header("content-length"), seen.body) == (length, body)


@pytest.mark.parametrize(
    ("style", "options"),
    [
        ("[spaced]", {"ensure_ascii": False}),
        ("[indent2, ascii]", {"indent": 2}),
        ("[indent4]", {"indent": 4, "ensure_ascii": False}),
    ],
)
def test_json_styles_match_the_standard_library(tmp_path, style, options):
    value = {"in": [1, {"deep": None}, [], {}], "q": 'é"\n'}
    tree = '{a: [1, true, <<got.first.v>>], "é": {}}'
    step = f"- {{step: s, http: POST /, json: {tree}, json_style: {style}, {OK}}}"
    (seen,), _ = with_value(tmp_path, value, step)
    assert seen.body.decode() == json.dumps({"a": [1, True, value], "é": {}}, **options)


def test_a_value_is_encoded_for_each_place_and_never_scanned(tmp_path):
    value = 'a/b "é"&<<got.first.v>>'
    (seen,), _ = with_value(
        tmp_path,
        value,
        f"""- step: s
  http: POST /x/<<got.first.v>>/<<got.first.v|path>>?k=1
  query: {{q: <<got.first.v>>}}
  headers: {{X: <<got.first.v>>}}
  json: {{whole: <<got.first.v>>, part: <<>>-<<got.first.v>>}}
  {OK}""",
    )
    tail = "%22%C3%A9%22%26%3C%3Cgot.first.v%3E%3E"
    assert seen.target == f"/x/a%2Fb%20{tail}/a/b%20{tail}?k=1&q=a%2Fb+{tail}"
    assert seen.header("x") == value
    assert json.loads(seen.body) == {"whole": value, "part": f"<<-{value}"}


@pytest.mark.parametrize(
    ("value", "use"),
    [
        ("a\r\nX: 1", "http: GET /, headers: {A: <<got.first.v>>}"),
        ("a\nb", "http: GET /, cookies: {a: <<got.first.v>>}"),
        ("hOst", "http: GET /, headers: {<<got.first.v>>: x}"),
        ("..", "http: GET /a/<<got.first.v>>"),
        ("a/../b", "http: GET /<<got.first.v|path>>"),
        ("%2e%2E", "http: GET /<<got.first.v|raw>>"),
        ("a b", "http: GET /, query: {q: <<got.first.v|raw>>}"),
        ({"an": "object"}, "http: GET /<<got.first.v>>"),
    ],
)
def test_a_value_that_would_change_the_request_fails_unsent(tmp_path, value, use):
    seen, (failure,) = with_value(tmp_path, value, f"- {{step: s, {use}, {OK}}}")
    assert (seen, failure.kind) == ([], "bad_value")


def test_an_input_that_cannot_be_sent_is_refused_before_traffic(tmp_path):
    with pytest.raises(InputError, match="line break") as caught:
        sent(
            tmp_path,
            f"- {{step: s, http: GET /, headers: {{A: <<input.token>>}}, {OK}}}",
            variables={"token": "hush\n"},
            top="input: {token: {secret: true}}",
        )
    assert "hush" not in str(caught.value)


def test_multipart_compression_and_files(tmp_path):
    (tmp_path / "blob.bin").write_bytes(b"\x00\xff%s")
    (parts, packed, file), _ = sent(
        tmp_path,
        f"""
        - step: parts
          http: POST /
          multipart:
            - {{name: title, text: hi}}
            - {{name: f, filename: a.png, content_type: image/png, text: <<gen.picture>>}}
          boundary: edge
          {OK}
        - {{step: packed, http: POST /, json: [1], compress: gzip, {OK}}}
        - {{step: file, http: PUT /, body_file: blob.bin, {OK}}}
        """,
        top="gen: {picture: {kind: filler, size: 300, format: png, unique: never}}",
    )
    assert parts.header("content-type") == "multipart/form-data; boundary=edge"
    start, picture = parts.body.split(b"image/png\r\n\r\n")
    assert start.startswith(b'--edge\r\nContent-Disposition: form-data; name="title"\r\n\r\nhi\r\n')
    assert picture[:4] == b"\x89PNG" and picture[300:] == b"\r\n--edge--\r\n"
    assert (packed.header("content-encoding"), gzip.decompress(packed.body)) == ("gzip", b"[1]")
    assert file.body == b"\x00\xff%s"


def test_derived_values_times_and_the_target(tmp_path):
    (seen,), _ = sent(
        tmp_path,
        f"""
        - step: s
          http: POST /
          headers: {{Authorization: Basic <<derive.basic>>, Origin: <<target.app.origin>>}}
          json: [<<now.earlier>>, <<now.earlier>>]
          {OK}
        """,
        variables={"password": "pw"},
        top="""
        input: {password: {secret: true}}
        now: {earlier: {format: epoch_us, offset: -1h}}
        derive: {basic: {from: "ann:<<input.password>>", apply: [base64]}}
        """,
    )
    assert base64.b64decode(seen.header("authorization")[6:]) == b"ann:pw"
    assert seen.header("origin") == f"http://{seen.header('host')}"
    first, second = json.loads(seen.body)
    assert first == second and abs(first / 1e6 + 3600 - time.time()) < 120


def test_a_redirect_is_not_followed_and_its_cookie_goes_back_unquoted(tmp_path):
    cookie = "Set-Cookie: sid=a b/c==; Domain=shop.example; Secure; Path=/"
    seen, result = sent(
        tmp_path,
        f"""
        - step: login
          http: POST /login
          expect: {{status: 302, redirect: /hop/*}}
          capture: {{to: {{header: location, url_segment: -1}}}}
        - {{step: hop, http: GET /hop/<<got.login.to>>, cookies: {{sid: stale, theme: dark}}, {OK}}}
        """,
        lambda seen: reply(302, "Location: hop/7", cookie) if seen.target == "/login" else reply(),
    )
    assert [request.target for request in seen] == ["/login", "/hop/7"]
    assert seen[1].header("cookie") == "theme=dark; sid=a b/c=="
    assert not result.measured.failures


def test_host_is_set_apart_from_the_address_and_accounts_go_round(tmp_path):
    path = write_workload(
        tmp_path,
        f"- {{step: s, http: GET /<<input.username>>/<<input.password>>, {OK}}}",
        top="input: {username: {}, password: {secret: true}}",
    )
    (tmp_path / "a.csv").write_text("UserName\nann\nbob\n")
    with raw_server() as server:
        done = replaykit(
            *("replay", path, "--target", server.url, "--out", tmp_path / "out"),
            *("--host", "shop.test", "--accounts", tmp_path / "a.csv", "--iterations", 3),
            env={"REPLAYKIT_VAR_PASSWORD": "pw"},
        )
    assert done.returncode == 0, done.stderr
    assert [request.target for request in server.seen] == ["/ann/pw", "/bob/pw", "/ann/pw"]
    assert server.seen[0].header("host") == "shop.test"
