"""A prediction came again with other values."""

from collections.abc import Mapping

from scorewatch.alerts.notice_rule import NoticeRule
from scorewatch.alerts.rule import Runbook, StreamReport

_LEAST_TO_REFUSE = 10
_ADVICE = (
    "If an id is scored anew from time to time, set a `horizon` that, with `lateness`, is shorter than the time "
    "between. If several predictions share an outcome, or each has its label beside it, name what tells them apart in "
    "`distinct_by`."
)


class ConflictingRepeats(NoticeRule):
    name = "ConflictingRepeats"
    subject = "traffic"
    runbook = Runbook(
        fires=("A prediction came again with the same id and version but other values. The first stands. Lasts a day."),
        steps=(
            ("If each is meant, as with forecasts at several lead times, name what tells them apart in `distinct_by`."),
            "If two models share the stream, log a `version` or select one with `where`.",
        ),
    )

    def observe(self, report: StreamReport) -> None:
        if report.stream == "predictions" and report.counts["conflicts"]:
            found = "Predictions with the same id and version came with different values, and the first stands."
            self.notice(f"{found} {_ADVICE}")

    def refusal(self, events: Mapping[str, int]) -> str | None:
        if events["conflicts"] < max(_LEAST_TO_REFUSE, events["predictions"] / 2):
            return None
        found = f"{events['conflicts']:,} of {events['predictions']:,} predictions repeat an id with other values."
        return f"{found} {_ADVICE}"
