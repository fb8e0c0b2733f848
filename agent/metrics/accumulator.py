"""What a pane holds, and what a batch of rows adds to it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from agent.columns import Array, Table
from agent.metrics.bins import Bins, Layout, combine
from agent.metrics.sums import Terms, split_by_group

Layouts = Mapping[str, Layout]
SUMS = "sums"
_MAX_LOOSE_KEYS = 50_000
_MAX_LOOSE_PARTS = 64


@cache
def _roughly(layout: Layout) -> Layout:
    return replace(layout, limit=layout.limit // 16)


class Accumulator:
    """Named tables of bins. Additions wait as loose parts, since merging many at once is cheaper."""

    __slots__ = ("_loose", "_loose_keys", "_merged", "_rough", "_sources", "layouts", "revision")

    def __init__(self, layouts: Layouts, sources: Sequence[Accumulator] = ()) -> None:
        """With `sources` this is their merge. A table is worked out when first read, so read it before they change."""
        self.layouts = layouts
        self.revision = 0
        self._sources = sources
        self._merged: dict[str, Bins] = {}
        self._loose: dict[str, list[Bins]] = {}
        self._loose_keys = 0
        self._rough: Accumulator | None = None

    @staticmethod
    def of(layouts: Layouts, tables: Mapping[str, Bins]) -> Accumulator:
        accumulator = Accumulator(layouts)
        accumulator._merged = dict(tables)
        return accumulator

    def add(self, name: str, part: Bins) -> None:
        self.revision, self._rough = self.revision + 1, None
        loose = self._loose.setdefault(name, [])
        # A copy, or one slice would keep its whole batch in memory.
        loose.append(Bins(part.keys.copy(), part.values.copy(), part.shift))
        self._loose_keys += len(part.keys)
        if self._loose_keys > _MAX_LOOSE_KEYS or len(loose) > _MAX_LOOSE_PARTS:
            self.tables()

    def table(self, name: str) -> Bins:
        if name in self._loose or name not in self._merged:
            parts = [self._merged[name]] if name in self._merged else [source.table(name) for source in self._sources]
            loose = self._loose.pop(name, [])
            self._loose_keys -= sum(len(part.keys) for part in loose)
            as_it_is = len(parts) == 1 and not loose and len(parts[0].keys) <= self.layouts[name].limit
            self._merged[name] = parts[0] if as_it_is else combine(parts + loose, self.layouts[name])
        return self._merged[name]

    def rough(self) -> Accumulator:
        """The same sums with far coarser histograms, which merge quickly and are enough to see that all is well."""
        if self._rough is None:
            sources = [source.rough() for source in self._sources] or [Accumulator.of(self.layouts, self.tables())]
            self._rough = Accumulator({name: _roughly(layout) for name, layout in self.layouts.items()}, sources)
        return self._rough

    def tables(self) -> dict[str, Bins]:
        return {name: self.table(name) for name in self.layouts}


class Addition:
    """What some rows add to their accumulators. A row with sign -1 takes back what it once added."""

    def __init__(self, rows: Table) -> None:
        self.sums = Terms()
        self.sign: Array = rows["sign"] if "sign" in rows else np.ones(rows.size)
        self.weighted = bool((rows["weight"] != 1).any())
        self.size: Array = rows["weight"]
        self.weight: Array = self.sign * self.size if self.weighted else self.sign
        self.square: Array = self.weight * self.size if self.weighted else self.sign
        self._tables: list[tuple[str, Bins, Array | None]] = []

    @property
    def bin_weight(self) -> Array:
        """Weights cut to 24 bits, so that sums in a histogram are exact and can be taken back."""
        return self.weight.astype(np.float32).astype(np.float64) if self.weighted else self.weight

    def restrict(self, among: Array | None) -> None:
        """From here on, only these rows count."""
        if among is not None:
            self.weight, self.square = self.weight * among, self.square * among

    def count(self, name: str, cells: Array | None = None, among: Array | None = None) -> None:
        """Sum weights, and their squares for the effective sample size."""
        weight = self.weight if among is None else self.weight * among
        self.sums.add(name, weight, cells)
        self.sums.add(name + "²", weight * self.size if self.weighted else weight, cells)

    def mean(self, name: str, values: Array) -> None:
        """Sum what a weighted mean and its standard error need."""
        once = self.weight * values
        twice = once * self.size if self.weighted else once
        self.sums.add(name, once)
        self.sums.add(name + "*w", twice)
        self.sums.add(name + "²", twice * values)

    def bins(self, name: str, part: Bins, owners: Array | None = None) -> None:
        """Add to a histogram; `owners` gives each key's row where a row has several."""
        self._tables.append((name, part, owners))

    def into(self, accumulators: list[Accumulator], groups: Array) -> None:
        """Add each row to the accumulator that `groups` numbers."""
        count = len(accumulators)
        parts = {SUMS: self.sums.by_group(groups, count)}
        for name, part, owners in self._tables:
            parts[name] = split_by_group(groups if owners is None else groups[owners], count, part)
        for name, split in parts.items():
            for accumulator, part in zip(accumulators, split, strict=True):
                accumulator.add(name, part)
