"""Learns the reference from the first settled days, lets it grow with healthy ones, and follows a better model.

It never learns a slide. Days are taken in only after a wait, never if an alert covers them, and only as long as the
reference stays within chance of the best that it has been.
"""

import math
from collections.abc import Callable, Collection
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from scorewatch.config.monitor import MonitorConfig
from scorewatch.reference.building import averaged, build
from scorewatch.reference.healthy import noise_of, outside, spells
from scorewatch.reference.reference import Reference, laid_over, stated
from scorewatch.stats.change import Level, Levels, material_shift, scaled
from scorewatch.stats.metric import Metric
from scorewatch.stats.noise import Noise
from scorewatch.stats.series import LONGEST_WINDOW, Baseline, Stretch, beginning, windows
from scorewatch.time import DAY, FOREVER, NEVER
from scorewatch.windows.blocks import Blocks
from scorewatch.windows.history import History, Period, Trust, overlaps
from scorewatch.windows.panes import WHOLE, Scope
from scorewatch.windows.versions import last_change

WAIT = 14 * DAY  # before an established reference takes in a day, which gives a fall in it the time to be noticed
_FIRST_DAYS = 3
_LEAST_RARE_DAYS = 7
_LEAST_GROWTH = 14  # days
_MOST_GROWTH = 91
_GROWTH = 0.25  # of the days that it has
_SLACK = 1.5  # standard errors by which it may be worse than at its best
# A better model must show this surely, in standard errors, and for this long. A deploy needs less.
_BETTER = 4.5
_BETTER_DAYS = 21
_BETTER_VERSION = 3.0
_BETTER_VERSION_DAYS = 5


class Lesson(NamedTuple):
    """What learning goes by."""

    history: History
    blocks: Blocks
    watched: list[Metric]
    troubled: Callable[[Scope], list[Period]]
    without: Collection[str]


