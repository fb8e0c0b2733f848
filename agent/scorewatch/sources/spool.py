"""Records that came over HTTP, kept on disk from their acknowledgement until a checkpoint has passed them."""

import os
import sqlite3
import threading
import uuid
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import msgspec

from scorewatch.errors import UserError
from scorewatch.sources.packed import Packed
from scorewatch.sources.source import Chunk, Cursor, Envelope, Loss, Poll

LANE = "HTTP"
_CHUNK_BYTES = 4 << 20
_CHUNK_REQUESTS = 20_000
_SETUP = """
    pragma auto_vacuum = full; -- released records leave the disk: they hold raw ids, and may hold more
    pragma secure_delete = fast;
    pragma journal_mode = wal;
    pragma synchronous = full;
    create table if not exists spool (identity text, released integer);
    create table if not exists requests (
        first integer primary key, count integer, received_ms integer, headers blob, lines blob
    );
"""

Headers = list[tuple[str, str]]


class Request(NamedTuple):
    """The records of one request. Offsets count all that a spool ever took."""

    first: int
    records: int
    received_ms: int
    headers: bytes
    lines: bytes


class Extent(NamedTuple):
    """What a spool holds."""

    identity: str  # differs when the file has been made anew
    first: int
    end: int
    size_bytes: int


class SpoolFile:
    """One stream's spool, for any thread. It is opened on first use, and again after any failure."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.RLock()
        self._database: sqlite3.Connection | None = None
        self._extent = Extent("", 0, 0, 0)

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            try:
                yield self._database or self._open()
            except (sqlite3.Error, OSError) as error:
                self.close()
                raise UserError(f"Cannot use {self._path}, which holds events from HTTP: {error}.") from None

    def _open(self) -> sqlite3.Connection:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        database = sqlite3.connect(self._path, check_same_thread=False)
        self._database = database
        database.executescript(_SETUP)
        with database:
            new = "insert into spool select ?, 0 where not exists (select * from spool)"
            database.execute(new, [uuid.uuid4().hex])
        for folder in self._path.parents[:3]:  # SQLite syncs its files, but not the folders that were just made
            _sync(folder)
        identity, released = database.execute("select identity, released from spool").fetchone()
        count, size = database.execute("select total(count), total(length(lines)) from requests").fetchone()
        self._extent = Extent(identity, released, released + int(count), int(size))
        return database

    def extent(self) -> Extent:
        with self._opened():
            return self._extent

    def append(self, lines: bytes, headers: Headers, received_ms: int) -> None:
        """Returns once they are on disk. Each line ends with a newline."""
        count = lines.count(b"\n")
        with self._opened() as database:
            before = self._extent
            request = Request(before.end, count, received_ms, msgspec.json.encode(headers), lines)
            with database:
                database.execute("insert into requests values (?, ?, ?, ?, ?)", request)
            self._extent = before._replace(end=before.end + count, size_bytes=before.size_bytes + len(lines))

    def read(self, offset: int) -> list[Request]:
        """About a chunk of requests, from the one that holds this offset."""
        query = "select * from requests where first >= (select max(first) from requests where first <= ?) limit ?"
        requests = []
        size = 0
        with self._opened() as database, closing(database.execute(query, [offset, _CHUNK_REQUESTS])) as rows:
            for request in map(Request._make, rows):
                requests.append(request)
                size += len(request.lines)
                if size >= _CHUNK_BYTES:
                    break
        return requests

    def release(self, offset: int) -> None:
        """Delete the requests that lie wholly before this offset."""
        passed = "from requests where first < :offset and first + count <= :offset"
        with self._opened() as database:
            totals = f"select total(count), total(length(lines)) {passed}"
            count, size = map(int, database.execute(totals, {"offset": offset}).fetchone())
            if not count:
                return
            with database:
                database.execute(f"delete {passed}", {"offset": offset})
                database.execute("update spool set released = released + ?", [count])
            before = self._extent
            self._extent = before._replace(first=before.first + count, size_bytes=before.size_bytes - size)
            database.execute("pragma wal_checkpoint(truncate)").fetchall()

    @contextmanager
    def closed(self) -> Iterator[None]:
        """No thread uses the file meanwhile, so it may be deleted."""
        with self._lock:
            self.close()
            yield

    def close(self) -> None:
        with self._lock:
            if self._database:
                self._database.close()
            self._database = None


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def chunk_of(requests: list[Request], offset: int, identity: str) -> Chunk:
    """The records of consecutive requests, from an offset in the first."""
    lines = Packed.of_lines(b"".join(request.lines for request in requests))
    skipped = offset - requests[0].first
    if skipped:
        lines = Packed(lines.text[lines.bounds[skipped] :], lines.bounds[skipped:] - lines.bounds[skipped])
    counts = [request.records for request in requests]
    counts[0] -= skipped
    end = offset + len(lines)

    def timestamps() -> list[int]:
        return [time for request, count in zip(requests, counts, strict=True) for time in [request.received_ms] * count]

    def envelopes() -> list[Envelope]:
        found = []
        for request, count in zip(requests, counts, strict=True):
            headers = [(name, value.encode()) for name, value in msgspec.json.decode(request.headers)]
            found += [Envelope(None, headers)] * count
        return found

    return Chunk(
        LANE,
        "json",
        lines,
        lambda index: f"HTTP record {offset + index + 1}",
        lambda index: {"spool": identity, "offset": end if index is None else offset + index},
        timestamps,
        envelopes,
        file=LANE,
    )


class SpoolSource:
    """Reads a spool on from a cursor. Reading takes nothing away, so there may be several at once."""

    def __init__(self, spool: SpoolFile, cursors: dict[str, Cursor]) -> None:
        self._spool = spool
        self._cursor = cursors.get(LANE)

    def poll(self, paused: Collection[str]) -> Poll:
        extent = self._spool.extent()
        offset, losses = self._resume(extent)
        poll = Poll(losses=losses)
        if offset < extent.end and LANE not in paused:
            poll.chunks.append(chunk_of(self._spool.read(offset), offset, extent.identity))
        elif losses:
            poll.chunks.append(_empty_chunk({"spool": extent.identity, "offset": offset}))
        self._cursor = poll.chunks[0].cursor(None) if poll.chunks else {"spool": extent.identity, "offset": offset}
        poll.lag[LANE] = extent.end - self._cursor["offset"]
        return poll

    def _resume(self, extent: Extent) -> tuple[int, list[Loss]]:
        """Only state that was restored from a backup finds records gone."""
        cursor = self._cursor
        if cursor is None:
            return extent.first, [Loss(LANE, 0)] if extent.first else []
        if cursor["spool"] != extent.identity or cursor["offset"] > extent.end:
            return extent.first, [Loss(LANE, None)]
        if cursor["offset"] < extent.first:
            return extent.first, [Loss(LANE, extent.first - cursor["offset"])]
        return cursor["offset"], []

    def release(self, saved: dict[str, Cursor]) -> None:
        cursor = saved.get(LANE)
        if cursor and cursor["spool"] == self._spool.extent().identity:
            self._spool.release(cursor["offset"])

    def close(self) -> None:
        """The file stays open, since it takes events whether or not its monitor runs."""


def _empty_chunk(cursor: Cursor) -> Chunk:
    return Chunk(LANE, "json", Packed.of([]), str, lambda index: cursor, list)
