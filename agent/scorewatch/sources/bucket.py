"""Objects in S3, Google Cloud Storage or Azure, through pyarrow's file systems."""

import io
import math
import posixpath
import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, BinaryIO, cast

import pyarrow as pa
import pyarrow.fs

from scorewatch.errors import Unavailable
from scorewatch.sources.store import Entry, is_data, matches

_LEAST_PAUSE_SECONDS = 2.0
_OBJECTS_A_REQUEST = 1000
# What listing may come to. A quick look goes only to where the newest objects are, and a full one everywhere.
_SECONDS_A_REQUEST = 2.0
_QUICK_OBJECTS_A_SECOND = 200
_FULL_OBJECTS_A_SECOND = 20
_BUSY_FOLDERS = 8
_BUSY_NS = 3600 * 10**9  # before the newest object
_BUFFER_BYTES = 1 << 18  # so that a small object takes one request

Folders = dict[str, dict[str, Entry]]  # of each, the objects directly in it by their paths


class Bucket:
    """The latest listing of one pattern's objects. When `follow`ing, a thread renews it, so that no poll waits."""

    whole_files = True

    def __init__(self, uri: str, follow: bool) -> None:
        self._pattern, _, self._options = uri.partition("?")
        scheme, _, authority, *names = self._pattern.rstrip("/").split("/")
        self._root = f"{scheme}//{authority}"
        plain = next((place for place, name in enumerate(names) if re.search(r"[*\[]", name)), len(names))
        self._base = "/".join([self._root, *names[:plain]])
        self._rest = names[plain:] or ["**", "*"]
        self._deep = len(self._rest) > 1 or self._rest == ["**"]
        self._follow = follow
        self._folders: Folders = {}
        self._matching: list[Entry] = []
        self._also: frozenset[str] = frozenset()  # folders that the pattern does not reach, such as a table's log
        self._stale: set[str] = set()  # folders in which an object has turned out to have changed
        self._trouble: str | None = f"Listing {self._pattern}."
        self._thread: threading.Thread | None = None
        self._next_look = 0.0
        self._next_full_look = 0.0

    @cached_property
    def _connection(self) -> tuple[Any, str]:
        files, root = pyarrow.fs.FileSystem.from_uri(f"{self._root}/?{self._options}".rstrip("?"))
        return files, root.rstrip("/")

    def _key(self, path: str) -> str:
        return "/".join(filter(None, [self._connection[1], path.removeprefix(self._root).strip("/")]))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, pa.ArrowException) as error:
            raise Unavailable(f"Cannot list {self._pattern}: {error}") from None

    def matching(self) -> list[Entry]:
        if not self._follow:
            self._look()
        elif time.monotonic() >= self._next_look and not (self._thread and self._thread.is_alive()):
            self._thread = threading.Thread(target=self._look, name="listing", daemon=True)
            self._thread.start()
        if self._trouble:
            raise Unavailable(self._trouble)
        return self._matching

    def _look(self) -> None:
        pause = _LEAST_PAUSE_SECONDS
        try:
            with self._explained():
                pause = max(
                    pause, self._look_everywhere() if time.monotonic() >= self._next_full_look else self._look_quickly()
                )
            self._trouble = None
        except Unavailable as cause:
            self._trouble = str(cause)
        finally:
            self._next_look = time.monotonic() + pause

    def _look_everywhere(self) -> float:
        """Returns the seconds to wait, as the quick look does."""
        named = self._connection[0].get_file_info(self._key(self._base)) if self._base == self._pattern else None
        if named is not None and named.is_file:
            self._matching = [self._entry(named)]
            return 0.0
        folders = self._list(self._base, self._deep)
        count = sum(map(len, folders.values()))
        for folder in self._also:
            folders[folder] = self._list(folder, False)[folder]
        self._keep(folders)
        if count > _OBJECTS_A_REQUEST and self._deep:
            self._next_full_look = time.monotonic() + count / _FULL_OBJECTS_A_SECOND
            return 0.0
        return count / _QUICK_OBJECTS_A_SECOND

    def _look_quickly(self) -> float:
        """Into the folders of the newest objects, those above them, and any new ones that these have."""
        folders = dict(self._folders)
        counts = []
        for folder in self._busy_folders():
            found = self._list(folder, False)
            folders[folder] = found.pop(folder)
            counts.append(len(folders[folder]) + len(found))
            for new in found.keys() - folders.keys():
                folders |= self._list(new, True)
        self._keep(folders)
        requests = sum(math.ceil((count + 1) / _OBJECTS_A_REQUEST) for count in counts)
        return max(requests * _SECONDS_A_REQUEST, sum(counts) / _QUICK_OBJECTS_A_SECOND)

    def _busy_folders(self) -> set[str]:
        newest = {
            folder: max(entry.modified_ns for entry in entries.values())
            for folder, entries in self._folders.items()
            if entries and folder not in self._also
        }
        recent = max(newest.values(), default=0) - _BUSY_NS
        # Of folders that were written together, the last by name is the one that others will follow.
        latest = sorted(newest, key=lambda folder: (newest[folder], folder))[-_BUSY_FOLDERS:]
        busy = {self._base, *self._also}
        for folder in [max(newest, default=self._base), *(each for each in latest if newest[each] >= recent)]:
            while len(folder) > len(self._base):
                busy.add(folder)
                folder = posixpath.dirname(folder)
        while self._stale:
            busy.add(self._stale.pop())
        return busy

    def _list(self, folder: str, deep: bool) -> Folders:
        """Unless `deep`, the folders inside this one are given as empty."""
        selector = pyarrow.fs.FileSelector(self._key(folder), allow_not_found=True, recursive=deep)
        folders: Folders = {folder: {}}
        for found in self._connection[0].get_file_info(selector):
            if found.is_file:
                entry = self._entry(found)
                folders.setdefault(posixpath.dirname(entry.path), {})[entry.path] = entry
            else:
                folders.setdefault(self._path(found), {})
        return folders

    def _path(self, found: Any) -> str:
        return f"{self._root}/{found.path.removeprefix(self._connection[1]).strip('/')}"

    def _entry(self, found: Any) -> Entry:
        path = self._path(found)
        return Entry(self, path, path, found.size, found.mtime_ns or 0)

    def _keep(self, folders: Folders) -> None:
        if folders != self._folders:
            entries = (entry for folder in folders.values() for entry in folder.values())
            self._matching = [entry for entry in entries if self._is_wanted(entry.path)]
            self._folders = folders

    def _is_wanted(self, path: str) -> bool:
        names = path.removeprefix(f"{self._base}/").split("/")
        return path.startswith(f"{self._base}/") and matches(names, self._rest) and is_data(names, self._rest)

    def files_in(self, folder: str) -> list[Entry]:
        covered = folder == self._base or (self._deep and folder.startswith(f"{self._base}/") and self._folders)
        if covered or (folder in self._also and self._folders.get(folder)):
            return list(self._folders.get(folder, {}).values())
        with self._explained():
            entries = self._list(folder, False)[folder]
        if entries:
            self._also |= {folder}
        return list(entries.values())

    def has_folder(self, folder: str) -> bool:
        return bool(self.files_in(folder))

    def open(self, path: str) -> BinaryIO:
        """An object that is not as it was listed counts as missing, until its folder has been listed again."""
        folder = posixpath.dirname(path)
        listed = self._folders.get(folder, {}).get(path) or next(
            (e for e in self._matching[:1] if e.path == path), None
        )
        try:
            file = self._connection[0].open_input_file(self._key(path))
            if listed and file.size() != listed.size:
                raise FileNotFoundError(f"{path} has changed")
        except FileNotFoundError:
            self._stale.add(folder)
            raise
        return cast(BinaryIO, io.BufferedReader(file, _BUFFER_BYTES))
