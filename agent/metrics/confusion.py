"""The four counts at one threshold, and everything that follows from them."""

import math
from typing import NamedTuple

from agent.metrics import intervals
from agent.metrics.intervals import Estimate

TN, FP, FN, TP = range(4)  # a row's cell is 2 * label + flag


class Confusion(NamedTuple):
    weights: list[float]
    squares: list[float]

    def share(self, hits: tuple[int, ...], misses: tuple[int, ...]) -> Estimate | None:
        return intervals.proportion(*(sum(part[cell] for cell in side) for part in self for side in (hits, misses)))

    def cell(self, cell: int) -> Estimate | None:
        return Estimate(self.weights[cell]) if any(self.weights) else None

    def _variance(self, slopes: tuple[float, float, float, float]) -> float:
        """Of a function of the counts that scaling them all leaves alone, from its slope in each."""
        return sum(square * slope * slope for square, slope in zip(self.squares, slopes, strict=True))

    def majority_accuracy(self) -> Estimate | None:
        classes = (TP, FN), (TN, FP)
        return self.share(*sorted(classes, key=lambda cells: -sum(self.weights[cell] for cell in cells)))

    def balanced_accuracy(self) -> Estimate | None:
        recall, specificity = self.share((TP,), (FN,)), self.share((TN,), (FP,))
        if recall is None or specificity is None:
            return None
        variance = ((recall.variance or 0.0) + (specificity.variance or 0.0)) / 4
        return intervals.normal((recall.value + specificity.value) / 2, variance, 0.0, 1.0)

    def fbeta(self, beta: float) -> Estimate | None:
        _, fp, fn, tp = self.weights
        b = beta * beta
        whole = (1 + b) * tp + b * fn + fp
        if whole <= 0:
            return None
        value = (1 + b) * tp / whole
        variance = self._variance((0.0, value / whole, value * b / whole, (1 + b) * (1 - value) / whole))
        return intervals.on_logit_scale(value, variance, (tp + fp + fn) ** 2 / sum(self.squares[1:]))

    def mcc(self) -> Estimate | None:
        tn, fp, fn, tp = self.weights
        flagged, passed, positive, negative = tp + fp, tn + fn, tp + fn, tn + fp
        if min(flagged, passed, positive, negative) <= 0:
            return None
        root = math.sqrt(flagged * passed) * math.sqrt(positive * negative)
        value = min(max((tp * tn - fp * fn) / root, -1.0), 1.0)
        slopes = (
            tp / root - value / 2 * (1 / passed + 1 / negative),
            -fn / root - value / 2 * (1 / flagged + 1 / negative),
            -fp / root - value / 2 * (1 / passed + 1 / positive),
            tn / root - value / 2 * (1 / flagged + 1 / positive),
        )
        return intervals.normal(value, self._variance(slopes), -1.0, 1.0)

    def cost(self, costs: tuple[float, float]) -> Estimate | None:
        total = sum(self.weights)
        if total <= 0:
            return None
        value = (costs[0] * self.weights[FP] + costs[1] * self.weights[FN]) / total
        variance = self._variance((-value, costs[0] - value, costs[1] - value, -value)) / total**2
        return intervals.on_log_scale(value, variance)
