"""Learns how long labels take."""

import math
from itertools import groupby

from scorewatch.stats.reading import Reading
from scorewatch.time import DAY, FOREVER, SECOND, floor
from scorewatch.windows.history import History, Period, Trust
from scorewatch.windows.panes import WHOLE

_LABELS_TO_LEARN = 200
_THIN = 1000  # predictions in some weeks. A model with fewer may need a year for so many labels
_YEAR = 365 * DAY
_OLDER_DAYS = 90
_LABELS_OF_RARER_CLASS = 50
_DELAY_ROUNDING = 1 + 2**-5  # delays are kept to 3%, and this rounds them up


def learn_settle(history: History, clock: int) -> int | None:
    delay = _of_complete_panes(history, clock)
    if delay is None and history.config.horizon is None:
        return _of_older_half(history, clock)
    return delay


def _of_older_half(history: History, clock: int) -> int | None:
    """Without a horizon no pane need ever be complete. Those of the first half are, if their labels came far sooner."""
    middle = floor((history.state.first + clock) // 2, DAY)
    delay = _delay(history, Period(middle - _OLDER_DAYS * DAY, middle))
    is_known = delay is not None and 2 * delay <= clock - middle
    return delay if is_known or history.state.learned_settle is not None else None


def _of_complete_panes(history: History, clock: int) -> int | None:
    """From the oldest unbroken run of panes that can miss no label, lest quick labels alone be seen."""
    config = history.config
    panes = history.panes
    start = max(history.needed_from, floor(history.state.first, DAY))
    end = max(clock - (config.horizon or FOREVER), start)
    end = min(
        (key.start for key in panes.keys(floor(end, DAY), end + 1, False) if key.start + key.step > end), default=end
    )
    if config.default_label is None and not history.state.clicks:
        for day in panes.days(end, clock):
            for (begin, step), _ in groupby(sorted(key[:2] for key in panes.keys(max(day, end), day + DAY, False))):
                if begin + step > clock or not has_every_label(history.read(WHOLE, Period(begin, begin + step))):
                    return _delay(history, Period(start, end))
                end = begin + step
    return _delay(history, Period(start, end))


def has_every_label(reading: Reading) -> bool:
    return reading.joined >= reading.predictions - reading.sums["censored"]


def _delay(history: History, period: Period) -> int | None:
    reading = history.read(WHOLE, period, Trust.COMPLETE)
    if 0 < reading.predictions < _THIN and reading.joined < _LABELS_TO_LEARN:
        reading = history.read(WHOLE, Period(max(history.kept_from, period.end - _YEAR), period.end), Trust.COMPLETE)
    counts = [float(labels.sum()) for _, labels in reading.delays()]
    if sum(counts) < _LABELS_TO_LEARN:
        return None
    kinds = len(reading.delay_names) if history.config.default_label is None else 1
    if kinds > 1 and (len(counts) < kinds or min(counts) < _LABELS_OF_RARER_CLASS):
        return None
    delay = math.ceil((reading.label_delay(0.98) or 0.0) * _DELAY_ROUNDING) * SECOND
    return min(delay, history.config.horizon or FOREVER)
