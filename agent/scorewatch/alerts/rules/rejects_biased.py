"""Rejects fall on one class or range, so the rows that remain are no fair sample."""

import math

from scorewatch.alerts.refusing_rule import RefusingRule
from scorewatch.alerts.rule import Runbook
from scorewatch.config.stream import STREAMS
from scorewatch.events.signs import Signs
from scorewatch.formatting import percent

_LEAST_REJECTS = 10
_LEAST_REJECTS_OF_FEW = 3  # where that is a third of a whole file
_TIMES_AS_OFTEN = 3
_SURE = 5.0  # standard errors, as there may be thousands of classes


class RejectsBiased(RefusingRule):
    name = "RejectsBiased"
    default_margin = 0.05
    runbook = Runbook(
        fires=(
            "At least ten rows of one class, or one range of the output, were rejected, at three times the others' "
            "rate. Lasts a day. A replay fails."
        ),
        margin="0.05, the least share of that class or range",
        steps=(
            (
                "Run `scorewatch rejects -c {config} --monitor {monitor}` on the agent's machine for positions and "
                "reasons."
            ),
            (
                "Mend the producer or the mapping, then read the affected days again with `scorewatch rebuild "
                "{monitor} -c {config} {week}`."
            ),
        ),
    )

    def bears_out(self, signs: Signs) -> bool:
        return bool(signs.rejected)

    def cause(self, complete: bool) -> str | None:
        causes = (self._bias(stream, self.signs(stream), complete) for stream in STREAMS)
        return next(filter(None, causes), None)

    def _bias(self, stream: str, signs: Signs, complete: bool) -> str | None:
        all_rejected = sum(signs.rejected.values())
        total = sum(signs.kept.values()) + all_rejected
        # A label that cannot be read belongs to one of the classes, and would matter most to the smallest.
        smallest = min(signs.kept.values(), default=0)
        for group, rejected in sorted(signs.rejected.items(), key=lambda item: -item[1]):
            rows = signs.kept.get(group, 0) + rejected
            if rows == total or rejected < self.margin * max(rows, smallest):
                continue
            usual = (all_rejected - rejected) / (total - rows)
            sure = rejected >= _LEAST_REJECTS and rejected - usual * rows > _SURE * math.sqrt(
                usual * (1 - usual) * rows
            )
            plain = complete and rejected == all_rejected and rejected >= max(_LEAST_REJECTS_OF_FEW, total / 3)
            if (sure or plain) and (rejected >= _TIMES_AS_OFTEN * usual * rows or rejected == rows):
                found = (
                    f"{rejected:,} of {rows:,} {stream} {group} were rejected, against {percent(usual)} of the others"
                )
                return f"{found}, so the metrics are biased."
        return None
