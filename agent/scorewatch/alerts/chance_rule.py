"""Rules that compare a model with one that knows nothing.

A day on which the labels hardly vary falls below chance with errors no larger than usual. So these rules page only
where the errors have grown too, or where it persists.
"""

import math
from functools import lru_cache
from operator import add
from typing import ClassVar

import numpy as np

from scorewatch.alerts.incident import Incident
from scorewatch.alerts.rule import GOOD, UNKNOWN, Finding, Findings, Rule, RulePace, Status, Subject
from scorewatch.alerts.scene import Scene
from scorewatch.columns import Array
from scorewatch.config.rules import RuleOptions
from scorewatch.config.values import Severity
from scorewatch.formatting import number, with_interval
from scorewatch.stats.change import Change, scaled
from scorewatch.stats.metric import Metric
from scorewatch.stats.reading import Reading
from scorewatch.stats.series import windows
from scorewatch.stats.timeline import Timeline
from scorewatch.time import DAY, FOREVER, duration_text, floor
from scorewatch.windows.history import Period
from scorewatch.windows.panes import WHOLE, Scope

_SURELY_BELOW = 4.5  # standard errors
_SURELY_GROWN = 6.0  # within a day
_DAY_ROWS = 200  # fewer, or a day that is not surely below chance, must be wrong by far more
_LEAST_ROWS = 10
_LONGEST_LOOK_BACK = 14 * DAY  # for so many rows
_FAR_MORE = 3.0
_PERSISTS = 28 * DAY
_FROM_THE_START = 3 * DAY


