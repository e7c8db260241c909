"""PostgreSQL: a step is a simple query, or a batch of the extended protocol, as readable SQL.

`batches.py` follows a connection's prepared statements and portals. `sql/` finds the literals and
parameters of a statement with their columns, and `values.py` marks them for the sanitizer.
At replay, `channel.py` logs in with `login.py`, and reads replies.

Take Parse, Bind, Execute and Sync for `SELECT * FROM users WHERE email = $1`. The four messages
become one step. `$1` is compared with `email`, so its value is the field `sql.email`, and gets a
stand-in. The SQL stays as it is.
"""

from replaykit.protocols.registry import Protocol, Scheme

PROTOCOL = Protocol(
    __name__,
    schemes={"postgres": Scheme(5432), "postgresql": Scheme(5432)},
    step_keys=("sql",),
    store_fields=("sql.",),
    target_example="postgres://USER:PASSWORD@HOST/DATABASE",
    layout={"sql": "text"},
)
