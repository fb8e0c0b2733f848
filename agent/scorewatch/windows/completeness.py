"""Which settled days are still waiting for labels. That is measured by their labels, never assumed from a clock."""

import math
from collections.abc import Iterable
from statistics import median

from scorewatch.stats.reading import Reading
from scorewatch.time import DAY, MINUTE
from scorewatch.windows.history import History
from scorewatch.windows.panes import WHOLE

_USUAL_DAYS = 28
_DAYS_TO_KNOW_SPREAD = 7
_FAR_FEWER = 0.5  # of the usual labels
# While a file or a backfill is still bringing a day's labels, any clear shortfall means that more are to come.
_FEWER_WHILE_LOADING = 0.9
LOADING_FOR = 10 * MINUTE
_SURE = 4.0  # standard errors


def surely_fewer(found: float, predictions: float, usual: float, share: float = _FAR_FEWER) -> bool:
    """Whether these predictions surely have less than this share of the `usual` outcomes for each."""
    expected = usual * predictions
    return found < share * expected and expected - found > _SURE * math.sqrt(expected * max(1 - usual, 0.1))


def _least_usual_rate(rates: list[float]) -> float:
    """Where outcomes come in bursts, a day may have half as many by chance. Missing labels never widen this."""
    if len(rates) < _DAYS_TO_KNOW_SPREAD:
        return math.inf
    ordered = sorted(rates)
    middle = math.sqrt(ordered[len(ordered) // 2])
    spread = math.sqrt(ordered[len(ordered) * 5 // 6]) - middle  # about a standard deviation
    return max(middle - _SURE * spread, middle / 3) ** 2


def lacks_labels(reading: Reading, usual: float) -> bool:
    return "joined" not in reading.lacking and surely_fewer(reading.joined, reading.predictions, usual)


class Completeness:
    """Keeps `usual_labels` and `waiting` in the history's state current."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._counts: dict[int, tuple[int, int]] = {}  # outcomes and predictions of the latest wholly settled days

    def forget(self) -> None:
        """Call when panes have changed."""
        self._counts = {}

    def _count(self, day: int) -> tuple[int, int]:
        if day in self._counts:
            return self._counts[day]
        settled = self._history.state.settled
        reading = self._history.day(WHOLE, day, settled)
        counts = (0, 0) if "joined" in reading.lacking else (reading.joined, reading.predictions)
        if day + DAY <= settled:
            self._counts[day] = counts
        return counts

    def measure(self, days: Iterable[int], wall: int) -> set[int]:
        """Look at these days again, and at the latest settled ones. Returns those that began or ceased to wait."""
        state = self._history.state
        state.loading = {day: since for day, since in state.loading.items() if wall - since < LOADING_FOR}
        recent = self._history.panes.days(state.settled - _USUAL_DAYS * DAY, state.settled)
        counts = {day: self._count(day) for day in {*recent, *days} if day < state.settled}
        if rates := [joined / predictions for joined, predictions in map(counts.__getitem__, recent) if joined > 0]:
            state.usual_labels = median(rates)
        least = _least_usual_rate(rates)
        short = set()
        for day, (joined, predictions) in counts.items():
            if day in state.loading:
                lacking = surely_fewer(joined, predictions, state.usual_labels, _FEWER_WHILE_LOADING)
            else:
                lacking = joined <= least * predictions and surely_fewer(joined, predictions, state.usual_labels)
            if lacking:
                short.add(day)
        changed = (state.waiting & counts.keys()) ^ short
        state.waiting ^= changed
        return changed
