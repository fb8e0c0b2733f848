"""The one test of whether a metric has really got worse: by enough to matter, and by more than chance."""

import math
from functools import cache
from typing import NamedTuple

import msgspec

from scorewatch.stats.intervals import Estimate
from scorewatch.stats.metric import UP_TO_ONE, Metric
from scorewatch.stats.reading import Reading
from scorewatch.time import DAY

_NEAR_BEST = 0.9
_LEAST_ERROR = 0.01


CLEAR = 3.0  # standard errors that are enough to name a cause
# The dispersion taken where there are no days to measure it on, as with a model card.
ASSUMED_DISPERSION = 3.0


class Level(msgspec.Struct, array_like=True, frozen=True):
    """A metric's healthy value, and how well it is known."""

    value: float
    variance: float = 0.0
    evidence: int = 0
    dispersion: float = ASSUMED_DISPERSION  # day-to-day variance over what sampling alone explains
    established: bool = True  # false while it is still being learned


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


@cache
def z_threshold(window: int, step: int, tests: float, pages_a_year: float) -> float:
    """The z that a healthy model crosses this often, in a sliding window that is one of so many tests."""
    z = 4.0
    for _ in range(20):
        crossings = tests * 365 * DAY / window * z / math.sqrt(2 * math.pi)
        crossings *= math.exp(-0.583 * z * math.sqrt(2 * step / window))  # those between steps go unseen (Siegmund)
        looks = tests * 365 * DAY / step / (z * math.sqrt(2 * math.pi))  # where windows hardly overlap, each is a test
        z = math.sqrt(max(2 * math.log((looks if window < 4 * step else crossings) / pages_a_year), 4.0))
    return z


def _scaled(metric: Metric, value: float, logarithmic: bool) -> tuple[float, float]:
    """A value on a scale where larger is worse, or for two-sided metrics just larger, and that scale's slope."""
    if not logarithmic:
        return (-value, 1.0) if metric.better == "higher" else (value, 1.0)
    loss = 1 - value if metric.better == "higher" else value
    return math.log(loss), 1 / loss


def _material(metric: Metric, levels: Levels, reference: float, margin: float, logarithmic: bool) -> float:
    if logarithmic:
        skill = (metric.chance - reference) / reference if metric.better == "lower" and metric.chance else 1.0
        return math.log1p(margin * (skill if 0 < skill < 1 else 1.0))
    if metric.better == "higher":
        # Not so label coverage, which always lacks a few late labels when a window has only just settled.
        if metric.range[1] == 1 and reference >= _NEAR_BEST and metric.name != "label_coverage":
            return margin * max(1 - reference, _LEAST_ERROR)
        return margin * abs(reference - (metric.chance or 0.0))
    # Calibration errors and bias are near 0 when healthy, so they are measured against the size of what is predicted.
    unit = levels.get("prevalence") or levels.get("mae") or Level(0.25)
    return margin * max(abs(reference), unit.value if metric.better != "neither" else 0.0)


def compare(metric: Metric, estimate: Estimate | None, evidence: int, levels: Levels, margin: float) -> Change | None:
    level = levels.get(metric.key)
    if estimate is None or level is None:
        return None
    # On a plain scale a large error inflates its own variance, and hides.
    if metric.range == UP_TO_ONE:
        logarithmic = max(estimate.value, level.value) < 1
    else:
        ratio = metric.better != "higher" and metric.range[0] >= 0 and not metric.name.endswith("ece")
        logarithmic = ratio and min(estimate.value, level.value) > 0
    (now, slope), (then, old_slope) = (_scaled(metric, v, logarithmic) for v in (estimate.value, level.value))
    shift = {"centred": abs(now) - abs(then), "neither": abs(now - then)}.get(metric.better, now - then)
    variance = (estimate.variance or 0.0) * slope**2
    known = level.variance * old_slope**2
    # A window that happens to look steady is given at least the noise that the reference would have at its size.
    variance = max(variance, known * level.evidence / max(evidence, 1))
    material = _material(metric, levels, level.value, margin, logarithmic)
    return Change(estimate, level.value, shift, math.sqrt(level.dispersion * (variance + known)), material)


def change_of(metric: Metric, reading: Reading, levels: Levels, margin: float) -> Change | None:
    """None when the window or the reference holds too little to say."""
    if metric.key not in levels or reading.evidence < reading.enough:
        return None
    return compare(metric, metric.of(reading), reading.evidence, levels, margin)


def has_moved(metric: Metric, reading: Reading, levels: Levels, margin: float) -> bool:
    change = change_of(metric, reading, levels, margin)
    return change is not None and change.beyond(CLEAR)
