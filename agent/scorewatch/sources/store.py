"""Where files are kept: what every store offers, and which of its names a pattern means."""

from __future__ import annotations

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import BinaryIO, NamedTuple, Protocol

# What browsers, copying tools and Hadoop call a file until it is whole.
_UNFINISHED = (".part", ".partial", ".filepart", ".crdownload", ".tmp", ".inprogress", "._COPYING_")


class Entry(NamedTuple):
    """A file as it was when it was listed."""

    store: Store
    path: str
    identity: str  # which a rename keeps, where the store has such a thing
    size: int
    modified_ns: int
    inode: int = 0
    revision: int = 0  # of the table that it is a part of

    @property
    def stamp(self) -> list[int]:
        return [self.size, self.modified_ns]


class Store(Protocol):
    """The files that one pattern matches."""

    whole_files: bool  # whether a file appears only once it is complete

    def matching(self) -> list[Entry]:
        """May raise `Unavailable`."""

    def files_in(self, folder: str) -> list[Entry]:
        """Of any folder, whether they match or not. There are none in a folder that does not exist."""

    def has_folder(self, folder: str) -> bool: ...

    def open(self, path: str) -> BinaryIO: ...


def matches(names: Sequence[str], pattern: Sequence[str]) -> bool:
    """A path against a glob, both split at their slashes."""
    if not pattern or not names:
        return not pattern and not names
    if pattern[0] == "**":
        return len(pattern) == 1 or any(matches(names[start:], pattern[1:]) for start in range(len(names)))
    return fnmatchcase(names[0], pattern[0]) and matches(names[1:], pattern[1:])


def is_data(names: Sequence[str], pattern: Sequence[str]) -> bool:
    """A wildcard matches no folder or file that its writer has marked as its own, unless the pattern has that mark.

    >>> is_data(["_temporary", "0", "a.csv"], ["**", "*.csv"]), is_data(["a.csv.part"], ["*.part"])
    (False, True)
    """
    for name in names:
        if name.startswith(".") or (name.startswith("_") and "=" not in name):
            marked = [part for part in pattern if part.startswith(name[0])]
        elif name.endswith(_UNFINISHED):
            marked = [part for part in pattern if part.endswith(_UNFINISHED)]
        else:
            continue
        if not any(fnmatchcase(name, part) for part in marked):
            return False
    return True
