"""Redis: a step is one command, or a pipeline of commands that went out together.

`commands.py` knows what each argument of a command is for. From that, `values.py` separates the
command's own words, which stay, from keys and values, which the sanitizer judges.
"""

from replaykit.protocols.registry import Protocol, Scheme

PROTOCOL = Protocol(
    __name__,
    schemes={"redis": Scheme(6379), "rediss": Scheme(6379, tls=True)},
    step_keys=("redis",),
    store_fields=("redis.",),
    program_key_fields=("redis.prefix",),
    layout={"redis": "one_line"},
)
