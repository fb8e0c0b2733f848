"""How far a model's output has moved, which can be said before labels arrive."""

from __future__ import annotations

from typing import NamedTuple

import msgspec
import numpy as np

from scorewatch.columns import Array
from scorewatch.stats.reading import Reading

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
        values, weights = reading.outputs()
        if not len(values):
            return None
        if reading.outputs_are_classes:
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
        values, weights = reading.outputs()
        if not len(values):
            return None
        usual = np.array(self.shares)
        now = _shares(np.array(self.edges), values, weights)
        used = usual + now > 0
        usual = usual[used]
        now = now[used]
        middle = (usual + now) / 2
        divergence = sum(float((side * np.log2(np.maximum(side, 1e-300) / middle)).sum()) for side in (usual, now)) / 2
        psi = stability_index(usual, now)
        return Drift(psi, max(divergence, 0.0) ** 0.5, len(usual) * (1 / self.rows + 1 / reading.predictions))


def stability_index(usual: Array, now: Array) -> float:
    usual = np.maximum(usual, 1e-4)
    now = np.maximum(now, 1e-4)
    return float(((now - usual) * np.log(now / usual)).sum())


def _shares(edges: Array, values: Array, weights: Array) -> Array:
    shares: Array = np.bincount(edges.searchsorted(values), weights, len(edges) + 1) / weights.sum()
    return shares
