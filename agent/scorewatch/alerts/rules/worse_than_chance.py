"""A classifier does worse than guessing."""

from scorewatch.alerts.chance_rule import ChanceRule
from scorewatch.alerts.rule import Findings, Runbook
from scorewatch.config.monitor import MonitorConfig
from scorewatch.stats.change import Change, change_of
from scorewatch.stats.metric import Metric
from scorewatch.stats.reading import Reading
from scorewatch.time import DAY, NEVER
from scorewatch.windows.history import Period
from scorewatch.windows.panes import WHOLE


class WorseThanChance(ChanceRule):
    name = "WorseThanChance"
    growth = 2.0
    reads_young_days = True
    runbook = Runbook(
        fires=(
            "ROC-AUC is surely below 0.5; for a multiclass model or one without scores, MCC below 0. That is over a "
            "day far outside the model's usual swings, over `persistence`, or from the start."
        ),
        margin="0, how far below chance",
        steps=(
            ("Check whether the positive class, or the order of classes, was swapped in the model or in the labels."),
            "Check that ids join the right outcome, with `scorewatch check -c {config} --monitor {monitor} --sample`.",
        ),
    )

    @classmethod
    def applies(cls, config: MonitorConfig) -> bool:
        return bool(config.task.chance_metrics)

    def metrics(self) -> list[Metric]:
        return self.config.catalogue.named(*self.config.task.chance_metrics)

    def growth_of(self, metric: Metric, reading: Reading, factor: float) -> Change | None:
        """Below chance a classifier has lost all its skill, so only how sure that is remains to be asked."""
        change = change_of(metric, reading, self.scene.levels(), 0.5)
        if change and factor > 2 * self.growth:
            return change._replace(error=2 * change.error)
        return change

    def judge(self, clock: int) -> Findings:
        """Until a day has settled, the labels that are in must do. Which come first does not bias these metrics."""
        scene = self.scene
        if clock > self.history.state.first + DAY or not scene.young.matters or scene.as_of == NEVER:
            return super().judge(clock)
        period = Period(scene.as_of - 14 * DAY, scene.as_of)
        reading = scene.young.window(WHOLE, period, scene.as_of).as_it_is
        return {WHOLE: self.below_chance(reading, period, 6.0)}
