"""Numbers as people read them, alike in every message and report."""

from __future__ import annotations


def number(value: float) -> str:
    """Three significant digits, or a whole number with separators; never an exponent."""
    size = abs(value)
    if size >= 99.95 or value == int(value):
        return f"{value:,.0f}"
    places = 1 if size >= 9.995 else 2 if size >= 0.1 else 3 if size >= 0.01 else 5
    return f"{value:.{places}f}".rstrip("0").rstrip(".")


def milliseconds(value: float) -> str:
    return f"{number(value / 1000)} s" if value >= 10_000 else f"{number(value)} ms"


def percent(fraction: float) -> str:
    return f"{number(fraction * 100)}%"


def quantity(value: float, unit: str) -> str:
    """`unit` is ms, per_s, fraction or count."""
    if unit == "ms":
        return milliseconds(value)
    if unit == "fraction":
        return percent(value)
    return number(value) + ("/s" if unit == "per_s" else "")


def signed(fraction: float, metric: str) -> str:
    """A change: relative, or in percentage points for an error rate."""
    amount = fraction * 100
    if metric == "errors":
        return f"{amount:+.2f} pt" if round(amount, 2) else "0 pt"
    if amount > 9999:
        return "over +9,999%"
    return f"{amount:+,.{0 if abs(amount) >= 99.95 else 1}f}%" if round(amount, 1) else "0%"
