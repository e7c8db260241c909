"""The workload's records become the target's own."""

from collections import Counter

import pytest
import yaml

from replaykit import InputError, Load, bind_workload, gate, replay_workload
from tests.replay.setup.test_logins import FORUM, play
from tests.support.record_apps import CATEGORIES, Forum, Shop, Tracker, served
from tests.support.record_workloads import (
    BEARER,
    BY_KEYS,
    PRODUCT_STEPS,
    TOKEN_LOGIN,
    cell,
    product_kind,
    product_visits,
    write_chain,
    write_timeline,
)

TRACKER = yaml.safe_load("""
project:
  keys: {uuid: string}
  lists:
    - step: projects
      http: GET /projects
      headers: {Authorization: Bearer <<input.token>>}
      capture: {uuid: {json: "$.data.items[*].uuid"}}
issue:
  in: project
  keys: {number: int}
  made_by: open
  lists:
    - step: issues
      http: GET /projects/<<record.project.uuid>>/issues
      headers: {Authorization: Bearer <<input.token>>}
      capture: {number: {json: "$.data.items[*].number"}}
""")
ISSUE_STEPS = {
    "issue": {"http": "GET /projects/<<row.parent>>/issues/<<row.key>>", "headers": BEARER},
    "open": {"http": "POST /projects/<<row.parent>>/issues", "headers": BEARER},
}


def browse(shop, folder, count=25, load=None, **records):
    workload = write_timeline(folder, PRODUCT_STEPS, product_visits(count), records=records)
    with served(shop) as url:
        return replay_workload(workload, url, load)


def assert_one_to_one(shop, count=25):
    """Each product is asked for as often by its slug as by its id, and one is hot."""
    assert {hit.status for hit in shop.load()} == {200}
    by_slug = Counter(shop.by_slug[hit.path.split("/")[2]]["id"] for hit in shop.load("products"))
    assert by_slug == Counter(int(hit.path.split("/")[2]) for hit in shop.load("stock"))
    assert sorted(by_slug.values()) == [1] * (count - 1) + [5]
    assert {hit.method for hit in shop.setup("products|stock")} <= {"GET"}


def issue_visit(user, project, n, step="issue"):
    cells = {"parent": cell("project.uuid", project, f"p-{project}")}
    cells |= {"key": cell("issue.number", n, 800 + n, **{"in": [project]})} if n is not None else {}
    return [{"step": step, "user": user, "row": cells}]


@pytest.mark.parametrize("load", [Load(), Load(concurrency=3), Load(workers=2)])
def test_records_are_bound_one_to_one_and_hottest_first(tmp_path, load):
    result = browse(shop := Shop(), tmp_path, load=load, product=product_kind())
    assert_one_to_one(shop)
    assert len(shop.load(shop.products[0]["slug"])) == 5
    assert len(shop.setup("products$")) == 3
    assert (result.setup.kinds["product"].bound, result.measured.total.sent) == (25, 58)


@pytest.mark.parametrize(
    ("style", "pages"),
    [
        ("cursor", {"param": "after"}),
        ("offset", {"param": "skip"}),
        ("page", {"param": "page"}),
        ("page", None),
        ("from_zero", {"param": "p"}),
        ("last_id", {"param": "since"}),
        ("link", None),
        ("url", None),
    ],
)
def test_paging_is_learned(tmp_path, style, pages):
    browse(shop := Shop(paging=style), tmp_path, 55, product=product_kind(pages=pages))
    assert_one_to_one(shop, 55)
    assert len(shop.setup("products$")) <= 12


def test_a_query_pages_through_its_body(tmp_path):
    query = {"http": "POST /query", "read_only": True, "json": {"query": "{a}", "variables": {}}}
    browse(shop := Shop(), tmp_path, product=product_kind(**query))
    assert_one_to_one(shop)


