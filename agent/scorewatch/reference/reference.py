"""What healthy means for a model: frozen values, how well they are known, and how much they vary from day to day."""

from __future__ import annotations

from collections.abc import Collection
from itertools import accumulate
from typing import Literal

import msgspec
import numpy as np

from scorewatch.stats.accumulator import Accumulator
from scorewatch.stats.calibration import isotonic
from scorewatch.stats.drift import OutputProfile, estimated
from scorewatch.stats.metric import Metric
from scorewatch.stats.reading import Reading
from scorewatch.tasks.binary.reading import Binary
from scorewatch.time import DAY, date_text
from scorewatch.windows.history import History, Period
from scorewatch.windows.panes import WHOLE, Scope

# The dispersion taken where there are no days to measure it on, as with a model card.
ASSUMED_DISPERSION = 3.0
_CURVE_POINTS = 400


class Level(msgspec.Struct, array_like=True, frozen=True):
    value: float
    variance: float = 0.0
    evidence: int = 0
    dispersion: float = ASSUMED_DISPERSION  # day-to-day variance over what sampling alone explains
    firm: bool = True  # false while it is still being learned


Levels = dict[str, Level]


class Reference(msgspec.Struct, frozen=True):
    source: Literal["learning", "learned", "dates", "holdout", "values", "model card"]
    levels: Levels
    period: tuple[int, int] | None = None
    days: int = 0
    segments: dict[str, dict[str, Levels]] = {}
    outputs: OutputProfile | None = None
    # Of a binary model: scores with positive and negative weight, the map from score to outcome rate, and what that
    # map estimates for the reference itself.
    histogram: tuple[list[float], list[float], list[float]] | None = None
    calibration: tuple[list[float], list[float]] | None = None
    estimated: dict[str, float] = {}

    def of(self, scope: Scope) -> Levels:
        """References span versions, so a new version is held to the monitor's."""
        return self.levels if scope.segment is None else self.segments.get(scope.segment, {}).get(scope.value or "", {})

    def firm(self, scope: Scope) -> Levels:
        return {key: level for key, level in self.of(scope).items() if level.firm}

    def __str__(self) -> str:
        dates = f"{date_text(self.period[0])} to {date_text(self.period[1] - 1)}" if self.period else ""
        return {
            "learning": f"still being learned, {self.days} settled days so far",
            "learned": f"learned from {self.days} settled days, {dates}",
            "dates": f"set from {dates}",
            "holdout": "set from a holdout file",
            "values": "stated values",
            "model card": "the model card's values",
        }[self.source]


def with_values(
    reference: Reference | None, values: dict[str, float], source: Literal["values", "model card"]
) -> Reference:
    """Stated values are exact. What was learned still says how much days vary, and covers the other metrics."""
    levels = dict(reference.levels) if reference else {}
    for key, value in values.items():
        known = levels.get(key)
        levels[key] = Level(value, dispersion=known.dispersion if known and known.firm else ASSUMED_DISPERSION)
    return msgspec.structs.replace(reference, source=source, levels=levels) if reference else Reference(source, levels)


def build(
    history: History,
    days: list[int],
    source: Literal["learning", "learned", "dates", "holdout"],
    watched: Collection[Metric],
    without: Collection[str] = (),
) -> Reference | None:
    """None if these days hold too little. While learning, only the whole population's watched metrics are kept."""
    catalogue = history.catalogue
    period = Period(days[0], days[-1] + DAY)

    def measure(scope: Scope, metrics: Collection[Metric]) -> tuple[Reading, Levels]:
        layouts = catalogue.task.layouts(scope.segment is not None)
        selected = (history.select(scope, Period(day, day + DAY), True, without) for day in days)
        daily = [Accumulator(layouts, panes) for panes in selected if panes]
        reading = catalogue.read(daily, max(len(daily), 1) * DAY, scope.segment is not None)
        varied = metrics if scope == WHOLE and source != "learning" else watched
        return reading, _levels(reading, daily, metrics, varied) if reading.evidence >= reading.enough else {}

    whole, levels = measure(
        WHOLE, [*watched, *catalogue.headlines] if source == "learning" else catalogue.metrics.values()
    )
    if not levels:
        return None
    if source == "learning":
        tentative = {key: msgspec.structs.replace(level, firm=False) for key, level in levels.items()}
        return Reference(source, tentative, period, len(days))
    segments: dict[str, dict[str, Levels]] = {}
    for scope in history.panes.segments(*period):
        if found := measure(scope, [*watched, *catalogue.headlines, catalogue["samples"]])[1]:
            segments.setdefault(scope.segment or "", {})[scope.value or ""] = found
    reference = Reference(source, levels, period, len(days), segments, OutputProfile.of(whole))
    if not isinstance(whole, Binary) or whole.curve is None:
        return reference
    scores, positives, negatives = whole.histogram
    calibration = isotonic(scores, positives, negatives)
    # Fewer points, cut evenly by both classes, draw the same curves.
    groups = ((positives.cumsum() / positives.sum() + negatives.cumsum() / negatives.sum()) * _CURVE_POINTS / 2).astype(
        int
    )
    starts = np.unique(groups, return_index=True)[1]
    histogram = scores[starts].tolist(), *(np.add.reduceat(side, starts).tolist() for side in (positives, negatives))
    return msgspec.structs.replace(
        reference, histogram=histogram, calibration=calibration, estimated=estimated(whole, calibration)
    )


def _levels(
    whole: Reading, daily: list[Accumulator], metrics: Collection[Metric], varied: Collection[Metric]
) -> Levels:
    """Leaving out one day at a time measures the dispersion of any metric, with no formula of its own."""
    layouts = whole.accumulator.layouts
    count = len(daily)

    def running(days: list[Accumulator]) -> list[list[Accumulator]]:
        return [[], *([merged] for merged in accumulate(days[:-1], lambda a, b: Accumulator(layouts, [a, b])))]

    others = zip(running(daily), reversed(running(daily[::-1])), strict=True) if count > 1 else ()
    rests = [type(whole)(whole.settings, Accumulator(layouts, a + b), (count - 1) * DAY) for a, b in others]
    levels = {}
    for metric in metrics:
        if (estimate := metric.of(whole)) is not None:
            dispersion = ASSUMED_DISPERSION
            if estimate.variance and rests and metric in varied:
                values = [rest.value for rest in map(metric.of, rests) if rest is not None]
                measured = (count - 1) * float(np.var(values)) / estimate.variance if values else 0.0
                # A few days can be alike by luck, so the less there is to go on, the more is assumed.
                dispersion = max(measured, 1.0) * (1 + (ASSUMED_DISPERSION - 1) * min(8 / count**2, 1.0))
            levels[metric.key] = Level(estimate.value, estimate.variance or 0.0, whole.evidence, dispersion)
    return levels
