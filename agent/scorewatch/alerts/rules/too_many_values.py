"""A segment, or the versions, have passed their cap."""

from scorewatch.alerts.rule import GOOD, Finding, Findings, Rule, Runbook, Status
from scorewatch.time import DAY
from scorewatch.windows.names import OVERFLOW
from scorewatch.windows.panes import WHOLE


class TooManyValues(Rule):
    name = "TooManyValues"
    subject = "traffic"
    pace = "streams"
    reads_days = True
    runbook = Runbook(
        fires=(
            "A segment has more values than `max_segment_values`, or there are over 200 versions. New ones are pooled."
        ),
        steps=("Raise the limit, or segment by something coarser, such as bands or a mapped value.",),
    )

    def judge(self, clock: int) -> Findings:
        state = self.history.state
        now = min(clock, state.clocks["predictions"])
        full = []
        for field, names in {"version": state.versions, **state.segments}.items():
            pooled = names.entries.get(OVERFLOW)
            if pooled and pooled.first <= clock and pooled.last > now - DAY:
                full.append(field)
        text = f"There are too many values of {' and '.join(full)}, so new ones pool as `{OVERFLOW}`."
        return {WHOLE: Finding(Status.BAD, text + " For a segment, raise `max_segment_values`.") if full else GOOD}
