import pytest
from hypothesis import given
from hypothesis import strategies as st

from replaykit.fields.redis_commands import argument_names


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
    ],
)
def test_arguments_are_named(command, names):
    assert [name or "-" for name in argument_names(command.split())] == names.split()


_WORDS = "eval zadd xadd xread script set blpop auth streams maxlen ~ limit 2 99999 ² x"


@given(st.lists(st.sampled_from(_WORDS.split()), min_size=1))
def test_every_word_of_any_command_gets_a_name(words):
    assert len(argument_names(words)) == len(words)
