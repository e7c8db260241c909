"""Each place in a reply that a value can come from."""

import base64
import gzip
import json
import secrets
from urllib.parse import quote

import pytest

from tests.support.importing import steps
from tests.support.journeys import jwt, record


def html(body):
    return {"answer": f"<html><body>{body}</body></html>"}


def b64(data):
    return base64.b64encode(data).decode()


PLACES = {
    "json": lambda t: {"answer": {"session": {"ticket": t}}},
    "json in a string": lambda t: {"answer": {"payload": json.dumps({"ticket": t})}},
    "header": lambda t: {"sets": [("X-Ticket", t)]},
    "cookie": lambda t: {"sets": [("Set-Cookie", f"ticket={t}; Path=/")]},
    "query": lambda t: {"status": 302, "sets": [("Location", f"/next?step=2&ticket={t}")]},
    "fragment": lambda t: {"status": 302, "sets": [("Location", f"/next#ticket={t}&type=x")]},
    "link header": lambda t: {"sets": [("Link", f'</next?cursor={t}>; rel="next"')]},
    "jwt claim": lambda t: {"answer": {"token": jwt(ticket=t)}},
    "input": lambda t: html(f'<input type=hidden value="{t}" name=ticket>'),
    "input with only an id": lambda t: html(f'<input value="x"><input id=ticket value="{t}">'),
    "meta": lambda t: html(f'<meta name="csrf-token" content="{t}">'),
    "data attribute": lambda t: html(f'<div data-ticket="{t}"></div>'),
    "json attribute": lambda t: html(f"""<div data-page='{{"props":{{"ticket":"{t}"}}}}'></div>"""),
    "script": lambda t: html(f"<script>var ticket = '{t}';</script>"),
    "script with others": lambda t: html(
        "<script>" + "set({name: 'theme', value: 'dark'});" * (1 if t[-1] == "a" else 3)
        + f"set({{name: 'nonce', value: '{t}'}})</script>"
    ),
    "json script": lambda t: html(f'<script type="application/json">{{"ticket":"{t}"}}</script>'),
    "element text": lambda t: html(f"<p>Your ticket: <code>{t}</code></p>"),
    "xml": lambda t: {"answer": f'<?xml version="1.0"?><r xmlns="urn:x"><Ticket>{t}</Ticket></r>'},
    "whole body": lambda t: {"answer": t},
    "form-encoded body": lambda t: {"answer": f"ticket={t}&expires=60"},
    "base64": lambda t: {"answer": {"state": b64(f"Ticket:{t}".encode())}},
    "gzip": lambda t: {"answer": {"state": b64(gzip.compress(json.dumps({"ticket": t}).encode()))}},
    "xml in base64": lambda t: {"answer": {"state": b64(f"<r><ticket>{t}</ticket></r>".encode())}},
    "url in a url": lambda t: html(f'<a href="/login?next=%2Fgo%3Fticket%3D{t}">in</a>'),
    "json lines": lambda t: {"answer": f'{{"event": "open"}}\n{{"ticket": "{t}"}}\n'},
}  # fmt: skip


@pytest.mark.parametrize("place", PLACES)
def test_a_value_is_followed_from(place, replays):
    def journey(app):
        ticket = secrets.token_hex(12) + app.pick("a", "b")
        app("GET /start", **PLACES[place](ticket))
        app(f"GET /tickets/{ticket}/status")

    replays(journey)


def test_an_encoded_cookie_is_echoed_decoded_from_its_latest_issue(replays):
    def journey(app):
        first, second = (base64.b64encode(secrets.token_bytes(31)).decode() for _ in range(2))
        first, second = first.replace("+", "a"), second.replace("+", "a")
        app("GET /", sets=[("Set-Cookie", f"XSRF-TOKEN={quote(first, '')}")])
        rotated = [("Set-Cookie", f"XSRF-TOKEN={quote(second, '')}")]
        app("POST /cart", ("X-XSRF-TOKEN", first), sets=rotated)
        app("POST /checkout", ("X-XSRF-TOKEN", second))

    replays(journey)


def test_each_form_gives_its_own_token(replays):
    def journey(app):
        token = secrets.token_hex(16)

        def form(token, control):
            return f'<form><input name="_csrf" value="{token}"><input name="{control}"></form>'

        others = [form(secrets.token_hex(16), "delete") for _ in range(app.pick(1, 3))]
        app("GET /posts", **html("".join([*others, form(token, "status"), others[0]])))
        app("POST /posts", form={"_csrf": token, "status": "draft"})

    replays(journey)


@pytest.mark.parametrize("recorded", ["5e0c4719" * 4, "a7f3c9e1" * 4], ids=["digits", "name-like"])
def test_a_token_may_be_the_name_of_a_field(replays, recorded):
    def journey(app):
        token = app.pick(recorded, secrets.token_hex(16))
        others = '<input name="task" value="save">' * app.pick(1, 2)
        app("GET /edit", **html(f'{others}<input name="{token}" value="1"><input name="mode">'))
        app("POST /edit", form={"task": "save", token: "1"})

    replays(journey)


