"""Regression behind the task protocol."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from scorewatch.columns import Array, ColumnType, Table
from scorewatch.events.typed import Typed
from scorewatch.formatting import number
from scorewatch.review.document import Chapter, Ruling
from scorewatch.review.evidence import Evidence
from scorewatch.sampling.labels import PREDICTION_NAMES
from scorewatch.sampling.profile import Column
from scorewatch.sampling.roles import Proposal, Roles
from scorewatch.stats.change import Change, Levels, change_of
from scorewatch.stats.metric import Metric
from scorewatch.stats.reading import Reading
from scorewatch.tasks.protocol import Fit, Residuals
from scorewatch.tasks.regression import fields, review
from scorewatch.tasks.regression.metrics import METRICS
from scorewatch.tasks.regression.reading import RegressionReading
from scorewatch.tasks.regression.settings import RegressionSettings


class Regression(RegressionSettings):
    name = "regression"
    prediction_fields = ("prediction", "baseline")
    outcome_fields = ("actual",)
    prediction_columns = {
        "prediction": ColumnType(np.float64),
        "baseline": ColumnType(np.float64, np.nan),
    }
    reading_type = RegressionReading
    metrics = METRICS
    headlines = ("mae", "rmse", "wape", "r2", "baseline_skill")
    first_checks = (
        "Compare the bias with the MAE. A steady bias points to a changed unit, a trend or a new population.",
        "Check that predictions and actuals are still in the same unit.",
    )
    loss_metrics = ("mae",)
    estimated_metrics = expected_from_outputs = ("mae",)
    shaping = {"quantile": ("pinball",)}

    def read_predictions(self, typed: Typed) -> dict[str, Any]:
        return fields.prediction_columns(self, typed)

    def read_outcomes(self, typed: Typed) -> dict[str, Any]:
        return fields.outcome_columns(self, typed)

    def default_value(self, classes: list[str]) -> float | None:
        return None if self.default_label is None else float(self.default_label)

    def like_for_like(self, metric: Metric, reading: Reading, levels: Levels, margin: float) -> Change | None:
        """Errors grow in a busier season, or on days that no forecast gets right, with the model as good as ever."""
        if metric.name not in ("mae", "rmse", "mse"):
            return None
        changes = (change_of(self.catalogue[key], reading, levels, margin) for key in ("baseline_skill", "wape"))
        return next((change for change in changes if change), None)

    def sampled(self, rows: Table) -> tuple[Array, list[Array]]:
        error = rows["value"] - rows["prediction"]
        return np.abs(error), [rows["prediction"], error]

    def residuals(self, own: Array) -> Residuals:
        return Residuals(own[:, :1], own[:, 1:2], absolute=True)

    def usual_loss(self, levels: Levels) -> float | None:
        return levels["mae"].value if "mae" in levels else None

    def likely_cause(self, reading: Reading, levels: Levels, material: float) -> str | None:
        r2, bias, mae = (self.catalogue[key].of(reading) for key in ("r2", "bias", "mae"))
        fair = self.like_for_like(self.catalogue["mae"], reading, levels, material)
        if fair and fair.shift < fair.material:
            return "the traffic. Errors have grown only as much as what is predicted has, or the baseline's errors."
        if r2 and r2.value < 0:
            return "a broken pipeline or a shifted population, which is what a negative R² usually means."
        if bias and mae and abs(bias.value) > mae.value / 2:
            return f"calibration. Predictions run {'high' if bias.value > 0 else 'low'} by {number(abs(bias.value))}."
        return "ordering. Errors have grown with no steady bias, so the inputs explain less than they did."

    def chapters(self, evidence: Evidence) -> list[Chapter | None]:
        assert isinstance(evidence.now, RegressionReading)
        return [review.errors_section(evidence, evidence.now)]

    def rulings(self, evidence: Evidence) -> Iterator[Ruling]:
        bias = review.explaining_bias(evidence)
        if bias is None:
            yield from evidence.worse_than_chance(["r2"])
            yield from evidence.fallen(evidence.leads)
            return
        for _, reason in evidence.fallen(evidence.leads, f"A steady bias of {number(bias)} explains it."):
            yield "recalibrate", reason

    @classmethod
    def fit(cls, served: Roles, label: Column | None) -> Fit:
        return Fit.IF_NO_OTHER

    @classmethod
    def propose(cls, proposal: Proposal, label: Column | None) -> None:
        served = proposal.predictions
        proposal.outcomes.require("actual", label, "the actual value")
        prediction = served.best(f"{PREDICTION_NAMES} score", lambda column: column.numeric)
        served.require("prediction", prediction, "the prediction")

    def doubts(self, reading: Reading) -> Iterator[tuple[bool, str]]:
        r2 = self.catalogue["r2"].of(reading)
        if r2 and (r2.upper or 0) < 0:
            yield True, f"R² is {number(r2.value)}. Check that predictions and actuals are in the same unit."
