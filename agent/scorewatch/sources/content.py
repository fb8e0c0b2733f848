"""A file's bytes, inflated and in UTF-8."""

import gzip
import io
import lzma
import os
import re
import struct
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any

import pyarrow as pa

from scorewatch.config.stream import Format
from scorewatch.errors import UserError
from scorewatch.sources.names import compression_of
from scorewatch.sources.store import Entry

_BLOCK_BYTES = 1 << 20
_STEP_BYTES = 1 << 16  # of a compressed file at a time, as a step that meets a cut gives nothing


class Content:
    """Gives the bytes at any offset, and opens the file as needed. Unless `direct`, going back means starting over."""

    def __init__(self, entry: Entry, encoding: str, kind: Format) -> None:
        self.entry = entry
        self.cut_short = False  # whether compressed data has been found to stop before its end
        self._encoding = "utf-8" if kind == "parquet" else encoding
        self.compression = None if kind == "parquet" else compression_of(entry.path)  # Parquet's is inside it
        self.direct = self._encoding == "utf-8" and not self.compression
        self._opened = ExitStack()
        self._file: Any = None
        self._read: Callable[[int], bytes] = bytes
        self._window = bytearray()  # what has been inflated, from the last offset that was asked for
        self._window_start = 0

    @property
    def is_open(self) -> bool:
        return self._file is not None

    @property
    def file(self) -> Any:
        """As it is stored."""
        if self._file is None:
            self._open()
        return self._file

    def _open(self) -> None:
        self._file = self._opened.enter_context(self.entry.store.open(self.entry.path))
        if self.now().inode != self.entry.inode:  # rotated since it was listed
            self.close()
            raise FileNotFoundError(self.entry.path)
        if not self.direct:
            self._read = self._text_of(self._inflated(self._file))

    def now(self) -> Entry:
        """The open file as it is now, even if it has been moved or deleted."""
        if self.entry.store.whole_files:
            return self.entry
        status = os.fstat(self._file.fileno())
        return self.entry._replace(size=status.st_size, modified_ns=status.st_mtime_ns, inode=status.st_ino)

    def is_gzip_of(self, size: int, checksum: int) -> bool:
        """A gzip ends with the size and checksum of what it holds, which saves inflating it to compare."""
        if self.compression != "gzip" or self._encoding != "utf-8":
            return False
        trailer = struct.pack("<II", checksum, size % 2**32)
        with self.entry.store.open(self.entry.path) as file:
            file.seek(max(self.entry.size - len(trailer), 0))
            return size > 0 and file.read() == trailer

    def _inflated(self, file: Any) -> Any:
        if self.compression is None:
            return file
        if self.compression == "gzip":  # unlike Arrow's, it gives every line of a file that is still being written
            return gzip.GzipFile(fileobj=file)
        if self.compression == "xz":
            return lzma.LZMAFile(file)
        codec = "gzip" if self.compression == "deflate" else self.compression
        return self._opened.enter_context(pa.CompressedInputStream(file, codec))

    def _text_of(self, stream: Any) -> Callable[[int], bytes]:
        if self._encoding == "utf-8":
            return stream.read1  # type: ignore[no-any-return]
        text = io.TextIOWrapper(stream, self._encoding, errors="replace", newline="")
        return lambda size: text.read(size).encode()

    def at(self, offset: int, size: int) -> bytearray:
        """Fewer bytes mean the end of what has been written."""
        if not self.direct:
            return self._inflated_at(offset, size)
        file = self.file
        data = bytearray(max(min(size, self.now().size - offset), 0))
        file.seek(offset)
        del data[file.readinto(data) if data else 0 :]
        return data

    def _inflated_at(self, offset: int, size: int) -> bytearray:
        if offset < self._window_start:
            self.close()
        while True:
            passed = min(offset - self._window_start, len(self._window))
            del self._window[:passed]
            self._window_start += passed
            if len(self._window) >= size or not (more := self._more()):
                return self._window[:size]
            self._window += more

    def _more(self) -> bytes:
        if self._file is None:
            self._open()
        if self.cut_short:
            return b""
        try:
            return self._read(_STEP_BYTES)
        except UnicodeError as error:
            raise UserError(f"{self.entry.path} does not fit the `encoding` {self._encoding}: {error}.") from None
        except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
            if isinstance(error, EOFError) or "Truncated compressed stream" in str(error):
                self.cut_short = True
                return b""
            damaged = isinstance(error, gzip.BadGzipFile) or re.search("(decompress|inflate) failed", str(error))
            if isinstance(error, OSError) and not damaged:
                raise  # the store has failed, not the file
            raise UserError(f"{self.entry.path} is damaged or not {self.compression}: {error}.") from None

    def blocks(self, start: int, end: int) -> Iterator[bytearray]:
        """They stop early at the end of the file."""
        for offset in range(start, end, _BLOCK_BYTES):
            if not (block := self.at(offset, min(_BLOCK_BYTES, end - offset))):
                return
            yield block

    def close(self) -> None:
        self._opened.close()
        self._file = None
        self._window = bytearray()
        self._window_start = 0
        self.cut_short = False
