"""Chooses the older days that a young window is held against, and works out the `projected` view."""

from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

from scorewatch.stats.change import Levels
from scorewatch.stats.intervals import Estimate
from scorewatch.stats.metric import Metric
from scorewatch.stats.noise import Noise
from scorewatch.time import DAY, FOREVER, NEVER, floor
from scorewatch.windows.delays import SLOW, STEPS, aged_day
from scorewatch.windows.history import History, Period, Trust, overlaps
from scorewatch.windows.panes import WHOLE, Scope
from scorewatch.windows.projection import AgedDays, Projection, widened_for_unseen

_OLDER_DAYS = 56
_LEAST_SETTLED_DAYS = 14
_LEAST_OLDER_DAYS = 4
_WEEK = 7 * DAY
_KEPT = 16  # sets of older days


class Projected(NamedTuple):
    """What a window is heading for."""

    share: float  # of its labels that are in
    estimate: Callable[[Metric], Estimate | None]


class Young:
    """Merging the older days is most of the work, so they change only once a week and are kept."""

    def __init__(self, history: History, troubled: Callable[[Scope], list[Period]]) -> None:
        self._history = history
        self._troubled = troubled
        self.without: Collection[str] = ()
        self._older: dict[tuple[tuple[int, ...], int], AgedDays] = {}

    @property
    def matters(self) -> bool:
        return self._history.settle > SLOW

    def forget(self) -> None:
        """Call when settled days have changed."""
        self._older = {}

    def _aged(self, scope: Scope, days: Iterable[int], as_of: int, without: Collection[str]) -> AgedDays:
        aged = (aged_day(self._history, scope, day, without) for day in days)
        return AgedDays(self._history, [day for day in aged if day], as_of)

    def window(self, scope: Scope, period: Period, as_of: int) -> AgedDays:
        """Without the last day, whose quickest labels are still coming."""
        days = self._history.panes.days(period.start, min(period.end, as_of - DAY))
        return self._aged(scope, days, as_of, self.without)

    def just_before(self, start: int, end: int, as_of: int, version: str) -> AgedDays:
        return self._aged(WHOLE, self._history.panes.days(start, end), as_of, {*self.without, version})

    def older(self, before: int, as_of: int) -> AgedDays:
        """The latest healthy days that have settled; or until there are enough of those, any earlier ones."""
        history = self._history
        settled = floor(max(as_of - history.settle, NEVER), DAY)
        troubled = self._troubled(WHOLE)
        end = min(settled, before, *(period.start for period in troubled if period.end >= FOREVER))
        for until in floor(min(end, as_of - 4 * _WEEK), _WEEK), floor(end, _WEEK), before:
            days = [
                day for day in history.panes.days(until - 3 * _OLDER_DAYS * DAY, until) if not overlaps(day, troubled)
            ]
            if len(days) >= _LEAST_SETTLED_DAYS:
                break
        key = tuple(days[-_OLDER_DAYS:]), as_of if until > settled else 0
        if key not in self._older:
            self._older = dict(list(self._older.items())[-_KEPT:])
            self._older[key] = self._aged(WHOLE, key[0], as_of, self.without).fixed()
        return self._older[key]

    def projection(self, scope: Scope, period: Period, as_of: int, older: AgedDays | None = None) -> Projection | None:
        """None where either side has too few labels. `as_of` is a midnight that both clocks have passed."""
        older = older or self.older(period.start, as_of)
        if len(older.days) < _LEAST_OLDER_DAYS:
            return None
        projection = Projection(self.window(scope, period, as_of), older)
        return projection if projection.is_sound else None

    def view(self, scope: Scope, period: Period, clock: int, levels: Levels) -> Projected | None:
        """`clock` is the slower of the two. None until some days have settled, to show what labels are to come."""
        history = self._history
        everything = history.read(scope, period, Trust.KEPT)
        if not everything.predictions or not history.state.usual_labels:
            return None
        share = min(everything.joined / (history.state.usual_labels * everything.predictions), 1.0)

        def noise(metric: Metric) -> Noise | None:
            return levels[metric.key].noise if metric.key in levels else None

        if not self.matters:
            settled = history.bounds("settled", period.end - period.start, False, clock - history.settle).end
            reading = history.read(scope, Period(period.start, min(settled, period.end)), Trust.COMPLETE)
            seen = reading.predictions / everything.predictions

            def from_settled(metric: Metric) -> Estimate | None:
                estimate = metric.of(reading) if reading.evidence >= reading.enough else None
                return estimate and widened_for_unseen(metric, estimate, seen, noise(metric))

            return Projected(share, from_settled)
        as_of = floor(clock, DAY)
        older = self.older(period.start, as_of)
        found = self.projection(scope, period, as_of, older) if len(STEPS) in older.seen else None
        if found is None:
            return Projected(share, lambda metric: None)
        seen = found.young.predictions / everything.predictions
        middle = floor((period.start + as_of - DAY) // 2, DAY)
        later = self.projection(scope, Period(middle, period.end), as_of, older) if middle > period.start else None
        return Projected(share, lambda metric: found.estimate(metric, seen, noise(metric), later))
