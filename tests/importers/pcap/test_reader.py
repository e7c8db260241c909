import contextlib

from hypothesis import given, settings
from hypothesis import strategies as st

from replaykit.errors import InputError
from tests.support.packets import frames_of, read
from tests.support.programs import ROOT

CAPTURE = (ROOT / "fixtures/captures/protocols.pcap").read_bytes()
FRAMES = frames_of(CAPTURE)


def contents(result):
    return sorted(result.pick("protocol", "origin", "method", "body", "status", "reply_body"))


def test_every_protocol_in_one_capture():
    result = read(CAPTURE)
    assert result.pick("protocol", "method") == [
        ("http", "POST"),
        ("http", "GET"),
        ("http", "GET"),
        ("websocket", "text"),
        ("http", "POST"),
        ("redis", "INCR"),
        ("postgres", "startup"),
        ("postgres", "query"),
        ("tcp", "send"),
        ("udp", "send"),
    ]
    assert (result.account.seen, result.account.caveats) == (0, {})
    assert (result.account.formats, result.account.clock["resolution"]) == (["pcap"], "1us")


@given(st.permutations(FRAMES * 2))
def test_order_and_duplicates_change_nothing_in_any_protocol(frames):
    assert contents(read(frames)) == contents(read(CAPTURE))


@settings(max_examples=300)
@given(
    st.dictionaries(st.integers(0, len(CAPTURE) - 1), st.integers(0, 255), max_size=30),
    st.integers(0, len(CAPTURE)),
)
def test_damage_raises_nothing_but_input_errors(changes, cut):
    damaged = bytes(changes.get(index, byte) for index, byte in enumerate(CAPTURE))
    for data in damaged, damaged[:cut]:
        with contextlib.suppress(InputError):
            assert all(duration >= -1 for duration in read(data).pick("duration_us"))


@given(st.sets(st.integers(0, len(FRAMES) - 1), max_size=12), st.integers(54, 200))
def test_loss_never_passes_off_a_cut_request_as_whole(lost, snap):
    result = read([frame for index, frame in enumerate(FRAMES) if index not in lost], snap=snap)
    known = {row for row in result.pick("protocol", "target", "body") if row[0] != "tcp"}
    assert known <= set(read(CAPTURE).pick("protocol", "target", "body"))
