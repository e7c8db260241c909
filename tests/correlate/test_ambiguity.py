"""Small ids, which collide with each other and with constants, and items of lists."""

import pytest

from tests.support.importing import steps
from tests.support.journeys import jwt, record


def test_equal_ids_are_told_apart_and_constants_stay(replays):
    def journey(app):
        customer, order, label = app.pick((1, 1, 1), (301, 52, 9))
        app("POST /api/1/customers", data={}, status=201, answer={"id": customer})
        app("POST /api/1/labels", data={}, status=201, answer={"id": label})
        sent = {"customer": customer, "labels": [label], "quantity": 1, "priority": 1}
        app("POST /api/1/orders", data=sent, status=201, answer={"id": order, **sent})
        app("POST /api/1/payments", data={"order": order, "amount": 1})
        app(f"GET /api/1/customers/{customer}/orders/{order}?page=1")

    replays(journey)


def test_a_path_takes_the_number_that_the_records_own_url_has(replays):
    def journey(app):
        key, number = app.pick((1, 1), (880, 4))
        issue = {"id": key, "number": number, "url": f"{app.origin}/issues/{number}"}
        app("POST /issues", data={}, status=201, answer=issue)
        app(f"PATCH /issues/{number}", data={"state": "closed"})
        app("POST /watchers", data={"issue_id": key})

    replays(journey)


def test_graphql_ids_go_by_their_operation(replays):
    def journey(app):
        board, card = app.pick(("1", "1"), ("70", "812"))

        def mutate(field, answer, **variables):
            query = f"mutation($id: ID) {{ {field}(id: $id) {{ id }} }}"
            data = {"query": query, "variables": variables}
            app("POST /graphql", data=data, answer={"data": {field: {"id": answer}}})

        mutate("createBoard", board)
        mutate("createCard", card)
        mutate("deleteBoard", board, id=board)
        mutate("deleteCard", card, id=card)

    replays(journey)


def test_the_number_of_a_remote_call_is_no_id(replays):
    def journey(app):
        project, task = app.pick((1, 1), (33, 604))

        def rpc(method, result, **params):
            data = {"jsonrpc": "2.0", "method": method, "id": 1, "params": params}
            app("POST /rpc", data=data, answer={"jsonrpc": "2.0", "id": 1, "result": result})

        rpc("createProject", project)
        rpc("createTask", task, project_id=project)
        rpc("closeTask", True, task_id=task, project_id=project)

    replays(journey)


def test_a_small_id_is_found_in_a_script_and_in_a_hidden_field(replays):
    def journey(app):
        user = app.pick(1, 58)
        app("GET /", answer=f'<html><script>config = {{"limit":1,"uid":{user}}}</script></html>')
        app(f"GET /search?uid={user}&limit=1")
        app("GET /new", answer=f'<html><input type="hidden" name="uid" value="{user}"></html>')
        app("POST /new", form={"uid": user})

    replays(journey)


LISTS = {
    "json": lambda rows: [{"id": key, "text": text} for key, text in rows],
    "nested json": lambda rows: {"data": [{"id": k, "attributes": {"text": t}} for k, t in rows]},
    "nested id": lambda rows: {"rows": [{"text": t, "todo": {"id": k}} for k, t in rows]},
    "links": lambda rows: "".join(f'<li>{t} <a href="/todos/{k}">x</a></li>' for k, t in rows),
    "element ids": lambda rows: "".join(f'<li id="todo-{k}">{t}</li>' for k, t in rows),
    "handlers": lambda rows: "".join(f'<p onclick="removeTodo({k})">{t}</p>' for k, t in rows),
}


@pytest.mark.parametrize("shape", LISTS)
def test_an_id_that_only_a_list_shows_is_found_by_what_was_sent(shape, replays):
    def journey(app):
        text, key = app.fresh("Water all of the plants"), app.pick(1, 77)
        rows = app.pick([(key, text)], [(1, "Older"), (key, text), (78, "Newer")])
        app("POST /todos", form={"text": text}, status=303, sets=[("Location", "/todos")])
        app("GET /todos", answer=LISTS[shape](rows))
        app(f"DELETE /todos/{key}")

    replays(journey)


def test_an_item_is_found_by_an_id_that_the_session_holds(replays):
    def journey(app):
        order, invoice = app.pick((1, 1), (40, 95))
        mine = {"id": invoice, "order_id": order}
        others = app.pick([], [{"id": 1, "order_id": 1}])
        app("POST /orders", data={}, status=201, answer={"id": order})
        app(f"POST /orders/{order}/confirm")
        app("GET /invoices", answer=[*others, mine, *others])
        app(f"POST /invoices/{invoice}/pay")

    replays(journey)


def test_an_item_is_found_by_the_apps_own_name_for_it(replays):
    def journey(app):
        done = app.pick(2, 17)
        columns = [{"id": 1, "name": "open"}, {"id": done, "name": "done"}]
        app("GET /columns", answer=app.pick(columns, columns[::-1]))
        app("POST /cards", data={"column_id": done})

    replays(journey)


def test_a_guess_is_noted_and_counted(folder):
    def journey(app):
        app("GET /products", answer=[{"id": 4}, {"id": 7}, {"id": 9}])
        app("GET /products/7")

    result = record(folder, journey)
    notes = [note for step in steps(result) for note in step.get("notes", ())]
    assert notes == ["the source of segment 2 of the path is a guess: it is chosen by its position"]
    assert result.account.caveats["link_guessed"] == 1


