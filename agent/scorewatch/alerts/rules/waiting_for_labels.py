"""Settled days have far fewer labels than usual."""

from collections import Counter
from statistics import median

from scorewatch.alerts.rule import GOOD, UNKNOWN, Finding, Findings, Rule, Runbook, Status
from scorewatch.formatting import counted
from scorewatch.time import DAY, date_text
from scorewatch.windows.panes import WHOLE

_WEEK = 7 * DAY
_USUAL_WEEKS = 3


class WaitingForLabels(Rule):
    name = "WaitingForLabels"
    subject = "traffic"
    pace = "streams"
    reads_days = True
    family = "silence"
    runbook = Runbook(
        fires=(
            "More of the last week's settled days than in most of the three weeks before have under half their usual "
            "labels. Such a day feeds no quality alert, reference or verdict until its labels come."
        ),
        steps=(
            "Check the job that produces labels, and backfill the gap. The days are then judged again.",
            "With a default label, positives or clicks may really have become that rare. Two weeks make that usual.",
        ),
    )

    def judge(self, clock: int) -> Findings:
        state = self.history.state
        if not state.usual_labels:
            return {WHOLE: UNKNOWN}
        days = sorted(state.waiting - state.loading.keys())
        weeks = Counter((state.settled - day) // _WEEK for day in days)
        if weeks[0] <= median(weeks[earlier + 1] for earlier in range(_USUAL_WEEKS)):
            return {WHOLE: GOOD}
        latest = days[-weeks[0] :]
        period = f"{counted(len(latest), 'day')} from {date_text(latest[0])} to {date_text(latest[-1])}"
        return {
            WHOLE: Finding(Status.BAD, f"Far fewer labels than usual have come for {period}, which are not judged.")
        }
