"""Whether probabilities can be taken at face value, and maps that repair them."""

import math
from typing import NamedTuple

import numpy as np

from scorewatch.columns import Array
from scorewatch.stats.addition import Addition
from scorewatch.stats.intervals import Estimate, Z
from scorewatch.stats.sums import Sums, on_grid

BINS = 10


class Reliability(NamedTuple):
    """For each occupied bin: its weight, and the weight of positives predicted and observed."""

    weight: Array
    predicted: Array
    observed: Array

    @staticmethod
    def add(addition: Addition, probabilities: Array, positive: Array) -> None:
        """Ten equal bins, closed on the left, with 1.0 in the last."""
        cells = np.minimum(probabilities * BINS, BINS - 1).astype(np.intp)
        addition.sums.add("calibration weight", addition.weight, cells)
        addition.sums.add("calibration predicted", addition.weight * on_grid(probabilities), cells)
        addition.sums.add("calibration observed", addition.weight * positive, cells)

    @staticmethod
    def read(sums: Sums) -> "Reliability":
        return _occupied(*(sums.dense(f"calibration {part}", BINS) for part in Reliability._fields))

    @staticmethod
    def of_equal_mass(probabilities: Array, positives: Array, negatives: Array) -> "Reliability":
        """From histogram bins in rising order. A bin is never split, so tied scores stay together."""
        weight = positives + negatives
        through = weight.cumsum()
        cells = ((through - weight / 2) * BINS / through[-1]).astype(np.intp)
        return _occupied(*(np.bincount(cells, part, BINS) for part in (weight, weight * probabilities, positives)))

    def ece(self, size: float) -> Estimate:
        """The interval reaches down by the error that a perfect model shows on this few rows of mean weight `size`."""
        total = float(self.weight.sum())
        value = float(np.abs(self.predicted - self.observed).sum()) / total
        mean = self.predicted / self.weight
        noise = float(np.sqrt(2 / math.pi * size * (self.predicted * (1 - mean)).clip(0)).sum()) / total
        squared_error = float((self.observed * (1 - 2 * mean) + self.predicted * mean).sum()) / total
        variance = max(squared_error - value * value, 0.0) * size / total
        reach = Z * math.sqrt(variance)
        return Estimate(value, max(value - noise - reach, 0.0), min(value + reach, 1.0), variance + noise * noise)

    def brier_reliability(self) -> float:
        return float(((self.predicted - self.observed) ** 2 / self.weight).sum() / self.weight.sum())

    def brier_resolution(self) -> float:
        prevalence = self.observed.sum() / self.weight.sum()
        return float((self.weight * (self.observed / self.weight - prevalence) ** 2).sum() / self.weight.sum())


def _occupied(weight: Array, predicted: Array, observed: Array) -> Reliability:
    used = weight > 0
    return Reliability(weight[used], predicted[used], observed[used])


def isotonic(scores: Array, positives: Array, negatives: Array) -> tuple[list[float], list[float]]:
    """The rising map from score to outcome rate that fits best, as points to interpolate between."""
    weights = positives + negatives
    blocks = np.array([weights, positives, weights * scores])
    while not (rising := blocks[1, :-1] * blocks[0, 1:] < blocks[1, 1:] * blocks[0, :-1]).all():
        blocks = np.add.reduceat(blocks, np.append(True, rising).nonzero()[0], axis=1)
    return (blocks[2] / blocks[0]).tolist(), (blocks[1] / blocks[0]).tolist()
