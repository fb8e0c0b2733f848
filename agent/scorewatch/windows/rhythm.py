"""The pauses that a stream usually makes, so that a nightly batch is not taken for an outage."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from scorewatch.columns import Array, dense_codes
from scorewatch.time import DAY, FOREVER, HOUR, MINUTE, NEVER, floor

NIGHTLY = 26 * HOUR  # a nightly batch, running late
SHORTEST_SILENCE = 15 * MINUTE
_LEAST_MISSED = 30  # events. A sparse stream misses fewer than this now and then
_RHYTHM_DAYS = 35
_COUNTED_HOURS = 24 * 7


class Pause(NamedTuple):
    start: int
    end: int
    usual: int  # the stream's usual longest pause until then
    known_for: int  # how long the stream had been seen


class Rhythm(msgspec.Struct):
    """When a stream began and last had an event, and how long it has paused lately."""

    first: int = FOREVER
    last: int = NEVER
    watched_from: int = FOREVER  # on the wall clock, as is `arrived`
    arrived: int = NEVER
    pauses: dict[int, int] = {}  # the longest that ended on each day
    hours: dict[int, int] = {}  # the number of events in each of the latest hours that have any

    def count(self, times: Array) -> None:
        hours, codes = dense_codes(times // HOUR)
        for hour, events in zip(hours.tolist(), np.bincount(codes).tolist(), strict=True):
            self.hours[hour] = self.hours.get(hour, 0) + events
        if len(self.hours) > 2 * _COUNTED_HOURS:
            self.hours = dict(sorted(self.hours.items())[-_COUNTED_HOURS:])

    def observe(self, times: Array) -> list[Pause]:
        """Take in rising event times. Returns the pauses among them that were the longest of their day."""
        times = np.concatenate(([self.last], times)) if self.last > NEVER else times
        self.first = min(self.first, int(times[0]))
        self.last = int(times[-1])
        pauses = []
        for index in (np.diff(times) > SHORTEST_SILENCE / 4).nonzero()[0].tolist():
            start, end = times[index : index + 2].tolist()
            if end - start > self.pauses.get(floor(end, DAY), 0):
                pauses.append(Pause(start, end, self.usual_pause(start - self.first), start - self.first))
                self._pause(end, end - start)
        return pauses

    def arrive(self, wall: int, caught_up: bool, came: bool = True) -> None:
        """Arrivals count after the first time the agent has caught up. That batch is still the backlog's."""
        if came and self.arrived > NEVER and wall - self.arrived > SHORTEST_SILENCE / 4:
            self._pause(self.last, wall - self.arrived)
        if came and self.watched_from < FOREVER:
            self.arrived = wall
        if caught_up:
            self.watched_from = min(self.watched_from, wall)

    @property
    def age(self) -> int:
        return self.last - self.first

    def _pause(self, end: int, length: int) -> None:
        day = floor(end, DAY)
        self.pauses[day] = max(self.pauses.get(day, 0), length)
        if len(self.pauses) > _RHYTHM_DAYS:
            del self.pauses[min(self.pauses)]

    def usual_pause(self, known_for: int) -> int:
        """One outage does not make a rhythm, so after two weeks the longest pause is left out."""
        pauses = sorted(self.pauses.values())
        return max(pauses[:-1] if known_for > 15 * DAY else pauses, default=0)

    def limit(self, known_for: int, margin: float) -> int:
        return self.limit_at(self.usual_pause(known_for), known_for, margin)

    def limit_at(self, usual_pause: int, known_for: int, margin: float) -> int:
        """The length from which a pause is a silence."""
        step = len(self.hours) * HOUR // max(sum(self.hours.values()), 1)  # between the events of its active hours
        least = SHORTEST_SILENCE if known_for >= 2 * DAY else NIGHTLY
        return max(int(margin * usual_pause), int(margin / 3 * _LEAST_MISSED * step), least)


def merge_rhythms(own: Rhythm, shards: Sequence[Rhythm]) -> Rhythm:
    """A stream pauses no longer than the busiest of its partitions does."""
    days = {day for rhythm in shards for day in rhythm.pauses}
    return Rhythm(
        first=min(rhythm.first for rhythm in shards),
        last=max(rhythm.last for rhythm in shards),
        watched_from=min(rhythm.watched_from for rhythm in (own, *shards)),
        arrived=max(rhythm.arrived for rhythm in shards),
        hours=dict(sum((Counter(rhythm.hours) for rhythm in shards), Counter())),
        pauses={day: min(rhythm.pauses[day] for rhythm in shards if day in rhythm.pauses) for day in days},
    )
