"""HTTP/1.1 and HTTP/2. The core is built on their parts, so this folder only points to them.

The codecs are in `wire/`, and the readers in `importers/`.

For example, to replay `http: GET /cart`, the core asks `step.py` here for the grammar, which is in
`workload/steps/http.py`. It asks `driver.py` for the driver, and gets one from `replay/drivers/`.
In an import, `compiler.py` leads to `compiler/http/` in the same way.
"""

from replaykit.protocols.registry import Protocol, Scheme

PROTOCOL = Protocol(
    __name__,
    schemes={"http": Scheme(80), "https": Scheme(443, tls=True)},
    step_keys=("http",),
    connections_are_people=True,
    tokens_authenticate=True,
    target_example="URL",
)
