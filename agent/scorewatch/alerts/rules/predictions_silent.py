"""The model has stopped logging."""

from scorewatch.alerts.rule import GOOD, Findings, Runbook
from scorewatch.alerts.silence_rule import SilenceRule
from scorewatch.windows.panes import WHOLE


class PredictionsSilent(SilenceRule):
    name = "PredictionsSilent"
    stream = "predictions"
    subject = "traffic"
    stops_verdicts = True
    runbook = Runbook(
        fires=(
            "No prediction has come for much longer than the stream's usual longest pause, and for at least 15 minutes."
        ),
        margin="3, times the usual longest pause",
        steps=("Check that the model server is up and still logging to this topic or path.",),
    )

    def judge(self, clock: int) -> Findings:
        if self.stream in self.scene.ended:  # the last labels always trail the last predictions
            return {WHOLE: GOOD}
        return super().judge(clock)
