"""What a pane holds."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from scorewatch.stats.bins import UNLIMITED, Bins, Entries, Layout, combine, narrowed
from scorewatch.stats.grouped import Grouped

Layouts = Mapping[str, Layout]
# Delays take most of a pane's cells, and are kept apart so that rules need not merge them.
SUMS = "sums"
DELAYS = "delays"
EXACT = {SUMS: UNLIMITED, DELAYS: UNLIMITED}
_MAX_LOOSE_KEYS = 16_000
_MAX_LOOSE_PARTS = 64
_FEW_PARTS = 4
_FEW_KEYS = 2000


class Accumulator:
    """Named tables of bins. Additions wait as loose parts, since merging many at once is cheaper.

    `recipes` identify the sets of sums that its rows were added under; see `windows/recipes.py`.
    """

    __slots__ = ("_factors", "_loose", "_loose_keys", "_merged", "_sources", "layouts", "recipes", "revision")

    def __init__(self, layouts: Layouts, sources: Sequence[Accumulator] = (), factors: Sequence[float] = ()) -> None:
        """With `sources` this is their merge, each taken `factors` times if those are given.

        A table is worked out when first read, so read it before the sources change.
        """
        self._factors = factors
        self.layouts = layouts
        self.revision = 0
        self.recipes: frozenset[int] = frozenset().union(*{source.recipes for source in sources})
        self._sources = sources
        self._merged: dict[str, Bins] = {}
        self._loose: dict[str, list[Bins | Entries]] = {}
        self._loose_keys = 0

    @staticmethod
    def of(layouts: Layouts, tables: Mapping[str, Bins], recipes: frozenset[int] = frozenset()) -> Accumulator:
        accumulator = Accumulator(layouts)
        accumulator._merged = dict(tables)
        accumulator.recipes = recipes
        return accumulator

    def copy(self) -> Accumulator:
        """As it is now, with no tie to its sources."""
        return Accumulator.of(self.layouts, self.tables(), self.recipes)

    def with_table(self, name: str, table: Bins) -> Accumulator:
        changed = Accumulator(self.layouts, [self])
        changed._merged[name] = table
        return changed

    def add(self, name: str, part: Bins | Entries) -> None:
        self.revision += 1
        loose = self._loose.setdefault(name, [])
        loose.append(part)
        self._loose_keys += len(part.keys)
        merged_keys = len(self._merged[name].keys) if name in self._merged else 0
        if self._loose_keys > max(_MAX_LOOSE_KEYS, 2 * merged_keys) or len(loose) > _MAX_LOOSE_PARTS:
            for each in list(self._loose):
                self._compact(each)

    def add_group(self, tables: Mapping[str, Grouped], group: int) -> None:
        for name, grouped in tables.items():
            self.add(name, grouped.part(group, group + 1))

    def absorb(self, other: Accumulator) -> None:
        """Add all that another holds."""
        self.recipes |= other.recipes
        for name in other.layouts:
            for part in other.parts(name):
                self.add(name, part)

    def table(self, name: str) -> Bins:
        keys, values, shift = self._compact(name)
        return Bins(keys.astype(np.int64, copy=False), values.astype(np.float64, copy=False), shift)

    def tables(self) -> dict[str, Bins]:
        """As they are kept, which may be in 32 bits."""
        return {name: self._compact(name) for name in self.layouts}

    def _compact(self, name: str) -> Bins:
        if name in self._loose or name not in self._merged:
            layout = self.layouts[name]
            merged = combine(self.parts(name), layout)
            merged = layout.reduce(merged) if layout.reduce and len(merged.keys) else merged
            loose = self._loose.pop(name, [])
            self._loose_keys -= sum(len(part.keys) for part in loose)
            self._merged[name] = narrowed(merged) if loose and name not in EXACT else merged
        return self._merged[name]

    def parts(self, name: str) -> list[Bins | Entries]:
        """What a table is the merge of."""
        loose = self._loose.get(name, [])
        if name in self._merged:
            return [self._merged[name], *loose]
        if self._factors:
            tables = zip((source.table(name) for source in self._sources), self._factors, strict=True)
            return [Bins(table.keys, table.values * factor, table.shift) for table, factor in tables]
        if not self._sources:
            return loose
        return [part for source in self._sources for part in source._to_merge(name)] + loose

    def _to_merge(self, name: str) -> list[Bins | Entries]:
        """A few small parts are handed on as they are, which saves a merge of their own."""
        if name not in self._merged and len(self._sources) <= _FEW_PARTS and not self._factors:
            parts = self.parts(name)
            if len(parts) <= _FEW_PARTS and sum([len(part.keys) for part in parts]) < _FEW_KEYS:
                return parts
        return [self._compact(name)]
