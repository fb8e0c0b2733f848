"""What the readers of all formats share: which file holds their records now, and how far it has been read."""

import os
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from scorewatch.config.stream import Format, StreamConfig
from scorewatch.sources.content import Content
from scorewatch.sources.names import folder_columns, format_of
from scorewatch.sources.proof import Proof
from scorewatch.sources.source import Chunk, Cursor, Selection
from scorewatch.sources.store import Entry

QUIET_SECONDS = 60  # a file that has been left alone so long is no longer being written


def age_seconds(entry: Entry) -> float:
    return time.time() - entry.modified_ns / 1e9


def storable(path: str) -> str:
    """A file's name need not be UTF-8, and a checkpoint's text must."""
    return os.fsencode(path).decode(errors="replace")


class FileReader(ABC):
    """One partition: some records, in whichever file holds them now, be it renamed, compressed or a longer copy.

    It never starts over. A file that is rewritten gets a new reader, and this one is left without a file.
    `lag` is 0 once all has been read.
    """

    def __init__(self, name: str, kind: Format, cursor: Cursor, stream: StreamConfig, follow: bool) -> None:
        self.name = name
        self.kind = kind
        self.origin: str = cursor.get("origin", "")  # the name that its records are known by: its first file's
        self.path: str = cursor.get("path", "")  # of its last file
        self.identity: str = cursor.get("identity", name.removeprefix("file "))
        self.stamp: list[int] = cursor.get("stamp", [])
        self.revision: int = cursor.get("revision", 0)  # how often what it reads has been written anew
        self.marks: tuple[int, ...] = tuple(cursor.get("marks", ()))
        self.copies: dict[str, list[int]] = cursor.get("copies", {})  # the stamp of each file that adds nothing to it
        self.content: Content | None = None
        self.wanted: Selection | None = None  # the columns to read, if the format can leave some out
        self.lag = 0
        self.fresh = False  # whether the last chunk was its first
        self.changed = False  # whether its cursor may have, though there is nothing to read
        self.waiting: str | None = None  # why the end of the file is not read yet
        self._stream = stream
        self._follow = follow
        self._progress = {key: value for key, value in cursor.items() if key not in self._description()}
        self._told = cursor  # the last cursor that was handed out

    @abstractmethod
    def holds(self, content: Content) -> bool:
        """Whether this content starts with all that has been read."""

    @abstractmethod
    def _is_intact(self, content: Content, grown: bool) -> bool:
        """The same for its own file, as cheaply as that can be known."""

    @abstractmethod
    def _read(self, content: Content) -> Chunk | None: ...

    @property
    def is_open(self) -> bool:
        return self.content is not None and self.content.is_open

    @property
    def done(self) -> bool:
        return self._progress.get("done") == self.stamp

    @property
    def proof(self) -> Proof:
        """Empty unless it reads text."""
        return Proof()

    @property
    def has_begun(self) -> bool:
        return bool(self.proof.end or self._progress.get("records"))

    def fits(self, path: str) -> bool:
        """Whether a file of this name has its format. A cursor of version 0.1 has no path, and no kind of text."""
        kind = self._stream.format or format_of(path) or self.kind
        return kind == self.kind or (not self.path and "parquet" not in (kind, self.kind))

    def content_of(self, entry: Entry) -> Content:
        return Content(entry, self._stream.encoding, self.kind)

    def set_copies(self, copies: dict[str, list[int]]) -> None:
        if copies != self.copies:
            self.copies = copies
            self.changed = True

    def is_quiet(self, entry: Entry, seconds: float = QUIET_SECONDS) -> bool:
        return not self._follow or entry.store.whole_files or age_seconds(entry) > seconds

    def move_to(self, content: Content) -> None:
        """Go on in a file that is new, or that `holds` what has been read."""
        self.close()
        self.content = content
        self.copies = {key: stamp for key, stamp in self.copies.items() if key != content.entry.identity}
        self._progress = self._progress | {"done": None}
        self._take(content.entry)

    def notice(self, entry: Entry) -> bool:
        """Take in its file's present name and size. False if that no longer holds what has been read."""
        if self.content and self.content.entry == entry and self.stamp == entry.stamp and self.done:
            return True
        # With so little read, nothing would show that the log has been rotated, or that the inode is another file's.
        little = not self.has_begun or (len(self.marks) < 2 and storable(entry.path) != self.path)
        if not self.fits(entry.path) or (little and self.stamp and entry.stamp != self.stamp):
            return False
        if self.content is None or (entry.stamp != self.stamp and (entry.store.whole_files or not self.content.direct)):
            self.close()
            self.content = self.content_of(entry)
        self.content.entry = entry
        if not self._is_intact(self.content, grown=bool(self.stamp) and entry.size > self.stamp[0]):
            return False
        self._take(entry)
        return True

    def _take(self, entry: Entry) -> None:
        if not self.path:
            self.kind = self._stream.format or format_of(entry.path) or self.kind
        self.path = storable(entry.path)
        self.origin = self.origin or self.path
        self.identity = entry.identity
        self.stamp = entry.stamp
        self.changed = self._follow
        if not self.done:
            self.lag = self.lag or max(entry.size - self._progress.get("disk", 0), 1)

    def release(self) -> None:
        """Its file has gone, or holds something else now."""
        self.close()
        self.content = None
        self.lag = 0
        self.waiting = None

    def read(self) -> Chunk | None:
        """A chunk without records carries a cursor that has changed in other ways."""
        chunk = self._read(self.content) if self.content and self.lag else None
        self.changed = False
        if chunk is None and self._follow and self.done and self._told != self._progress | self._description():
            return self._chunk((), self._progress, "line")
        return chunk

    def _description(self) -> Cursor:
        return {
            "kind": self.kind,
            "origin": self.origin,
            "path": self.path,
            "identity": storable(self.identity),
            "stamp": self.stamp,
            "revision": self.revision,
            "marks": list(self.marks),
            "copies": self.copies,
        }

    def _chunk(self, data: Any, before: Cursor, unit: str, **more: Any) -> Chunk:
        after = self._progress | self._description()
        within = before | self._description() | {"done": None, "proof": after.get("proof")}
        self._told = after
        first = before.get("records", 0)
        modified = self.stamp[1] // 1_000_000

        def places_in(file: str) -> Callable[[int], str]:
            return lambda index: f"{file} {unit} {first + index + 1}"

        return Chunk(
            self.name,
            self.kind,
            data,
            places_in(self.path),
            lambda index: after if index is None else within | {"skip": index},
            lambda: [modified],
            skip=before.get("skip", 0),
            first_line=first,
            file=self.origin,
            position=places_in(self.origin),
            constants=folder_columns(self.origin),
            revision=self.revision,
            **more,
        )

    def close(self) -> None:
        if self.content:
            self.content.close()
