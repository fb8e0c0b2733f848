"""Tells a feature that has broken from one that drifts: it leaves all that it has ever been, and at a stroke."""

import math
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from scorewatch.columns import Array
from scorewatch.features.codes import STEPS_A_DOUBLING
from scorewatch.features.tables import Sums
from scorewatch.formatting import number, percent, roughly

LEAST_VALUES = 10
_FIRST_DAYS = 2  # of history, for the grossest breaks
_MATURE_DAYS = 7  # so that a weekend has been seen
_STEP_DAYS = 14
_MORE_MISSING = 0.1  # of the rows, than ever before
_MANY_ROWS = 200  # from which the range seen covers sampling noise
_SURE = 5.0  # standard errors
_GROSS_FACTOR = math.log2(5.0)
_CLEAR_FACTOR = math.log2(1.4)
_MATERIAL = 0.5  # standard deviations of single values


class Kind(IntEnum):
    """How a feature is broken. The higher ones are the plainer."""

    NONE = 0
    SPREAD = 1
    STEP = 2
    LEVEL = 3
    SIZE = 4
    QUOTED = 5
    UNSEEN = 6
    CONSTANT = 7
    TYPE = 8
    MISSING = 9


class Certainty(IntEnum):
    MUST_LAST = 0  # weather does as much for a day or two
    CLEAR = 1
    BEYOND_DOUBT = 2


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
        counts = sums.rows, sums.present, sums.numbers, sums.nonzero
        rows, present, numbers, nonzero = (np.where(count >= LEAST_VALUES, count, np.nan) for count in counts)
        mean = sums.total / numbers
        variance = sums.squares / numbers - mean * mean
        spread = np.sqrt(np.abs(variance) * (variance > 1e-13 * mean * mean))
        unknown = np.full(mean.shape, np.nan)
        size = sums.sizes / nonzero / STEPS_A_DOUBLING
        text = 1 - sums.numbers / present
        return Figures(
            1 - sums.present / rows, text, sums.quoted / numbers, mean, spread, size, unknown, unknown.copy()
        )

    def at(self, index: int) -> "Figures":
        return Figures(*(figure[index] for figure in self))


_FIGURES = len(Figures._fields)


