"""Holds a new version to the days just before it. The cause and its time are known, so that needs little evidence."""

import math
from typing import NamedTuple

from scorewatch.alerts.scene import Scene
from scorewatch.alerts.young_days import YoungDays
from scorewatch.formatting import number, with_interval
from scorewatch.stats.change import Change, change_of, levels_of
from scorewatch.stats.metric import Metric
from scorewatch.stats.reading import Reading
from scorewatch.time import DAY, FOREVER, NEVER, ceil, floor, minute_text
from scorewatch.windows.history import Period, Trust
from scorewatch.windows.panes import WHOLE, Scope
from scorewatch.windows.versions import Deploy

WATCHED_FOR = 14 * DAY  # once settled. After that a version is held to the reference as any other
_DAYS_BEFORE = 14 * DAY
_SURE = 3.6  # standard errors, for about a deploy a month
_HOURS_VARY_MORE = 3.0  # than days do, in variance


class Comparison(NamedTuple):
    period: Period
    change: Change
    text: str


def next_look(scene: Scene, after: int) -> int:
    """In a version's first two days, each time that it has served for a third longer."""
    step = scene.history.state.steps[0].finest
    looks = [FOREVER]
    for deploy in scene.deploys_between(after - 2 * DAY + 1, after + DAY):
        steps = 1
        while floor(deploy.at, step) + steps * step <= after:
            steps = max(steps + 1, steps * 4 // 3)
        looks.append(floor(deploy.at, step) + steps * step)
    return min(looks)


def hurt(scene: Scene, deploy: Deploy, metric: Metric, margin: float, not_before: int = NEVER) -> Comparison | None:
    """Where the version is surely and materially worse than what served before it, from `not_before` on."""
    recent = len(scene.deploys_between(deploy.at - 30 * DAY + 1, deploy.at + 1))
    z = math.sqrt(_SURE**2 + 2 * math.log(recent))
    start = max(floor(deploy.at, DAY) - _DAYS_BEFORE, not_before)
    # Once its last day has settled, every later look would find the same.
    over = ceil(scene.history.state.versions.entries[deploy.version].last + 1, DAY)
    edge = min(scene.history.state.settled, max(over, deploy.at + DAY))
    key = _settled, deploy, metric.key, margin, start, edge, scene.levels().get(metric.key)
    if key not in scene.notes:
        scene.notes[key] = _settled(scene, deploy, metric, margin, z, Period(start, edge))
    found: Comparison | None = scene.notes[key]
    if found is None and scene.young.matters and scene.as_of > deploy.at:
        found = _young(scene, deploy, metric, margin, z, start)
    return found


def _settled(scene: Scene, deploy: Deploy, metric: Metric, margin: float, z: float, known: Period) -> Comparison | None:
    history = scene.history
    start, edge = known
    if edge <= deploy.at:
        return None
    period = Period(floor(deploy.at, DAY), min(edge, floor(deploy.at, DAY) + WATCHED_FOR))
    reading = scene.read(Scope(deploy.version), period)
    without = {*scene.rolled_back, deploy.version}
    hours = edge - deploy.at < DAY
    level = scene.levels().get(metric.key)
    if hours and level and level.established:  # until then the margin is wider already
        margin *= 2

    def against(earlier: Reading) -> tuple[Change, Change] | None:
        if earlier.evidence < earlier.enough:
            return None
        levels = levels_of(earlier, [metric, *history.catalogue.headlines], scene.levels())
        plain = change_of(metric, reading, levels, margin)
        return plain and (plain, history.config.task.like_for_like(metric, reading, levels, margin) or plain)

    usual = change_of(metric, reading, scene.levels(), margin)
    if reading.evidence < reading.enough or (usual and not usual.beyond(0.0, 0.5)):
        return None
    changes = against(scene.read(WHOLE, Period(floor(start, DAY), period.start)))
    if changes is None:
        changes = against(history.read(WHOLE, Period(start, deploy.at), Trust.COMPLETE, without))
    if changes is None:
        return None
    plain, fair = changes
    if hours and level and level.noise:
        plain = plain._replace(error=math.sqrt(plain.error**2 + _HOURS_VARY_MORE * level.noise.beyond_sampling(1)))
    if not (plain.beyond(z) and fair.beyond(z - 1)):
        return None
    # Neither a fall that was already under way nor the time of day may explain it.
    others = [Period(period.start - 2 * DAY, deploy.at)]
    if hours:
        others.append(Period(floor(deploy.at, scene.slot) - DAY, edge - DAY))
    for other in others:
        changes = against(history.read(WHOLE, other, Trust.COMPLETE, without))
        if changes and changes[0].shift < plain.shift / 2:
            return None
    text = (
        f"{metric.title} is {with_interval(plain.estimate)} for version {deploy.version}, against "
        f"{number(plain.reference)} in the days before it began at {minute_text(deploy.at)}."
    )
    return Comparison(Period(deploy.at, period.end), plain, text)


def _young(scene: Scene, deploy: Deploy, metric: Metric, margin: float, z: float, start: int) -> Comparison | None:
    day = floor(deploy.at, DAY)
    young = YoungDays(scene, Scope(deploy.version), metric, margin, NEVER)
    period = Period(day, min(scene.as_of, day + WATCHED_FOR))
    usual = young.over(period)
    if usual is None or not usual.change.beyond(z - 1, 0.5):
        return None
    # Twice as many days, since young ones have fewer labels.
    earlier = start - _DAYS_BEFORE if start == day - _DAYS_BEFORE else start
    found = young.over(period, scene.young.just_before(earlier, day, scene.as_of, deploy.version))
    if not (found and found.change.beyond(z) and young.is_the_models(found)):
        return None
    before = YoungDays(scene, WHOLE, metric, margin, NEVER).over(Period(day - 3 * DAY, day))
    if before and before.change.shift > max(usual.change.shift / 2, 2 * before.change.error):
        return None
    text = (
        f"{metric.title} is heading for {with_interval(found.change.estimate)} for version {deploy.version}, against "
        f"{number(found.change.reference)} in the days before it began at {minute_text(deploy.at)}. That is by the "
        f"{round(found.projection.labels):,} labels that are in, held against those days at the same label age."
    )
    return Comparison(Period(deploy.at, period.end), found.change, text)
