"""The window's own mean would do better than the model."""

import math

from scorewatch.alerts.chance_rule import ChanceRule
from scorewatch.alerts.rule import Runbook
from scorewatch.config.monitor import MonitorConfig
from scorewatch.stats.change import Change, compare
from scorewatch.stats.metric import Metric
from scorewatch.stats.reading import Reading
from scorewatch.time import DAY


class R2BelowZero(ChanceRule):
    name = "R2BelowZero"
    growth = 4.0
    runbook = Runbook(
        fires=(
            "R² is surely below 0, so the period's own mean would do better than the model: over a day in which the "
            "errors are four times their usual size, over `persistence` with errors doubled, over four weeks, or "
            "from the start."
        ),
        margin="0, how far below, as log(1 − R²)",
        steps=(
            "Look for a broken pipeline: another unit, a shifted column, a stale feature.",
            "Look at the segments for a population that the model was not trained on.",
            "If it began with a version, roll that back.",
        ),
    )

    @classmethod
    def applies(cls, config: MonitorConfig) -> bool:
        return "r2" in config.catalogue.metrics

    def metrics(self) -> list[Metric]:
        return self.config.catalogue.named("r2")

    def growth_of(self, metric: Metric, reading: Reading, factor: float) -> Change | None:
        mae = self.config.catalogue["mae"]
        return compare(mae, mae.of(reading), reading.evidence, reading.span / DAY, self.scene.levels(), factor - 1)

    def is_hopeless(self, reading: Reading) -> bool:
        """Predicting 0 would do about as well."""
        wape = self.config.catalogue["wape"].of(reading)
        return wape is not None and wape.value > 0.9

    def shortfall(self, short: float, error: float, reading: Reading) -> tuple[float, float]:
        """On the scale of log(1 - R²), with at least the noise of normal errors."""
        return math.log1p(short), max(error / (1 + short), math.sqrt(2 / reading.evidence))
