"""Running replaykit under limits that the system enforces."""

import resource

from tests.support.programs import replaykit

MEMORY_BYTES = 1 << 30  # Of address space, which libraries reserve far more of than they use.
CPU_SECONDS = 30  # Unlike the clock, this does not depend on how busy the machine is.


def limited(*args, file_bytes=resource.RLIM_INFINITY, env=None):
    """Past the CPU limit the process dies; past the memory limit it reports a bug."""

    def set_limits():
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
        resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
        resource.setrlimit(resource.RLIMIT_FSIZE, (file_bytes, file_bytes))

    quiet = {"OPENBLAS_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "1", "PYTHONDONTWRITEBYTECODE": "1"}
    return replaykit(*args, env=quiet | (env or {}), preexec_fn=set_limits)
