"""One query as a source. A thread of its own waits for the database, so a slow one stalls no other monitor."""

import logging
import queue
import threading
import time
import zlib
from collections.abc import Collection
from contextlib import closing, suppress
from typing import Any
from zoneinfo import ZoneInfo

from scorewatch.config.stream import StreamConfig
from scorewatch.errors import Unavailable, UserError
from scorewatch.sources.packed import Packed
from scorewatch.sources.source import Chunk, Cursor, Poll
from scorewatch.sources.sql.database import rows
from scorewatch.sources.sql.progress import Progress, highest
from scorewatch.sources.sql.seen import Seen
from scorewatch.time import SECOND, wall_clock

log = logging.getLogger("scorewatch")
_FIRST_RETRY_SECONDS = 1.0
_LAST_RETRY_SECONDS = 60.0
_SILENT_SECONDS = 600
_CHUNKS_AHEAD = 2
# While the overlap has more rows, it is read once a `commit_delay`, and the polls between ask only for higher values.
_CHEAP_OVERLAP_ROWS = 50_000


class _Closed(Exception):
    """Ends the thread."""


class QuerySource:
    """A chunk's cursor counts on all earlier chunks, so they wait in one short queue, in their order."""

    def __init__(self, stream: StreamConfig, cursors: dict[str, Cursor]) -> None:
        assert stream.sql
        self._settings = stream.sql
        self._zone = ZoneInfo(stream.time_zone)
        self._title = f"query on {stream.sql.url.env or stream.sql.url.file}"
        # Another query or cursor is another partition, which is read from its start.
        self._name = f"sql {zlib.crc32(f'{stream.place} {stream.sql.cursor}'.encode()):08x}"
        self._chunks: queue.Queue[Chunk] = queue.Queue(_CHUNKS_AHEAD)
        self._closed = threading.Event()
        self._unfinished = True  # whether more rows are known, or at the start presumed, to be on their way
        self._asked_at: float | None = None
        self._trouble: str | None = None

        # These are the thread's alone.
        self._progress = Progress.of(cursors.get(self._name, {}))
        self._seen = Seen()
        self._highest: Any = None
        self._overlap_due = 0
        self._rows_given = 0
        threading.Thread(target=self._run, name="sql", daemon=True).start()

    def poll(self, paused: Collection[str]) -> Poll:
        unfinished = self._unfinished  # read first: the thread clears it after its last chunk is queued
        asked_at = self._asked_at
        if self._chunks.empty():
            if trouble := self._trouble:
                raise Unavailable(trouble)
            if asked_at is not None and time.monotonic() - asked_at > _SILENT_SECONDS:
                raise Unavailable(f"The {self._title} has given no answer for {_SILENT_SECONDS // 60} minutes.")
        poll = Poll()
        if self._name not in paused and not self._chunks.empty():
            poll.chunks.append(self._chunks.get())
        # The database does not say how many rows are left.
        poll.lag[self._name] = 1 if unfinished or not self._chunks.empty() else 0
        return poll

    def _run(self) -> None:
        retry_seconds = _FIRST_RETRY_SECONDS
        while not self._closed.is_set():
            try:
                self._ask()
            except _Closed:
                return
            except Exception as error:  # whatever it is, this thread must outlive it
                self._report(error)
                self._closed.wait(retry_seconds)
                retry_seconds = min(2 * retry_seconds, max(_LAST_RETRY_SECONDS, self._settings.every / SECOND))
            else:
                retry_seconds = _FIRST_RETRY_SECONDS
                self._closed.wait(self._settings.every / SECOND)

    def _report(self, error: Exception) -> None:
        foreseen = isinstance(error, UserError)
        cause = str(error).rstrip(".") if foreseen else f"an internal {type(error).__name__}; see the log"
        trouble = f"Cannot run the {self._title}: {cause}."
        if not foreseen and trouble != self._trouble:
            log.error("%s", trouble, exc_info=error)
        self._unfinished = True
        self._trouble = trouble

    def _ask(self) -> None:
        delay = self._settings.commit_delay
        began = wall_clock()
        self._seen.begin(self._progress.floor)
        from_floor = self._seen.count <= _CHEAP_OVERLAP_ROWS or began >= self._overlap_due or self._highest is None
        bound = self._progress.floor if from_floor else self._highest
        self._asked_at = time.monotonic()
        value = None
        with closing(rows(self._settings, bound, inclusive=from_floor)) as parts:
            for part in parts:
                self._trouble = None
                if (found := highest(part.cursors, wall_clock(), self._zone)) is not None:
                    value = found
                after = self._progress.reached(value, delay) if from_floor else self._progress
                self._hand_on(self._seen.new(part), after)
                self._asked_at = time.monotonic()
        if value is not None:
            self._highest = value
        if from_floor:
            ended = wall_clock()
            self._hand_on([], self._progress.finished(value, began, ended, delay))
            self._overlap_due = ended + delay
        self._asked_at = None
        self._trouble = None
        self._unfinished = False

    def _hand_on(self, lines: list[bytes], after: Progress) -> None:
        if self._closed.is_set():
            raise _Closed
        if not lines and after == self._progress:
            return
        if lines:
            self._unfinished = True
        chunk = self._chunk(lines, self._progress.cursor, after.cursor)
        self._progress = after
        self._rows_given += len(lines)
        while not self._closed.is_set():
            with suppress(queue.Full):
                return self._chunks.put(chunk, timeout=0.2)

    def _chunk(self, lines: list[bytes], before: Cursor, after: Cursor) -> Chunk:
        first = self._rows_given
        read_ms = wall_clock() // 1000
        return Chunk(
            self._name,
            "json",
            Packed.of(lines),
            lambda index: f"row {first + index + 1} of the {self._title}",
            lambda index: after if index is None else before,
            lambda: [read_ms],
            first_line=first,
            file=self._name,
        )

    def close(self) -> None:
        self._closed.set()
