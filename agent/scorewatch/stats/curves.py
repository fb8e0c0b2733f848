"""How well scores put positives above negatives: ROC-AUC, PR-AUC and their variances, from a histogram."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from scorewatch.columns import Array
from scorewatch.stats import intervals
from scorewatch.stats.intervals import Estimate


def _harmonic(counts: Array) -> Array:
    """1 + 1/2 + ... + 1/count, for any count from 0 up. The series is poor near 0, so it starts four further on."""
    inverse = 1 / (counts + 4)
    series = np.euler_gamma - np.log(inverse) + inverse * (0.5 - inverse * (1 / 12 - inverse * inverse / 120))
    return np.asarray(series - inverse - 1 / (counts + 3) - 1 / (counts + 2) - 1 / (counts + 1))


class Curve:
    """Positive and negative weight in bins, from the highest score down. Both classes must be present.

    `sizes` are each class's sum of squared weights over its sum of weights. `keys` are given where a bin holds
    several distinct scores, whose order is then taken to be random.
    """

    def __init__(
        self, positives: Array, negatives: Array, sizes: tuple[float, float] = (1.0, 1.0), keys: Array | None = None
    ) -> None:
        self.positives = positives
        self.negatives = negatives
        self.sizes = sizes
        self._keys = keys
        self.true_positives = positives.cumsum()
        self.false_positives = negatives.cumsum()
        self.total_positive = float(self.true_positives[-1])
        self.total_negative = float(self.false_positives[-1])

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
        p = self.positives
        n = self.negatives
        all_p = self.total_positive
        all_n = self.total_negative
        above = (self.true_positives - p / 2) / all_p
        below = 1 - (self.false_positives - n / 2) / all_n
        auc = min(float((n * above).sum()) / all_n, 1.0)
        rows_p = all_p / self.sizes[0]
        rows_n = all_n / self.sizes[1]
        variance = float((p * (below - auc) ** 2).sum()) / all_p / max(rows_p - 1, 1)
        variance += float((n * (above - auc) ** 2).sum()) / all_n / max(rows_n - 1, 1)
        fewer, more = sorted((rows_p, rows_n))
        if fewer <= 150:
            spread = auc * (1 - auc) + (fewer - 1) * (auc / (2 - auc) - auc**2)
            variance = max(variance, (spread + (more - 1) * (2 * auc**2 / (1 + auc) - auc**2)) / (fewer * more))
        return intervals.on_logit_scale(auc, variance, fewer)

    @cached_property
    def _cost_of_negative(self) -> Array:
        """How much one more unit of negative weight in each bin takes from the sum of precisions."""
        return np.asarray((self.positives * self.precision / self.flagged)[::-1].cumsum()[::-1])

    @cached_property
    def pr_auc(self) -> Estimate:
        """Step-wise average precision, with the variance of its influence values."""
        p = self.positives
        total = self.total_positive
        lost = self._cost_of_negative
        value = min(self._precision_sum() / total, 1.0)
        gained = (p / self.flagged)[::-1].cumsum()[::-1]
        variance = self.sizes[0] * float((p * (self.precision - value + gained - lost) ** 2).sum())
        variance += self.sizes[1] * float((self.negatives * lost**2).sum())
        estimate = intervals.on_logit_scale(value, variance / total**2, total / self.sizes[0])
        # The few high-scoring negatives may be missing by luck or downsampling, so the lower end allows for one more.
        extra = self.sizes[1]
        below = slice(int(self.true_positives.searchsorted(total / 2)), None)
        drop = float((p[below] * self.precision[below] * extra / (self.flagged[below] + extra)).sum()) / total
        return estimate._replace(lower=(estimate.lower or 0.0) * (1 - drop / value))

    def pr_auc_lift(self) -> Estimate:
        """PR-AUC rises with the prevalence that it is divided by, which takes some of the variance of both away."""
        (positive, negative) = self.sizes
        (value, lower, _, variance) = (part or 0.0 for part in self.pr_auc)
        all_p = self.total_positive
        all_n = self.total_negative
        prevalence = all_p / (all_p + all_n)
        of_odds = positive / all_p + negative / all_n  # the variance of the prevalence's log-odds
        slope = float((self.negatives * self._cost_of_negative).sum()) / all_p / value  # of log PR-AUC in those
        relative = variance / value**2 + of_odds * (1 - prevalence) * (1 - prevalence - 2 * slope)
        lift = value / prevalence
        estimate = intervals.on_log_scale(lift, relative * lift * lift, all_p / positive)
        return estimate._replace(lower=min(estimate.lower or 0.0, lower / prevalence))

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
        tie = rows > 4 * around + 16 * max(self.sizes)
        mixed = ((self.positives > 0) & (rows > 1.001 * np.minimum(self.positives, self.sizes[0])) & ~tie).nonzero()[0]
        unit = np.minimum(self.positives[mixed], self.sizes[0])  # weights are counted in rows of a positive's weight
        p, m, through, hits = (each[mixed] / unit for each in (self.positives, rows, self.flagged, self.true_positives))
        rate = (p - 1) / (m - 1)
        before = np.maximum(through - m, 0.0)
        lead = hits - p + 1 - rate * (before + 1)
        tied[mixed] = unit * p / m * (rate * m + lead * (_harmonic(through) - _harmonic(before)))
        return float(tied.sum())

    def pr_auc_of_sample(self, share: float, usual: Curve) -> Estimate:
        """Where only this share of the positives is known, the others passing for negatives.

        Scaling those up is far too noisy among the highest scores. So each is credited with the precision that the
        `usual` curve has as far down the list. PR-AUC goes with the square of that credit, since a positive that
        drops out takes from the precision of the others too.
        """
        rows = self.total_positive + self.total_negative
        usual = usual.at_prevalence(min(self.total_positive / share / rows, 0.99))
        depths = usual.flagged / usual.flagged[-1]

        def credits(curve: Curve) -> Array:
            """Taken just above each bin, or the usual positives would be credited for themselves."""
            above = (curve.flagged - curve.positives - curve.negatives) / curve.flagged[-1]
            return np.asarray(np.interp(above, depths, usual.precision))

        credit = float(self.positives @ credits(self)) / self.total_positive
        usual_credits = credits(usual)
        usual_credit = float(usual.positives @ usual_credits) / usual.total_positive
        spread = float(usual.positives @ (usual_credits - usual_credit) ** 2) / usual.total_positive
        slope = (credit + usual_credit) / usual_credit
        variance = slope**2 * spread * self.sizes[0] / self.total_positive * (1 - share)
        return Estimate(min(usual.pr_auc.value * (credit / usual_credit) ** 2, 1.0), variance=variance)

    def at_prevalence(self, prevalence: float) -> Curve:
        """The same ordering with negatives reweighted, so that positives are this common."""
        factor = self.total_positive * (1 - prevalence) / (prevalence * self.total_negative)
        return Curve(self.positives, self.negatives * factor, (self.sizes[0], self.sizes[1] * factor))
