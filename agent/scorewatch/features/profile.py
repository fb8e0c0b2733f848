"""What the features were like over some days."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace

from scorewatch.columns import Array
from scorewatch.features.codes import numbers_at
from scorewatch.features.known import COMMON, Known
from scorewatch.features.tables import (
    LAYOUTS,
    LEVEL_BITS,
    PLACE_OF_ZERO,
    SLOT_BITS,
    SLOTS,
    TEXT,
    VALUE_BITS,
    Sums,
    feature_id,
)
from scorewatch.stats.accumulator import Accumulator
from scorewatch.stats.bins import Bins
from scorewatch.stats.drift import stability_index

QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
SHOWN_SHARE = 0.01  # a rarer value is never shown
_BANDS = 10
_COMMONEST = 10


class Statistics(NamedTuple):
    """Of one feature. Shares are of all rows, and what does not apply to its kind is None or empty."""

    kind: str  # number, category, many values or missing
    rows: int
    missing: float
    wrong_type: float
    mean: float | None = None
    std: float | None = None
    quantiles: Mapping[float, float] = {}
    commonest: Mapping[str, float] = {}


class Usual(msgspec.Struct, array_like=True, frozen=True):
    """One feature in the reference: its shares in bands of numbers, or of its commonest values and the rest."""

    kind: str
    rows: int
    missing: float
    mean: float | None
    std: float | None
    edges: list[float]
    hashes: list[int]
    shares: list[float]
    until: int  # a value that first came after this is unseen


class Profile:
    """Reads merged feature panes."""

    def __init__(self, panes: list[Accumulator], known: Known) -> None:
        self._merged = panes[0] if len(panes) == 1 else Accumulator(LAYOUTS, panes)
        self._known = known
        self._tables: dict[str, Bins] = {}

    def by_span(self, names: Sequence[str], slots: int) -> Array:
        """The `Sums` of these features, by field, span and feature. The day is cut into spans of so many half hours."""
        keys, values, _ = self._table("by slot")
        ids = np.array([feature_id(name) for name in names])
        order = ids.argsort()
        columns = order[ids[order].searchsorted(keys >> SLOT_BITS).clip(max=len(ids) - 1)]
        asked = ids[columns] == keys >> SLOT_BITS
        spans = (keys & ((1 << SLOT_BITS) - 1)) // slots
        cells = (spans * len(names) + columns)[asked]
        sums = [np.bincount(cells, field, SLOTS // slots * len(names)) for field in values[:, asked]]
        return np.array(sums, np.float64).reshape(len(sums), -1, len(names))

    def _table(self, name: str) -> Bins:
        if name not in self._tables:
            self._tables[name] = self._merged.table(name)
        return self._tables[name]

    def _range(self, table: str, low: int, high: int) -> tuple[Array, Array]:
        keys, values, _ = self._table(table)
        start, end = keys.searchsorted((low, high))
        return keys[start:end] - low, values[:, start:end]

    def texts(self, name: str) -> tuple[Array, Array]:
        """The hashes of its texts, and their rows."""
        low = feature_id(name) << VALUE_BITS | TEXT
        hashes, counts = self._range("histogram", low, low + TEXT - 1)
        return hashes, counts[0]

    def _numbers(self, name: str) -> tuple[Array, Array, Array]:
        """The lowest and the highest number of each bin, and its rows."""
        low = feature_id(name) << VALUE_BITS
        keys, counts = self._range("histogram", low, low + TEXT)
        first = (keys >> LEVEL_BITS) - PLACE_OF_ZERO
        last = np.where(first == 0, 0, first + (1 << (keys & ((1 << LEVEL_BITS) - 1))) - 1)
        return numbers_at(first), numbers_at(last), counts[0]

    def quantiles(self, name: str, shares: Sequence[float]) -> Array:
        lows, highs, counts = self._numbers(name)
        through = counts.cumsum()
        ranks = np.array(shares) * through[-1]
        at = through.searchsorted(ranks).clip(max=len(counts) - 1)
        return np.asarray(highs[at] - (highs[at] - lows[at]) * (through[at] - ranks) / counts[at])

    def statistics(self, name: str, kind: str | None = None) -> Statistics | None:
        """`kind` is the one that it should have. By default that is the kind of most of its values."""
        low = feature_id(name) << SLOT_BITS
        sums = Sums(*self._range("by slot", low, low + SLOTS)[1].sum(axis=1))
        rows, present, numbers = (float(each) for each in sums[:3])
        if not rows:
            return None
        if kind is None:
            kind = "missing" if not present else "number" if 2 * numbers >= present else "category"
        missing = 1 - present / rows
        if kind == "number":
            found = Statistics(kind, round(rows), missing, (present - numbers) / rows)
            if not numbers:
                return found
            mean = float(sums.total) / numbers
            variance = max(float(sums.squares) - mean * mean * numbers, 0.0) / max(numbers - 1, 1)
            quantiles = dict(zip(QUANTILES, self.quantiles(name, QUANTILES).tolist(), strict=True))
            return found._replace(mean=mean, std=math.sqrt(variance) if numbers > 1 else None, quantiles=quantiles)
        if kind == "missing" or self._known.features[name].many:
            return Statistics("many values" if present else "missing", round(rows), missing, 0.0)
        texts = self._known.texts(name)
        hashes, counts = self.texts(name)
        shown = [
            (texts[hashed], count / rows)
            for hashed, count in zip(hashes.tolist(), counts.tolist(), strict=True)
            if hashed in texts and count >= max(COMMON, SHOWN_SHARE * rows)
        ]
        shown.sort(key=lambda each: (-each[1], each[0]))
        return Statistics("category", round(rows), missing, numbers / rows, commonest=dict(shown[:_COMMONEST]))

    def unseen(self, name: str, since: int) -> float:
        """The rows whose text first came then or later."""
        values = self._known.features[name].values
        hashes, counts = self.texts(name)
        return float(counts @ np.array([each in values and values[each].first >= since for each in hashes.tolist()]))

    def usual(self, name: str, until: int) -> Usual | None:
        found = self.statistics(name)
        if found is None or found.kind == "missing":
            return None
        edges: list[float] = []
        hashes: list[int] = []
        if found.quantiles:
            edges = np.unique(self.quantiles(name, (np.arange(1, _BANDS) / _BANDS).tolist())).tolist()
        elif found.kind == "category":
            all_hashes, counts = self.texts(name)
            hashes = all_hashes[np.argsort(-counts, kind="stable")[:_COMMONEST]].tolist()
        usual = Usual(found.kind, found.rows, found.missing, found.mean, found.std, edges, hashes, [], until)
        return replace(usual, shares=self.shares(name, usual, found).tolist())

    def shares(self, name: str, usual: Usual, found: Statistics) -> Array:
        """Of its rows in each of the reference's bands, and last the share in none of them."""
        if usual.edges:
            lows, highs, in_bin = self._numbers(name)
            edges = np.array(usual.edges)[:, None]
            below = np.where(highs > lows, (edges - lows) / np.where(highs > lows, highs - lows, 1.0), edges >= lows)
            counts = np.diff(below.clip(0, 1) @ in_bin, prepend=0.0, append=in_bin.sum())
        elif usual.hashes and found.kind == "category":
            hashes, in_bin = self.texts(name)
            counts = np.array([in_bin[hashes == hashed].sum() for hashed in usual.hashes])
        else:
            return np.array([1 - found.missing, found.missing])
        return np.asarray(np.append(counts, max(found.rows - counts.sum(), 0.0)) / found.rows)

    def distance(self, name: str, usual: Usual, found: Statistics) -> float:
        """PSI, where under 0.1 is commonly called stable."""
        now = self.shares(name, usual, found)
        then = np.array(usual.shares if len(usual.shares) == len(now) else [1 - usual.missing, usual.missing])
        return stability_index(then, now)