@pytest.mark.parametrize(
    "capture", [None, {"slug": BY_KEYS["slug"]}, {"slug": {"json": "$.elsewhere[*].slug"}}]
)
def test_keys_that_no_capture_finds_are_learned(tmp_path, capture):
    browse(shop := Shop(), tmp_path, product=product_kind(capture=capture))
    assert_one_to_one(shop)


def test_keys_are_learned_whatever_they_are_called(tmp_path):
    kind = yaml.safe_load(
        yaml.dump(product_kind(capture=None)).replace("slug", "key").replace(" id", " code")
        .replace(".id", ".code")
    )  # fmt: skip
    visits = yaml.safe_load(
        yaml.dump(product_visits(25)).replace(".slug", ".key").replace(".id", ".code")
    )
    workload = write_timeline(tmp_path, PRODUCT_STEPS, visits, records={"product": kind})
    with served(shop := Shop()) as url:
        replay_workload(workload, url)
    assert_one_to_one(shop)


def test_a_read_gives_the_key_that_the_list_lacks(tmp_path):
    kind = product_kind(capture={"slug": BY_KEYS["slug"]})
    kind["reads"] = [kind["reads"][0] | {"capture": {"id": {"json": "$.id"}}}]
    browse(shop := Shop(), tmp_path, product=kind)
    assert_one_to_one(shop)


def test_an_item_without_a_member_does_not_shift_the_others(tmp_path):
    shop = Shop()
    page = shop.page

    def with_a_gap(call, items):
        status, body, headers = page(call, items)
        body["data"]["items"].insert(0, {"advert": True, "slug": None})
        del body["data"]["items"][3]["id"]
        return status, body, headers

    shop.page = with_a_gap
    browse(shop, tmp_path, product=product_kind())
    assert_one_to_one(shop)


def test_kinds_that_need_each_other_start_from_a_parameter_left_out(tmp_path):
    category = {
        "search": "whole",
        "keys": {"value": "string"},
        "lists": [
            {
                "step": "of_product",
                "http": "GET /products/<<record.product.slug>>",
                "capture": {"value": {"json": "$.category"}},
            }
        ],
    }
    product = product_kind(query={"category": "<<record.category.value>>"})
    browse(shop := Shop(), tmp_path, product=product, category=category)
    assert_one_to_one(shop)


def test_a_target_with_too_few_leaves_the_coldest_unbound_and_the_run_invalid(tmp_path):
    result = browse(shop := Shop(products=10), tmp_path, product=product_kind())
    assert (result.setup.kinds["product"].bound, result.setup.kinds["product"].reused) == (10, 0)
    assert len(shop.load(shop.products[0]["slug"])) == 5
    assert result.measured.total.failed == 0
    assert gate(result, None).exit_code == 4


def test_a_thin_tail_shares_the_target_s_records(tmp_path):
    result = browse(Shop(products=100), tmp_path, count=110, product=product_kind())
    assert (result.setup.kinds["product"].bound, result.setup.kinds["product"].reused) == (110, 10)


def test_reuse_spares_the_hottest(tmp_path):
    result = browse(shop := Shop(products=20), tmp_path, product=product_kind() | {"reuse": True})
    assert (result.setup.kinds["product"].bound, result.setup.kinds["product"].reused) == (25, 5)
    assert len(shop.load(shop.products[0]["slug"])) == 5


def test_on_a_copy_of_production_records_stay_themselves(tmp_path):
    shop = Shop()
    slugs = [product["slug"] for product in shop.products[-3:]]
    rows = [{"step": "product", "row": {"key": cell("product.slug", *p)}} for p in enumerate(slugs)]
    workload = write_timeline(tmp_path, PRODUCT_STEPS, [rows], records={"product": product_kind()})
    play_without_accounts(shop, workload)
    assert [hit.path.split("/")[2] for hit in shop.load()] == slugs


def play_without_accounts(app, workload, **options):
    with served(app) as url:
        return replay_workload(workload, url, **options)


