"""Which settled days are still waiting for labels. That is measured by their labels, never assumed from a clock."""

import math
from collections.abc import Iterable
from statistics import median

from scorewatch.stats.reading import Reading
from scorewatch.time import DAY, MINUTE
from scorewatch.windows.history import History
from scorewatch.windows.panes import WHOLE

_USUAL_DAYS = 28
_FAR_FEWER = 0.5  # of the usual labels
# While a file or a backfill is still bringing a day's labels, any clear shortfall means that more are to come.
_FEWER_WHILE_LOADING = 0.9
LOADING_FOR = 10 * MINUTE
_SURE = 4.0  # standard errors


def lacks_labels(reading: Reading, usual: float, share: float = _FAR_FEWER) -> bool:
    """Whether these predictions surely have less than this share of the `usual` outcomes for each."""
    if "joined" in reading.lacking:
        return False
    expected = usual * reading.predictions
    found = reading.joined
    return found < share * expected and expected - found > _SURE * math.sqrt(expected * max(1 - usual, 0.1))


def measure_completeness(history: History, days: Iterable[int], wall: int) -> bool:
    """Look at these days again, and at the latest settled ones. Says whether any has begun or ceased to wait."""
    state = history.state
    state.loading = {day: since for day, since in state.loading.items() if wall - since < LOADING_FOR}
    recent = history.panes.days(state.settled - _USUAL_DAYS * DAY, state.settled)
    readings = {day: history.day(WHOLE, day, state.settled) for day in {*recent, *days} if day < state.settled}
    rates = [readings[day].joined / readings[day].predictions for day in recent if readings[day].joined > 0]
    if rates:
        state.usual_labels = median(rates)
    before = set(state.waiting)
    for day, reading in readings.items():
        if lacks_labels(reading, state.usual_labels, _FEWER_WHILE_LOADING if day in state.loading else _FAR_FEWER):
            state.waiting.add(day)
        else:
            state.waiting.discard(day)
    return state.waiting != before
