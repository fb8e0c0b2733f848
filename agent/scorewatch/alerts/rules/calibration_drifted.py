"""Scores no longer mean what they did."""

from scorewatch.alerts.fall_rule import FallRule
from scorewatch.alerts.rule import Runbook
from scorewatch.config.monitor import MonitorConfig
from scorewatch.stats.metric import Metric


class CalibrationDrifted(FallRule):
    name = "CalibrationDrifted"
    family = "model"
    runbook = Runbook(
        fires=(
            "The ratio of predicted to observed positives, or the calibration error, is materially and surely worse."
        ),
        margin="the monitor's `material`, 0.1",
        steps=(
            "If anything uses the scores as probabilities, apply the calibration map from the monitor's page.",
            "Check whether prevalence or the sampling of training data changed.",
        ),
    )

    @classmethod
    def applies(cls, config: MonitorConfig) -> bool:
        return any(metric.key not in config.lead for metric in config.catalogue.named(*config.task.calibration_metrics))

    def metrics(self) -> list[Metric]:
        metrics = self.config.catalogue.named(*self.config.task.calibration_metrics)
        return [metric for metric in metrics if metric not in self.history.leads]
