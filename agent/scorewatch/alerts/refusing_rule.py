"""Rules about events that are misread as a whole. The agent alerts on them, and a replay gives no result."""

from collections.abc import Iterable, Mapping

import msgspec

from scorewatch.alerts.notice_rule import Notice, NoticeRule
from scorewatch.alerts.rule import Rule, StreamReport
from scorewatch.events.signs import Signs

_REMEMBERED_ROWS = 200_000
_REMEMBERED_NAMES = 5000


class SignsNotice(Notice):
    """Also the signs of each stream, in which the latest rows weigh most."""

    signs: dict[str, Signs] = msgspec.field(default_factory=dict)


class RefusingRule(NoticeRule):
    """Subclasses say what the signs show. The alert lasts until a day after the last batch that bears it out."""

    subject = "labels"
    memory_type = SignsNotice
    memory: SignsNotice

    def cause(self, complete: bool) -> str | None:
        """Of streams that are `complete`, fewer rows are enough."""
        raise NotImplementedError

    def refusal(self, events: Mapping[str, int]) -> str | None:
        return self.cause(complete=True)

    def bears_out(self, signs: Signs) -> bool:
        raise NotImplementedError

    def signs(self, stream: str) -> Signs:
        return self.memory.signs.setdefault(stream, Signs())

    def observe(self, report: StreamReport) -> None:
        if not report.signs:
            return
        signs = self.signs(report.stream)
        counts = signs.classes, signs.kept, signs.rejected
        rows = sum(signs.kept.values()) + sum(signs.rejected.values())
        if rows > _REMEMBERED_ROWS or max(map(len, counts)) > _REMEMBERED_NAMES:
            signs.fade()
        signs.add(report.signs)
        if self.bears_out(report.signs) and (cause := self.cause(complete=False)):
            self.notice(cause)


def refusals(rules: Iterable[Rule], events: Mapping[str, int]) -> list[str]:
    causes = ((rule.name, rule.refusal(events)) for rule in rules)
    return [f"{cause} If this is meant, set `default_rules: {{{name}: false}}`." for name, cause in causes if cause]
