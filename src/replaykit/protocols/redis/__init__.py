"""Redis: a step is one command, or a pipeline of commands that went out together.

`commands.py` knows what each argument of a command is for. From that, `values.py` separates the
command's own words, which stay, from keys and values, which the sanitizer judges.

In `SET user:81:email kim@x.example EX 60`, the layout of SET says that `EX 60` is an option, so it
stays. The key splits into the prefix words `user` and `email` and the id `81`. The key's last word
names the value, which is therefore replaced as an e-mail address.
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
