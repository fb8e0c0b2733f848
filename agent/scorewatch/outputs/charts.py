"""Lays a chart out in SVG coordinates. The markup, and so all escaping, is the template's."""

import math
from collections.abc import Callable
from typing import NamedTuple

from scorewatch.formatting import number
from scorewatch.review.document import Chart, Series
from scorewatch.time import DAY, ceil, instant_text

WIDTH = 360
HEIGHT = 210
LEFT = 48
RIGHT = 346
TOP = 8
BOTTOM = 172
Scale = Callable[[float], float]


class Shape(NamedTuple):
    style: str
    colour: int
    path: str


class Drawing(NamedTuple):
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    shapes: list[Shape]


def _ticks(low: float, high: float) -> list[float]:
    """Round numbers that span the range."""
    if high - low <= 1e-9 * max(abs(low), abs(high)):
        low = low - (abs(low) / 20 or 0.5)
        high = high + (abs(high) / 20 or 0.5)
    unit = 10.0 ** math.floor(math.log10((high - low) / 5))
    step = next(factor * unit for factor in (1, 2, 5, 10, 20) if (high - low) / (factor * unit) <= 5)
    return [index * step for index in range(math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9) + 1)]


def _label(value: float) -> str:
    size, suffix = next(
        ((size, suffix) for size, suffix in ((1e9, "G"), (1e6, "M"), (1e4, "k")) if abs(value) >= size), (1, "")
    )
    return f"{value / (1e3 if suffix == 'k' else size):.4g}{suffix}" if abs(value) < 1e12 else number(value)


def _scale(low: float, high: float, start: float, end: float) -> Scale:
    return lambda value: round(start + (end - start) * min(max((value - low) / (high - low or 1), 0), 1), 1)


def _path(series: Series, x: Scale, y: Scale) -> str:
    points = series.points
    if series.style == "dots":
        return "".join(f"M{x(a)} {y(b)}h0" for a, b in points)
    if series.style == "bars":
        half = 0.42 * (x(points[-1][0]) - x(points[0][0])) / max(len(points) - 1, 1)
        return "".join(f"M{x(a) - half:.1f} {y(0)}V{y(b)}h{2 * half:.1f}V{y(0)}z" for a, b in points)
    if series.style == "band":
        points = [(a, low) for a, low, _ in points] + [(a, high) for a, _, high in reversed(points)]
    return "M" + "L".join(f"{x(a)} {y(b)}" for a, b in points)


def draw(chart: Chart) -> Drawing:
    filled = [series for series in chart.series if series.points]
    xs = [point[0] for series in filled for point in series.points]
    ys = [value for series in filled for point in series.points for value in point[1:]]
    y_ticks = _ticks(*(chart.y_range or (min(ys), max(ys))))
    if chart.x_scale == "time":
        low = int(min(xs))
        high = int(max(xs))
        step = DAY * next((days for days in (1, 2, 7, 14, 28, 56, 91, 182) if (high - low) / DAY / days <= 5), 365)
        pattern = "%b %d" if high - low < 300 * DAY else "%b %Y"
        x = _scale(low, high, LEFT, RIGHT)
        x_ticks = [(t, instant_text(t, pattern)) for t in range(ceil(low, step), high + 1, step)]
        labels = [(x(tick), text) for tick, text in x_ticks]
    else:
        ticks = _ticks(min(xs), max(xs))
        x = _scale(ticks[0], ticks[-1], LEFT, RIGHT)
        labels = [(x(tick), _label(tick)) for tick in ticks]
    y = _scale(y_ticks[0], y_ticks[-1], BOTTOM, TOP)
    return Drawing(
        labels,
        [(y(tick), _label(tick)) for tick in y_ticks],
        [Shape(s.style, s.colour, _path(s, x, y)) for s in filled],
    )
