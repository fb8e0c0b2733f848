"""Rules about the ledger giving up events sooner than `history` says."""

from typing import ClassVar

from scorewatch.alerts.rule import GOOD, Finding, Findings, Rule, RulePace, Status, Subject
from scorewatch.time import DAY, minute_text
from scorewatch.windows.panes import WHOLE


class ShorteningRule(Rule):
    """Its alert lasts for a day after the last time."""

    subject: ClassVar[Subject] = "traffic"
    pace: RulePace = "streams"
    cause: ClassVar[str]
    because: ClassVar[str]

    def judge(self, clock: int) -> Findings:
        state = self.history.state
        last = state.shortened
        if last is None or last.cause != self.cause or state.clocks["predictions"] - last.at > DAY:
            return {WHOLE: GOOD}
        text = (
            f"{self.because}, so the ledger gave up the events from before {minute_text(last.cutoff)}. Their metrics "
            "stay, but they can take no more labels, and no change of settings."
        )
        return {WHOLE: Finding(Status.BAD, text)}
