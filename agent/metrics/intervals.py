"""A value with its 95% interval, and the ways to build one."""

import math
from typing import NamedTuple

Z = 1.959963984540054


class Estimate(NamedTuple):
    value: float
    lower: float | None = None
    upper: float | None = None
    variance: float | None = None


def plain(value: float | None) -> Estimate | None:
    return None if value is None else Estimate(value)


def normal(value: float, variance: float, low: float = -math.inf, high: float = math.inf) -> Estimate:
    variance = max(variance, 0.0)
    reach = Z * math.sqrt(variance)
    return Estimate(value, max(value - reach, low), min(value + reach, high), variance)


def on_log_scale(value: float, variance: float) -> Estimate:
    if value <= 0:
        return normal(value, variance, 0.0)
    variance = max(variance, 0.0)
    factor = math.exp(min(Z * math.sqrt(variance) / value, 50.0))
    return Estimate(value, value / factor, value * factor, variance)


def wilson(share: float, rows: float) -> Estimate:
    share = min(max(share, 0.0), 1.0)
    spread = share * (1 - share) / rows
    centre, shrink = share + Z * Z / (2 * rows), 1 + Z * Z / rows
    reach = Z * math.sqrt(spread + Z * Z / (4 * rows * rows))
    lower, upper = (centre - reach) / shrink, (centre + reach) / shrink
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
    """Wilson on the effective sample size, from each side's sum of weights and sum of squared weights."""
    total = hits + misses
    if total <= 0:
        return None
    share = hits / total
    if hits > 0 and misses > 0:
        rows = hits * misses / (hit_squares * (misses / total) ** 2 + miss_squares * share**2)
    else:
        rows = total * total / (hit_squares + miss_squares)
    return wilson(share, rows)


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
