"""What a pane holds, and what a batch of rows adds to it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from scorewatch.columns import Array, Table
from scorewatch.stats.bins import Bins, Entries, Layout, combine, narrowed
from scorewatch.stats.sums import Terms, on_grid, split_by_group

Layouts = Mapping[str, Layout]
# Delays take most of a pane's cells, and are kept apart so that rules need not merge them.
SUMS = "sums"
DELAYS = "delays"
EXACT = {SUMS: Layout(), DELAYS: Layout()}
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
            if len(parts) <= _FEW_PARTS and sum(len(part.keys) for part in parts) < _FEW_KEYS:
                return parts
        return [self._compact(name)]

    @property
    def has_sources(self) -> bool:
        return bool(self._sources)


class Addition:
    """What some rows add to their accumulators. A row with sign -1 takes back what it once added."""

    def __init__(self, rows: Table) -> None:
        self.sums = Terms()
        self.delays = Terms()
        self.sign: Array = rows["sign"] if "sign" in rows else np.ones(rows.size)
        self.weighted = bool((rows["weight"] != 1).any())
        self.size: Array = rows["weight"]
        self.weight: Array = self.sign * self.size if self.weighted else self.sign
        self.square: Array = self.weight * self.size if self.weighted else self.sign
        self._tables: list[tuple[str, Entries, Array | None]] = []

    @property
    def names(self) -> set[str]:
        """Of the sums and histograms that it adds to."""
        return self.sums.names | self.delays.names | {name for name, _, _ in self._tables}

    @property
    def bin_weight(self) -> Array:
        """Weights cut to 24 bits, so that sums in a histogram are exact and can be taken back."""
        return self.weight.astype(np.float32)

    def restrict(self, among: Array | None) -> None:
        """From here on, only these rows count."""
        if among is not None:
            self.weight = self.weight * among
            self.square = self.square * among

    def count(self, name: str, cells: Array | None = None, among: Array | None = None) -> None:
        """Sum weights, and their squares for the effective sample size."""
        weight = self.weight if among is None else self.weight * among
        self.sums.add(name, weight, cells)
        self.sums.add(name + "²", weight * self.size if self.weighted else weight, cells)

    def mean(self, name: str, values: Array, unitless: bool = False) -> None:
        """Sum what a weighted mean and its standard error need."""
        values, squares = (on_grid(values), on_grid(values * values)) if unitless else (values, values * values)
        once = self.weight * values
        self.sums.add(name, once)
        self.sums.add(name + "*w", once * self.size if self.weighted else once)
        self.sums.add(name + "²", self.square * squares)

    def bins(self, name: str, part: Entries, owners: Array | None = None) -> None:
        """Add to a histogram; `owners` gives each key's row where a row has several."""
        self._tables.append((name, part, owners))

    def into(self, accumulators: list[Accumulator], groups: Array) -> None:
        """Add each row to the accumulator that `groups` numbers."""
        self.into_each([(accumulators, np.arange(len(accumulators)))], groups)

    def into_each(self, groupings: list[tuple[list[Accumulator], Array]], kinds: Array) -> None:
        """Add each row once in every grouping, to the accumulator that it numbers for the row's kind."""
        count = len(groupings[0][1])
        condense = len(groupings) > 1 and 16 * count < len(kinds)
        exact = {name: terms for name, terms in ((SUMS, self.sums), (DELAYS, self.delays)) if terms}
        exact = {name: terms.reduced(kinds, count) for name, terms in exact.items()} if condense else exact
        for accumulators, group_of in groupings:
            groups = group_of.take(kinds)
            size = len(accumulators)
            parts = {name: terms.by_group(group_of if condense else groups, size) for name, terms in exact.items()}
            for name, part, owners in self._tables:
                parts[name] = split_by_group(groups if owners is None else groups.take(owners), size, part)
            for name, split in parts.items():
                for accumulator, part in zip(accumulators, split, strict=True):
                    accumulator.add(name, part)
