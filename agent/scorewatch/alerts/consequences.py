"""What has become of the model's loss and output since a known time. One test against the days before needs little."""

import math
import warnings
from statistics import fmean

import numpy as np

from scorewatch.alerts.scene import Scene
from scorewatch.alerts.young_days import YoungDays
from scorewatch.features.breaks import Kind, wording
from scorewatch.features.ranges import Figures
from scorewatch.features.tables import SLOTS, Sums
from scorewatch.formatting import number
from scorewatch.stats.change import Change, change_of, levels_of
from scorewatch.stats.metric import Metric
from scorewatch.stats.reading import Reading
from scorewatch.time import DAY, NEVER, floor
from scorewatch.windows.feature_panes import profile_of, watched_features
from scorewatch.windows.history import History, Period
from scorewatch.windows.panes import WHOLE, Scope

_DAYS_BEFORE = 28 * DAY
_MOVED = 0.1  # of the output's spread, or of its mean if that is smaller
_SURE = 2.5  # standard errors
_WEEK = 7
_STANDS_OUT = 6.0  # times a day's usual swing; half that once it has lasted three days


def loss_since(scene: Scene, since: int, version: str | None, margin: float) -> tuple[Metric, Change] | None:
    """By the labels that can be judged. None while there are too few."""
    history = scene.history
    day = floor(since, DAY)
    scope = Scope(version)
    if scene.young.matters and history.state.settled < day + 3 * DAY:
        lead = history.leads[0]
        older = scene.young.just_before(day - _DAYS_BEFORE, day, scene.as_of, version or "")
        young = YoungDays(scene, scope, lead, margin, NEVER)
        found = young.over(Period(day, scene.as_of), older) if scene.as_of > day else None
        return (lead, found.change) if found and young.is_the_models(found) else None
    now = scene.read(scope, Period(floor(since, scene.slot), floor(history.state.settled, scene.slot)))
    before = scene.read(WHOLE, Period(day - _DAYS_BEFORE, day))
    if before.evidence < before.enough:
        return None
    for metric in [*history.catalogue.named(*history.config.task.loss_metrics), history.leads[0]]:
        if change := change_of(metric, now, levels_of(before, [metric], scene.levels()), margin):
            return metric, change
    return None


def output_moved(scene: Scene, period: Period, version: str | None) -> str | None:
    """Says how, if the output's mean or spread has been surely and materially unlike that of the days before."""
    history = scene.history
    day = floor(period.start, DAY)
    now = history.read(Scope(version), Period(floor(period.start, scene.slot), period.end))
    days = [history.day(WHOLE, earlier) for earlier in history.panes.days(day - _DAYS_BEFORE, day)]
    moments = [found for found in map(_moments, days) if found]
    own = _moments(now)
    if own is None or len(moments) < 2:
        return None
    mean, spread, rows = own
    means, spreads, counts = np.array(moments).T
    usual_spread = float(spreads.mean())
    length = max((period.end - period.start) / DAY, 1.0)
    # An hour differs from the whole day by more than days do from each other.
    hours = 3.0 if period.end - period.start < DAY else 1.0
    for name, value, earlier, sampling in (
        ("mean", mean, means, usual_spread**2 / rows),
        ("spread", spread, spreads, float(spreads.var()) * float(counts.mean()) / rows),
    ):
        # Against the last week, and by how days differ within their weeks, so that a season hides nothing.
        weeks = np.array_split(earlier, max(len(earlier) // _WEEK, 1))
        usual = float(weeks[-1].mean())
        variance = fmean(float(week.var(ddof=1)) for week in weeks)
        error = math.sqrt(max(variance * (hours / length + 1 / len(weeks[-1])), sampling))
        material = _MOVED * min(usual_spread, abs(usual) or usual_spread) * hours
        if abs(value - usual) > max(_SURE * error, material):
            return f"The {name} of the model's output has gone from {number(usual)} to {number(value)}."
    return None


def _moments(reading: Reading) -> tuple[float, float, float] | None:
    """The output's mean and standard deviation, and the rows."""
    found = reading.mean("output", reading.outputs_among)
    return (found.value, math.sqrt(found.variance * found.rows), found.rows) if found and found.rows >= 10 else None


def feature_that_moved(scene: Scene, period: Period) -> tuple[str, str] | None:
    """The one that changed most when a sudden trouble began, and how, if it stands far out from the days before."""
    history = scene.history
    names = watched_features(history)
    start = floor(period.start, DAY)
    before = history.panes.days(start - _DAYS_BEFORE, start)
    since = history.panes.days(start, period.end)[:_WEEK]
    if not names or len(before) < 2 * _WEEK or not since:
        return None
    earlier = _daily_figures(history, before, names)
    later = _daily_figures(history, since, names)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # of features that have no numbers
        usual, now = (Figures(*np.nanmedian(figures, axis=1)) for figures in (earlier, later))
        swing = 1.48 * np.nanmedian(np.abs(earlier.mean - usual.mean), axis=0)
        steady = np.nanmin(np.abs(later.mean[-3:] - usual.mean), axis=0)
        z = np.nan_to_num(np.where((steady > 0.5 * usual.spread) & (swing > 0), steady / swing, 0.0))
    column = int(z.argmax())
    if z[column] < (_STANDS_OUT if len(since) < 3 else _STANDS_OUT / 2) + math.log10(len(names)):
        return None
    how, remark = wording(Kind.STEP, now.at(column), usual.at(column))
    return names[column], f"`{names[column]}` has been {how} since then. {remark}"


def _daily_figures(history: History, days: list[int], names: list[str]) -> Figures:
    by_day = [profile_of(history, [day]).by_span(names, SLOTS) for day in days]
    return Figures.of(Sums(*np.concatenate(by_day, axis=1)))
