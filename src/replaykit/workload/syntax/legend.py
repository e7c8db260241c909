"""The comment at the top of an imported workload, for a reviewer who has never seen one."""

from __future__ import annotations

from typing import Final

_CHAINS: Final = (
    "# A chain is one visitor's requests, in order. Names and texts are made-up stand-ins.",
    "# In brackets, got is from an earlier reply, gen is made anew, input is given to replay.",
)
_TIMELINE: Final = (
    "# A step is an endpoint, and each row of the timeline's file is one request to it.",
    "# In brackets, row differs by request, and `from` says where its values come from: got is",
    "# an earlier reply, gen is made anew, input is given at replay or by a login, and record",
    "# is looked up on the target before the load. Fixed values are constants or stand-ins.",
)
LEGEND_LINES: Final = (*_CHAINS, *_TIMELINE)


def with_legend(text: str, is_timeline: bool) -> str:
    """It goes below the first line, which tells editors where the schema is."""
    hint, _, rest = text.partition("\n")
    return "\n".join([hint, *(_TIMELINE if is_timeline else _CHAINS), rest])
