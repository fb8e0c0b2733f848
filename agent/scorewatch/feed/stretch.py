"""How many days of a backlog one batch may hold.

Each batch has a fixed cost, so long ones make a backtest fast. But rules see all of a batch at once, so trouble with
the labels is read day by day, as a running agent would have met it.
"""

import math

import numpy as np

from scorewatch.columns import Array
from scorewatch.time import DAY, FOREVER, NEVER, floor
from scorewatch.windows.history import LONGEST_BATCH

_SHARE_OF_PAST = 4  # what is learned of label delays holds for a whole batch, and changes most at first
_USUAL_DAYS = 14
_SURGE = 1.25  # times the outcomes of the busiest of those days
_LULL = 0.5  # times those of the quietest
_SURE = 4.0  # standard errors
_MANY_REJECTS = 10
_CAREFUL_FOR = 7 * DAY


class Stretch:
    """Knows how many outcomes the last days had. It starts anew with its feed, and so with single days."""

    def __init__(self) -> None:
        self._first = FOREVER
        self._careful_until = NEVER
        self._outcomes: dict[int, int] = {}  # by the number of their day

    def longest(self, start: int) -> int:
        if start < self._careful_until:
            return DAY
        return min(max(floor((start - self._first) // _SHARE_OF_PAST, DAY), DAY), LONGEST_BATCH)

    def calm_until(self, midnights: Array, outcomes: Array, rejects: Array) -> int:
        """The last midnight before an unusual day. The counts are of what is waiting, through each midnight."""
        first_day = int(midnights[0]) // DAY - 1
        counts = [self._outcomes.get(day, 0) for day in range(first_day - _USUAL_DAYS, first_day + 1)]
        counts[-1] += int(outcomes[0])
        counts += np.diff(outcomes).tolist()
        for index, midnight in enumerate(midnights.tolist()):
            usual = counts[index : index + _USUAL_DAYS]
            is_whole = index < len(midnights) - 1
            if _is_unusual(counts[index + _USUAL_DAYS], usual, is_whole):
                self._careful_until = midnight + _CAREFUL_FOR
                return int(midnights[max(index - 1, 0)])
            if rejects[index] >= _MANY_REJECTS:
                return int(midnights[max(index - 1, 0)])
        return int(midnights[-1])

    def follow(self, predictions: Array, outcomes: Array) -> None:
        """Take in the rising times of a batch."""
        if len(predictions):
            self._first = min(self._first, int(predictions[0]))
        if len(outcomes):
            last_day = (int(outcomes[-1]) - 1) // DAY
            days = np.arange(max((int(outcomes[0]) - 1) // DAY, last_day - _USUAL_DAYS), last_day + 1)
            counts = outcomes.searchsorted((days + 1) * DAY, "right") - outcomes.searchsorted(days * DAY, "right")
            for day, count in zip(days.tolist(), counts.tolist(), strict=True):
                self._outcomes[day] = self._outcomes.get(day, 0) + count
            self._outcomes = {day: count for day, count in self._outcomes.items() if day >= last_day - _USUAL_DAYS}


def _is_unusual(count: int, usual: list[int], is_whole: bool) -> bool:
    most = max(usual)
    least = min(usual)
    if count > _SURGE * most + _SURE * math.sqrt(most + 1):
        return True
    return is_whole and count < _LULL * least - _SURE * math.sqrt(_LULL * least) / 2
