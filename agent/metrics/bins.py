"""The one mergeable structure: additive values under sorted integer keys, which can coarsen itself."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from agent.columns import Array, run_starts

_HALF_BITS = int(np.float64(0.5).view(np.int64))
_DENSE = 3


class Bins(NamedTuple):
    keys: Array  # int64, already shifted
    values: Array  # floats, one row for each thing summed and one column for each key
    shift: int = 0

    @property
    def middles(self) -> Array:
        """The unshifted key at the middle of each bin."""
        return (self.keys << self.shift) + ((1 << self.shift) >> 1)


@dataclass(frozen=True)
class Layout:
    """A table coarsens until at most `limit` bins are occupied, but never past `max_shift`."""

    rows: int = 1
    limit: int = 1 << 62
    max_shift: int = 63


def combine(parts: Sequence[Bins], layout: Layout) -> Bins:
    """Merge parts whose keys may repeat and come in any order. The grids nest, so the order of merging is free."""
    if not parts:
        return Bins(np.empty(0, np.int64), np.empty((layout.rows, 0)))
    shift = max(part.shift for part in parts)
    keys = np.concatenate([part.keys if part.shift == shift else part.keys >> (shift - part.shift) for part in parts])
    values = np.concatenate([part.values for part in parts], axis=1, dtype=np.float64)
    if len(keys) > layout.limit and int(keys.max()) - (low := int(keys.min())) < _DENSE * len(keys):
        # Keys that lie close together are summed without sorting, which leaves few to sort.
        keys -= low
        values = np.array([np.bincount(keys, row) for row in values])
        occupied = np.flatnonzero(values.any(axis=0))
        return coarsened(Bins(occupied + low, values.take(occupied, axis=1), shift), layout)
    order = keys.argsort()
    keys, starts, shift = _fitted(keys.take(order), shift, layout)
    bins = np.empty(len(order), np.intp)
    bins[order] = starts.astype(np.intp).cumsum() - 1
    keys = keys.compress(starts)
    values = np.array([np.bincount(bins, row, len(keys)) for row in values])
    if (used := values.any(axis=0)).all():
        return Bins(keys, values, shift)
    return Bins(keys.compress(used), values.compress(used, axis=1), shift)


def coarsened(bins: Bins, layout: Layout) -> Bins:
    """For bins that are in order already."""
    if len(bins.keys) <= layout.limit:
        return bins
    keys, starts, shift = _fitted(bins.keys, bins.shift, layout)
    first = starts.nonzero()[0]
    return Bins(keys.take(first), np.add.reduceat(bins.values, first, axis=1, dtype=np.float64), shift)


def narrowed(bins: Bins) -> Bins:
    """In single precision if that loses nothing, as with counts it nearly never does."""
    small = bins.values.astype(np.float32, copy=False)
    return bins._replace(values=small) if (small == bins.values).all() else bins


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
