"""Pickles of columns, small and quick. Only an import's own processes can write to them."""

from __future__ import annotations

import io
import pickle
from collections.abc import Sequence
from typing import Any, Generic, TypeVar

import numpy as np

Value = TypeVar("Value")

_FEW = 64  # A shorter column is not worth a closer look.
_SIZES = np.uint8, np.uint16, np.uint32


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """Numbers are stored above their least, in as few bytes as their range needs."""
        if type(value) is not np.ndarray or value.dtype.kind != "i" or value.size < _FEW:
            return NotImplemented
        low, high = value.min(), value.max()
        if low == high:
            return np.full, (value.shape, int(low), value.dtype)
        size = next((each for each in _SIZES if int(high) - int(low) <= np.iinfo(each).max), None)
        return (_widened, ((value - low).astype(size), low)) if size else NotImplemented


def _widened(offsets: Any, low: Any) -> Any:
    numbers = offsets.astype(low.dtype)
    numbers += low
    return numbers


def dumps(value: object) -> bytes:
    """For the spill, where each byte takes fresh memory or disk."""
    _Pickler(file := io.BytesIO(), pickle.HIGHEST_PROTOCOL).dump(value)
    return file.getvalue()


class AsLines:
    """Unpickles as the list that it is given. Many texts pickle several times as fast joined."""

    def __init__(self, values: Sequence[Any]) -> None:
        self._values = values

    def __reduce__(self) -> tuple[Any, ...]:
        values = self._values
        if len(values) >= _FEW and (kinds := set(map(type, values))) in ({str}, {bytes}):
            newline: Any = "\n" if str in kinds else b"\n"
            if (joined := newline.join(values)).count(newline) == len(values) - 1:
                return type(joined).split, (joined, newline)
        return list, (values,)


class Packed(Generic[Value]):
    """A pickled value. It passes through a process that has no use for it at no cost."""

    def __init__(self, data: bytes) -> None:
        self.data = data

    @staticmethod
    def of(value: Value) -> Packed[Value]:
        return Packed(dumps(value))

    def open(self) -> Value:
        value: Value = pickle.loads(self.data)
        return value
