"""Notices a model that blocks the rows that it flags, so that their outcomes are never known."""

from scorewatch.time import DAY, floor
from scorewatch.windows.history import History, Period, Trust
from scorewatch.windows.panes import WHOLE

_DAYS = 14


def follow_blocking(history: History, step: Period) -> None:
    """Once a day, by the latest days whose labels would show it."""
    state = history.state
    today = floor(step.end, DAY)
    if not history.config.task.blocking_leads or today <= step.start:
        return
    if not state.blocking and not history.day(WHOLE, today - DAY).sums["censored"]:
        return
    end = today if history.config.default_label is not None else floor(state.settled, DAY)
    reading = history.over(WHOLE, history.panes.days(end - _DAYS * DAY, end), trust=Trust.KEPT)
    if reading.samples:
        state.blocking = reading.shows_blocking
