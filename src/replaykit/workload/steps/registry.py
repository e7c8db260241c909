"""Every kind of step. A new protocol adds its module's KIND here."""

from replaykit.workload.steps import http, postgres, raw, redis

STEP_KINDS = (http.KIND, redis.KIND, postgres.KIND, raw.KIND, raw.DNS_KIND)
