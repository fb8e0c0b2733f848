"""Reads a Parquet file in chunks of rows."""

from collections.abc import Iterator
from typing import Any

import pyarrow

from scorewatch.errors import UserError
from scorewatch.sources.file import FileReader
from scorewatch.sources.source import Chunk

_CHUNK_ROWS = 1 << 16


class ParquetReader(FileReader):
    _batches: Iterator[Any] | None = None

    def _rows_from(self, row: int) -> Iterator[Any]:
        import pyarrow.parquet

        for batch in pyarrow.parquet.ParquetFile(self._open()).iter_batches(_CHUNK_ROWS, use_threads=False):
            if row < len(batch):
                yield batch.slice(max(row, 0))
            row -= len(batch)

    def read(self) -> Chunk | None:
        if self._cursor.get("proof") != self._stamp:  # Parquet is never appended to, so this is another file
            self.close()
            self._cursor = {"proof": self._stamp}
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
        self._cursor = {"proof": self._stamp, "records": row + len(batch or ())}
        if batch is None:
            self.lag = 0
            self._cursor["done"] = self._stamp
            self.close()
            return None
        return self._chunk(batch, before, "row")
