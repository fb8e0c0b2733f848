"""A backlog's rows of one day, before they are divided among its hours.

Rules read most days of a backlog only as a whole, and by the end of the batch no window needs their hours any more.
So those days never pay for a pane an hour.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from scorewatch.stats.accumulator import SUMS, Accumulator
from scorewatch.stats.bins import Entries
from scorewatch.stats.grouped import Grouped
from scorewatch.stats.timeline import Slot, SlotSums


class _Part(NamedTuple):
    table: str
    entries: Entries  # those of one slot after another
    slots: list[Slot]
    sizes: list[int]


class Undivided:
    """Of one version. `pane` holds all of it together."""

    def __init__(self, pane: Accumulator) -> None:
        self.pane = pane
        self.slots: set[Slot] = set()
        self._parts: list[_Part] = []

    def add(self, tables: Mapping[str, Grouped], first: int, slots: list[Slot]) -> None:
        """The slots are those of the groups from `first` on."""
        end = first + len(slots)
        self.slots.update(slots)
        for name, grouped in tables.items():
            part = _Part(name, grouped.part(first, end), slots, grouped.sizes(first, end))
            self.pane.add(name, part.entries)
            self._parts.append(part)

    def sums(self) -> list[SlotSums]:
        return [SlotSums(part.entries, part.slots, part.sizes) for part in self._parts if part.table == SUMS]

    def divided(self) -> Iterator[tuple[Slot, str, Entries]]:
        """What each table of each slot's pane gets."""
        for name, entries, slots, sizes in self._parts:
            places = np.arange(len(entries.keys))
            start = 0
            for slot, size in zip(slots, sizes, strict=True):
                yield slot, name, entries.take(places[start : start + size])
                start += size
