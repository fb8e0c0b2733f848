"""Exact sums, so that batching never changes a result and a row taken back leaves no trace.

Every float is cut into base 2^26 digits at fixed places, and digits are summed apart. Such sums are whole numbers that
float64 holds exactly up to 134 million rows, and past that they round no worse than any float sum.
"""

import math
import zlib
from collections.abc import Collection, Iterator
from fractions import Fraction
from functools import cache
from typing import NamedTuple

import numpy as np

from scorewatch.columns import Array, run_starts
from scorewatch.stats.bins import Bins, Entries
from scorewatch.stats.grouped import Owned

_DIGIT_BITS = 26
_LOWEST_PLACE = -8  # digits below 2^-208 are dropped, the same way every time
_PLACE_BITS = 6
_CELL_BITS = 26
_FEW_ROWS = 20
_PLACE_VALUES = np.ldexp(1.0, _DIGIT_BITS * (np.arange(40) + _LOWEST_PLACE))


class MissingSum(Exception):
    """Some pane of a period was made without this sum, so whatever needs it is undefined there."""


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
        if place == _LOWEST_PLACE or (rest == digit).all():
            return digits
        rest -= digit
        rest *= 1 << _DIGIT_BITS
        place -= 1


def exact_product(left: Array, right: Array) -> tuple[Array, Array]:
    """The rounded product and what rounding lost (Dekker)."""

    def halves(values: Array) -> tuple[Array, Array]:
        scaled = values * 134217729.0
        high = scaled - (scaled - values)
        return high, values - high

    (a, b) = halves(left)
    (c, d) = halves(right)
    product = left * right
    return product, ((a * c - product) + a * d + b * c) + b * d


class _Split(NamedTuple):
    """Digits that are summed by the same cells, each with the keys of the sums that it adds to."""

    cells: Array | None
    rows: Array | None
    columns: list[tuple[list[int], Array]]

    def reduced(self, groups: Array, count: int) -> "_Split":
        """With groups in place of rows: one row for each group and cell, unless that would hardly make them fewer."""
        slots = groups if self.rows is None else groups.take(self.rows)
        lowest = int(self.cells.min()) if self.cells is not None and len(self.cells) else 0
        width = 1 if self.cells is None else int(self.cells.max(initial=0)) + 1 - lowest
        if count * width + _FEW_ROWS > len(slots):
            return _Split(self.cells, slots, self.columns)
        slots = slots if self.cells is None else slots * width + self.cells - lowest
        totals = np.zeros((len(self.columns), count * width))
        for total, (_, digit) in zip(totals, self.columns, strict=True):
            np.add.at(total, slots, digit)
        occupied = np.flatnonzero(totals.any(axis=0))
        rows, cells = np.divmod(occupied, width)
        keys = [keys for keys, _ in self.columns]
        return _Split(cells + lowest, rows, list(zip(keys, totals.take(occupied, axis=1), strict=True)))


class Terms:
    """What a batch of rows adds to named sums. A sum may be split into numbered cells."""

    def __init__(self) -> None:
        # Columns are told apart by identity, so one used twice (an unweighted row's w and w²) is summed once.
        self._digits: dict[int, tuple[Array, list[tuple[int, Array]]]] = {}
        self._splits: dict[tuple[int, int], _Split] = {}
        self._keys: dict[tuple[int, int, int, int], list[int]] = {}
        self.names: set[str] = set()

    def add(self, name: str, values: Array, cells: Array | None = None, rows: Array | None = None) -> None:
        """Add a value for every row, or only for the numbered `rows`."""
        self.names.add(name)
        if id(values) not in self._digits:
            self._digits[id(values)] = values, _digits(values)
        split = self._splits.setdefault((id(cells), id(rows)), _Split(cells, rows, []))
        for place, digit in self._digits[id(values)][1]:
            keys = self._keys.setdefault((id(cells), id(rows), id(values), place), [])
            if not keys:
                split.columns.append((keys, digit))
            keys.append(_first_key(name) + place)

    def reduced(self, groups: Array, count: int) -> "Terms":
        """The same sums with a row for each group, which is cheap to group further in several ways."""
        terms = Terms()
        terms._splits = {key: each.reduced(groups, count) for key, each in self._splits.items() if each.columns}
        return terms

    def by_group(self, groups: Array, count: int) -> Iterator[Owned]:
        for cells, rows, columns in (split.reduced(groups, count) for split in self._splits.values() if split.columns):
            assert rows is not None
            matrix = np.array([total for names, total in columns for _ in names]).T
            row, term = matrix.nonzero()
            keys = np.array([key for names, _ in columns for key in names])[term]
            if cells is not None:
                keys += cells[row].astype(np.int64) << _PLACE_BITS
            yield rows[row], Entries(keys, matrix[row, term])


def on_grid(values: Array) -> Array:
    """Rounded to 2^-52, which loses nothing of a value that is measured against 1, and saves half its digits."""
    scaled: Array = values * 2.0**52
    np.rint(scaled, out=scaled)
    scaled *= 2.0**-52
    return scaled


def entries_of(name: str, keys: Array, digits: Array) -> tuple[Array, Array, Array]:
    """Of digits that are not yet merged: the places of one sum's, their cells, and their values."""
    places = np.flatnonzero(keys >> (_CELL_BITS + _PLACE_BITS) == _first_key(name) >> (_CELL_BITS + _PLACE_BITS))
    own = keys[places] - _first_key(name)
    return places, own >> _PLACE_BITS, digits[places] * _PLACE_VALUES[own & ((1 << _PLACE_BITS) - 1)]


class Sums:
    """Reads merged sums by name. One that is `lacking` raises `MissingSum`, where it would otherwise pass for 0."""

    def __init__(self, bins: Bins, lacking: Collection[str] = ()) -> None:
        self._lacking = lacking
        self._digit_keys = bins.keys
        self._digits = bins.values[0] * _PLACE_VALUES[bins.keys & ((1 << _PLACE_BITS) - 1)]
        cells = bins.keys >> _PLACE_BITS
        starts = run_starts(cells).nonzero()[0]
        self._keys = cells[starts]
        self._totals = np.add.reduceat(self._digits, starts)
        whole = (self._keys & ((1 << _CELL_BITS) - 1) == 0).nonzero()[0]
        self._by_key: dict[int, float] = dict(
            zip(self._keys[whole].tolist(), self._totals[whole].tolist(), strict=True)
        )

    def __getitem__(self, name: str) -> float:
        """A sum that is not split into cells."""
        return self._by_key.get(self._key(name) >> _PLACE_BITS, 0.0)

    def _key(self, name: str) -> int:
        if name in self._lacking:
            raise MissingSum(name)
        return _first_key(name)

    def exact(self, name: str) -> Fraction:
        first = self._key(name)
        start, end = self._digit_keys.searchsorted((first, first + (1 << _PLACE_BITS)))
        scale = -_DIGIT_BITS * _LOWEST_PLACE
        return Fraction(sum(int(math.ldexp(digit, scale)) for digit in self._digits[start:end].tolist()), 1 << scale)

    def cells(self, name: str) -> tuple[Array, Array]:
        """The occupied cells of a sum, in order, and their totals."""
        first = self._key(name) >> _PLACE_BITS
        start, end = self._keys.searchsorted((first, first + (1 << _CELL_BITS)))
        return self._keys[start:end] - first, self._totals[start:end]

    def dense(self, name: str, size: int) -> Array:
        cells, totals = self.cells(name)
        dense = np.zeros(size)
        dense[cells] = totals
        return dense
