"""Which blocks count as healthy, and what they show of a metric's noise."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from scorewatch.stats.noise import LEAST_BLOCKS, Noise
from scorewatch.stats.series import Series
from scorewatch.time import DAY, FOREVER
from scorewatch.windows.history import Period

_INCIDENTS_COUNT_TO = 2.5  # standard deviations
_LONGEST_SPELL = 6  # days
_SPELL_SURE = 8.0  # standard deviations
_SPELL_SHIFT = math.log(2)  # on the scale of tests, where it doubles a loss


def outside(series: Series, periods: Iterable[Period], before: int = FOREVER) -> Series:
    """The blocks that end by `before` and touch none of these periods."""
    chosen = series.ends <= before // DAY
    for period in periods:
        chosen &= (series.ends <= period.start // DAY) | (series.starts >= period.end / DAY)
    return series.where(chosen)


def spells(series: Series) -> list[Period]:
    """The few days that were far worse than all the rest, if there are any, as in an outage that was too short to page.

    What comes back, as a weekend does, is normal.
    """
    if series.size < LEAST_BLOCKS or np.ptp(series.values) <= _SPELL_SHIFT:
        return []
    shifts = series.values - np.median(series.values)
    spread = 1.48 * float(np.median(np.abs(shifts)))  # a standard deviation that a few blocks do not move
    limit = max(_SPELL_SHIFT, _SPELL_SURE * spread)
    found = series.where(shifts > limit / 2)
    if shifts.max() <= limit or found.ends[-1] - found.starts[0] > _LONGEST_SPELL:
        return []
    return [Period(int(found.starts[0]) * DAY, int(found.ends[-1]) * DAY)]


def noise_of(series: Series, troubled: Sequence[Period], before: int, restarts: Sequence[int]) -> Noise | None:
    """From the blocks that end by `before`. None if too few of them are healthy.

    A model that wanders anyway has its past incidents counted in part. Otherwise a lucky start would have every later
    swing page, and so keep it from ever being learned.
    """
    healthy = outside(series, troubled, before)
    healthy = outside(healthy, spells(healthy))
    if healthy.size < LEAST_BLOCKS:
        return None
    # A step at which the reference was started anew is no noise.
    edges = [time // DAY for time in restarts]
    era = np.searchsorted(edges, healthy.starts, "right")
    counts = np.bincount(era, minlength=len(edges) + 1)
    means = np.bincount(era, healthy.values, len(edges) + 1) / counts.clip(1)
    days = float((healthy.ends - healthy.starts).sum()) / healthy.size
    sampling = float(healthy.variances.sum()) / healthy.size
    noise = Noise.of(healthy.values - means[era], sampling, days)
    over = outside(series, [period for period in troubled if period.end > before], before)
    if over.size == healthy.size or noise.long < noise.sampling / 2:
        return noise
    era = np.searchsorted(edges, over.starts, "right")
    reach = _INCIDENTS_COUNT_TO * math.sqrt(noise.variance(1))
    deviations = (over.values - means[era]).clip(-reach, reach)[counts[era] > 0]
    return Noise.of(deviations - deviations.mean(), sampling, days)
