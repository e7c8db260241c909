"""Parts that import does not open again must give what they would give if it did."""

import gzip
import json
import random
import uuid

import pytest

from replaykit import ImportOptions, Selection, import_captures
from replaykit.compiler.apply.journaling_rewriter import JournalingRewriter
from replaykit.compiler.apply.rewriter import Rewriter
from replaykit.compiler.http.expect import OutcomeCache, outcome_of
from replaykit.compiler.part_cache import TokenCache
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

    settled, ask = [], Rewriter.settled_source
    monkeypatch.setattr(
        Rewriter, "settled_source", lambda *args: settled.append(ask(*args)) or settled[-1]
    )
    quickly = written("quickly")
    assert sum(map(bool, settled)) > 100 and None in settled
    monkeypatch.setattr(JournalingRewriter, "follows_each_value", True)
    monkeypatch.setattr(TokenCache, "get", lambda *_: None)
    monkeypatch.setattr(OutcomeCache, "of", lambda _, exchange: outcome_of(exchange))
    assert quickly == written("opened")
