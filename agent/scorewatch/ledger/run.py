"""An immutable table sorted by id hash, in memory or memory-mapped from an Arrow file."""

from __future__ import annotations

import os
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import crc32c
import msgspec
import numpy as np
import pyarrow as pa

from scorewatch.columns import Array, Ragged, Table, compacted, constant, is_constant, run_starts, spans
from scorewatch.time import NEVER

_ROWS_PER_WORD = 3  # at most
_MARKS: Array = np.bitwise_or.reduce(np.uint32(1) << np.indices((32, 32, 32), np.uint32)).ravel()
_SAMPLE = 101


def marks(keys: Array) -> Array:
    """The three bits that each key sets in its word of a run's filter."""
    return _MARKS.take((keys & np.uint64(len(_MARKS) - 1)).view(np.int64))


def checksum(path: Path) -> str:
    with pa.memory_map(str(path)) as file:
        return f"{crc32c.crc32c(file.read_buffer()):08x}"


def intact(path: Path) -> bool:
    """Whether a run's file matches the checksum in its name."""
    return path.stem.endswith(checksum(path))


class RunLabel(msgspec.Struct, array_like=True):
    """What is known of a run without opening it."""

    file: str = ""  # empty until it is written
    rows: int = 0  # 0 where state format 1 did not say
    cells: int = 0
    bytes: int = 0
    oldest: int = NEVER
    middle: int = NEVER
    newest: int = NEVER
    untimed: bool = False  # whether it holds outcomes without a time of their own


def _label(table: Table) -> RunLabel:
    ts = table["ts"]
    sample = np.sort(ts[:_SAMPLE])  # rows are in hash order, so any are a random sample
    stored = [column for column in table.values() if not is_constant(column)]
    return RunLabel(
        rows=table.size,
        cells=sum(column.values.nbytes // 8 if isinstance(column, Ragged) else len(column) for column in stored),
        oldest=int(ts.min()),
        middle=int(sample[len(sample) // 2]),
        newest=int(ts.max()),
        untimed="origin" in table and bool(table["origin"].any()),
    )


class Content(NamedTuple):
    table: Table
    # A blocked Bloom filter. Most ids are not in a given run, and this says so without a search.
    presence: Array


class Run:
    """Its file is opened only when its rows are asked for, so the old parts of a ledger cost nothing."""

    def __init__(self, label: RunLabel, fetch: Callable[[str], Path], content: Content | None = None) -> None:
        self.label = label
        self._fetch = fetch
        self._content = content
        self.used = True  # since the last `rest`
        if not label.rows:
            self.label = msgspec.structs.replace(
                _label(self.table), file=label.file, bytes=fetch(label.file).stat().st_size
            )

    @staticmethod
    def of(table: Table, fetch: Callable[[str], Path]) -> Run:
        """From a table that is sorted by key."""
        bits = max(table.size // _ROWS_PER_WORD, 1).bit_length()
        words = (table["key"] >> np.uint64(64 - bits)).view(np.int64)
        presence = np.zeros(1 << bits, np.uint32)
        first = run_starts(words).nonzero()[0]
        presence[words.take(first)] = np.bitwise_or.reduceat(marks(table["key"]), first)
        compact = Table({name: compacted(column) for name, column in table.items()} | {"key": table["key"]})
        return Run(_label(compact), fetch, Content(compact, presence))

    def _opened(self) -> Content:
        self.used = True
        if self._content is None:
            self._content = _read(self._fetch(self.label.file))
        return self._content

    @property
    def table(self) -> Table:
        return self._opened().table

    @property
    def is_open(self) -> bool:
        return self._content is not None

    def rest(self) -> None:
        """Close the file if nothing has used it since the last call."""
        if self.label.file and not self.used:
            self._content = None
        self.used = False

    def find(self, keys: Array, bits: Array) -> tuple[Array, Array]:
        """For each row that has one of these sorted, distinct keys: which key, and which row. `bits` are marks."""
        table, presence = self._opened()
        shift = np.uint64(64 - (len(presence) - 1).bit_length())
        asked = (presence.take((keys >> shift).view(np.int64)) & bits == bits).nonzero()[0]
        own = table["key"]
        wanted = keys.take(asked)
        rows = own.searchsorted(wanted)
        found = (own.take(rows, mode="clip") == wanted).nonzero()[0]
        asked = asked[found]
        rows = rows[found]
        wanted = wanted[found]
        if ((own.take(rows + 1, mode="clip") == wanted) & (rows + 1 < len(own))).any():
            counts = own.searchsorted(wanted, "right") - rows
            return np.repeat(asked, counts), spans(rows, counts)
        return asked, rows

    def write(self, folder: Path) -> None:
        """Save as one Arrow row whose cells are the whole columns. The name holds a checksum."""
        table, presence = self._opened()
        cells = {"presence": presence}
        for name, column in table.items():
            if isinstance(column, Ragged):
                cells |= {f"offsets:{name}": column.offsets, f"values:{name}": column.values}
            else:
                cells[f"column:{name}"] = column[:1].copy() if is_constant(column) and name != "key" else column
        batch = pa.record_batch({n: pa.LargeListArray.from_arrays([0, len(cell)], cell) for n, cell in cells.items()})
        path = folder / f"{uuid.uuid4().hex}.arrow"
        with path.open("wb") as file:
            with pa.ipc.new_file(file, batch.schema) as writer:
                writer.write_batch(batch)
            file.flush()
            os.fsync(file.fileno())
        path = path.rename(path.with_stem(f"{path.stem}-{checksum(path)}"))
        self.label.file = path.name
        self.label.bytes = path.stat().st_size
        self._content = _read(path)


def _read(path: Path) -> Content:
    with pa.memory_map(str(path)) as file:
        batch = pa.ipc.open_file(file).get_batch(0)
    cells = {name: batch[name].values.to_numpy() for name in batch.schema.names}
    size = len(cells["column:key"])
    table = Table()
    for kind, _, name in (cell.partition(":") for cell in cells):
        if kind == "column":
            column = cells[f"column:{name}"]
            table[name] = column if len(column) == size else constant(column[0], size)
        elif kind == "offsets":
            table[name] = Ragged(cells[f"offsets:{name}"], cells[f"values:{name}"])
    return Content(table, cells["presence"])