class ChanceRule(Rule):
    """Needs no reference, so it stands guard from the first settled pane. It takes the first metric that is defined."""

    severity: Severity = "critical"
    default_margin = 0.0
    subject: ClassVar[Subject] = "quality"
    pace: RulePace = "settled"
    family = "model"
    onset = "sudden"
    growth: ClassVar[float]  # how many times the usual loss is no longer a storm's

    def __init__(self, scene: Scene, options: RuleOptions) -> None:
        super().__init__(scene, options)
        self._losses_of = lru_cache(1)(self._losses)

    @property
    def keep_firing_for(self) -> int:
        given = self.options.keep_firing_for
        return min(*self.config.windows, DAY) if given is None else given

    def metrics(self) -> list[Metric]:
        raise NotImplementedError

    def shortfall(self, short: float, error: float, reading: Reading) -> tuple[float, float]:
        """How far below chance a value is, and its standard error, on the scale on which it is tested."""
        return short, error

    def growth_of(self, metric: Metric, reading: Reading, factor: float) -> Change | None:
        """How much the errors have grown. It is material from `factor` times their usual size. None without a level."""
        raise NotImplementedError

    def is_hopeless(self, reading: Reading) -> bool:
        """With no history to go by: whether one day below chance can only be a fault."""
        return True

    def next_look(self, after: int) -> int:
        """The hours at which the last day's loss is far above the reference's."""
        day = floor(after, DAY)
        today, yesterday = (self.history.day(WHOLE, each) for each in (day, day - DAY))
        if today.samples + yesterday.samples < _LEAST_ROWS:
            return FOREVER
        if firing := self.scene.firing(self.name):  # a fix is likeliest in the first days
            recent = any(after < incident.noticed_to + 7 * DAY for incident in firing.values())
            return floor(after, self.scene.slot) + self.scene.slot if recent else FOREVER
        usual = self.config.task.usual_loss(self.scene.levels())
        evidence = min(map(add, today.tally, yesterday.tally))
        if usual is None or evidence < _least_evidence(today):
            return FOREVER
        timeline = self.scene.timeline(WHOLE, day, self.pace)
        high = timeline.ends[(self._losses_of(timeline) > self.growth * usual) & (timeline.ends > after)]
        return int(high[0]) if len(high) else FOREVER

    def _losses(self, timeline: Timeline) -> Array:
        """Over the day up to each slot's end."""
        spans = timeline.spans(timeline.starts.searchsorted(timeline.ends - DAY), np.arange(len(timeline.ends)))
        return self.config.task.reading_type.losses(spans)

    def judge(self, clock: int) -> Findings:
        scene = self.scene
        period = self._latest(floor(clock, scene.slot))
        versions = scene.serving(period)
        scopes = [WHOLE, *map(Scope, versions)] if len(versions) > 1 else [WHOLE]
        firing = scene.firing(self.name)
        return {scope: self._judge_scope(scope, period, firing.get(scope)) for scope in scopes}

    def _latest(self, end: int) -> Period:
        """The last day. For a model with only a few rows a day, at midnight, as many days as hold enough."""
        last_day = Period(end - DAY, end)
        if end % DAY:
            return last_day
        rows = 0
        for day in range(end - DAY, end - _LONGEST_LOOK_BACK - 1, -DAY):
            labelled = self.history.day(WHOLE, day).samples
            if labelled >= _LEAST_ROWS:  # so it is no such model
                break
            rows += labelled
            if rows >= _LEAST_ROWS:
                return Period(day, end)
        return last_day

    def below_chance(self, reading: Reading, period: Period, z: float = _SURELY_BELOW) -> Finding:
        if reading.evidence < _least_evidence(reading):
            return UNKNOWN
        for metric in self.metrics():
            estimate = metric.of(reading)
            if estimate is None or estimate.variance is None:
                continue
            chance = metric.chance or 0.0
            if estimate.value >= chance:
                return GOOD
            short, error = self.shortfall(chance - estimate.value, math.sqrt(estimate.variance), reading)
            value = f"{metric.title} is {with_interval(estimate)} over {duration_text(period.end - period.start)}"
            sure = short > self.margin and short > z * error
            relation = "below" if sure else "no better than"
            text = f"{value}: {relation} the {number(chance)} of a model that knows nothing."
            return Finding(Status.BAD if sure else Status.DOUBTFUL, text, metric.key, period)
        return UNKNOWN

    def _judge_scope(self, scope: Scope, day: Period, incident: Incident | None) -> Finding:
        reading = self.scene.read(scope, day)
        finding = self.below_chance(reading, day)
        if finding.status > Status.GOOD and finding.metric:
            sure = finding.status == Status.BAD and reading.samples >= _DAY_ROWS
            metric = self.config.catalogue[finding.metric]
            grown = self.growth_of(metric, reading, self.growth * (1.0 if sure else _FAR_MORE))
            if grown.beyond(_SURELY_GROWN) if grown else sure and self.is_hopeless(reading):
                anew = incident is None and self._is_a_step(scope, day, finding.metric, grown)
                return finding._replace(status=Status.BAD, anew=anew)
        if incident:
            return self._follow(incident, finding, reading, day)
        longer = self._judge_days(scope, day.end) if finding.status != Status.GOOD and not day.end % DAY else UNKNOWN
        return longer if longer.status == Status.BAD else min(max(finding, longer, key=_status), GOOD, key=_status)

    def _is_a_step(self, scope: Scope, day: Period, key: str, grown: Change | None) -> bool:
        """Whether it is as much worse than the week before, which may have been bad already."""
        end = floor(day.start, DAY)
        before = self.growth_of(self.config.catalogue[key], self.scene.read(scope, Period(end - 7 * DAY, end)), 2.0)
        return not (grown and before) or grown.shift - before.shift > grown.material

    def _judge_days(self, scope: Scope, end: int) -> Finding:
        """Several days in a row with errors that have grown, or weeks whatever the errors."""
        scene = self.scene
        told = scene.told_until(self.name, scope)
        for metric in self.metrics():
            series = scene.blocks.series(WHOLE, metric.key)
            series = series.where(series.starts >= max(end - _PERSISTS, told) // DAY)
            if not series.size:
                continue
            if series.ends[-1] != end // DAY:
                return GOOD
            below = series.values > scaled(metric, metric.chance or 0.0)[0]
            start = int(series.starts[0]) * DAY
            from_the_start = start <= self.history.state.first and end - start >= _FROM_THE_START and below.all()
            persists = end - start >= _PERSISTS - 7 * DAY and below.mean() >= 0.8 and below[-1]
            if from_the_start or persists:
                finding = self.below_chance(scene.read(scope, Period(start, end)), Period(start, end))
                if finding.status == Status.BAD:
                    return finding._replace(onset="sudden" if from_the_start else "gradual")
            lengths = windows(series, self.config.persistence // DAY)
            if lengths and below[-lengths[0] :].all():
                period = Period(int(series.starts[-lengths[0]]) * DAY, end)
                days = self.history.panes.days(*period)
                parts = [Period(period.start, days[len(days) // 2]), Period(days[len(days) // 2], end), period]
                grown = [
                    self.growth_of(metric, scene.read(scope, part), 2.0) for part in parts if part.start < part.end
                ]
                if all(each and each.beyond(0.0) for each in grown) and grown[-1] and grown[-1].z > _SURELY_BELOW:
                    return self.below_chance(scene.read(scope, period), period)
            return GOOD
        return UNKNOWN

    def _follow(self, incident: Incident, finding: Finding, reading: Reading, day: Period) -> Finding:
        """It is over once the errors are back to their size, or the days since are no longer below chance."""
        metric = self.config.catalogue.metrics.get(incident.metric or "")
        grown = metric and self.growth_of(metric, reading, 1.5)
        if grown and incident.onset == "sudden":
            return finding if grown.beyond(0.0) or finding.status == Status.UNKNOWN else GOOD
        if finding.status == Status.GOOD and incident.onset == "sudden":
            return GOOD
        week = Period(floor(max(day.end - 2 * 7 * DAY, incident.since), DAY), floor(day.end, DAY))
        return self.below_chance(self.scene.read(incident.scope, week), week)


def _least_evidence(reading: Reading) -> int:
    """Fewer will do where every row is evidence."""
    return _LEAST_ROWS if len(reading.tally) == 1 else reading.enough


def _status(finding: Finding) -> Status:
    return finding.status
