"""The model's output is distributed otherwise than it was. This needs no labels."""

from scorewatch.alerts.rule import UNKNOWN, Finding, Findings, Rule, Runbook, Status
from scorewatch.formatting import number
from scorewatch.reference.outputs import LEAST_ROWS
from scorewatch.time import DAY
from scorewatch.windows.history import Period
from scorewatch.windows.panes import WHOLE


class OutputDrifted(Rule):
    name = "OutputDrifted"
    default_margin = 0.2
    subject = "output"
    pace = "provisional"
    family = "model"
    runbook = Runbook(
        fires="The last day's outputs are distributed otherwise than in the monitor's first weeks. Needs no labels.",
        margin="0.2, the population stability index beyond chance",
        steps=(
            "Look for a new version, a new kind of traffic or a changed feature.",
            (
                "Drift is not yet harm. If quality holds once labels arrive, accept it with `scorewatch reference "
                "learn`."
            ),
        ),
    )

    def judge(self, clock: int) -> Findings | None:
        if clock % DAY:
            return None
        usual = self.scene.output
        period = Period(clock - DAY, clock)
        reading = self.history.read(WHOLE, period)
        settled_in = usual.frozen or clock - (usual.since or clock) > 7 * DAY
        drift = usual.profile.drift(reading) if usual.profile and settled_in else None
        if drift is None or reading.predictions < LEAST_ROWS:
            return {WHOLE: UNKNOWN}
        text = (
            f"The distribution of the model's output has moved: PSI is {number(drift.psi)}, where under 0.1 is stable."
        )
        excess = drift.psi - 4 * drift.noise
        status = Status.BAD if excess > self.margin else Status.DOUBTFUL if excess > self.margin / 2 else Status.GOOD
        return {WHOLE: Finding(status, text, None, period)}
