"""Reads a Parquet file in chunks of rows."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from scorewatch.errors import UserError
from scorewatch.sources.content import Content
from scorewatch.sources.file import FileReader
from scorewatch.sources.proof import checksum_of
from scorewatch.sources.source import Chunk, Selection

_CHUNK_ROWS = 1 << 16
_DIGESTED_BYTES = 64 << 20  # of a larger file only the columns in use are read, so its copies are not recognised


def digest_of(content: Content) -> tuple[int, ...]:
    """As marks, which only the very same file has. Parquet is never appended to."""
    if content.entry.size > _DIGESTED_BYTES:
        return ()
    return (content.entry.size << 32 | checksum_of(content, 0, content.entry.size),)


def _selected(fields: Any, above: tuple[str, ...], wanted: Selection) -> Iterator[str]:
    for field in fields:
        route = (*above, field.name)
        kind = field.type
        if pa.types.is_struct(kind) and "indices" not in kind.names:  # one of Spark's vectors is a list
            yield from _selected(kind, route, wanted)
        elif wanted(route, pa.types.is_nested(kind) and not _is_map(kind)):
            yield ".".join(route)


def _is_map(kind: Any) -> bool:
    return pa.types.is_map(kind) or getattr(getattr(kind, "value_type", None), "names", None) == ["key", "value"]


def _range_index(file: Any) -> Callable[[int, int], dict[str, Any]]:
    """pandas stores an index of evenly spaced numbers, as ids may be, only as a note. This gives it for some rows."""
    with suppress(ValueError, KeyError, TypeError, AttributeError):
        (index,) = msgspec.json.decode(file.metadata.metadata[b"pandas"])["index_columns"]
        numbers = range(index["start"], index["stop"], index["step"])
        if index["name"] and len(numbers) == file.metadata.num_rows:
            return lambda first, count: {
                str(index["name"]): numbers.start + numbers.step * np.arange(first, first + count)
            }
    return lambda first, count: {}


class ParquetReader(FileReader):
    """The cursor has the `records` that have been read, and the file's stamp as `proof`."""

    _batches: Iterator[Any] | None = None
    _rows = 0

    def holds(self, content: Content) -> bool:
        return bool(self.marks) and self.marks == digest_of(content)

    def move_to(self, content: Content) -> None:
        super().move_to(content)
        self._progress = self._progress | {"proof": self.stamp}

    def _is_intact(self, content: Content, grown: bool) -> bool:
        return bool(self._progress.get("proof") == content.entry.stamp)

    def close(self) -> None:
        super().close()
        self._batches = None

    def _rows_from(self, content: Content, start: int) -> Iterator[Any]:
        import pyarrow.parquet

        file = pyarrow.parquet.ParquetFile(content.file)
        self._rows = file.metadata.num_rows
        columns = self.wanted and list(_selected(file.schema_arrow, (), self.wanted))
        index_of = _range_index(file)
        row = 0
        for batch in file.iter_batches(_CHUNK_ROWS, columns=columns, use_threads=False):
            for name, numbers in index_of(row, len(batch)).items():
                batch = batch if name in batch.schema.names else batch.append_column(name, pa.array(numbers))
            if row + len(batch) > start:
                yield batch.slice(max(start - row, 0))
            row += len(batch)

    def _read(self, content: Content) -> Chunk | None:
        before = self._progress
        row = before.get("records", 0)
        self.fresh = not row
        self._batches = self._batches or self._rows_from(content, row)
        try:
            batch = next(self._batches, None)
        except pa.ArrowException as error:
            self.close()
            if self.is_quiet(content.entry):
                raise UserError(f"{self.path} is cut short or not Parquet: {error}") from None
            self.lag = 0
            return None
        row += len(batch or ())
        self._progress = {"proof": self.stamp, "records": row}
        if batch is None or row >= self._rows:
            self.lag = 0
            self._progress["done"] = self.stamp
            self.close()
        return None if batch is None else self._chunk(batch, before, "row")