@pytest.mark.parametrize(("number", "is_constant"), [(1, True), (4, False)])
def test_a_number_that_links_to_different_things_share_needs_no_landmark(
    number, is_constant, folder
):
    def page(name):
        return f'<html><ul><li><a href="/edit?title={name}&amp;fresh={number}">{name}</a></ul>'

    def journey(app):
        app("GET /", answer=page("Welcome"))
        app("POST /drafts", data={"title": "Quillfeather"}, answer=page("Quillfeather"), status=201)
        app(f"GET /edit?title=Quillfeather&fresh={number}")

    written = steps(record(folder, journey))
    extractors = [
        step["capture"]["fresh"] for step in written if "fresh" in step.get("capture", ())
    ]
    assert ["near" in each for each in extractors] == ([] if is_constant else [False])


def test_an_id_keeps_its_meaning_when_a_later_list_has_it_elsewhere(replays):
    def journey(app):
        one, two, three = ({"id": key} for key in app.pick((4, 7, 9), (21, 22, 23)))
        app("GET /products", answer=[one, two, three])
        app(f"POST /products/{two['id']}/like")
        app("GET /products", answer=app.pick([one, two, three], [two, one, three]))
        app(f"GET /products/{two['id']}")

    replays(journey)


def test_several_things_of_one_kind_and_a_list_of_their_ids(replays):
    def journey(app):
        keys = app.pick((1, 2), (61, 64))
        for key in keys:
            app("POST /tasks", data={}, status=201, answer=[{"id": key}])
        app("POST /tasks/close", data={"ids": list(keys), "position": 2})
        app(f"GET /tasks?ids={keys[0]},{keys[1]}&page=1")
        app(f"PUT /tasks/{keys[1]}", data={"parent_id": keys[0], "depth": 1})

    replays(journey)


def test_a_users_small_id_comes_from_the_token(replays):
    def journey(app):
        user = app.pick(1, 318)
        token = jwt(user_id=user)
        app("POST /guest", answer={"token": token})
        app(f"GET /users/{user}/orders", ("Authorization", f"Bearer {token}"))

    replays(journey)


def test_a_person_is_found_in_a_list_by_name(replays):
    def journey(app):
        first, last, key = app.fresh("Marguerite"), app.fresh("Okonjo"), app.pick(1, 230)
        rows = [*app.pick([], [(1, "Bo Winther")]), (key, f"{first} {last}")]
        page = "".join(f'<tr><td><a href="/authors/{k}/change/">{name}</a>' for k, name in rows)
        back = {"status": 302, "sets": [("Location", "/authors/")]}
        app("POST /authors/add/", form={"first_name": first, "last_name": last}, **back)
        app("GET /authors/", answer=f"<html><table>{page}</table></html>")
        app(f"GET /authors/{key}/change/")

    replays(journey)


def test_ids_inside_wrappers_go_by_the_name_above_them(replays):
    def journey(app):
        person, project = app.pick(("1", "1"), ("40", "77"))
        app("POST /people", data={}, status=201, answer={"data": {"id": person}})
        app("POST /projects", data={}, status=201, answer={"data": {"id": project}})
        links = {"owner": {"data": {"id": person}}, "project": {"data": {"id": project}}}
        app("POST /tasks", data={"data": {"relationships": links}}, status=201)

    replays(journey)


def test_a_reply_that_shows_the_container_gives_the_id_of_its_item(replays):
    def journey(app):
        cart, item = app.pick((1, 1), (40, 77))
        app("POST /carts", data={}, status=201, answer={"id": cart, "items": []})
        app(f"POST /carts/{cart}/items", data={}, answer={"id": cart, "items": [{"id": item}]})
        app(f"PATCH /carts/{cart}/items/{item}", data={"quantity": 2})

    replays(journey)


def test_a_small_id_is_followed_into_longer_texts(replays):
    def journey(app):
        key = app.pick(1, 482)
        app("POST /orders", data={}, status=201, answer={"Id": key})
        for target in (
            "/Orders({})",
            "/lines?order_id=eq.{}",
            "/orders/{}.json",
            "/orders/{}-copy",
        ):
            app(f"GET {target.format(key)}")

    replays(journey)


def test_a_link_that_the_page_singles_out_beats_a_control_of_every_row(replays):
    def journey(app):
        mine, others = app.pick(("k7Qx20mzP", ["a1B2c3D4e"]), ("w9Rt55nvL", ["a1B2c3", "z8Y7x6"]))
        keys = app.pick([*others, mine], [mine, *others])
        rows = "".join(
            f'<form><input type="hidden" name="delete" value="{k}"></form>' for k in keys
        )
        app("GET /list", answer=f'<html>{rows}<a href="/change?edit={mine}">Edit</a></html>')
        app(f"GET /change?edit={mine}")

    replays(journey)


def test_an_id_that_fills_an_empty_member_of_its_own_kind_is_linked(replays):
    def journey(app):
        first = app.pick(3, 18)
        made = {"id": first, "zeta": None}
        app("POST /notes", data={"zeta": None, "stars": 1}, status=201, answer=made)
        app("POST /notes", data={"zeta": first, "stars": 3}, status=201)

    replays(journey)


def test_a_control_may_be_called_like_a_person(replays):
    def journey(app):
        chosen = app.pick(3, 18)
        options = f'<option value=""></option><option value="{chosen}">Cash</option>'
        app("GET /add", answer=f'<form><select name="payer">{options}</select></form>')
        app("POST /add", form={"amount": 9, "quantity": 2, "payer": chosen}, status=302)

    replays(journey)
