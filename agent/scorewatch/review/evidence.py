"""What a review is about: one period of one monitor, and what it can be compared with."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from scorewatch.alerts.engine import Engine
from scorewatch.alerts.incident import Incident
from scorewatch.formatting import number, with_interval
from scorewatch.review.document import Ruling
from scorewatch.stats.change import Change, Levels, change_of, levels_of
from scorewatch.stats.metric import Metric
from scorewatch.stats.reading import Reading
from scorewatch.time import FOREVER, date_text
from scorewatch.windows.history import Period
from scorewatch.windows.panes import WHOLE, Scope

# A review looks once a week, where rules look every hour, so it needs less than they do to be as sure.
SURE = 2.8


class Evidence:
    """The readings of a period and of the one before it, and the tests that a verdict is made of."""

    def __init__(self, engine: Engine, period: Period, scope: Scope = WHOLE, latest: bool = False) -> None:
        """With `latest`, the period is the newest there is, so what is wrong right now counts too."""
        self.engine = engine
        self.period = period
        self.scope = scope
        self.latest = latest
        self.history = engine.history
        self.config = engine.config
        self.catalogue = engine.history.catalogue
        self.leads = engine.history.leads
        self.lead = self.leads[0]
        self.reference = engine.reference
        self.levels: Levels = self.reference.established(scope) if self.reference else {}
        self.earlier = Period(2 * period.start - period.end, period.start)
        # Versions that were rolled back no longer say anything about the model that serves.
        self.without = engine.state.rolled_back

    @property
    def dates(self) -> str:
        return f"{date_text(self.period.start)} to {date_text(self.period.end - 1)}"

    def read(self, scope: Scope | None = None, period: Period | None = None) -> Reading:
        return self.history.over(scope or self.scope, self.history.panes.days(*period or self.period), self.without)

    @cached_property
    def alerts(self) -> list[Incident]:
        """Those about the period's predictions, whenever they fired; and for the latest period, all since."""
        until = FOREVER if self.latest else self.period.end
        return [
            incident
            for incident in self.engine.state.lifecycle.incidents
            if min(incident.since, incident.started) < until and (incident.ended or FOREVER) > self.period.start
            if self._bears_on(incident)
        ]

    def _bears_on(self, incident: Incident) -> bool:
        version = incident.scope.version or incident.blamed_version or incident.paged_as.version
        if self.scope.version is not None and version not in (None, self.scope.version):
            return False
        return self.scope.segment is None or incident.is_model_wide or incident.scope[1:] == self.scope[1:]

    @cached_property
    def standing(self) -> list[Incident]:
        """The alerts that the verdict must answer: those that fire now, or were on at an earlier period's end."""
        if self.latest:
            return [incident for incident in self.alerts if incident.ended is None]
        undone = ("withdrawn", "rolled back", "reference changed", "rule removed")
        return [i for i in self.alerts if i.covered.end >= self.period.end and i.ending not in undone]

    @cached_property
    def now(self) -> Reading:
        return self.read()

    @cached_property
    def before(self) -> Reading:
        return self.read(self.scope, self.earlier)

    @cached_property
    def halves(self) -> tuple[Reading, Reading]:
        """Alternate days: one half to fit a remedy on, and the other to measure it on."""
        days = self.history.panes.days(*self.period)
        even, odd = (self.history.over(self.scope, days[start::2], self.without) for start in (0, 1))
        return even, odd

    @cached_property
    def calibration_map(self) -> dict[str, Any] | None:
        return self.config.task.calibration_map(self)

    def worse_than_chance(self, keys: Sequence[str] = ()) -> Iterator[Ruling]:
        """By the first of these metrics that is defined; by default, of the task's."""
        metrics = self.catalogue.named(*(keys or self.config.task.chance_metrics))
        metric = next((metric for metric in metrics if metric.of(self.now)), None)
        estimate = metric.of(self.now) if metric else None
        if metric is None or estimate is None or estimate.upper is None:
            return
        chance = metric.chance or 0.0
        # A week on which the labels hardly varied is below chance with errors no larger than usual.
        change = self.change(self.lead.key)
        is_usual = change is not None and not change.beyond(2.0) and (self.usual(metric.key) or 0.0) > chance
        if estimate.upper < chance and not is_usual:
            yield "retrain", f"{self.against_reference(metric.key)} That is worse than a model that knows nothing."

    def fallen(self, metrics: list[Metric], why: str = "The fall is both sure and material.") -> Iterator[Ruling]:
        for metric in filter(self.fell, metrics):
            yield "retrain", f"{self.against_reference(metric.key)} {why}"

    def miscalibrated(self) -> Iterator[Ruling]:
        for key in self.config.task.calibration_metrics:
            change = self.change(key, self.config.review.recalibrate)
            if change and change.beyond(SURE):
                reason = f"{self.against_reference(key)} The ordering has held, so the scores have only shifted."
                if (fitted := self.calibration_map) and "log_loss_before" in fitted:
                    losses = f"{number(fitted['log_loss_before'])} to {number(fitted['log_loss_after'])}"
                    reason += f" A calibration map would take log loss from {losses}."
                yield "recalibrate", reason

    def change(self, key: str, margin: float | None = None, reading: Reading | None = None) -> Change | None:
        metric = self.catalogue.metrics.get(key)
        return change_of(metric, reading or self.now, self.levels, margin or self.config.material) if metric else None

    def is_worse(self, key: str | None) -> bool:
        """Surely and materially, whether or not the traffic accounts for it."""
        change = self.change(key) if key else None
        return change is not None and change.beyond(SURE)

    def usual(self, key: str) -> float | None:
        return self.levels[key].value if key in self.levels else None

    def like_for_like(self, metric: Metric, reading: Reading) -> Change | None:
        return self.config.task.like_for_like(metric, reading, self.levels, self.config.material)

    def fell(self, metric: Metric, reading: Reading | None = None) -> Change | None:
        """The change, if the metric is surely and materially worse than the reference, traffic allowed for."""
        reading = reading or self.now
        change = self.change(metric.key, None, reading)
        second = self.like_for_like(metric, reading)
        tests = [second] if second and metric.name == "pr_auc" else [change, second or change]
        return change if all(test and test.beyond(SURE) for test in tests) else None

    def worse_than(self, reading: Reading, other: Reading, margin: float) -> Change | None:
        """The lead metric of one reading against that of another, with any shift in the traffic allowed for."""
        if other.evidence < other.enough:
            return None
        levels = levels_of(other, [self.lead, *self.catalogue.headlines], self.levels)
        plain = change_of(self.lead, reading, levels, margin)
        fair = plain and self.config.task.like_for_like(self.lead, reading, levels, margin)
        return fair if plain and fair and fair.z < plain.z else plain

    def against_reference(self, key: str) -> str:
        metric = self.catalogue[key]
        estimate = metric.of(self.now)
        level = self.levels.get(key)
        if estimate is None:
            return f"{metric.title} is undefined."
        against = f", against a reference of {number(level.value)}" if level else ""
        return f"{metric.title} is {with_interval(estimate)}{against}."
