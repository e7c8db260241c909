"""Every kind of step. A new protocol adds its module's KIND here."""

from replaykit.protocols.grpc import step as grpc
from replaykit.protocols.postgres import step as postgres
from replaykit.protocols.raw import step as raw
from replaykit.protocols.redis import step as redis
from replaykit.protocols.websocket import step as websocket
from replaykit.workload.steps import http

STEP_KINDS = (
    http.KIND,
    grpc.KIND,
    websocket.OPEN_KIND,
    websocket.MESSAGE_KIND,
    redis.KIND,
    postgres.KIND,
    raw.KIND,
    raw.DNS_KIND,
)
