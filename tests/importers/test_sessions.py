"""Which requests are one session, and which sessions are one person."""

import secrets

from replaykit.importers.sessions.grouping import IDLE_MINUTES, SessionGrouper
from tests.support.captures import combined, har, read
from tests.support.importing import call

FORM = ("Content-Type", "application/x-www-form-urlencoded")


def grouped(capture, key=None):
    """The session of each request, and the person of each session."""
    exchanges, _ = read(capture if isinstance(capture, str) else har(*capture))
    sessions = SessionGrouper(key)
    numbers = [sessions.assign(exchange, row) for row, exchange in enumerate(exchanges, 1)]
    return numbers, list(sessions.people())


def bearer(token):
    return "Authorization", f"Bearer {token}"


def login(user, at, **reply):
    return call("POST /login", FORM, body=f"username={user}&password=x", at=at, **reply)


def test_users_at_one_address_are_told_apart_by_their_tokens():
    ann, bob = secrets.token_hex(16), secrets.token_hex(16)
    capture = [
        login("ann", 0, answer={"token": ann}),
        login("bob", 1, answer={"token": bob}),
        call("GET /cart", bearer(ann), at=2),
        call("GET /cart", bearer(bob), at=3),
    ]
    assert grouped(capture) == ([0, 1, 0, 1], [0, 1])


def test_a_journey_repeated_with_an_empty_jar_is_a_new_session_of_the_same_person():
    capture = []
    for at in (0, 10):
        cookie = f"sessionid={secrets.token_hex(16)}"
        capture += [
            login("ann", at, sets=[("Set-Cookie", cookie)]),
            call("GET /cart", ("Cookie", cookie), at=at + 1),
        ]
    assert grouped(capture) == ([0, 0, 1, 1], [0, 0])


def test_a_session_outlives_its_tokens():
    first, second, third = (secrets.token_hex(16) for _ in range(3))
    others = [secrets.token_hex(16) for _ in range(30)]
    capture = [
        login("ann", 0, answer={"token": first}),
        call("POST /refresh", bearer(first), at=1, answer={"keys": others, "token": second}),
        call("GET /app", bearer(second), at=2, answer=f"<script>token = '{third}'</script>"),
        call("GET /cart", bearer(third), at=3),
    ]
    assert grouped(capture)[0] == [0, 0, 0, 0]


def test_signed_requests_go_by_their_signer():
    def signed(user, at):
        value = f'Digest username="{user}", nonce="n", response="{secrets.token_hex(16)}"'
        return call("GET /cart", ("Authorization", value), at=at)

    assert grouped([signed("ann", 0), signed("bob", 1), signed("ann", 2)])[0] == [0, 1, 0]


def test_a_long_pause_ends_a_session():
    capture = [call("GET /", at=at) for at in (0, 60, 61 + IDLE_MINUTES * 60)]
    assert grouped(capture) == ([0, 0, 1], [0, 0])


def test_a_named_header_overrides_the_evidence():
    capture = [call("GET /", ("X-Visit", visit), at=at) for at, visit in enumerate("aba")]
    assert grouped(capture)[0] == [0, 0, 0]
    assert grouped(capture, "X-Visit")[0] == [0, 1, 0]


def test_a_log_goes_by_address_and_browser_and_counts_an_address_once():
    log = combined() + combined(agent="wget/1") + combined(client="203.0.113.8") + combined()
    assert grouped(log) == ([0, 1, 2, 0], [0, 0, 1])


def test_a_client_with_no_jar_stays_one_session_though_every_reply_sets_a_cookie():
    token = secrets.token_hex(16)

    def cookie():
        return [("Set-Cookie", f"sid={secrets.token_hex(16)}")]

    capture = [
        login("ann", 0, answer={"token": token}, sets=cookie()),
        call("GET /cart", bearer(token), at=1, sets=cookie()),
        call("GET /products", at=2, sets=cookie()),
    ]
    assert grouped(capture)[0] == [0, 0, 0]
