"""The disk under the state is nearly full."""

from scorewatch.alerts.rule import Runbook
from scorewatch.alerts.shortening_rule import ShorteningRule


class DiskLow(ShorteningRule):
    name = "DiskLow"
    cause = "disk"
    because = "The disk is nearly full"
    runbook = Runbook(
        fires="Less than 1 GiB and 5% of the disk is free, and the ledger has given up its oldest events for that.",
        steps=(
            "Give `state_dir` more room. Events that may still get their label are never given up, so it can fill.",
            "Set `ledger_size` to what the disk can hold.",
        ),
    )
