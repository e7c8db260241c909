"""WebSocket from a capture to a replay on a fresh aiohttp server."""

import base64
import json
import secrets
import uuid

import pytest
import yaml

from tests.support.captures import entry, har
from tests.support.programs import replaykit
from tests.support.tcpdump import recording
from tests.support.visitors import imported, leaked, people, replayed
from tests.support.websocket_chat import running_chat, visit


def capture(folder, visitors, pushes):
    with (
        running_chat(secrets.token_urlsafe(), pushes=pushes) as chat,
        recording(folder / "chat.pcap", chat.port) as path,
    ):
        for person in visitors:
            visit(chat, person)
    assert all(chat.compressed)
    return path


def login(chat):
    return "--var", "username=tester", "--var", f"password={chat.password}"


@pytest.mark.parametrize(("count", "captured_pushes", "pushes"), [(2, 2, 0), (2, 0, 5), (22, 2, 1)])
def test_a_capture_replays_whatever_the_pushes(tmp_path, count, captured_pushes, pushes):
    visitors = people(count)
    workload, written = imported(capture(tmp_path, visitors, captured_pushes))
    assert ("order: timeline" in workload.read_text()) == (count > 20)
    with running_chat(secrets.token_urlsafe(), first_id=5000, pushes=pushes) as chat:
        target = f"{'ws' if pushes else 'http'}://127.0.0.1:{chat.port}"
        replayed(workload, target, "--iterations", 3, *login(chat))
    assert [(len(r["posts"]), r["typing"]) for r in chat.rooms.values()] == [(2, 2)] * 3 * count
    assert chat.compressed == [True] * 3 * count
    assert not leaked(visitors, *written, *chat.wire)


def test_messages_are_counted_and_a_refused_one_fails_the_run(tmp_path):
    workload, _ = imported(capture(tmp_path, people(1), pushes=2))
    summary = json.loads(replaykit("inspect", workload, "--json").stdout)
    assert (summary["methods"], summary["messages"]["websocket"]) == ({"POST": 1, "GET": 1}, 7)
    with running_chat(secrets.token_urlsafe()) as chat:
        chat.refuses_posts = True
        result = replayed(workload, f"ws://127.0.0.1:{chat.port}", *login(chat), exit_code=3)
    assert result["requests"]["failed"] == 1


def steps_of(folder, *script):
    """Import Chrome's record of one socket. `>` is the client, `<` the server, bytes are binary."""
    messages = [
        {
            "type": "send" if way == ">" else "receive",
            "opcode": 2 if isinstance(data, bytes) else 1,
            "data": base64.b64encode(data).decode() if isinstance(data, bytes) else data,
            "time": 1_900_000_000 + index / 100,
        }
        for index, (way, data) in enumerate(script, 1)
    ]
    socket = entry({"url": "wss://chat.example/live"}, {"status": 101}, _webSocketMessages=messages)
    socket["startedDateTime"] = "2030-03-17T17:46:40Z"
    (folder / "chat.har").write_text(har(socket))
    workload, _ = imported(folder / "chat.har")
    return yaml.safe_load(workload.read_text())["chains"][0]["steps"][1:]


def test_call_numbers_are_not_taken_for_record_ids(tmp_path):
    create, get = steps_of(
        tmp_path,
        (">", '{"id":1,"method":"create_order","params":{}}'),
        ("<", '{"id":1,"result":{"id":2}}'),
        (">", '{"id":2,"method":"get_order","params":{"order_id":2}}'),
        ("<", '{"id":2,"result":{"total":5}}'),
    )
    assert create["capture"]["id"]["json"] == "$.result.id"
    assert get["json"]["params"] == {"order_id": "<<got.send_create_order.id>>"}
    assert (get["json"]["id"], get["wait_for"]) == (2, {"json": {"$.id": 2}})


