"""Finds where a log has gone that was rotated to a name which no pattern matches."""

import os
from contextlib import closing, suppress
from functools import cache

from scorewatch.errors import UserError
from scorewatch.sources.file import FileReader
from scorewatch.sources.listing import Listing
from scorewatch.sources.names import is_rotation
from scorewatch.sources.store import Entry

_SLACK_NS = 10**9  # a compressed copy may have its original's time in whole seconds


class Surroundings:
    """The files beside those that are listed. Each folder is looked into once, so make one for each scan."""

    def __init__(self, listing: Listing, listed: dict[str, Entry]) -> None:
        disks = [store for store in listing.stores if not store.whole_files]
        self._files_in = cache(lambda folder: disks[0].files_in(folder) if disks else [])
        self._named = listing.named
        self._listed = listed

    def _beside(self, log: str) -> list[Entry]:
        """Nothing if that file is there but not listed, as when the patterns have been narrowed."""
        entries = self._files_in(os.path.dirname(log))
        return [] if any(entry.path == log and entry.identity not in self._listed for entry in entries) else entries

    def moved(self, reader: FileReader) -> Entry | None:
        """Its file, if that is still open or in its folder."""
        if reader.content and reader.is_open and not reader.content.entry.store.whole_files:
            return reader.content.now()
        beside = self._beside(reader.origin) if reader.origin else []
        return next((entry for entry in beside if entry.identity == reader.identity), None)

    def rotations_since(self, reader: FileReader) -> list[Entry]:
        """The rotation of its log that holds its records, and all later ones. None unless the former is found."""
        # A cursor of version 0.1 does not name its file.
        logs = [reader.origin] if reader.origin else [*self._named, *(entry.path for entry in self._listed.values())]
        last_read = reader.stamp[1] - _SLACK_NS if reader.stamp else 0
        for log in logs:
            start = os.path.join(os.path.dirname(log), os.path.basename(log).partition(".")[0])
            near = (entry for entry in self._beside(log) if entry.path.startswith(start))
            rotations = [entry for entry in near if entry.modified_ns >= last_read and is_rotation(entry.path, log)]
            if own := next((entry for entry in rotations if _holds(reader, entry)), None):
                reader.origin = log
                since = reader.stamp[1] if reader.stamp else own.modified_ns
                return [entry for entry in rotations if entry is own or entry.modified_ns > since]
        return []


def _holds(reader: FileReader, entry: Entry) -> bool:
    if entry.identity == reader.identity:
        return True
    if not reader.has_begun:  # its log was empty
        return bool(reader.stamp) and entry.modified_ns > reader.stamp[1]
    with suppress(OSError, UserError), closing(reader.content_of(entry)) as content:
        return reader.holds(content)
    return False
