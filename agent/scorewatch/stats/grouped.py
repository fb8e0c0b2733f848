"""Entries in the order of the panes that they are for."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from scorewatch.columns import Array
from scorewatch.stats.bins import Entries

Owned = tuple[Array, Entries]  # the group of each entry, and the entries


class Grouped(NamedTuple):
    """Group i has the entries at the places `order[bounds[i] : bounds[i + 1]]`."""

    entries: Entries
    order: Array
    bounds: list[int]

    @staticmethod
    def of(parts: Sequence[Owned], count: int) -> Grouped:
        groups, entries = parts[0]
        if len(parts) > 1:
            groups = np.concatenate([groups for groups, _ in parts])
            entries = Entries.stack([entries for _, entries in parts])
        order = groups.astype(np.min_scalar_type(count)).argsort(kind="stable")  # small types sort by radix
        return Grouped(entries, order, [0, *np.bincount(groups, minlength=count).cumsum().tolist()])

    def part(self, first: int, end: int) -> Entries:
        """Of these groups. It has memory of its own, or it would keep its whole batch there."""
        return self.entries.take(self.order[self.bounds[first] : self.bounds[end]])

    def sizes(self, first: int, end: int) -> list[int]:
        return [stop - start for start, stop in pairwise(self.bounds[first : end + 1])]
