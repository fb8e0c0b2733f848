"""Makes a reference from some days of a model's history."""

from collections.abc import Collection

import numpy as np
from msgspec.structs import replace

from scorewatch.columns import Array
from scorewatch.reference.reference import Reference, Source
from scorewatch.stats.change import Levels, levels_of
from scorewatch.stats.drift import OutputProfile
from scorewatch.stats.metric import Metric
from scorewatch.time import DAY
from scorewatch.windows.history import History, Period
from scorewatch.windows.panes import WHOLE, Scope

_CURVE_POINTS = 400


def build(
    history: History,
    days: list[int],
    source: Source,
    watched: Collection[Metric],
    without: Collection[str] = (),
    version: str | None = None,
) -> Reference | None:
    """None if these days hold too little. While learning, only the whole population's watched metrics are kept."""
    catalogue = history.catalogue
    period = Period(days[0], days[-1] + DAY)
    whole = history.over(Scope(version), days, without)
    if whole.evidence < whole.enough:
        return None
    if source == "learning":
        tentative = {key: replace(level, established=False) for key, level in levels_of(whole, watched, {}).items()}
        return Reference(source, tentative, period, len(days))
    levels = {WHOLE: levels_of(whole, catalogue.metrics.values(), {})}
    for scope in history.tracked_segments(period):
        reading = history.over(scope._replace(version=version), days, without)
        if reading.evidence >= reading.enough:
            levels[scope] = levels_of(reading, [*watched, catalogue["samples"]], {})
    calibration = whole.calibration()
    reference = Reference(
        source,
        {},
        period,
        len(days),
        outputs=OutputProfile.of(whole),
        histogram=_thinned(whole.labelled_scores()),
        calibration=calibration,
        estimated=whole.estimated(calibration) if calibration else {},
        version=version,
    )
    return reference.with_levels(levels)


def _thinned(histogram: tuple[Array, Array, Array] | None) -> tuple[list[float], list[float], list[float]] | None:
    """Fewer points, cut evenly by both classes, draw the same curves."""
    if histogram is None:
        return None
    scores, positives, negatives = histogram
    through = (positives.cumsum() / positives.sum() + negatives.cumsum() / negatives.sum()) / 2
    starts = np.unique((through * _CURVE_POINTS).astype(int), return_index=True)[1]
    return scores[starts].tolist(), *(np.add.reduceat(side, starts).tolist() for side in (positives, negatives))


def averaged(old: Levels, new: Levels) -> Levels:
    """The levels of both periods together, each period counting by its evidence."""
    levels = old | new
    for key in old.keys() & new.keys():
        first = old[key]
        second = new[key]
        share = second.evidence / max(first.evidence + second.evidence, 1)
        levels[key] = replace(
            first,
            value=first.value + share * (second.value - first.value),
            variance=(1 - share) ** 2 * first.variance + share**2 * second.variance,
            evidence=first.evidence + second.evidence,
            days=first.days + second.days,
            block_bias=first.block_bias + share * (second.block_bias - first.block_bias),
        )
    return levels
