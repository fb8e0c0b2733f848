"""One partition's decoded events, waiting until the other partitions have reached their time."""

from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import msgspec
import numpy as np

from scorewatch.columns import Array, Table
from scorewatch.events.decoder import Decoded
from scorewatch.events.faults import BLANK, IGNORED
from scorewatch.feed.bulk import RECENT, readings
from scorewatch.monitor import Arrivals, Reject
from scorewatch.sources.packed import Packed
from scorewatch.sources.source import Chunk, Cursor
from scorewatch.time import FOREVER, NEVER

_BYTES_PER_ROW = 512
_DISORDER_SAMPLE = 256


class LaneState(msgspec.Struct):
    """As of the last event that was handed over."""

    cursor: Cursor | None = None
    progress: int = NEVER
    recent: list[int] = []  # the times of the last few events
    gaps: list[int | None] = []  # records lost, until an event after them shows how long the gap was


def _weight(chunk: Chunk, decoded: Decoded) -> int:
    """The memory that a chunk holds, in rows. Large records, and those that give no event, take room too."""
    size = len(chunk.data.text) if isinstance(chunk.data, Packed) else 0
    return max(decoded.events.size, decoded.record_count, size // _BYTES_PER_ROW)


def own_times(events: Table) -> Array:
    """NEVER for a file's outcome that has no time, which so goes ahead of all others and moves no clock."""
    return np.where(events["written"] > 0, NEVER, events["ts"]) if "written" in events else events["ts"]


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
        self._recent = np.array(state.recent, np.int64)
        self.ahead = state.progress  # the progress of the last event that was read
        self.rows = 0
        self.weight = 0
        self.lag = 0
        self.withheld = 0  # records that cannot be read yet. They hold the clock, but no other partition's reading
        self.last_record_at = NEVER  # on the wall clock
        self.disorder = 0  # the furthest that an event has been behind its partition's progress
        self.trailing = 0  # how far behind it a tenth of the latest events were
        self.unreadable = False

    def add(self, chunk: Chunk, decoded: Decoded, gaps: Sequence[int | None] = ()) -> None:
        progress = self._progress(decoded.events, decoded.records)
        self._queue(_Waiting(chunk.place, chunk.cursor, decoded, progress, gaps, _weight(chunk, decoded)))

    def _queue(self, waiting: _Waiting) -> None:
        self._waiting.append(waiting)
        self.rows += len(waiting.progress)
        self.weight += waiting.weight

    def _progress(self, events: Table, records: Array) -> Array:
        if not events.size:
            return np.empty(0, np.int64)
        times = own_times(events)
        progress = np.maximum(np.maximum.accumulate(readings(self._recent, times)), self.ahead)
        behind = np.where(times > NEVER, progress - times, 0)
        self.disorder = max(self.disorder, int(behind.max()))
        sample = np.sort(behind[-_DISORDER_SAMPLE:])
        self.trailing = max(int(sample[len(sample) * 9 // 10 - 1]), 0)
        if (records[1:] == records[:-1]).any():  # the rows of one record are handed over together
            progress = progress[records.searchsorted(records, "right") - 1]
        self._recent = np.concatenate((self._recent, times[-RECENT:]))[-RECENT:]
        self.ahead = int(progress[-1])
        return progress

    def step_back(self, time: int) -> None:
        """Its progress past this time rested on a few stray events."""
        self.state.progress = min(self.state.progress, time)
        self.ahead = self.state.progress
        self._recent = np.array(self.state.recent, np.int64)
        for each in self._waiting:
            rest = slice(each.row, None)
            progress = self._progress(each.decoded.events.take(rest), each.decoded.records[rest])
            each.progress = np.concatenate((np.full(each.row, NEVER), progress))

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

    def count_through(self, times: Array) -> tuple[Array, Array]:
        """How many waiting events, and how many rejects, come no later than each of these times."""
        events = np.zeros(len(times), int)
        rejects = np.zeros(len(times), int)
        before = NEVER
        for each in self._waiting:
            progress = np.append(before, each.progress)
            events += each.progress[each.row :].searchsorted(times, "right")
            records = [f.record for f in each.decoded.faults[each.fault :] if f.reason not in (BLANK, IGNORED)]
            rejects += progress[each.decoded.records.searchsorted(records)].searchsorted(times, "right")
            before = progress[-1]
        return events, rejects

    def hand_over(self, limit: int, into: Arrivals, now: int) -> tuple[list[Table], list[Array]]:
        """The events up to a time, and their progress. Records that were left out among them are counted."""
        tables = []
        times = []
        state = self.state
        while self._waiting:
            each = self._waiting[0]
            # A gap is saved together with the cursor that skips it, so that no restart counts it again.
            state.gaps = [*state.gaps, *each.gaps]
            each.gaps = ()
            # The limit falls while a source is down, and the cursor must not follow it back.
            end = max(int(each.progress.searchsorted(limit, "right")), each.row)
            record = int(each.decoded.records[end]) if end < len(each.progress) else None
            if end > each.row:
                events = each.decoded.events.take(slice(each.row, end))
                tables.append(events)
                times.append(each.progress[each.row : end])
                self.close_gaps(max(int(events["ts"][0]), 0), into)
                state.recent = [*state.recent, *own_times(events)[-RECENT:].tolist()][-RECENT:]
                state.progress = int(times[-1][-1])
                self.rows -= end - each.row
                each.row = end
            self._pass_faults(each, record, into, now)
            if not self.unreadable:  # after a restart, a mended config reads such a file from its start
                state.cursor = each.cursor(record)
            if record is not None:
                break
            if each.decoded.signs:
                into.signs.add(each.decoded.signs)
            self.weight -= self._waiting.popleft().weight
        return tables, times

    def _pass_faults(self, each: _Waiting, record: int | None, into: Arrivals, now: int) -> None:
        faults = each.decoded.faults
        passed = len(faults) if record is None else bisect_left(faults, (record,))
        for fault in faults[each.fault : passed]:
            if fault.reason == BLANK:
                continue
            into.left_out[fault.reason] += 1
            if fault.detail:
                into.rejects.append(Reject(self.stream, each.place(fault.record), fault.reason, fault.detail, now))
        each.fault = passed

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
            self._queue(_Waiting(each.place, each.cursor, each.decoded._replace(events=Table()), each.progress[:0]))
        if events.size:
            events = events.take(own_times(events).argsort(kind="stable"))
            self._recent = self._recent[:0]
            self.ahead = NEVER
            decoded = Decoded(events.size, events, np.arange(events.size), [])
            progress = self._progress(events, decoded.records)
            self._queue(_Waiting(waiting[-1].place, waiting[-1].cursor, decoded, progress, weight=events.size))
