"""Holds the days whose labels are still coming to older days at the same label age."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from scorewatch.alerts.scene import Scene
from scorewatch.formatting import number, percent, with_interval
from scorewatch.stats.change import Change, Levels, change_of, levels_of
from scorewatch.stats.metric import Metric
from scorewatch.stats.series import Look
from scorewatch.time import DAY, duration_text
from scorewatch.windows.history import Period
from scorewatch.windows.panes import Scope
from scorewatch.windows.projection import AgedDays, Projection

_WINDOWS = (1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 14, 17, 21, 28, 35, 42)  # in days up to now
_FIRST_LOOKS = (6, 12, 28)  # the others are read only if one of these is off
_WORTH_A_LOOK = 1.5  # standard errors

_ALSO_BY_AGE = 2.0
_SUDDEN_WITHIN = 14 * DAY


class YoungChange(NamedTuple):
    period: Period
    change: Change
    projection: Projection

    @property
    def look(self) -> Look:
        return Look(self.period.start, self.change.shift, self.change.error)

    def text(self, metric: Metric) -> str:
        projection = self.projection
        days = duration_text(self.period.end - self.period.start)
        return (
            f"{metric.title} is heading for {with_interval(self.change.estimate)} over the last {days}, against "
            f"{number(self.change.reference)} before. That is by the {round(projection.labels):,} labels that are in "
            f"({percent(projection.share)} of those to come), held against older days at the same label age."
        )


class YoungDays:
    """One metric of the whole model or of one version."""

    def __init__(self, scene: Scene, scope: Scope, metric: Metric, margin: float, since: int) -> None:
        """Its windows begin at `since` or later."""
        self._scene = scene
        self._scope = scope
        self._metric = metric
        self._margin = margin
        self._now = scene.as_of
        self._longest = min(self._now - since, scene.history.settle + 7 * DAY) // DAY

    def _last(self, days: int) -> YoungChange | None:
        return self.over(Period(self._now - days * DAY, self._now)) if days <= self._longest else None

    def over(self, period: Period, older: AgedDays | None = None) -> YoungChange | None:
        """With `older`, against those days in place of the reference."""
        projection = self._scene.projection(self._scope, period, self._now, older)
        levels = self._levels(against_reference=older is None)
        change = projection and projection.change(self._metric, projection.by_count, levels, self._margin)
        return YoungChange(period, change, projection) if projection and change else None

    def _levels(self, against_reference: bool) -> Levels:
        levels = self._scene.levels()
        return levels if against_reference else {key: replace(each, established=False) for key, each in levels.items()}

    def fall(self, z: float, least_days: int) -> YoungChange | None:
        """The surest window on which it has been lastingly worse."""
        first = [self._last(days) for days in {min(days, self._longest) for days in _FIRST_LOOKS}]
        if not any(found.change.beyond(_WORTH_A_LOOK, 0.5) for found in first if found):
            return None
        all_found = [self._last(days) for days in _WINDOWS if days >= least_days]
        sure = [found for found in all_found if found and found.change.beyond(z + _extra_doubt(found))]
        sure.sort(key=lambda found: -found.change.z)
        return next((found for found in sure if self.is_the_models(found) and self._lasts(found, least_days)), None)

    def beginning(self, found: YoungChange) -> tuple[int, str]:
        """When a fall began. It is gradual if that is long ago, or if the days before its window had a part of it."""
        start = found.period.start
        before = self.over(Period(start - _SUDDEN_WITHIN, start))
        if before and before.change.z > _ALSO_BY_AGE and before.change.shift > found.change.shift / 4:
            return before.period.start, "gradual"
        return start, "sudden" if self._now - start <= _SUDDEN_WITHIN else "gradual"

    def is_the_models(self, found: YoungChange) -> bool:
        """It must stand whether the number of labels tells of delay or of outcomes, and with traffic allowed for."""
        projection = found.projection
        config = self._scene.history.config
        by_age = projection.change(self._metric, projection.by_age, self._scene.levels(), self._margin)
        now = projection.by_count.now
        then = projection.by_count.then
        levels = levels_of(then, [self._metric, *config.catalogue.headlines], {})
        plain = change_of(self._metric, now, levels, self._margin)
        fair = config.task.like_for_like(self._metric, now, levels, self._margin)
        if plain and fair and fair.shift < 0.75 * min(plain.shift, 2 * plain.material):
            return False
        return by_age is not None and by_age.beyond(_ALSO_BY_AGE, 0.75)

    def _lasts(self, found: YoungChange, least_days: int) -> bool:
        """Each part of the window must be worse too, the parts having about as many labels as each other."""
        if least_days < 2:
            return True
        young = found.projection.young
        through = np.cumsum(young.labels_by_day)
        parts = 2 if len(young.days) < 10 else 3
        lasts = np.abs(through[:, None] - through[-1] * np.arange(1, parts) / parts).argmin(axis=0)
        edges = [found.period.start, *(young.days[last].start + DAY for last in lasts.tolist()), found.period.end]
        changes = (self.over(Period(start, end), found.projection.older) for start, end in pairwise(edges))
        gap = self._gap_to_reference(found)
        return all(part and part.change.shift + gap > found.change.shift / 3 for part in changes)

    def _gap_to_reference(self, found: YoungChange) -> float:
        """How much worse than the reference the older days are themselves."""
        own = self.over(found.period, found.projection.older)
        return found.change.shift - own.change.shift if own else 0.0

    def looks(self, since: int) -> list[YoungChange]:
        """Ever longer ones, the last of all days since then."""
        longest = min((self._now - since) // DAY, self._longest, _WINDOWS[-1])
        lengths = [*(days for days in (4, 7, 14, 28) if days < longest), longest]
        return [found for found in map(self._last, lengths) if found]

    @property
    def known(self) -> bool:
        return any(self._last(min(days, self._longest)) for days in _FIRST_LOOKS)


def _extra_doubt(found: YoungChange) -> float:
    """In standard errors, for being tested beside the settled days. Over a week, waiting a day more costs less."""
    return 0.5 if found.period.end - found.period.start <= 7 * DAY else 1.0
