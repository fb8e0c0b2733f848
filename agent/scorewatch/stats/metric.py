"""One entry of the catalogue."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

from scorewatch.stats.intervals import Estimate
from scorewatch.stats.reading import Reading
from scorewatch.stats.sums import MissingSum

# "centred" is best at the metric's `centre`; "neither" is a fact about the traffic, not a measure of quality.
Better = Literal["higher", "lower", "centred", "neither"]
_FEW_ROWS = 30
SHARE = (0.0, 1.0)
POSITIVE = (0.0, math.inf)
SIGNED = (-1.0, 1.0)
UP_TO_ONE = (-math.inf, 1.0)
ANY = (-math.inf, math.inf)


@dataclass(frozen=True)
class Metric:
    """What a metric is called, what it means and how it is worked out. Its direction is data, not code."""

    name: str
    title: str
    better: Better
    range: tuple[float, float]
    meaning: str
    formula: Callable[..., Estimate | None]  # of a reading, and of the `parameter` where the metric has one
    baseline: str = ""
    misleads: str = ""
    trivial: Callable[[Any], float | None] | None = None  # what a model that knows nothing scores on these rows
    has_interval: bool = True
    chance: float | None = None  # a fixed value that means no skill
    centre: float = 0.0
    needs: Callable[[Any], bool] = lambda settings: True
    per: Literal["", "k", "threshold"] = ""
    parameter: float | None = None
    needs_labels: bool = True
    survives_blocking: bool = False  # whether it is still known where the flagged rows get no label

    @property
    def can_be_projected(self) -> bool:
        return self.needs_labels and self.has_interval and self.name != "label_coverage"

    def at(self, parameter: float) -> Metric:
        return replace(self, parameter=parameter, title=f"{self.title}@{parameter:.15g}")

    @property
    def key(self) -> str:
        """The name in JSON and in rules. The gauge has `name`, with the parameter as a label."""
        if self.parameter is None:
            return self.name
        return f"{self.name.removesuffix('_at_k')}_at_{self.parameter:.15g}"

    @property
    def labels(self) -> dict[str, str]:
        return {} if self.parameter is None else {self.per: f"{self.parameter:.15g}"}

    def of(self, reading: Reading) -> Estimate | None:
        key = self.key
        if key not in reading.estimates:
            try:
                if self.needs_labels and not self.survives_blocking and reading.hidden:
                    return None
                estimate = self.formula(reading, self.parameter) if self.per else self.formula(reading)
            except MissingSum:
                estimate = None
            estimate = estimate and self._within_range(estimate)
            if estimate and estimate.lower == estimate.upper and reading.predictions < _FEW_ROWS:
                estimate = estimate._replace(lower=None, upper=None)  # a few rows that agree are no certainty
            reading.estimates[key] = estimate
        return reading.estimates[key]

    def without_skill(self, reading: Reading) -> float | None:
        """What a model that knows nothing scores on these rows, where that is known."""
        try:
            return self.trivial(reading) if self.trivial else self.chance
        except MissingSum:
            return None

    def _within_range(self, estimate: Estimate) -> Estimate | None:
        """Rounding can put a value a hair outside what is possible, and an interval can reach well outside."""
        if not math.isfinite(estimate.value):
            return None
        (low, high) = self.range
        (value, lower, upper, variance) = estimate
        value = min(max(value, low), high)
        if lower is None or upper is None or not math.isfinite(upper - lower + (variance or 0.0)):
            return Estimate(value)
        return Estimate(value, min(max(lower, low), value), max(min(upper, high), value), variance)
