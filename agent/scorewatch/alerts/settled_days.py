"""Holds one metric's series of settled blocks to the reference."""

import math
from functools import cached_property
from statistics import fmean

import numpy as np

from scorewatch.alerts.scene import Scene
from scorewatch.reference.healthy import noise_of, outside
from scorewatch.reference.learning import WAIT, baseline_of
from scorewatch.stats.change import scaled
from scorewatch.stats.metric import Metric
from scorewatch.stats.noise import LEAST_BLOCKS, Noise
from scorewatch.stats.series import LONGEST_WINDOW, Baseline, Look, Stretch, beginning, windows
from scorewatch.time import DAY
from scorewatch.windows.panes import Scope

_WORTH_A_LOOK = 2.0  # standard errors, by the noise that the reference last learned


class SettledDays:
    """One metric of one part of the traffic."""

    def __init__(self, scene: Scene, scope: Scope, metric: Metric, since: int) -> None:
        """Its windows begin at `since` or later."""
        self._scene = scene
        self._scope = scope
        self._metric = metric
        self._all = scene.blocks.series(scope, metric.key)
        self.series = self._all
        if self._all.size and since > self._all.starts[-LONGEST_WINDOW:][0] * DAY:
            self.series = self._all.where(self._all.starts >= since // DAY)
        self._level = scene.levels(scope).get(metric.key)

    @property
    def known(self) -> bool:
        level = self._level
        return bool(level and self.series.size and not math.isnan(scaled(self._metric, level.value)[0]))

    @property
    def end(self) -> int:
        return int(self.series.ends[-1]) * DAY

    @cached_property
    def baseline(self) -> Baseline:
        assert self._level
        return baseline_of(self._metric, self._level, self._level.noise or self._assumed_noise())

    def _assumed_noise(self) -> Noise:
        """By the latest blocks' sampling variance, or by the steps between them where those are larger."""
        latest = self._all.where(slice(-LONGEST_WINDOW, None))
        days = float((latest.ends - latest.starts).mean())
        sampling = float(np.median(latest.variances))
        stepping = float(np.median(np.diff(latest.values) ** 2)) if latest.size > 2 else 0.0
        return Noise.assumed(max(sampling, stepping / 2), days)

    def _baseline_before(self, blocks: int) -> Baseline:
        """With the noise of all healthy blocks up to the window, and a centre that the window has no part in."""
        scene = self._scene
        reference = scene.reference
        start = int(self.series.starts[-blocks]) * DAY
        source = self._scope._replace(version=None)
        series = scene.blocks.series(source, self._metric.key)
        healthy = outside(series, scene.troubled(source), start)
        waited = self.end - WAIT
        if healthy.size > LONGEST_WINDOW:
            waited = max(waited, int(healthy.ends[LONGEST_WINDOW - 1]) * DAY)
        until = min(start, waited) if healthy.size > LONGEST_WINDOW else start
        noise = noise_of(series, scene.troubled(source), until, scene.restarts) or self._assumed_noise()
        assert self._level and reference
        learned = reference.source == "learned" or not self._level.established
        if learned and reference.period and reference.period[1] > start:
            own = healthy.where(healthy.starts >= reference.period[0] // DAY)
            return Baseline(float(own.values.mean()) if own.size else math.nan, max(own.size, 1), noise)
        return baseline_of(self._metric, self._level, noise)

    @cached_property
    def sign(self) -> int:
        """-1 where a two-sided metric has lately been too low."""
        if self._metric.better in ("higher", "lower"):
            return 1
        return 1 if fmean(self.series.values[-3:].tolist()) >= self.baseline.centre else -1

    def fall(self, material: float, z: float, least_days: int) -> Look | None:
        """The surest window on which it has been lastingly worse."""
        baseline = self.baseline
        latest = [self.sign * (value - baseline.centre) for value in self.series.values[-LONGEST_WINDOW:].tolist()]
        if latest[-1] <= 0 and sum(latest[-3:]) <= 0:
            return None
        found = []
        for blocks in windows(self.series, least_days):
            shift = sum(latest[-blocks:]) / blocks
            if shift > max(material / 2, _WORTH_A_LOOK * math.sqrt(baseline.noise.variance(blocks))) or self._is_new:
                stretch = Stretch(self.series, blocks, self._baseline_before(blocks), self.sign)
                if stretch.lasts(material, z, _spell(least_days)):
                    found.append(stretch.look)
        return max(found, key=lambda look: look.z, default=None)

    @property
    def _is_new(self) -> bool:
        """A reference that is still being learned may have taken in the fall itself."""
        return self._level is not None and not self._level.established

    def further_fall(self, since: int, material: float, z: float, least_days: int) -> Look | None:
        """A step down from the blocks just before it, all of them after `since`."""
        series = self.series.where(self.series.starts >= since // DAY)
        for blocks in windows(series, least_days)[:3]:
            before = series.values[:-blocks][-LEAST_BLOCKS:]
            if len(before) >= 3:
                baseline = Baseline(float(before.mean()), len(before), self.baseline.noise)
                stretch = Stretch(series, blocks, baseline, self.sign)
                depth = self.sign * (baseline.centre - self.baseline.centre)
                if stretch.lasts(max(2 * material, depth / 2), z, _spell(least_days)):
                    return stretch.look
        return None

    def looks(self, since: int) -> list[Look]:
        """Ever longer ones, the last of all blocks since then."""
        series = self.series.where(self.series.starts >= since / DAY)
        lengths = sorted({*windows(series), min(series.size, LONGEST_WINDOW)} - {0})
        # The first blocks tell which way a two-sided metric went.
        low = lengths and self._metric.better not in ("higher", "lower") and series.values[0] < self.baseline.centre
        return [Stretch(series, blocks, self.baseline, -1 if low else 1).look for blocks in lengths]

    @property
    def is_a_record(self) -> bool:
        """Whether the last block is clearly worse than any healthy one before it."""
        healthy = outside(self._all, self._scene.troubled(self._scope), self.end - 3 * DAY)
        worst = float((self.sign * (healthy.values - self.baseline.centre)).max(initial=0.0))
        return bool(self.sign * (self.series.values[-1] - self.baseline.centre) > 1.25 * worst)

    def beginning(self) -> tuple[int, str]:
        return beginning(self.series, self.baseline, self.sign)


def _spell(least_days: int) -> int:
    return least_days * 3 // 5
