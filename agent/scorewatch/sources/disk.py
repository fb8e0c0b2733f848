"""Files on a file system."""

import glob
import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from scorewatch.sources.store import Entry, is_data


class Disk:
    """A pattern may also be a file's own name, brackets and all, or a folder. A file is known by its inode."""

    whole_files = False

    def __init__(self, pattern: Path, devices: dict[int, int]) -> None:
        """`devices` has the device on which each inode was first seen. A stream's patterns share it."""
        self._pattern = pattern
        self._devices = devices

    def matching(self) -> list[Entry]:
        pattern = self._pattern
        if os.path.isfile(pattern):
            return self._entries([str(pattern)])
        folder = next(path for path in (pattern, *pattern.parents) if os.path.isdir(path))
        rest = pattern.relative_to(folder).parts or ("**", "*")
        found = glob.glob(os.path.join(*rest), root_dir=folder, recursive=True)
        return self._entries(os.path.join(folder, name) for name in sorted(found) if is_data(name.split(os.sep), rest))

    def files_in(self, folder: str) -> list[Entry]:
        try:
            return self._entries(os.path.join(folder, name) for name in sorted(os.listdir(folder)))
        except OSError:
            return []

    def has_folder(self, folder: str) -> bool:
        return os.path.isdir(folder)

    def _entries(self, paths: Iterable[str]) -> list[Entry]:
        entries = []
        for path in paths:
            with suppress(OSError):  # it has gone since, or is a broken link
                status = os.stat(path)
                if stat.S_ISREG(status.st_mode):
                    identity = self._identity(path, status)
                    entries.append(Entry(self, path, identity, status.st_size, status.st_mtime_ns, status.st_ino))
        return entries

    def _identity(self, path: str, status: os.stat_result) -> str:
        """Devices may be numbered anew at a restart, so they serve only to tell two files of one inode apart."""
        first = self._devices.setdefault(status.st_ino, status.st_dev)
        return str(status.st_ino) if first == status.st_dev else f"{status.st_ino} {path}"

    def open(self, path: str) -> BinaryIO:
        return open(path, "rb", buffering=0)  # a buffer would hide that the file was rewritten
