"""The usual distribution of a model's output. It is learned from the first days, which need not wait for labels."""

from collections.abc import Collection

import msgspec

from scorewatch.stats.drift import OutputProfile
from scorewatch.time import DAY, floor
from scorewatch.windows.history import History, Period, Trust, overlaps
from scorewatch.windows.panes import WHOLE

LEAST_ROWS = 200  # fewer predictions say too little about the output


class UsualOutput(msgspec.Struct):
    """The profile, the day from which it is learned, and whether that is over."""

    profile: OutputProfile | None = None
    since: int | None = None
    frozen: bool = False
    days: int = 1

    def learn(self, history: History, clock: int, troubled: list[Period], without: Collection[str]) -> None:
        if self.frozen:
            return
        self.since = max(self.since or floor(history.state.first, DAY), clock - history.config.history)
        days = [day for day in history.panes.days(self.since, clock) if not overlaps(day, troubled)]
        self.frozen = self.profile is not None and len(days) >= history.config.reference_days
        if len(days) > 7 and len(days) % 7 and not self.frozen:
            return
        reading = history.over(WHOLE, days, without, Trust.ANY)
        if reading.predictions >= LEAST_ROWS:
            self.profile = OutputProfile.of(reading)
            self.days = len(days)
