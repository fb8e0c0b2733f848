"""What a batch of rows adds to its panes."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

import numpy as np

from scorewatch.columns import Array, Table
from scorewatch.stats.accumulator import DELAYS, SUMS, Accumulator
from scorewatch.stats.bins import Entries
from scorewatch.stats.grouped import Grouped, Owned
from scorewatch.stats.sums import Terms, on_grid

_ROWS_A_KIND = 16  # from which it pays to sum each kind first


class Addition:
    """What some rows add to their accumulators. A row with sign -1 takes back what it once added."""

    def __init__(self, rows: Table) -> None:
        self.rows = rows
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
        (tables,) = grouped([self], groups, [np.arange(len(accumulators))])
        for group, accumulator in enumerate(accumulators):
            accumulator.add_group(tables, group)

    def owned(self, kinds: Array, groupings: list[Array]) -> Iterator[list[tuple[str, Owned]]]:
        """In each grouping, the entries for its tables."""
        count = len(groupings[0])
        condense = len(groupings) > 1 and _ROWS_A_KIND * count < len(kinds)
        exact = {SUMS: self.sums, DELAYS: self.delays}
        if condense:
            exact = {name: terms.reduced(kinds, count) for name, terms in exact.items()}
        for group_of in groupings:
            groups = group_of.take(kinds)
            size = int(group_of.max()) + 1
            summed = group_of if condense else groups
            parts = [(name, part) for name, terms in exact.items() for part in terms.by_group(summed, size)]
            for name, entries, owners in self._tables:
                parts.append((name, (groups if owners is None else groups.take(owners), entries)))
            yield parts


def grouped(additions: Sequence[Addition], kinds: Array, groupings: list[Array]) -> Iterator[dict[str, Grouped]]:
    """Their tables in each grouping, which numbers a group for each kind. `kinds` are of all their rows in turn."""
    bounds = pairwise(accumulate((addition.rows.size for addition in additions), initial=0))
    owned = [each.owned(kinds[start:end], groupings) for each, (start, end) in zip(additions, bounds, strict=True)]
    for group_of in groupings:
        tables: dict[str, list[Owned]] = {}
        for parts in owned:
            for name, part in next(parts):
                tables.setdefault(name, []).append(part)
        yield {name: Grouped.of(parts, int(group_of.max()) + 1) for name, parts in tables.items()}
