"""The figures of each feature in a span of time, and the range that they have had while it was healthy."""

from typing import NamedTuple

import numpy as np

from scorewatch.columns import Array
from scorewatch.features.codes import STEPS_A_DOUBLING
from scorewatch.features.tables import Sums

LEAST_VALUES = 10
_ROUNDING_ERROR = 1e-13  # of a variance from sums of squares, as a share of the squared mean
_TYPICAL_DAYS = 28  # that the moving average of a figure remembers


class Figures(NamedTuple):
    """Arrays with a column for each feature, NaN where there are too few values."""

    missing: Array
    text: Array  # the share of its values that are no numbers
    quoted: Array
    mean: Array
    spread: Array
    size: Array  # of a typical value, in doublings
    commonest: Array  # the share of its commonest text
    unseen: Array

    @staticmethod
    def of(sums: Sums) -> "Figures":
        """Sums do not tell `commonest` and `unseen`, which are left for the caller to fill in."""
        counts = sums.rows, sums.present, sums.numbers, sums.nonzero
        rows, present, numbers, nonzero = (np.where(count >= LEAST_VALUES, count, np.nan) for count in counts)
        mean = sums.total / numbers
        variance = sums.squares / numbers - mean * mean
        variance[variance <= _ROUNDING_ERROR * mean * mean] = 0.0
        return Figures(
            missing=1 - sums.present / rows,
            text=1 - sums.numbers / present,
            quoted=sums.quoted / numbers,
            mean=mean,
            spread=np.sqrt(variance),
            size=sums.sizes / nonzero / STEPS_A_DOUBLING,
            commonest=np.full(mean.shape, np.nan),
            unseen=np.full(mean.shape, np.nan),
        )

    def at(self, index: int) -> "Figures":
        return Figures(*(figure[index] for figure in self))


_FIGURES = len(Figures._fields)


class Ranges:
    """For each feature, all that its figures have been in spans of one length. The attributes view one table."""

    def __init__(self, saved: bytes, features: int) -> None:
        """Features that have come since it was saved are the last ones."""
        self._table = np.full((features, 3 * _FIGURES + 4), np.nan)
        old = np.frombuffer(saved, "<f8").reshape(-1, self._table.shape[1])[:features]
        self._table[: len(old)] = old
        self._low, self._high, self._typical = self._table.T[: 3 * _FIGURES].reshape(3, _FIGURES, features)
        self.low = Figures(*self._low)
        self.high = Figures(*self._high)
        self.typical = Figures(*self._typical)
        self.days, self.constant_days, self.last_mean, self.largest_jump = self._table.T[3 * _FIGURES :]

    def saved(self) -> bytes:
        return self._table.astype("<f8").tobytes()

    def outside(self, figure: str, figures: Figures) -> Array:
        """How far a figure lies outside its range. It is negative inside."""
        values = getattr(figures, figure)
        return np.asarray(np.maximum(values - getattr(self.high, figure), getattr(self.low, figure) - values))

    def widen(self, figures: Figures, chosen: Array) -> None:
        """Make the chosen features' ranges cover some spans, which are the rows of each array."""
        found = np.where(chosen, np.array(figures), np.nan)
        np.fmin(self._low, np.fmin.reduce(found, axis=1), out=self._low)
        np.fmax(self._high, np.fmax.reduce(found, axis=1), out=self._high)

    def learn(self, figures: Figures, healthy: Array) -> None:
        """From one day's spans."""
        self.widen(figures, healthy)
        found = np.array(figures)
        known = healthy & ~np.isnan(found)
        counts = known.sum(axis=1)
        means = np.where(known, found, 0.0).sum(axis=1) / np.where(counts, counts, np.nan)
        today = Figures(*means)
        self.days[:] = np.fmax(self.days, 0) + ~np.isnan(today.missing)
        self.constant_days[:] = np.fmax(self.constant_days, 0) + ((today.spread == 0) | (today.commonest == 1))
        moved = self._typical + (means - self._typical) / self.days.clip(1, _TYPICAL_DAYS)
        self._typical[:] = np.where(np.isnan(moved), np.fmax(self._typical, means), moved)
        np.fmax(self.largest_jump, np.abs(today.mean - self.last_mean), out=self.largest_jump)
        self.last_mean[:] = np.where(np.isnan(today.mean), self.last_mean, today.mean)
