"""Files matching some patterns, each a partition, followed as they grow, appear, rotate and are compressed."""

import time
from collections.abc import Collection
from contextlib import suppress

from scorewatch.config.stream import StreamConfig
from scorewatch.errors import Unavailable, UserError
from scorewatch.sources.file import FileReader, storable
from scorewatch.sources.listing import Listing
from scorewatch.sources.readers import Readers, Undecided
from scorewatch.sources.rotation import Surroundings
from scorewatch.sources.source import Cursor, Poll, Selection
from scorewatch.sources.store import Entry

_SCAN_EVERY_SECONDS = 1.0
_FILES_A_SCAN = 2000  # more are looked at less often
_POLL_SECONDS = 0.5  # after so long, the remaining files wait for the next poll
_MAX_OPEN_FILES = 64
_UNOPENED = "file (not opened yet)"  # as a partition, these keep the stream from running ahead of them


class Files:
    """Keeps each reader with its file, and reads from all in turn. A file that fails is set aside, and others go on."""

    def __init__(self, stream: StreamConfig, cursors: dict[str, Cursor], follow: bool) -> None:
        """Without `follow` the files are taken to be complete, and one that cannot be read is an error."""
        self._stream = stream
        self._follow = follow
        self._listing = Listing(stream.files, follow)
        self._readers = Readers(stream, cursors, follow)
        self._listed: dict[str, Entry] = {}
        self._new: list[Entry] = []  # files without a reader, the next to open last
        self._failures: dict[str, tuple[Entry, Exception]] = {}  # by identity
        self._traced: set[str] = set()  # the readers whose rotations have been looked for
        self._next_scan = 0.0
        self._turn = 0  # the reader with which the next poll starts
        if not follow:
            self._scan_once()

    def select(self, wanted: Selection) -> None:
        self._readers.select(wanted)

    def _scan_once(self) -> None:
        try:
            self._scan()
        except Unavailable as cause:
            raise UserError(str(cause)) from None
        if self._listing.problems or not self._listed:
            raise UserError(
                " ".join(self._listing.problems) or f"No file matches {self._stream.place}. Check the path."
            )

    def _scan(self) -> None:
        self._listed = self._listing.entries()
        if not self._new:  # any of which may be the copy of a file that has gone
            self._readers.forget_old()
            self._traced &= self._readers.by_name.keys()
        self._readers.revive(self._listed)
        # A file is tried again when it changes or is renamed, and at every scan if the system refused it.
        self._failures = {
            identity: (entry, error)
            for identity, (entry, error) in self._failures.items()
            if self._listed.get(identity) == entry and not isinstance(error, OSError)
        }
        around = Surroundings(self._listing, self._listed)
        free = {identity: entry for identity, entry in self._listed.items() if identity not in self._failures}
        for reader in self._readers.active():
            if reader.identity not in self._failures:
                self._keep_up(reader, free, around)
        self._readers.claim_copies(free)
        unlisted = [entry for entry in self._new if entry.identity not in self._listed]
        new = {entry.identity: entry for entry in self._readers.unread(unlisted)} | free
        # Of two copies the older is read, since a file's time says which of its outcomes without one is the latest.
        self._new = sorted(new.values(), key=lambda entry: (entry.modified_ns, entry.path), reverse=True)

    def _keep_up(self, reader: FileReader, free: dict[str, Entry], around: Surroundings) -> None:
        """Show a reader its file as it is now, and take that from the `free` ones."""
        listed = free.get(reader.identity)
        if listed and not self._readers.was_replaced(reader, listed) and self._notice(reader, listed):
            del free[reader.identity]
            self._traced.discard(reader.name)
            return
        if reader.name not in self._traced:
            self._traced.add(reader.name)
            self._new += around.rotations_since(reader)
        moved = None if reader.identity in self._listed else around.moved(reader)
        if not (moved and self._notice(reader, moved)) or (reader.done and reader.is_quiet(moved)):
            self._readers.release(reader)

    def _notice(self, reader: FileReader, entry: Entry) -> bool:
        """Whether the reader stays with this file."""
        was_open = reader.is_open
        try:
            return reader.notice(entry)
        except FileNotFoundError:  # the next scan finds it, or not
            return True
        except OSError as error:
            self._fail(entry, error)
            return True
        except UserError:  # it is something else now
            return False
        finally:
            self._readers.update(reader)
            if not was_open and len(self._readers.by_name) > _MAX_OPEN_FILES:
                reader.close()

    def _fail(self, entry: Entry, error: Exception) -> None:
        if not self._follow:
            raise UserError(_problem(entry, error)) from None
        if not isinstance(error, FileNotFoundError):
            self._failures[entry.identity] = entry, error

    def poll(self, paused: Collection[str]) -> Poll:
        if self._follow and time.monotonic() >= self._next_scan:
            self._scan()
            self._next_scan = time.monotonic() + _SCAN_EVERY_SECONDS * max(len(self._listed) / _FILES_A_SCAN, 1)
        poll = Poll()
        deadline = time.monotonic() + _POLL_SECONDS
        self._read_on(paused, poll, deadline)
        while self._new:
            self._open(self._new.pop(), poll)
            if time.monotonic() > deadline:
                break
        for reader in self._readers:
            poll.lag[reader.name] = 0 if reader.identity in self._failures else reader.lag
        if self._new:
            poll.lag[_UNOPENED] = sum(entry.size + 1 for entry in self._new)
        poll.problems = self._problems()
        return poll

    def _read_on(self, paused: Collection[str], poll: Poll, deadline: float) -> None:
        readers = self._readers.active()
        if sum(reader.is_open for reader in readers) > _MAX_OPEN_FILES:
            for reader in readers:
                if reader.name in paused or not reader.lag:
                    reader.close()
        first = self._turn % max(len(readers), 1)
        for reader in readers[first:] + readers[:first]:
            self._turn += 1
            if (reader.lag or reader.changed) and reader.name not in paused and reader.identity not in self._failures:
                self._read(reader, poll)
                if time.monotonic() > deadline:
                    break

    def _open(self, entry: Entry, poll: Poll) -> None:
        try:
            with suppress(Undecided):
                reader = self._readers.place(entry)
                if reader:
                    self._read(reader, poll)
        except (OSError, UserError) as error:
            self._fail(entry, error)

    def _read(self, reader: FileReader, poll: Poll) -> None:
        try:
            poll.chunks += filter(None, [reader.read()])
        except (OSError, UserError) as error:
            assert reader.content
            reader.close()
            reader.lag = 0  # until the next scan
            self._fail(reader.content.entry, error)
            if not reader.has_begun:  # under another name, it may turn out to be another kind of file
                self._readers.forget(reader)
                return
            if isinstance(error, UserError) and reader.identity not in self._listed:
                self._readers.release(reader)
        self._readers.update(reader)
        crowded = len(self._readers.by_name) > _MAX_OPEN_FILES
        if (reader.fresh and crowded) or not (self._follow or reader.lag):
            reader.close()

    def _problems(self) -> list[str]:
        problems = [*self._listing.problems, *(_problem(*failure) for failure in self._failures.values())]
        if not problems and not self._listed:
            return [f"No file matches {self._stream.place} yet."]
        return problems + [reader.waiting for reader in self._readers if reader.waiting]

    def close(self) -> None:
        for reader in self._readers:
            reader.close()


def _problem(entry: Entry, error: Exception) -> str:
    return storable(f"Cannot read {entry.path}: {error}." if isinstance(error, OSError) else str(error))