def test_the_budget_ends_a_list_that_never_does(tmp_path):
    shop = Shop(products=0)
    shop.page = lambda *_: (
        200, {"more": (n := len(shop.hits)), "data": {"items": [{"id": n, "slug": f"s{n}"}]}},
    )  # fmt: skip
    query = {f"p{n}": f"<<record.product.id.n{n}>>" for n in range(600)}
    steps = [{"step": "many", "http": "GET /stock/1", "query": query}]
    with served(shop) as url:
        workload = write_chain(tmp_path, steps, records={"product": product_kind()})
        coverage = bind_workload(workload, url)
    assert len(shop.hits) == 500
    assert any("budget of 500 reads ran out" in line for line in coverage.warnings)


def test_people_who_share_an_account_get_different_records_of_it(tmp_path):
    listing = {"step": "orders", "http": "GET /orders", "headers": BEARER}
    listing["capture"] = {"id": {"json": "$[*].id", "where": {"state": "open"}}}
    records = {"order": {"of": "account", "keys": {"id": "int"}, "lists": [listing]}}
    steps = {"order": {"http": "GET /orders/<<row.key>>", "headers": BEARER}}
    visits = [[{"step": "order", "user": n, "row": {"key": cell("order.id", n)}}] for n in range(6)]
    workload = write_timeline(tmp_path, steps, visits, records=records, **TOKEN_LOGIN)
    shop = Shop()
    shop.owned["user1"] = []
    play(shop, workload, tmp_path)
    assert [hit.status for hit in shop.load()] == [200] * 6
    assert len({hit.path for hit in shop.load()}) == 6
    assert sum(hit.path[-1] in "34" for hit in shop.load()) >= 5


