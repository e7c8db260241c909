"""What holds for any payload, from the capture to the wire."""

import base64
import json
import tempfile
from pathlib import Path
from urllib.parse import parse_qsl, urlencode

from hypothesis import example, given, settings
from hypothesis import strategies as st

from replaykit.sanitize.lint.audit import audit_workload
from replaykit.workload.load import load_workload
from tests.support.captures import har
from tests.support.importing import call
from tests.support.private import FORM, JSON, on_the_wire, post, visitor
from tests.support.programs import replaykit

FEW = settings(max_examples=25)
KEYS = st.sampled_from("a note surname email phone owner ref items data password diagnosis".split())
TEXTS = st.one_of(
    st.text(st.characters(codec="utf-8", exclude_categories=["Cc"]), max_size=30),
    st.from_regex(r"[a-z]{3,9}\.[a-z]{3,9}@[a-z]{4,8}\.com", fullmatch=True),
    st.from_regex(r"[A-Z][a-z]{5,9}( [A-Z][a-z]{5,9})?", fullmatch=True),
    st.uuids().map(str),
)
LEAVES = TEXTS | st.integers(0, 10**12) | st.booleans() | st.none()
TREES = st.dictionaries(
    KEYS,
    st.recursive(
        LEAVES,
        lambda v: st.lists(v, max_size=4) | st.dictionaries(KEYS, v, max_size=4),
        max_leaves=12,
    ),
    min_size=1,
)


def replay(capture):
    with tempfile.TemporaryDirectory() as name:
        seen = on_the_wire(Path(name), capture)
        assert list(audit_workload(load_workload(Path(name, "w.yaml")))) == []
        return seen


def outline(value):
    if isinstance(value, dict):
        return [outline(member) for member in value.values()], "object"
    return [outline(item) for item in value] if isinstance(value, list) else type(value)


@FEW
@given(TREES)
@example({"a": {"password": "long-" + "7c1e" * 9}, "items": {"password": "Other thing1"}})
def test_json_keeps_its_shape(tree):
    assert outline(json.loads(replay([post("/search", tree)])[0].body)) == outline(tree)


@FEW
@given(st.lists(TEXTS | st.integers(0, 10**10).map(str), min_size=1, max_size=12))
def test_values_map_one_to_one_across_fields_and_encodings(values):
    wrapped = base64.b64encode(json.dumps({"surname": values}).encode()).decode()
    form = urlencode([("ctx", wrapped), *(("surname", value) for value in values)])
    first, second = replay(
        [post("/search", {"surname": values}), call("POST /find", FORM, body=form, at=1)]
    )
    stand_ins = json.loads(first.body)["surname"]
    assert len(set(zip(values, stand_ins, strict=True))) == len(set(values)) == len(set(stand_ins))
    (_, context), *pairs = parse_qsl(second.body.decode(), keep_blank_values=True)
    assert [value for _, value in pairs] == stand_ins
    assert json.loads(base64.b64decode(context))["surname"] == stand_ins


@FEW
@given(
    st.dictionaries(
        st.sampled_from(["mode", "view", "größe"]),
        st.lists(st.sampled_from(["a b", "é", "x=y&z", '"', "<<a>>", 1.5, 10, None]), max_size=4),
    ),
    st.sampled_from([None, 0, 2]),
    st.booleans(),
)
def test_bytes_are_unchanged_where_nothing_is_replaced(tree, indent, ascii_only):
    body = json.dumps(tree, indent=indent, ensure_ascii=ascii_only)
    target = "/a?x=%7e&y=a+b&y=a%20b&z"
    capture = [call(f"POST {target}", JSON, visitor(n), body=body, at=n) for n in range(5)]
    assert {(seen.target, seen.body) for seen in replay(capture)} == {(target, body.encode())}


def test_one_key_gives_the_same_bytes_in_every_process(tmp_path):
    def visit(n):
        record = {
            "id": f"ord_{n}x7Kq9Zr2Vb",
            "ref": f"{n}4815162",
            "owner": "McAllister mcallister",
        }
        return [
            post(
                "/orders", {"surname": f"Quand{'aeiou'[n % 5]}k"}, visitor(n), at=n, answer=record
            ),
            call(
                f"GET /a?k={record['id']}-{record['ref']}&born=19{50 + n}-01-02", visitor(n), at=40
            ),
        ]

    def output(people, key, seed):
        folder = tmp_path / f"{people}-{key}-{seed}"
        (tmp_path / "c.har").write_text(har(*(e for n in range(people) for e in visit(n))))
        env = {"REPLAYKIT_KEY": key, "PYTHONHASHSEED": seed}
        assert replaykit("import", tmp_path / "c.har", "-o", folder / "w.yaml", env=env).stdout
        return {path.name: path.read_bytes() for path in folder.iterdir()}

    assert output(30, "first-test-key", "1") == output(30, "first-test-key", "2")
    few = output(2, "first-test-key", "1")
    assert few == output(2, "first-test-key", "2")
    assert few != output(2, "other-test-key", "1")
