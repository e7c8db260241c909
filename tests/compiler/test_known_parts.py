"""Parts that import does not open again must give what they would give if it did."""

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
    "moved", "echoed", "given", "old", "refused", "jarless", "reset", "redirected", "expired",
    "tenant given", "tenant changed", "asked", "key reused", "logged in", "roaming",
)  # fmt: skip


def visit(rng, user):
    """One client's requests. Now and then it differs in some way from what most sessions do."""
    token, cart, sid, other = (f"{rng.getrandbits(128):032x}" for _ in range(4))
    key, at = str(uuid.UUID(int=rng.getrandbits(128), version=4)), user * 2.0
    oddity = rng.choice(ODDITIES) if user > 60 and rng.random() < 0.5 else ""
    tenant = f"t{rng.getrandbits(40):010x}"
    who = [("X-Forwarded-For", f"203.0.{user >> 8}.{user & 255}"), ("X-Tenant", tenant)]
    signed = [*who, ("Authorization", f"Bearer {token}"), ("X-Channel", "web")]
    signed += [("Cookie", f"sid={sid}")]
    started = {"renewal" if oddity == "moved" else "token": token}
    started |= {"given": {"retry_key": key}, "tenant given": {"tenant": tenant}}.get(oddity, {})
    made = {"cart": {"id": cart}, "status": "failed" if oddity == "refused" else "ok"}
    made |= {"token": token} if oddity == "echoed" else {}
    read = {"old": other, "key reused": key}.get(oddity, cart)
    once, jar = ("Idempotency-Key", key), [("Set-Cookie", f"sid={sid}; Path=/")]
    opening = '{"app":"web"}'
    if oddity == "logged in":
        opening = json.dumps({"username": f"user{user}", "password": f"pw-{other[:9]}"})
    replied = {
        "redirected": {"status": 303, "sets": [("Location", f"/carts/{cart}?view=full")]},
        "reset": {"sets": jar},
        "expired": {"status": 401},
    }.get(oddity, {})
    changed = {
        "tenant changed": [who[0], ("X-Tenant", cart), *signed[2:]],
        "roaming": [("X-Forwarded-For", "198.51.100.7"), *signed[1:]],
    }.get(oddity, signed)
    page = other if oddity == "asked" else 1
    return [
        call(
            "POST /start",
            *who,
            at=at,
            body=opening,
            answer=started,
            sets=jar * (oddity != "jarless"),
        ),
        call(
            "POST /carts", *signed, once, at=at + 0.1, body='{"quantity":1}', answer=made, **replied
        ),
        call(f"GET /carts/{read}?view=full", *changed, at=at + 0.2, answer={"items": 1}),
        call(
            f"GET /totals?cart={cart}&page={page}", *signed, once, at=at + 0.3, answer={"total": 5}
        ),
    ]


def spy(monkeypatch, owner, name):
    """The list of a method's results from now on."""
    results, method = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *args: results.append(method(*args)) or results[-1])
    return results


@pytest.mark.parametrize("keep_all", [False, True])
def test_known_parts_give_what_opened_ones_do(tmp_path, monkeypatch, keep_all):
    rng, capture = random.Random(5), tmp_path / "crowd.har"
    capture.write_text(har(*(entry for user in range(300) for entry in visit(rng, user))))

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
