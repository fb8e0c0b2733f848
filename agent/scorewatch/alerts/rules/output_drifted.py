"""The model's output is distributed otherwise than it was. This needs no labels."""

import msgspec

from scorewatch.alerts.rule import Finding, Findings, Rule, Runbook, Status
from scorewatch.formatting import number
from scorewatch.reference.outputs import LEAST_ROWS
from scorewatch.time import DAY, floor
from scorewatch.windows.history import Period, Trust, overlaps
from scorewatch.windows.panes import WHOLE

_BEYOND_USUAL = 1.5  # times the drift of the days that the profile was learned from
_LEAST_DAYS = 7


class UsualDrift(msgspec.Struct):
    """How far single days lie from the profile that they made: a weekend always does."""

    largest: float = 0.0
    rows: int = 0  # of the profile that this was measured against


class OutputDrifted(Rule):
    name = "OutputDrifted"
    default_margin = 0.2
    subject = "output"
    pace = "provisional"
    family = "model"
    memory_type = UsualDrift
    memory: UsualDrift
    runbook = Runbook(
        fires=(
            "The last day's outputs are distributed otherwise than in the monitor's first weeks, and by half as much "
            "again as any day of those was. Needs no labels."
        ),
        margin="0.2, the population stability index beyond chance",
        steps=(
            "Look for a new version, a new kind of traffic or a changed feature.",
            "Drift is not yet harm. If quality holds once labels arrive, `scorewatch reference learn {monitor} -c "
            "{config}` accepts it.",
        ),
    )

    @property
    def keep_firing_for(self) -> int:
        """A drift that shows on some days of the week is one drift."""
        return 14 * DAY if self.options.keep_firing_for is None else self.options.keep_firing_for

    def _drift(self, day: int) -> tuple[float, float] | None:
        """The PSI of this day, or for a thin model of the week up to it, and what is left of that beyond chance."""
        profile = self.scene.output.profile
        if profile is None:
            return None
        thin = profile.rows < LEAST_ROWS * self.scene.output.days
        if thin and day // DAY % 7:
            return None
        reading = self.scene.read(WHOLE, Period(day - 6 * DAY if thin else day, day + DAY), Trust.ANY)
        drift = profile.drift(reading) if reading.predictions >= LEAST_ROWS else None
        return drift and (drift.psi, drift.psi - 4 * drift.noise)

    def judge(self, clock: int) -> Findings | None:
        usual = self.scene.output
        memory = self.memory
        day = floor(clock, DAY) - DAY
        found = self._drift(day)
        if not (found and usual.profile and (usual.frozen or day - (usual.since or day) >= _LEAST_DAYS * DAY)):
            return None
        if memory.rows != usual.profile.rows:
            days = self.history.panes.days(usual.since or day, day)[: max(self.config.reference_days, _LEAST_DAYS)]
            drifts = [self._drift(each) for each in days if not overlaps(each, self.scene.troubled(WHOLE))]
            memory.largest = max((each[1] for each in drifts if each), default=0.0)
            memory.rows = usual.profile.rows
        psi, excess = found
        limit = max(self.margin, _BEYOND_USUAL * memory.largest)
        text = f"The distribution of the model's output has moved: PSI is {number(psi)}, where under 0.1 is stable."
        status = Status.BAD if excess > limit else Status.GOOD
        if status == Status.GOOD and excess > max(self.margin / 2, 1.2 * memory.largest):
            status = Status.DOUBTFUL
        return {WHOLE: Finding(status, text, None, Period(day, day + DAY))}
