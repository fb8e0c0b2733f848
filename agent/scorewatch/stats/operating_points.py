"""Operating points: one rate at the threshold where another meets its target.

The threshold is found on the same rows, and is often the larger doubt. Each interval therefore joins that of the rate
at the threshold found with the range of the rate over all thresholds that chance could have made meet the target.
"""

import math

import numpy as np

from scorewatch.columns import Array
from scorewatch.stats import intervals
from scorewatch.stats.confusion import FP, TP, Confusion
from scorewatch.stats.curves import Curve
from scorewatch.stats.intervals import Estimate, Z

_ROUNDING = 1e-12


def _best_recall(curve: Curve, surplus: Array, doubt: Array | float, precision: float = 1.0) -> Estimate:
    """Among thresholds that beat their target by a `surplus` of 0 or more."""
    recall = curve.recall
    low, value, high = (float(recall[surplus >= need - _ROUNDING].max(initial=0.0)) for need in (doubt, 0.0, -doubt))
    estimate = intervals.wilson(value, curve.total_positive / curve.sizes[0])
    return intervals.widened(estimate, low, high, _correlation(precision, value))


def _correlation(precision: float, recall: float) -> float:
    """Of the two at one threshold, since they count the same true positives."""
    return math.sqrt(max((1 - precision) * (1 - recall), 0.0))


def _precision(curve: Curve, index: int) -> Estimate:
    hits = float(curve.true_positives[index])
    alarms = float(curve.false_positives[index])
    weights = [curve.total_negative - alarms, alarms, curve.total_positive - hits, hits]
    squares = [weight * curve.sizes[cell <= FP] for cell, weight in enumerate(weights)]
    estimate = Confusion(weights, squares).share((TP,), (FP,))
    assert estimate is not None  # every bin holds a row
    return estimate


def recall_at_precision(curve: Curve, target: float) -> Estimate:
    row_weight = curve.sizes[0] * (1 - target) + curve.sizes[1] * target
    doubt = Z * np.sqrt(target * (1 - target) * row_weight / curve.flagged)
    return _best_recall(curve, curve.precision - target, doubt, target)


def recall_at_false_positive_rate(curve: Curve, target: float) -> Estimate:
    doubt = Z * math.sqrt(target * (1 - target) * curve.sizes[1] / curve.total_negative)
    return _best_recall(curve, target - curve.false_positive_rate, doubt)


def precision_at_recall(curve: Curve, target: float) -> Estimate:
    doubt = Z * math.sqrt(target * (1 - target) * curve.sizes[0] / curve.total_positive)
    low, best, high = (
        int(np.argmax(curve.precision * (curve.recall >= min(need, 1.0) - _ROUNDING)))
        for need in (target + doubt, target, target - doubt)
    )
    estimate = _precision(curve, best)
    ends = float(curve.precision[low]), float(curve.precision[high])
    return intervals.widened(estimate, *ends, _correlation(estimate.value, target))


def precision_at_top(curve: Curve, weight: float) -> Estimate:
    """Among the highest scores that together weigh this much. Tied scores stay together."""

    def index(reached: float) -> int:
        return min(int(curve.flagged.searchsorted(reached - 1e-9)), len(curve.flagged) - 1)

    estimate = _precision(curve, index(weight))
    doubt = Z * math.sqrt(weight * (curve.sizes[0] * estimate.value + curve.sizes[1] * (1 - estimate.value)))
    ends = sorted(float(curve.precision[index(weight + step)]) for step in (doubt, -doubt))
    return intervals.widened(estimate, *ends)
