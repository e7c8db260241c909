"""Headers that the file leaves unsaid still go out as they were captured, byte for byte."""

import re
import tempfile
from pathlib import Path

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from replaykit import ImportOptions, InputError, import_captures
from replaykit.workload.load import parse_workload
from tests.support.captures import har
from tests.support.importing import call, document, imported, sent, steps
from tests.support.raw_server import reply

SITE = "https://shop.example"
TOKEN = "Bearer " + "k3J9" * 8
ORDER = """Cache-Control Authorization Upgrade-Insecure-Requests Origin Content-Type User-Agent
    Accept Sec-Fetch-Site Sec-Fetch-Mode Sec-Fetch-User Sec-Fetch-Dest Referer
    Accept-Language""".split()
FORM = "application/x-www-form-urlencoded"
COMMON = {"User-Agent": "Mozilla/5.0", "Accept-Language": "en-US", "Sec-Fetch-Site": "same-origin"}
PAGE = COMMON | {
    "Upgrade-Insecure-Requests": "1",
    "Accept": "text/html",
    "Sec-Fetch-Mode": "navigate",
    "Sec-Fetch-User": "?1",
    "Sec-Fetch-Dest": "document",
}
SCRIPT = COMMON | {"Accept": "*/*", "Sec-Fetch-Mode": "cors", "Sec-Fetch-Dest": "empty"}
TARGETS = ["/", "/cart", "/orders?page=2&sort=name", "/login?next=/cart", "/help?next=%2Fcart"]


class Browser:
    """Sends what Chrome would, unless it is told otherwise."""

    def __init__(self, lower_case=False):
        self.entries, self.requests, self.page = [], [], None
        self._spell = str.lower if lower_case else str

    def send(self, line, headers, changes=None, **rest):
        headers = headers | (changes or {})
        pairs = [(self._spell(name), headers[name]) for name in ORDER if headers.get(name)]
        self.entries.append(call(line, *pairs, at=len(self.entries), **rest))
        self.requests.append((line, pairs))

    def address(self, target, changes=None, **rest):
        self.send(f"GET {target}", PAGE | {"Sec-Fetch-Site": "none"}, changes, **rest)
        self.page = SITE + target

    def click(self, target, changes=None, **rest):
        self.send(f"GET {target}", PAGE | {"Referer": self.page}, changes, **rest)
        self.page = SITE + target

    def post(self, target, changes=None):
        both = PAGE | {"Referer": self.page, "Cache-Control": "max-age=0"}
        headers, moved = both | {"Origin": SITE, "Content-Type": FORM}, [("Location", "/account")]
        self.send(f"POST {target}", headers, changes, body="page=2", status=302, sets=moved)
        self.send("GET /account", both)
        self.page = f"{SITE}/account"

    def read(self, target, changes=None):
        self.send(f"GET {target}", SCRIPT | {"Referer": self.page}, changes)

    def write(self, target, changes=None):
        own = {"Referer": self.page, "Origin": SITE, "Content-Type": "application/json"}
        self.send(f"POST {target}", SCRIPT | own, changes, body='{"page":2}')


def answer(seen):
    is_form = seen.body == b"page=2"
    return reply(302, "Location: /account") if is_form else reply()


def on_the_wire(result, answer=answer, **inputs):
    """Each request with the captured origin for the target's, less the headers that frame it."""
    seen, _ = sent(result, answer, **inputs)
    requests = []
    for each in seen:
        head = re.sub(r"http://127\.0\.0\.1:\d+", SITE, each.head.decode())
        line, *lines = head.strip().split("\r\n")
        pairs = (tuple(line.split(": ", 1)) for line in lines)
        headers = [pair for pair in pairs if pair[0].lower() not in ("host", "content-length")]
        requests.append((line.removesuffix(" HTTP/1.1"), headers))
    return requests


def inputs_of(result):
    return dict.fromkeys(result.workload.inputs, TOKEN.split()[1])


