import pytest
from hypothesis import given
from hypothesis import strategies as st

from replaykit.protocols.redis.commands import argument_names
from replaykit.protocols.redis.compiler import _ADMINISTRATION
from tests.support.redis_server import running_redis


@pytest.mark.parametrize(
    ("command", "names"),
    [
        ("SET k nx EX 60 NX", "- key value - - -"),
        ("hset k email x phone y", "- key field email field phone"),
        ("ZADD k NX 1700000000 m 2 n", "- key - score member_id - member_id"),
        ("EVAL s 2 a b c", "- script - key key value"),
        ("XADD k MAXLEN ~ 1000 * name x", "- key - - - - field name"),
        (
            "XREADGROUP GROUP g c COUNT 5 STREAMS a b > 17-0",
            "- - group group - - - key key - entry_id",
        ),
        ("BLPOP a b 5", "- key key -"),
        ("SCAN 0 MATCH user:* COUNT 100", "- - - key - -"),
        ("CLIENT SETNAME jane", "- - value"),
        ("INCRBY k 4539148803436467", "- key value"),
        ("BF.ADD k anything", "- key value"),
        ("BF.MADD k id 4711", "- key value value"),
        ("XINFO CONSUMERS k workers", "- - key group"),
        ("XAUTOCLAIM k g c 60000 0-0 COUNT 25", "- key group group - - - -"),
        ("XCLAIM k g c 60000 17-0 18-0 JUSTID", "- key group group - entry_id entry_id -"),
        ("HEXPIRE k 60 NX FIELDS 2 a b", "- key - - - - field field"),
        ("SCRIPT LOAD s", "- - script"),
    ],
)
def test_arguments_are_named(command, names):
    assert [name or "-" for name in argument_names(command.split())] == names.split()


_WORDS = "eval zadd xadd xread script set blpop auth streams maxlen ~ limit 2 99999 ² x"


@given(st.lists(st.sampled_from(_WORDS.split()), min_size=1))
def test_every_word_of_any_command_gets_a_name(words):
    assert len(argument_names(words)) == len(words)


def documented(commands):
    """Each command's words and the forms of its arguments, from the reply to COMMAND DOCS."""
    for name, docs in commands.items():
        yield from documented(docs.get("subcommands", {}))
        for form in forms(docs.get("arguments", [])):
            yield [(word, "token") for word in name.upper().split("|")] + form


def forms(arguments):
    """Lists of (word, type) with every optional argument, and each alternative in one of them."""
    choices = [alternatives(argument) for argument in arguments]
    for number in range(max(map(len, choices), default=1)):
        yield [word for each in choices for word in each[number % len(each)]]


def alternatives(argument):
    kind, start = argument["type"], [(argument["token"], "token")] if "token" in argument else []
    if kind == "oneof":
        return [start + form for each in argument["arguments"] for form in alternatives(each)]
    if kind == "block":
        return [start + form for form in forms(argument["arguments"])]
    return [start + [("1", kind)] * (kind != "pure-token")]


def test_every_keyword_and_key_that_redis_documents_is_known_as_one():
    with running_redis() as server, server.client(protocol=3, decode_responses=True) as client:
        connection = client.connection_pool.get_connection()
        connection.send_command("COMMAND", "DOCS")
        commands = [*documented(connection.read_response())]
    assert len(commands) > 300
    wrong = []
    for command in commands:
        words = [word for word, _ in command]
        if words[0] in ("HELLO", "CLUSTER") or _ADMINISTRATION.fullmatch(
            f"{words[0]} {''.join(words[1:2])}"
        ):
            continue  # Import leaves these out, or takes their login out first.
        for (_, kind), name in zip(command, argument_names(words), strict=True):
            if name != {"token": None, "key": "key"}.get(kind, name):
                wrong.append(" ".join(words))
    assert wrong == []
