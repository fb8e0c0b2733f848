"""Positives have become rarer or commoner."""

from scorewatch.alerts.fall_rule import FallRule
from scorewatch.alerts.rule import Runbook
from scorewatch.config.monitor import MonitorConfig
from scorewatch.stats.metric import Metric


class PrevalenceShifted(FallRule):
    name = "PrevalenceShifted"
    default_margin = 0.25
    family = "model"
    runbook = Runbook(
        fires="The share of positives is surely higher or lower than in the reference.",
        margin="0.25, the relative change",
        steps=(
            "With a default label, a fall can mean that outcomes are being lost. Check the label feed first.",
            "Otherwise the world has changed. Expect precision and calibration to move with it.",
        ),
    )

    @classmethod
    def applies(cls, config: MonitorConfig) -> bool:
        return "prevalence" in config.catalogue.metrics

    def metrics(self) -> list[Metric]:
        return self.config.catalogue.named("prevalence")
