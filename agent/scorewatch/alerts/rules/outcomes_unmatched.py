"""More outcomes than usual match no prediction."""

from statistics import median

import msgspec

from scorewatch.alerts.rule import GOOD, UNKNOWN, Finding, Findings, Rule, Runbook, Status
from scorewatch.formatting import percent
from scorewatch.time import DAY, HOUR, NEVER
from scorewatch.windows.panes import WHOLE

_LEAST_OUTCOMES = 50
_USUAL_DAYS = 28


class UnmatchedShares(msgspec.Struct):
    """The share that matched nothing on each of the last healthy days."""

    usual: list[float] = []
    last_day: int = NEVER


class OutcomesUnmatched(Rule):
    """Judges the last day of outcomes whose predictions should have been read by now."""

    name = "OutcomesUnmatched"
    default_margin = 0.2
    subject = "labels"
    pace = "streams"
    reads_days = True
    memory_type = UnmatchedShares
    memory: UnmatchedShares
    runbook = Runbook(
        fires="Far more of the last day's outcomes than usual match no prediction, or nearly none match at all.",
        margin="0.2, the rise in the unmatched share",
        steps=(
            "Run `scorewatch check -c {config} --monitor {monitor} --sample`, which compares the ids of both streams.",
            "Check whether some predictions are no longer logged, or labels now come after the horizon.",
        ),
    )

    def judge(self, clock: int) -> Findings:
        history = self.history
        memory = self.memory
        # The outcomes that trail the last prediction are the latest ones, and so the likeliest to miss the horizon.
        end = min(clock, *history.state.clocks.values(), history.state.newest) // HOUR
        tallies = [self.scene.outcome_hours.get(hour, (0, 0)) for hour in range(end - 24, end)]
        total = sum(outcomes for outcomes, _ in tallies)
        if total < _LEAST_OUTCOMES:
            return {WHOLE: UNKNOWN}
        share = sum(unmatched for _, unmatched in tallies) / total
        usual = median(memory.usual or [1.0])
        # At first, most outcomes are for predictions from before the start.
        young = end * HOUR < history.state.first + min(history.settle, 45 * DAY) + DAY
        if share > min(usual + self.margin, 1.0 if young else 0.999):
            text = f"{percent(share)} of the last day's {total:,} outcomes match no prediction"
            text += " within the horizon" if self.config.horizon else ""
            text += f", where {percent(usual)} is usual." if memory.usual else "."
            return {WHOLE: Finding(Status.BAD, text + " `scorewatch check --sample` compares their ids and times.")}
        if end // 24 > memory.last_day and (share < 0.5 or not young):
            memory.last_day = end // 24
            memory.usual = [*memory.usual, share][-_USUAL_DAYS:]
        return {WHOLE: GOOD}
