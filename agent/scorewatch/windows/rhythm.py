"""The pauses that a stream usually makes, so that a nightly batch is not taken for an outage."""

import msgspec
import numpy as np

from scorewatch.columns import Array
from scorewatch.time import DAY, FOREVER, HOUR, MINUTE, NEVER, floor

NIGHTLY = 26 * HOUR  # a nightly batch, running late
_SHORTEST_SILENCE = 15 * MINUTE
_RHYTHM_DAYS = 35


class Rhythm(msgspec.Struct):
    first: int = FOREVER
    last: int = NEVER
    watched_from: int = FOREVER  # on the wall clock, as is `arrived`
    arrived: int = NEVER
    pauses: dict[int, int] = {}  # the longest that ended on each day

    def observe(self, times: Array, margin: float) -> list[tuple[int, int, int]]:
        """Take in rising event times. For each silence among them: its start, when it became one, and its end."""
        times = np.concatenate(([self.last], times)) if self.last > NEVER else times
        self.first = min(self.first, int(times[0]))
        self.last = int(times[-1])
        silences = []
        for index in (np.diff(times) > _SHORTEST_SILENCE / 4).nonzero()[0].tolist():
            start = int(times[index])
            end = int(times[index + 1])
            if end - start > self.pauses.get(floor(end, DAY), 0):
                limit = self.limit(start - self.first, margin)
                silences += [(start, start + limit, end)] if end - start > limit else []
                self._pause(end, end - start)
        return silences

    def arrive(self, wall: int, caught_up: bool) -> None:
        """Arrivals count from the first time the agent has caught up."""
        if self.arrived > NEVER and wall - self.arrived > _SHORTEST_SILENCE / 4:
            self._pause(self.last, wall - self.arrived)
        if caught_up or self.watched_from < FOREVER:
            self.watched_from = min(self.watched_from, wall)
            self.arrived = wall

    @property
    def age(self) -> int:
        return self.last - self.first

    def _pause(self, end: int, length: int) -> None:
        day = floor(end, DAY)
        self.pauses[day] = max(self.pauses.get(day, 0), length)
        if len(self.pauses) > _RHYTHM_DAYS:
            del self.pauses[min(self.pauses)]

    def limit(self, known_for: int, margin: float) -> int:
        """One outage does not make a rhythm, so after two weeks the longest pause is left out."""
        pauses = sorted(self.pauses.values())
        usual = (pauses[:-1] if known_for > 15 * DAY else pauses) or [0]
        return max(int(margin * usual[-1]), _SHORTEST_SILENCE if known_for >= 2 * DAY else NIGHTLY)
