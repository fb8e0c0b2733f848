"""Both streams of a monitor, advancing together: the one that is ahead waits."""

import math
import time
from collections.abc import Callable

import msgspec
import numpy as np

from scorewatch.config.monitor import MonitorConfig
from scorewatch.config.stream import STREAMS, StreamConfig
from scorewatch.events.decoder import Decoder
from scorewatch.feed.lane import LaneState
from scorewatch.feed.stream import Inlet, Stream, lane_prefixes, own_cursors
from scorewatch.feed.stretch import Stretch
from scorewatch.monitor import Batch
from scorewatch.sources.registry import Registry
from scorewatch.sources.source import Cursor, Selective, Source
from scorewatch.time import DAY, FOREVER, MINUTE, NEVER, ceil
from scorewatch.windows.steps import step_of

# Large joins cost less for each event, and these bound the memory and the delay that they take.
BATCH_ROWS = 300_000
_READ_SECONDS = 0.3
_SHORTEST_SLICE = 5 * MINUTE

# Of a stream's name, one of its sources, that source's cursors, and the time to start from.
OpenSource = Callable[[str, StreamConfig, dict[str, Cursor], int | None], Source]


class FeedState(msgspec.Struct):
    """The source positions of a checkpoint."""

    start: int | None = None
    untimed_read: int = NEVER
    lanes: dict[str, dict[str, LaneState]] = msgspec.field(default_factory=lambda: {name: {} for name in STREAMS})


class Feed:
    """Reads ahead on both streams, and cuts what it has read into batches of neighbouring times."""

    def __init__(
        self,
        config: MonitorConfig,
        state: FeedState,
        classes: list[str],
        open_source: OpenSource,
        now: int,
        registry: Registry | None = None,
        live: bool = True,
    ) -> None:
        if state.start is None:  # a duration counts back from the first start, not from every restart
            state.start = NEVER if config.start is None else config.start if config.start > 0 else now + config.start
        self.streams: dict[str, Stream] = {}
        self._state = state
        start = state.start if state.start > NEVER else None
        for name in STREAMS:
            sources = config.sources(name)
            inlets = []
            for source, prefix in zip(sources, lane_prefixes(sources), strict=True):
                decoder = Decoder(config, name, source, classes, registry)
                opened = open_source(name, source, own_cursors(state.lanes[name], prefix), start)
                if isinstance(opened, Selective):
                    opened.select(decoder.mapping.uses)
                inlets.append(Inlet(prefix, opened, decoder))
            self.streams[name] = Stream(name, inlets, state.lanes[name], state.start, live)
        self.batch_rows = BATCH_ROWS // (6 if config.task.lists_in_rows else 1)
        # A user's rule on unsettled windows must not see labels from much later than the time at which it is judged.
        with_labels = [rule for rule in config.alerts if config.catalogue[rule.metric].needs_labels]
        unsettled = [rule for rule in with_labels if rule.view != "settled"]
        steps = [step_of(rule.window, rule.segment is not None) for rule in unsettled if rule.view == "provisional"]
        self._slice = max(min(steps, default=DAY), _SHORTEST_SLICE)
        self._stretch = None if unsettled else Stretch()
        self._live = live
        self.until = FOREVER  # no later event is handed over
        self._predicted = any(lane.progress > NEVER for lane in state.lanes["predictions"].values())

    @property
    def _limit(self) -> int:
        return min(stream.limit for stream in self.streams.values())

    @property
    def next_time(self) -> int:
        """No event that is still to come is likely to be earlier."""
        lanes = (lane for stream in self.streams.values() for lane in stream.lanes.values() if lane.rows)
        return min([self._limit, *(lane.next_time for lane in lanes)])

    @property
    def rows(self) -> int:
        return sum(lane.rows for stream in self.streams.values() for lane in stream.lanes.values())

    @property
    def drained(self) -> list[str]:
        """The streams that have nothing left to give for now."""
        streams = (stream for stream in self.streams.values() if not stream.blocked)
        return [s.name for s in streams if all(lane.idle and not lane.lag for lane in s.lanes.values())]

    def read(self, now: int) -> bool:
        """Fill up for a batch, unless one is ready. Says whether anything came."""
        deadline = time.monotonic() + _READ_SECONDS if self._live else math.inf
        came = False
        while self._end() >= self._limit:
            limit = self._limit
            if not any([stream.read(limit, self.batch_rows // 4, now) for stream in self.streams.values()]):  # noqa: C419
                break
            came = True
            if time.monotonic() > deadline or self._limit == FOREVER:
                break
        return came

    def _end(self) -> int:
        """The time at which the next batch is full."""
        lanes = [lane for stream in self.streams.values() for lane in stream.lanes.values() if lane.rows]
        first = min((lane.next_time for lane in lanes), default=FOREVER)
        stretch = self._stretch.longest(first) if self._stretch else self._slice
        # Lanes share a batch by the rows that they hold, so that a large file is not cut up for many small ones.
        sharing = [lane for lane in lanes if lane.next_time <= first + stretch]
        held = sum(lane.rows for lane in sharing)
        full = (lane.time_of_row(self.batch_rows * lane.rows // held + 1) for lane in sharing)
        return min([ceil(first, self._slice) + stretch - self._slice, self.until, *full])

    def _calm_until(self, end: int) -> int:
        first = self.next_time
        if not (self._stretch and self.rows) or end - first <= DAY:
            return end
        midnights = np.arange(ceil(first, DAY), end + DAY, DAY)
        outcomes = np.zeros(len(midnights), int)
        rejects = np.zeros(len(midnights), int)
        for name, stream in self.streams.items():
            for lane in stream.lanes.values():
                events, own_rejects = lane.count_through(midnights)
                rejects += own_rejects
                if name == "outcomes":
                    outcomes += events
        return min(self._stretch.calm_until(midnights, outcomes, rejects), end)

    def batch(self, now: int) -> Batch:
        end = self._calm_until(min(self._end(), self._limit))
        batch = {name: stream.hand_over(end, now) for name, stream in self.streams.items()}
        predictions, outcomes = (batch[name] for name in STREAMS)
        if self._stretch:
            self._stretch.follow(predictions.times, outcomes.times)
        # A file without times says only that its labels were in when it was read, so there the predictions lead.
        self._state.untimed_read = max(self._state.untimed_read, self.streams["outcomes"].untimed_read)
        covered = min(predictions.clock, self._state.untimed_read, self.streams["outcomes"].complete_until)
        outcomes.clock = max(outcomes.clock, covered)
        self._predicted |= predictions.clock > NEVER
        stream = self.streams["predictions"]
        if self._predicted and not stream.holding(now):  # idle predictions follow the outcome clock
            predictions.clock = max(predictions.clock, min(outcomes.clock, stream.complete_until))
        return batch

    def sort(self, now: int) -> None:
        """Read everything and put it in order, for files that are further out of order than `lateness` allows."""
        for stream in self.streams.values():
            while stream.read(FOREVER, 0, now) or stream.limit < FOREVER:
                pass
            first, *others = stream.lanes.values()
            first.sort(others)

    def close(self) -> None:
        for stream in self.streams.values():
            for inlet in stream.inlets:
                inlet.source.close()
