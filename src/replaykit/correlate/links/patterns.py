"""Regular expressions that find a value by its surroundings, and quote only the app's own words."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

from replaykit.correlate.entities import is_control_name, is_safe_name
from replaykit.detect.quoting import Quoting
from replaykit.detect.words import is_vocabulary

_MAX_SPOTS = 3  # Occurrences of a value that are tried in one text.
# The word before a value, and the punctuation between them.
_LABEL = re.compile(r"([A-Za-z_][\w-]{0,40})([^\w]{1,16})\Z", re.ASCII)
# An id with words beside it, as in `storm-lantern_2` and `2-storm-lantern`.
NUMBERED_SLUG = re.compile(r"[^\W\d_][\w-]{2,}([-_])[1-9]\d*|[1-9]\d*([-_])[^\W\d_][\w-]{2,}")
_LEADING_LETTERS = re.compile(r"[A-Za-z]{3,16}+(?=\d)")
_HEX_ID = re.compile(r"[0-9a-f-]{24,}")  # One that begins with `bad` or `face` does so by chance.
_LEAST_GLUED = 6  # Characters that must follow the word, in `after_a_word`.
# After a word, these show that it is a name in code and not prose.
_NAMES_A_VALUE = re.compile(r"[:=(>]")
# Character classes for a value, the narrowest first.
_SHAPES = (r"\d", r"[0-9a-f]", r"[\w-]", r"[\w.~+/=-]")


def word_ends(text: str) -> range:
    """Where a word that a text begins with could end, by the letters alone."""
    if not (letters := _LEADING_LETTERS.match(text)) or _HEX_ID.fullmatch(text):
        return range(0)
    return range(3, min(letters.end(), len(text) - _LEAST_GLUED) + 1)


def after_a_word(text: str) -> list[str]:
    """The rest of a text after each word that it may begin with: `a81f3c` in `rooma81f3c`."""
    return [text[cut:] for cut in word_ends(text) if is_vocabulary(text[:cut])]


def _quoted(text: str) -> str:
    """Escape a text for a pattern, readably, and let its white space vary."""
    return re.sub(r"\s+", r"\\s*", re.sub(r"[.^$*+?{}()\[\]\\|]", r"\\\g<0>", text))


def id_in_slug(segment: str) -> str:
    if not (slug := NUMBERED_SLUG.fullmatch(segment)):
        return ""
    return segment.rpartition(slug[1])[2] if slug[1] else segment.partition(slug[2])[0]


def path_pattern(
    segments: Sequence[str], index: int, is_fixed: Callable[[str], bool], only_id: bool = False
) -> str:
    """A pattern for links of one route. Its group is a segment, or only the id in that slug."""
    parts = [
        _quoted(segment) if is_fixed(segment) and not segment[-1].isdigit() else "[^/]+"
        for segment in segments
    ]
    parts[index] = r"(\d+)" if segments[index].isdigit() else "([^/?#]+)"
    if slug := NUMBERED_SLUG.fullmatch(segments[index]):
        number = r"(\d+)" if only_id else r"\d+"
        whole = f"[^/?#]+{slug[1]}{number}" if slug[1] else f"{number}{slug[2]}[^/?#]+"
        parts[index] = whole if only_id else f"({whole})"
    return f"(?:^|/){'/'.join(parts)}/?(?:[?#]|$)"


def number_pattern(text: str, name: str, number: str) -> str | None:
    """A pattern for a small number that a script gives to `name`, as in `userId: 7`."""
    label = rf"""\b{_quoted(name)}["']?\s*[:=]\s*["']?"""
    is_there = is_control_name(name) and re.search(rf"{label}{re.escape(number)}\b", text)
    return rf"{label}(\d+)" if is_there else None


def _may_quote(label: re.Match[str], expected: str, gate: Quoting) -> bool:
    """Whether the word before a value may be written into a pattern.

    A word before `=` or `:` is a name in code. One before a space or a slash may be a person's.
    """
    word = label[1]
    if gate.hides(word) or not (is_control_name if word == expected else is_safe_name)(word):
        return False
    return word == expected or bool(_NAMES_A_VALUE.search(label[2])) or gate.vouches_for(word)


def context_patterns(
    text: str, spelling: str, expected: str, gate: Quoting
) -> Iterator[tuple[str, str]]:
    """Patterns that extract a value from a text, best first, as (name, pattern)."""
    spots = re.finditer(rf"(?<![^\W_]){re.escape(spelling)}(?![^\W_])", text)
    shape = next((shape for shape in _SHAPES if re.fullmatch(f"{shape}+", spelling)), None)
    unlabelled = ""
    for spot in islice(spots, _MAX_SPOTS) if spelling in text else ():
        before, after = text[max(0, spot.start() - 60) : spot.start()], text[spot.end() :][:1]
        if after.strip() and after not in spelling and (after in "\"'<" or not shape):
            group = f"([^{_quoted(after)}]+)"
        else:
            group = f"({shape}+)" if shape else r"(\S+)"
        label = _LABEL.search(before)
        if label and _may_quote(label, expected, gate):
            yield label[1], _quoted(label[0]) + group
            # In `name: "nonce", value: "abc"`, the word before tells it from other values.
            outer = _LABEL.search(before, 0, label.start())
            if outer and is_vocabulary(outer[1]) and _may_quote(outer, expected, gate):
                yield outer[1], _quoted(outer[0] + label[0]) + group
        else:
            unlabelled = unlabelled or (_quoted(before[-1]) if before else "^") + group
    if shape and len(spelling) >= 16 and spelling in text and not unlabelled.startswith("^"):
        yield "", f"(?<!{shape})({shape}{{{len(spelling)}}})(?!{shape})"
    if unlabelled:
        yield "", unlabelled
