"""The lead metric has really fallen."""

from statistics import median

from scorewatch.alerts.fall_rule import CLEARLY, FallRule
from scorewatch.alerts.rule import UNKNOWN, Findings, Runbook, Status
from scorewatch.alerts.window_rule import Window, WindowRule, status_of
from scorewatch.stats.change import Change
from scorewatch.stats.metric import Metric
from scorewatch.windows.history import Period
from scorewatch.windows.panes import WHOLE, Scope

# A few days say little of what is normal, so margins are this much wider while a reference is learned.
_LEARNING_MARGIN = 2.0
_LEARNING_LOSS_MARGIN = 5.0


class QualityFell(FallRule):
    name = "QualityFell"
    severity = "critical"
    family = "model"
    runbook = Runbook(
        fires=(
            "The lead metric is worse than the reference, both materially and surely, for the whole model, one "
            "version or one segment value. PR-AUC must also have fallen at the reference's prevalence, and MAE "
            "must be joined by WAPE."
        ),
        margin="the monitor's `material`, 0.1; twice that while the reference is learned, and five times for a loss",
        steps=(
            "If the onset is sudden and matches a version change, roll back. The alert then ends by itself.",
            "If one segment carries it, check that segment's inputs and labels.",
            "If the onset is gradual, it can wait for the morning. Run `scorewatch report` and plan a retrain.",
            "If the new level is acceptable, make it the reference with `scorewatch reference set`.",
        ),
    )

    def metrics(self) -> list[Metric]:
        return self.history.leads

    def scopes(self, period: Period, segments: bool) -> list[Scope]:
        return self.history.panes.segments(*period) if segments else WindowRule.scopes(self, period, segments)

    def margin_while_learning(self, metric: Metric) -> float:
        return self.margin * (_LEARNING_LOSS_MARGIN if metric.better == "lower" else _LEARNING_MARGIN)

    def weigh(self, metric: Metric, window: Window, change: Change, margin: float, z: float) -> tuple[Status, str]:
        status = status_of(change, z)
        if status == Status.GOOD:
            return status, ""
        fair = self.config.task.like_for_like(metric, window.reading, self.levels(window), margin)
        if fair:  # the fairer test decides, and the plain one need only agree: two full tests would only lose time
            status = min(Status.BAD if change.beyond(z - 1, 0.75) else status, status_of(fair, z))
        return status, ""

    def judge_scopes(self, length: int, segments: bool, period: Period) -> Findings:
        """A segment that has only fallen along with the others is part of a model-wide fall, and starts nothing."""
        findings = super().judge_scopes(length, segments, period)
        whole = self.by_window.get((length, False), {}).get(WHOLE, UNKNOWN)
        for scope, finding in findings.items():
            if segments and finding.status == Status.BAD and finding.change:
                others = [
                    f.change.shift
                    for s, f in findings.items()
                    if f.change and s != scope and s.segment == scope.segment
                ]
                excess = finding.change.shift - median(others or [whole.change.shift if whole.change else 0.0])
                if excess < max(CLEARLY * finding.change.error, finding.change.material):
                    findings[scope] = finding._replace(status=Status.DOUBTFUL)
        return findings
