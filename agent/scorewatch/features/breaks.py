"""Tells a feature that has broken from one that drifts: it leaves all that it has ever been, and at a stroke."""

import math
from enum import IntEnum
from typing import Any

import numpy as np

from scorewatch.columns import Array
from scorewatch.features.ranges import Figures, Ranges
from scorewatch.features.tables import Sums
from scorewatch.formatting import number, percent, roughly

_FIRST_DAYS = 2  # of history, for the grossest breaks
_MATURE_DAYS = 7  # so that a weekend has been seen
_STEP_DAYS = 14
_MORE_MISSING = 0.1  # of the rows, than ever before. So too for values of the wrong type
_PLAINLY_MORE = 0.2
_MOSTLY = 0.5  # a change in a share that neither a season nor chance brings
_MANY_ROWS = 200  # from which the range seen covers sampling noise
_SURE = 5.0  # standard errors
_JUMP_SURE = 2.0  # standard errors by which a jump must be the largest yet, or a steady trend would set records by luck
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


def judge(ranges: Ranges, figures: Figures, sums: Sums, daily: bool) -> tuple[Array, Array]:
    """For each span and feature: its `Kind` of break, and the `Certainty` of that."""
    low = ranges.low
    high = ranges.high
    mature = ranges.days >= _MATURE_DAYS
    # One that is often the same all day, as a holiday flag or the month is, moves in steps by nature.
    varies = mature & (ranges.constant_days < 0.5 * ranges.days)
    few = sums.rows < _MANY_ROWS
    share_noise = np.where(few, np.minimum(_SURE * 0.5 / np.sqrt(sums.rows + 1), 0.4), 0.0)
    more = np.where(mature, _MORE_MISSING, _MOSTLY) + share_noise

    off = ranges.outside("mean", figures)
    width = high.mean - low.mean
    scale = np.maximum(ranges.typical.spread, 1e-9 * np.abs(ranges.typical.mean))
    moved = np.abs(figures.mean - ranges.typical.mean)
    error = figures.spread / np.sqrt(sums.numbers + 1)
    surely_moved = varies & (moved > _SURE * error)
    # A storm takes some values far off, and widens their spread. A new unit takes them all.
    far_off = surely_moved & (off > np.maximum(width, 3 * np.maximum(scale, figures.spread)))
    grossly_resized, clearly_resized = _resized(ranges, figures, sums)
    one_number = (figures.spread == 0) & (low.spread > 0.15 * scale)
    one_text = (figures.commonest == 1) & (high.commonest < 0.9)
    became_text = (figures.text > high.text + more) & (low.text < _MOSTLY)
    found = {
        Kind.LEVEL: far_off,
        Kind.SIZE: grossly_resized | (varies & clearly_resized),
        Kind.QUOTED: figures.quoted > high.quoted + _MOSTLY,
        Kind.UNSEEN: varies & (figures.unseen > high.unseen + _MOSTLY),
        Kind.CONSTANT: mature & (one_number | one_text),
        Kind.TYPE: became_text | (figures.text < low.text - _MOSTLY),
        Kind.MISSING: figures.missing
        > np.minimum(high.missing + more, np.maximum(0.999, high.missing + _PLAINLY_MORE)),
    }
    if daily:
        well_known = varies & (ranges.days >= _STEP_DAYS)
        jumped = np.abs(figures.mean - ranges.last_mean) > ranges.largest_jump + _JUMP_SURE * error
        stepped = (off > 0) & (jumped | (off > width / 2))
        found[Kind.STEP] = well_known & surely_moved & (moved > _MATERIAL * scale) & stepped
        found[Kind.SPREAD] = well_known & ((figures.spread < low.spread / 2) | (figures.spread > 2 * high.spread))
    kinds = np.zeros(off.shape, np.int8)
    for kind in sorted(found):
        kinds[found[kind]] = kind
    kinds[:, ~(ranges.days >= _FIRST_DAYS)] = Kind.NONE
    if not kinds.any():
        return kinds, kinds

    plain = np.where(kinds == Kind.MISSING, figures.missing > high.missing + _PLAINLY_MORE, kinds > Kind.QUOTED)
    plain |= (kinds > Kind.STEP) & (grossly_resized | far_off)
    # On few rows a size may be off, or all values alike, by the luck of the day.
    lucky = few & (((kinds == Kind.SIZE) & ~plain) | (kinds == Kind.CONSTANT))
    certainty = np.where(plain, Certainty.BEYOND_DOUBT, Certainty.CLEAR)
    return kinds, np.where(lucky | (kinds <= Kind.STEP), Certainty.MUST_LAST, certainty)


def _resized(ranges: Ranges, figures: Figures, sums: Sums) -> tuple[Array, Array]:
    """Whether the typical size lies grossly outside its range, and whether clearly."""
    noise = np.where(sums.nonzero < _MANY_ROWS, _SURE / np.sqrt(sums.nonzero + 1), 0.0)
    outside = ranges.outside("size", figures) - noise
    width = ranges.high.size - ranges.low.size
    grossly = outside > np.maximum(_GROSS_FACTOR, width * np.where(ranges.days >= _MATURE_DAYS, 0.5, 2.0))
    calendar_restarted = (ranges.typical.spread == 0) & (figures.mean == 1)  # as the day of the month does
    return grossly & ~calendar_restarted, outside > np.maximum(_CLEAR_FACTOR, 1.5 * width)


def is_back(ranges: Ranges, figures: Figures, kind: Kind) -> Array:
    """Whether each feature, had it broken in this way, would now be mended. Not so where there is no telling."""
    low = ranges.low
    high = ranges.high
    back = {
        Kind.MISSING: figures.missing <= high.missing + _MORE_MISSING / 2,
        Kind.TYPE: ranges.outside("text", figures) <= _MORE_MISSING / 2,
        Kind.CONSTANT: (figures.spread > low.spread / 2) | (figures.commonest < 0.95),
        Kind.UNSEEN: figures.unseen <= high.unseen + _PLAINLY_MORE,
        Kind.QUOTED: figures.quoted <= high.quoted + _PLAINLY_MORE,
        Kind.SIZE: ranges.outside("size", figures) <= _CLEAR_FACTOR / 2,
        Kind.LEVEL: ranges.outside("mean", figures) <= ranges.typical.spread / 2,
        Kind.STEP: ranges.outside("mean", figures) <= 0,
        Kind.SPREAD: (figures.spread >= low.spread / 2) & (figures.spread <= 2 * high.spread),
    }
    return np.asarray(back[kind])


def are_swapped(ranges: Ranges, figures: Figures, one: int, other: int) -> bool:
    return _looks_like(ranges, figures, one, other) and _looks_like(ranges, figures, other, one)


def _looks_like(ranges: Ranges, figures: Figures, feature: int, other: int) -> bool:
    """Whether a feature now has the mean and the spread that another used to have."""
    low = ranges.low.at(other)
    high = ranges.high.at(other)
    slack = ranges.typical.spread[other] / 4
    same_mean = low.mean - slack <= figures.mean[feature] <= high.mean + slack
    return bool(same_mean and low.spread / 1.5 <= figures.spread[feature] <= 1.5 * high.spread)


def wording(kind: Kind, now: Any, usual: Any) -> tuple[str, str]:
    """From one feature's figures: what it has been, to go before "since", and a sentence on what is usual."""
    if kind == Kind.MISSING:
        return f"missing from {percent(now.missing)} of predictions", f"The usual share is {percent(usual.missing)}."
    if kind == Kind.TYPE and now.text > usual.text:
        return f"text in {percent(now.text)} of predictions", "It used to be a number."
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
