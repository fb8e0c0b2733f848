"""Finds a lasting fall in a metric's values over blocks of days, and tells when it is over."""

import math
from collections.abc import Iterable
from statistics import fmean
from typing import NamedTuple

import numpy as np

from scorewatch.columns import Array
from scorewatch.stats.noise import Noise
from scorewatch.time import DAY

_WINDOWS = (1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 14, 17, 21, 28)  # in blocks
LONGEST_WINDOW = _WINDOWS[-1]
_CLIP_AT = 0.75  # of a window's blocks. The worse ones count as that one does, so that storms add little
_STILL_SURE = 2.0  # standard errors, once the worst spell is left out
_MOSTLY = 0.8
_SUDDEN_WITHIN = 7  # blocks
_ODDS_OF_RECOVERY = 7.0  # as a logarithm


class Series(NamedTuple):
    """For each block in order: its first day and the day after its last, its value, and that value's variance.

    Days are counted from 1970, and values are on the scale of `change.scaled`.
    """

    starts: Array
    ends: Array
    values: Array
    variances: Array

    def where(self, chosen: Array | slice) -> "Series":
        return Series(self.starts[chosen], self.ends[chosen], self.values[chosen], self.variances[chosen])

    @property
    def size(self) -> int:
        return len(self.values)


class Baseline(NamedTuple):
    """What healthy blocks are like."""

    centre: float
    blocks: float  # that the centre rests on. It is exact where they are infinite
    noise: Noise


class Look(NamedTuple):
    """How much worse than healthy the time from `start` on has been."""

    start: int
    shift: float
    error: float
    blocks: int = 0  # where it is made of those

    @property
    def z(self) -> float:
        return self.shift / max(self.error, 1e-12)


class Stretch:
    """The latest blocks of a series, as shifts from a baseline."""

    def __init__(self, series: Series, blocks: int, baseline: Baseline, sign: int = 1) -> None:
        """With a `sign` of -1, lower values are the worse ones."""
        self.shifts: list[float] = [sign * (value - baseline.centre) for value in series.values[-blocks:].tolist()]
        self.days = int(series.ends[-1] - series.starts[-blocks])
        self._baseline = baseline
        noise = baseline.noise.with_least_memory()
        thinner = max(sum(series.variances[-blocks:].tolist()) / blocks - noise.sampling, 0.0)
        variance = noise.variance(blocks) + thinner / blocks + noise.variance(baseline.blocks)
        self.look = Look(int(series.starts[-blocks]) * DAY, sum(self.shifts) / blocks, math.sqrt(variance), blocks)

    def lasts(self, material: float, z: float, spell_days: int = 0) -> bool:
        """Whether it is materially and surely worse, on nearly all its blocks and still on the last.

        It must be worse even without its worst run of `spell_days`, as long as a storm or a holiday may be.
        """
        shifts = self.shifts
        if self.look.shift < material or self.look.z <= z:
            return False
        ceiling = sorted(shifts)[math.ceil(_CLIP_AT * len(shifts)) - 1]
        typical = fmean(min(shift, ceiling) for shift in shifts)
        worse = sum(shift > min(typical / 3, material / 2) for shift in shifts)
        needed = len(shifts) if len(shifts) <= 5 else _MOSTLY * len(shifts)
        if typical < (z - 0.5) * self.look.error or worse < needed or fmean(shifts[-3:]) < typical / 2:
            return False
        spell = min(math.ceil(spell_days * len(shifts) / self.days), len(shifts) - 1)
        others = len(shifts) - spell
        rest = (sum(shifts) - max(sum(shifts[start : start + spell]) for start in range(others + 1))) / others
        noise = self._baseline.noise
        error = math.sqrt(noise.variance(others) + noise.white / self._baseline.blocks)
        return rest > max(typical / 3, _STILL_SURE * error)


def windows(series: Series, least_days: int = 0) -> list[int]:
    """The numbers of latest blocks to test. With `least_days`, one long block alone does not count as lasting."""
    starts = series.starts[-LONGEST_WINDOW:].tolist()
    end = series.ends[-1] if starts else 0
    return [
        blocks
        for blocks in _WINDOWS
        if min(least_days, 3) <= blocks <= len(starts) and end - starts[-blocks] >= least_days
    ]


def recovery(looks: Iterable[tuple[Look, float]], material: float) -> Look | None:
    """The first look that is healthy, and far likelier to be so than to be still as much worse as given beside it."""
    for look, depth in looks:
        healthy = look.shift < material / 2 or look.z < 1
        log_odds = depth * (depth / 2 - look.shift) / max(look.error, 1e-12) ** 2
        # Noise with a long memory never gives such odds, so a week that is all but back will do.
        back = look.blocks >= 7 and look.shift < depth / 5 and look.error < depth / 2
        if back or (healthy and log_odds > _ODDS_OF_RECOVERY):
            return look
    return None


def with_depths(looks: list[Look], material: float) -> list[tuple[Look, float]]:
    """For ever longer looks into an incident: each, and how much worse the rest of the incident was."""
    whole = looks[-1]
    found = []
    for look in looks:
        rest = whole.blocks - look.blocks
        depth = (whole.shift * whole.blocks - look.shift * look.blocks) / rest if rest > 0 else whole.shift
        found.append((look, max(depth, material)))
    return found


def beginning(series: Series, baseline: Baseline, sign: int) -> tuple[int, str]:
    """When a fall began. It is gradual if that is long ago, or if a slope fits it better than a step does."""
    shifts = sign * (series.values[::-1][:LONGEST_WINDOW] - baseline.centre)
    lengths = np.arange(1, len(shifts) + 1)
    steps = shifts.cumsum() / np.sqrt(lengths)
    slopes = shifts.cumsum().cumsum() / np.sqrt((lengths**2).cumsum())
    sloping = slopes.max() > steps.max() and slopes.argmax() >= _SUDDEN_WITHIN + 3
    blocks = int((slopes if sloping else steps).argmax()) + 1
    return int(series.starts[-blocks]) * DAY, "gradual" if blocks > _SUDDEN_WITHIN else "sudden"
