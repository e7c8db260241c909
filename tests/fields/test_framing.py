"""The codecs of framing: only the payload is data, and a rewritten frame is well formed."""

import base64
import html
import json

import pytest
from engineio.payload import Payload
from hypothesis import given
from hypothesis import strategies as st
from socketio.packet import EVENT, Packet
from sockjs.protocol import messages_frame
from sonora.protocol import pack_trailers, wrap_message

from replaykit.fields import framing
from replaykit.fields.extract import Extractor, compile_extractor
from replaykit.fields.formats.lengths import after_units
from replaykit.fields.formats.pages.aspnet import records
from replaykit.fields.formats.sockets.engine_io import PACKETS
from replaykit.fields.http import part_nodes
from replaykit.fields.node import splice
from replaykit.fields.reply import Reply
from replaykit.fields.reply_values import reply_values
from replaykit.fields.tree import children
from replaykit.protocols.grpc import web_wire as grpc_web
from replaykit.protocols.grpc import wire as grpc
from replaykit.traffic.exchange import to_bytes
from replaykit.wire.errors import ProtocolError

OLD = "replaceme"
TEXTS = st.text('ab1 :|,"\\\n\x1eé\N{PACKAGE}', min_size=1, max_size=12)
PIECES = [
    "4", "42", "0", "2", "3:", "12:", "/chat,", "[", "]", "{", "}", '"a"', '{"a":1}', ",", "\x1e",
    "a[", "o\n", "SEND\n", "id:1\n", "content-length:3\n", "\n", "\0", "\\", "1|#||4|", "|",
    "\N{PACKAGE}", "\udcff", "__VIEWSTATE=", "&", "<partial-response>", "</partial-response>",
]  # fmt: skip


def units(text):
    return len(text.encode("utf-16-le")) // 2


def rewritten(body, new, media_type=""):
    """The body with `new` for every value that is OLD, however deep."""

    def text_of(node):
        if node.text == OLD:
            return new
        changes = [(child, text_of(child)) for child in children(node) or ()]
        return splice(node.text, [change for change in changes if change[1] != change[0].text])

    return text_of(part_nodes(("body", media_type, body))[0])


def event(text, namespace, ack):
    return "4" + Packet(EVENT, ["post", {"text": text}], namespace, ack).encode()


HEADS = st.tuples(st.sampled_from([None, "/chat", "/a/b-c"]), st.none() | st.integers(0, 10**6))


@given(st.lists(HEADS, min_size=1, max_size=4), TEXTS)
def test_a_rewritten_polling_body_is_read_by_socket_io(heads, new):
    body = "\x1e".join(event(OLD, *head) for head in heads)
    packets = Payload(encoded_payload=rewritten(body, new, PACKETS)).packets
    found = [Packet(encoded_packet=packet.data) for packet in packets]
    assert [(p.namespace, p.id, p.data) for p in found] == [
        (*head, ["post", {"text": new}]) for head in heads
    ]


@given(st.lists(HEADS, min_size=1, max_size=4), TEXTS)
def test_engine_io_3_lengths_follow_the_payload(heads, new):
    packets = ["2", *(event(OLD, *head) for head in heads)]
    rest = rewritten("".join(f"{len(p)}:{p}" for p in packets), new, PACKETS)
    found = []
    while rest:
        length, _, rest = rest.partition(":")
        wide, size = rest.encode("utf-16-le"), 2 * int(length)
        found.append(wide[:size].decode("utf-16-le"))
        rest = wide[size:].decode("utf-16-le")
    assert [Packet(encoded_packet=p[1:]).data[1]["text"] for p in found[1:]] == [new] * len(heads)


@given(HEADS, TEXTS)
def test_an_envelope_holds_its_json_and_names_its_answer(head, text):
    message = event(text, *head).encode()
    prefix, payload, suffix, _ = framing.split_envelope(message)
    assert (prefix + payload + suffix, json.loads(payload)) == (message, ["post", {"text": text}])
    mark, (namespace, ack) = framing.answer_mark(message), head
    if ack is None:
        assert not mark
    else:
        assert mark in "4" + Packet(3, [], namespace, ack).encode()
        assert mark not in "4" + Packet(3, [], namespace, ack + 10**7).encode()


