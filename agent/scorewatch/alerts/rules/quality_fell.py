"""The lead metric has really fallen."""

from statistics import median

from scorewatch.alerts import deploys
from scorewatch.alerts.deploys import WATCHED_FOR
from scorewatch.alerts.expectation import harder_rows_explain
from scorewatch.alerts.fall_rule import FallRule, describe
from scorewatch.alerts.incident import Incident
from scorewatch.alerts.rule import GOOD, Finding, Runbook, Status
from scorewatch.alerts.settled_days import SettledDays
from scorewatch.alerts.young_days import YoungDays
from scorewatch.stats.change import Change, change_of, is_logarithmic, material_shift
from scorewatch.stats.metric import Metric
from scorewatch.stats.reading import Reading
from scorewatch.stats.series import Look, recovery
from scorewatch.time import DAY, NEVER, ceil, floor
from scorewatch.windows.history import Period, Trust
from scorewatch.windows.panes import WHOLE, Scope
from scorewatch.windows.versions import Deploy

# A few days say little of what is normal, so margins are this much wider while a reference is learned.
_LEARNING_MARGIN = 2.0
_LEARNING_LOSS_MARGIN = 8.0
_TWO_SIDED_MARGIN = 3.0  # for a fact about the traffic that leads for want of a measure of quality
# A collapse need not last. No storm makes a loss this many times larger, or takes this much of a model's skill.
_COLLAPSE_FACTOR = 8.0
_COLLAPSE_SHARE = 0.75
_COLLAPSE_SURE = 7.0
_CLEARLY = 4.0  # standard errors by which a segment has fallen further than the others


