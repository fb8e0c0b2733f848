"""Rules that compare a model with one that knows nothing."""

import math

from scorewatch.alerts.rule import GOOD, UNKNOWN, Finding, Status
from scorewatch.alerts.window_rule import Window, WindowRule
from scorewatch.config.values import Severity
from scorewatch.formatting import number, with_interval
from scorewatch.stats.metric import Metric
from scorewatch.stats.reading import Reading
from scorewatch.time import duration_text


class ChanceRule(WindowRule):
    """Needs no reference, so it stands guard from the first settled pane. It takes the first metric that is defined."""

    severity: Severity = "critical"
    default_margin = 0.0
    family = "model"
    onset = "sudden"

    def metrics(self) -> list[Metric]:
        raise NotImplementedError

    def shortfall(self, short: float, error: float, reading: Reading) -> tuple[float, float]:
        """How far below chance a value is, and its standard error, on the scale on which it is tested."""
        return short, error

    def judge_window(self, window: Window) -> Finding:
        reading = window.reading
        if reading.evidence < reading.enough:
            return UNKNOWN
        for metric in self.metrics():
            estimate = metric.of(reading)
            if estimate is None or estimate.variance is None:
                continue
            chance = metric.chance or 0.0
            if estimate.value >= chance:
                return GOOD
            short, error = self.shortfall(chance - estimate.value, math.sqrt(estimate.variance), reading)
            bad = short > self.margin and short > self.sure_from(window) * error
            value = f"{metric.title} is {with_interval(estimate)} over {duration_text(window.length)}"
            text = f"{value}: below the {number(chance)} of a model that knows nothing."
            return Finding(Status.BAD if bad else Status.DOUBTFUL, text, metric.key, window.period)
        return UNKNOWN
