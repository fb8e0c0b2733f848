"""Regression: a predicted number against the actual one."""

import math
from functools import cached_property

import numpy as np

from scorewatch.columns import Array, Table
from scorewatch.stats import bins, intervals
from scorewatch.stats.accumulator import EXACT
from scorewatch.stats.addition import Addition
from scorewatch.stats.bins import UNLIMITED, Entries, Layout
from scorewatch.stats.intervals import Estimate
from scorewatch.stats.reading import Reading
from scorewatch.stats.sums import exact_product
from scorewatch.stats.timeline import Timeline
from scorewatch.tasks.regression.settings import RegressionSettings

_ERROR_BITS = 6  # percentiles of the error are within 0.8%
_BAND_BITS = 2  # four bands of the prediction to each doubling
_MIDDLE_BAND = 2048 << _BAND_BITS
_BAND_ROWS = 30  # thinner ones are joined with their neighbours
_ZERO = 1e-30  # a smaller actual would overflow a percentage error


def _add_baseline(addition: Addition, rows: Table, absolute: Array) -> None:
    """The errors of the model and of the baseline, on the rows that have one."""
    known = np.flatnonzero(~np.isnan(rows.get("baseline", ())))
    own = absolute[known]
    other = np.abs(rows["baseline"][known] - rows["value"][known]) if len(known) else own
    weight = addition.weight[known]
    square = addition.square[known]
    for name, values in {
        "compared": weight,
        "compared²": square,
        "compared own": weight * own,
        "compared baseline": weight * other,
        "compared own²": square * own * own,
        "compared baseline²": square * other * other,
        "compared own*baseline": square * own * other,
    }.items():
        addition.sums.add(name, values, rows=known)


