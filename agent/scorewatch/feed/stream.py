"""One stream: its source, its decoder, a lane for each partition, and the clock they give."""

import numpy as np

from scorewatch.columns import Table
from scorewatch.errors import Unavailable, UserError
from scorewatch.events.decoder import Decoded, Decoder
from scorewatch.events.faults import Fault
from scorewatch.feed.lane import Lane, LaneState
from scorewatch.monitor import Arrivals
from scorewatch.sources.source import Chunk, Source
from scorewatch.time import FOREVER, NEVER, SECOND

# A partition that is caught up holds the clock back only while its producer is still sending.
IDLE_AFTER = 30 * SECOND


class Stream:
    """Reads each partition into its lane, and keeps the reason while nothing can be read."""

    def __init__(
        self, name: str, source: Source, decoder: Decoder, lanes: dict[str, LaneState], start: int, live: bool
    ):
        self.name = name
        self.source = source
        self._decoder = decoder
        self._states = lanes
        self._start = start
        self._live = live
        self.lanes: dict[str, Lane] = {}
        self.problems: list[str] = []
        self.blocked: str | None = "Starting."  # why nothing can be read, while that is so
        self.timeless = False  # whether outcomes have come without a time, as they may in a replay
        self._progress = max((lane.progress for lane in lanes.values()), default=NEVER)

    @property
    def limit(self) -> int:
        """The time up to which every event has been read."""
        if self.blocked:
            return NEVER
        return min((lane.ahead for lane in self.lanes.values() if lane.lag), default=FOREVER)

    @property
    def complete_until(self) -> int:
        """The time up to which every event has been handed over."""
        return min([self.limit, *(lane.next_time for lane in self.lanes.values() if lane.rows)])

    def read(self, limit: int, room: int, now: int) -> bool:
        """Read once from each partition, but for those that are ahead of `limit` and hold their share of `room`."""
        share = room // max(len(self.lanes), 1)
        paused = {
            name for name, lane in self.lanes.items() if lane.undecoded or (lane.ahead > limit and lane.weight > share)
        }
        try:
            poll = self.source.poll(paused)
            if poll.chunks:
                self._wake(now)
            for name, lag in poll.lag.items():
                if name not in self.lanes:
                    self.lanes[name] = Lane(self.name, self._states.setdefault(name, LaneState()))
                self.lanes[name].lag = lag
            for name, lane in list(self.lanes.items()):
                if name not in poll.lag:
                    lane.lag = 0
                    if lane.idle and name.startswith("file "):
                        del self.lanes[name], self._states[name]
            for chunk in poll.chunks:
                gaps = [loss.records for loss in poll.losses if loss.partition == chunk.partition]
                self.lanes[chunk.partition].undecoded.append((chunk, gaps))
            for lane in self.lanes.values():
                while lane.undecoded:
                    self._decode(lane, *lane.undecoded[0], now)
                    lane.undecoded.popleft()
        except Unavailable as cause:
            self.blocked = str(cause)
            return False
        self.problems = poll.problems
        self.blocked = None
        return bool(poll.chunks)

    def _wake(self, now: int) -> None:
        """A feed that resumes may send days at once, and not to all partitions in the same instant. So wait for all."""
        lanes = self.lanes.values()
        if not self.blocked and all(not lane.lag and now - lane.last_record_at >= IDLE_AFTER for lane in lanes):
            for lane in lanes:
                lane.last_record_at = now - IDLE_AFTER // 2

    def _decode(self, lane: Lane, chunk: Chunk, gaps: list[int | None], now: int) -> None:
        try:
            decoded = (
                self._decoder.decode(chunk, now, self._start)
                if len(chunk.data)
                else Decoded(0, Table(), np.empty(0), [])
            )
            lane.unreadable = False
        except UserError as error:
            if not self._live:
                raise
            lane.unreadable = True
            decoded = Decoded(1, Table(), np.empty(0), [Fault(0, "unreadable_file", str(error))])
        if decoded.events.size:
            lane.last_record_at = now
            self.timeless |= not self._live and bool(decoded.events["ts"].min() == NEVER)
        lane.add(chunk, decoded, gaps)

    def holding(self, now: int) -> list[int]:
        """The progress of the partitions that are caught up, yet still being written to."""
        lanes = self.lanes.values() if self._live else ()
        return [
            lane.ahead for lane in lanes if lane.idle and lane.ahead > NEVER and now - lane.last_record_at < IDLE_AFTER
        ]

    def hand_over(self, limit: int, now: int) -> Arrivals:
        arrivals = Arrivals()
        tables = []
        times = []
        for lane in self.lanes.values():
            if not lane.idle:
                events, progress = lane.hand_over(limit, arrivals)
                tables += events
                times += progress
            if lane.state.gaps and lane.idle and not lane.lag and not self.blocked:
                lane.close_gaps(now, arrivals)
        if tables:
            arrivals.events = Table.stack(tables)
            rising = np.concatenate(times)
            if len(self.lanes) > 1:
                rising.sort(kind="stable")
            arrivals.times = np.maximum(rising[rising.searchsorted(NEVER, "right") :], self._progress)
            self._progress = max(self._progress, int(rising[-1]))
        arrivals.clock = min(self._progress, self.complete_until, *self.holding(now))
        return arrivals
