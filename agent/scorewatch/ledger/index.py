"""All the runs of one kind of event: look-ups across them, merging by size, and expiry."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from scorewatch.columns import Array, Ragged, Table, in_order, is_constant, taken
from scorewatch.ledger.run import Run, marks
from scorewatch.time import DAY

# Each run costs every batch a look-up. That is mostly overhead for small runs, so they are merged sooner.
_OUTWEIGH = 3.5
_OUTWEIGH_LARGE = 12
_LARGE_CELLS = 100_000
_MAX_RUN_CELLS = 10_000_000  # about 70 MB, which bounds the time and memory of a merge
_SPILL_CELLS = 4_000_000


def _cells(run: Run) -> int:
    columns = run.table.values()
    return sum(len(c.values) if isinstance(c, Ragged) else run.size * (not is_constant(c)) for c in columns)


class RunIndex:
    """Runs never change. Adding, merging and expiry only replace them."""

    def __init__(self, folder: Path, files: Iterable[str] = ()) -> None:
        self._folder = folder
        self.runs = [Run.read(folder / file) for file in files]

    @property
    def size(self) -> int:
        return sum(run.size for run in self.runs)

    def find(self, keys: Array) -> Table:
        """Every row that has one of these sorted, distinct keys, with the key's index as column `id`."""
        bits = marks(keys)
        found = [(run, *run.find(keys, bits)) for run in self.runs]
        return Table.stack([Table(run.table.take(rows), id=ids) for run, ids, rows in found if len(rows)])

    def add(self, table: Table, cutoff: int) -> None:
        """Add rows that are sorted by key. Neighbours in time are merged, so that old runs expire whole."""
        if table.size:
            self.runs.append(Run.of(table))
        # The newest runs are merged once together they outweigh the largest of them a few times over.
        start = None
        total = 0
        largest = 0
        for index in reversed(range(len(self.runs))):
            cells = _cells(self.runs[index])
            total = total + cells
            largest = max(largest, cells)
            if total > _MAX_RUN_CELLS:
                break
            times = _OUTWEIGH if largest < _LARGE_CELLS else _OUTWEIGH_LARGE
            if total >= largest * (2 if total > _MAX_RUN_CELLS / 2 else times):
                start = index
        if start is not None:
            self.runs[start:] = self._merged(self.runs[start:], cutoff)

    def _merged(self, runs: list[Run], cutoff: int) -> list[Run]:
        """One column at a time, to need little more memory than the result."""
        order = in_order(np.concatenate([run.table["key"] for run in runs]))[0]
        if any(run.oldest < cutoff for run in runs):
            order = order.compress(np.concatenate([run.table["ts"] >= cutoff for run in runs]).take(order))
        if not len(order):
            return []
        table = Table()
        for name in dict.fromkeys(name for run in runs for name in run.table):
            parts = [Table({n: run.table[n] for n in [name if name in run.table else "key"]}) for run in runs]
            table[name] = taken(Table.stack(parts)[name], order)
        del order
        run = Run.of(table)
        return [self._written(run) if _cells(run) > _SPILL_CELLS else run]

    def expire(self, cutoff: int) -> None:
        """Drop runs that are wholly before the cutoff, and rewrite one that is mostly so but will stay for long."""
        self.runs = [run for run in self.runs if run.newest >= cutoff]
        for index, run in enumerate(self.runs):
            if run.middle < cutoff < run.newest - DAY:
                self.runs[index : index + 1] = self._merged([run], cutoff)
                break

    def _written(self, run: Run) -> Run:
        return run if run.file else run.write(self._folder)

    def save(self) -> list[str]:
        """Write what is only in memory, and name all the files."""
        self.runs = [self._written(run) for run in self.runs]
        return self.files

    @property
    def files(self) -> list[str]:
        return [run.file for run in self.runs if run.file]
