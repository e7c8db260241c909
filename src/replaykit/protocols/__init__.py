"""One folder for each protocol, and one line for it in `registry.py`.

Every folder uses the same file names. The core loads a file only when it needs that part.

    __init__.py  PROTOCOL: its URL schemes, its step keys, and the facts that the core asks for.
    wire.py      Bytes to messages and back, with no I/O. The other files share it.
    reader.py    READER: recognises a TCP connection in a PCAP, and cuts it into exchanges.
    compiler.py  COMPILER: turns an exchange into a step, with its values marked for the sanitizer.
    step.py      STEP_KINDS: the step's model and grammar. The workload's schema derives from them.
    driver.py    driver_for(): sends the step to the target, and checks the reply.

Take `SET user:81 kim` in a capture of Redis. `redis/reader.py` recognises the connection, and
yields the command with its `+OK` as one exchange. `redis/compiler.py` marks `81` and `kim` as
values, so the core links or replaces them, and writes `redis: [SET, user:47, ola]`. At replay,
`redis/step.py` loads that line, and `redis/driver.py` sends it on the session's connection.

A protocol that HTTP carries or opens declares `over_http`, and its `compiler.py` has a
`REQUEST_COMPILER` that claims those requests. HTTP's own parts are in the core, because sessions,
links and set-up are built on them; `http/` only points to them. `protobuf/` is not a protocol,
but code that gRPC and WebSocket share. Otherwise, protocols do not import each other.

docs/architecture.md has the steps to add one, and tests/protocols/counter is a small example.
"""
