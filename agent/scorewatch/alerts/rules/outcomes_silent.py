"""Labels have stopped coming."""

from scorewatch.alerts.rule import Runbook
from scorewatch.alerts.silence_rule import SilenceRule
from scorewatch.time import DAY, NEVER


class OutcomesSilent(SilenceRule):
    name = "OutcomesSilent"
    stream = "outcomes"
    subject = "labels"
    runbook = Runbook(
        fires="As PredictionsSilent, for outcomes. In the first two days the limit is at least 26 hours.",
        margin="3, times the usual longest pause",
        steps=(
            "Check the job that produces labels. Nothing settles meanwhile, so quality alerts are blind.",
            "Backfill the gap once it is mended. The days are then judged again.",
        ),
    )

    def expected(self, start: int, length: int) -> bool:
        """Labels thin out once predictions have stopped, and a gap in those comes again in their labels."""
        predictions = self.history.state.rhythms["predictions"]
        earliest = start - min(self.history.settle, 7 * DAY) - DAY
        gaps = [pause for day, pause in predictions.pauses.items() if earliest <= day <= start + length]
        return start > predictions.last or max(gaps, default=0) > length / 2

    def live_limit(self, wall: int) -> int:
        """Labels often come in batches whose times are spread out, so only their arrivals show their rhythm."""
        limit = self.rhythm.limit(wall - self.rhythm.watched_from, self.margin)
        return limit if self.rhythm.last > NEVER else max(limit, self.config.horizon or 0)
