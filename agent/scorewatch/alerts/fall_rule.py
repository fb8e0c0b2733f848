"""Rules that compare metrics with the reference."""

from scorewatch.alerts.rule import UNKNOWN, Finding, Findings, Status
from scorewatch.alerts.window_rule import Window, WindowRule, status_of
from scorewatch.formatting import number, with_interval
from scorewatch.stats.change import Change, Levels, change_of
from scorewatch.stats.metric import Metric
from scorewatch.time import NEVER, duration_text
from scorewatch.windows.history import Period
from scorewatch.windows.panes import WHOLE, Scope

# In standard errors. It is high because these comparisons are made at every step of a long incident.
CLEARLY = 4.5


class FallRule(WindowRule):
    """Bad when any of its metrics is materially and surely worse than the reference."""

    def metrics(self) -> list[Metric]:
        raise NotImplementedError

    def scopes(self, period: Period, segments: bool) -> list[Scope]:
        return [] if segments else [WHOLE]

    def margin_while_learning(self, metric: Metric) -> float | None:
        """None where the rule waits for the reference."""
        return None

    def weigh(self, metric: Metric, window: Window, change: Change, margin: float, z: float) -> tuple[Status, str]:
        """What a change amounts to, with anything to add to the alert's text."""
        return status_of(change, z), ""

    def judge_window(self, window: Window) -> Finding:
        metrics = self.metrics()
        if self.scene.reference is None or not metrics:
            return UNKNOWN
        z = self.sure_from(window, len(metrics))
        findings = [self._judge_metric(metric, window, z) for metric in metrics]
        worst = max(findings, key=lambda finding: finding.status)
        texts = [finding.text for finding in findings if finding.status == worst.status and finding.text]
        return worst._replace(text=" ".join(texts))

    def levels(self, window: Window) -> Levels:
        return self.scene.reference.of(window.scope) if self.scene.reference else {}

    def _judge_metric(self, metric: Metric, window: Window, z: float) -> Finding:
        levels = self.levels(window)
        if metric.key not in levels:
            return UNKNOWN
        margin = self.margin if levels[metric.key].established else self.margin_while_learning(metric)
        if margin is None or (change := change_of(metric, window.reading, levels, margin)) is None:
            return UNKNOWN
        status, note = self.weigh(metric, window, change, margin, z)
        text = ""
        if status > Status.GOOD:
            value = f"{metric.title} is {with_interval(change.estimate)} over {duration_text(window.length)}"
            text = f"{value}, against a reference of {number(change.reference)}.{note}"
        return Finding(status, text, metric.key, window.period, change)

    def judge(self, clock: int) -> Findings | None:
        findings = super().judge(clock)
        for scope in self.scene.firing_scopes(self.name) if findings and len(self.metrics()) == 1 else ():
            since = self._recovered(scope)
            if since > self.scene.fresh_from.get((self.family or self.name, scope), NEVER):
                self.scene.fresh_from[self.family or self.name, scope] = since
                self.start_over()
                return self.judge(clock)
        return findings

    def _recovered(self, scope: Scope) -> int:
        """The start of a recent window that is healthy and clearly better than a longer one that still looks bad."""
        found = [each[scope] for _, each in sorted(self.by_window.items()) if scope in each]
        for index, recent in enumerate(found):
            if recent.status > Status.GOOD:
                break
            if recent.change and recent.period and recent.change.shift < recent.change.material:
                for longer in found[index + 1 :]:
                    gain = longer.change.shift - recent.change.shift if longer.change else 0.0
                    if longer.status > Status.GOOD and gain > CLEARLY * recent.change.error:
                        return recent.period.start
        return NEVER