def test_a_tenants_hot_record_stays_one_record_with_enough_inside_it(tmp_path):
    visits = [issue_visit(n % 4 * 2, 0, n) for n in range(12)]
    visits += [issue_visit(user, 0, 0) for user in (0, 2, 4, 6)]
    visits += [issue_visit(user, 1, 20 + user) for user in (1, 3, 5)]
    workload = write_timeline(tmp_path, ISSUE_STEPS, visits, records=TRACKER, **TOKEN_LOGIN)
    result = play(tracker := Tracker(), workload, tmp_path)
    assert {hit.status for hit in tracker.load()} == {200}
    assert sorted(Counter(hit.path for hit in tracker.load()).values()) == [1] * 14 + [5]
    assert len({int(hit.user[4:]) // 3 for hit in tracker.load()}) == 2
    assert result.setup.kinds["issue"].reused == 0


def test_create_makes_what_a_parent_lacks(tmp_path):
    visits = [*(issue_visit(0, 0, n) for n in range(20)), issue_visit(0, 0, None, "open")]
    workload = write_timeline(tmp_path, ISSUE_STEPS, visits, records=TRACKER, **TOKEN_LOGIN)
    with served(tracker := Tracker()) as url:
        accounts = tracker.write_accounts(tmp_path)
        assert bind_workload(workload, url, accounts=accounts).setup.kinds["issue"].reused == 6
        assert not [hit for hit in tracker.setup("issues") if hit.method == "POST"]
        coverage = bind_workload(workload, url, accounts=accounts, create=True)
    assert (coverage.setup.kinds["issue"].bound, coverage.setup.kinds["issue"].reused) == (20, 0)
    assert max(tracker.tenants[0].values()) == 20
    assert not tracker.load()


def test_chains_without_ordinals_take_turns_within_one_parent(tmp_path):
    path = "GET /projects/<<record.project.uuid>>/issues/<<record.issue.number>>"
    steps = [{"step": "issue", "http": path, "headers": BEARER}]
    records = TRACKER | {"issue": {k: v for k, v in TRACKER["issue"].items() if k != "made_by"}}
    workload = write_chain(tmp_path, steps, {"weight": 6}, records=records, **TOKEN_LOGIN)
    play(tracker := Tracker(), workload, tmp_path)
    assert [hit.status for hit in tracker.load()] == [200] * 6
    assert len({hit.path for hit in tracker.load()}) == 6


def test_a_chain_sends_its_stand_in_for_an_unbound_record(tmp_path):
    kind = product_kind() | {"stand_ins": {"slug.n2": "velo-trami"}}
    steps = [
        {"step": f"s{n}", "http": f"GET /products/<<record.product.slug.n{n}>>"} for n in (1, 2, 3)
    ]
    shop = Shop(products=1)
    result = play_without_accounts(shop, write_chain(tmp_path, steps, records={"product": kind}))
    assert [hit.path[10:] for hit in shop.load()] == [shop.products[0]["slug"], "velo-trami"]
    assert result.measured.total.failed == 0


@pytest.mark.parametrize("has_extractions", [True, False])
def test_pages_of_links_are_lists(tmp_path, has_extractions):
    def kind(name, keys, listing, read, /, **patterns):
        captures = {
            k: {"html": "a[href]", "attribute": "href", "regex": v} for k, v in patterns.items()
        }
        lists = [{"step": "list", "http": listing, "capture": captures if has_extractions else {}}]
        return {
            name: {
                "login": "web",
                "keys": keys,
                "lists": lists,
                "reads": [{"step": "read", "http": read}],
            }
        }

    board = "GET /b/<<record.board.name>>"
    records = kind("board", {"name": "string"}, "GET /", board, name=r"/b/(\w+)")
    records |= kind(
        "thread",
        {"slug": "string", "id": "int"},
        board,
        "GET /t/<<record.thread.slug>>/<<record.thread.id>>",
        slug=r"/t/([^/]+)/\d+",
        id=r"/t/[^/]+/(\d+)",
    )
    cells = ({"parent": cell("thread.slug", n), "key": cell("thread.id", n)} for n in range(45))
    visits = [[{"step": "thread", "login": "web", "user": 0, "row": row}] for row in cells]
    steps = {"thread": "GET /t/<<row.parent>>/<<row.key>>"}
    play(
        forum := Forum(),
        write_timeline(tmp_path, steps, visits, **FORUM | {"records": records}),
        tmp_path,
    )
    assert [hit.status for hit in forum.load()] == [200] * 45
    assert len({hit.path for hit in forum.load()}) == 45


def test_search_terms_find_about_as_much_as_they_did(tmp_path):
    read = {"step": "search", "http": "GET /search", "query": {"q": "<<record.term.value>>"}}
    term = {"search": "words", "keys": {"value": "string"}, "reads": [read]}
    terms = [("lamp", 10), ("velo", 10), ("trami", 10), ("dosa kemi", 2), ("pira lomu", 1)]
    rows = [
        {"step": "search", "row": {"key": cell("term.value", n, text, finds=finds)}}
        for n, (text, finds) in enumerate(terms)
    ]
    steps = {"search": {"http": "GET /search", "query": {"q": "<<row.key>>"}}}
    workload = write_timeline(
        tmp_path, steps, [rows], records={"term": term, "product": product_kind()}
    )
    play_without_accounts(shop := Shop(), workload)
    sent = [hit.query["q"] for hit in shop.load()]
    found = [min(sum(text in each["title"] for each in shop.products), 10) for text in sent]
    assert (sent[0], len(set(sent)), found[1:]) == ("lamp", 5, [10, 10, 2, 1])
    assert [len(text.split()) for text in sent] == [1, 1, 1, 2, 2]


def test_a_filter_with_no_list_takes_its_values_from_records(tmp_path):
    query = {"category": "<<record.group.value>>"}
    read = {"step": "filter", "http": "GET /products", "query": query}
    records = {"group": {"search": "whole", "keys": {"value": "string"}, "reads": [read]}}
    records["product"] = product_kind(capture=None, query=query)
    values = ["garden", "velo", "trami"]
    rows = [{"step": "filter", "row": {"key": cell("group.value", *p)}} for p in enumerate(values)]
    steps = {"filter": {"http": "GET /products", "query": {"category": "<<row.key>>"}}}
    play_without_accounts(shop := Shop(), write_timeline(tmp_path, steps, [rows], records=records))
    sent = [hit.query["category"] for hit in shop.load()]
    assert (sent[0], sorted(sent)) == ("garden", sorted(CATEGORIES))


def test_a_file_takes_the_place_of_lists(tmp_path):
    shop = Shop()
    rows = "".join(f"{each['id']};{each['slug']}\r\n" for each in shop.products)
    (tmp_path / "products.csv").write_text("\ufeffID;Slug\r\n" + rows)
    browse(shop, tmp_path, product={"keys": product_kind()["keys"], "file": "products.csv"})
    assert_one_to_one(shop)
    assert not shop.setup()
    (tmp_path / "products.csv").write_text("id\n1\n")
    with pytest.raises(InputError, match="no column slug"):
        browse(shop, tmp_path, product={"keys": product_kind()["keys"], "file": "products.csv"})


def test_a_file_says_which_parent_each_record_lies_in(tmp_path):
    tracker = Tracker()
    project = [*tracker.tenants[0]][5]
    (tmp_path / "issues.csv").write_text(f"number,project_uuid\n3,{project}\n2,{project}\n")
    records = TRACKER | {
        "issue": {"in": "project", "keys": {"number": "int"}, "file": "issues.csv"}
    }
    visits = [issue_visit(0, 0, 0) + issue_visit(0, 0, 1)]
    play(
        tracker,
        write_timeline(tmp_path, ISSUE_STEPS, visits, records=records, **TOKEN_LOGIN),
        tmp_path,
    )
    assert [hit.path for hit in tracker.load()] == [
        f"/projects/{project}/issues/{n}" for n in (3, 2)
    ]


@pytest.mark.parametrize(("bind", "setup"), [(False, True), (True, False)])
def test_listing_can_be_turned_off(tmp_path, bind, setup):
    records = {"product": product_kind()}
    workload = write_timeline(
        tmp_path, PRODUCT_STEPS, product_visits(1), records=records, bind=bind
    )
    play_without_accounts(shop := Shop(), workload, setup=setup)
    assert not shop.setup()
    assert {hit.path for hit in shop.load("stock")} == {"/stock/900"}


def test_a_link_to_another_step_s_route_is_no_record(tmp_path):
    class Compose(Forum):
        ROUTES = (*Forum.ROUTES, (r"GET /b/(\w+)/(\w+)", "post", True))

        def board(self, call, _, name):
            links = (f'<a href="/b/{name}/{word}">{word}</a>' for word in ("compose", "hello"))
            return (200, "".join(links)) if name in self.boards else (404, "")

        def post(self, call, _, board, name):
            return (200, "<h1>A page</h1>") if name in ("compose", "hello") else (404, "")

    def kind(name, listing, read):
        lists = [{"step": "list", "http": listing}]
        reads = [{"step": "read", "http": f"{read}<<record.{name}.name>>"}]
        return {"login": "web", "keys": {"name": "string"}, "lists": lists, "reads": reads}

    board = "GET /b/<<record.board.name>>"
    records = {
        "board": kind("board", "GET /", "GET /b/"),
        "post": kind("post", board, f"{board}/") | {"in": "board"},
    }
    steps = [
        {"step": "read", "http": f"{board}/<<record.post.name>>"},
        {"step": "compose", "http": f"{board}/compose"},
    ]
    forum = Compose()
    workload = write_chain(tmp_path, steps, {"login": "web"}, **FORUM | {"records": records})
    play(forum, workload, tmp_path)
    assert [hit.path.rpartition("/")[2] for hit in forum.load()] == ["hello", "compose"]
