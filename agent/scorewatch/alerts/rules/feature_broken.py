"""One of the model's inputs has broken. This needs no labels."""

from scorewatch.alerts.consequences import loss_since, output_moved
from scorewatch.alerts.feature_watch import Break, FeatureMemory, FeatureWatch
from scorewatch.alerts.rule import GOOD, Finding, Findings, Rule, Runbook, Status
from scorewatch.config.monitor import MonitorConfig
from scorewatch.config.values import Severity
from scorewatch.features.breaks import Certainty
from scorewatch.features.tables import SLOT
from scorewatch.formatting import number, with_interval
from scorewatch.time import DAY
from scorewatch.windows.feature_panes import watched_features
from scorewatch.windows.history import Period
from scorewatch.windows.panes import FEATURES, WHOLE, Scope

_MOST_ALERTS = 10  # at a time. When a whole feature store fails, each says how many there are
_LASTING = 3 * DAY
_WATCHED_FOR = 21 * DAY  # for harm, once labels are in
# The standard errors by which the loss must have risen. One look, after three days, needs less than all the others.
_LOSS_SURE = 1.25
_LOSS_SURE_OTHERWISE = 2.5
_LESS_IF_BEYOND_DOUBT = 0.5


class FeatureBroken(Rule):
    name = "FeatureBroken"
    subject = "output"
    pace = "provisional"
    family = "model"
    onset = "sudden"
    outlives_traffic = True
    is_a_cause = True
    memory_type = FeatureMemory
    memory: FeatureMemory
    runbook = Runbook(
        fires=(
            "A feature has gone missing or constant, changed its unit, type or coding, or swapped with another. That "
            "warns. It pages when the loss since is materially higher than in the four weeks before, or when the break "
            "is beyond doubt and the model's output has moved with it."
        ),
        margin="the monitor's `material`, 0.1, for the rise in the loss",
        steps=(
            "Find what feeds the named feature, and what changed there at the time given.",
            "Mend the pipeline. Do not retrain on the broken days.",
            "If the change is meant, `scorewatch reference learn {monitor} -c {config}` accepts it.",
        ),
    )

    @classmethod
    def applies(cls, config: MonitorConfig) -> bool:
        return bool(config.features)

    def covers(self, scope: Scope) -> bool:
        return scope.value in watched_features(self.history)

    def next_look(self, after: int) -> int:
        return FeatureWatch(self.scene, self.memory).next_look(after)

    def judge(self, clock: int) -> Findings:
        FeatureWatch(self.scene, self.memory).advance(clock)
        firing = self.scene.firing(self.name)
        findings: Findings = dict.fromkeys([*firing, WHOLE] if self.memory.ranges else firing, GOOD)
        lasting = {
            Scope(None, FEATURES, name): known
            for name, known in self.memory.breaks.items()
            if known.certainty > Certainty.MUST_LAST or clock - known.since >= _LASTING
        }
        others = f" In all, {len(lasting):,} features have broken." if len(lasting) > 2 else ""
        for scope in sorted(lasting, key=lambda scope: (scope not in firing, -lasting[scope].kind))[:_MOST_ALERTS]:
            known = lasting[scope]
            known.harm = known.harm or self._harm(known, clock)
            text = f"{known.text(str(scope.value))}{others} {known.harm}".strip()
            severity: Severity | None = "critical" if known.harm and not self.options.severity else None
            period = Period(known.since, clock)
            findings[scope] = Finding(
                Status.BAD, text, None, period, "sudden", known.version, scope.value, severity, True
            )
        return findings

    def _harm(self, known: Break, clock: int) -> str:
        """What makes a break page, if anything does."""
        lasted = clock - known.since
        doubled = (lasted // SLOT).bit_count() == 1  # it is looked at each time it has lasted twice as long, and daily
        if (clock % DAY and not doubled) or lasted > _WATCHED_FOR + min(self.history.settle, 45 * DAY):
            return ""
        period = Period(known.since, clock)
        plain = known.certainty == Certainty.BEYOND_DOUBT
        if plain and lasted <= _LASTING and (moved := output_moved(self.scene, period, known.version)):
            return moved
        found = loss_since(self.scene, known.since, known.version, self.margin)
        if found is None or not (plain or lasted >= _LASTING):
            return ""
        metric, change = found
        one_look = lasted >= _LASTING and not known.looked and not self.scene.young.matters
        known.looked = lasted >= _LASTING
        z = _LOSS_SURE if one_look else _LOSS_SURE_OTHERWISE
        if not change.beyond(z - _LESS_IF_BEYOND_DOUBT if plain and known.looked else z):
            return ""
        return f"{metric.title} has gone from {number(change.reference)} to {with_interval(change.estimate)}."
