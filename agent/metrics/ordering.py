"""How well scores put positives above negatives: ROC-AUC, PR-AUC and their variances, from a histogram."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from agent.columns import Array
from agent.metrics import intervals
from agent.metrics.intervals import Estimate

_SMALL_HARMONICS = np.concatenate(([0.0], np.cumsum(1 / np.arange(1.0, 32))))


def _harmonic(counts: Array) -> Array:
    large = np.maximum(counts, 1.0)
    inverse = 1 / large
    series = np.log(large) + np.euler_gamma + inverse * (0.5 - inverse * (1 / 12 - inverse * inverse / 120))
    return np.where(counts < 32, _SMALL_HARMONICS[np.minimum(counts, 31).astype(np.intp)], series)


class Curve:
    """Positive and negative weight in bins, from the highest score down. Both classes must be present.

    `sizes` are each class's sum of squared weights over its sum of weights. `keys` are given where a bin holds
    several distinct scores of unweighted rows, whose order is then taken to be random.
    """

    def __init__(
        self, positives: Array, negatives: Array, sizes: tuple[float, float] = (1.0, 1.0), keys: Array | None = None
    ) -> None:
        self.positives, self.negatives, self.sizes, self._keys = positives, negatives, sizes, keys
        self.true_positives, self.false_positives = positives.cumsum(), negatives.cumsum()
        self.total_positive, self.total_negative = float(self.true_positives[-1]), float(self.false_positives[-1])

    @property
    def recall(self) -> Array:
        return np.asarray(self.true_positives / self.total_positive)

    @property
    def false_positive_rate(self) -> Array:
        return np.asarray(self.false_positives / self.total_negative)

    @cached_property
    def flagged(self) -> Array:
        flagged: Array = self.true_positives + self.false_positives
        return flagged

    @cached_property
    def precision(self) -> Array:
        precision: Array = self.true_positives / self.flagged
        return precision

    @cached_property
    def roc_auc(self) -> Estimate:
        """DeLong's variance; with few positives it runs low, so Hanley and McNeil's is a floor."""
        p, n, all_p, all_n = self.positives, self.negatives, self.total_positive, self.total_negative
        above = (self.true_positives - p / 2) / all_p
        below = 1 - (self.false_positives - n / 2) / all_n
        auc = min(float((n * above).sum()) / all_n, 1.0)
        rows_p, rows_n = all_p / self.sizes[0], all_n / self.sizes[1]
        variance = float((p * (below - auc) ** 2).sum()) / all_p / max(rows_p - 1, 1)
        variance += float((n * (above - auc) ** 2).sum()) / all_n / max(rows_n - 1, 1)
        fewer, more = sorted((rows_p, rows_n))
        if fewer <= 150:
            spread = auc * (1 - auc) + (fewer - 1) * (auc / (2 - auc) - auc**2)
            variance = max(variance, (spread + (more - 1) * (2 * auc**2 / (1 + auc) - auc**2)) / (fewer * more))
        return intervals.on_logit_scale(auc, variance, fewer)

    @cached_property
    def pr_auc(self) -> Estimate:
        """Step-wise average precision, with the variance of its influence values."""
        p, total = self.positives, self.total_positive
        value = min(self._precision_sum() / total, 1.0)
        share = p / self.flagged
        gained, lost = share[::-1].cumsum()[::-1], (share * self.precision)[::-1].cumsum()[::-1]
        variance = self.sizes[0] * float((p * (self.precision - value + gained - lost) ** 2).sum())
        variance += self.sizes[1] * float((self.negatives * lost**2).sum())
        return intervals.on_logit_scale(value, variance / total**2, total / self.sizes[0])

    def _precision_sum(self) -> float:
        tied = self.positives * self.precision
        if self._keys is None:
            return float(tied.sum())
        rows = self.positives + self.negatives
        adjacent = self._keys[:-1] - self._keys[1:] == 1
        around = np.zeros(len(rows))
        around[1:] += rows[:-1] * adjacent
        around[:-1] += rows[1:] * adjacent
        # A bin far fuller than its neighbours holds one repeated score, and is a true tie.
        mixed = ((self.positives > 0) & (rows > 1) & (rows <= 4 * around + 16)).nonzero()[0]
        p, m, through = self.positives[mixed], rows[mixed], self.flagged[mixed]
        rate, before = (p - 1) / (m - 1), through - m
        lead = self.true_positives[mixed] - p + 1 - rate * (before + 1)
        tied[mixed] = p / m * (rate * m + lead * (_harmonic(through) - _harmonic(before)))
        return float(tied.sum())

    def at_prevalence(self, prevalence: float) -> Curve:
        """The same ordering with negatives reweighted, so that positives are this common."""
        factor = self.total_positive * (1 - prevalence) / (prevalence * self.total_negative)
        return Curve(self.positives, self.negatives * factor, (self.sizes[0], self.sizes[1] * factor))

    def best_recall(self, allowed: Array) -> Estimate:
        """The highest recall among the allowed thresholds. The interval takes that threshold as given."""
        return intervals.wilson(float(self.recall[allowed].max(initial=0.0)), self.total_positive / self.sizes[0])

    def precision_at(self, index: int) -> Estimate | None:
        hits, misses = float(self.true_positives[index]), float(self.false_positives[index])
        return intervals.proportion(hits, misses, hits * self.sizes[0], misses * self.sizes[1])
