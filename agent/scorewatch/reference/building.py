"""Makes a reference from some days of a model's history."""

from collections.abc import Collection
from itertools import accumulate
from typing import Literal

import msgspec
import numpy as np

from scorewatch.reference.reference import Reference
from scorewatch.stats.accumulator import Accumulator
from scorewatch.stats.calibration import isotonic
from scorewatch.stats.change import ASSUMED_DISPERSION, Level, Levels
from scorewatch.stats.drift import OutputProfile
from scorewatch.stats.metric import Metric
from scorewatch.stats.reading import Reading
from scorewatch.time import DAY
from scorewatch.windows.history import History, Period, Trust
from scorewatch.windows.panes import WHOLE, Scope

_CURVE_POINTS = 400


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
        layouts = catalogue.reading_type.layouts(scope.segment is not None)
        selected = (history.select(scope, Period(day, day + DAY), Trust.COMPLETE, without) for day in days)
        daily = [Accumulator(layouts, panes) for panes in selected if panes]
        reading = history.merged(daily, max(len(daily), 1) * DAY, scope.segment is not None)
        varied = metrics if scope == WHOLE and source != "learning" else watched
        return reading, _levels(reading, daily, metrics, varied) if reading.evidence >= reading.enough else {}

    whole, levels = measure(
        WHOLE, [*watched, *catalogue.headlines] if source == "learning" else catalogue.metrics.values()
    )
    if not levels:
        return None
    if source == "learning":
        tentative = {key: msgspec.structs.replace(level, established=False) for key, level in levels.items()}
        return Reference(source, tentative, period, len(days))
    segments: dict[str, dict[str, Levels]] = {}
    for scope in history.panes.segments(*period):
        if found := measure(scope, [*watched, *catalogue.headlines, catalogue["samples"]])[1]:
            segments.setdefault(scope.segment or "", {})[scope.value or ""] = found
    reference = Reference(source, levels, period, len(days), segments, OutputProfile.of(whole))
    if not (scored := whole.labelled_scores()):
        return reference
    scores, positives, negatives = scored
    calibration = isotonic(scores, positives, negatives)
    # Fewer points, cut evenly by both classes, draw the same curves.
    groups = ((positives.cumsum() / positives.sum() + negatives.cumsum() / negatives.sum()) * _CURVE_POINTS / 2).astype(
        int
    )
    starts = np.unique(groups, return_index=True)[1]
    histogram = scores[starts].tolist(), *(np.add.reduceat(side, starts).tolist() for side in (positives, negatives))
    return msgspec.structs.replace(
        reference, histogram=histogram, calibration=calibration, estimated=whole.estimated(calibration)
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
    rests = [whole.like(Accumulator(layouts, a + b), (count - 1) * DAY) for a, b in others]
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
