"""HTTP steps."""

from replaykit.workload.steps.http import KIND

STEP_KINDS = (KIND,)
