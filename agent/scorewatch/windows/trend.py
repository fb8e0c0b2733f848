"""The headline metrics of each settled day, and of the week that ends with it, kept for charts."""

from scorewatch.stats.intervals import Estimate
from scorewatch.stats.metric import Metric
from scorewatch.time import DAY
from scorewatch.windows.history import History, Period, Trust
from scorewatch.windows.panes import WHOLE

Trend = dict[int, dict[str, Estimate]]


def record_trend(trend: Trend, history: History, end: int, leads: list[Metric]) -> None:
    """Add the point of the day that ends at `end`: the week up to it, or for a model with short windows the day."""
    if history.panes.days(end - DAY, end):
        reading = history.read(WHOLE, Period(end - trend_span(history), end), Trust.COMPLETE)
        catalogue = history.catalogue
        trend[end] = catalogue.estimates(reading, [*leads, *catalogue.headlines, catalogue["label_coverage"]])
        for old in [day for day in trend if day < end - history.config.history]:
            del trend[old]


def trend_span(history: History) -> int:
    return 7 * DAY if history.config.all_windows[-1] >= 7 * DAY else DAY
