"""The four counts at one threshold, and everything that follows from them."""

import math
from collections.abc import Callable
from typing import NamedTuple

from scorewatch.stats import intervals
from scorewatch.stats.intervals import Estimate

TN, FP, FN, TP = range(4)  # a row's cell is 2 * label + flag
_UNKNOWN = Estimate(0.0, 0.0, 1.0)  # the rate of a class that has not occurred


class Confusion(NamedTuple):
    weights: list[float]
    squares: list[float]

    def _proportion(self, hits: tuple[int, ...], misses: tuple[int, ...]) -> Estimate | None:
        return intervals.proportion(*(sum(part[cell] for cell in side) for part in self for side in (hits, misses)))

    def _estimate(self, formula: Callable[[list[float]], float]) -> Estimate:
        """Of a function of the four shares, which follow from three proportions that vary independently.

        Each class is thus counted in its own rows: two false positives that weigh 10 each are two, not twenty.
        """

        def of_rates(prevalence: float, recall: float, false_alarms: float) -> float:
            positive = prevalence
            negative = 1 - prevalence
            return formula(
                [negative * (1 - false_alarms), negative * false_alarms, positive * (1 - recall), positive * recall]
            )

        sides = ((TP, FN), (TN, FP)), ((TP,), (FN,)), ((FP,), (TN,))
        return intervals.propagated(of_rates, [self._proportion(*side) or _UNKNOWN for side in sides])

    def share(self, hits: tuple[int, ...], misses: tuple[int, ...]) -> Estimate | None:
        plain = self._proportion(hits, misses)
        # Weights mostly differ by class. That matters unless the share is of one class, or is the prevalence.
        by_class = any({cell // 2 for cell in side} == {0, 1} for side in (hits, misses)) or hits + misses == (TP, FP)
        if plain is None or self.weights == self.squares or not by_class:
            return plain

        def formula(cells: list[float]) -> float:
            return _ratio(sum(cells[cell] for cell in hits), sum(cells[cell] for cell in hits + misses))

        return self._estimate(formula)

    def cell(self, cell: int) -> Estimate | None:
        return Estimate(self.weights[cell]) if any(self.weights) else None

    def majority_accuracy(self) -> Estimate | None:
        classes = (TP, FN), (TN, FP)
        return self.share(*sorted(classes, key=lambda cells: -sum(self.weights[cell] for cell in cells)))

    def balanced_accuracy(self) -> Estimate | None:
        recall = self.share((TP,), (FN,))
        specificity = self.share((TN,), (FP,))
        return recall and specificity and intervals.propagated(lambda a, b: (a + b) / 2, [recall, specificity])

    def fbeta(self, beta: float) -> Estimate | None:
        def formula(cells: list[float]) -> float:
            hits = (1 + beta * beta) * cells[TP]
            return _ratio(hits, hits + beta * beta * cells[FN] + cells[FP])

        return self._estimate(formula) if any(self.weights[FP:]) else None

    def mcc(self) -> Estimate | None:
        def margins(cells: list[float]) -> float:
            tn, fp, fn, tp = cells
            return (tp + fp) * (tn + fn) * (tp + fn) * (tn + fp)

        def formula(cells: list[float]) -> float:
            return _ratio(cells[TP] * cells[TN] - cells[FP] * cells[FN], math.sqrt(margins(cells)))

        return self._estimate(formula) if margins(self.weights) > 0 else None

    def cost(self, costs: tuple[float, float]) -> Estimate | None:
        return self._estimate(lambda cells: costs[0] * cells[FP] + costs[1] * cells[FN]) if any(self.weights) else None


def _ratio(part: float, whole: float) -> float:
    return part / whole if whole > 0 else 0.0