@pytest.mark.parametrize("scheme", ["Bearer {}", "Session {}", 'Token token="{}"', "{}"])
def test_an_issued_token_is_followed_under_any_scheme(scheme, replays):
    def journey(app):
        token = secrets.token_hex(16)
        app("POST /guest", answer={"key": token})
        app("GET /cart", ("Authorization", scheme.format(token)))

    replays(journey)


def test_a_value_is_followed_into_longer_texts_and_encodings(replays):
    def journey(app):
        key = app.pick("ord_8f3k2m9x", "ord_1q7z5w4y")
        app("POST /orders", data={}, status=201, answer={"id": key})
        wrapped = base64.b64encode(f'{{"order":"{key}"}}'.encode()).decode().replace("+", " ")
        app(f"GET /search?filter=order:{key}&cursor={quote(wrapped)}")
        app(f"GET /invoices/invoice-{key}.pdf")

    replays(journey)


def test_origins_follow_the_target(replays):
    def journey(app):
        headers = ("Origin", app.origin), ("Referer", f"{app.origin}/cart")
        app("POST /checkout", *headers, form={"return_to": f"{app.origin}/done"})

    replays(journey)


def test_versions_and_entity_tags_come_from_the_latest_reply(replays):
    def journey(app):
        first = app.pick(1, 40)
        app("GET /settings", answer={"version": first}, sets=[("ETag", f'W/"{first}"')])
        for version in (first, first + 1):
            app(
                "PUT /settings",
                ("If-Match", f'W/"{version}"'),
                data={"version": version},
                answer={"version": version + 1},
                sets=[("ETag", f'W/"{version + 1}"')],
            )

    replays(journey)


def test_a_numbered_name_in_a_redirect_is_followed(replays):
    def journey(app):
        path = f"/tracker/issue{app.pick(1, 212)}"
        app("POST /tracker/issue", form={"action": "new"}, status=302, sets=[("Location", path)])
        app(f"GET {path}")
        app(f"POST {path}", form={"action": "close"}, status=302, sets=[("Location", path)])

    replays(journey)


def test_a_time_that_guards_an_edit_comes_from_the_latest_reply(replays):
    def journey(app):
        made, changed = (
            "2025-03-01T11:00:00Z",
            app.pick("2025-03-01T11:00:00Z", "2025-03-02T09:10:11Z"),
        )
        app("POST /draft", answer={"updated_at": made})
        app("POST /draft/submit", answer={"updated_at": changed})
        app("PUT /draft", data={"updated_at": changed})

    replays(journey)


def test_the_next_page_is_the_one_that_the_reply_names(replays):
    def journey(app):
        cursor = base64.urlsafe_b64encode(f"o={secrets.token_hex(8)}".encode()).decode()
        app("GET /events", answer={"next": f"{app.origin}/events?cursor={cursor}"})
        app(f"GET /events?cursor={cursor}", answer={"next": ""})

    replays(journey)


def test_words_that_the_server_chose_for_a_name_are_followed(replays):
    def journey(app):
        path = f"/rooms/{app.pick('brave-otter', 'quiet-river')}"
        app("POST /rooms", data={}, status=303, sets=[("Location", path)])
        app(f"GET {path}")

    replays(journey)


def test_a_session_id_after_a_semicolon_follows_the_page(replays):
    def journey(app):
        session = secrets.token_hex(16).upper() + ".node1"
        app("GET /shop", answer=f'<html><a href="/shop/cart.do;jsessionid={session}">x</a>')
        app(f"GET /shop/cart.do;jsessionid={session}")

    replays(journey)


def test_a_small_id_after_a_semicolon_is_linked(replays):
    def journey(app):
        order = app.pick(7, 52)
        app("POST /orders", status=201, answer={"id": order})
        app(f"GET /report;order_id={order};page=7")

    replays(journey)


def test_a_value_keeps_its_link_when_the_client_adds_to_it(replays):
    def journey(app):
        home = f"store:/{app.pick(1, 34)}/{secrets.token_hex(16)}/files"
        app("POST /runs", answer={"home": home})
        app("POST /versions", data={"source": f"{home}/model"})

    replays(journey)


def test_a_short_login_name_inside_a_segment_is_the_accounts(replays):
    def journey(app):
        user, password = app.pick(("kvz", "Otter-4471-x"), ("tester", "Badger-9913-y"))
        app("POST /login", data={"username": user, "password": password})
        app(f"GET /~{user}/files")

    replays(journey, username="tester", password="Badger-9913-y")


def test_a_number_that_may_be_an_id_and_stays_gets_a_note(tmp_path):
    result = record(tmp_path, lambda app: app("POST /tasks", data={"team_id": 4, "quantity": 4}))
    (note,) = steps(result)[0]["notes"]
    assert note.startswith("the JSON field team_id may be an id")
    assert result.account.caveats["id_left_fixed"] == 1
