"""Running replaykit under limits that the system enforces."""

import resource

from tests.support.programs import replaykit

MEMORY_BYTES = 1 << 30  # Of address space, which libraries reserve far more of than they use.
CPU_SECONDS = 30  # Unlike the clock, this does not depend on how busy the machine is.


def limited(*args, file_bytes=resource.RLIM_INFINITY, env=None):
    """Past the CPU limit the process dies; past the memory limit it reports a bug."""
    limits = [
        (resource.RLIMIT_AS, MEMORY_BYTES),
        (resource.RLIMIT_CPU, CPU_SECONDS),
        (resource.RLIMIT_FSIZE, file_bytes),
    ]
    return replaykit(*args, env=env, limits=limits)
