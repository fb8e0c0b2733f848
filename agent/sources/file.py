"""Reads one file in chunks of whole records, and notices when it has grown or been replaced."""

import gzip
import os
import time
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, cast

import numpy as np

from agent.config.stream import Format
from agent.errors import UserError
from agent.sources.source import MAX_RECORD_BYTES, Chunk, Cursor

_FIRST_BYTES = 1 << 16  # enough to learn where in time a file starts, as thousands may be waiting their turn
_CHUNK_BYTES = 4 << 20
_CHUNK_ROWS = 1 << 16
_MARK_BYTES = 256
# A last line without a newline may be half written, so it is read only once the file has been left alone this long.
_QUIET_SECONDS = 60


def count_lines(data: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == 10))


class FileReader:
    def __init__(self, name: str, kind: Format, cursor: Cursor, follow: bool) -> None:
        self.name, self.kind, self.follow = name, kind, follow
        self.path = Path()
        self.lag = 0
        self.fresh = True  # at most its first chunk has been read
        self._cursor = cursor
        self._stamp: list[int] = []
        self._handle: IO[bytes] | None = None

    @property
    def is_open(self) -> bool:
        return self._handle is not None

    @property
    def _quiet(self) -> bool:
        return not self.follow or time.time() - self._stamp[1] / 1e9 > _QUIET_SECONDS

    def notice(self, path: Path, status: os.stat_result) -> bool:
        """Take in the file's present name and size, and say whether it has changed."""
        self.path, stamp = path, [status.st_size, status.st_mtime_ns]
        changed = stamp != self._stamp
        self._stamp = stamp
        if self._cursor.get("done") != stamp:
            self.lag = max(self.lag, 1) if self.lag else max(status.st_size - self._cursor.get("disk", 0), 1)
        return changed

    def left_behind(self) -> bool:
        """Whether a file that no longer matches is still open, and may yet have lines to give."""
        if self._handle is None:
            return False
        self.notice(self.path, os.fstat(self._handle.fileno()))
        return bool(self.lag) or not self._quiet

    def read(self) -> Chunk | None:
        raise NotImplementedError

    def _chunk(self, data: Any, before: Cursor, unit: str, **more: Any) -> Chunk:
        path, after, first, modified = self.path, self._cursor, before.get("records", 0), self._stamp[1] // 1_000_000
        return Chunk(
            self.name,
            self.kind,
            data,
            lambda index: f"{path} {unit} {first + index + 1}",
            lambda index: after if index is None else before | {"skip": index, "done": None},
            lambda: [modified],
            skip=before.get("skip", 0),
            **more,
        )

    def close(self) -> None:
        if self._handle:
            self._handle.close()
        self._handle = None


