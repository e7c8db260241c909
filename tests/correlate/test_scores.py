"""Which candidate the table of features chooses, and what it keeps to explain that."""

import json

import pytest

from replaykit.correlate.entities import entity_of, is_id_name, route_entity
from replaykit.correlate.links.features import EVIDENCE, PREFERENCE, ValueClass
from replaykit.correlate.links.linker import Linker
from replaykit.correlate.links.request_values import RequestValue, Strictness
from replaykit.correlate.links.scores import LINK
from replaykit.correlate.memory import Memory
from replaykit.correlate.replies import StoredReply
from replaykit.detect.names import Role
from replaykit.detect.quoting import Unheard
from replaykit.fields.reply import Reply

TOKEN = "k3J9x0PqL7mZ2vB8"


class Session:
    """Replies as (request line, status, JSON), and the store that a linker reads them from."""

    def __init__(self, *replies):
        self.replies = replies

    def get(self, received):
        _, status, answer = self.replies[received.line - 1]
        return Reply(status, [], json.dumps(answer).encode(), {})

    def follow(self, name, value, agreement=None, role=Role.NONE):
        """`agreement` maps a request line to what other sessions say of its reply."""
        memory, text = Memory(0, set(), [], gate=Unheard()), str(value)
        for line, (request, status, _) in enumerate(self.replies, 1):
            method, path = request.split()
            route = route_entity(path.split("/"))
            received = StoredReply(line, method != "GET", status, route, frozenset(), request)
            memory.index.add(received, {text.encode()})
        need = Strictness.SMALL_ID if text.isdigit() else Strictness.DISTINCTIVE
        use = RequestValue(
            text, name, entity_of(name, "", frozenset()), role, need, is_id_name(name)
        )
        return Linker(self).follow(
            use, name, 99, memory, lambda received, _: (agreement or {}).get(received.shape, 0.0)
        )


@pytest.mark.parametrize(
    ("collection", "field"),
    [
        ("companies", "company_id"),
        ("companies", "org_id"),
        ("organizations", "tenant_id"),
        ("firmen", "firma_id"),
        ("lanterns", "zork_id"),
    ],
)
def test_a_new_things_id_is_linked_whatever_the_request_calls_it(collection, field, replays):
    def journey(app):
        key = app.pick(7, 431)
        app(f"POST /api/{collection}", data={}, status=201, answer={"id": key})
        app("POST /api/invoices", data={field: key, "rating": 7})

    replays(journey)
    assert Session((f"POST /{collection}", 201, {"id": 7})).follow(field, 7).doubt == ""


@pytest.mark.parametrize(
    ("reply", "name", "value", "doubt"),
    [
        (("POST /notes", 201, {"id": 1}), "site_id", 1, None),
        (("POST /notes", 201, {"id": 7}), "stars", 7, None),
        (("GET /notes", 200, {"id": 420}), "site_id", 420, None),
        (("POST /notes", 200, {"id": 7}), "site_id", 7, "the names differ"),
        (("POST /notes", 201, {"id": 1}), "parent_id", 1, "the names differ"),
        (("GET /me", 200, {"user": {"id": 1}}), "assignee_id", 1, "the names differ"),
        (("POST /notes", 200, {"id": 1}), "note_id", 1, ""),
    ],
)
def test_weak_evidence_gives_a_guess_or_no_link(reply, name, value, doubt):
    choice = Session(reply).follow(name, value)
    assert (choice and choice.doubt) == doubt


def test_a_list_of_the_named_kind_beats_a_new_thing_of_another():
    products = [{"id": 4}, {"id": 7}, {"id": 9}]
    session = Session(("GET /products", 200, products), ("POST /reviews", 201, {"id": 7}))
    assert session.follow("product_id", 7).link.line == 1


def test_a_choice_keeps_its_features_and_its_runners_up():
    session = Session(("POST /projects", 201, {"id": 7}), ("POST /tasks", 201, {"id": 7}))
    choice = session.follow("parent_id", 7)
    assert (choice.link.line, choice.doubt) == (2, "things of several kinds have the same number")
    assert {"both_ids", "from_a_write", "created", "latest"} <= set(choice.score.features)
    (other,) = choice.runners_up
    assert (other.source.shape, other.source.extractor.json) == ("POST /projects", "$.id")
    assert other.score.evidence >= LINK and other.score.rank < choice.score.rank


def test_other_sessions_settle_a_tie_make_a_link_and_rule_one_out():
    session = Session(("POST /projects", 201, {"id": 1}), ("POST /tasks", 201, {"id": 1}))
    assert session.follow("board_id", 1) is None
    choice = session.follow("board_id", 1, {"POST /projects": 0.9})
    assert (choice.link.line, choice.doubt) == (1, "")
    assert session.follow("task_id", 1, {"POST /tasks": None}) is None


@pytest.mark.parametrize("answer", [{"csrf": TOKEN}, {"forms": [{"other": TOKEN}]}])
def test_a_token_comes_from_its_latest_issue_whatever_other_sessions_did(answer):
    session = Session(("GET /first", 200, answer), ("GET /second", 200, answer))
    assert session.follow("csrf", TOKEN, {"GET /first": 1.0}, Role.CSRF).link.line == 2


def test_every_feature_has_a_weight_for_each_class_of_value():
    assert {len(row) for row in (*EVIDENCE.values(), *PREFERENCE.values())} == {len(ValueClass)}
