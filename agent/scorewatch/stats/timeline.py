"""A few sums of many short panes at once, as arrays. It lets a rule go through a day's hours without merging each."""

from collections.abc import Collection, Sequence
from copy import copy
from typing import NamedTuple

import numpy as np

from scorewatch.columns import Array, dense_codes, distinct_rows
from scorewatch.stats.accumulator import SUMS, Accumulator
from scorewatch.stats.bins import Bins, Entries, weights_of
from scorewatch.stats.sums import entries_of

Slot = tuple[int, int]  # the start and the length of a pane


class SlotSums(NamedTuple):
    """Digits of sums, so many for each slot in turn."""

    digits: Bins | Entries
    slots: list[Slot]
    sizes: list[int]


def sums_of(pane: Accumulator, slot: Slot) -> list[SlotSums]:
    return [SlotSums(part, [slot], [len(part.keys)]) for part in pane.parts(SUMS)]


class Timeline:
    """Slots of time in order, each with its sums. A span is a run of slots, and at first each slot is its own."""

    def __init__(self, parts: Sequence[SlotSums], step: int = 1) -> None:
        """Slots that are shorter than `step` are taken together."""
        starts = np.array([start for part in parts for start, _ in part.slots], np.int64)
        lengths = np.array([length for part in parts for _, length in part.slots], np.int64)
        slots, (first_steps, steps) = distinct_rows([starts // step, np.maximum(lengths // step, 1)])
        self.starts = first_steps * step
        self.ends = self.starts + steps * step
        self._keys = np.concatenate([part.digits.keys for part in parts] or [np.empty(0, np.int64)])
        self._digits = np.concatenate([weights_of(part.digits) for part in parts] or [np.empty(0)])
        self._slots = slots.repeat([size for part in parts for size in part.sizes])
        self._count = len(self.starts)
        self._by_slot: dict[str, tuple[Array, Array]] = {}
        self._bounds: Array | None = None

    def cells(self, name: str) -> tuple[Array, Array]:
        """The cells that a sum uses, and a row of their totals for each span."""
        if name not in self._by_slot:
            places, cells, values = entries_of(name, self._keys, self._digits)
            used, columns = dense_codes(cells)
            size = (self._count + 1) * len(used)  # with an empty row, at which the last span can end
            totals = np.bincount(self._slots[places] * len(used) + columns, values, size)
            self._by_slot[name] = used, totals.reshape(self._count + 1, len(used))
        used, totals = self._by_slot[name]
        return used, totals[:-1] if self._bounds is None else np.add.reduceat(totals, self._bounds)[::2]

    def total(self, name: str, cells: Collection[int] | None = None) -> Array:
        """For each span, over these cells or all."""
        used, totals = self.cells(name)
        chosen = totals if cells is None else totals[:, [cell in cells for cell in used.tolist()]]
        return np.asarray(chosen.sum(axis=1))

    def spans(self, first: Array, last: Array) -> "Timeline":
        """The same sums over the spans from each `first` slot to each `last`."""
        spans = copy(self)
        spans.starts = self.starts[first]
        spans.ends = self.ends[last]
        spans._bounds = np.column_stack((first, last + 1)).ravel()
        return spans

    def mean(self, name: str, among: str) -> tuple[Array, Array]:
        """Each span's weighted mean and that mean's variance, as `Reading.mean` has them. NaN without rows."""
        total = self.total(among)
        total = np.where(total > 0, total, np.nan)
        mean = self.total(name) / total
        spread = self.total(name + "²") - 2 * mean * self.total(name + "*w") + mean**2 * self.total(among + "²")
        return mean, spread.clip(0) / total**2

    def share(self, name: str, cells: Collection[int]) -> tuple[Array, Array]:
        """Likewise for the share of a count that is in these cells. A share of 0 or 1 is not taken as certain."""
        total = self.total(name)
        total = np.where(total > 0, total, np.nan)
        share = self.total(name, cells) / total
        rows = total**2 / self.total(name + "²")
        return share, (share * (1 - share) + 1 / (rows + 4)) / (rows + 4)

    def has_one_cell(self, name: str) -> Array:
        return np.asarray(np.count_nonzero(self.cells(name)[1], axis=1) == 1)
