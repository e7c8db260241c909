"""Every kind of step. A new protocol adds its module's KIND here."""

from replaykit.workload.steps import http

STEP_KINDS = (http.KIND,)
