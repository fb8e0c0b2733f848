"""Fewer predictions get an outcome."""

from scorewatch.alerts.fall_rule import describe
from scorewatch.alerts.rule import GOOD, UNKNOWN, Finding, Findings, Rule, Runbook, Status
from scorewatch.config.monitor import MonitorConfig
from scorewatch.stats.change import compare
from scorewatch.stats.intervals import wilson
from scorewatch.stats.reading import Reading
from scorewatch.time import DAY, floor
from scorewatch.windows.history import Period, Trust
from scorewatch.windows.panes import WHOLE

_SURE = 4.5  # standard errors
_WINDOWS = (2, 7)  # days


class LabelCoverageFell(Rule):
    name = "LabelCoverageFell"
    default_margin = 0.2
    subject = "quality"
    pace = "settled"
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

    def judge(self, clock: int) -> Findings:
        end = floor(clock, DAY)
        days = self.history.panes.days(end - max(_WINDOWS) * DAY, end)
        readings = [self.history.day(WHOLE, day, trust=Trust.KEPT) for day in days]
        readings = [reading for reading in readings if "joined" not in reading.lacking]
        findings = [self._judge_days(readings[-count:], end) for count in _WINDOWS]
        if findings[0].status == Status.GOOD:  # whatever the week was like, it is over
            return {WHOLE: GOOD}
        return {WHOLE: max(findings, key=lambda finding: finding.status)}

    def _judge_days(self, readings: list[Reading], end: int) -> Finding:
        metric = self.config.catalogue["label_coverage"]
        predictions = sum(reading.predictions for reading in readings)
        if predictions < Reading.enough:
            return UNKNOWN
        estimate = wilson(sum(reading.joined for reading in readings) / predictions, predictions)
        change = compare(metric, estimate, predictions, len(readings), self.scene.levels(), self.margin)
        if change is None or not change.beyond(2.0, 0.5):
            return UNKNOWN if change is None else GOOD
        period = Period(end - len(readings) * DAY, end)
        status = Status.BAD if change.beyond(_SURE) else Status.DOUBTFUL
        return Finding(status, describe(metric, change, period), metric.key, period)
