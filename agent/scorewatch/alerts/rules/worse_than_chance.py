"""A classifier does worse than guessing."""

from scorewatch.alerts.chance_rule import ChanceRule
from scorewatch.alerts.rule import Runbook
from scorewatch.config.monitor import MonitorConfig
from scorewatch.stats.metric import Metric


class WorseThanChance(ChanceRule):
    name = "WorseThanChance"
    runbook = Runbook(
        fires=(
            "ROC-AUC is surely below 0.5; for a multiclass model or one without scores, MCC below 0. Needs no "
            "reference."
        ),
        margin="0, how far below chance",
        steps=(
            ("Check whether the positive class, or the order of classes, was swapped in the model or in the labels."),
            "Check that ids join the right outcome, with `scorewatch check --sample`.",
        ),
    )

    @classmethod
    def applies(cls, config: MonitorConfig) -> bool:
        return bool(config.task.chance_metrics)

    def metrics(self) -> list[Metric]:
        return self.config.catalogue.named(*self.config.task.chance_metrics)