def test_a_plain_visit_writes_no_headers_on_its_steps(tmp_path):
    browser = Browser()
    browser.address("/")
    browser.click("/login?next=/cart")
    browser.post("/login?next=/cart")
    browser.click("/orders?page=2&sort=name")
    browser.read("/api/orders")
    browser.write("/api/cart")
    result = imported(tmp_path, browser.entries)
    assert on_the_wire(result) == browser.requests
    assert not any({"headers", "header_set", "from"} & step.keys() for step in steps(result))
    assert [step.get("by") for step in steps(result)] == [
        "address", None, None, "redirect", None, "script", "script",
    ]  # fmt: skip
    assert list(document(result)) == ["replaykit", "name", "chains", "services", "source"]


_CHANGES = st.one_of(
    st.just({}),
    st.just({"Authorization": TOKEN}),
    st.dictionaries(
        st.sampled_from([n for n in ORDER if n != "Content-Type"]), st.none(), max_size=3
    ),
    st.sampled_from([f"{SITE}/cart", f"{SITE}/"]).map(lambda page: {"Referer": page}),
    st.sampled_from([{"Origin": SITE}, {"Origin": "null"}, {"Accept-Language": "de-DE"}]),
)
_MOVES = st.tuples(
    st.sampled_from(["address", "click", "post", "read", "write"]),
    st.sampled_from(TARGETS),
    _CHANGES,
)


@settings(max_examples=25, deadline=None, derandomize=True, phases=[Phase.generate])
@given(st.lists(_MOVES, min_size=3, max_size=9), st.booleans(), st.booleans())
def test_any_visit_is_sent_as_it_was_captured(moves, lower_case, has_token):
    browser = Browser(lower_case)
    browser.address("/")
    for move, target, changes in moves:
        getattr(browser, move)(target, {"Authorization": TOKEN * has_token} | changes)
    with tempfile.TemporaryDirectory() as folder:
        result = imported(Path(folder), browser.entries)
        # Another User-Agent or token may begin another session, which is played after this one.
        assert sorted(on_the_wire(result, **inputs_of(result))) == sorted(browser.requests)


def visit(moves):
    browser = Browser()
    browser.address("/")
    for move, target, changes in moves:
        getattr(browser, move)(target, changes)
    return browser


def updated(folder, browser):
    (capture := folder / "capture").write_text(har(*browser.entries))
    return import_captures([capture], folder / "w.yaml", ImportOptions(update=True))


@settings(max_examples=10, deadline=None, derandomize=True, phases=[Phase.generate])
@given(st.lists(_MOVES, min_size=4, max_size=8), st.integers(0, 3))
def test_an_updated_visit_is_sent_as_it_was_captured_and_then_stays(moves, new):
    with tempfile.TemporaryDirectory() as name:
        updated(folder := Path(name), visit(moves[:new] + moves[new + 1 :]))
        result = updated(folder, browser := visit(moves))
        text = result.workload.path.read_text()
        assert updated(folder, browser).workload.path.read_text() == text
        if not result.merged.gone:
            assert sorted(on_the_wire(result, **inputs_of(result))) == sorted(browser.requests)


@pytest.mark.parametrize(
    "new",
    [
        ("read", "/api/news", {"Accept-Language": None}),  # Every other step has it.
        ("read", "/api/news", {"Accept": "application/json"}),  # Now most scripts do.
        ("read", "/api/news", {"Authorization": TOKEN}),  # Now it would pay to write it once.
    ],
)
def test_one_more_request_moves_no_other_steps_headers(new, tmp_path):
    moves = [
        ("click", "/cart", {}),
        ("click", "/help", {}),
        ("read", "/api/cart", {"Authorization": TOKEN}),
        ("read", "/api/orders", {"Authorization": TOKEN, "Accept": "application/json"}),
    ]
    before = updated(tmp_path, visit(moves)).workload.path.read_text().splitlines()
    result = updated(tmp_path, browser := visit([*moves, new]))
    after = iter(result.workload.path.read_text().splitlines())
    assert all(line in after for line in before if "kept: " not in line)
    assert on_the_wire(result, **inputs_of(result)) == browser.requests


