"""How much a healthy model's metric wanders from one block of days to the next.

Real days are not independent. Part of the variance is white, and averages out as 1/k over k blocks. The rest has long
memory, as weather and seasons do, and averages out only as 1/sqrt(k). Sampling noise is always white.
"""

import math

import msgspec
import numpy as np

from scorewatch.columns import Array

LEAST_BLOCKS = 7  # fewer say too little, so the noise is assumed
_WELL_KNOWN = 28  # blocks. From fewer, the noise is taken to be larger than it looks
_BLOCKS_TO_KNOW_MEMORY = 20  # spells of days tell as little as single blocks do, so the long part is doubted for longer
_RUN = 7  # the means of so many blocks in a row show the memory
_BLOCKS_TO_TRUST_RUNS = 56
_LEAST_MEMORY = 0.1  # of the sampling variance. So little would take years to rule out
ASSUMED_DISPERSION = 3.0  # all variance over that of sampling, where nothing has shown it


class Noise(msgspec.Struct, array_like=True, frozen=True):
    """The variance of one block's value, on the scale on which the metric is tested."""

    white: float
    long: float
    sampling: float  # the part of `white` that comes from having few rows
    days: float = 1.0  # a block's usual length

    @staticmethod
    def assumed(sampling: float, days: float) -> "Noise":
        extra = (ASSUMED_DISPERSION - 1) * sampling
        return Noise(sampling + extra * 0.75, extra * 0.25, sampling, days)

    @staticmethod
    def of(deviations: Array, sampling: float, days: float) -> "Noise":
        """From at least `LEAST_BLOCKS` healthy blocks, in order, each less the mean of its time."""
        count = len(deviations)
        variance = float(deviations @ deviations) / (count - 1)
        sampling = min(sampling, 1.2 * variance)  # a formula may overstate it on few rows
        by_luck = sampling * math.sqrt(2 / count)
        long = max(variance - sampling - by_luck, 0.0) / (1 - count**-0.5)
        if count >= 2 * _RUN:
            runs = np.convolve(deviations, np.full(_RUN, 1 / _RUN), "valid")
            if_white = 1 / _RUN - 1 / count
            if_long = _RUN**-0.5 - count**-0.5
            seen = (float(runs @ runs) / len(runs) - variance * if_white) / (if_long - if_white)
            trust = count / (count + _BLOCKS_TO_TRUST_RUNS)
            long = trust * min(max(seen, 0.0), 2 * long) + (1 - trust) * long
            # Memory can hide in a variance that is no larger than sampling's, and then only the runs show it.
            runs_by_luck = variance * if_white * math.sqrt(_RUN / count) / (if_long - if_white)
            long = max(long, min(seen - runs_by_luck, sampling / 2))
        doubt = math.sqrt(max(_WELL_KNOWN / count, 1.0))
        white = max(variance - long, sampling)
        return Noise(white * doubt, long * doubt * (1 + _BLOCKS_TO_KNOW_MEMORY / count), sampling, days)

    def with_least_memory(self) -> "Noise":
        """For tests of settled blocks. Those of young days have a higher bar of their own."""
        return Noise(self.white, max(self.long, _LEAST_MEMORY * self.sampling), self.sampling, self.days)

    def variance(self, blocks: float) -> float:
        """Of the mean of so many blocks."""
        return self.white / blocks + self.long / math.sqrt(blocks)

    def beyond_sampling(self, days: float) -> float:
        """What to add to the sampling variance of a value over so many days."""
        blocks = max(days / self.days, 1.0)
        return self.variance(blocks) - self.sampling / blocks