def test_a_value_is_captured_from_a_later_message_and_pushes_are_not_awaited(tmp_path):
    job = str(uuid.uuid4())
    start, follow = steps_of(
        tmp_path,
        (">", '{"type":"start"}'),
        ("<", '{"type":"accepted"}'),
        ("<", f'{{"type":"started","job_id":"{job}"}}'),
        (">", f'{{"type":"follow","job_id":"{job}"}}'),
        *[("<", f'{{"type":"progress","job_id":"{job}"}}')] * 3,
    )
    assert start["capture"] == {"job_id": {"json": "$.job_id", "where": {"type": "started"}}}
    assert "wait_for" not in follow


def test_envelopes_logins_and_protobuf_are_read(tmp_path):
    (person,) = people(1)
    token, email = secrets.token_hex(16).encode(), person.email.encode()
    connect, log_in, event, _, binary = steps_of(
        tmp_path,
        (">", "40"),
        (">", json.dumps({"type": "login", "username": person.username, "password": "Tr0ub4dor"})),
        (">", f'42["invite",{{"email":"{person.email}"}}]'),
        (">", b"\x08\x01"),
        ("<", b"\x12\x20" + token),
        (">", b"\x08\x02\x12\x20" + token + bytes([0x1A, len(email)]) + email),
    )
    assert (connect["text"], log_in["json"]["password"]) == ("40", "<<input.password>>")
    assert (event["prefix"], event["json"]) == ("42", ["invite", {"email": "<<gen.email>>"}])
    assert binary["protobuf"] == {1: 2, 2: "<<got.send_2.field_2>>", 3: "<<gen.email>>"}


def test_stomp_keeps_its_grammar_and_loses_its_data(tmp_path):
    (person,) = people(1)
    body, hello = json.dumps({"name": person.name}), "CONNECT\naccept-version:1.2\n\n\0"
    head = f"SEND\ndestination:/app/chat\nsender:{person.email}\ncontent-length:{len(body)}\n\n"
    connect, send = steps_of(
        tmp_path, (">", hello), ("<", "CONNECTED\nversion:1.2\n\n\0"), (">", f"{head}{body}\0")
    )
    assert (connect["text"], connect["wait_for"]) == (hello, {"contains": "CONNECTED"})
    assert send["prefix"] == "SEND\ndestination:/app/chat\nsender:<<gen.sender>>\n\n"
    assert (list(send["json"]), send["suffix"]) == (["name"], "\0")
    assert not leaked([person], json.dumps(send).encode())


def test_a_lone_reply_is_awaited_unless_it_is_rare(tmp_path):
    save, saved = (">", '{"type":"save"}'), ("<", '{"type":"saved"}')
    first, second = steps_of(tmp_path, save, saved, save)
    assert (first["wait_for"], "wait_for" in second) == ({"json": {"$.type": "saved"}}, False)
    assert not any("wait_for" in step for step in steps_of(tmp_path, save, saved, save, save))


def test_a_signalr_call_keeps_its_method_and_waits_for_its_own_result(tmp_path):
    room = str(uuid.uuid4())
    _, create, join = steps_of(
        tmp_path,
        (">", '{"protocol":"json","version":1}\x1e'),
        (">", '{"arguments":[],"invocationId":"0","target":"MkZqRoom","type":1}\x1e'),
        ("<", f'{{"type":6}}\x1e{{"type":3,"invocationId":"0","result":"{room}"}}\x1e'),
        (">", f'{{"arguments":["{room}"],"target":"JoinZq","type":1}}\x1e'),
    )
    assert (create["json"]["target"], create["suffix"]) == ("MkZqRoom", "\x1e")
    assert create["wait_for"] == {"json": {"$.invocationId": "0"}}
    assert join["json"]["arguments"][0].startswith("<<got.")


@pytest.mark.parametrize(
    "hello",
    [
        "CONNECT\nlogin:%s\npasscode:%s\n\n\0",
        json.dumps(["CONNECT\nlogin:%s\npasscode:%s\n\n\0"]),
        '40{"username":"%s","password":"%s"}',
    ],
)
def test_a_password_that_opens_a_connection_is_a_login(tmp_path, hello):
    (connect,) = steps_of(tmp_path, (">", hello % ("mrt7x", secrets.token_hex(8))))
    assert "<<input.username>>" in str(connect) and "<<input.password>>" in str(connect)