class QualityFell(FallRule):
    name = "QualityFell"
    severity = "critical"
    family = "model"
    reads_young_days = True
    runbook = Runbook(
        fires=(
            "The lead metric is materially, surely and lastingly worse than the reference, for the whole model, one "
            "version or one segment value, and harder traffic does not explain it. Or a new version is worse than the "
            "days just before it. Where labels are slow, young days are judged at equal label age."
        ),
        margin="the monitor's `material`, 0.1; twice that while the reference is learned, and eight times for a loss",
        steps=(
            "If it names a version, roll that back. The alert then ends by itself.",
            "If it names a feature or a segment, check those inputs and their labels.",
            "If the onset is gradual, it can wait for the morning. `scorewatch report -c {config} --monitor {monitor}` "
            "says what retraining would gain.",
            "If the new level is acceptable, `scorewatch reference learn {monitor} -c {config}` accepts it.",
        ),
    )

    def metrics(self) -> list[Metric]:
        return self.history.leads

    def scopes(self) -> list[Scope]:
        """A lone version is the pool, and a version's track is kept only while it serves beside others."""
        scene = self.scene
        recent = (self.history.state.settled - 7 * DAY) // DAY * DAY
        tracks = [scope for scope, track in scene.blocks.state.tracks.items() if track.start >= recent or track.tally]
        canaries = [Scope(deploy.version) for deploy in self._new_deploys() if not self._took_over(deploy)]
        scopes = dict.fromkeys([WHOLE, *tracks, *canaries, *scene.firing(self.name)])
        return [scope for scope in scopes if scope.version not in scene.rolled_back]

    def _new_deploys(self) -> list[Deploy]:
        scene = self.scene
        settled = self.history.state.settled
        now = max(scene.as_of, settled) if scene.young.matters else settled
        new = scene.deploys_between(settled - WATCHED_FOR, now)
        entries = self.history.state.versions.entries
        # One that was replaced days ago has had its looks, and would only be told of too late.
        return [d for d in new if d.version not in scene.rolled_back and entries[d.version].last > now - 2 * DAY]

    def _took_over(self, deploy: Deploy) -> bool:
        """Whether it has had most of the traffic since it began."""
        end = max(self.scene.as_of if self.scene.young.matters else NEVER, self.history.state.settled)
        start = ceil(deploy.at, self.history.state.steps[0].finest)
        end = min(end, self.history.state.versions.entries[deploy.version].last + 1)
        period = Period(start, end) if start < end else Period(floor(deploy.at, DAY), end)
        own, everything = (self.scene.read(scope, period, Trust.ANY) for scope in (Scope(deploy.version), WHOLE))
        return 2 * own.predictions > everything.predictions or start >= end

    def basis(self, scope: Scope) -> object:
        if scope.segment is not None:
            return super().basis(scope)
        edge = self.history.state.settled if self._new_deploys() else None
        return super().basis(scope), edge, self.scene.as_of if self.scene.young.matters else None

    def next_look(self, after: int) -> int:
        return deploys.next_look(self.scene, after)

    def margin_of(self, metric: Metric, established: bool) -> float:
        if metric.better == "neither" and metric.key not in self.config.lead:
            return self.margin * _TWO_SIDED_MARGIN
        if established:
            return self.margin
        return self.margin * (_LEARNING_LOSS_MARGIN if metric.better == "lower" else _LEARNING_MARGIN)

    def _young(self, scope: Scope, metric: Metric, margin: float) -> YoungDays | None:
        if scope.segment is not None or not self.scene.young.matters or self.history.state.loading:
            return None
        return YoungDays(self.scene, scope, metric, margin, self.scene.told_until(self.name, scope))

    def find(self, scope: Scope, metric: Metric, days: SettledDays, margin: float, z: float) -> Finding:
        if found := self._bad_deploy(scope, metric, margin, NEVER):
            return found
        least_days = self.config.persistence // DAY
        young = self._young(scope, metric, margin)
        if young and (fall := young.fall(z, least_days)):
            since, onset = young.beginning(fall)
            return Finding(Status.BAD, fall.text(metric), metric.key, Period(since, fall.period.end), onset)
        finding = self.find_settled(scope, metric, days, margin, z, least_days)
        if finding.status == Status.GOOD and (collapse := self._collapse_margin(metric)):
            finding = self.find_settled(scope, metric, days, collapse, _COLLAPSE_SURE, 1)
        if scope.segment is not None and finding.status == Status.BAD:  # it is news even while all is bad
            material = material_shift(metric, self.scene.levels(scope), margin)
            return finding._replace(anew=days.further_fall(NEVER, material, z + 1, least_days) is not None)
        if young and finding.status == Status.BAD and finding.period:  # it may be over by the time it has settled
            depth = days.looks(finding.period.start)[-1].shift
            material = material_shift(metric, self.scene.levels(scope), margin)
            if recovery([(found.look, depth) for found in young.looks(finding.period.end)], material):
                return GOOD
        return GOOD if finding.status == Status.UNKNOWN and young and young.known else finding

    @staticmethod
    def _collapse_margin(metric: Metric) -> float | None:
        if metric.better == "neither":
            return None
        if is_logarithmic(metric):
            return _COLLAPSE_FACTOR - 1
        return _COLLAPSE_SHARE if metric.better == "higher" and metric.name.endswith(("pr_auc", "f1")) else None

    def _bad_deploy(self, scope: Scope, metric: Metric, margin: float, not_before: int) -> Finding | None:
        for deploy in self._new_deploys() if scope.segment is None else ():
            if deploy.at <= not_before or deploy.at < self.scene.told_until(self.name, scope):
                continue
            if scope.version not in (None, deploy.version):
                continue
            found = deploys.hurt(self.scene, deploy, metric, margin, not_before)
            if found and (scope == WHOLE) == self._took_over(deploy):
                return Finding(Status.BAD, found.text, metric.key, found.period, "sudden", deploy.version, anew=True)
        return None

    def confirms(self, scope: Scope, metric: Metric, reading: Reading, change: Change, z: float) -> bool:
        if not change.beyond(0.0, 0.75):
            return False
        margin = self.margin_of(metric, self.scene.levels(scope)[metric.key].established)
        fair = self.config.task.like_for_like(metric, reading, self.scene.levels(scope), margin)
        if fair and not fair.beyond(min(z - 0.5, 0.75 * change.z), 0.9):
            return False
        end = floor(self.history.state.settled, DAY)
        period = Period(end - ceil(reading.span, DAY), end)
        if scope.segment is not None:
            return self._stands_out(scope, metric, change, period)
        assert self.scene.reference

        def read(part: Scope) -> Reading:
            return reading if part == WHOLE else self.scene.read(part._replace(version=scope.version), period)

        return harder_rows_explain(self.history, self.scene.reference, metric, change, read, period) is None

    def _stands_out(self, scope: Scope, metric: Metric, change: Change, period: Period) -> bool:
        """A segment that has only fallen along with the others is part of a model-wide fall, and starts nothing."""

        def shifts(scopes: list[Scope]) -> list[float]:
            changes = (change_of(metric, self.scene.read(s, period), self.scene.levels(s), 1.0) for s in scopes)
            return [found.shift for found in changes if found]

        peers = [other for other in self.history.tracked_segments(period) if other.segment == scope.segment]
        others = shifts([other for other in peers if other != scope]) or shifts([WHOLE]) or [0.0]
        return change.shift - median(others) > max(_CLEARLY * change.error, change.material)

    def follow(self, incident: Incident, metric: Metric, days: SettledDays, margin: float, z: float) -> Finding:
        scope = incident.scope
        if found := self._bad_deploy(scope, metric, margin, max(incident.since, incident.noticed_to - DAY)):
            return found
        young = self._young(scope, metric, margin)
        if young and (found_young := young.looks(incident.since)):
            finding = self.progress(
                [f.look for f in found_young], metric, found_young[0].change.material, self.scene.as_of
            )
            shown = next((f for f in found_young if finding.period and f.period.start == finding.period.start), None)
            return finding._replace(text=shown.text(metric)) if shown else finding
        if news := self._further_fall(incident, metric, days, margin, z) or self._mended(incident, metric, margin):
            return news
        finding = super().follow(incident, metric, days, margin, z)
        if finding.status == Status.UNKNOWN and self._bad_deploy(scope, metric, margin, NEVER):
            return Finding(Status.DOUBTFUL)
        return finding

    def _further_fall(
        self, incident: Incident, metric: Metric, days: SettledDays, margin: float, z: float
    ) -> Finding | None:
        if not days.known or incident.scope.segment is not None:
            return None
        levels = self.scene.levels()
        material = material_shift(metric, levels, margin)
        further = days.further_fall(incident.since, material, z + 1, self.config.persistence // DAY)
        if further is None or further.start < incident.noticed_to:
            return None
        period = Period(further.start, days.end)
        change = change_of(metric, self.scene.read(incident.scope, period), levels, margin)
        text = f"{describe(metric, change, period)} That is a further fall, on top of an earlier one." if change else ""
        return Finding(Status.BAD, text, metric.key, period, "sudden", anew=True) if change else None

    def _mended(self, incident: Incident, metric: Metric, margin: float) -> Finding | None:
        """A fix that comes as a new version need not wait for a whole day of it."""
        scene = self.scene
        later = [deploy for deploy in self._new_deploys() if deploy.at > incident.since and self._took_over(deploy)]
        if not later or incident.scope != WHOLE:
            return None
        deploy = later[-1]
        edge = self.history.state.settled
        during = scene.read(WHOLE, Period(floor(incident.since, scene.slot), floor(deploy.at, scene.slot)))
        since = scene.read(Scope(deploy.version), Period(floor(deploy.at, DAY), edge))
        before, after = (change_of(metric, reading, scene.levels(), margin) for reading in (during, since))
        if before and after and recovery([(Look(deploy.at, after.shift, after.error), before.shift)], after.material):
            return Finding(Status.GOOD, "", metric.key, Period(deploy.at, edge), "recovered")
        return None
