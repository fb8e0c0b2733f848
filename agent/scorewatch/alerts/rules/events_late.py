"""Events came from further back than the ledger reaches."""

from scorewatch.alerts.notice_rule import NoticeRule
from scorewatch.alerts.rule import Runbook, StreamReport


class EventsLate(NoticeRule):
    name = "EventsLate"
    subject = "traffic"
    runbook = Runbook(
        fires="Events came that are older than the ledger reaches, so they were left out. Lasts a day.",
        steps=(
            "Their period is marked incomplete, and feeds no reference, alert or verdict.",
            "`scorewatch rebuild {monitor} -c {config} {week}` reads the last week again. "
            "Other dates may go as far back as `history`.",
            "To keep more, raise `history` or `ledger_size`.",
        ),
    )

    def observe(self, report: StreamReport) -> None:
        if late := report.counts[f"late {report.stream}"]:
            self.notice(f"{late:,} {report.stream} came from further back than the ledger reaches, and were left out.")
