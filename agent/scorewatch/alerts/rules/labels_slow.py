"""Young days have fewer labels than they should at their age."""

from scorewatch.alerts.rule import GOOD, UNKNOWN, Finding, Findings, Rule, Runbook, Status
from scorewatch.time import DAY
from scorewatch.windows.completeness import surely_fewer
from scorewatch.windows.history import Period
from scorewatch.windows.panes import WHOLE
from scorewatch.windows.projection import Projection

_DAYS = 14
_FEWER = 0.7
_NEARLY_ALL = 0.85


class LabelsSlow(Rule):
    name = "LabelsSlow"
    subject = "traffic"
    pace = "projected"
    family = "silence"
    runbook = Runbook(
        fires=(
            "Where labels take over three days: the last two weeks have surely under 70% of the labels that older days "
            "had at the same age. Quality rules judge the labels that are in, so this does not make a model look worse."
        ),
        steps=(
            "Check the job that produces labels: it may be slower, stalled, or sending them in bunches.",
            "With a default label, positives or clicks may really have become rarer. Settled days will tell.",
        ),
    )

    def judge(self, clock: int) -> Findings:
        young = self.scene.young
        as_of = self.scene.as_of
        if not young.matters:
            return {WHOLE: GOOD}
        period = Period(as_of - _DAYS * DAY, as_of)
        older = young.older(period.start, as_of)
        found = Projection(young.window(WHOLE, period, as_of), older)
        if len(older.days) < 7 or not found.expected_labels or self.history.state.loading:
            return {WHOLE: UNKNOWN}
        usual = found.expected_labels / found.young.predictions
        if not surely_fewer(found.labels, found.young.predictions, usual, _NEARLY_ALL):
            return {WHOLE: GOOD}
        text = (
            f"The last {_DAYS} days have {round(found.labels):,} labels, where older days had about "
            f"{round(found.expected_labels):,} at the same age. Labels are slower or fewer."
        )
        return {WHOLE: Finding(Status.BAD if found.labels < _FEWER * found.expected_labels else Status.DOUBTFUL, text)}
