"""Rules about something that happens at an instant. Their alerts last a day."""

from collections.abc import Sequence

import msgspec

from scorewatch.alerts.rule import GOOD, Finding, Findings, Rule, RulePace, Status
from scorewatch.time import DAY, NEVER
from scorewatch.windows.panes import WHOLE


class Notice(msgspec.Struct):
    """The last thing that a rule noticed. `count` tells a new one from one whose alert has run out."""

    text: str = ""
    count: int = 0
    dated_count: int = 0
    dated: int = NEVER


class NoticeRule(Rule):
    """Subclasses call `notice` as they observe."""

    pace: RulePace = "streams"
    memory_type = Notice
    memory: Notice

    def notice(self, text: str) -> None:
        self.memory.text = text
        self.memory.count += 1

    def merge(self, shards: Sequence[Notice]) -> None:
        self.memory.count = sum(shard.count for shard in shards)
        self.memory.text = max(shards, key=lambda shard: shard.count).text

    def judge(self, clock: int) -> Findings:
        memory = self.memory
        if memory.count > memory.dated_count:
            memory.dated_count = memory.count
            memory.dated = clock
        return {WHOLE: Finding(Status.BAD, memory.text) if memory.text and clock - memory.dated < DAY else GOOD}
