"""Where the bulk of a partition's traffic is in time, from the times of its events in the order they came."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from scorewatch.columns import Array
from scorewatch.time import FOREVER, MINUTE, NEVER

RECENT = 64  # events
_FEW = 5  # a time counts once it is the median of this many, so that a stray or two never do
_LEAP = 10 * MINUTE
_STRIDES = 8  # how many times its recent pace the bulk may plausibly be ahead


def _medians_of_five(times: Array) -> Array:
    low = np.minimum(times[:-2], times[1:-1])
    high = np.maximum(times[:-2], times[1:-1])
    second = np.maximum(low[:-2], low[2:])
    third = np.minimum(high[:-2], high[2:])
    medians: Array = np.maximum(np.minimum(second, third), np.minimum(np.maximum(second, third), times[4:]))
    return medians


def readings(recent: Array, times: Array) -> Array:
    """What each event says the time is. A leap far beyond the stream's pace counts once many have made it."""
    padded = np.concatenate((np.full(RECENT - len(recent), NEVER), recent, times))
    medians = _medians_of_five(padded)
    leaps = np.flatnonzero(np.diff(medians) > _LEAP)
    found = medians[-len(times) :]
    if not len(leaps):
        return found
    # Only the events that follow a leap closely need the costlier look. Event i has `RECENT` times before it.
    marks = np.zeros(len(padded) + RECENT, np.int32)
    marks[leaps + _FEW] += 1
    marks[leaps + _FEW + RECENT // 2] -= 1
    doubted = marks.cumsum()[RECENT : len(padded)].nonzero()[0]
    windows = np.sort(sliding_window_view(padded, RECENT)[doubted + 1], axis=1)
    quarter = windows[:, RECENT // 4]
    half = windows[:, RECENT // 2]
    plausible = np.where(quarter > NEVER, half + _STRIDES * (half - np.maximum(quarter, 0)) + _LEAP, FOREVER)
    found[doubted] = np.minimum(found[doubted], plausible)
    return found


def bulk_of(recent: list[int]) -> int:
    """A time that the latest few events, and three quarters of the recent ones, are not beyond."""
    if len(recent) < RECENT // 2:
        return NEVER
    return max(sorted(recent[-_FEW:])[_FEW // 2], sorted(recent)[len(recent) * 3 // 4])
