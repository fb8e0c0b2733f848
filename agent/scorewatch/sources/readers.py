"""Gives each file its reader: the one that has read the same records under another name, or else a new one."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress

from scorewatch.config.stream import Format, StreamConfig
from scorewatch.errors import UserError
from scorewatch.sources.content import Content
from scorewatch.sources.file import QUIET_SECONDS, FileReader, age_seconds, storable
from scorewatch.sources.likeness import Likeness, MarkIndex, Marks, is_distinctive, likeness, marks_of, named_alike
from scorewatch.sources.names import folder_columns, format_of
from scorewatch.sources.parquet import ParquetReader, digest_of
from scorewatch.sources.source import Cursor, Selection
from scorewatch.sources.store import Entry
from scorewatch.sources.text import TextReader

_MARKED_BYTES = 1 << 16
_LARGE_BYTES = 4 << 20  # too much to compare again at every scan
_WRITING_SECONDS = 2  # a file that changed so lately may be a copy that is under way
# Readers without a file are remembered, in case their records turn up again.
_REMEMBERED_SECONDS = 24 * 3600
_MAX_REMEMBERED = 1000
_MAX_REMEMBERED_OF_A_NAME = 10


class Undecided(Exception):
    """A file is still too short to tell whether it is a copy."""


class Readers:
    """All readers of a source by their names. No two have the same file, and no records are read by two."""

    def __init__(self, stream: StreamConfig, cursors: dict[str, Cursor], follow: bool) -> None:
        self.by_name: dict[str, FileReader] = {}
        self._wanted: Selection | None = None
        self._stream = stream
        self._follow = follow
        self._index = MarkIndex[FileReader]()
        self._paths: dict[FileReader, str] = {}  # as of the last update
        self._revisions: dict[str, int] = {}  # of each path, the latest
        self._released_at: dict[FileReader, float] = {}
        self._bereft: set[FileReader] = set()  # released since their copies were last looked at
        for name, cursor in cursors.items():
            if name.startswith("file "):
                self._add(name, _kind_of(cursor), cursor)

    def __iter__(self) -> Iterator[FileReader]:
        return iter(self.by_name.values())

    def _add(self, name: str, kind: Format, cursor: Cursor) -> FileReader:
        reader = (ParquetReader if kind == "parquet" else TextReader)(name, kind, cursor, self._stream, self._follow)
        reader.wanted = self._wanted
        self.by_name[name] = reader
        self.update(reader)
        return reader

    def update(self, reader: FileReader) -> None:
        """Call after it has read, or has changed its file."""
        self._index.set(reader, reader.marks)
        latest = self._revisions.get(reader.path, -1)
        if self._paths.setdefault(reader, reader.path) != reader.path:  # it takes the place of any that was there
            self._paths[reader] = reader.path
            reader.revision = max(reader.revision, latest + 1)
        self._revisions[reader.path] = max(latest, reader.revision)

    def was_replaced(self, reader: FileReader, entry: Entry) -> bool:
        """Whether other records have been at this path since. If its own are back, that is a change too."""
        return reader.path == storable(entry.path) and reader.revision < self._revisions[reader.path]

    def select(self, wanted: Selection) -> None:
        self._wanted = wanted
        for reader in self:
            reader.wanted = wanted

    def active(self) -> list[FileReader]:
        """Those that have a file, or have yet to look for theirs."""
        return [reader for reader in self if reader not in self._released_at]

    def revive(self, listed: dict[str, Entry]) -> None:
        """Those whose file is back just as it was, as after a volume or a table's log could not be read for a while."""
        for reader in list(self._released_at):
            entry = listed.get(reader.identity)
            if entry and entry.stamp == reader.stamp and not self.was_replaced(reader, entry):
                del self._released_at[reader]

    def unread(self, entries: list[Entry]) -> list[Entry]:
        """Without those that a reader has now, or has finished."""
        if not entries:
            return []
        taken = {reader.identity for reader in self.active()}
        finished = {(reader.identity, *reader.stamp) for reader in self if reader.done}
        return [
            entry for entry in entries if entry.identity not in taken and (entry.identity, *entry.stamp) not in finished
        ]

    def claim_copies(self, free: dict[str, Entry]) -> None:
        """Take from `free` the files that are known as copies. A reader that has lost its file goes on in one."""
        for reader in self:
            if reader.copies:
                copies = [free[key] for key, stamp in reader.copies.items() if key in free and free[key].stamp == stamp]
                reader.set_copies({entry.identity: free.pop(entry.identity).stamp for entry in copies})
                if reader in self._bereft:
                    self._go_on_in(reader, copies)
        self._bereft.clear()

    def _go_on_in(self, reader: FileReader, copies: list[Entry]) -> None:
        for entry in copies:
            with suppress(OSError, UserError), closing(reader.content_of(entry)) as content:
                if reader.holds(content):
                    self._move(reader, content)
                    return

    def release(self, reader: FileReader) -> None:
        reader.release()
        self._released_at[reader] = time.monotonic()
        self._bereft.add(reader)

    def forget(self, reader: FileReader) -> None:
        self._released_at.pop(reader, None)
        self._index.set(reader, ())
        del self.by_name[reader.name], self._paths[reader]

    def forget_old(self) -> None:
        counts: Counter[tuple[str, bool]] = Counter()
        forgettable = [reader for reader in self._released_at if not reader.copies]
        forgettable.sort(key=lambda reader: reader.stamp[1:], reverse=True)
        for number, reader in enumerate(forgettable):
            alike = reader.origin, reader.has_begun
            counts[alike] += 1
            old = time.monotonic() - self._released_at[reader] > _REMEMBERED_SECONDS
            if old or number >= _MAX_REMEMBERED or counts[alike] > _MAX_REMEMBERED_OF_A_NAME:
                self.forget(reader)
        if len(self._revisions) > 2 * len(self.by_name):
            paths = {reader.path for reader in self}
            self._revisions = {path: revision for path, revision in self._revisions.items() if path in paths}

    def place(self, entry: Entry) -> FileReader | None:
        """The reader that goes on in this file, or None for a copy that adds nothing. May raise `Undecided`."""
        kind = self._stream.format or format_of(entry.path) or "json"
        content = Content(entry, self._stream.encoding, kind)
        try:
            start = bytes(content.at(0, _MARKED_BYTES))
            marks = digest_of(content) if kind == "parquet" else marks_of(start)
            if not start and self._may_be_under_way(content):
                raise Undecided
            for reader in self._candidates(entry, marks, start):
                found = self._likeness(content, reader)
                if found is Likeness.WITHIN:
                    reader.set_copies(reader.copies | {entry.identity: entry.stamp})
                    content.close()
                    return None
                if found is Likeness.LONGER:
                    return self._move(reader, content)
        except BaseException:
            content.close()
            raise
        return self._start(content, kind, marks)

    def _candidates(self, entry: Entry, marks: Marks, start: bytes) -> Iterator[FileReader]:
        path = storable(entry.path)
        unmarked = (reader for reader in self._released_at if not reader.path)  # from a cursor of version 0.1
        yield from [reader for reader in unmarked if reader.proof.end and reader.fits(path)]
        for reader in self._index.alike(marks):
            if reader.kind == "csv" and min(len(marks), len(reader.marks)) < 2:  # a header alone says nothing
                continue
            if not reader.fits(path) or folder_columns(reader.origin) != folder_columns(path):
                continue
            shared = start[: reader.proof.end or None]
            if (named_alike(path, reader.origin) or is_distinctive(shared)) and not self.was_replaced(reader, entry):
                yield reader

    def _likeness(self, content: Content, reader: FileReader) -> Likeness:
        if content.entry.size > _LARGE_BYTES and not content.direct and self._may_be_under_way(content):
            raise Undecided
        if reader.content and reader.done and content.is_gzip_of(reader.proof.end, reader.proof.checksum):
            return Likeness.WITHIN
        if reader.content:
            try:
                return likeness(content, reader.content)
            except FileNotFoundError:  # as just after it was compressed
                self.release(reader)
        if reader.holds(content):
            return Likeness.LONGER
        if self._may_be_under_way(content) and not content.at(max(reader.proof.end - 1, 0), 1):
            raise Undecided
        return Likeness.OTHER

    def _may_be_under_way(self, content: Content) -> bool:
        if not self._follow or content.entry.store.whole_files:
            return False
        return age_seconds(content.entry) < (QUIET_SECONDS if content.cut_short else _WRITING_SECONDS)

    def _move(self, reader: FileReader, content: Content) -> FileReader:
        if reader.content:
            reader.copies = reader.copies | {reader.identity: reader.stamp}
        reader.move_to(content)
        self._released_at.pop(reader, None)
        self.update(reader)
        return reader

    def _start(self, content: Content, kind: Format, marks: Marks) -> FileReader:
        entry = content.entry
        name = f"file {storable(entry.identity)}"
        while name in self.by_name:
            name += "+"
        return self._move(self._add(name, kind, {"revision": entry.revision, "marks": marks}), content)


def _kind_of(cursor: Cursor) -> Format:
    """A cursor of version 0.1 does not say, but has a stamp as its proof only for Parquet."""
    kind: Format = cursor.get("kind") or ("parquet" if len(cursor.get("proof", ())) == 2 else "json")
    return kind
