"""Whether a metric has really got worse than a level: by enough to matter, and by more than chance."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from scorewatch.stats.intervals import Estimate
from scorewatch.stats.metric import UP_TO_ONE, Metric
from scorewatch.stats.noise import ASSUMED_DISPERSION, Noise
from scorewatch.stats.reading import Reading
from scorewatch.time import DAY

_NEAR_BEST = 0.9
_LEAST_ERROR = 0.01
CLEAR = 3.0  # standard errors that are enough to name a cause


class Level(msgspec.Struct, array_like=True, frozen=True):
    """A metric's healthy value, and how well it is known."""

    value: float
    variance: float = 0.0
    evidence: int = 0
    dispersion: float = ASSUMED_DISPERSION  # all variance over that of sampling. It stands in until `noise` is known
    established: bool = True  # false while it is still being learned
    days: int = 0  # that it rests on. None do where it is stated
    noise: Noise | None = None
    # On the test's scale, how far the mean of single blocks lies from the value of all their rows together.
    block_bias: float = 0.0


Levels = dict[str, Level]


class Change(NamedTuple):
    """How much worse a metric is than its reference, on the scale on which it is tested."""

    estimate: Estimate
    reference: float
    shift: float
    error: float  # the shift's standard error
    material: float  # the shift that matters

    @property
    def z(self) -> float:
        return self.shift / max(self.error, 1e-12)

    def beyond(self, z: float, share: float = 1.0) -> bool:
        return self.shift >= share * self.material and self.shift > 0 and self.z > z


def is_logarithmic(metric: Metric) -> bool:
    """On a plain scale a large error inflates its own variance, and hides."""
    if metric.range == UP_TO_ONE:
        return True
    return metric.better != "higher" and metric.range[0] >= 0 and not metric.name.endswith("ece")


def scaled(metric: Metric, value: float) -> tuple[float, float]:
    """A value on the scale on which it is tested, and that scale's slope there. NaN where a loss is 0.

    Larger is worse on that scale, or for a two-sided metric just larger.
    """
    if not is_logarithmic(metric):
        return (-value if metric.better == "higher" else value), 1.0
    loss = 1 - value if metric.better == "higher" else value
    return (math.log(loss), 1 / loss) if loss > 0 else (math.nan, math.nan)


def unscaled(metric: Metric, place: float) -> float:
    if not is_logarithmic(metric):
        return -place if metric.better == "higher" else place
    loss = math.exp(min(place, 700.0))
    return 1 - loss if metric.better == "higher" else loss


def material_shift(metric: Metric, levels: Levels, margin: float) -> float:
    reference = levels[metric.key].value
    if is_logarithmic(metric) and not math.isnan(scaled(metric, reference)[0]):
        skill = (metric.chance - reference) / reference if metric.better == "lower" and metric.chance else 1.0
        return math.log1p(margin * (skill if 0 < skill < 1 else 1.0))
    return _plain_material(metric, levels, margin)


def _plain_material(metric: Metric, levels: Levels, margin: float) -> float:
    reference = levels[metric.key].value
    if metric.better == "higher":
        # Not so label coverage, which always lacks a few late labels when a window has only just settled.
        if metric.range[1] == 1 and reference >= _NEAR_BEST and metric.name != "label_coverage":
            return margin * max(1 - reference, _LEAST_ERROR)
        return margin * abs(reference - (metric.chance or 0.0))
    # Calibration errors and bias are near 0 when healthy, so they are measured against the size of what is predicted.
    unit = levels.get("prevalence") or levels.get("mae") or Level(0.25)
    return margin * max(abs(reference), unit.value if metric.better != "neither" else 0.0)


def compare(
    metric: Metric, estimate: Estimate | None, evidence: int, days: float, levels: Levels, margin: float
) -> Change | None:
    level = levels.get(metric.key)
    if estimate is None or level is None:
        return None
    now, slope = scaled(metric, estimate.value)
    then, old_slope = scaled(metric, level.value)
    material = material_shift(metric, levels, margin)
    noise = level.noise
    if math.isnan(now + then):  # no logarithm of a loss of 0
        sign = -1 if metric.better == "higher" else 1
        now = sign * estimate.value
        then = sign * level.value
        slope = old_slope = 1.0
        material = _plain_material(metric, levels, margin)
        noise = None
    shift = {"centred": abs(now) - abs(then), "neither": abs(now - then)}.get(metric.better, now - then)
    known = level.variance * old_slope**2
    # A window that happens to look steady is given at least the noise that the reference would have at its size.
    variance = known + max((estimate.variance or 0.0) * slope**2, known * level.evidence / max(evidence, 1))
    if noise is None:
        variance *= level.dispersion
    else:
        variance += noise.beyond_sampling(days) + (noise.beyond_sampling(level.days) if level.days else 0.0)
    return Change(estimate, level.value, shift, math.sqrt(variance), material)


def change_of(metric: Metric, reading: Reading, levels: Levels, margin: float) -> Change | None:
    """None when the window or the reference holds too little to say."""
    if metric.key not in levels or reading.evidence < reading.enough:
        return None
    return compare(metric, metric.of(reading), reading.evidence, reading.span / DAY, levels, margin)


def has_moved(metric: Metric, reading: Reading, levels: Levels, margin: float) -> bool:
    change = change_of(metric, reading, levels, margin)
    return change is not None and change.beyond(CLEAR)


def levels_of(reading: Reading, metrics: Iterable[Metric], usual: Levels) -> Levels:
    """Some rows as a reference for others. They are taken to be as noisy as is `usual`."""
    levels = {}
    days = max(round(reading.span / DAY), 1)
    for metric in metrics:
        if estimate := metric.of(reading):
            known = usual.get(metric.key, Level(0.0))
            variance = estimate.variance or 0.0
            levels[metric.key] = Level(
                estimate.value, variance, reading.evidence, known.dispersion, days=days, noise=known.noise
            )
    return levels
