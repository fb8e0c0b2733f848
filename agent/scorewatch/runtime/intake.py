"""A feed as the live agent drives it: when to read next, whether it has caught up, and what holds it up."""

import logging
import time

from scorewatch.alerts.pipeline import Live
from scorewatch.feed.feed import Feed
from scorewatch.monitor import Batch
from scorewatch.time import MINUTE

log = logging.getLogger("scorewatch")
_STALLED_AFTER_SECONDS = 600
_LOGGED_AFTER_SECONDS = 3
_FETCH_SECONDS = 0.01  # while the records of a backlog are on their way
_IDLE_AFTER_SECONDS = 8
_IDLE_SECONDS = 1.2
# An agent that is always a little behind a busy topic must still deliver its alerts.
_NEAR_ENOUGH = 10 * MINUTE


class Intake:
    def __init__(self, name: str, feed: Feed) -> None:
        self._name = name
        self.feed = feed
        self._moved_at = dict.fromkeys(feed.streams, time.monotonic())
        self._logged: set[str] = set()
        self._came_at = time.monotonic()
        self.caught_up = False
        self._busy = False  # whether more is ready to be read at once

    def take(self, now: int) -> tuple[Batch, Live]:
        came = self.feed.read(now)
        batch = self.feed.batch(now)
        drained = self.feed.drained
        moment = time.monotonic()
        moved = came or any(arrivals.events.size for arrivals in batch.values())
        self._came_at = moment if moved else self._came_at
        self._busy = moved and len(drained) < len(batch)
        self.caught_up = len(drained) == len(batch) or min(a.clock for a in batch.values()) > now - _NEAR_ENOUGH
        stalled = {}
        limit = min(stream.limit for stream in self.feed.streams.values())
        for name, stream in self.feed.streams.items():
            if moved or name in drained or stream.limit > limit:
                self._moved_at[name] = moment
            elif moment - self._moved_at[name] > _STALLED_AFTER_SECONDS:
                stalled[name] = stream.blocked or "A partition has a backlog, but gives no records."
        problems = set(self.problems)
        for problem in problems - self._logged:
            log.warning("%s: %s", self._name, problem)
        if self._logged and not problems:
            log.info("%s: reading again.", self._name)
        self._logged = problems
        return batch, Live(now, self.caught_up, stalled)

    def next_read(self, paced: float) -> float:
        """When to read again, on the monotonic clock, given when the usual pace would."""
        now = time.monotonic()
        streams = self.feed.streams.values()
        if self._busy:
            return 0.0
        if any(lane.lag for stream in streams if not stream.blocked for lane in stream.lanes.values()):
            return paced if self.caught_up else min(paced, now + _FETCH_SECONDS)
        return max(paced, now + _IDLE_SECONDS) if now - self._came_at > _IDLE_AFTER_SECONDS else paced

    @property
    def problems(self) -> tuple[str, ...]:
        """A source that is only just connecting has no problem yet."""
        found = []
        for name, stream in self.feed.streams.items():
            lasting = time.monotonic() - self._moved_at[name] > _LOGGED_AFTER_SECONDS
            found += [stream.blocked] if stream.blocked and lasting else stream.problems
        return tuple(dict.fromkeys(found))

    @property
    def lag(self) -> dict[str, int]:
        return {
            name: sum(lane.lag for lane in s.lanes.values()) for name, s in self.feed.streams.items() if not s.blocked
        }


def has_news(batch: Batch, clocks: dict[str, int]) -> bool:
    return any(a.events.size or a.left_out or a.gaps or a.clock > clocks[name] for name, a in batch.items())
