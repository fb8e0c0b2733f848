"""How many days of a backlog one batch may hold.

Each batch has a fixed cost, so long ones make a backtest fast. But rules see all of a batch at once, so it must end
before a day that would have changed what a running agent concluded about the days before it.
"""

import math

import numpy as np

from scorewatch.columns import Array
from scorewatch.time import DAY, floor

_LONGEST = 32 * DAY
_SHARE_OF_PAST = 4  # what is learned of label delays holds for a whole batch, and changes most at first
_SURGE = 1.25  # times the busiest day before it
_SURE = 4.0  # standard errors
_MANY_REJECTS = 10


def longest_stretch(known_for: int) -> int:
    """For a feed that has been read for this long in event time."""
    return min(max(floor(known_for // _SHARE_OF_PAST, DAY), DAY), _LONGEST)


def calm_days(outcomes: Array, rejects: Array) -> int:
    """How many days come before a surge of labels, or before many rejects. Both are given as running totals."""
    busiest = int(outcomes[0])
    for day, count in enumerate(np.diff(outcomes).tolist(), start=1):
        if count > _SURGE * busiest + _SURE * math.sqrt(busiest + 1) or rejects[day] >= _MANY_REJECTS:
            return day
        busiest = max(busiest, count)
    return len(outcomes)
