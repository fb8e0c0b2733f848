"""Takes in the settled days that late events have changed, so that what rested on them is worked out again."""

from scorewatch.alerts.engine_state import EngineState
from scorewatch.time import FOREVER
from scorewatch.windows.blocks import Blocks
from scorewatch.windows.completeness import LOADING_FOR, Completeness
from scorewatch.windows.history import History
from scorewatch.windows.panes import WHOLE
from scorewatch.windows.trend import forget_trend

_WORTH_JUDGING = 0.05  # of a day's labels. Fewer late ones change no judgement
_WORTH_LEARNING = 0.25


class Revisions:
    """Most days get a few late labels. Each is read again only when it gets more, so that it can leave memory."""

    def __init__(self, history: History, state: EngineState, blocks: Blocks, completeness: Completeness) -> None:
        self._history = history
        self._state = state
        self._blocks = blocks
        self._completeness = completeness
        self._seen = dict(state.revisions)  # each day's count when it was last looked at

    def take_in(self, wall: int) -> bool:
        """Says whether enough has changed for the rules to judge again."""
        history = self._history
        state = self._state
        revisions = history.state.revisions
        changes = {
            day: abs(count - state.revisions.get(day, 0)) / max(history.day(WHOLE, day).joined, 1)
            for day, count in revisions.items() - self._seen.items()
        }
        self._seen = dict(revisions)
        days = {day for day, share in changes.items() if share >= _WORTH_JUDGING}
        loaded = {day for day, since in history.state.loading.items() if wall - since >= LOADING_FOR}
        if not days and not loaded:
            return False
        state.revisions = {day: count for day, count in state.revisions.items() if day in revisions}
        state.revisions |= {day: revisions[day] for day in days}
        flipped = self._completeness.measure(days | loaded, wall)
        for day in days | flipped:
            forget_trend(state.trend, day)
        self._blocks.reopen(min(days | flipped, default=FOREVER))
        learning = state.learning
        anew = flipped | {day for day in days if changes[day] >= _WORTH_LEARNING}
        if any(learning.since <= day < learning.next_day for day in anew):
            learning.forget()
        return True
