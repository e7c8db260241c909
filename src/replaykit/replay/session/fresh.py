"""Generated values: a keyed permutation of a serial number, so no two serials give the same one.

Workers need no coordination, because serials come from global session numbers. Runs differ in key.
"""

from __future__ import annotations

import functools
import hashlib
import itertools
import math
import re
import string
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Final

from replaykit.replay.session.probe import StepFailed
from replaykit.workload.model import Gen

Maker = Callable[[int], object]

# Text has room enough when a value is this unlikely to be among those of another such run.
_MIN_TEXT_ROOM: Final = 1 << 32
_ROOM_PER_VALUE: Final = 1 << 20
_MAX_VARYING: Final = 64  # Characters; the rest of a long text stays as it is.
_HEX: Final = "0123456789abcdef"
_UUID: Final = re.compile(
    r"(.*?)([0-9a-f]{8}(-?)[0-9a-f]{4}\3([0-9a-f])[0-9a-f-]{19,21})(.*)", re.I
)
_DEFAULT_LIKE: Final = {
    "text": "a" * 16,
    "digits": "1" * 12,
    "number": "1" * 9,
    "phone": "+12025550100",
}
# In every North American area, 555-0100 to 555-0199 are reserved for fiction.
_AREAS: Final = tuple(
    str(decade * 10 + digit)
    for decade in (20, 21, 30, 31, 40, 41, 50, 51, 60, 61, 70, 71, 80, 81, 90, 91)
    for digit in range(2, 9)
)


