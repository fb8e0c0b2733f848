"""The ledger has reached `ledger_size`. A busy model stays there for good, so this is only for information."""

from scorewatch.alerts.rule import Runbook
from scorewatch.alerts.shortening_rule import ShorteningRule


class LedgerFull(ShorteningRule):
    name = "LedgerFull"
    severity = "info"
    cause = "ledger_size"
    because = "It has reached `ledger_size`"
    runbook = Runbook(
        fires="The ledger has reached `ledger_size`, and has given up its oldest events within the last day.",
        steps=("If labels or corrections can come later than the ledger now reaches, raise `ledger_size`.",),
    )
