"""A headline metric has fallen, though not in a way that pages."""

from scorewatch.alerts.fall_rule import FallRule
from scorewatch.alerts.rule import Runbook, Status
from scorewatch.alerts.window_rule import Window, status_of
from scorewatch.stats.change import Change
from scorewatch.stats.metric import Metric


class MetricWorsened(FallRule):
    name = "MetricWorsened"
    family = "model"
    runbook = Runbook(
        fires=("A headline metric is materially and surely worse, or the lead metric is on only one of its two tests."),
        margin="the monitor's `material`, 0.1",
        steps=(
            (
                "If precision and recall moved apart, the scores have shifted. See the threshold sweep on the "
                "monitor's page."
            ),
            "If PR-AUC fell with prevalence, the model may be as good as before.",
        ),
    )

    def metrics(self) -> list[Metric]:
        leads = self.history.leads
        directed = [metric for metric in self.config.catalogue.headlines if metric.better in ("higher", "lower")]
        return [*leads, *(metric for metric in directed if metric not in leads)]

    def weigh(self, metric: Metric, window: Window, change: Change, margin: float, z: float) -> tuple[Status, str]:
        status = status_of(change, z)
        if status < Status.BAD and metric in self.history.leads:
            fair = self.config.task.like_for_like(metric, window.reading, self.levels(window), margin)
            if fair and status_of(fair, z) > status:
                return status_of(fair, z), " Allowing for the change in traffic, that is worse."
        return status, ""