class RegressionReading(Reading):
    """The formulas of a regression."""

    settings: RegressionSettings
    whole_layouts = EXACT | {"outputs": Layout(1, 512), "errors": UNLIMITED}
    segment_layouts = EXACT | {"outputs": Layout(1, 128), "errors": UNLIMITED}

    @classmethod
    def served(cls, settings: RegressionSettings, rows: Table) -> Addition:
        addition = super().served(settings, rows)
        addition.mean("output", rows["prediction"])
        addition.bins("outputs", Entries(bins.number_keys(rows["prediction"]), addition.bin_weight))
        return addition

    @classmethod
    def labelled(cls, settings: RegressionSettings, rows: Table) -> Addition:
        addition = super().labelled(settings, rows)
        sums = addition.sums
        actual = rows["value"]
        error = rows["prediction"] - actual
        absolute = np.abs(error)
        size = np.abs(actual)
        nonzero = size > _ZERO
        addition.mean("error", error)
        addition.mean("absolute", absolute)
        addition.mean("squared", error * error)
        addition.mean("size", size)
        sums.add("absolute*size", addition.square * absolute * size)
        addition.count("nonzero", among=nonzero)
        sums.add("zero actuals", addition.sign * ~nonzero)
        addition.mean("percentage", absolute * nonzero / np.maximum(size, _ZERO))
        addition.mean("symmetric", 2 * absolute / np.maximum(size + np.abs(rows["prediction"]), 1e-300), unitless=True)
        if settings.quantile is not None:
            addition.mean("pinball", np.maximum(-settings.quantile * error, (1 - settings.quantile) * error))
        bands = bins.rounded_keys(rows["prediction"], _BAND_BITS) + _MIDDLE_BAND
        sums.add("bands", addition.weight, bands)
        sums.add("absolute by band", addition.weight * absolute.astype(np.float32), bands)
        _add_baseline(addition, rows, absolute)
        addition.bins("errors", Entries(bins.rounded_keys(error, _ERROR_BITS), addition.bin_weight))

        # The target's variance is a small difference of these sums when it is, say, a time in epoch seconds.
        once, lost = exact_product(addition.weight, actual) if addition.weighted else (addition.sign * actual, None)
        twice, lost_twice = exact_product(once, actual)
        sums.add("actual", once)
        sums.add("actual^2", twice)
        sums.add("actual^2", lost_twice if lost is None else lost_twice + lost * actual)
        if lost is not None:
            sums.add("actual", lost)
        for name, column in (("actual^3", twice * actual), ("squared*actual", once * error * error)):
            sums.add(name, column)
            sums.add(name + "*actual", column * actual)
        return addition

    def outputs(self) -> tuple[Array, Array]:
        table = self.accumulator.table("outputs")
        return bins.key_numbers(table.middles), table.values[0]

    @classmethod
    def losses(cls, spans: Timeline) -> Array:
        return np.asarray(spans.total("absolute") / np.maximum(spans.total("labelled"), 1e-12))

    def calibration(self) -> tuple[list[float], list[float]] | None:
        """The mean absolute error, by the prediction."""
        if "bands" in self.lacking or not self.samples:
            return None
        bands, weights = self.sums.cells("bands")
        errors = np.zeros(len(bands))
        with_error, totals = self.sums.cells("absolute by band")
        errors[bands.searchsorted(with_error)] = totals
        groups = (weights.cumsum() - weights) / weights.sum() * max(self.samples // _BAND_ROWS, 1)
        starts = np.unique(groups.astype(np.int64), return_index=True)[1]
        predictions = bins.rounded_numbers(bands - _MIDDLE_BAND, _BAND_BITS)
        total, predicted, wrong = (np.add.reduceat(each, starts) for each in (weights, weights * predictions, errors))
        return (predicted / total).tolist(), (wrong / total).tolist()

    def estimated(self, calibration: tuple[list[float], list[float]]) -> dict[str, float]:
        predictions, weights = self.outputs()
        if not len(predictions):
            return {}
        errors = np.interp(predictions, *calibration)
        largest = calibration[0][-1]
        if largest > 0 and calibration[1][-1] > 1.5 * calibration[1][0]:  # errors that grow with it go on growing
            errors *= np.maximum(predictions / largest, 1.0).clip(max=3.0)
        return {"mae": float(np.average(errors, weights=weights))}

    def baseline_mae(self) -> Estimate | None:
        weight = self.sums["compared"]
        return Estimate(self.sums["compared baseline"] / weight) if weight > 0 else None

    def baseline_skill(self) -> Estimate | None:
        sums = self.sums
        if sums["compared"] <= 0 or sums["compared baseline"] <= 0:
            return None
        ratio = sums["compared own"] / sums["compared baseline"]
        spread = sums["compared own²"] - 2 * ratio * sums["compared own*baseline"]
        spread += ratio * ratio * sums["compared baseline²"]
        rows = sums["compared"] ** 2 / sums["compared²"]
        if rows < 2:
            return Estimate(1 - ratio)
        return intervals.mapped(intervals.on_log_scale(ratio, spread / sums["compared baseline"] ** 2, rows), 1.0, -1.0)

    def errors(self) -> tuple[Array, Array]:
        """Prediction minus actual in rising order, and weights."""
        keys, values, _ = self.accumulator.table("errors")
        return bins.rounded_numbers(keys, _ERROR_BITS), values[0]

    def absolute_error(self, share: float) -> Estimate | None:
        errors, weights = self.errors()
        if not self.samples or not len(errors):
            return None
        order = np.abs(errors).argsort()
        return Estimate(bins.quantile(np.abs(errors)[order], weights[order], share))

    def rmse(self) -> Estimate | None:
        mse = self.loss("squared")
        if mse is None or mse.value <= 0:
            return mse
        if mse.variance is None:
            return Estimate(math.sqrt(mse.value))
        return intervals.on_log_scale(math.sqrt(mse.value), mse.variance / (4 * mse.value), self.effective_rows)

    def rmse_to_mae(self) -> Estimate | None:
        absolute = self.sums["absolute"]
        return Estimate(math.sqrt(self.sums["squared"] * self.sums["labelled"]) / absolute) if absolute > 0 else None

    def wape(self) -> Estimate | None:
        sums = self.sums
        if sums["nonzero"] <= 0:
            return None
        ratio = sums["absolute"] / sums["size"]
        spread = sums["absolute²"] - 2 * ratio * sums["absolute*size"] + ratio * ratio * sums["size²"]
        if self.effective_rows < 2:
            return Estimate(ratio)
        return intervals.on_log_scale(ratio, spread / sums["size"] ** 2, self.effective_rows)

    @cached_property
    def target(self) -> tuple[float, float] | None:
        """The mean and variance of the actual values, unless they are all the same."""
        if not self.samples:
            return None
        total = self.sums.exact("labelled")
        mean = self.sums.exact("actual") / total
        variance = float(self.sums.exact("actual^2") / total - mean * mean)
        return (float(mean), variance) if variance > 1e-29 * float(mean) ** 2 + 1e-55 else None

    def unexplained(self) -> Estimate | None:
        """1 - R²."""
        if self.target is None:
            return None
        sums = self.sums
        (mean, variance) = self.target
        total = sums["labelled"]
        mse = sums["squared"] / total
        if mse <= 0:
            return Estimate(0.0, 0.0, 0.0, 0.0)
        if abs(mean) < 1000 * math.sqrt(variance):
            fourth = (sums["actual^3*actual"] - 4 * mean * sums["actual^3"]) / total
            fourth += 6 * mean**2 * variance + 3 * mean**4
            cross = (sums["squared*actual*actual"] - 2 * mean * sums["squared*actual"]) / total + mean * mean * mse
        else:  # rounding has eaten the fourth moments, so take those of a normal target
            fourth = 3 * variance**2
            cross = mse * variance
        spread = sums["squared²"] / sums["labelled²"] / mse**2 - 2 * cross / (mse * variance) + fourth / variance**2
        ratio = mse / variance
        return intervals.on_log_scale(ratio, ratio * ratio * spread / self.effective_rows, self.effective_rows)

    def adjusted_r2(self) -> Estimate | None:
        freedom = self.samples - (self.settings.features or 0) - 1
        return intervals.mapped(self.unexplained(), 1.0, -(self.samples - 1) / freedom) if freedom > 0 else None
