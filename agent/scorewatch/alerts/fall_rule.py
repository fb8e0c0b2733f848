"""Rules that hold metrics to the reference, over as many days as it takes to be sure."""

import math
from typing import ClassVar

from scorewatch.alerts.incident import Incident
from scorewatch.alerts.rule import GOOD, UNKNOWN, Finding, Findings, Rule, RulePace, Status, Subject
from scorewatch.alerts.scene import Scene
from scorewatch.alerts.settled_days import SettledDays
from scorewatch.config.rules import RuleOptions
from scorewatch.formatting import number, with_interval
from scorewatch.stats.change import Change, change_of, material_shift
from scorewatch.stats.metric import Metric
from scorewatch.stats.reading import Reading
from scorewatch.stats.series import Look, recovery, with_depths
from scorewatch.time import DAY, NEVER, duration_text
from scorewatch.windows.history import Period
from scorewatch.windows.panes import WHOLE, Scope

SURE = 3.75  # standard errors, for one metric of the whole model
_PARTS_SHARE = 0.1  # of the false alerts. Versions and segments have their own, so they never dull the main test


class FallRule(Rule):
    """Bad when any of its metrics is materially, surely and lastingly worse. It ends when that one has recovered."""

    subject: ClassVar[Subject] = "quality"
    pace: RulePace = "settled"

    def __init__(self, scene: Scene, options: RuleOptions) -> None:
        super().__init__(scene, options)
        self._found: dict[Scope, tuple[object, Finding]] = {}

    @property
    def keep_firing_for(self) -> int:
        given = self.options.keep_firing_for
        return min(*self.config.windows, DAY) if given is None else given

    def metrics(self) -> list[Metric]:
        raise NotImplementedError

    def scopes(self) -> list[Scope]:
        return [WHOLE]

    def margin_of(self, metric: Metric, established: bool) -> float | None:
        """None where the rule waits for the reference."""
        return self.margin if established else None

    def confirms(self, scope: Scope, metric: Metric, reading: Reading, change: Change, z: float) -> bool:
        """Whether the rows of a window that its blocks call bad bear that out when taken together."""
        return change.beyond(0.0, 0.75)

    def basis(self, scope: Scope) -> object:
        """A scope is judged again when this changes."""
        track = self.scene.blocks.state.tracks.get(scope)
        return track and track.rows, self.scene.alerts.revision

    def start_over(self) -> None:
        self._found = {}

    def judge(self, clock: int) -> Findings | None:
        scopes = self.scopes()
        metrics = self.metrics()
        firing = self.scene.firing(self.name)
        found = {}
        for scope in scopes:
            basis = self.basis(scope)
            if scope in self._found and self._found[scope][0] == basis:
                found[scope] = self._found[scope]
                continue
            tests = len(metrics) * (1 if scope == WHOLE else (len(scopes) - 1) / _PARTS_SHARE)
            z = math.sqrt(SURE**2 + 2 * math.log(max(tests, 1)))
            findings = [self.judge_metric(scope, metric, z, firing.get(scope)) for metric in metrics]
            found[scope] = basis, max(findings, key=lambda each: (each.status, bool(each.period)), default=UNKNOWN)
        self._found = found
        return {scope: finding for scope, (_, finding) in found.items()}

    def judge_metric(self, scope: Scope, metric: Metric, z: float, incident: Incident | None) -> Finding:
        level = self.scene.levels(scope).get(metric.key)
        margin = self.margin_of(metric, bool(level and level.established))
        if margin is None:
            return UNKNOWN
        learned = self.scene.reference is not None and self.scene.reference.source in ("learning", "learned")
        since = max([self.scene.told_until(self.name, scope), *(self.scene.restarts[-1:] if learned else ())])
        days = SettledDays(self.scene, scope, metric, NEVER if incident else since)
        if incident and incident.metric == metric.key:
            return self.follow(incident, metric, days, margin, z)
        return self.find(scope, metric, days, margin, z)

    def find(self, scope: Scope, metric: Metric, days: SettledDays, margin: float, z: float) -> Finding:
        return self.find_settled(scope, metric, days, margin, z, self.config.persistence // DAY)

    def find_settled(
        self, scope: Scope, metric: Metric, days: SettledDays, margin: float, z: float, least_days: int
    ) -> Finding:
        if not days.known:
            return UNKNOWN
        levels = self.scene.levels(scope)
        look = days.fall(material_shift(metric, levels, margin), z, least_days)
        if look is None:
            return GOOD
        period = Period(look.start, days.end)
        reading = self.scene.read(scope, period)
        change = change_of(metric, reading, levels, margin)
        if change is None or not self.confirms(scope, metric, reading, change, z):
            return GOOD
        since, onset = days.beginning()
        return Finding(Status.BAD, describe(metric, change, period), metric.key, Period(since, period.end), onset)

    def follow(self, incident: Incident, metric: Metric, days: SettledDays, margin: float, z: float) -> Finding:
        """The finding for the metric that an alert fired on."""
        looks = days.looks(incident.since) if days.known else []
        if not looks:
            return UNKNOWN
        levels = self.scene.levels(incident.scope)
        finding = self.progress(looks, metric, material_shift(metric, levels, margin), days.end)
        if finding.period and finding.status > Status.GOOD and self.scene.up_to_date:
            change = change_of(metric, self.scene.read(incident.scope, finding.period), levels, margin)
            return finding._replace(text=describe(metric, change, finding.period) if change else "")
        return finding

    @staticmethod
    def progress(looks: list[Look], metric: Metric, material: float, end: int) -> Finding:
        """Whether an incident goes on, by ever longer looks back into it."""
        whole = looks[-1]
        over = recovery(with_depths(looks, material), material)
        if over is None and whole.shift < material / 2:
            over = whole
        if over:
            return Finding(Status.GOOD, "", metric.key, Period(over.start, end), "recovered")
        shown = next((look for look in looks if end - look.start >= 7 * DAY), whole)
        sure = shown.shift > material and shown.z > SURE
        return Finding(Status.BAD if sure else Status.DOUBTFUL, "", metric.key, Period(shown.start, end))


def describe(metric: Metric, change: Change, period: Period) -> str:
    value = f"{metric.title} is {with_interval(change.estimate)} over {duration_text(period.end - period.start)}"
    return f"{value}, against a reference of {number(change.reference)}."
