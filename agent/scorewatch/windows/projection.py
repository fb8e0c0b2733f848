"""Young days against older ones at equal label age, and from that the values that they are heading for.

The older days' labels are reweighted, step by step of the ladder of delays, until they are as young as those of the
window. Whatever depends on the delay, be it the class, the score or the lead time, then bears on both sides alike.
With a default label, the outcomes on both sides are also scaled up to their final number.
"""

import math
from functools import cached_property
from typing import Self

import msgspec
import numpy as np

from scorewatch.columns import Array
from scorewatch.stats.accumulator import Accumulator
from scorewatch.stats.change import Change, Levels, compare, levels_of, scaled, unscaled
from scorewatch.stats.intervals import Estimate, Z
from scorewatch.stats.metric import Metric
from scorewatch.stats.noise import ASSUMED_DISPERSION, Noise
from scorewatch.stats.reading import Reading
from scorewatch.time import DAY
from scorewatch.windows.delays import STEPS, AgedDay
from scorewatch.windows.history import History

_LEAST_LABELS_A_STEP = 5  # among the older days, to stand for the window's labels of that step
# Scaled-up outcomes vary more than as many would by themselves, since they no longer add up within each score.
_SCALED_UP_VARIANCE = 2.0
_MOSTLY_IN = 0.85  # from this share of the outcomes on, scaling them up is the more exact way
_DOUBT_OF_AGEING = 0.25  # of the difference that age made to the older days


class AgedDays:
    """Some days as they stood at one time."""

    def __init__(self, history: History, days: list[AgedDay], as_of: int) -> None:
        self.history = history
        self.days = days = [day for day in days if day.steps_seen(as_of, history.settle)]
        self.seen = [day.steps_seen(as_of, history.settle) for day in days]
        self.predictions = sum(day.predictions for day in days)
        # For each step: its labels, and the predictions that are old enough to have them.

        self.exposed = np.zeros(len(STEPS))
        by_day = np.zeros((len(days), len(STEPS)))
        for row, day, seen in zip(by_day, days, self.seen, strict=True):
            self.exposed[:seen] += day.predictions
            row[:seen] = day.labels[:seen]
        self.labels = by_day.sum(axis=0)
        self.labels_by_day = by_day.sum(axis=1)

    def _merged(self, panes: list[Accumulator]) -> Accumulator:
        return Accumulator(self.history.catalogue.reading_type.layouts(segment=True), panes)

    @cached_property
    def _rest(self) -> Accumulator:
        return self._merged([day.rest for day in self.days])

    @cached_property
    def _panes(self) -> dict[int, list[Accumulator]]:
        panes: dict[int, list[Accumulator]] = {}
        for day, seen in zip(self.days, self.seen, strict=True):
            for step, pane in day.steps.items():
                if step < seen:
                    panes.setdefault(step, []).append(pane)
        return panes

    @cached_property
    def _steps(self) -> dict[int, Accumulator]:
        return {step: self._merged(panes) for step, panes in self._panes.items()}

    @cached_property
    def _all_steps(self) -> Accumulator:
        return self._merged([pane for panes in self._panes.values() for pane in panes])

    def fixed(self) -> Self:
        """Merge now, so that it stays as it is when the panes change, and keeps none of them in memory."""
        self._rest = self._rest.copy()
        self._steps = {step: merged.copy() for step, merged in self._steps.items()}
        self._all_steps = self._merged(list(self._steps.values()))
        self._panes = {}
        self.days = [day._replace(rest=self._merged([]), steps={}) for day in self.days]
        return self

    @cached_property
    def rates(self) -> Array:
        """Labels for each prediction, in each step."""
        return np.asarray(self.labels / np.maximum(self.exposed, 1))

    @cached_property
    def as_it_is(self) -> Reading:
        return self.history.merged([self._rest, self._all_steps], len(self.days) * DAY, segment=True)

    def reading(self, factor: float) -> Reading:
        """With its late labels taken so many times."""
        return self.as_it_is if factor == 1 else self._read([self._rest, self._all_steps], [1.0, factor])

    def reweighted(self, labels: Array) -> Reading:
        """As if it had so many labels in each step."""
        factors = (labels / np.maximum(self.labels, 1)).tolist()
        of_rest = factors[0] if self.history.config.default_label is None and self.labels[0] else 1.0
        return self._read([self._rest, *self._steps.values()], [of_rest, *(factors[step] for step in self._steps)])

    def _read(self, parts: list[Accumulator], factors: list[float]) -> Reading:
        reading_type = self.history.catalogue.reading_type
        mixed = reading_type.made_possible(Accumulator(parts[0].layouts, parts, factors))
        return self.history.merged([mixed], len(self.days) * DAY, segment=True)

    @cached_property
    def final(self) -> Reading:
        """With every day as old as the oldest."""
        return self.reweighted(self.rates * self.predictions)


