"""Records were gone before they could be read."""

from scorewatch.alerts.notice_rule import NoticeRule
from scorewatch.alerts.rule import Runbook, StreamReport


class RecordsLost(NoticeRule):
    name = "RecordsLost"
    subject = "labels"
    runbook = Runbook(
        fires=(
            "Retention deleted unread records, a broker lost its log's end, a topic was replaced, or a monitor that "
            "takes posts was restored from a backup. Lasts a day."
        ),
        steps=(
            "The period is marked incomplete, and feeds no reference, alert or verdict.",
            "Keep records for longer than the agent may be down.",
            "If a broker has failed, check the topic's replication, and that unclean leader election is off.",
        ),
    )

    def observe(self, report: StreamReport) -> None:
        for lost in report.lost:
            if lost is None:
                cause = "Their topic was replaced, or they are posted and the state is from a backup"
                self.notice(f"Some {report.stream} may be missing. {cause}. Reading goes on with what there is.")
            else:
                cause = f"The source lost {lost:,} {report.stream}, to retention or with the end of a broker's log"
                self.notice(f"{cause}. Reading goes on with the records that it has.")
