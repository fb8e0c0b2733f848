"""Records were gone before they could be read."""

from scorewatch.alerts.notice_rule import NoticeRule
from scorewatch.alerts.rule import Runbook, StreamReport


class RecordsLost(NoticeRule):
    name = "RecordsLost"
    subject = "labels"
    runbook = Runbook(
        fires="Retention deleted unread records, a broker lost its log's end, or a topic was replaced. Lasts a day.",
        steps=(
            "The period is marked incomplete, and feeds no reference, alert or verdict.",
            "Keep records for longer than the agent may be down.",
            "If a broker has failed, check the topic's replication, and that unclean leader election is off.",
        ),
    )

    def observe(self, report: StreamReport) -> None:
        for lost in report.lost:
            if lost is None:
                self.notice(f"The topic of the {report.stream} was replaced. Reading goes on from the earliest record.")
            else:
                cause = f"The source lost {lost:,} {report.stream}, to retention or with the end of a broker's log"
                self.notice(f"{cause}. Reading goes on with the records that it has.")
