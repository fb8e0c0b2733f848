"""The one mergeable structure: additive values under sorted integer keys, which can coarsen itself."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from scorewatch.columns import Array, in_order, run_numbers, run_starts

_HALF_BITS = int(np.float64(0.5).view(np.int64))
_CELLS_PER_BIN = 8
_MOST_KEYS = 250_000  # in one merge, which takes some 60 bytes for each


class Bins(NamedTuple):
    keys: Array  # already shifted; int64 unless `narrowed`
    values: Array  # floats, one row for each thing summed and one column for each key
    shift: int = 0

    @property
    def middles(self) -> Array:
        """The unshifted key at the middle of each bin."""
        return (self.keys << self.shift) + ((1 << self.shift) >> 1)


class Entries(NamedTuple):
    """What is yet to be sorted into bins: each weight adds to one row under its key. Keys may repeat."""

    keys: Array
    weights: Array
    rows: Array | None = None  # where the layout has several

    @staticmethod
    def stack(parts: Sequence[Entries]) -> Entries:
        keys, weights, rows = zip(*parts, strict=True)
        return Entries(np.concatenate(keys), np.concatenate(weights), None if rows[0] is None else np.concatenate(rows))

    def take(self, places: Array) -> Entries:
        rows = None if self.rows is None else self.rows.take(places)
        return Entries(self.keys.take(places), self.weights.take(places), rows)


def weights_of(part: Bins | Entries) -> Array:
    """Of a table with one row."""
    return part.weights if isinstance(part, Entries) else np.asarray(part.values[0])


@dataclass(frozen=True)
class Layout:
    """A table coarsens until at most `limit` bins are occupied, but never past `max_shift`."""

    rows: int = 1
    limit: int = 1 << 62
    max_shift: int = 63
    reduce: Callable[[Bins], Bins] | None = None  # a way of its own to stay small, which every merge goes through


UNLIMITED = Layout()


def combine(parts: Sequence[Bins | Entries], layout: Layout) -> Bins:
    """The grids nest, so the order of merging is free."""
    merged = list[Bins]()
    loose = list[Entries]()
    shift = 0
    size = 0
    for part in parts:
        size += len(part.keys)
        if isinstance(part, Entries):
            loose.append(part)
        else:
            merged.append(part)
            shift = max(shift, part.shift)
    if not loose and len(merged) < 2:
        return _coarsened(merged[0], layout) if merged else Bins(np.empty(0, np.int64), np.empty((layout.rows, 0)))
    if size > _MOST_KEYS and len(parts) > 3:
        return combine([combine(half, layout) for half in (parts[::2], parts[1::2])], layout)
    if layout == UNLIMITED:
        return _added_up(parts)
    keys = np.concatenate([part.keys for part in merged] + [part.keys for part in loose], dtype=np.int64)
    ends = [0]
    for each in merged:
        ends.append(ends[-1] + len(each.keys))
        if each.shift < shift:
            keys[ends[-2] : ends[-1]] >>= shift - each.shift
    if shift and loose:
        keys[ends[-1] :] >>= shift
    keys, bins, shift = _by_marking(keys, shift, layout) or _by_sorting(keys, shift, layout)
    sums = np.zeros((layout.rows, len(keys)))
    slots = bins[ends[-1] :]
    if merged:
        values = np.concatenate([part.values for part in merged], axis=1, dtype=np.float64)
        for row in range(layout.rows):
            np.add.at(sums[row], bins[: ends[-1]], values[row])
    if loose:
        if layout.rows > 1:
            slots += np.concatenate([part.rows for part in loose]) * np.intp(len(keys))
        np.add.at(sums.ravel(), slots, np.concatenate([part.weights for part in loose], dtype=np.float64))
    if np.count_nonzero(sums[0]) == len(keys) or (used := sums.any(axis=0)).all():
        return Bins(keys, sums, shift)
    return Bins(keys.compress(used), sums.compress(used, axis=1), shift)


def _added_up(parts: Sequence[Bins | Entries]) -> Bins:
    """Half the steps will do for one row that never coarsens, and most merges are of that kind."""
    keys = np.concatenate([part.keys for part in parts], dtype=np.int64)
    order = keys.argsort()
    keys = keys.take(order)
    weights = np.concatenate([weights_of(part) for part in parts], dtype=np.float64)
    first = run_starts(keys).nonzero()[0]
    sums = np.add.reduceat(weights.take(order), first)
    used = sums.nonzero()[0]
    return Bins(keys.take(first.take(used)), sums.take(used)[None])


def _by_sorting(keys: Array, shift: int, layout: Layout) -> tuple[Array, Array, int]:
    """The keys of the bins, the bin of each key, and the shift."""
    order, keys = in_order(keys)
    keys, starts, shift = _fitted(keys, shift, layout)
    bins = np.empty(len(order), np.intp)
    bins[order] = run_numbers(starts)
    return keys.compress(starts), bins, shift


def _by_marking(keys: Array, shift: int, layout: Layout) -> tuple[Array, Array, int] | None:
    """The same, through a grid with few enough cells to mark them. None if the layout allows a finer one."""
    if len(keys) <= layout.limit:
        return None
    low = int(keys.min())
    high = int(keys.max())
    extra = ((high - low) // (_CELLS_PER_BIN * layout.limit)).bit_length()
    if shift + extra > layout.max_shift:
        return None
    cells = keys >> extra
    low = low >> extra
    cells -= low
    marked = np.zeros((high >> extra) - low + 1, bool)
    marked[cells] = True
    occupied = marked.nonzero()[0]
    if extra and len(occupied) <= layout.limit:
        return None
    keys, starts, shift = _fitted(occupied + low, shift + extra, layout)
    bin_of = np.empty(len(marked), np.intp)
    bin_of[occupied] = run_numbers(starts)
    return keys.compress(starts), bin_of.take(cells), shift


def _coarsened(bins: Bins, layout: Layout) -> Bins:
    if len(bins.keys) <= layout.limit:
        return bins
    keys, starts, shift = _fitted(bins.keys.astype(np.int64, copy=False), bins.shift, layout)
    first = starts.nonzero()[0]
    return Bins(keys.take(first), np.add.reduceat(bins.values, first, axis=1, dtype=np.float64), shift)


def narrowed(bins: Bins) -> Bins:
    """In 32 bits where that loses nothing, as with counts and with coarsened keys it nearly never does."""
    keys, values, shift = bins
    with np.errstate(over="ignore"):
        small = values.astype(np.float32, copy=False)
    if len(keys) and keys[0] >= 0 and keys[-1] < 1 << 31:
        keys = keys.astype(np.int32, copy=False)
    return Bins(keys, small if (small == values).all() else values, shift)


def _fitted(keys: Array, shift: int, layout: Layout) -> tuple[Array, Array, int]:
    """Sorted keys at the least shift that fits the layout, where each run of them starts, and that shift."""
    starts = run_starts(keys)
    if np.count_nonzero(starts) <= layout.limit:
        return keys, starts, shift
    # Neighbours stay apart for as long as the shift leaves their highest differing bit.
    gaps = (keys[1:] ^ keys[:-1]).view(np.uint64).compress(starts[1:])
    gaps.partition(-layout.limit)
    extra = min(int(gaps[-layout.limit]).bit_length(), layout.max_shift - shift)
    keys = keys >> extra
    return keys, run_starts(keys), shift + extra


def probability_keys(scores: Array) -> Array:
    """Keys in the order of the scores, as fine near 1 as near 0."""
    low = (np.minimum(scores, 1.0 - scores) + 0.0).view(np.int64)
    return np.asarray(low + (scores >= 0.5) * (2 * (_HALF_BITS - low)))


def key_probabilities(keys: Array) -> Array:
    low: Array = np.minimum(keys, 2 * _HALF_BITS - keys).clip(0).view(np.float64)
    return np.asarray(np.where(keys < _HALF_BITS, low, 1.0 - low))


def number_keys(numbers: Array) -> Array:
    magnitudes = np.abs(numbers).view(np.int64)
    return np.where(numbers < 0, -magnitudes, magnitudes)


def key_numbers(keys: Array) -> Array:
    numbers: Array = np.copysign(np.abs(keys).view(np.float64), keys)
    return numbers


def rounded_keys(numbers: Array, bits: int) -> Array:
    """Keys on a fixed grid with `bits` binary digits after the first, for rows that may be taken back."""
    shift = 52 - bits
    magnitudes = (np.abs(numbers).view(np.int64) + (1 << (shift - 1))) >> shift
    return np.where(numbers < 0, -magnitudes, magnitudes)


def rounded_numbers(keys: Array, bits: int) -> Array:
    return key_numbers(keys << (52 - bits))


def quantile(values: Array, weights: Array, share: float) -> float:
    """The smallest of the sorted values that has `share` of the weight at or below it."""
    cumulative = weights.cumsum()
    return float(values[min(int(cumulative.searchsorted(share * cumulative[-1] * (1 - 1e-12))), len(values) - 1)])
