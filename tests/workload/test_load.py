import contextlib
import gzip
import json
import pickle
import secrets
from pathlib import Path

import jsonschema
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from replaykit.errors import InputError
from replaykit.files import schema_path
from replaykit.workload import walk
from replaykit.workload.grammar.document import schema_text
from replaykit.workload.load import load_workload, parse_workload
from replaykit.workload.model import Think
from replaykit.workload.syntax.nodes import MAX_DEPTH
from tests.support.workload_samples import INLINE, TIMELINE, edited, edited_copy

VALIDATOR = jsonschema.Draft202012Validator(json.loads(schema_text()))

# Mistakes that an editor finds too, by the schema.
SHAPE_MISTAKES = [
    ("think: 3s", "thnik: 3s", 'did you mean "think"?'),
    ("think: 3s", "think: 3", "a duration such as 2s"),
    ("replaykit: 1", "replaykit: 3", "upgrade replaykit"),
    ("uuid, unique: across_runs", "uuid", "across_runs or in_run or never"),
    ("kind: uuid", "kind: UUID", 'did you mean "uuid"?'),
    ("kind: uuid", "kind: uuid, size: 3", 'unknown key "size"'),
    ("rate: 5,", "rate: 0,", "above 0"),
    ("rate: 5,", "rate: fast,", "a number"),
    ("{max: 300}", "300", "any or a list of values or {min"),
    ("GET /login", "GET https://other.example/login", "cannot choose the host"),
    ("GET /login", "GET <<input.username>>/login", "cannot choose the host"),
    ("GET /login", "GET /log in", "%20"),
    ("GET /login", "/login", "a method and a path"),
    ("status: 201", "status: ok", "a status code"),
    ("file: workload-v1", "file: ../workload-v1", "inside the workload's folder"),
    ("file: workload-v1", "file: /workload-v1", "inside the workload's folder"),
    ("html_input: csrf,", "html_input: csrf, header: X,", "cannot be used together"),
    ("POST /login\n", "POST /login\n        text: a\n", "cannot be used together"),
    ("\n        expect: {status: 2xx}", "", 'has no "expect"'),
    ("step: home", "step: Home", "lower-case"),
]
MEANING_MISTAKES = [
    ("got.basket.id", "got.basket.idd", "did you mean <<got.basket.id>>?"),
    ("got.basket.id", "got.baskte.id", "did you mean <<got.basket.id>>?"),
    ("got.login_page.csrf", "got.basket.id", "comes later"),
    ("seed.book.shelf", "got.basket.id", "runs in parallel"),
    ("seed.book.shelf", "seed.book.shelf.x", "malformed"),
    ("seed.book.shelf", "seed.book.price", 'no column "price"'),
    ("gen.copies>>", "gen.copys>>", "did you mean <<gen.copies>>?"),
    ("gen.copies>>", "gen.copies|strng>>", 'did you mean "string"?'),
    ("gen.copies>>", "gen.copies|raw|hex>>", "last filter"),
    ("gen.copies>>", "env.home>>", "unknown source"),
    ("gen.copies>>", "row.id>>", 'no slot "id"'),
    ("gen.copies>>", "gen.copies", "does not open a reference"),
    ("from: <<gen.email>>", "from: <<derive.email_hash>>", "depend on each other"),
    ("from: <<gen.email>>", "from: <<got.order.id>>", "its own captures"),
    ("Language: en-GB", "Language: <<got.basket.id>>", "step login_page uses a value"),
    ("Accept-Language: en-GB", "Host: other.example", "cannot choose the host"),
    ("Accept-Language: en-GB", "host: <<input.username>>", "cannot choose the host"),
    ("en-GB", '"a\\r\\nX: b"', "line break"),
    ("header_set: api", "header_set: apy", 'did you mean "api"?'),
    ("service: shop", "service: shp", 'did you mean "shop"?'),
    ("step: book", "step: basket", "already a step"),
    ("status: 201", "status: recorded", "only a timeline"),
    ("json: $.id", "json: '$.['", "capture cannot run"),
    ("2s..5s", "5s..2s", "shorter time first"),
    ("arrivals: poisson", "duration: 5s", "cannot be used with stages"),
    ("name: bookshop", "name: &a bookshop", "anchors"),
    ("name: bookshop", "name: !!python/name:os.getcwd ''", "tags"),
    ("name: bookshop", "<<: {name: a}", "merge keys"),
    ("name: bookshop", "name: a\nname: b", "written twice"),
    ("name: bookshop", "name: a\n---", "one YAML document"),
    ("name: bookshop", "name: a: b", "not valid YAML"),
    ("name: bookshop", "name: a\x00", "does not allow"),
    ("name: bookshop", "name: " + "[" * 5000, "levels deep"),
    ("name: bookshop", "name:\n" + " -" * 200, "levels deep"),
    ("name: bookshop", "name:\u00a0bookshop", "no-break space on line 3"),
    ("name: bookshop", "```yaml", "Markdown fence"),
    ("  timeout: 10s", "\ttimeout: 10s", "not tabs"),
]


def test_stored_workload_opens_as_written():
    workload = load_workload(INLINE)
    assert workload.digest == "195b13da4f44fe7efe5c3121903e0bbc2d3de716740a5f1e174ea8c63da0d8cf"
    assert pickle.loads(pickle.dumps(workload)) == workload
    order = workload.chains[0].steps[-1]
    assert (order.service, order.think) == ("shop", Think(2, 5))
    values = {f.name: f.value for _, f in walk.fields(workload) if not f.is_name}
    assert (values["lines[].price"].literal, values["country"].literal) == ("19.90", "NO")
    lines = INLINE.read_text().splitlines()
    assert "price:" in lines[values["lines[].price"].line - 1]
    assert "buy.order" in lines[workload.gate_lines["latency", "buy.order"] - 1]


