"""Regular expressions that find a value by its surroundings, and quote only the app's own words."""

from __future__ import annotations

import re
from collections.abc import Sequence

from replaykit.correlate.entities import is_safe_name
from replaykit.detect.words import is_vocabulary

_LABEL = re.compile(r"([A-Za-z_][\w-]{0,40})([^\w]{1,16})\Z", re.ASCII)
_SHAPES = (r"\d", r"[0-9a-f]", r"[\w-]", r"[\w.~+/=-]")


def _quoted(text: str) -> str:
    return re.sub(r"\s+", r"\\s*", re.sub(r"[.^$*+?{}()\[\]\\|]", r"\\\g<0>", text))


def path_pattern(segments: Sequence[str], index: int) -> str:
    """Matches links of the same route, and captures one segment."""
    parts = [
        _quoted(segment) if is_vocabulary(segment) and not segment.isdigit() else "[^/]+"
        for segment in segments
    ]
    parts[index] = r"(\d+)" if segments[index].isdigit() else "([^/?#]+)"
    return f"(?:^|/){'/'.join(parts)}/?(?:[?#]|$)"


def context_pattern(text: str, spelling: str) -> tuple[str, str] | None:
    """The name that stands before a value in a text, and a pattern that captures the value."""
    spot = (
        re.search(rf"(?<![^\W_]){re.escape(spelling)}(?![^\W_])", text)
        if spelling in text
        else None
    )
    if not spot:
        return None
    before, after = text[max(0, spot.start() - 60) : spot.start()], text[spot.end() :][:1]
    shape = next((shape for shape in _SHAPES if re.fullmatch(f"{shape}+", spelling)), None)
    if after.strip() and after not in spelling and (after in "\"'<" or not shape):
        group = f"([^{_quoted(after)}]+)"
    else:
        group = f"({shape}+)" if shape else r"(\S+)"
    label = _LABEL.search(before)
    if label and is_safe_name(label[1]):
        return label[1], _quoted(label[0]) + group
    if not before:
        return "", f"^{group}"
    if shape and len(spelling) >= 16:
        return "", f"(?<!{shape})({shape}{{{len(spelling)}}})(?!{shape})"
    return "", _quoted(before[-1]) + group
