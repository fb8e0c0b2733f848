"""A segment, the versions or the features have passed their cap."""

from scorewatch.alerts.rule import GOOD, Finding, Findings, Rule, Runbook, Status
from scorewatch.config.monitor import MAX_FEATURES
from scorewatch.time import DAY
from scorewatch.windows.feature_panes import watched_features
from scorewatch.windows.names import OVERFLOW
from scorewatch.windows.panes import WHOLE


class TooManyValues(Rule):
    name = "TooManyValues"
    subject = "traffic"
    pace = "streams"
    reads_days = True
    runbook = Runbook(
        fires=(
            "A segment has more values than `max_segment_values`, or there are over 200 versions, and new ones are "
            "pooled. Or wildcards have found 1,000 features, and pass over any others."
        ),
        steps=(
            "Raise the limit, or segment by something coarser, such as bands or a mapped value.",
            "For features, narrow the wildcards to those that matter.",
        ),
    )

    def judge(self, clock: int) -> Findings:
        state = self.history.state
        now = min(clock, state.clocks["predictions"])
        full = []
        for field, names in {"version": state.versions, **state.segments}.items():
            pooled = names.entries.get(OVERFLOW)
            if pooled and pooled.first <= clock and pooled.last > now - DAY:
                full.append(field)
        texts = []
        if full:
            texts.append(f"There are too many values of {' and '.join(full)}, so new ones pool as `{OVERFLOW}`.")
            texts.append("For a segment, raise `max_segment_values`.")
        if self._wildcards_are_full():
            texts.append(f"The wildcards in `features` have found {MAX_FEATURES:,} paths, so no others are watched.")
        return {WHOLE: Finding(Status.BAD, " ".join(texts)) if texts else GOOD}

    def _wildcards_are_full(self) -> bool:
        if len(self.history.state.features.features) < MAX_FEATURES:
            return False
        has_wildcards = any("*" in pattern for pattern in self.config.features)
        return has_wildcards and len(watched_features(self.history)) >= MAX_FEATURES