class Learning(msgspec.Struct):
    """The learned reference, and what a user has laid over it."""

    reference: Reference | None = None
    days: list[int] = []  # healthy ones that it has yet to take in; or while it is first learned, all
    next_day: int = NEVER
    restarts: list[int] = []  # when it was started anew
    best: dict[Scope, tuple[float, int]] = {}  # the lead metric's best level on the test's scale, and its days
    given: Reference | None = None
    stated: dict[str, float] = {}

    def in_force(self, config: MonitorConfig) -> Reference | None:
        reference = laid_over(self.given, self.reference) if self.given else self.reference
        if self.stated:
            reference = laid_over(stated(self.stated, "values"), reference)
        if config.reference == "model_card":
            reference = laid_over(stated(config.model_card, "model card"), reference)
        return reference

    @property
    def established(self) -> bool:
        return self.reference is not None and self.reference.source != "learning"

    @property
    def since(self) -> int:
        return self.restarts[-1] if self.restarts else NEVER

    def restart(self, day: int) -> None:
        self.restarts = [*(earlier for earlier in self.restarts if earlier < day), day]
        self.forget()

    def forget(self) -> None:
        """What was learned since the last restart will be learned again."""
        self.reference = None
        self.days = []
        self.best = {}
        self.next_day = self.since

    def rests_on(self, period: Period) -> bool:
        taken = self.reference.period if self.reference else None
        return taken is not None and period.start < taken[1] and period.end > self.since

    def advance(self, lesson: Lesson, end: int) -> bool:
        """Go through the days up to `end`. Says whether the reference has changed."""
        history = lesson.history
        before = self.reference
        troubled = lesson.troubled(WHOLE)
        for day in history.panes.days(max(self.next_day, history.kept_from), end):
            if self.established and day + DAY + WAIT > end:
                break
            self.next_day = day + DAY
            if not overlaps(day, troubled) and history.day(WHOLE, day, FOREVER, Trust.COMPLETE, lesson.without).samples:
                self.days.append(day)
                self._grow(lesson) if self.established else self._begin(lesson)
        if self.established and not overlaps(end - DAY, troubled) and (since := self._better_since(lesson)):
            self.restart(since)
            self.days = [day for day in history.panes.days(since, end) if not overlaps(day, troubled)]
            self.next_day = end
            self._establish(lesson)
        return self.reference is not before

    def _begin(self, lesson: Lesson) -> None:
        count = len(self.days)
        wanted = lesson.history.config.reference_days
        is_rare = count >= _LEAST_RARE_DAYS and self.days[-1] - self.days[0] >= 2 * wanted * DAY  # as weekly scoring is
        if count >= wanted or is_rare:
            if count < 2 * wanted or not count % 7:
                self._establish(lesson)
            return
        # The latest days may hold a fall that has yet to last.
        days = self.days[: max(count - lesson.history.config.persistence // DAY, _FIRST_DAYS)]
        if len(days) >= (self.reference.days if self.reference else 0) * (1 + _GROWTH):
            found = build(lesson.history, days, "learning", lesson.watched, lesson.without)
            self.reference = found and self._with_noise(_with_block_bias(found, lesson), lesson)

    def _establish(self, lesson: Lesson) -> None:
        self._leave_out_spells(lesson)
        if found := self.days and build(lesson.history, self.days, "learned", lesson.watched, lesson.without):
            self.reference = replace(found, levels={}, segments={}, days=0)
            self._take_in(found, lesson)

    def _leave_out_spells(self, lesson: Lesson) -> None:
        series = lesson.blocks.series(WHOLE, lesson.history.leads[0].key)
        found = spells(outside(series, [Period(NEVER, self.since), *lesson.troubled(WHOLE)]))
        self.days = [day for day in self.days if not overlaps(day, found)]

    def _grow(self, lesson: Lesson) -> None:
        assert self.reference
        due = min(max(_GROWTH * self.reference.days, _LEAST_GROWTH), _MOST_GROWTH)
        if len(self.days) >= due and not len(self.days) % 7:
            self.days = [day for day in self.days if not overlaps(day, lesson.troubled(WHOLE))]
            self._leave_out_spells(lesson)
            found = self.days and build(lesson.history, self.days, "learned", lesson.watched, lesson.without)
            if found:
                self._take_in(found, lesson)

    def _take_in(self, found: Reference, lesson: Lesson) -> None:
        assert self.reference
        old = self.reference
        found = _with_block_bias(found, lesson)
        assert found.period
        levels = {}
        for scope in found.scopes:
            own_trouble = scope != WHOLE and any(overlaps(day, lesson.troubled(scope)) for day in self.days)
            both = averaged(old.of(scope), found.of(scope))
            if not own_trouble and self._is_no_slide(scope, both, lesson.history.leads[0]):
                levels[scope] = both
        grown = old.with_levels(levels)
        if WHOLE in levels:
            period = (old.period[0] if old.period else found.period[0]), found.period[1]
            grown = replace(grown, period=period, days=old.days + found.days)
        if WHOLE in levels and old.calibration is None:
            grown = replace(grown, histogram=found.histogram, calibration=found.calibration, estimated=found.estimated)
        self.reference = self._with_noise(grown, lesson)
        self.days = []

    def _is_no_slide(self, scope: Scope, levels: Levels, lead: Metric) -> bool:
        if (level := levels.get(lead.key)) is None:
            return True
        value, slope = scaled(lead, level.value)
        if math.isnan(value):
            return True
        if lead.better == "centred":
            value = abs(value)
        best, days = self.best.get(scope, (math.inf, level.days))
        days = max(days, 1)
        sampling = level.variance * slope**2 * max(level.days / days, 1.0)
        variance = sampling + level.noise.beyond_sampling(days) if level.noise else sampling * level.dispersion
        if value < best:
            self.best[scope] = value, level.days
        return value <= best + _SLACK * math.sqrt(variance)

    def _with_noise(self, reference: Reference, lesson: Lesson) -> Reference:
        """Each watched level with the noise of all healthy blocks so far, whether or not it took them in."""
        levels = {}
        for scope in reference.scopes:
            troubled = lesson.troubled(scope)
            levels[scope] = dict(reference.of(scope))
            for metric in lesson.watched:
                if (level := levels[scope].get(metric.key)) is None:
                    continue
                noise = noise_of(lesson.blocks.series(scope, metric.key), troubled, self.next_day, self.restarts)
                levels[scope][metric.key] = replace(level, noise=noise)
        return reference.with_levels(levels)

    def _better_since(self, lesson: Lesson) -> int | None:
        """The day from which the lead metric has been lastingly better than the reference."""
        assert self.reference
        lead = lesson.history.leads[0]
        level = self.reference.levels.get(lead.key)
        if level is None or level.noise is None or lead.better not in ("higher", "lower"):
            return None
        series = lesson.blocks.series(WHOLE, lead.key)
        baseline = baseline_of(lead, level, level.noise)
        material = material_shift(lead, self.reference.levels, lesson.history.config.material)
        if not series.size or not baseline.centre - series.values[-1] > material / 2:
            return None
        deploy = last_change(lesson.history, int(series.ends[-1]) * DAY)
        if deploy and deploy[1] > self.since:
            own = series.where(series.starts >= deploy[1] / DAY)
            blocks = min(own.size, LONGEST_WINDOW)
            stretch = Stretch(own, blocks, baseline, -1) if blocks >= 3 else None
            if stretch and stretch.days >= _BETTER_VERSION_DAYS and stretch.lasts(material, _BETTER_VERSION):
                return stretch.look.start
        for blocks in windows(series, _BETTER_DAYS):
            stretch = Stretch(series, blocks, baseline, -1)
            if stretch.look.start > self.since and stretch.lasts(material, _BETTER):
                return max(beginning(series, baseline, -1)[0], stretch.look.start)
        return None


def _with_block_bias(found: Reference, lesson: Lesson) -> Reference:
    assert found.period
    levels = {}
    for scope in found.scopes:
        levels[scope] = dict(found.of(scope))
        others = [Period(NEVER, found.period[0]), *lesson.troubled(scope)]
        for metric in lesson.watched:
            own = outside(lesson.blocks.series(scope, metric.key), others, found.period[1])
            own = outside(own, spells(own))
            if own.size > 1 and (level := levels[scope].get(metric.key)):
                bias = float(own.values.mean()) - scaled(metric, level.value)[0]
                levels[scope][metric.key] = replace(level, block_bias=0.0 if math.isnan(bias) else bias)
    return found.with_levels(levels)


def baseline_of(metric: Metric, level: Level, noise: Noise) -> Baseline:
    centre, slope = scaled(metric, level.value)
    blocks = level.days / noise.days if level.days else math.inf
    if level.days == 1 and level.variance and slope:  # a holdout has no times, so its rows say how much it is worth
        blocks = noise.sampling / (level.variance * slope**2)
    return Baseline(centre + level.block_bias, max(blocks, 1.0), noise)
