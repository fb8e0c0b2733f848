"""Labels have stopped coming."""

from scorewatch.alerts.rule import Runbook
from scorewatch.alerts.silence_rule import SilenceRule
from scorewatch.time import NEVER


class OutcomesSilent(SilenceRule):
    name = "OutcomesSilent"
    stream = "outcomes"
    subject = "labels"
    runbook = Runbook(
        fires="As PredictionsSilent, for outcomes. In the first two days the limit is at least 26 hours.",
        margin="3, times the usual longest pause",
        steps=(
            "Check the job that produces labels. Nothing settles meanwhile, so quality alerts are blind.",
            "Mend it within 14 days past the horizon and lateness. After that, the oldest ids expire unlabelled.",
        ),
    )

    def expected(self, start: int) -> bool:
        """Labels thin out once predictions have stopped."""
        return start > self.history.state.rhythms["predictions"].last

    def live_limit(self, wall: int) -> int:
        """Labels often come in batches whose times are spread out, so only their arrivals show their rhythm."""
        limit = self.rhythm.limit(wall - self.rhythm.watched_from, self.margin)
        return limit if self.rhythm.last > NEVER else max(limit, self.config.horizon or 0)
