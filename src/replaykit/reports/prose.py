"""Sentences for a terminal."""

from __future__ import annotations

import textwrap

from replaykit.reports.summary import printable

_WIDTH = 100


def wrapped(text: str, lead: str = "") -> str:
    """Lines that hang from `lead`. Options and paths stay whole, so that they can be copied."""
    return textwrap.fill(
        printable(text),
        _WIDTH,
        initial_indent=lead,
        subsequent_indent=" " * len(lead),
        break_long_words=False,
        break_on_hyphens=False,
    )
