"""One partition's decoded events, waiting until the other partitions have reached their time."""

from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import msgspec
import numpy as np

from scorewatch.columns import Array, Table
from scorewatch.events.decoder import Decoded
from scorewatch.events.faults import BLANK
from scorewatch.monitor import Arrivals, Reject
from scorewatch.sources.packed import Packed
from scorewatch.sources.source import Chunk, Cursor
from scorewatch.time import FOREVER, NEVER

_BYTES_PER_ROW = 512


class LaneState(msgspec.Struct):
    """As of the last event that was handed over."""

    cursor: Cursor | None = None
    progress: int = NEVER
    recent: list[int] = msgspec.field(default_factory=lambda: [NEVER] * 4)
    gaps: list[int | None] = []  # records lost, until an event after them shows how long the gap was


def _medians_of_five(times: Array) -> Array:
    low = np.minimum(times[:-2], times[1:-1])
    high = np.maximum(times[:-2], times[1:-1])
    a = np.maximum(low[:-2], low[2:])
    b = np.minimum(high[:-2], high[2:])
    last = times[4:]
    medians: Array = np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), last))
    return medians


def _weight(chunk: Chunk, decoded: Decoded) -> int:
    """The memory that a chunk holds, in rows. Large records, and those that give no event, take room too."""
    size = len(chunk.data.text) if isinstance(chunk.data, Packed) else 0
    return max(decoded.events.size, decoded.record_count, size // _BYTES_PER_ROW)


@dataclass
class _Waiting:
    """A decoded chunk, and how many of its rows and faults have been handed over."""

    place: Callable[[int], str]
    cursor: Callable[[int | None], Cursor]
    decoded: Decoded
    progress: Array
    gaps: Sequence[int | None] = ()  # records lost just before the chunk
    weight: int = 0
    row: int = 0
    fault: int = 0


class Lane:
    """Its `state` always matches what has been handed over, so a checkpoint may be made at any time."""

    def __init__(self, stream: str, state: LaneState) -> None:
        self.stream = stream
        self.state = state
        self.undecoded: deque[tuple[Chunk, list[int | None]]] = deque()  # each with the gaps before it
        self._waiting: deque[_Waiting] = deque()
        self._recent = np.array(state.recent)
        self.ahead = state.progress  # the progress of the last event that was read
        self.rows = self.weight = 0
        self.lag = 0
        self.last_record_at = NEVER  # on the wall clock
        self.disorder = 0  # the furthest that an event has been behind its partition's progress
        self.unreadable = False

    def add(self, chunk: Chunk, decoded: Decoded, gaps: Sequence[int | None] = ()) -> None:
        self._queue(
            _Waiting(chunk.place, chunk.cursor, decoded, self._progress(decoded), gaps, _weight(chunk, decoded))
        )

    def _queue(self, waiting: _Waiting) -> None:
        self._waiting.append(waiting)
        self.rows += len(waiting.progress)
        self.weight += waiting.weight

    def _progress(self, decoded: Decoded) -> Array:
        """An event's progress is the highest median of five times so far, which no stray time can move."""
        progress = np.empty(0, np.int64)
        if decoded.events.size:
            ts = decoded.events["ts"]
            records = decoded.records
            times = np.concatenate((self._recent, ts))
            progress = np.maximum(np.maximum.accumulate(_medians_of_five(times)), self.ahead)
            self.disorder = max(self.disorder, int((progress - ts).max(initial=0, where=ts > NEVER)))
            if (records[1:] == records[:-1]).any():  # the rows of one record are handed over together
                progress = progress[records.searchsorted(records, "right") - 1]
            self._recent = times[-4:]
            self.ahead = int(progress[-1])
        return progress

    @property
    def idle(self) -> bool:
        return not self._waiting

    @property
    def next_time(self) -> int:
        return next((int(each.progress[each.row]) for each in self._waiting if len(each.progress)), FOREVER)

    def time_of_row(self, row: int) -> int:
        """The progress of the event this many places ahead."""
        for each in self._waiting:
            if row < len(each.progress) - each.row:
                return int(each.progress[each.row + row])
            row -= len(each.progress) - each.row
        return FOREVER

    def hand_over(self, limit: int, into: Arrivals) -> tuple[list[Table], list[Array]]:
        """The events up to a time, and their progress. Records that were left out among them are counted."""
        tables = []
        times = []
        state = self.state
        while self._waiting:
            each = self._waiting[0]
            # A gap is saved together with the cursor that skips it, so that no restart counts it again.
            state.gaps = [*state.gaps, *each.gaps]
            each.gaps = ()
            events = each.decoded.events
            faults = each.decoded.faults
            # The limit falls while a source is down, and the cursor must not follow it back.
            end = max(int(each.progress.searchsorted(limit, "right")), each.row)
            record = int(each.decoded.records[end]) if end < len(each.progress) else None
            if end > each.row:
                tables.append(events.take(slice(each.row, end)))
                times.append(each.progress[each.row : end])
                self.close_gaps(max(int(tables[-1]["ts"][0]), 0), into)
                state.recent = [*state.recent, *events["ts"][max(each.row, end - 4) : end].tolist()][-4:]
                state.progress = int(times[-1][-1])
                self.rows = self.rows - (end - each.row)
                each.row = end
            passed = len(faults) if record is None else bisect_left(faults, (record,))
            for fault in faults[each.fault : passed]:
                if fault.reason != BLANK:
                    into.left_out[fault.reason] += 1
                if fault.detail and fault.reason != BLANK:
                    into.rejects.append(Reject(self.stream, each.place(fault.record), fault.reason, fault.detail))
            each.fault = passed
            if not self.unreadable:  # after a restart, a mended config reads such a file from its start
                state.cursor = each.cursor(record)
            if record is not None:
                break
            self.weight -= self._waiting.popleft().weight
        return tables, times

    def close_gaps(self, until: int, into: Arrivals) -> None:
        into.gaps += [(lost, self.state.progress, max(until, self.state.progress)) for lost in self.state.gaps]
        self.state.gaps = []

    def sort(self, others: "list[Lane]") -> None:
        """Take over what the other lanes hold, and put it all in order. No cursor means anything after this."""
        waiting = [each for lane in (self, *others) for each in lane._waiting]
        events = Table.stack([each.decoded.events for each in waiting])
        for lane in (self, *others):
            lane._waiting = deque()
            lane.rows = 0
            lane.weight = 0
        for each in waiting:
            self._waiting.append(
                _Waiting(each.place, each.cursor, each.decoded._replace(events=Table()), each.progress[:0])
            )
        if events.size:
            events = events.take(events["ts"].argsort(kind="stable"))
            self._recent = np.full(4, NEVER)
            self.ahead = NEVER
            decoded = Decoded(events.size, events, np.arange(events.size), [])
            last = waiting[-1]
            self._queue(_Waiting(last.place, last.cursor, decoded, self._progress(decoded), weight=events.size))
