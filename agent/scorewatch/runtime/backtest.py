"""What a replay found, for the command and for the Python API alike."""

from functools import cached_property
from typing import Any

from scorewatch.monitor import Monitor
from scorewatch.outputs.summary import gain_json, review_json, summary
from scorewatch.review.document import Review
from scorewatch.review.review import WEEK, Reviewer, period_between, settle_at_the_end
from scorewatch.time import FOREVER, NEVER, instant_text
from scorewatch.windows.history import Period


class Backtest:
    """A monitor that has read its files to their end."""

    def __init__(
        self, name: str, monitor: Monitor, dates: tuple[int | None, int | None], weekly: list[Review] | None
    ) -> None:
        """`dates` are the first day and the end of the last, if not all of history is wanted."""
        self.monitor = monitor
        self._weekly = weekly
        first, until = dates
        self._period = Period(NEVER if first is None else first, until or FOREVER)
        settle_at_the_end(monitor.history)
        asked = period_between(monitor.state.history, first, until)
        self._reviewer = Reviewer(name, monitor.engine, monitor.state.rejected, asked)
        self.verdict = self._reviewer.verdict()

    @cached_property
    def review(self) -> Review:
        return self._reviewer.with_sections(self.verdict)

    @cached_property
    def summary(self) -> dict[str, Any]:
        found = summary(self.monitor.engine, self.monitor.state, self._period)
        found |= {"verdict": self.verdict.verdict, "review": review_json(self.verdict)}
        if self._weekly is not None:
            start, end = self._period
            wanted = [review for review in self._weekly if start < review.made <= end + WEEK]
            found["reviews"] = list(map(_weekly_json, wanted))
        return found


def _weekly_json(review: Review) -> dict[str, Any]:
    return {
        "made": instant_text(review.made),
        "from": review.period and instant_text(review.period[0]),
        "to": review.period and instant_text(review.period[1]),
        "verdict": review.verdict,
        "reason": review.reason,
        "retraining_gain": gain_json(review.gain),
    }