def test_published_schema_is_current():
    """To renew it: python -m replaykit.workload.grammar > schemas/workload.schema.json"""
    assert schema_path("workload").read_text() == schema_text()
    VALIDATOR.check_schema(VALIDATOR.schema)
    for sample in (INLINE, TIMELINE):
        VALIDATOR.validate(yaml.safe_load(sample.read_text()))


@pytest.mark.parametrize(
    ("old", "new", "message"), SHAPE_MISTAKES + MEANING_MISTAKES, ids=lambda v: v[:30]
)
def test_mistake_has_place_and_fix(tmp_path, old, new, message):
    with pytest.raises(InputError) as caught:
        edited(tmp_path, (old, new))
    assert message in str(caught.value)
    assert caught.value.fix
    assert caught.value.where.split(":")[-2].isdigit()


@pytest.mark.parametrize(("old", "new", "message"), SHAPE_MISTAKES)
def test_schema_refuses_the_same_shapes(old, new, message):
    assert not VALIDATOR.is_valid(yaml.safe_load(INLINE.read_text().replace(old, new, 1)))


def test_error_layout():
    with pytest.raises(InputError) as caught:
        parse_workload(INLINE.read_text().replace("basket.id>>", "basket.idd>>"), Path("w.yaml"))
    assert str(caught.value) == (
        "step order uses a value that no earlier step captures\n"
        "  w.yaml:111:22\n"
        "  111 |           basket_id: <<got.basket.idd>>\n"
        "      |                      ^^^^^^^^^^^^^^^^^^\n"
        "  fix: did you mean <<got.basket.id>>?"
    )


@pytest.mark.parametrize(
    "line",
    [
        "X-Key: {} <<gen.nope>>",
        "X-Key: {}: b",
        'X-Key: "{}',
        "X-Key: *{}",
        "X: a<<{}",
        "X: [{}]",
        "{}",
    ],
)
def test_errors_do_not_show_values(tmp_path, line):
    secret = "k" + secrets.token_hex(12)
    with pytest.raises(InputError) as caught:
        edited(tmp_path, ("Accept-Language: en-GB", line.format(secret)))
    assert secret[4:12] not in str(caught.value)


@pytest.mark.parametrize("text", ["", "- a", '{"log": {"entries": []}}', "PASSWORD=x"])
def test_another_kind_of_file_is_not_quoted(text):
    with pytest.raises(InputError, match="replaykit import") as caught:
        parse_workload(text, Path("w.yaml"))
    assert not caught.value.excerpt


def test_limits(tmp_path):
    bomb = tmp_path / "bomb.yaml"
    bomb.write_bytes(gzip.compress(b"#" * (33 << 20), 1))
    with pytest.raises(InputError, match="larger than 32 MiB"):
        load_workload(bomb)
    doubling = "".join(
        f"\n  d{n}: {{from: <<derive.d{n + 1}>><<derive.d{n + 1}>>}}" for n in range(60)
    )
    with pytest.raises(InputError, match="expands to more"):
        edited(tmp_path, ("\nderive:", f"\nderive:{doubling}\n  d60: {{from: a}}"))


def test_the_deepest_body_can_be_sent_to_a_worker(tmp_path):
    depth = MAX_DEPTH - 6
    workload = edited(tmp_path, ('"NO"', "{a: " * depth + "1" + "}" * depth))
    assert pickle.loads(pickle.dumps(workload)).digest == workload.digest


def test_a_removed_header_is_not_checked(tmp_path):
    edited_service = ("Accept: application/json", "Accept: <<got.basket.id>>")
    removed = (
        "            header_set: api\n",
        "            header_set:  api\n            headers: {accept: null}\n",
    )
    assert edited(tmp_path, edited_service, removed, removed).chains


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        ("name: bookshop", "# comment\nname: other", True),
        ("is a guess", "is certain", True),
        ("seen: 9", "seen: 10", True),
        ("p95: 400ms", "p95: 1s", True),
        ("rate: 5", "rate: 6", True),
        ("think: 3s", "think: 3000ms", True),
        ("start: 1.5s", "start: 1.5s\n    weight: 1", True),
        ("think: 3s", "think: 4s", False),
        ("19.90", "19.9", False),
        ("19.90", '"19.90"', False),
        ("status: 201", "status: 200", False),
        ("en-GB", "de", False),
        ("weight: 2", "weight: 3", False),
        ("json: $.id", "json: $.key", False),
    ],
)
def test_digest_follows_meaning(tmp_path, old, new, same):
    assert (edited(tmp_path, (old, new)).digest == load_workload(INLINE).digest) is same


def test_digest_covers_body_files(tmp_path):
    path = edited_copy(tmp_path, ("GET /\n", "PUT /\n        body_file: body.bin\n"))
    digests = set()
    for content in (b"a", b"b"):
        (tmp_path / "body.bin").write_bytes(content)
        digests.add(load_workload(path).digest)
    assert len(digests) == 2


@settings(max_examples=200)
@given(
    st.sampled_from([INLINE, TIMELINE]),
    st.randoms(use_true_random=True),
    st.sampled_from(
        ["", "[]", "{}", "null", "[[]]", "{a: b}", "-1", "1e999", "<<a.b>>", '"\\udc80"']
    ),
)
def test_any_wrong_value_is_an_input_error(sample, random, value):
    lines = sample.read_text().splitlines()
    index = random.randrange(len(lines))
    lines[index] = f"{lines[index].partition(':')[0]}: {value}"
    with contextlib.suppress(InputError):
        assert len(parse_workload("\n".join(lines), sample).digest) == 64