class Ranges:
    """For each feature, all that its figures have been in spans of one length."""

    def __init__(self, saved: bytes, features: int) -> None:
        """Features that have come since it was saved are the last ones."""
        self._table = np.full((features, 3 * _FIGURES + 4), np.nan)
        old = np.frombuffer(saved, "<f8").reshape(-1, self._table.shape[1])[:features]
        self._table[: len(old)] = old
        self._by_figure = [self._table.T[part * _FIGURES : (part + 1) * _FIGURES] for part in range(3)]
        self.low, self.high, self.typical = (Figures(*rows) for rows in self._by_figure)
        self.days, self.constant_days, self.last_mean, self.largest_jump = self._table.T[3 * _FIGURES :]

    def saved(self) -> bytes:
        return self._table.astype("<f8").tobytes()

    def learn(self, figures: Figures, healthy: Array) -> None:
        """From one day's spans, which are the rows of each array."""
        found = np.where(healthy, np.array(figures), np.nan)
        low, high, typical = self._by_figure
        np.fmin(low, np.fmin.reduce(found, axis=1), out=low)
        np.fmax(high, np.fmax.reduce(found, axis=1), out=high)
        known = ~np.isnan(found)
        counts = known.sum(axis=1)
        means = np.where(known, found, 0.0).sum(axis=1) / np.where(counts, counts, np.nan)
        today = Figures(*means)
        self.days[:] = np.fmax(self.days, 0) + (counts[0] > 0)
        self.constant_days[:] = np.fmax(self.constant_days, 0) + (today.spread == 0)
        moved = typical + (means - typical) / self.days.clip(1, 28)
        typical[:] = np.where(np.isnan(moved), np.fmax(typical, means), moved)
        np.fmax(self.largest_jump, np.abs(today.mean - self.last_mean), out=self.largest_jump)
        self.last_mean[:] = np.where(np.isnan(today.mean), self.last_mean, today.mean)

    def widen(self, figures: Figures, feature: int) -> None:
        """Take in a day that looked like a break, and passed."""
        found = np.array(figures)[:, 0, feature]
        low, high, _ = self._by_figure
        low[:, feature] = np.fmin(low[:, feature], found)
        high[:, feature] = np.fmax(high[:, feature], found)

    def _outside(self, name: str, values: Array) -> tuple[Array, Array]:
        """How far the values lie outside their range, and its width."""
        low = getattr(self.low, name)
        high = getattr(self.high, name)
        return np.maximum(values - high, low - values), high - low

    def judge(self, figures: Figures, sums: Sums, daily: bool) -> tuple[Array, Array]:
        """For each span and feature: how it is broken, and how certain that is."""
        low = self.low
        high = self.high
        mature = self.days >= _MATURE_DAYS
        few = sums.rows < _MANY_ROWS
        more = np.where(mature, _MORE_MISSING, 0.5) + few * np.minimum(_SURE * 0.5 / np.sqrt(sums.rows + 1), 0.4)
        # One that is often the same all day, as a holiday flag or the month is, moves in steps by nature.
        varies = mature & (self.constant_days < 0.5 * self.days)
        off, width = self._outside("mean", figures.mean)
        scale = np.maximum(self.typical.spread, 1e-9 * np.abs(self.typical.mean))
        moved = np.abs(figures.mean - self.typical.mean)
        sure = moved > _SURE * figures.spread / np.sqrt(sums.numbers + 1)
        # A storm takes some values far off, and widens their spread. A new unit takes them all.
        far_off = sure & varies & (off > np.maximum(width, 3 * np.maximum(scale, figures.spread)))
        resized, size_width = self._outside("size", figures.size)
        resized -= (sums.nonzero < _MANY_ROWS) * _SURE / np.sqrt(sums.nonzero + 1)
        grossly_resized = resized > np.maximum(_GROSS_FACTOR, size_width * np.where(mature, 0.5, 2.0))
        one_number = (figures.spread == 0) & (low.spread > 0.15 * scale)
        one_text = (figures.commonest == 1) & (high.commonest < 0.9)
        found = {
            Kind.LEVEL: far_off,
            Kind.SIZE: grossly_resized | (varies & (resized > np.maximum(_CLEAR_FACTOR, 1.5 * size_width))),
            Kind.QUOTED: figures.quoted > high.quoted + 0.5,
            Kind.UNSEEN: mature & (figures.unseen > high.unseen + 0.5),
            Kind.CONSTANT: mature & (one_number | one_text),
            Kind.TYPE: ((figures.text > high.text + more) & (low.text < 0.5)) | (figures.text < low.text - 0.5),
            Kind.MISSING: figures.missing > np.minimum(high.missing + more, np.maximum(0.999, high.missing + 0.2)),
        }
        if daily:
            known = varies & (self.days >= _STEP_DAYS)
            jumped = np.abs(figures.mean - self.last_mean) > self.largest_jump
            found[Kind.STEP] = known & sure & (moved > _MATERIAL * scale) & (off > 0) & (jumped | (off > width / 2))
            found[Kind.SPREAD] = known & ((figures.spread < low.spread / 2) | (figures.spread > 2 * high.spread))
        kinds = np.zeros(off.shape, np.int8)
        for kind in sorted(found):
            kinds[found[kind]] = kind
        kinds *= self.days >= _FIRST_DAYS
        plain = np.where(kinds == Kind.MISSING, figures.missing > high.missing + 0.2, kinds > Kind.QUOTED)
        plain |= (kinds > Kind.STEP) & (grossly_resized | far_off)
        # On few rows a size may be off, or all values alike, by the luck of the day.
        lucky = few & (((kinds == Kind.SIZE) & ~plain) | (kinds == Kind.CONSTANT))
        certainty = np.where(plain, Certainty.BEYOND_DOUBT, Certainty.CLEAR)
        return kinds, np.where(lucky | (kinds <= Kind.STEP), Certainty.MUST_LAST, certainty)

    def is_back(self, figures: Figures, kind: Kind) -> Array:
        """Whether each feature, had it broken in this way, would now be mended. Not so where there is no telling."""
        back = {
            Kind.MISSING: figures.missing <= self.high.missing + _MORE_MISSING / 2,
            Kind.TYPE: self._outside("text", figures.text)[0] <= _MORE_MISSING / 2,
            Kind.CONSTANT: (figures.spread > self.low.spread / 2) | (figures.commonest < 0.95),
            Kind.UNSEEN: figures.unseen <= self.high.unseen + 0.2,
            Kind.QUOTED: figures.quoted <= self.high.quoted + 0.2,
            Kind.SIZE: self._outside("size", figures.size)[0] <= _CLEAR_FACTOR / 2,
            Kind.LEVEL: self._outside("mean", figures.mean)[0] <= self.typical.spread / 2,
            Kind.STEP: self._outside("mean", figures.mean)[0] <= 0,
            Kind.SPREAD: (figures.spread >= self.low.spread / 2) & (figures.spread <= 2 * self.high.spread),
        }
        return np.asarray(back[kind])

    def looks_like(self, figures: Figures, feature: int, other: int) -> bool:
        """Whether a feature now has the mean and the spread that another used to have."""
        slack = self.typical.spread[other] / 4
        alike = self.low.mean[other] - slack <= figures.mean[feature] <= self.high.mean[other] + slack
        return bool(alike and self.low.spread[other] / 1.5 <= figures.spread[feature] <= 1.5 * self.high.spread[other])


def wording(kind: Kind, now: Any, usual: Any) -> tuple[str, str]:
    """From one feature's figures: what it has been, to go before "since", and a sentence on what is usual."""
    if kind == Kind.MISSING:
        return f"missing from {percent(now.missing)} of predictions", f"The usual share is {percent(usual.missing)}."
    if kind == Kind.TYPE and now.text > usual.text:
        return f"no number in {percent(now.text)} of predictions", "It used to be one."
    if kind == Kind.TYPE:
        return f"a number in {percent(1 - now.text)} of predictions", "It used to be text."
    if kind == Kind.CONSTANT:
        return "the same for every prediction", "It used to vary."
    if kind == Kind.UNSEEN:
        return f"a value never seen before in {percent(now.unseen)} of predictions", "Its coding may have changed."
    if kind == Kind.QUOTED:
        return "text that spells a number", "It used to be a number."
    factor = 2 ** (now.size - usual.size)
    as_spread = usual.spread > 0 and 0.4 < now.spread / usual.spread / factor < 2.5
    if kind != Kind.SPREAD and not 0.7 < factor < 1.4 and as_spread:
        size = f"{roughly(factor)} times" if factor > 1 else f"1/{roughly(1 / factor)} of"
        return f"about {size} its usual size", "Its unit may have changed."
    found = f"{number(now.mean)} on average, with a spread of {number(now.spread)},"
    return found, f"It is usually {number(usual.mean)}, with a spread of {number(usual.spread)}."
