"""The headline metrics of each settled day, and of the week that ends with it, kept for charts."""

from collections.abc import Collection

from scorewatch.stats.intervals import Estimate
from scorewatch.time import DAY
from scorewatch.windows.history import History, Period, Trust
from scorewatch.windows.panes import Scope

Trend = dict[int, dict[str, Estimate]]  # by the end of the day


def fill_trend(trend: Trend, history: History, scope: Scope, period: Period, without: Collection[str]) -> None:
    """Add the points that are missing: for each day the week up to it, or for a model with short windows the day."""
    catalogue = history.catalogue
    metrics = [*history.leads, *catalogue.headlines, catalogue["label_coverage"]]
    for day in history.panes.days(*period):
        if day + DAY not in trend:
            reading = history.over(scope, history.panes.days(day + DAY - trend_span(history), day + DAY), without)
            own = history.day(scope, day, trust=Trust.COMPLETE, without=without)
            trend[day + DAY] = catalogue.estimates(reading, metrics) if own.samples else {}
    for end in [end for end in trend if end <= min(history.kept_from, period.start)]:
        del trend[end]


def forget_trend(trend: Trend, day: int) -> None:
    """This day has changed."""
    for later in range(1, 8):
        trend.pop(day + later * DAY, None)


def trend_span(history: History) -> int:
    return 7 * DAY if history.config.all_windows[-1] >= 7 * DAY else DAY
