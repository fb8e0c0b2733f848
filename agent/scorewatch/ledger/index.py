"""All the runs of one kind of event: look-ups across them, merging neighbours in time, and removal."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from scorewatch.columns import Array, Table, in_order, is_constant, taken
from scorewatch.ledger.run import Run, RunLabel, marks
from scorewatch.time import DAY

# Each run costs every batch near its time a look-up. That is mostly overhead for small runs, so they merge sooner.
_OUTWEIGH = 3.5
_OUTWEIGH_LARGE = 12
_LARGE_CELLS = 100_000
_MAX_RUN_CELLS = 10_000_000  # about 70 MB, which bounds the time and memory of a merge
_SPILL_CELLS = _MAX_RUN_CELLS // 3  # a larger run may never merge
_NEIGHBOURS = 30 * DAY  # runs further apart never merge, so that old ones are left in peace


class Wanted(NamedTuple):
    """Sorted, distinct keys, each with the earliest and the latest time at which its rows matter."""

    keys: Array
    earliest: Array
    latest: Array


class RunIndex:
    """Runs never change. Adding, merging and removal only replace them."""

    def __init__(self, folder: Path, labels: Iterable[RunLabel], fetch: Callable[[str], Path]) -> None:
        self._folder = folder
        self._fetch = fetch
        self.runs = [Run(label, fetch) for label in labels]

    @property
    def size(self) -> int:
        return sum(run.label.rows for run in self.runs)

    def find(self, wanted: Wanted) -> Table:
        """At least the wanted rows, with the key's index as column `id`. One without a time is wanted however late."""
        keys, earliest, latest = wanted
        narrow = is_constant(earliest) and is_constant(latest)
        first, last = (earliest[0], latest[0]) if narrow else (earliest.min(), latest.max())
        bits = marks(keys)
        tables = []
        for run in self.runs:
            label = run.label
            if label.newest < first or (label.oldest > last and not label.untimed):
                continue
            if narrow:
                ids, rows = run.find(keys, bits)
            else:
                near = ((earliest <= label.newest) & ((latest >= label.oldest) | label.untimed)).nonzero()[0]
                if not len(near):
                    continue
                ids, rows = run.find(keys[near], bits[near])
                ids = near[ids]
            if len(rows):
                tables.append(Table(run.table.take(rows), id=ids))
        return Table.stack(tables)

    def between(self, start: int, end: int, low_key: int, high_key: int) -> Table:
        """The rows of a period whose keys lie from `low_key` to `high_key`, both included."""
        tables = []
        for run in self.overlapping(start, end):
            keys = run.table["key"]
            part = run.table.take(
                slice(keys.searchsorted(np.uint64(low_key)), keys.searchsorted(np.uint64(high_key), "right"))
            )
            tables.append(part.where((part["ts"] >= start) & (part["ts"] < end)))
        return Table.stack(tables)

    def overlapping(self, start: int, end: int) -> list[Run]:
        return [run for run in self.runs if run.label.oldest < end and run.label.newest >= start]

    def add(self, table: Table, cutoff: int) -> None:
        """Add rows that are sorted by key. The newest runs merge once they outweigh their largest a few times over."""
        if not table.size:
            return
        self._append(table)
        middle = self.runs[-1].label.middle
        near = self.overlapping(middle - _NEIGHBOURS, middle + _NEIGHBOURS)
        merging = 0
        total = 0
        largest = 0
        for count, run in enumerate(reversed(near), 1):
            total += run.label.cells
            largest = max(largest, run.label.cells)
            if total > _MAX_RUN_CELLS:
                break
            times = _OUTWEIGH if largest < _LARGE_CELLS else _OUTWEIGH_LARGE
            if total >= largest * (2 if total > _MAX_RUN_CELLS / 2 else times):
                merging = count
        if merging:
            self._rewrite(near[-merging:], lambda table: table["ts"] >= cutoff)

    def _rewrite(self, runs: list[Run], keep: Callable[[Table], Array]) -> None:
        """Replace runs by one with the rows to keep. It is made a column at a time, to need little more memory."""
        tables = [run.table for run in runs]
        order = in_order(np.concatenate([table["key"] for table in tables]))[0]
        kept = np.concatenate([keep(table) for table in tables])
        if not kept.all():
            order = order.compress(kept.take(order))
        merged = Table()
        for name in dict.fromkeys(name for table in tables for name in table):
            parts = [Table({each: table[each] for each in [name if name in table else "key"]}) for table in tables]
            merged[name] = taken(Table.stack(parts)[name], order)
        del order
        self.runs = [run for run in self.runs if run not in runs]
        if merged.size:
            self._append(merged)

    def _append(self, table: Table) -> None:
        """A large run goes to disk at once, since a replay makes no checkpoint that would move it there."""
        self.runs.append(Run.of(table, self._fetch))
        if self.runs[-1].label.cells > _SPILL_CELLS:
            self.runs[-1].write(self._folder)

    def remove(self, runs: list[Run], unwanted: Callable[[Table], Array]) -> None:
        for run in runs:
            if unwanted(run.table).any():
                self._rewrite([run], lambda table: ~unwanted(table))

    def expire(self, cutoff: int) -> None:
        """Drop runs that are wholly before the cutoff, and rewrite those that are mostly so but would stay for long."""
        self.runs = [run for run in self.runs if run.label.newest >= cutoff]
        lingering = [run for run in self.runs if run.label.middle < cutoff < run.label.newest - DAY]
        self.remove(lingering, lambda table: table["ts"] < cutoff)
        for run in self.runs:
            run.rest()

    def bytes_from(self, cutoff: int) -> int:
        """About how much would stay on disk if this were the cutoff."""
        labels = [run.label for run in self.runs if run.label.newest >= cutoff]
        return sum(label.bytes // 2 if label.middle < cutoff < label.newest - DAY else label.bytes for label in labels)

    def save(self) -> list[RunLabel]:
        """Write what is only in memory."""
        for run in self.runs:
            if not run.label.file:
                run.write(self._folder)
        return [run.label for run in self.runs]
