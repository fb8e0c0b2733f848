"""Exact sums, so that batching never changes a result and a row taken back leaves no trace.

Every float is cut into base 2^26 digits at fixed places, and digits are summed apart. Such sums are whole numbers that
float64 holds exactly up to 134 million rows, and past that they round no worse than any float sum.
"""

import math
import zlib
from fractions import Fraction
from functools import cache

import numpy as np

from agent.columns import Array, dense_codes, run_starts
from agent.metrics.bins import Bins

_DIGIT_BITS = 26
_LOWEST_PLACE = -8  # digits below 2^-208 are dropped, the same way every time
_PLACE_BITS, _CELL_BITS = 6, 26
_PLACE_VALUES = np.ldexp(1.0, _DIGIT_BITS * (np.arange(40) + _LOWEST_PLACE))
_DENSE_CELLS = 1 << 16


@cache
def _first_key(name: str) -> int:
    return (zlib.crc32(name.encode()) >> 2) << (_CELL_BITS + _PLACE_BITS)


def _digits(values: Array) -> list[tuple[int, Array]]:
    largest = max(values.max(initial=0.0), -values.min(initial=0.0))
    place = (math.frexp(largest)[1] - 1) // _DIGIT_BITS
    if not largest or place < _LOWEST_PLACE:
        return []
    rest = values * math.ldexp(1.0, -_DIGIT_BITS * place)
    digits = []
    while True:
        digit = np.trunc(rest)
        digits.append((place - _LOWEST_PLACE, digit))
        rest -= digit
        if place == _LOWEST_PLACE or not rest.any():
            return digits
        rest *= 1 << _DIGIT_BITS
        place -= 1


def exact_product(left: Array, right: Array) -> tuple[Array, Array]:
    """The rounded product and what rounding lost (Dekker)."""

    def halves(values: Array) -> tuple[Array, Array]:
        scaled = values * 134217729.0
        high = scaled - (scaled - values)
        return high, values - high

    (a, b), (c, d), product = halves(left), halves(right), left * right
    return product, ((a * c - product) + a * d + b * c) + b * d


class Terms:
    """What a batch of rows adds to named sums. A sum may be split into numbered cells."""

    def __init__(self) -> None:
        # Columns are told apart by identity, so one used twice (an unweighted row's w and w²) is summed once.
        self._columns: dict[int, tuple[Array, list[tuple[int, Array]]]] = {}
        self._splits: dict[tuple[int, int], tuple[Array | None, Array | None, dict[int, list[int]]]] = {}

    def add(self, name: str, values: Array, cells: Array | None = None, rows: Array | None = None) -> None:
        """Add a value for every row, or only for the numbered `rows`."""
        if id(values) not in self._columns:
            self._columns[id(values)] = values, _digits(values)
        _, _, columns = self._splits.setdefault((id(cells), id(rows)), (cells, rows, {}))
        columns.setdefault(id(values), []).append(_first_key(name))

    def by_group(self, groups: Array, count: int) -> list[Bins]:
        """Reduce the rows to one part for each group."""
        owners, keys, totals = [], [], []
        for cells, rows, columns in self._splits.values():
            width = 1 if cells is None else int(cells.max(initial=0)) + 1
            slots = groups if rows is None else groups[rows]
            slots = slots if cells is None else slots * width + cells
            if count * width > min(_DENSE_CELLS, 8 * len(groups) + 256):
                used, slots = dense_codes(slots)
            else:
                used = np.arange(count * width)
            sums, places = [], []
            for column, first_keys in columns.items():
                for place, digit in self._columns[column][1]:
                    sums += [np.bincount(slots, digit, len(used))] * len(first_keys)
                    places += [first + place for first in first_keys]
            if sums:
                matrix = np.array(sums).T
                slot, term = matrix.nonzero()
                owner, cell = np.divmod(used[slot], width)
                owners.append(owner)
                keys.append(np.array(places)[term] + (cell << _PLACE_BITS))
                totals.append(matrix[slot, term])
        return split_by_group(np.concatenate(owners), count, Bins(np.concatenate(keys), np.concatenate(totals)[None]))


def split_by_group(groups: Array, count: int, rows: Bins) -> list[Bins]:
    if count == 1:
        return [rows]
    order = groups.astype(np.min_scalar_type(count)).argsort(kind="stable")  # small types sort by radix
    keys, values = rows.keys[order], rows.values.take(order, axis=1)
    ends = np.bincount(groups, minlength=count).cumsum().tolist()
    return [Bins(keys[a:b], values[:, a:b], rows.shift) for a, b in zip([0, *ends], ends, strict=False)]


class Sums:
    """Reads merged sums by name."""

    def __init__(self, bins: Bins) -> None:
        self._digit_keys = bins.keys
        self._digits = bins.values[0] * _PLACE_VALUES[bins.keys & ((1 << _PLACE_BITS) - 1)]
        cells = bins.keys >> _PLACE_BITS
        starts = run_starts(cells).nonzero()[0]
        self._keys = cells[starts]
        self._totals = np.add.reduceat(self._digits, starts)

    def __getitem__(self, name: str) -> float:
        """A sum that is not split into cells."""
        key = _first_key(name) >> _PLACE_BITS
        index = self._keys.searchsorted(key)
        return float(self._totals[index]) if index < len(self._keys) and self._keys[index] == key else 0.0

    def exact(self, name: str) -> Fraction:
        first = _first_key(name)
        start, end = self._digit_keys.searchsorted((first, first + (1 << _PLACE_BITS)))
        scale = -_DIGIT_BITS * _LOWEST_PLACE
        return Fraction(sum(int(math.ldexp(digit, scale)) for digit in self._digits[start:end].tolist()), 1 << scale)

    def cells(self, name: str) -> tuple[Array, Array]:
        """The occupied cells of a sum, in order, and their totals."""
        first = _first_key(name) >> _PLACE_BITS
        start, end = self._keys.searchsorted((first, first + (1 << _CELL_BITS)))
        return self._keys[start:end] - first, self._totals[start:end]

    def dense(self, name: str, size: int) -> Array:
        cells, totals = self.cells(name)
        dense = np.zeros(size)
        dense[cells] = totals
        return dense
