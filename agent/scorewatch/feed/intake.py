"""A feed as the live agent sees it: whether it has caught up, what holds it up, and how soon to read again."""

import logging

from scorewatch.alerts.scene import Live
from scorewatch.feed.feed import Feed
from scorewatch.monitor import Batch
from scorewatch.time import MINUTE, SECOND

log = logging.getLogger("scorewatch")
_STALLED_AFTER = 10 * MINUTE
_LOGGED_AFTER = 3 * SECOND
_FETCH_SECONDS = 0.01  # while the records of a backlog are on their way
_IDLE_AFTER = 8 * SECOND
_IDLE_SECONDS = 1.2
# An agent that is always a little behind a busy topic must still deliver its alerts.
_NEAR_ENOUGH = 10 * MINUTE


class Intake:
    """Follows one feed from read to read. All times are the wall clock's, and are passed in."""

    def __init__(self, name: str, feed: Feed, now: int) -> None:
        self._name = name
        self._feed = feed
        self._moved_at = dict.fromkeys(feed.streams, now)
        self._nothing_withheld_at = dict.fromkeys(feed.streams, now)
        self._came_at = now
        self._busy = False  # whether more is ready to be read at once
        self._idle = False
        self.caught_up = False
        self.problems: tuple[str, ...] = ()

    def follow(self, batch: Batch, came: bool, now: int) -> Live:
        """Call after each read. `came` says whether it brought any records."""
        streams = self._feed.streams
        drained = self._feed.drained
        moved = came or any(arrivals.events.size for arrivals in batch.values())
        if moved:
            self._came_at = now
        self._idle = now - self._came_at > _IDLE_AFTER
        self._busy = moved and len(drained) < len(batch)
        all_read = len(drained) == len(batch) and not any(stream.withheld for stream in streams.values())
        self.caught_up = all_read or min(a.clock for a in batch.values()) > now - _NEAR_ENOUGH
        stalled = {}
        limit = min(stream.limit for stream in streams.values())
        for name, stream in streams.items():
            if moved or name in drained or stream.limit > limit:
                self._moved_at[name] = now
            elif now - self._moved_at[name] > _STALLED_AFTER:
                stalled[name] = stream.blocked or "A partition has a backlog, but gives no records."
            if not (withheld := stream.withheld):
                self._nothing_withheld_at[name] = now
            elif now - self._nothing_withheld_at[name] > _STALLED_AFTER:
                stalled.setdefault(name, withheld)
        self._note_problems(now)
        return Live(now, self.caught_up, stalled)

    def _note_problems(self, now: int) -> None:
        """A source that is only just connecting has no problem yet."""
        found = []
        for name, stream in self._feed.streams.items():
            lasting = now - self._moved_at[name] > _LOGGED_AFTER
            found += [stream.blocked] if stream.blocked and lasting else stream.problems
            if stream.withheld and not self.caught_up and now - self._nothing_withheld_at[name] > _LOGGED_AFTER:
                found.append(stream.withheld)
        for problem in set(found) - set(self.problems):
            log.warning("%s: %s", self._name, problem)
        if self.problems and not found:
            log.info("%s: reading again.", self._name)
        self.problems = tuple(dict.fromkeys(found))

    def pause_seconds(self, usual: float) -> float:
        """How long to wait before the next read, given the usual pause."""
        if self._busy:
            return 0.0
        streams = [stream for stream in self._feed.streams.values() if not stream.blocked]
        if any(lane.lag for stream in streams for lane in stream.lanes.values()):
            return usual if self.caught_up else min(usual, _FETCH_SECONDS)
        return max(usual, _IDLE_SECONDS) if self._idle else usual

    @property
    def lag(self) -> dict[str, int]:
        return {
            name: sum(lane.lag + lane.withheld for lane in stream.lanes.values())
            for name, stream in self._feed.streams.items()
            if not stream.blocked
        }
