"""Lays a chart out in SVG coordinates. The markup, and so all escaping, is the template's."""

import math
from collections.abc import Callable
from statistics import median
from typing import NamedTuple

from scorewatch.formatting import number
from scorewatch.review.document import Bars, Chart, Series
from scorewatch.time import DAY, ceil, date_text, instant_text, minute_text

WIDTH = 360
HEIGHT = 210
LEFT = 48
RIGHT = 346
TOP = 8
BOTTOM = 172
_BARS_WIDTH = 96
_BARS_HEIGHT = 26
Scale = Callable[[float], float]


class Shape(NamedTuple):
    style: str
    colour: int
    path: str


class Drawing(NamedTuple):
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    shapes: list[Shape]
    marks: list[tuple[float, str]]  # place and kind
    readings: list[tuple[float, str]]  # what to say when a place is pointed at, from left to right


def _ticks(low: float, high: float) -> list[float]:
    """Round numbers that span the range."""
    if high - low <= 1e-9 * max(abs(low), abs(high)):
        low = low - (abs(low) / 20 or 0.5)
        high = high + (abs(high) / 20 or 0.5)
    unit = 10.0 ** math.floor(math.log10((high - low) / 5))
    step = next(factor * unit for factor in (1, 2, 5, 10, 20) if (high - low) / (factor * unit) <= 5)
    return [index * step + 0.0 for index in range(math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9) + 1)]


def _label(value: float) -> str:
    for least, size, suffix in (1e12, 1, ""), (1e9, 1e9, "G"), (1e6, 1e6, "M"), (1e4, 1e3, "k"):
        if abs(value) >= least:
            return f"{value / size:.4g}{suffix}"
    return f"{value:.6g}"


def _scale(low: float, high: float, start: float, end: float) -> Scale:
    return lambda value: round(start + (end - start) * min(max((value - low) / (high - low or 1), 0), 1), 1)


def _stretches(series: Series) -> list[list[tuple[float, ...]]]:
    stretches: list[list[tuple[float, ...]]] = []
    for point in series.points:
        if not stretches or point[0] - stretches[-1][-1][0] > series.step:
            stretches.append([])
        stretches[-1].append(point)
    return stretches


def _path(series: Series, x: Scale, y: Scale) -> str:
    points = series.points
    if series.style == "dots":
        return "".join(f"M{x(a)} {y(b)}h0" for a, b in points)
    if series.style == "bars":
        half = 0.42 * (x(points[-1][0]) - x(points[0][0])) / max(len(points) - 1, 1)
        return "".join(f"M{x(a) - half:.1f} {y(0)}V{y(b)}h{2 * half:.1f}V{y(0)}z" for a, b in points)
    parts = []
    for stretch in _stretches(series):
        outline = [(point[0], point[1]) for point in stretch]
        if series.style == "band":
            outline += [(place, high) for place, _, high in reversed(stretch)]
        parts.append("M" + "L".join(f"{x(a)} {y(b)}" for a, b in outline) + ("h0" if len(outline) == 1 else ""))
    return "".join(parts)


def _y_range(filled: list[Series]) -> tuple[float, float]:
    """Room for every value and for the usual intervals. An unusually wide one is cut off, not made room for."""
    values = [point[1] for series in filled if series.style != "band" for point in series.points]
    ends = [point[1:] for series in filled if series.style == "band" for point in series.points]
    reach = median(high - low for low, high in ends) if ends else 0.0
    lowest = min([*values, *(low for low, _ in ends)])
    highest = max([*values, *(high for _, high in ends)])
    return max(min(values) - reach, lowest), min(max(values) + reach, highest)


def _readings(chart: Chart, x: Scale) -> list[tuple[float, str]]:
    """Each band belongs to the line that follows it."""
    found: dict[float, list[str]] = {}
    band: dict[float, tuple[float, ...]] = {}
    for series in chart.series:
        if series.style == "band":
            band = {point[0]: point[1:] for point in series.points}
        elif series.style in ("line", "bars"):
            for place, value in series.points:
                ends = f" ({' to '.join(map(number, band[place]))})" if place in band else ""
                found.setdefault(place, []).append(f"{series.name} {number(value)}{ends}".strip())
            band = {}
    for mark in chart.marks:
        found.setdefault(mark.time, []).append(mark.text)
    if chart.x_scale == "time":
        names = {place: minute_text(int(place)) if place % DAY else date_text(int(place)) for place in found}
    else:
        names = {place: f"{chart.x_label} {number(place)}" for place in found}
    return [(x(place), f"{names[place]}: {', '.join(texts)}") for place, texts in sorted(found.items())]


def draw(chart: Chart) -> Drawing:
    filled = [series for series in chart.series if series.points]
    xs = [point[0] for series in filled for point in series.points]
    y_ticks = _ticks(*(chart.y_range or _y_range(filled)))
    if chart.x_scale == "time":
        low = int(min(xs))
        high = max(int(max(xs)), chart.until)
        step = DAY * next((days for days in (1, 2, 7, 14, 28, 56, 91, 182) if (high - low) / DAY / days <= 5), 365)
        pattern = "%b %d" if high - low < 300 * DAY else "%b %Y"
        x = _scale(low, high, LEFT, RIGHT)
        labels = [(x(tick), instant_text(tick, pattern)) for tick in range(ceil(low, step), high + 1, step)]
    else:
        ticks = _ticks(min(xs), max(xs))
        x = _scale(ticks[0], ticks[-1], LEFT, RIGHT)
        labels = [(x(tick), _label(tick)) for tick in ticks]
    y = _scale(y_ticks[0], y_ticks[-1], BOTTOM, TOP)
    shapes = [Shape(series.style, series.colour, _path(series, x, y)) for series in filled]
    marks: list[tuple[float, str]] = [(x(mark.time), mark.kind) for mark in chart.marks]
    return Drawing(labels, [(y(tick), _label(tick)) for tick in y_ticks], shapes, marks, _readings(chart, x))


def bar_paths(bars: Bars) -> list[str]:
    """For the shares before and now, side by side in each band."""
    width = _BARS_WIDTH / len(bars.before)
    top = max(*bars.before, *bars.now)
    return [
        "".join(
            f"M{(band + 0.42 * side) * width:.1f} "
            f"{_BARS_HEIGHT}v{-_BARS_HEIGHT * share / top:.1f}h{0.4 * width:.1f}V{_BARS_HEIGHT}z"
            for band, share in enumerate(shares)
        )
        for side, shares in enumerate(bars)
    ]
