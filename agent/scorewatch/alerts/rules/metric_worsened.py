"""A headline metric has fallen, though not in a way that pages."""

from scorewatch.alerts.fall_rule import FallRule
from scorewatch.alerts.rule import Finding, Runbook, Status
from scorewatch.alerts.settled_days import SettledDays
from scorewatch.stats.metric import Metric
from scorewatch.windows.panes import Scope

_AT_ONCE = 5.5  # standard errors from which the lead metric warns before its fall has lasted


class MetricWorsened(FallRule):
    name = "MetricWorsened"
    family = "model"
    runbook = Runbook(
        fires=(
            "A headline metric is materially, surely and lastingly worse. The lead metric also warns where harder "
            "traffic explains its fall, or at once on its worst day so far."
        ),
        margin="the monitor's `material`, 0.1",
        steps=(
            "If a storm, a holiday or other traffic explains it, wait. It pages if it lasts and is the model's.",
            "Otherwise see what the monitor's page says of the cause.",
        ),
    )

    def metrics(self) -> list[Metric]:
        leads = self.history.leads
        directed = [metric for metric in self.config.catalogue.headlines if metric.better in ("higher", "lower")]
        return [*leads, *(metric for metric in directed if metric not in leads)]

    def find(self, scope: Scope, metric: Metric, days: SettledDays, margin: float, z: float) -> Finding:
        finding = super().find(scope, metric, days, margin, z)
        if finding.status == Status.GOOD and metric in self.history.leads:
            steep = self.find_settled(scope, metric, days, 2 * margin, _AT_ONCE, 1)
            return steep if steep.status == Status.BAD and days.is_a_record else finding
        return finding
