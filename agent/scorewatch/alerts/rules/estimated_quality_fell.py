"""The quality that the model's outputs imply has fallen. This needs no labels."""

import msgspec

from scorewatch.alerts.rule import UNKNOWN, Finding, Findings, Rule, Runbook, Status
from scorewatch.config.monitor import MonitorConfig
from scorewatch.formatting import mid_sentence, number
from scorewatch.stats.change import compare
from scorewatch.stats.intervals import Estimate
from scorewatch.time import DAY
from scorewatch.windows.history import Period, Trust
from scorewatch.windows.panes import WHOLE


class EstimatedQualityFell(Rule):
    name = "EstimatedQualityFell"
    subject = "output"
    pace = "provisional"
    family = "model"
    runbook = Runbook(
        fires=(
            "PR-AUC, accuracy or MAE, as estimated from the last week's outputs alone, is worse than the same estimate "
            "for the reference. It sees a change in who is scored, not in what the outputs mean."
        ),
        margin="the monitor's `material`, 0.1",
        steps=("Treat it as early notice, and watch the metric itself as labels arrive.",),
    )

    @classmethod
    def applies(cls, config: MonitorConfig) -> bool:
        return bool(config.task.estimated_metrics)

    def judge(self, clock: int) -> Findings | None:
        if clock % (DAY if self.scene.young.matters else 7 * DAY):  # with quick labels, those soon tell
            return None
        length = min(7 * DAY, max(self.config.all_windows[-1], DAY))
        return {WHOLE: self._judge_period(Period(clock - length, clock))}

    def _judge_period(self, period: Period) -> Finding:
        reference = self.scene.reference
        metric = self.config.catalogue[self.config.task.estimated_metrics[0]]
        if not (reference and reference.calibration and metric.key in reference.estimated):
            return UNKNOWN
        reading = self.scene.read(WHOLE, period, Trust.ANY)
        values = reading.estimated(reference.calibration)
        evidence = round(values.get("prevalence", 1.0) * reading.predictions)
        if metric.key not in values or metric.key not in reference.levels or evidence < reading.enough:
            return UNKNOWN
        level = msgspec.structs.replace(reference.levels[metric.key], value=reference.estimated[metric.key])
        days = reading.span / DAY
        change = compare(metric, Estimate(values[metric.key]), evidence, days, {metric.key: level}, self.margin)
        assert change
        text = (
            f"Judging by the outputs alone, {mid_sentence(metric.title)} is estimated at "
            f"{number(values[metric.key])}, against "
            f"{number(change.reference)} for the reference. This is an estimate; no labels confirm it yet."
        )
        status = Status.BAD if change.beyond(3.0) else Status.DOUBTFUL if change.beyond(1.5, 0.5) else Status.GOOD
        return Finding(status, text, metric.key, period)
