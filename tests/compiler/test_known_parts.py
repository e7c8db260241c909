"""Parts that import does not open again must give what they would give if it did."""

import base64
import gzip
import json
import random
import uuid

import pytest

from replaykit import ImportOptions, Selection, import_captures
from replaykit.compiler.apply.known_parts import KnownParts
from replaykit.compiler.apply.routines import sessions
from replaykit.compiler.apply.routines.sessions import RoutineSessions
from replaykit.compiler.apply.stage import ApplyStage
from replaykit.compiler.http.expect import OutcomeCache, outcome_of
from replaykit.compiler.part_cache import Token
from tests.support.captures import har
from tests.support.importing import call

ODDITIES = (
    "moved", "echoed", "given", "given in base64", "old", "refused", "jarless", "unbalanced",
    "reset", "redirected", "expired", "tenant given", "tenant changed", "asked", "key reused",
    "logged in", "came signed", "roaming",
)  # fmt: skip


def visit(rng, user, oddity):
    """One client's requests. An oddity makes them differ in some way from most sessions'."""
    token, cart, sid, other, tenant = (f"{rng.getrandbits(128):032x}" for _ in range(5))
    key, at = str(uuid.UUID(int=rng.getrandbits(128), version=4)), user * 2.0
    who = [("X-Forwarded-For", f"203.0.{user >> 8}.{user & 255}"), ("X-Tenant", tenant)]
    bearer, once = ("Authorization", f"Bearer {token}"), ("Idempotency-Key", key)
    signed = [*who, bearer, ("X-Channel", "web"), ("Cookie", f"sid={sid}; balancer=b{user:x}7")]
    jar, balancer = ("Set-Cookie", f"sid={sid}; Path=/"), ("Set-Cookie", f"balancer=b{user:x}7")
    start = {"body": '{"app":"web"}', "answer": {"token": token}, "sets": [jar, balancer]}
    make = {"body": '{"quantity":1}', "answer": {"cart": {"id": cart}}, "sets": [balancer]}
    wrapped = base64.b64encode(json.dumps({"key": key}).encode()).decode()
    start |= {
        "moved": {"answer": {"renewal": token}},
        "given": {"answer": {"token": token, "retry_key": key}},
        "given in base64": {"answer": {"token": token, "state": wrapped}},
        "tenant given": {"answer": {"token": token, "tenant": tenant}},
        "jarless": {"sets": [balancer]},
        "unbalanced": {"sets": [jar]},
        "logged in": {"body": json.dumps({"username": f"user{user}", "password": other[:9]})},
    }.get(oddity, {})
    make |= {
        "echoed": {"answer": {"cart": {"id": cart}, "token": token}},
        "refused": {"answer": {"cart": {"id": cart}, "status": "failed"}},
        "redirected": {"status": 303, "sets": [("Location", f"/carts/{cart}?view=full")]},
        "reset": {"sets": [jar]},
        "expired": {"status": 401},
    }.get(oddity, {})
    changed = {
        "tenant changed": [who[0], ("X-Tenant", cart), *signed[2:]],
        "roaming": [("X-Forwarded-For", "198.51.100.7"), *signed[1:]],
    }.get(oddity, signed)
    read = {"old": other, "key reused": key}.get(oddity, cart)
    totals = f"GET /totals?cart={cart}&page={other if oddity == 'asked' else 1}"
    return [
        call("POST /start", *who, *[bearer] * (oddity == "came signed"), at=at, **start),
        call("POST /carts", *signed, once, at=at + 0.1, **make),
        call(f"GET /carts/{read}?view=full", *changed, at=at + 0.2, answer={"items": 1}),
        call(totals, *signed, once, at=at + 0.3, answer={"total": 5}),
    ]


def crowd():
    """Usual sessions first, so that they settle the rules. Then each oddity comes several times."""
    rng = random.Random(5)
    oddities = [""] * 60 + [each for odd in ODDITIES for each in (odd, odd, "", odd, "", "")] * 2
    return har(*(e for user, oddity in enumerate(oddities) for e in visit(rng, user, oddity)))


def spy(monkeypatch, owner, name):
    """The list of a method's results from now on."""
    results, method = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *args: results.append(method(*args)) or results[-1])
    return results


@pytest.mark.parametrize("keep_all", [False, True])
def test_known_parts_give_what_opened_ones_do(tmp_path, monkeypatch, keep_all):
    (capture := tmp_path / "crowd.har").write_text(crowd())

    def written(name):
        (folder := tmp_path / name).mkdir()
        options = ImportOptions(key=b"a key for this test", selection=Selection(keep_all=keep_all))
        import_captures([capture], folder / "w.yaml", options)
        rows = gzip.decompress((folder / "w.timeline.jsonl.gz").read_bytes()).splitlines()
        review = json.loads((folder / "w.review.json").read_text())
        return (
            (folder / "w.yaml").read_text(),
            rows,
            review,
            (folder / "w.capture.json").read_text(),
        )

    added = spy(monkeypatch, RoutineSessions, "add")
    caught_up = spy(monkeypatch, ApplyStage, "catch_up")
    quickly = written("quickly")
    assert sum(added) > 300 and len(caught_up) > 50
    monkeypatch.setattr(sessions, "_MAX_HELD_REQUESTS", 2)
    assert quickly == written("holding little")
    monkeypatch.setattr(RoutineSessions, "add", lambda *_: False)
    monkeypatch.setattr(KnownParts, "_rewritten", lambda self, p, c: c.items(p, self._rewriter))
    monkeypatch.setattr(Token, "of", lambda *_: None)
    monkeypatch.setattr(OutcomeCache, "of", lambda _, exchange: outcome_of(exchange))
    assert quickly == written("opened")