class Pair:
    """A young window, and older days at the same label age."""

    def __init__(self, young: AgedDays, factor: float, then: Reading) -> None:
        """With a default label, the window's outcomes are scaled up by `factor`."""
        self._young = young
        self._factor = factor
        self.then = then

    @cached_property
    def now(self) -> Reading:
        return self._young.reading(self._factor)

    def estimate(self, metric: Metric) -> Estimate | None:
        """The window's value, with at least the variance that the older days would have on as few labels."""
        then = metric.of(self.then)
        as_it_is = self._young.as_it_is
        if then is None or then.variance is None or as_it_is.evidence < as_it_is.enough:
            return None
        variance = then.variance * self.then.evidence / (as_it_is.evidence * self._factor)
        share = min(1 / self._factor, 1.0)
        sample = as_it_is.of_sample(metric.key, share, self.then) if share < 1 else None
        if sample and share < _MOSTLY_IN:
            return Estimate(sample.value, variance=variance + (sample.variance or 0.0))
        now = metric.of(self.now)
        if now is None or now.variance is None:
            return None
        slope = _slope(metric, now)
        variance = max(now.variance, variance * (_slope(metric, then) / slope) ** 2 if slope else 0.0)
        return Estimate(now.value, variance=variance * (1 + _SCALED_UP_VARIANCE * (1 - share) / share))


