"""The headline metrics of each settled day, and of the week that ends with it, kept for charts."""

from scorewatch.stats.intervals import Estimate
from scorewatch.time import DAY, floor
from scorewatch.windows.history import History
from scorewatch.windows.panes import WHOLE

Trend = dict[int, dict[str, Estimate]]  # by the end of the day


def fill_trend(trend: Trend, history: History) -> None:
    """Add the points that are missing: for each day the week up to it, or for a model with short windows the day."""
    catalogue = history.catalogue
    metrics = [*history.leads, *catalogue.headlines, catalogue["label_coverage"]]
    for day in history.panes.days(history.kept_from, floor(history.state.settled, DAY)):
        if day + DAY not in trend:
            reading = history.over(WHOLE, history.panes.days(day + DAY - trend_span(history), day + DAY))
            trend[day + DAY] = catalogue.estimates(reading, metrics)
    for end in [end for end in trend if end <= history.kept_from]:
        del trend[end]


def forget_trend(trend: Trend, day: int) -> None:
    """This day has changed."""
    for later in range(1, 8):
        trend.pop(day + later * DAY, None)


def trend_span(history: History) -> int:
    return 7 * DAY if history.config.all_windows[-1] >= 7 * DAY else DAY
