"""The batch that flows between layers: a table of equally long columns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def constant(value: Any, size: int) -> Array:
    """A column with one value throughout, as weight often is. It takes no memory, and no time to move."""
    single = np.asarray(value)
    return np.ndarray(size, single.dtype, single.tobytes(), strides=0)


def is_constant(column: Any) -> bool:
    return isinstance(column, np.ndarray) and len(column) > 0 and not column.strides[0]


def compacted(column: Any) -> Any:
    if not isinstance(column, np.ndarray) or len(column) < 2 or is_constant(column) or column[0] != column[-1]:
        return column
    return constant(column[0], len(column)) if (column == column[0]).all() else column


def taken(column: Any, rows: Array | slice) -> Any:
    if isinstance(rows, slice) or not isinstance(column, np.ndarray):
        return column[rows]
    return constant(column[0], len(rows)) if is_constant(column) else column.take(rows)


def spans(starts: Array, lengths: Array) -> Array:
    """Every index of the ranges [start, start + length), in order."""
    ends = np.cumsum(lengths)
    indexes: Array = np.repeat(starts - ends + lengths, lengths)
    indexes += np.arange(len(indexes))
    return indexes


def run_starts(*sorted_columns: Array) -> Array:
    """True for each row that differs from the one before it."""
    first, *others = sorted_columns
    starts = np.empty(len(first), bool)
    starts[:1] = True
    np.not_equal(first[1:], first[:-1], out=starts[1:])
    for column in others:
        starts[1:] |= column[1:] != column[:-1]
    return starts


def run_numbers(starts: Array) -> Array:
    """For each row, the number of its run."""
    numbers = starts.astype(np.intp)
    numbers[:1] = 0
    return numbers.cumsum(out=numbers)


def run_leaders(starts: Array) -> Array:
    """For each row, the first row of its run."""
    return np.maximum.accumulate(np.arange(len(starts)) * starts)


def in_order(keys: Array) -> tuple[Array, Array]:
    """The stable order of 64-bit integers, and the keys in that order.

    Sorting keys with their place in the low bits takes half the time of `argsort`.
    """
    if len(keys) < 1000:
        return (order := keys.argsort(kind="stable")), keys.take(order)
    low = keys.min()
    places = np.uint64((1 << (len(keys) - 1).bit_length()) - 1)
    packed = (keys - low).view(np.uint64)
    packed <<= np.uint64(64 - max(int(keys.max()) - int(low), 1).bit_length())
    packed &= ~places
    packed |= np.arange(len(keys), dtype=np.uint64)
    packed.sort()
    packed &= places
    order = packed.view(np.int64)
    ordered = keys.take(order)
    if (ordered[1:] < ordered[:-1]).any():  # some differ only in the bits that made room
        order = order.take(ordered.argsort(kind="stable"))
        ordered = keys.take(order)
    return order, ordered


def dense_codes(values: Array) -> tuple[Array, Array]:
    """The distinct integers in order, and each row's index among them."""
    if is_constant(values):
        return values[:1], constant(np.intp(0), len(values))
    low = values.min(initial=np.iinfo(values.dtype).max)
    if not len(values) or (high := int(values.max())) - int(low) > 4 * len(values) + 1024:
        order, ordered = in_order(values.astype(np.int64, copy=False))
        starts = run_starts(ordered)
        codes = np.empty(len(values), np.intp)
        codes[order] = run_numbers(starts)
        return ordered.compress(starts).astype(values.dtype, copy=False), codes
    offsets = (values - low).astype(np.intp, copy=False)
    present = np.zeros(high - int(low) + 1, bool)
    present[offsets] = True
    return np.flatnonzero(present).astype(values.dtype) + low, offsets if present.all() else (
        present.cumsum() - 1
    ).take(offsets)


def distinct_rows(columns: Sequence[Array]) -> tuple[Array, list[Array]]:
    """For columns of integers: each row's number among the distinct rows, and the columns of those."""
    numbers = np.zeros(len(columns[0]), np.intp)
    if not len(numbers):
        return numbers, list(columns)
    count = 1
    for column in columns:
        low = int(column.min())
        if (span := int(column.max()) - low + 1) * count >= 1 << 62:
            used, numbers = dense_codes(numbers)
            count = len(used)
        numbers *= span
        numbers += column - low
        count *= span
    used, numbers = dense_codes(numbers)
    examples = np.empty(len(used), np.intp)
    examples[numbers] = np.arange(len(numbers))
    return numbers, [column.take(examples) for column in columns]


