"""One stream is far behind the other, or cannot be read."""

from scorewatch.alerts.rule import GOOD, UNKNOWN, Finding, Findings, Rule, Runbook, Status
from scorewatch.time import FOREVER, NEVER, duration_words
from scorewatch.windows.panes import WHOLE
from scorewatch.windows.rhythm import NIGHTLY


class SettlingHeldUp(Rule):
    name = "SettlingHeldUp"
    default_margin = 3.0
    subject = "labels"
    pace = "streams"
    family = "silence"
    runbook = Runbook(
        fires="One stream's clock is far behind the other's, or a stream has been unreadable for ten minutes.",
        margin="3, as for the silence rules; the lag must be twice their limit, and 39 hours",
        steps=(
            "The alert names the stream. Check its producer, the broker and the schema registry.",
            "Look for one partition whose producer is far behind.",
        ),
    )

    def judge(self, clock: int) -> Findings:
        return {WHOLE: self._finding()}

    def _finding(self) -> Finding:
        live = self.scene.live
        if live and live.stalled:
            stream, cause = next(iter(live.stalled.items()))
            return Finding(Status.BAD, f"Nothing settles, because the {stream} cannot be read. {cause}")
        state = self.history.state
        if state.clocks["predictions"] == NEVER:
            return UNKNOWN
        behind = min(state.clocks, key=state.clocks.__getitem__)
        rhythm = state.rhythms[behind]
        reached = (
            state.clocks[behind] if state.clocks[behind] > NEVER else state.first + (self.config.horizon or FOREVER)
        )
        lag = max(state.clocks.values()) - reached
        # The clock is a median of the last few events, so it trails a sparse stream by some of its pauses.
        if lag <= max(2 * rhythm.limit(rhythm.age, self.margin), 1.5 * NIGHTLY):
            return GOOD
        text = f"Nothing settles, because the {behind} are {duration_words(lag)} behind."
        return Finding(Status.BAD, text + " Quality alerts are blind meanwhile.")
