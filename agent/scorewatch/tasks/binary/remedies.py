"""What a new threshold or a calibration map would gain, fitted on some days and measured on the others."""

import math
from typing import Any, NamedTuple

import numpy as np

from scorewatch.columns import Array
from scorewatch.review.evidence import Evidence
from scorewatch.stats.calibration import isotonic
from scorewatch.tasks.binary.reading import BinaryReading, sigmoid, to_probabilities
from scorewatch.tasks.binary.settings import BinarySettings

_ISOTONIC_POSITIVES = 1000  # on fewer, Platt's two numbers carry over to other days better
_FLOOR = 1e-7


class Sweep(NamedTuple):
    """The counts at every threshold, from the highest down."""

    thresholds: Array
    hits: Array
    false_alarms: Array
    misses: Array
    total: float

    @staticmethod
    def of(reading: BinaryReading) -> "Sweep":
        scores, positives, negatives = (column[::-1] for column in reading.histogram)
        hits = positives.cumsum()
        return Sweep(scores, hits, negatives.cumsum(), hits[-1] - hits, float(hits[-1] + negatives.sum()))

    def fbeta(self, beta: float) -> Array:
        weighted = (1 + beta**2) * self.hits
        fbeta: Array = weighted / (weighted + beta**2 * self.misses + self.false_alarms)
        return fbeta

    def cost(self, costs: tuple[float, float]) -> Array:
        cost: Array = (costs[0] * self.false_alarms + costs[1] * self.misses) / self.total
        return cost

    def goal(self, settings: BinarySettings) -> Array:
        """What a threshold is chosen for, higher being better: cost where that is known, else F1."""
        return -self.cost(settings.error_costs) if settings.error_costs else self.fbeta(1.0)

    def at(self, threshold: float) -> int:
        return max(int(np.count_nonzero(self.thresholds >= threshold)) - 1, 0)


class BetterThreshold(NamedTuple):
    threshold: float
    goal: str
    now: float
    then: float
    gain: float  # as a share of the present value
    z: float


def _usable_halves(evidence: Evidence) -> list[tuple[BinaryReading, BinaryReading]]:
    halves = [
        half for half in evidence.halves if isinstance(half, BinaryReading) and half.curve and half.evidence >= 15
    ]
    return [(halves[0], halves[1]), (halves[1], halves[0])] if len(halves) == 2 else []


def better_threshold(evidence: Evidence) -> BetterThreshold | None:
    settings = evidence.catalogue.settings
    now = evidence.now
    metric = evidence.catalogue["cost" if settings.error_costs else "f1"]
    present = metric.of(now)
    reached = []
    for fit, test in _usable_halves(evidence):
        fitted = Sweep.of(fit)
        tested = Sweep.of(test)
        reached.append(float(tested.goal(settings)[tested.at(fitted.thresholds[fitted.goal(settings).argmax()])]))
    if not reached or present is None or not isinstance(now, BinaryReading):
        return None
    whole = Sweep.of(now)
    then = abs(sum(reached)) / 2
    gain = (present.value - then) if settings.error_costs else (then - present.value)
    best = float(whole.thresholds[whole.goal(settings).argmax()])
    error = math.sqrt(present.variance or 0.0)
    return BetterThreshold(
        best, metric.title, present.value, then, gain / max(present.value, 1e-9), gain / max(error, 1e-12)
    )


def _log_odds(settings: BinarySettings, scores: Array) -> Array:
    if settings.score_scale != "probability":
        return scores
    clipped = scores.clip(1e-12, 1 - 1e-12)
    return np.asarray(np.log(clipped) - np.log1p(-clipped))


def _fit(reading: BinaryReading) -> dict[str, Any]:
    scores, positives, negatives = reading.histogram
    if reading.evidence >= _ISOTONIC_POSITIVES:
        points = isotonic(scores, positives, negatives)
        return {
            "method": "isotonic",
            "apply": "interpolate between the points",
            "scores": points[0],
            "probabilities": points[1],
        }
    x = _log_odds(reading.settings, scores)
    weight = positives + negatives
    centre = float(np.average(x, weights=weight))
    scale = math.sqrt(np.average((x - centre) ** 2, weights=weight)) or 1.0
    design = np.column_stack(((x - centre) / scale, np.ones(len(x))))
    line = np.array([0.0, math.log(positives.sum() / negatives.sum())])
    for _ in range(100):  # Newton's method, in steps short enough not to overshoot
        p = sigmoid(design @ line)
        curvature = design.T @ (design * (weight * p * (1 - p))[:, None]) + 1e-6 * np.eye(2)
        step = np.linalg.solve(curvature, design.T @ (positives - weight * p))
        line += step / max(1.0, 2 * float(np.abs(step).max()))
        if np.abs(step).max() < 1e-8:
            break
    argument = "logit(score)" if reading.settings.score_scale == "probability" else "score"
    slope = float(line[0] / scale)
    intercept = float(line[1] - line[0] * centre / scale)
    return {
        "method": "platt",
        "apply": f"sigmoid(slope * {argument} + intercept)",
        "slope": slope,
        "intercept": intercept,
    }


def _apply(settings: BinarySettings, fitted: dict[str, Any], scores: Array) -> Array:
    if fitted["method"] == "isotonic":
        return np.asarray(np.interp(scores, fitted["scores"], fitted["probabilities"]))
    return sigmoid(fitted["slope"] * _log_odds(settings, scores) + fitted["intercept"])


def calibration_map(evidence: Evidence) -> dict[str, Any] | None:
    """Fitted on the whole period, with the log loss before and after such a map on days it was not fitted to."""
    settings = evidence.catalogue.settings
    losses = np.zeros(2)
    total = 0.0
    for fit, test in _usable_halves(evidence):
        scores, positives, negatives = test.histogram
        total += float(positives.sum() + negatives.sum())
        for index, p in enumerate((to_probabilities(settings, scores), _apply(settings, _fit(fit), scores))):
            p = p.clip(_FLOOR, 1 - _FLOOR)
            losses[index] -= float((positives * np.log(p) + negatives * np.log1p(-p)).sum())
    if not total or not isinstance(evidence.now, BinaryReading):
        return None
    before = {} if settings.score_scale == "raw" else {"log_loss_before": float(losses[0]) / total}
    return _fit(evidence.now) | before | {"log_loss_after": float(losses[1]) / total}