@dataclass(frozen=True, slots=True)
class Coded:
    """A text column as indexes into a list of names, in which a name may appear twice."""

    codes: Array
    names: list[str]

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Array | slice) -> Coded:
        return Coded(taken(self.codes, rows), self.names)


@dataclass(frozen=True, slots=True)
class Ragged:
    """A list in every row: row i holds values[offsets[i]:offsets[i + 1]], and offsets start at 0."""

    offsets: Array
    values: Any

    @staticmethod
    def of(lengths: Array, values: Any) -> Ragged:
        offsets = np.zeros(len(lengths) + 1, np.int64)
        np.cumsum(lengths, out=offsets[1:])
        return Ragged(offsets, values)

    @property
    def lengths(self) -> Array:
        return self.offsets[1:] - self.offsets[:-1]

    @property
    def owners(self) -> Array:
        """The row of each value."""
        return np.repeat(np.arange(len(self)), self.lengths)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, rows: Array | slice) -> Ragged:
        starts = self.offsets[:-1][rows]
        lengths = self.offsets[1:][rows] - starts
        if isinstance(rows, slice) and len(starts):
            return Ragged.of(lengths, self.values[starts[0] : starts[-1] + lengths[-1]])
        if len(lengths) > len(self) // 8 and len(self.values) == self.offsets[-1] > 0 and not np.ptp(self.lengths):
            return Ragged.of(
                lengths, self.values.reshape(len(self), -1).take(starts // self.offsets[1], axis=0).ravel()
            )
        return Ragged.of(lengths, taken(self.values, spans(starts, lengths)))


def concatenate(columns: Sequence[Any]) -> Any:
    if isinstance(columns[0], Ragged):
        return Ragged.of(np.concatenate([c.lengths for c in columns]), concatenate([c.values for c in columns]))
    if isinstance(columns[0], Coded):
        bases = accumulate((len(column.names) for column in columns), initial=0)
        codes = np.concatenate([column.codes + base for column, base in zip(columns, bases, strict=False)])
        return Coded(codes, [name for column in columns for name in column.names])
    if all(is_constant(column) and column[0] == columns[0][0] for column in columns):
        return constant(columns[0][0], sum(map(len, columns)))
    return np.concatenate(columns)


@dataclass(frozen=True)
class ColumnType:
    """The type of a column's values, and the value of a row that was stored before the column existed."""

    dtype: Any
    default: float = 0
    ragged: bool = False

    def filled(self, size: int) -> Any:
        if self.ragged:
            return Ragged(np.zeros(size + 1, np.int64), np.empty(0, self.dtype))
        return constant(self.dtype(self.default), size)


class Table(dict[str, Any]):
    """Named columns, each an array, `Coded` or `Ragged`. A table without columns is empty."""

    @property
    def size(self) -> int:
        return len(next(iter(self.values()), ()))

    def take(self, rows: Array | slice) -> Table:
        return Table({name: taken(column, rows) for name, column in self.items()})

    def where(self, mask: Array) -> Table:
        return self if mask.all() else self.take(np.flatnonzero(mask))

    @staticmethod
    def stack(tables: Sequence[Table]) -> Table:
        """One table after another. A column that some lack, such as a segment added later, is blank there."""
        filled = [table for table in tables if table.size] or [table for table in tables if table][:1]
        if len(filled) == 1:
            return filled[0]
        samples = {name: column for table in filled for name, column in table.items()}
        return Table(
            {
                name: concatenate([table[name] if name in table else _blank(sample, table.size) for table in filled])
                for name, sample in samples.items()
            }
        )


def _blank(like: Any, size: int) -> Any:
    """An empty list, empty text, NaN, or for whole numbers 0."""
    if isinstance(like, Ragged):
        return Ragged(np.zeros(size + 1, np.int64), like.values[:0])
    if isinstance(like, Coded):
        return Coded(np.zeros(size, np.int32), [""])
    return np.full(size, np.nan if like.dtype.kind == "f" else 0, like.dtype)
