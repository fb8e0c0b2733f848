"""Fewer predictions get an outcome."""

from scorewatch.alerts.fall_rule import FallRule
from scorewatch.alerts.rule import Runbook
from scorewatch.config.monitor import MonitorConfig
from scorewatch.stats.metric import Metric
from scorewatch.windows.history import Trust


class LabelCoverageFell(FallRule):
    name = "LabelCoverageFell"
    default_margin = 0.2
    trust = Trust.KEPT
    runbook = Runbook(
        fires="The share of settled predictions with an outcome has surely fallen. Not used with a default label.",
        margin="0.2, the relative fall",
        steps=(
            "Check whether one source of labels has stopped. Metrics on the rest may be biased.",
            "If labels have only become slower, set `settle`.",
        ),
    )

    @classmethod
    def applies(cls, config: MonitorConfig) -> bool:
        return config.default_label is None

    def metrics(self) -> list[Metric]:
        return self.config.catalogue.named("label_coverage")

    def margin_while_learning(self, metric: Metric) -> float:
        return self.margin
