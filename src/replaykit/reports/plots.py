"""Charts as inline SVG. Colours and type come from the page's style sheet."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Final

from markupsafe import Markup

from replaykit.analysis.figures import number
from replaykit.reports.text import printable

_LEFT, _RIGHT, _TOP, _BOTTOM = 64, 22, 10, 24
COLOURS: Final = ("blue", "orange", "teal", "purple", "grey")


@dataclass(frozen=True)
class Series:
    name: str
    points: Sequence[tuple[float, float | None]]  # None leaves a gap
    colour: str = ""  # one of COLOURS, or red; by position if empty
    style: str = "line"  # or area, or dots for a line with marked points
    spreads: Sequence[tuple[float, float, float]] = ()  # (x, low, high) whiskers


@dataclass(frozen=True)
class Axis:
    label: Callable[[float], str] = number
    log: bool = False
    ticks: Sequence[float] = ()  # round numbers that span the data, if empty


class Scale:
    """Maps values to pixels. If `snug`, it ends at the data, and otherwise at round ticks."""

    def __init__(
        self, axis: Axis, values: Sequence[float], pixels: tuple[float, float], snug: bool
    ) -> None:
        self._warp: Callable[[float], float] = _log if axis.log else float
        low, high = min(values, default=0), max(values, default=0)
        ticks = list(axis.ticks) or (_log_ticks(low, high) if axis.log else _ticks(low, high, snug))
        ends = [*values, *axis.ticks] if snug and low < high else [*values, *ticks]
        self._low, self._high = self._warp(min(ends)), self._warp(max(ends))
        self._pixels = pixels
        self.ticks = [t for t in ticks if self._low - 1e-9 <= self._warp(t) <= self._high + 1e-9]

    def __call__(self, value: float) -> float:
        start, end = self._pixels
        share = (self._warp(value) - self._low) / ((self._high - self._low) or 1)
        return round(start + min(max(share, 0), 1) * (end - start), 1)


def chart(
    title: str,
    series: Sequence[Series],
    x: Axis,
    y: Axis,
    *,
    warmup: float = 0,
    limits: Sequence[tuple[str, float]] = (),
    marks: Sequence[tuple[str, float]] = (),
    size: tuple[int, int] = (520, 190),
) -> Markup:
    """A figure with a legend. `warmup` shades x from 0; `limits` are levels of y, `marks` of x."""
    width, height = size
    known = [(at, value) for each in series for at, value in each.points if value is not None]
    heights = [value for _, value in (*known, *limits)]
    heights += [end for each in series for _, *ends in each.spreads for end in ends]
    places = [at for each in series for at, _ in each.points]
    across = Scale(x, places, (_LEFT, width - _RIGHT), snug=True)
    up = Scale(y, heights if y.log else [0, *heights], (height - _BOTTOM, _TOP), snug=False)
    colours = [each.colour or COLOURS[n % len(COLOURS)] for n, each in enumerate(series)]
    parts = []
    if warmup:
        shade = {"x": _LEFT, "y": _TOP, "height": height - _BOTTOM - _TOP}
        parts.append(tag("rect", "warmup", width=round(across(warmup) - _LEFT, 1), **shade))
        parts.append(tag("text", "", "warm-up", x=_LEFT + 5, y=_TOP + 13))
    for tick in up.ticks:
        parts.append(tag("path", "grid", d=f"M{_LEFT} {up(tick)}H{width - _RIGHT}"))
        parts.append(tag("text", "end", y.label(tick), x=_LEFT - 8, y=up(tick) + 4))
    parts += (tag("text", "middle", x.label(t), x=across(t), y=height - 6) for t in across.ticks)
    for each, colour in zip(series, colours, strict=True):
        parts.append(tag("g", colour, Markup().join(_marks(each, across, up, (x, y)))))
    for name, level in limits:
        parts.append(tag("path", "limit", d=f"M{_LEFT} {up(level)}H{width - _RIGHT}"))
        below = up(level) < _TOP + 14
        parts.append(
            tag(
                "text",
                "end limit-name",
                name,
                x=width - _RIGHT,
                y=up(level) + (13 if below else -5),
            )
        )
    for name, at in marks:
        parts.append(tag("path", "limit", d=f"M{across(at)} {_TOP}V{height - _BOTTOM}"))
        parts.append(tag("text", "end limit-name", name, x=across(at) - 5, y=_TOP + 12))
    keys = [tag("span", f"key {c}", s.name) for s, c in zip(series, colours, strict=True) if s.name]
    caption = tag("figcaption", "", Markup().join([tag("b", "", title), *keys]))
    return tag("figure", "", caption + svg(title, size, parts))


def svg(
    description: str, size: tuple[int, int], parts: Sequence[Markup], classes: str = ""
) -> Markup:
    attributes = {"viewBox": f"0 0 {size[0]} {size[1]}", "role": "img", "aria-label": description}
    return tag("svg", classes, Markup().join(parts), **attributes)


def tag(name: str, classes: str = "", content: str = "", /, **attributes: object) -> Markup:
    """An element. Content and attribute values are escaped unless they are Markup."""
    pairs = {"class": classes, **attributes} if classes else attributes
    spelt = (Markup(' {}="{}"').format(key, printable(str(value))) for key, value in pairs.items())
    text = content if isinstance(content, Markup) else printable(content)
    return Markup("<{0}{1}>{2}</{0}>").format(name, Markup().join(spelt), text)


def _marks(series: Series, across: Scale, up: Scale, axes: tuple[Axis, Axis]) -> Iterator[Markup]:
    for _, group in itertools.groupby(series.points, key=lambda point: point[1] is None):
        run = [(at, value) for at, value in group if value is not None]
        if not run:
            continue
        line = "M" + "L".join(f"{across(at)} {up(value)}" for at, value in run)
        if series.style == "area":
            yield tag("path", "area", d=f"{line}V{up(0)}H{across(run[0][0])}Z")
        yield tag("path", "line", d=line)
        for at, value in run if series.style == "dots" or len(run) == 1 else ():
            hint = tag("title", "", f"{series.name} at {axes[0].label(at)}: {axes[1].label(value)}")
            yield tag("circle", "dot", hint, cx=across(at), cy=up(value), r=2.8)
    for at, low, high in series.spreads:
        yield tag("path", "line", d=f"M{across(at) - 4} {up(low)}h8m-4 0V{up(high)}m-4 0h8")


def round_step(least: float) -> float:
    """The first of 1, 2, 5, 10, 20... (at any power of ten) that is at least `least`."""
    power = 10.0 ** math.floor(math.log10(least))
    return next(power * times for times in (1, 2, 5, 10) if power * times >= least * (1 - 1e-9))


def _ticks(low: float, high: float, dense: bool) -> list[float]:
    high = high if high > low else low + 1
    step = round_step((high - low) / (8 if dense else 5))
    return [n * step for n in range(math.floor(low / step), math.ceil(high / step - 1e-9) + 1)]


def _log_ticks(low: float, high: float) -> list[float]:
    low, high = _log(low), _log(high)
    multiples = (
        (1,) if high - low > 2.5 else (1, 2, 5) if high - low > 0.8 else (1, 1.5, 2, 3, 5, 7)
    )
    powers = range(math.floor(low), math.floor(high) + 2)
    ticks = [times * 10.0**power for power in powers for times in multiples]
    first = max(n for n, tick in enumerate(ticks) if _log(tick) <= low + 1e-9)
    last = min(n for n, tick in enumerate(ticks) if _log(tick) >= high and n > first)
    return ticks[first : last + 1]


def _log(value: float) -> float:
    return math.log10(max(value, 1e-3))
