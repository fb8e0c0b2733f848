"""Learns the reference from the first settled days on which nothing was wrong, and then freezes it."""

from collections.abc import Collection

import msgspec

from scorewatch.config.monitor import MonitorConfig
from scorewatch.reference import reference as references
from scorewatch.reference.building import build
from scorewatch.reference.reference import Reference
from scorewatch.stats.metric import Metric
from scorewatch.time import DAY, NEVER, floor
from scorewatch.windows.history import History, Period, Trust
from scorewatch.windows.panes import WHOLE

_MAX_DAYS = 200


def overlaps(day: int, periods: list[Period]) -> bool:
    return any(period.start < day + DAY and day < period.end for period in periods)


class Learning(msgspec.Struct):
    """The reference so far, the days that it rests on, and the values that a user has stated."""

    reference: Reference | None = None
    days: list[int] = []
    next_day: int = NEVER
    stated: dict[str, float] = {}

    def in_force(self, config: MonitorConfig) -> Reference | None:
        reference = references.with_values(self.reference, self.stated, "values") if self.stated else self.reference
        return (
            references.with_values(reference, config.model_card, "model card")
            if config.reference == "model_card"
            else reference
        )

    @property
    def frozen(self) -> bool:
        return self.reference is not None and self.reference.source != "learning"

    def advance(
        self, history: History, edge: int, troubled: list[Period], watched: Collection[Metric], without: Collection[str]
    ) -> bool:
        """A day is taken in one window after it has settled, which gives a fall in it the time to be noticed."""
        end = floor(edge - min(history.config.all_windows[0], DAY), DAY)
        if self.frozen or end <= self.next_day:
            return False
        days = history.panes.days(self.next_day, end)
        self.next_day = end
        days = [day for day in days if not overlaps(day, troubled)]
        days = [day for day in days if history.read(WHOLE, Period(day, day + DAY), Trust.COMPLETE, without).samples]
        if not days:
            return False
        self.days = [*self.days, *days][-_MAX_DAYS:]
        done = len(self.days) >= history.config.reference_days
        self.reference = build(history, self.days, "learned" if done else "learning", watched, without)
        self.days = [] if self.frozen else self.days
        return True
