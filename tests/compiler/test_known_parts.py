"""Parts that import does not open again must give what they would give if it did."""

import gzip
import json
import random
import uuid

import pytest

from replaykit import ImportOptions, Selection, import_captures
from replaykit.compiler.apply.known_parts import KnownParts
from replaykit.compiler.apply.routines.sessions import RoutineSessions
from replaykit.compiler.apply.stage import ApplyStage
from replaykit.compiler.http.expect import OutcomeCache, outcome_of
from replaykit.compiler.part_cache import Token
from tests.support.captures import har
from tests.support.importing import call


def visit(rng, user):
    """One person's requests. Now and then a token has another source than most sessions gave it."""
    token, cart = (f"{rng.getrandbits(128):032x}" for _ in range(2))
    key, at = str(uuid.UUID(int=rng.getrandbits(128), version=4)), user * 2.0
    who, is_odd = ("X-Forwarded-For", f"203.0.113.{user}"), user > 60 and rng.random() < 0.4
    signed = [who, ("Authorization", f"Bearer {token}"), ("X-Channel", "web")]
    oddity = rng.choice(["moved", "echoed", "given", "old", "refused"]) if is_odd else ""
    started = {"renewal" if oddity == "moved" else "token": token}
    started |= {"retry_key": key} if oddity == "given" else {}
    made = {"cart": {"id": cart}, "status": "failed" if oddity == "refused" else "ok"}
    made |= {"token": token} if oddity == "echoed" else {}
    read = f"{rng.getrandbits(128):032x}" if oddity == "old" else cart
    once = ("Idempotency-Key", key)
    return [
        call("POST /start", who, at=at, body='{"app":"web"}', answer=started),
        call("POST /carts", *signed, once, at=at + 0.1, body='{"quantity":1}', answer=made),
        call(f"GET /carts/{read}?view=full", *signed, at=at + 0.2, answer={"items": 1}),
        call(f"GET /totals?cart={cart}&page=1", *signed, once, at=at + 0.3, answer={"total": 5}),
    ]


def spy(monkeypatch, owner, name):
    """The list of a method's results from now on."""
    results, method = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *args: results.append(method(*args)) or results[-1])
    return results


@pytest.mark.parametrize("keep_all", [False, True])
def test_known_parts_give_what_opened_ones_do(tmp_path, monkeypatch, keep_all):
    rng, capture = random.Random(5), tmp_path / "crowd.har"
    capture.write_text(har(*(entry for user in range(170) for entry in visit(rng, user))))

    def written(name):
        (folder := tmp_path / name).mkdir()
        options = ImportOptions(key=b"a key for this test", selection=Selection(keep_all=keep_all))
        import_captures([capture], folder / "w.yaml", options)
        rows = gzip.decompress((folder / "w.timeline.jsonl.gz").read_bytes()).splitlines()
        review = json.loads((folder / "w.review.json").read_text())
        return (folder / "w.yaml").read_text(), rows, review["kept"]

    added = spy(monkeypatch, RoutineSessions, "add")
    caught_up = spy(monkeypatch, ApplyStage, "catch_up")
    quickly = written("quickly")
    assert sum(added) > 100 and len(caught_up) > 20
    monkeypatch.setattr(RoutineSessions, "add", lambda *_: False)
    monkeypatch.setattr(KnownParts, "_rewritten", lambda self, p, c: c.items(p, self._rewriter))
    monkeypatch.setattr(Token, "of", lambda *_: None)
    monkeypatch.setattr(OutcomeCache, "of", lambda _, exchange: outcome_of(exchange))
    assert quickly == written("opened")
