"""Files matching some globs, each a partition, followed as they grow, appear and rotate."""

import glob
import os
import time
from collections.abc import Collection
from pathlib import Path

from agent.config import StreamConfig
from agent.config.stream import Format
from agent.errors import UserError
from agent.sources.file import FileReader, ParquetReader, TextReader
from agent.sources.source import Cursor, Poll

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
        text = glob.escape(str(pattern)) + "/**/[!_]*" if pattern.is_dir() else str(pattern)
        found |= {pattern} if pattern.is_file() else set(map(Path, glob.glob(text, recursive=True)))
    return sorted(path for path in found if path.is_file())


class Files:
    def __init__(self, stream: StreamConfig, cursors: dict[str, Cursor], follow: bool) -> None:
        """Without `follow` the files are taken to be complete, and one that cannot be read is an error."""
        self._stream, self._follow = stream, follow
        self._cursors = dict(cursors)
        self._readers: dict[str, FileReader] = {}
        self._failures: dict[str, str] = {}
        self._scanned = -_SCAN_EVERY_SECONDS
        self._scan()
        if not follow and not self._readers:
            raise UserError(f"No file matches {stream.place}. Check the path.")

    def _scan(self) -> None:
        self._scanned, present = time.monotonic(), set()
        for path in matching(self._stream.files):
            try:
                status = os.stat(path)
                # A renamed file keeps its inode, so rotation neither repeats nor skips a line.
                name = f"file {status.st_ino}"
                present.add(name)
                if name not in self._readers:
                    kind = self._stream.format or file_format(path)
                    reader = ParquetReader if kind == "parquet" else TextReader
                    self._readers[name] = reader(name, kind, self._cursors.pop(name, {}), self._follow)
                if self._readers[name].notice(path, status):
                    self._failures.pop(name, None)
            except FileNotFoundError:
                continue
            except (OSError, UserError) as error:
                self._fail(name, path, error)
        for name in self._failures.keys() - present:
            del self._failures[name]
        for name in self._readers.keys() - present:
            if not self._readers[name].left_behind():
                self._readers.pop(name).close()

    def _fail(self, name: str, path: Path, error: Exception) -> None:
        self._failures[name] = str(error) if isinstance(error, UserError) else f"Cannot read {path}: {error}."
        if not self._follow:
            raise UserError(self._failures[name]) from None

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
                    self._fail(name, reader.path, error)
                if reader.fresh and len(self._readers) > _MAX_OPEN_FILES:
                    reader.close()
            elif crowded:
                reader.close()
            poll.lag[name] = 0 if name in self._failures else reader.lag
        poll.problems = list(self._failures.values())
        if not self._readers:
            poll.problems.append(f"No file matches {self._stream.place} yet.")
        return poll

    def close(self) -> None:
        for reader in self._readers.values():
            reader.close()