def test_the_referer_is_the_address_that_replay_really_opened(tmp_path):
    browser = Browser()
    browser.address("/", answer='<a href="/orders/81427?key=Zx81kQ0pLm3Vb7Tn">Order</a>')
    browser.click("/orders/81427?key=Zx81kQ0pLm3Vb7Tn")
    browser.read("/api/cart")
    page = b'<a href="/orders/5?key=a+b%26c">Order</a>'
    html = reply(200, "Content-Type: text/html", body=page)
    _, (opened, _), (_, headers) = on_the_wire(imported(tmp_path, browser.entries), lambda _: html)
    assert opened == "GET /orders/5?key=a+b%26c"
    assert dict(headers)["Referer"] == f"{SITE}/orders/5?key=a+b%26c"


def test_a_token_is_written_where_it_begins(tmp_path):
    bearer = ("Authorization", TOKEN)
    capture = [
        call("POST /api/tokens", answer={"access_token": TOKEN.split()[1]}),
        *(
            call(f"GET /api/{word}", bearer, at=1 + n)
            for n, word in enumerate(["cart", "orders"] * 2)
        ),
        call("GET /api/status", at=9),
    ]
    result = imported(tmp_path, capture)
    assert result.workload.path.read_text().count("Bearer") == 1
    fresh = reply(200, "Content-Type: application/json", body={"access_token": "new"})
    tokens = [
        dict(headers).get("Authorization") for _, headers in on_the_wire(result, lambda _: fresh)
    ]
    assert tokens == [None, *["Bearer new"] * 4, None]


def test_a_step_that_sends_the_token_later_does_not_undo_that(tmp_path):
    bearer, note = ("Authorization", TOKEN), ("X-Mode", "fast")
    headers = [[bearer]] * 4 + [[note, bearer]] + [[bearer]] * 4
    requests = [("GET /api/cart", each) for each in headers]
    result = imported(tmp_path, [call(line, *own, at=n) for n, (line, own) in enumerate(requests)])
    assert result.workload.path.read_text().count("Bearer") == 3
    assert on_the_wire(result, **inputs_of(result)) == requests


def test_a_timeline_declares_shared_slots_once(tmp_path):
    requests = [
        (f"GET /api/{word}", [("User-Agent", f"Mozilla/{n % 3}.0"), *language * (word != "status")])
        for n in range(30)
        for language in [[("Accept-Language", ("en-US", "de-DE")[n % 2])]]
        for word in ("cart", "orders", "status")
    ]
    capture = [
        call(line, *headers, ("X-Forwarded-For", f"203.0.113.{n // 3}"), at=n)
        for n, (line, headers) in enumerate(requests)
    ]
    result = imported(tmp_path, capture)
    assert document(result)["chains"][0]["row"].keys() >= {"user_agent", "accept_language"}
    assert not any("row" in step for step in steps(result))
    assert [(line, headers[:-1]) for line, headers in on_the_wire(result)] == requests


@pytest.mark.parametrize(
    ("version", "service", "step", "message"),
    [
        (1, ", browser: {}", "", '"browser" needs version 2'),
        (1, "", ", headers_from_here: {A: b}", '"headers_from_here" needs version 2'),
        (2, "", ", by: script", "its service has no browser"),
        (2, ", browser: {}", ", from: basket", "a page's path or URL"),
        (2, "", ", headers_from_here: {A: <<got.a.b>>}", "cannot use its own captures"),
    ],
)
def test_mistakes(version, service, step, message):
    text = f"""
        replaykit: {version}
        name: w
        services: {{app: {{protocol: http{service}}}}}
        chains: [{{chain: c, steps: [{{step: a, http: GET /, expect: {{status: 200}}{step}}}]}}]
    """
    with pytest.raises(InputError) as raised:
        parse_workload(text, Path("w.yaml"))
    assert message in str(raised.value)


def test_a_small_file_cannot_spell_out_a_huge_one():
    step = "{step: s%d, http: GET /, expect: {status: 200}}"
    text = f"""
        replaykit: 2
        name: w
        services: {{app: {{protocol: http, browser: {{page: {{A: {"a" * (1 << 20)}}}}}}}}}
        chains: [{{chain: c, steps: [{", ".join(step % n for n in range(9))}]}}]
    """
    with pytest.raises(InputError, match="over 8 MiB"):
        parse_workload(text, Path("w.yaml"))
