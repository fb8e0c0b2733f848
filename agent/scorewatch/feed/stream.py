"""One stream: its sources, a lane for each of their partitions, and the clock they give."""

from typing import NamedTuple

import numpy as np

from scorewatch.columns import Table
from scorewatch.config.stream import StreamConfig
from scorewatch.errors import Unavailable, UserError
from scorewatch.events.decoder import Decoded, Decoder
from scorewatch.events.faults import Fault
from scorewatch.feed.bulk import bulk_of
from scorewatch.feed.lane import Lane, LaneState
from scorewatch.monitor import Arrivals
from scorewatch.sources.source import Chunk, Cursor, Poll, Source, Spool
from scorewatch.time import FOREVER, MINUTE, NEVER, SECOND

# A partition that is caught up holds the clock back only while its producer is still sending.
IDLE_AFTER = 30 * SECOND
_FINISHED_AFTER = 10 * MINUTE  # without a write, a file is finished, even if its store's clock is a little off


class Inlet(NamedTuple):
    """One source of a stream. `prefix` keeps its lanes' names apart from those of another source of the same kind."""

    prefix: str
    source: Source
    decoder: Decoder


def lane_prefixes(sources: list[StreamConfig]) -> list[str]:
    """The first source of each kind has none, so that positions outlast the adding of another."""
    kinds = [source.topic or bool(source.files) or source.place for source in sources]
    earlier = [kinds[:index].count(kind) for index, kind in enumerate(kinds)]
    return [f"#{count} " if count else "" for count in earlier]


def own_cursors(lanes: dict[str, LaneState], prefix: str) -> dict[str, Cursor]:
    return {
        name.removeprefix(prefix): lane.cursor
        for name, lane in lanes.items()
        if lane.cursor and (name.startswith(prefix) if prefix else not name.startswith("#"))
    }


class Stream:
    """Reads each partition into its lane, and keeps the reason while nothing can be read."""

    def __init__(self, name: str, inlets: list[Inlet], lanes: dict[str, LaneState], start: int, live: bool) -> None:
        self.name = name
        self.inlets = inlets
        self._states = lanes
        self._start = start
        self._live = live
        self.lanes: dict[str, Lane] = {}
        self._lanes_of: list[dict[str, Lane]] = [{} for _ in inlets]  # by the source's own names
        self.problems: list[str] = []
        self.blocked: str | None = "Starting."  # why nothing can be read, while that is so
        self.untimed_read = NEVER  # when outcomes without a time last came from a file
        self._progress = max((lane.progress for lane in lanes.values()), default=NEVER)

    @property
    def limit(self) -> int:
        """The time up to which every event has been read."""
        if self.blocked:
            return NEVER
        return min((lane.ahead for lane in self.lanes.values() if lane.lag), default=FOREVER)

    @property
    def complete_until(self) -> int:
        """The time up to which nearly every event has been handed over. An unsorted backlog holds it far back."""
        if self.blocked:
            return NEVER
        unfinished = [lane for lane in self.lanes.values() if lane.rows or lane.lag or lane.withheld]
        return min(
            (max(min(lane.next_time, lane.ahead) - lane.trailing, NEVER) for lane in unfinished), default=FOREVER
        )

    @property
    def withheld(self) -> str | None:
        """Which records are written but cannot be read yet, if any."""
        names = [name for name, lane in self.lanes.items() if lane.withheld]
        if not names:
            return None
        return f"Records of {names[0]} wait behind an open transaction. Check the producer that began it."

    def read(self, limit: int, room: int, now: int) -> bool:
        """Read once from each partition, but for those that are ahead of `limit` and hold their share of `room`."""
        share = room // max(len(self.lanes), 1)
        problems = []
        came = False
        try:
            for inlet, lanes in zip(self.inlets, self._lanes_of, strict=True):
                full = {
                    name
                    for name, lane in lanes.items()
                    if lane.undecoded or (lane.ahead > limit and lane.weight > share)
                }
                poll = inlet.source.poll(full)
                if poll.chunks and not came:
                    self._wake(now)
                    came = True
                problems += poll.problems
                self._take(poll, inlet, lanes, now)
        except Unavailable as cause:
            self.blocked = str(cause)
            return False
        self.problems = problems
        self.blocked = None
        return came

    def _take(self, poll: Poll, inlet: Inlet, lanes: dict[str, Lane], now: int) -> None:
        for name, lag in poll.lag.items():
            if name not in lanes:
                lanes[name] = Lane(self.name, self._states.setdefault(inlet.prefix + name, LaneState()))
                self.lanes[inlet.prefix + name] = lanes[name]
            lanes[name].lag = lag
            lanes[name].withheld = poll.withheld.get(name, 0)
        for name in lanes.keys() - poll.lag.keys():
            lanes[name].lag = 0
            lanes[name].withheld = 0
            if lanes[name].idle and name.startswith("file "):
                del lanes[name], self.lanes[inlet.prefix + name], self._states[inlet.prefix + name]
        for chunk in poll.chunks:
            gaps = [loss.records for loss in poll.losses if loss.partition == chunk.partition]
            lanes[chunk.partition].undecoded.append((chunk, gaps))
        for lane in lanes.values():
            while lane.undecoded:
                self._decode(inlet.decoder, lane, *lane.undecoded[0], now)
                lane.undecoded.popleft()

    def _wake(self, now: int) -> None:
        """A feed that resumes may send days at once, and not to all partitions in the same instant. So wait for all."""
        lanes = self.lanes.values()
        if not self.blocked and all(not lane.lag and now - lane.last_record_at >= IDLE_AFTER for lane in lanes):
            for lane in lanes:
                lane.last_record_at = now - IDLE_AFTER // 2

    def _decode(self, decoder: Decoder, lane: Lane, chunk: Chunk, gaps: list[int | None], now: int) -> None:
        decoded = Decoded(0, Table(), np.empty(0), [])
        try:
            if len(chunk.data):
                decoded = decoder.decode(chunk, now, self._start)
                lane.unreadable = False
        except UserError as error:
            if not self._live:
                raise
            lane.unreadable = True
            decoded = Decoded(1, Table(), np.empty(0), [Fault(0, "unreadable_file", str(error))])
        if decoded.events.size:
            written = 1000 * chunk.timestamps()[0] if chunk.file and not chunk.envelopes else now
            lane.last_record_at = written if now - written > _FINISHED_AFTER else now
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
                events, progress = lane.hand_over(limit, arrivals, now)
                tables += events
                times += progress
                if events:
                    arrivals.bulk = max(arrivals.bulk, bulk_of(lane.state.recent))
            if lane.state.gaps and lane.idle and not lane.lag and not self.blocked:
                lane.close_gaps(now, arrivals)
        if tables:
            arrivals.events = Table.stack(tables)
            rising = np.concatenate(times)
            if len(self.lanes) > 1:
                rising.sort(kind="stable")
            arrivals.times = np.maximum(rising[rising.searchsorted(NEVER, "right") :], self._progress)
            self._progress = max(self._progress, int(rising[-1]))
            if "written" in arrivals.events:
                self.untimed_read = now
        # No event from the future shows that time has come so far.
        arrivals.clock = min(self._progress, self.complete_until, now, *self.holding(now))
        return arrivals

    def step_back(self, time: int) -> None:
        self._progress = min(self._progress, time)
        for lane in self.lanes.values():
            lane.step_back(time)

    def release(self) -> None:
        """Call after a checkpoint."""
        for prefix, source, _ in self.inlets:
            if isinstance(source, Spool):
                source.release(own_cursors(self._states, prefix))