def _keyed(key: str, purpose: str, size: int) -> int:
    digest = hashlib.shake_256(f"{key}/{purpose}".encode()).digest(size.bit_length() // 8 + 9)
    return int.from_bytes(digest) % size


@functools.lru_cache(maxsize=1024)
def _affine(key: str, size: int) -> tuple[int, int]:
    """`(a * n + b) % size` visits every number below `size` once.

    All keys walk one cycle, from different starts. Two runs of n values then overlap with a chance
    of 2n / size, where unrelated orders would have about n * n / size.
    """
    candidates = itertools.count(_keyed("", "step", size))
    return next(a for a in candidates if math.gcd(a, size) == 1), _keyed(key, "start", size)


def _shuffle(key: str, serial: int, size: int) -> int:
    step, start = _affine(key, size)
    return (step * serial + start) % size


def _alphabets(like: str) -> list[str]:
    """What each character may become. Punctuation can only be itself."""
    letters = "".join(filter(str.isalpha, like))
    is_hex = sum(map(str.isalnum, like)) >= 8 and re.fullmatch("[a-f]+|[A-F]+", letters)

    def alphabet(character: str) -> str:
        if not character.isalnum():
            return character
        if is_hex and any(map(str.isdigit, like)):
            return _HEX if letters.islower() else _HEX.upper()
        if character.isdigit():
            return string.digits
        return string.ascii_uppercase if character.isupper() else string.ascii_lowercase

    alphabets = [*map(alphabet, like[:_MAX_VARYING]), *like[_MAX_VARYING:]]
    if like[:1] != "0" and alphabets[:1] == [string.digits]:
        alphabets[0] = string.digits[1:]
    return alphabets


class _Shape:
    """Text with the length, punctuation and character classes of a model, grown when crowded."""

    def __init__(self, like: str, key: str, room_needed: Callable[[int], int]) -> None:
        self._key, self._room_needed = key, room_needed
        self._tiers = [self._tier(_alphabets(like))]

    @staticmethod
    def _tier(alphabets: list[str]) -> tuple[int, list[str]]:
        return math.prod(map(len, alphabets)), alphabets

    def __call__(self, serial: int) -> str:
        needed, position = self._room_needed(serial), 0
        while self._tiers[position][0] < needed:
            position += 1
            if position == len(self._tiers):
                self._tiers.append(self._tier(_grown(self._tiers[-1][1])))
        room, alphabets = self._tiers[position]
        number = _shuffle(self._key, serial, room)
        characters = []
        for alphabet in alphabets:
            number, digit = divmod(number, len(alphabet))
            characters.append(alphabet[digit])
        return "".join(characters)


def _grown(alphabets: list[str]) -> list[str]:
    """One more character in the longest run, so that a file's extension stays as long."""
    runs = [list(run) for _, run in itertools.groupby(alphabets, lambda a: len(a) > 1)]
    varying = [run for run in runs if len(run[0]) > 1]
    if not varying:
        return [*alphabets, string.ascii_lowercase]
    longest = max(varying[:-1] or varying if alphabets.count(".") else varying, key=len)
    longest.append(string.digits if longest[-1] == string.digits[1:] else longest[-1])
    return [alphabet for run in runs for alphabet in run]


def _uuid(like: str | None, key: str) -> Maker:
    found = _UUID.fullmatch(like or "")
    prefix, model, dash, version, suffix = found.groups() if found else ("", "", "-", "4", "")
    step, start = _affine(key, 1 << 128)
    # The low 62 bits are kept whole, and they alone make the value unique.
    kept = (1 << 128) - 1 & ~(0xF << 76 | 0x3 << 62)
    marks = int(version, 16) << 76 | 0x2 << 62
    is_upper = model.isupper()

    def make(serial: int) -> str:
        x = ((step * serial + start) & kept | marks).to_bytes(16).hex()
        x = x.upper() if is_upper else x
        if dash:
            return f"{prefix}{x[:8]}-{x[8:12]}-{x[12:16]}-{x[16:20]}-{x[20:]}{suffix}"
        return f"{prefix}{x}{suffix}"

    return make


def _phone(like: str, key: str) -> Maker:
    """Stay in the model's fictional block; only when it is used up, move on to the next blocks."""
    digits = "".join(filter(str.isdigit, like))
    layout = re.sub(r"\d", "{}", like.replace("{", "{{").replace("}", "}}"))
    american = (
        re.fullmatch(r"(1?)[2-9]\d{9}", digits) if like[:1] != "+" or like[1] == "1" else None
    )

    def make(serial: int) -> str:
        if american:
            block, position = divmod(serial, len(_AREAS) * 100)
            area, line = divmod(_shuffle(key, position, len(_AREAS) * 100), 100)
            fresh = f"{american[1]}{_AREAS[area]}{(55501 + block) % 100_000:05}{line:02}"
        else:
            block, position = divmod(serial, 1000)
            number = (int(digits or 0) // 1000 + block) * 1000 + _shuffle(key, position, 1000)
            fresh = str(number).zfill(len(digits))
        return layout.format(*fresh[len(fresh) - len(digits) :])

    return make


def _integer(gen: Gen, key: str) -> Maker:
    low = gen.min or 0
    size = (2**31 - 1 if gen.max is None else gen.max) - low + 1

    def make(serial: int) -> int:
        if serial >= size and gen.unique != "never":
            got = f"all {size} between min and max are used (widen them)"
            raise StepFailed("generator_error", "request", "a unique integer", got)
        return low + _shuffle(key, serial, size)

    return make


def _maker(gen: Gen, like: str | None, key: str) -> Maker:
    def room_needed(serial: int) -> int:
        if gen.unique == "never":
            return 1
        if gen.unique == "across_runs" and gen.kind in ("text", "email"):
            return max(_MIN_TEXT_ROOM, serial * _ROOM_PER_VALUE)
        return serial + 1

    model = like or _DEFAULT_LIKE.get(gen.kind, "")
    match gen.kind:
        case "uuid":
            return _uuid(like, key)
        case "int":
            return _integer(gen, key)
        case "counter":
            first = _keyed(key, "counter", 1 << 52) if gen.unique == "across_runs" else 1
            return lambda serial: first + serial
        case "phone":
            return _phone(model, key)
        case "email":
            local, _, domain = model.rpartition("@")
            shape = _Shape(local or "a" * 12, key, room_needed)
            ending = f"@{gen.domain or domain or 'example.test'}"
            return lambda serial: shape(serial) + ending
        case "number":
            shape = _Shape(model, key, room_needed)
            return lambda serial: int(shape(serial))
    return _Shape(model, key, room_needed)


class Generators:
    """The makers of one run. `ordinal` tells a generator's values apart within that run."""

    def __init__(self, gens: Mapping[str, Gen], run_id: str, random_seed: int) -> None:
        self._gens, self._run_id, self._seed = gens, run_id, str(random_seed)
        # Generators whose values could be equal take turns in one sequence of serials.
        self._lane_counts: Counter[str] = Counter()
        self._lanes: dict[str, int] = {}
        for name, gen in gens.items():
            self._lanes[name] = self._lane_counts[_family(gen)]
            self._lane_counts[_family(gen)] += 1
        self.maker = functools.lru_cache(maxsize=4096)(self._maker)

    def _maker(self, name: str, like: str | None = None) -> Maker:
        """A function from an ordinal to the value."""
        gen = self._gens[name]
        if gen.unique == "never" and gen.kind != "counter":
            draw, seed = _maker(gen, like or gen.like, self._seed), self._seed
            return lambda ordinal: draw(_keyed(seed, f"{name}/{ordinal}", 1 << 62))
        make = _maker(gen, like or gen.like, self._run_id)
        lane, lanes = self._lanes[name], self._lane_counts[_family(gen)]
        return make if lanes == 1 else lambda ordinal: make(ordinal * lanes + lane)


def _family(gen: Gen) -> str:
    return "never" if gen.unique == "never" else {"number": "digits"}.get(gen.kind, gen.kind)
