"""What every task has in common: traffic, label coverage and delay, and the shape of the model's output."""

from __future__ import annotations

from collections.abc import Callable, Collection
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from scorewatch.columns import Array, Table
from scorewatch.stats import intervals
from scorewatch.stats.accumulator import DELAYS, EXACT, SUMS, Accumulator, Layouts
from scorewatch.stats.addition import Addition
from scorewatch.stats.bins import Bins, quantile, rounded_keys, rounded_numbers
from scorewatch.stats.intervals import Estimate
from scorewatch.stats.sums import MissingSum, Sums
from scorewatch.stats.timeline import Timeline
from scorewatch.time import DAY, SECOND

BLOCKED = "labels of flagged rows"  # is lacking where a model blocks those
_DELAY_BITS = 4
_FIRST_DELAY_KEY = 1023 << _DELAY_BITS  # that of one second
_DELAY_CELLS = 32 << _DELAY_BITS


class Mean(NamedTuple):
    value: float
    variance: float
    rows: float  # the effective sample size


class Reading:
    """The formulas of one task over one merged accumulator. Each is worked out when first asked for."""

    enough: ClassVar[int] = 20  # the `evidence` below which no default rule judges a window
    evidence_unit: ClassVar[str] = "rows"
    delay_names: ClassVar[tuple[str, ...]] = ("",)  # of the `delay_classes`
    outputs_are_classes: ClassVar[bool] = False
    outputs_among: ClassVar[str] = "served"  # the count of the rows that have an `output`
    whole_layouts: ClassVar[Layouts] = EXACT
    segment_layouts: ClassVar[Layouts] = EXACT

    def __init__(self, settings: Any, accumulator: Accumulator, span: int = DAY, lacking: Collection[str] = ()) -> None:
        self.lacking = lacking
        self.settings = settings
        self.accumulator = accumulator
        self.span = span
        self.estimates: dict[str, Estimate | None] = {}

    @classmethod
    def layouts(cls, segment: bool) -> Layouts:
        return cls.segment_layouts if segment else cls.whole_layouts

    @classmethod
    def served(cls, settings: Any, rows: Table) -> Addition:
        """What predictions add whether or not a label ever comes."""
        addition = Addition(rows)
        addition.sums.add("predictions", addition.sign)
        addition.sums.add("censored", rows["censored"].astype(np.float64))
        addition.count("served")
        return addition

    @classmethod
    def labelled(cls, settings: Any, rows: Table) -> Addition:
        """What predictions add once they have a label. `delay` is negative where the label is the default."""
        addition = Addition(rows)
        addition.sums.add("samples", addition.sign)
        addition.count("labelled")
        joined = addition.sign * (rows["delay"] >= 0)
        addition.sums.add("joined", joined)
        cells = rounded_keys(np.maximum(rows["delay"] / SECOND, 1.0), _DELAY_BITS) - _FIRST_DELAY_KEY
        addition.delays.add("delay", joined, cells + _DELAY_CELLS * cls.delay_classes(rows))
        return addition

    @classmethod
    def delay_classes(cls, rows: Table) -> Array | int:
        """Numbers the kinds of label whose delays are kept apart."""
        return 0

    def table(self, name: str) -> Bins:
        if name in self.lacking:
            raise MissingSum(name)
        return self.accumulator.table(name)

    @cached_property
    def sums(self) -> Sums:
        return Sums(self.table(SUMS), self.lacking)

    @cached_property
    def samples(self) -> int:
        return 0 if "samples" in self.lacking else round(self.sums["samples"])

    @cached_property
    def joined(self) -> int:
        """Predictions that have an outcome."""
        return round(self.sums["joined"]) if self.samples else 0

    @cached_property
    def predictions(self) -> int:
        return round(self.sums["predictions"])

    @classmethod
    def tally_of(cls, total: Callable[[str], Any]) -> tuple[Any, ...]:
        """Counts that add up over days, from the totals of sums. The least of them is the `evidence`."""
        return (total("samples"),)

    @cached_property
    def tally(self) -> tuple[int, ...]:
        return self.tally_of(lambda name: round(self.sums[name]) if self.samples else 0)

    @property
    def evidence(self) -> int:
        return min(self.tally)

    @property
    def shows_blocking(self) -> bool:
        """Whether these very rows show that censoring hides what became of those that the model acted on."""
        return False

    @cached_property
    def hidden(self) -> bool:
        """Likewise, or it is known of the model and these rows are too few to show it."""
        return bool(self.sums["censored"]) and (BLOCKED in self.lacking or self.shows_blocking)

    @property
    def effective_rows(self) -> float:
        """How many unweighted rows would tell as much as the labelled ones."""
        return self.sums["labelled"] ** 2 / self.sums["labelled²"]

    def mean(self, name: str, among: str = "labelled") -> Mean | None:
        sums = self.sums
        total = sums[among]
        squares = sums[among + "²"]
        if total <= 0 or squares <= 0:
            return None
        value = sums[name] / total
        rows = total * total / squares
        spread = max(sums[name + "²"] - 2 * value * sums[name + "*w"] + value * value * squares, 0.0)
        return Mean(value, spread / total**2 * rows / max(rows - 1, 1e-9), rows)

    def loss(self, name: str, among: str = "labelled") -> Estimate | None:
        mean = self.mean(name, among)
        if mean is None or mean.rows < 2:
            return mean and Estimate(mean.value)
        return intervals.on_log_scale(mean.value, mean.variance, mean.rows)

    def signed_mean(self, name: str, among: str = "labelled") -> Estimate | None:
        mean = self.mean(name, among)
        if mean is None or mean.rows < 2:
            return mean and Estimate(mean.value)
        return intervals.normal(mean.value, mean.variance, mean.rows)

    def label_coverage(self) -> Estimate | None:
        joined = self.sums["joined"]
        return intervals.proportion(joined, self.predictions - joined, joined, self.predictions - joined)

    def delays(self) -> list[tuple[Array, Array]]:
        """For each class that has labels, delays in seconds (within 3%) and how many labels took that long."""
        if "delay" in self.lacking:
            return []
        cells, counts = Sums(self.table(DELAYS), self.lacking).cells("delay")
        classes, keys = np.divmod(cells, _DELAY_CELLS)
        seconds = rounded_numbers(keys + _FIRST_DELAY_KEY, _DELAY_BITS)
        return [(seconds[classes == each], counts[classes == each]) for each in np.unique(classes)]

    def label_delay(self, share: float) -> float | None:
        """The seconds within which this share of the slower class's labels came."""
        return max((quantile(seconds, counts, share) for seconds, counts in self.delays()), default=None)

    def outputs(self) -> tuple[Array, Array]:
        """The model's outputs in order, labelled or not, and their weights."""
        raise NotImplementedError

    @classmethod
    def output_statistics(cls, spans: Timeline) -> tuple[dict[str, tuple[Array, Array]], Array]:
        """What shows a broken output. By metric, each span's value and its variance; and which may be constant."""
        means, variances = spans.mean("output", cls.outputs_among)
        return {"output_mean": (means, variances)}, variances <= 1e-12 * means**2

    @classmethod
    def losses(cls, spans: Timeline) -> Array:
        """A rough measure of each span's errors, to compare with the task's `usual_loss`."""
        raise NotImplementedError

    def of_sample(self, key: str, share: float, usual: Self) -> Estimate | None:
        """A metric where only this share of the outcomes has come yet, with the variance that is due to that.

        None where scaling those outcomes up does well enough.
        """
        return None

    @classmethod
    def made_possible(cls, scaled_up: Accumulator) -> Accumulator:
        """Sums in which some labels were taken several times, mended where they add up to more than there is."""
        return scaled_up

    @property
    def scarce_unit(self) -> str:
        """What `evidence` counts in these very rows."""
        return self.evidence_unit

    def labelled_scores(self) -> tuple[Array, Array, Array] | None:
        """Where one score stands for one outcome: scores in rising order, with their positive and negative weight."""
        return None

    def calibration(self) -> tuple[list[float], list[float]] | None:
        """What each output has come with, as points to interpolate between."""
        return None

    def estimated(self, calibration: tuple[list[float], list[float]]) -> dict[str, float]:
        """The metrics that these outputs would earn if each still meant what it did in the reference."""
        return {}

    def by_class(self, names: list[str], most: int | None = None) -> dict[str, dict[str, Estimate]]:
        """The metrics of each of the commonest classes."""
        return {}

    def details(self, names: list[str]) -> dict[str, Any]:
        """Tables for the JSON summary, besides the metrics."""
        return {}

    def output_mean(self) -> Estimate | None:
        return self.signed_mean("output", self.outputs_among)

    @property
    def constant_output(self) -> bool:
        mean = self.output_mean()  # the sums rule it out nearly always, and cost less than the histogram
        return mean is not None and (mean.variance or 0.0) <= 1e-12 * mean.value**2 and len(self.outputs()[0]) == 1