@given(st.lists(TEXTS, min_size=1, max_size=4))
def test_a_sockjs_batch_is_its_messages(texts):
    assert framing.unbatched(messages_frame(texts).encode()) == [text.encode() for text in texts]


@given(TEXTS)
def test_stomp_in_sockjs_keeps_its_grammar_and_drops_a_stale_length(new):
    body = json.dumps({"text": OLD})
    head = "SEND\ncontent-type:application/json\n"
    frame = f"{head}content-length:{len(body)}\n\n{body}\0"
    (sent,) = json.loads(rewritten(json.dumps([frame]), new))
    assert sent.startswith(f"{head}\n") and sent.endswith("\0")
    assert json.loads(sent[len(head) + 1 : -1]) == {"text": new}


@given(TEXTS)
def test_an_escaped_stomp_header_stays_escaped(new):
    def header_of(frame):
        (found,) = children(part_nodes(("body", "", frame))[0])
        return found

    frame = "SEND\nsender:a\\cb\n\n\0"
    assert header_of(frame).text == "a:b"
    sent = splice(frame, [(header_of(frame), new)])
    assert (header_of(sent).text, sent.count(":"), sent.count("\n")) == (new, 1, 3)


@given(TEXTS, TEXTS, TEXTS)
def test_units_are_counted_as_javascript_does(before, text, after):
    assert after_units(before + text + after, len(before), units(text)) == len(before + text)
    assert after_units(f"{text}\N{PACKAGE}", 0, units(text) + 1) is None


@given(st.lists(TEXTS, max_size=3), st.text('ab1+/=|<&"', min_size=1))
def test_partial_updates_give_their_state_as_a_page_does(panels, state):
    parts = [
        *(("updatePanel", "p", text) for text in panels),
        ("hiddenField", "__VIEWSTATE", state),
    ]
    delta = "".join(f"{units(text)}|{kind}|{name}|{text}|" for kind, name, text in parts)
    assert (records(delta), records(delta[:-1])) == (parts, None)
    update = f'<update id="j_id1:javax.faces.ViewState:0">{html.escape(state)}</update>'
    faces = f"<partial-response><changes>{update}</changes></partial-response>"
    for name, body in (("__VIEWSTATE", delta), ("javax.faces.ViewState", faces)):
        extract = compile_extractor(Extractor(html_input=name))
        assert extract(Reply(200, (), body.encode(), {})) == state


@given(st.lists(st.binary(max_size=20), max_size=4), st.sampled_from(["text", "binary"]))
def test_grpc_web_bodies_are_read_wherever_they_were_flushed(messages, form):
    frames = [wrap_message(False, False, message) for message in messages]
    frames.append(wrap_message(True, False, pack_trailers([("Grpc-Status", "5")])))
    body = b"".join(map(base64.b64encode, frames) if form == "text" else frames)
    plain, trailers = grpc_web.unwrap(body, form)
    assert (grpc.decode(plain, ""), trailers) == (messages, [(b"grpc-status", b"5")])
    assert grpc_web.unwrap(grpc_web.wrap(plain, form), form) == (plain, [])


def test_grpc_web_text_that_is_not_base64_is_a_protocol_error():
    with pytest.raises(ProtocolError):
        grpc_web.unwrap(b"<html>", "text")


@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join), st.sampled_from(["", PACKETS]))
def test_a_damaged_frame_loses_no_byte_and_raises_nothing(text, media_type):
    data = to_bytes(text)
    assert b"".join(framing.split_envelope(data)[:3]) == data
    assert framing.unbatched(data)
    framing.kind_of(data), framing.is_error(data), framing.answer_mark(data)
    list(reply_values(Reply(200, (), data, {})))
    for node in children(part_nodes(("body", media_type, text))[0]) or ():
        assert 0 <= node.start <= node.end <= len(text)
