"""Reads a file of lines, gzipped or not, in chunks of whole records."""

import gzip
import io
import os
import zlib

from scorewatch.errors import UserError
from scorewatch.sources.file import FileReader
from scorewatch.sources.packed import Packed, line_ends
from scorewatch.sources.source import MAX_RECORD_BYTES, Chunk

_HEAD_BYTES = 1 << 16  # enough to learn where in time a file starts, as thousands may be waiting their turn
_CHUNK_BYTES = 4 << 20
_CHUNK_LINES = 1 << 17  # bounds the memory that a run of tiny lines takes
# A file counts as the one read so far while its first and its last read bytes are unchanged.
_CHECKED_BYTES = 8 << 20
_TAIL_BYTES = 256


class TextReader(FileReader):
    """The cursor has the `offset` and the `records` before it, and `proof` that these bytes are still there."""

    _lines: io.BufferedIOBase | None = None
    _head = b""
    _ahead = b""  # read from the file and not handed out yet; going back in a gzip would mean starting over
    _cut_short = False
    _checked: tuple[int, ...] = ()

    def read(self) -> Chunk | None:
        try:
            if self._lines is None or self._checked != tuple(self._stamp):
                self._rewind()
            return self._read()
        except (zlib.error, gzip.BadGzipFile) as error:
            raise UserError(f"{self.path} is damaged or not gzip: {error}.") from None

    def close(self) -> None:
        super().close()
        self._lines = None
        self._head = b""
        self._ahead = b""

    def _take(self, size: int, start: bytes = b"") -> bytearray:
        """Fewer bytes mean the end of what has been written."""
        assert self._lines
        data = bytearray(max(size, len(start)))
        filled = len(start)
        data[:filled] = start
        try:
            while filled < size and not self._cut_short and (came := self._lines.readinto1(memoryview(data)[filled:])):
                filled += came
        except EOFError:
            self._cut_short = True
        del data[filled:]
        return data

    def _bytes(self, offset: int, size: int) -> bytearray:
        assert self._lines
        try:
            self._cut_short = False
            self._lines.seek(offset)
        except EOFError:
            self._cut_short = True
        return self._take(size)

    def _rewind(self) -> None:
        """Go to the cursor, or to the start if the file no longer holds what was read."""
        handle = self._open()
        handle.seek(0, os.SEEK_END)  # drops what is buffered
        handle.seek(0)
        self._lines = gzip.GzipFile(fileobj=handle) if self.path.suffix.lower() == ".gz" else handle
        self._head = bytes(self._bytes(0, _HEAD_BYTES))
        self._refuse_other_kinds()
        end, start_sum, tail_size, tail_sum = self._cursor.get("proof", (0, 0, 0, 0))
        done = self._cursor.get("done")
        edited = done and done[0] == self._stamp[0] and done != self._stamp and end > _CHECKED_BYTES
        if (
            edited
            or zlib.crc32(self._bytes(0, min(end, _CHECKED_BYTES))) != start_sum
            or zlib.crc32(self._bytes(end - tail_size, tail_size)) != tail_sum
        ):
            self._cursor = {}
        self._bytes(self._cursor.get("offset", 0), 0)
        self._ahead = b""
        self._checked = tuple(self._stamp)

    def _refuse_other_kinds(self) -> None:
        head = self._head
        if head.startswith((b"\xff\xfe", b"\xfe\xff")) or head[:4].count(0) == 2:
            raise UserError(f"{self.path} is not UTF-8 text; it looks like UTF-16. Save it as UTF-8.")
        if head.startswith(b"\x1f\x8b"):
            raise UserError(f"{self.path} is gzipped. Give it a name that ends in .gz.")
        if head.startswith(b"PAR1"):
            raise UserError(f"{self.path} is Parquet. Set `format: parquet`.")
        if b"\n" not in head and head.rstrip().count(b"\r"):
            raise UserError(f"{self.path} ends its lines with a bare carriage return. Save it with LF or CRLF.")

    def _read(self) -> Chunk | None:
        before = self._cursor
        self.fresh = not before.get("offset")
        size = _HEAD_BYTES if self.fresh and b"\n" in self._head else _CHUNK_BYTES
        data = self._take(size, self._ahead)
        ended = len(data) < size
        # Of a line that fills a chunk, enough is handed out to have it rejected for its size. The rest is passed over.
        inside = before.get("inside", False)
        end = (data.find(b"\n") + 1 or len(data)) if inside else self._records_end(data, ended)
        too_long = not end and not ended and size == _CHUNK_BYTES
        end = len(data) if too_long else end
        ends = line_ends(data, _CHUNK_LINES + 1)
        if ends.searchsorted(end, "right") > _CHUNK_LINES:
            end = self._records_end(data[: ends[_CHUNK_LINES - 1]], False)
            ended = False
        lines = int(ends.searchsorted(end, "right"))
        self._ahead = bytes(data[end:])
        del data[end:]
        if data:
            self._advance(data, lines, too_long or (inside and not lines))
        self._finish(ended and not (inside and self._ahead), bool(data))
        if inside or not data:
            return None
        found = Packed.of_lines(data[: MAX_RECORD_BYTES + 1]) if too_long else Packed.of_lines(data, ends[:lines])
        return self._chunk(found, before, "line", head=self._head)

    def _records_end(self, data: bytearray, ended: bool) -> int:
        if ended and self._quiet and not self._cut_short:
            return len(data)
        end = last = data.rfind(b"\n") + 1
        if self.kind == "csv" and b'"' in data:  # a newline inside quotes ends no record
            quotes = data.count(b'"', 0, end)
            while quotes % 2 and last - end < _HEAD_BYTES:
                earlier = data.rfind(b"\n", 0, end - 1) + 1
                quotes = quotes - data.count(b'"', earlier, end)
                end = earlier
            return last if quotes % 2 or not (end or (ended and not self._quiet)) else end
        return end

    def _advance(self, data: bytearray, lines: int, inside: bool) -> None:
        offset = self._cursor.get("offset", 0)
        tail = data[-_TAIL_BYTES:]
        start_sum = zlib.crc32(data[: max(_CHECKED_BYTES - offset, 0)], self._cursor.get("sum", 0))
        self._cursor = {
            "offset": offset + len(data),
            "records": self._cursor.get("records", 0) + lines,
            "sum": start_sum,
            "inside": inside,
            "proof": [offset + len(data), start_sum, len(tail), zlib.crc32(tail)],
            "disk": self._open().tell(),
        }

    def _finish(self, ended: bool, came: bool) -> None:
        self.lag = 0 if ended else max(self._stamp[0] - self._open().tell(), 1)
        if ended and self._cut_short:
            if self._quiet and not came:
                raise UserError(f"{self.path} is cut short: the gzip data has no end. Its whole lines were read.")
            self.lag = int(self._quiet)
        elif ended and not self._ahead:
            self._cursor = self._cursor | {"done": self._stamp}
