"""Quantiles of Student's t distribution.

This is all that we would need from scipy, which would add 143 MB to an install.
The tests check it against scipy.
"""

from __future__ import annotations

import itertools
import math
from functools import lru_cache
from statistics import NormalDist
from typing import Final

_NORMAL_FROM: Final = 1e7  # With more degrees of freedom, t and normal agree to a millionth.
_PRECISION: Final = 1e-9


@lru_cache(maxsize=4096)
def critical_t(tail: float, freedom: float) -> float:
    """The value that t exceeds with a chance of `tail`, which is at most a half."""
    t = -NormalDist().inv_cdf(tail)
    if freedom >= _NORMAL_FROM or not t:
        return t
    # Newton's method. The normal quantile is below the answer and the tail is convex,
    # so each step moves up and none overshoots.
    while (step := (_upper_tail(t, freedom) - tail) / _density(t, freedom)) > _PRECISION * t:
        t += step
    return t


def _density(t: float, freedom: float) -> float:
    scale = math.lgamma((freedom + 1) / 2) - math.lgamma(freedom / 2)
    decay = (freedom + 1) / 2 * math.log1p(t * t / freedom)
    return math.exp(scale - decay) / math.sqrt(freedom * math.pi)


def _upper_tail(t: float, freedom: float) -> float:
    """Half of I_x(freedom / 2, 1 / 2), the incomplete beta function at x = f / (f + t²)."""
    x, factor = freedom / (freedom + t * t), t * _density(t, freedom)
    if t > 1:
        return factor * _beta_fraction(freedom / 2, 0.5, x) / freedom
    # Near the centre, the fraction of the complement converges much sooner.
    return 0.5 - factor * _beta_fraction(0.5, freedom / 2, t * t / (freedom + t * t))


def _beta_fraction(a: float, b: float, x: float) -> float:
    """The continued fraction of the incomplete beta function, by Lentz's method."""
    value, upper, lower = 1.0, 1.0, 0.0
    for m in itertools.count():
        odd = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
        even = (m + 1) * (b - m - 1) * x / ((a + 2 * m + 1) * (a + 2 * m + 2))
        before = value
        for term in (odd, even):
            lower, upper = 1 / (1 + term * lower), 1 + term / upper
            value *= upper * lower
        if not abs(value / before - 1) > 1e-14:
            break
    return 1 / value
