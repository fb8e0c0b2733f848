"""A value with its 95% interval, and the ways to build one."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

Z = 1.959963984540054
# How far Student's t lies beyond Z, in powers of 1 / degrees of freedom (Cornish and Fisher).
_T_SERIES = (Z**3 + Z) / 4, (5 * Z**5 + 16 * Z**3 + 3 * Z) / 96


class Estimate(NamedTuple):
    value: float
    lower: float | None = None
    upper: float | None = None
    variance: float | None = None


def plain(value: float | None) -> Estimate | None:
    return None if value is None else Estimate(value)


def _reach(variance: float, rows: float) -> float:
    """Half an interval, by Student's t. Losses are skewed, so five rows tell their variance as one normal row would."""
    freedom = max(rows / 5, 1.0)
    return math.sqrt(variance) * (Z + _T_SERIES[0] / freedom + _T_SERIES[1] / freedom**2)


def normal(value: float, variance: float, rows: float) -> Estimate:
    variance = max(variance, 0.0)
    reach = _reach(variance, rows)
    return Estimate(value, value - reach, value + reach, variance)


def on_log_scale(value: float, variance: float, rows: float) -> Estimate:
    if value <= 0:
        return normal(value, variance, rows)
    variance = max(variance, 0.0)
    factor = math.exp(min(_reach(variance, rows) / value, 50.0))
    return Estimate(value, value / factor, value * factor, variance)


def from_reaches(value: float, down: float, up: float) -> Estimate:
    """For an interval that was not built from a variance. It gets the one that its width implies."""
    return Estimate(value, value - down, value + up, ((down + up) / (2 * Z)) ** 2)


def wilson(share: float, rows: float) -> Estimate:
    share = min(max(share, 0.0), 1.0)
    spread = share * (1 - share) / rows
    centre = share + Z * Z / (2 * rows)
    shrink = 1 + Z * Z / rows
    reach = Z * math.sqrt(spread + Z * Z / (4 * rows * rows))
    lower = (centre - reach) / shrink
    upper = (centre + reach) / shrink
    # The variance is that of the interval's centre, so that a share of 0 or 1 is not taken as certain.
    variance = centre / shrink * (1 - centre / shrink) / (rows + Z * Z)
    return Estimate(share, min(max(lower, 0.0), share), max(min(upper, 1.0), share), variance)


def on_logit_scale(value: float, variance: float, rows: float) -> Estimate:
    """For a value between 0 and 1. At either end the scale fails, and Wilson on `rows` takes over."""
    if not 1e-9 < value < 1 - 1e-9:
        return wilson(value, rows)
    variance = max(variance, 0.0)
    odds = value / (1 - value)
    factor = math.exp(min(Z * math.sqrt(variance) / (value * (1 - value)), 50.0))
    return Estimate(value, min(odds / (odds + factor), value), max(odds / (odds + 1 / factor), value), variance)


def proportion(hits: float, misses: float, hit_squares: float, miss_squares: float) -> Estimate | None:
    """Wilson on each side's effective number of rows, from its sum of weights and sum of squared weights."""
    total = hits + misses
    if total <= 0:
        return None
    if (hits, misses) == (hit_squares, miss_squares):
        return wilson(hits / total, total)
    pooled = (hit_squares + miss_squares) / total

    def row_weight(weight: float, squares: float) -> float:
        """A side with few rows may be light by luck, so it leans on what all rows weigh."""
        if weight <= 0 or squares <= 0:
            return pooled
        own = squares / weight
        return float(own * max(pooled / own, 1.0) ** (2 / (weight / own + 2)))

    hit = row_weight(hits, hit_squares)
    miss = row_weight(misses, miss_squares)
    rows = hits / hit + misses / miss
    share, low, high, variance = (part or 0.0 for part in wilson(hits / hit / rows, rows))
    low, high = (end * hit / (end * hit + (1 - end) * miss) for end in (low, high))
    value = hits / total
    slope = hit * miss / (share * hit + (1 - share) * miss) ** 2
    return Estimate(value, min(low, value), max(high, value), variance * slope * slope)


def propagated(formula: Callable[..., float], inputs: Sequence[Estimate]) -> Estimate:
    """A formula of independent estimates. Each is moved to its ends in turn, and the effects add in squares (MOVER)."""
    values = [each.value for each in inputs]
    value = formula(*values)
    down = 0.0
    up = 0.0
    for index, each in enumerate(inputs):
        effects = [formula(*values[:index], end, *values[index + 1 :]) - value for end in (each.lower, each.upper)]
        down = math.hypot(down, min(*effects, 0.0))
        up = math.hypot(up, max(*effects, 0.0))
    return from_reaches(value, down, up)


def widened(estimate: Estimate, low: float, high: float, correlation: float = 0.0) -> Estimate:
    """Add a second doubt, which alone would put the value between `low` and `high`."""
    value, lower, upper, _ = (part or 0.0 for part in estimate)
    sides = (value - lower, max(value - low, 0.0)), (upper - value, max(high - value, 0.0))
    return from_reaches(value, *(math.sqrt(a * a + b * b + 2 * correlation * a * b) for a, b in sides))


def mapped(estimate: Estimate | None, offset: float, slope: float) -> Estimate | None:
    """The estimate of offset + slope * x."""
    if estimate is None or estimate.lower is None or estimate.upper is None or estimate.variance is None:
        return estimate and Estimate(offset + slope * estimate.value)
    lower, upper = sorted((offset + slope * estimate.lower, offset + slope * estimate.upper))
    return Estimate(offset + slope * estimate.value, lower, upper, slope * slope * estimate.variance)


def f1_from_jaccard(jaccard: Estimate | None) -> Estimate | None:
    """F1 from J = TP / (TP + FP + FN), as 2J / (1 + J)."""
    if jaccard is None:
        return None
    j, low, high, variance = (part or 0.0 for part in jaccard)
    return Estimate(2 * j / (1 + j), 2 * low / (1 + low), 2 * high / (1 + high), variance * 4 / (1 + j) ** 4)