class TextReader(FileReader):
    """Lines, gzipped or not."""

    _head = b""
    _checked: tuple[int, ...] = ()

    def _open(self) -> IO[bytes]:
        if self._handle is None:
            zipped = self.path.suffix.lower() == ".gz"
            self._handle = cast(IO[bytes], gzip.open(self.path) if zipped else self.path.open("rb", buffering=0))  # noqa: SIM115
        return self._handle

    def _bytes(self, offset: int, size: int) -> bytes:
        self._open().seek(offset)
        return self._open().read(size)

    def _mark(self, offset: int) -> int:
        """A checksum of the file's first bytes and of those before `offset`."""
        start = max(offset - _MARK_BYTES, 0)
        return zlib.crc32(self._head[: min(offset, _MARK_BYTES)] + self._bytes(start, offset - start))

    def _check_same_file(self) -> None:
        self._head = self._bytes(0, _FIRST_BYTES)
        if b"\0" in self._head[:4] or self._head.startswith((b"\xff\xfe", b"\xfe\xff")):
            raise UserError(f"{self.path} is not UTF-8 text; it looks like UTF-16. Save it as UTF-8.")
        if self._head.startswith(b"\x1f\x8b"):
            raise UserError(f"{self.path} is gzipped. Give it a name that ends in .gz.")
        if b"\r" in self._head and b"\n" not in self._head and len(self._head.split(b"\r")) > 2:
            raise UserError(f"{self.path} ends its lines with a bare carriage return. Save it with LF or CRLF.")
        offset, done = self._cursor.get("offset", 0), self._cursor.get("done")
        edited = done and done[0] == self._stamp[0] and done != self._stamp
        if offset and (edited or self._mark(offset) != self._cursor["mark"]):
            self._cursor = {}
        self._checked = tuple(self._stamp)

    def read(self) -> Chunk | None:
        try:
            return self._read()
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            self.close()
            if isinstance(error, EOFError) and not self._quiet:
                self.lag = 0
                return None
            raise UserError(f"{self.path} is cut short, damaged or not gzip: {error}.") from None

    def _read(self) -> Chunk | None:
        if self._checked != tuple(self._stamp):
            self._check_same_file()
        before = self._cursor
        offset = before.get("offset", 0)
        self.fresh = not offset
        size = _CHUNK_BYTES if offset else _FIRST_BYTES
        data = self._bytes(offset, size)
        if not offset and b"\n" not in data:
            data += self._open().read(_CHUNK_BYTES - size)
            size = _CHUNK_BYTES
        ended, end = len(data) < size, self._last_record_end(data)
        if ended and self._quiet:
            end = len(data)
        data, following = data[:end], offset + end
        if not end and not ended:
            # One line fills the chunk. What is kept of it is enough to have it rejected for its size.
            data = self._bytes(offset, MAX_RECORD_BYTES + 1)
            while (more := self._open().read(_CHUNK_BYTES)) and b"\n" not in more:
                pass
            following = self._open().tell() - len(more) + more.find(b"\n") + 1
        disk = os.lseek(self._open().fileno(), 0, os.SEEK_CUR)
        self.lag = 0 if ended else max(self._stamp[0] - disk, 1)
        whole = ended and self._open().tell() == following
        if data:
            mark = zlib.crc32(self._head[: min(following, _MARK_BYTES)] + data[-_MARK_BYTES:])
            mark = mark if len(data) == following - offset >= _MARK_BYTES else self._mark(following)
            records = before.get("records", 0) + count_lines(data)
            self._cursor = {"offset": following, "records": records, "mark": mark, "disk": disk}
        if whole:
            self._cursor = self._cursor | {"done": self._stamp}
            if self._quiet and not self.follow:
                self.close()
        return self._chunk(data, before, "line", head=self._head, at_start=not offset) if data else None

    def _last_record_end(self, data: bytes) -> int:
        end = last = data.rfind(b"\n") + 1
        if self.kind == "csv" and b'"' in data:  # a newline inside quotes ends no record
            quotes = data.count(b'"', 0, end)
            while quotes % 2 and end and last - end < _FIRST_BYTES:
                earlier = data.rfind(b"\n", 0, end - 1) + 1
                quotes, end = quotes - data.count(b'"', earlier, end), earlier
            return end if end and not quotes % 2 else last
        return end


class ParquetReader(FileReader):
    _batches: Iterator[Any] | None = None

    def _rows_from(self, row: int) -> Iterator[Any]:
        import pyarrow.parquet

        self._handle = self.path.open("rb")
        for batch in pyarrow.parquet.ParquetFile(self._handle).iter_batches(_CHUNK_ROWS, use_threads=False):
            if row < len(batch):
                yield batch.slice(max(row, 0))
            row -= len(batch)

    def read(self) -> Chunk | None:
        import pyarrow

        if self._cursor.get("stamp") != self._stamp:  # Parquet is never appended to, so this is another file
            self.close()
            self._cursor = {"stamp": self._stamp}
        before = self._cursor
        row = before.get("records", 0)
        self.fresh = not row
        if self._batches is None or not self.is_open:
            self._batches = self._rows_from(row)
        try:
            batch = next(self._batches, None)
        except pyarrow.ArrowException as error:
            self.close()
            if self._quiet:
                raise UserError(f"{self.path} is cut short or not Parquet: {error}") from None
            self.lag = 0
            return None
        self._cursor = {"stamp": self._stamp, "records": row + len(batch or ())}
        if batch is None:
            self.lag, self._cursor["done"] = 0, self._stamp
            self.close()
            return None
        return self._chunk(batch, before, "row")
