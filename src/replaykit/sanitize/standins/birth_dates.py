"""Stand-ins for the day, month and year of a birth date that is sent as three numbers."""

from __future__ import annotations

from replaykit.sanitize.standins.keyed_random import SecretKey

_RANGES = ((1, 12), (13, 28), (29, 31))


def birth_date_part(text: str, key: SecretKey) -> str:
    """Valid whichever part it is: a number that could be a month stays one."""
    number, rng = int(text), key.rng("parts of birth dates")
    for low, high in _RANGES:
        if low <= number <= high:
            low, high = (13, 28) if high == 31 else (low, high)  # Every month has these days.
            size = high - low + 1
            made = low + (number - low + rng.between(1, size - 1)) % size
            return str(made).zfill(len(text) if text[0] == "0" else 0)
    return str(number - rng.between(1, 5))  # An adult stays one.
