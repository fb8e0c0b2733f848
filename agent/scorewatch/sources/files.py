"""Files matching some globs, each a partition, followed as they grow, appear and rotate."""

import glob
import os
import time
from collections.abc import Collection
from pathlib import Path

from scorewatch.config.stream import Format, StreamConfig
from scorewatch.errors import UserError
from scorewatch.sources.file import FileReader
from scorewatch.sources.parquet import ParquetReader
from scorewatch.sources.source import Cursor, Poll
from scorewatch.sources.text import TextReader

_SCAN_EVERY_SECONDS = 1.0
_MAX_OPEN_FILES = 64
_BY_SUFFIX: dict[str, Format] = {".csv": "csv", ".tsv": "csv", ".parquet": "parquet", ".pq": "parquet"}
_OTHER_FORMATS = {".xlsx", ".xls", ".ods", ".zip", ".avro", ".bz2", ".xz", ".zst"}


def file_format(path: Path) -> Format:
    suffixes = [suffix.lower() for suffix in path.suffixes]
    if path.suffix.lower() in _OTHER_FORMATS:
        raise UserError(f"{path} is a {path.suffix} file. Save it as CSV, JSON Lines or Parquet.")
    return next((_BY_SUFFIX[suffix] for suffix in reversed(suffixes) if suffix in _BY_SUFFIX), "json")


def matching(patterns: list[Path]) -> list[Path]:
    """A pattern may also be a file's own name, brackets and all, or a folder."""
    found: set[Path] = set()
    for pattern in patterns:
        folder = next(path for path in (pattern, *pattern.parents) if os.path.isdir(path))
        rest = "**/[!_]*" if folder == pattern else pattern.relative_to(folder)
        text = os.path.join(glob.escape(str(folder)), rest)
        found |= {pattern} if pattern.is_file() else set(map(Path, glob.glob(text, recursive=True)))
    return sorted(path for path in found if path.is_file())


class Files:
    """A reader for each file that matches. A file that fails is set aside, and the others go on."""

    def __init__(self, stream: StreamConfig, cursors: dict[str, Cursor], follow: bool) -> None:
        """Without `follow` the files are taken to be complete, and one that cannot be read is an error."""
        self._stream = stream
        self._follow = follow
        self._cursors = dict(cursors)
        self._readers: dict[str, FileReader] = {}
        self._failures: dict[str, Exception] = {}
        self._scanned = -_SCAN_EVERY_SECONDS
        self._scan()
        if not follow and not self._readers:
            raise UserError(f"No file matches {stream.place}. Check the path.")

    def _scan(self) -> None:
        self._scanned = time.monotonic()
        present: dict[str, int] = {}  # the device of each
        for path in matching(self._stream.files):
            try:
                status = os.stat(path)
            except FileNotFoundError:
                continue
            # A renamed file keeps its inode, so rotation neither repeats nor skips a line.
            name = f"file {status.st_ino}"
            if present.get(name, status.st_dev) != status.st_dev:
                name += f" {path}"
            present[name] = status.st_dev
            try:
                if self._reader(name, path).notice(path, status) or isinstance(self._failures.get(name), OSError):
                    self._failures.pop(name, None)
            except UserError as error:
                self._fail(name, error)
        for name in self._failures.keys() - present:
            del self._failures[name]
        for name in self._readers.keys() - present:
            if not self._readers[name].left_behind():
                self._readers.pop(name).close()

    def _reader(self, name: str, path: Path) -> FileReader:
        known = self._readers.get(name)
        if known and (known.is_open or known.path == path):
            return known
        kind = self._stream.format or file_format(path)
        if not known or known.kind != kind:  # a deleted file's inode may go to one of another kind
            reader = ParquetReader if kind == "parquet" else TextReader
            self._readers[name] = reader(name, kind, self._cursors.pop(name, {}), self._follow)
        return self._readers[name]

    def _fail(self, name: str, error: Exception) -> None:
        """A file is tried again when it changes, or at the next scan if the system refused it."""
        self._failures[name] = error
        if name in self._readers:
            self._readers[name].close()
        if not self._follow:
            raise UserError(self._problem(name)) from None

    def _problem(self, name: str) -> str:
        error = self._failures[name]
        return f"Cannot read {self._readers[name].path}: {error}." if isinstance(error, OSError) else str(error)

    def poll(self, paused: Collection[str]) -> Poll:
        if self._follow and time.monotonic() - self._scanned >= _SCAN_EVERY_SECONDS:
            self._scan()
        poll = Poll()
        crowded = sum(reader.is_open for reader in self._readers.values()) > _MAX_OPEN_FILES
        for name, reader in self._readers.items():
            if name not in paused and name not in self._failures and reader.lag:
                try:
                    poll.chunks += filter(None, [reader.read()])
                except (OSError, UserError) as error:
                    if not (self._follow and isinstance(error, FileNotFoundError)):  # the next scan finds it, or not
                        self._fail(name, error)
                if (reader.fresh and len(self._readers) > _MAX_OPEN_FILES) or not (self._follow or reader.lag):
                    reader.close()
            elif crowded:
                reader.close()
            poll.lag[name] = 0 if name in self._failures else reader.lag
        poll.problems = list(map(self._problem, self._failures))
        if not self._readers and not self._failures:
            poll.problems.append(f"No file matches {self._stream.place} yet.")
        return poll

    def close(self) -> None:
        for reader in self._readers.values():
            reader.close()
