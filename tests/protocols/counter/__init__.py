"""A toy protocol of lines, and the example to copy. `test_extending.py` installs and runs it.

NEW visits        ->  OK 5f3a9c01d2e47b68
ADD 5f3a9c... 3   ->  OK 3, or ERR UNKNOWN
"""

from replaykit.protocols.registry import Protocol, Scheme

PROTOCOL = Protocol(__name__, schemes={"counter": Scheme(7070)}, step_keys=("counter",))
