"""An immutable table sorted by id hash, in memory or memory-mapped from an Arrow file."""

from __future__ import annotations

import os
import uuid
from pathlib import Path

import crc32c
import numpy as np
import pyarrow as pa

from scorewatch.columns import Array, Ragged, Table, compacted, constant, is_constant, run_starts, spans

_ROWS_PER_WORD = 3  # at most
_MARKS: Array = np.bitwise_or.reduce(np.uint32(1) << np.indices((32, 32, 32), np.uint32)).ravel()


def marks(keys: Array) -> Array:
    """The three bits that each key sets in its word of a run's filter."""
    return _MARKS.take((keys & np.uint64(len(_MARKS) - 1)).view(np.int64))


def checksum(path: Path) -> str:
    with pa.memory_map(str(path)) as file:
        return f"{crc32c.crc32c(file.read_buffer()):08x}"


def intact(path: Path) -> bool:
    """Whether a run's file matches the checksum in its name."""
    return path.stem.endswith(checksum(path))


class Run:
    """Rows with a filter of their keys and the range of their times. `file` is None until it is written."""

    def __init__(self, table: Table, presence: Array, times: list[int], file: str | None = None, size: int = 0) -> None:
        self.bytes = size  # on disk
        self.table = table
        self.size = table.size
        self.file = file
        self.oldest, self.middle, self.newest = self.times = times
        # A blocked Bloom filter. Most ids are not in a given run, and this says so without a search.
        self._presence = presence
        self._shift = np.uint64(64 - (len(presence) - 1).bit_length())

    @staticmethod
    def of(table: Table) -> Run:
        """From a table that is sorted by key."""
        bits = max(table.size // _ROWS_PER_WORD, 1).bit_length()
        words = (table["key"] >> np.uint64(64 - bits)).view(np.int64)
        presence = np.zeros(1 << bits, np.uint32)
        first = run_starts(words).nonzero()[0]
        presence[words.take(first)] = np.bitwise_or.reduceat(marks(table["key"]), first)
        ts = table["ts"]
        sample = np.sort(ts[:101])  # rows are in hash order, so any are a random sample
        times = [int(ts.min()), int(sample[len(sample) // 2]), int(ts.max())]
        compact = Table({name: compacted(column) for name, column in table.items()} | {"key": table["key"]})
        return Run(compact, presence, times)

    def find(self, keys: Array, bits: Array) -> tuple[Array, Array]:
        """For each row that has one of these sorted, distinct keys: which key, and which row. `bits` are marks."""
        asked = (self._presence.take((keys >> self._shift).view(np.int64)) & bits == bits).nonzero()[0]
        own = self.table["key"]
        wanted = keys.take(asked)
        rows = own.searchsorted(wanted)
        found = (own.take(rows, mode="clip") == wanted).nonzero()[0]
        asked = asked[found]
        rows = rows[found]
        wanted = wanted[found]
        if ((own.take(rows + 1, mode="clip") == wanted) & (rows + 1 < self.size)).any():
            counts = own.searchsorted(wanted, "right") - rows
            return np.repeat(asked, counts), spans(rows, counts)
        return asked, rows

    def write(self, folder: Path) -> Run:
        """Save as one Arrow row whose cells are the whole columns, and map it back. The name holds a checksum."""
        cells = {"presence": self._presence, "times": np.array([*self.times, self.size])}
        for name, column in self.table.items():
            if isinstance(column, Ragged):
                cells |= {f"offsets:{name}": column.offsets, f"values:{name}": column.values}
            else:
                cells[f"column:{name}"] = column[:1].copy() if is_constant(column) else column
        batch = pa.record_batch({n: pa.LargeListArray.from_arrays([0, len(cell)], cell) for n, cell in cells.items()})
        path = folder / f"{uuid.uuid4().hex}.arrow"
        with path.open("wb") as file:
            with pa.ipc.new_file(file, batch.schema) as writer:
                writer.write_batch(batch)
            file.flush()
            os.fsync(file.fileno())
        return Run.read(path.rename(path.with_stem(f"{path.stem}-{checksum(path)}")))

    @staticmethod
    def read(path: Path) -> Run:
        with pa.memory_map(str(path)) as file:
            batch = pa.ipc.open_file(file).get_batch(0)
        cells = {name: batch[name].values.to_numpy() for name in batch.schema.names}
        *times, size = cells["times"].tolist()
        table = Table()
        for kind, _, name in (cell.partition(":") for cell in cells):
            if kind == "column":
                column = cells[f"column:{name}"]
                table[name] = column if len(column) == size else constant(column[0], size)
            elif kind == "offsets":
                table[name] = Ragged(cells[f"offsets:{name}"], cells[f"values:{name}"])
        return Run(table, cells["presence"], times, path.name, path.stat().st_size)
