"""A regression up close: the size and the shape of its errors."""

import numpy as np

from scorewatch.formatting import number
from scorewatch.review.document import Cell, Chapter, Chart, DataTable, Series
from scorewatch.review.evidence import Evidence
from scorewatch.stats.bins import quantile
from scorewatch.tasks.regression.reading import RegressionReading

_ERROR_BARS = 31
_HEAVY_TAILS = 4.5  # in kurtosis


def errors_section(evidence: Evidence, now: RegressionReading) -> Chapter:
    findings = [evidence.against_reference("bias")]
    errors, weights = now.errors()
    centred = errors - np.average(errors, weights=weights)
    variance = float(np.average(centred**2, weights=weights))
    if (ratio := now.rmse_to_mae()) and variance > 0:
        kurtosis = float(np.average((centred**2 / variance) ** 2, weights=weights))
        tails = "the tails are heavy" if kurtosis > _HEAVY_TAILS else "the errors have no heavy tail"
        findings.append(
            f"RMSE is {number(ratio.value)} times MAE, and the kurtosis is {number(kurtosis)}. Normal errors give 1.25 "
            f"and 3, so {tails}."
        )
    reach = max(abs(quantile(errors, weights, 0.005)), abs(quantile(errors, weights, 0.995))) or 1.0
    edges = np.linspace(-reach, reach, _ERROR_BARS + 1)
    series = []
    for colour, reading in enumerate((now, evidence.before)):
        if isinstance(reading, RegressionReading) and reading.samples:
            errors, weights = reading.errors()
            shares = np.histogram(errors.clip(-reach, reach), edges, weights=weights)[0] / weights.sum()
            points = list(zip(((edges[1:] + edges[:-1]) / 2).tolist(), shares.tolist(), strict=True))
            series.append(Series(("now", "before")[colour], "dashed" if colour else "bars", points, colour))
    metrics = [
        evidence.catalogue[key] for key in ("median_absolute_error", "p90_absolute_error", "p99_absolute_error", "mape")
    ]
    rows: list[list[Cell]] = [[m.title, m.of(now), evidence.usual(m.key)] for m in metrics]
    table = DataTable("Size of errors", ["Metric", "Now", "Reference"], rows)
    return Chapter("Errors", findings, [Chart("Share of rows", "prediction − actual", series)], [table])


def explaining_bias(evidence: Evidence) -> float | None:
    """A regression's bias, if taking it off would bring the error back to its reference."""
    now = evidence.now
    usual = evidence.levels.get("rmse")
    if not isinstance(now, RegressionReading) or usual is None:
        return None
    bias = now.signed_mean("error")
    mse = now.loss("squared")
    if (
        bias
        and mse
        and bias.value**2 > mse.value / 10
        and mse.value - bias.value**2 < (usual.value * (1 + evidence.config.material)) ** 2
    ):
        return bias.value
    return None
