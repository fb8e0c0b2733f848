"""What can be said before labels arrive: how the output has moved, and what quality that implies."""

from __future__ import annotations

from typing import NamedTuple

import msgspec
import numpy as np

from scorewatch.columns import Array
from scorewatch.stats.curves import Curve
from scorewatch.stats.reading import Reading
from scorewatch.tasks.binary.reading import Binary

_BANDS = 10


class Drift(NamedTuple):
    psi: float
    jensen_shannon: float
    noise: float  # the PSI that chance alone gives on this few rows


class OutputProfile(msgspec.Struct, frozen=True):
    """The usual shares of a model's output in bands: deciles, or its commonest classes."""

    edges: list[float]
    shares: list[float]
    rows: int

    @staticmethod
    def of(reading: Reading) -> OutputProfile | None:
        values, weights = _outputs(reading)
        if not len(values):
            return None
        if reading.settings.task == "multiclass":
            common = values[np.argsort(-weights, kind="stable")[: 2 * _BANDS]]
            edges = np.unique(np.concatenate((common - 0.5, common + 0.5)))
        else:
            through = weights.cumsum()
            after = np.unique(through.searchsorted(through[-1] * np.arange(1, _BANDS) / _BANDS))
            after = np.unique(np.concatenate((after, after[weights[after] > through[-1] / _BANDS] - 1)))
            padded = np.concatenate(([values[0] - 1e-9 * (1 + abs(values[0]))], values, [values[-1]]))
            edges = (padded[after + 1] + padded[after + 2]) / 2
        return OutputProfile(edges.tolist(), _shares(edges, values, weights).tolist(), reading.predictions)

    def drift(self, reading: Reading) -> Drift | None:
        values, weights = _outputs(reading)
        if not len(values):
            return None
        usual = np.array(self.shares)
        now = _shares(np.array(self.edges), values, weights)
        used = usual + now > 0
        usual = usual[used]
        now = now[used]
        middle = (usual + now) / 2
        divergence = sum(float((side * np.log2(np.maximum(side, 1e-300) / middle)).sum()) for side in (usual, now)) / 2
        usual = np.maximum(usual, 1e-4)
        now = np.maximum(now, 1e-4)
        psi = float(((now - usual) * np.log(now / usual)).sum())
        return Drift(psi, max(divergence, 0.0) ** 0.5, len(usual) * (1 / self.rows + 1 / reading.predictions))


def _outputs(reading: Reading) -> tuple[Array, Array]:
    values, weights = reading.outputs()
    if isinstance(reading, Binary) and not len(values) and reading.predictions:
        return np.array([0.0, 1.0]), reading.sums.dense("served flags", 2)
    return values, weights


def _shares(edges: Array, values: Array, weights: Array) -> Array:
    shares: Array = np.bincount(edges.searchsorted(values), weights, len(edges) + 1) / weights.sum()
    return shares


def estimated(reading: Binary, calibration: tuple[list[float], list[float]]) -> dict[str, float]:
    """The metrics these scores would earn if each still meant what it did in the reference."""
    scores, weights = (column[::-1] for column in reading.outputs())
    positives = weights * np.interp(scores, *calibration)
    if not positives.any() or not (weights - positives).any():
        return {}
    curve = Curve(positives, weights - positives)
    flagged = scores >= reading.settings.thresholds[0]
    values = {
        "pr_auc": curve.pr_auc.value,
        "roc_auc": curve.roc_auc.value,
        "prevalence": curve.total_positive / float(weights.sum()),
        "recall": float(positives[flagged].sum()) / curve.total_positive,
    }
    if flagged.any():
        values["precision"] = float(positives[flagged].sum() / weights[flagged].sum())
    return values