class Projection:
    """One young window against one set of older days."""

    def __init__(self, young: AgedDays, older: AgedDays) -> None:
        self.young = young
        self.older = older
        self._defaults = young.history.config.default_label is not None
        self._expected = older.rates * young.exposed
        self._final_labels = float(older.rates.sum()) * young.predictions
        self.labels = float(young.labels.sum())
        self.expected_labels = float(self._expected.sum())
        self.share = self.expected_labels / max(self._final_labels, 1e-9)  # that should be in at this age

    @property
    def is_sound(self) -> bool:
        """Whether there are enough labels, and the older days had some as quick as nearly all of them."""
        comparable = float(self.young.labels[self.older.labels >= _LEAST_LABELS_A_STEP].sum())
        enough = self.young.history.catalogue.reading_type.enough
        return self.labels >= enough and self.expected_labels > 0 and comparable >= 0.8 * self.labels

    @cached_property
    def by_age(self) -> Pair:
        """Takes delays to be as they were, so more or fewer labels are a change in the outcomes."""
        return self._pair(self._expected)

    @cached_property
    def by_count(self) -> Pair:
        """Takes the number of labels in each step as it comes, so slow, stalled or bunched ones change nothing."""
        return self._pair(self.young.labels)

    def _pair(self, labels: Array) -> Pair:
        matched = labels * (self.older.labels > 0)
        then = self.older.reweighted(matched / matched.sum() * self.older.rates.sum() * self.older.predictions)
        return Pair(self.young, self._final_labels / float(labels.sum()) if self._defaults else 1.0, then)

    @cached_property
    def _reweighting(self) -> float:
        """Likewise for the older days, whose quick labels stand for all."""
        shares = self.young.labels / self.labels
        effective = 1 / float((shares**2 / np.maximum(self.older.labels, 1)).sum())
        final = float(self.older.rates.sum()) * self.older.predictions
        return 1 + (_SCALED_UP_VARIANCE if self._defaults else 1.0) * max(final / effective - 1, 0.0)

    def change(self, metric: Metric, pair: Pair, levels: Levels, margin: float) -> Change | None:
        """Against the reference if that is established, and otherwise against the older days themselves."""
        now = pair.estimate(metric)
        then, final = (metric.of(reading) for reading in (pair.then, self.older.final))
        if not (now and then and final):
            return None
        level = levels.get(metric.key)
        if level is None or not level.established:
            level = levels_of(self.older.final, [metric], levels)[metric.key]
        value = _aged(metric, now.value, then.value, final.value)
        variance = (now.variance or 0.0) * _slope(metric, now) ** 2
        variance += (then.variance or 0.0) * _slope(metric, then) ** 2 * (self._reweighting - 1)
        estimate = _around(metric, value, variance)
        if level.noise is None:  # thinning by delay parts the labels that come in clusters, so less is assumed
            level = msgspec.structs.replace(level, dispersion=1 + (level.dispersion - 1) * self.share)
        known = levels | {metric.key: level}
        return compare(
            metric,
            estimate,
            self.young.as_it_is.evidence * round(1 / self.share if self._defaults else 1),
            len(self.young.days),
            known,
            margin,
        )

    def estimate(self, metric: Metric, seen: float, noise: Noise | None, later: Self | None = None) -> Estimate | None:
        """The window's final value. `seen` is the share of its predictions that are in the days read.

        Its `later` days have the fewest labels, so where they differ they will come to weigh more than they do now.
        """
        now = self.by_age.estimate(metric)
        then, final = (metric.of(reading) for reading in (self.by_age.then, self.older.final))
        if not (now and then and final) or now.variance is None:
            return None
        value = _aged(metric, now.value, then.value, final.value)
        unseen = 1 - min(self.share * seen, 1.0)
        variance = now.variance * _slope(metric, now) ** 2
        variance += (then.variance or 0.0) * _slope(metric, then) ** 2 * self._reweighting
        variance += noise.beyond_sampling(len(self.young.days)) if noise else 0.0
        variance = variance * unseen + (_DOUBT_OF_AGEING * _gap(metric, then.value, final.value)) ** 2
        if self._defaults:  # the number of outcomes is itself uncertain
            more = self._with_more_labels.estimate(metric)
            variance += _gap(metric, now.value, more.value) ** 2 * unseen if more else 0.0
        if abs(self.labels - self.expected_labels) > 2 * math.sqrt(self.expected_labels):  # delays may have changed
            other_now = self.by_count.estimate(metric)
            other_then = metric.of(self.by_count.then)
            if other_now and other_then:
                other = _aged(metric, other_now.value, other_then.value, final.value)
                variance += (_gap(metric, value, other) / Z) ** 2
        if later and (own := later.estimate(metric, seen, None)):
            gap = _gap(metric, value, own.value)
            variance += max(gap**2 - (own.variance or 0.0) * _slope(metric, own) ** 2, 0.0) / 2
        return _around(metric, value, variance)

    @cached_property
    def _with_more_labels(self) -> Pair:
        """One standard error more."""
        return Pair(self.young, (1 + self.labels**-0.5) / self.share, self.by_age.then)


def _slope(metric: Metric, estimate: Estimate) -> float:
    slope = scaled(metric, estimate.value)[1]
    return 0.0 if math.isnan(slope) else slope


def _gap(metric: Metric, first: float, second: float) -> float:
    gap = scaled(metric, second)[0] - scaled(metric, first)[0]
    return 0.0 if math.isnan(gap) else gap


def _aged(metric: Metric, now: float, then: float, final: float) -> float:
    """The young value, moved as age moved that of the older days."""
    place = scaled(metric, now)[0]
    if math.isnan(place):
        return now
    return min(max(unscaled(metric, place + _gap(metric, then, final)), metric.range[0]), metric.range[1])


def _around(metric: Metric, value: float, variance: float) -> Estimate:
    """From a variance on the test's scale."""
    place, slope = scaled(metric, value)
    if math.isnan(place):
        return Estimate(value)
    reach = Z * math.sqrt(variance)
    lower, upper = sorted(unscaled(metric, end) for end in (place - reach, place + reach))
    return Estimate(value, max(lower, metric.range[0]), min(upper, metric.range[1]), variance / slope**2)


def widened_for_unseen(metric: Metric, estimate: Estimate, seen: float, noise: Noise | None) -> Estimate | None:
    """Where a window's settled part, which is this share of its predictions, has to stand for all of it."""
    if estimate.variance is None:
        return None
    unseen = 1 - seen
    variance = estimate.variance * _slope(metric, estimate) ** 2 * unseen
    variance += 2 * noise.beyond_sampling(1) * unseen**2 if noise else variance * (ASSUMED_DISPERSION - 1)
    return _around(metric, estimate.value, variance)
