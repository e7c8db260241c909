"""Version 2 workloads for the apps in record_apps.py."""

import itertools

import yaml

from replaykit.workload.load import load_workload
from replaykit.workload.syntax.dump import dump_document
from replaykit.workload.timeline.file import TimelineWriter

BEARER = {"Authorization": "Bearer <<input.token>>"}
TOKEN_LOGIN = yaml.safe_load("""
input:
  username: {}
  password: {secret: true}
  token: {secret: true, also: authorization}
  user_id: {}
logins:
  app:
    steps:
      - step: log_in
        http: POST /login
        json: {username: <<input.username>>, password: <<input.password>>}
        capture: {token: {json: $.token, secret: true}, id: {json: $.id}}
    gives: {token: <<got.log_in.token>>, user_id: <<got.log_in.id>>}
""")
BY_KEYS = {"slug": {"json": "$.data.items[*].slug"}, "id": {"json": "$.data.items[*].id"}}
PRODUCT_STEPS = {"product": "GET /products/<<row.key>>", "stock": "GET /stock/<<row.key>>"}


def product_kind(**listing):
    """A value of None removes that key from the list's step."""
    step = {"step": "browse", "http": "GET /products", "capture": BY_KEYS}
    step |= {"pages": {"param": "after", "from": {"json": "$.more"}}} | listing
    return {
        "keys": {"slug": "string", "id": "int"},
        "lists": [{key: value for key, value in step.items() if value is not None}],
        "reads": [
            {"step": "read", "http": "GET /products/<<record.product.slug>>"},
            {"step": "read_stock", "http": "GET /stock/<<record.product.id>>"},
        ],
    }


def cell(address, n, stand_in=None, **more):
    return {"record": address, "n": n, **({} if stand_in is None else {"or": stand_in}), **more}


def product_visits(count, hot=5):
    """Product 0 is the hottest. Each session asks for one product by both of its keys."""
    return [
        [
            {"step": "product", "row": {"key": cell("product.slug", n, f"velo-trami-{n:06x}")}},
            {"step": "stock", "row": {"key": cell("product.id", n, 900 + n)}},
        ]
        for n in [*range(count - 1, 0, -1), *[0] * hot]
    ]


def write(folder, **sections):
    document = {"replaykit": 2, "name": "test", "services": {"app": {"protocol": "http"}}}
    (folder / "w.yaml").write_text(dump_document(document | sections))
    return load_workload(folder / "w.yaml")


def write_chain(folder, steps, chain=None, **sections):
    steps = [{"expect": {"status": 200}} | step for step in steps]
    return write(folder, **sections, chains=[{"chain": "visit", **(chain or {}), "steps": steps}])


def write_timeline(folder, steps, sessions, **sections):
    """`steps` has a request line or a whole step for each id; `sessions` are lists of rows."""
    lines = itertools.count(1)
    with (folder / "rows.jsonl.gz").open("wb") as file, TimelineWriter(file) as writer:
        for number, rows in enumerate(sessions):
            for position, row in enumerate(rows):
                line = next(lines)
                order = {"after": line - 1} if position else {}
                order |= {"last": True} if position == len(rows) - 1 else {}
                writer.write({"at_us": 0, "session": number, "line": line, **order, **row})
    listed = []
    for name, written in steps.items():
        step = {"http": written} if isinstance(written, str) else written
        text = str(step)
        slots = {slot: "json" for slot in ("key", "parent") if f"row.{slot}" in text}
        listed.append({"step": name, "row": slots, "expect": {"status": "2xx"}} | step)
    timeline = {"file": "rows.jsonl.gz", "sha256": writer.sha256, "rows": writer.rows}
    return write(
        folder,
        **sections,
        timeline=timeline | {"sessions": number + 1, "length": "1ms"},
        chains=[{"chain": "traffic", "order": "timeline", "steps": listed}],
    )
