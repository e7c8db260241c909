"""Hand-written Redis steps on a real server."""

import secrets

import pytest

from replaykit.errors import InputError
from replaykit.results.model import Invalid
from tests.support.redis_server import running_redis
from tests.support.stores import chain_of, replay

PING = ["redis: [PING], expect: {reply: PONG}"]


@pytest.fixture(scope="module")
def server():
    with running_redis(secrets.token_hex(8)) as running:
        yield running


def url(server, database=0):
    return f"redis://:{server.password}@127.0.0.1:{server.port}/{database}"


def test_replies_are_compared_and_captured(server):
    steps = [
        'redis: [[MULTI], [SET, "k:<<gen.k>>", "a\\r\\nb"], [INCR, n], [EXEC]], expect: {}',
        'redis: [GET, "k:<<gen.k>>"], expect: {}, capture: {text: {json: $}}',
        "redis: [RPUSH, copies, <<got.s1.text>>], expect: {}",
        'redis: [MGET, "k:<<gen.k>>", absent], expect: {reply: [<<got.s1.text>>, null]}',
    ]
    workload = chain_of("redis", steps, top="gen: {k: {kind: uuid, unique: across_runs}}")
    assert replay(workload, url(server, 3), iterations=20, concurrency=5).failures == []
    with server.client(db=3) as client:
        assert client.lrange("copies", 0, -1) == [b"a\r\nb"] * 20


@pytest.mark.parametrize(
    ("step", "got"),
    [
        ("redis: [NOSUCH, private], expect: {}", "error ERR"),
        ("redis: [[MULTI], [SET, s, x], [LPOP, s], [EXEC]], expect: {}", "error WRONGTYPE"),
        ("redis: [PING], expect: {error: WRONGTYPE}", "no error"),
        ("redis: [ECHO, a], expect: {reply: b}", "another reply"),
        ("redis: [BLPOP, nothing, 5], expect: {}", "none"),
    ],
)
def test_a_wrong_outcome_fails_the_step(server, step, got):
    workload = chain_of(
        "redis", [step], top=f"failure: {{timeout: {0.2 if got == 'none' else 30}s}}"
    )
    assert [failure[2] for failure in replay(workload, url(server)).failures] == [got]


def test_published_messages_are_not_taken_for_replies(server):
    steps = [
        "redis: [HELLO, 3], expect: {}",
        "redis: [SUBSCRIBE, a, b], expect: {}",
        "redis: [PUBLISH, a, hello], expect: {reply: 1}",
        "redis: [ECHO, last], expect: {reply: last}",
    ]
    assert replay(chain_of("redis", steps), url(server)).failures == []


def test_a_session_does_not_inherit_another_ones_database(server):
    steps = ["redis: [INCR, here], expect: {}", "redis: [SELECT, 9], expect: {}"]
    assert replay(chain_of("redis", steps), url(server, 8), iterations=3).failures == []
    with server.client(db=8) as client:
        assert client.get("here") == b"3"


@pytest.mark.parametrize("login", ["", ":wrong@"])
def test_a_refused_login_makes_the_run_invalid(server, login):
    outcome = replay(chain_of("redis", PING), f"redis://{login}127.0.0.1:{server.port}")
    assert outcome.invalid == [Invalid.CREDENTIALS_REFUSED]


def test_a_password_that_the_target_does_not_need_is_harmless():
    with running_redis() as server:
        workload = chain_of("redis", ["redis: [AUTH], expect: {}", *PING])
        assert replay(workload, f"redis://:unused@127.0.0.1:{server.port}").failures == []


@pytest.mark.parametrize("command", ["GET key", "[]", "[<<input.verb>>, key]", "<<row.all>>"])
def test_a_command_is_a_list_that_starts_with_its_name(command):
    with pytest.raises(InputError, match=r"w\.yaml:\d"):
        chain_of("redis", [f"redis: {command}, expect: {{}}"], top="input: {verb: {}}")
