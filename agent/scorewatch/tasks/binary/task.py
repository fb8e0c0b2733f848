"""Binary classifiers behind the task protocol."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from scorewatch.columns import Array, ColumnType, Table
from scorewatch.config.labels import truth_of
from scorewatch.events.typed import Typed
from scorewatch.formatting import number, percent
from scorewatch.review.document import Chapter, Ruling
from scorewatch.review.evidence import Evidence
from scorewatch.sampling.profile import Column
from scorewatch.sampling.roles import Proposal, Roles
from scorewatch.stats.change import Change, Levels, compare
from scorewatch.stats.metric import Metric
from scorewatch.stats.reading import Reading
from scorewatch.tasks.binary import fields, guess, remedies, review
from scorewatch.tasks.binary.metrics import METRICS
from scorewatch.tasks.binary.reading import BinaryReading, flags, to_probabilities
from scorewatch.tasks.binary.settings import BinarySettings
from scorewatch.tasks.protocol import Fit, Residuals
from scorewatch.time import DAY

_SUSPECTED = 0.1
_LEAST_PREVALENCE = 1e-12


class Binary(BinarySettings):
    name = "binary"
    prediction_fields = ("score", "prediction")
    outcome_fields = ("label",)
    prediction_columns = {"score": ColumnType(np.float64), "decision": ColumnType(np.int8, -1)}
    reading_type = BinaryReading
    metrics = METRICS
    headlines = ("pr_auc", "roc_auc", "precision", "recall", "normalized_log_loss", "calibration_ratio", "prevalence")
    chance_metrics = ("roc_auc", "mcc")
    calibration_metrics = ("calibration_ratio", "adaptive_ece")
    traffic_metrics = ("accuracy",)
    first_checks = (
        "If PR-AUC fell along with prevalence, the model may be as good as before.",
        "If precision and recall moved apart, the scores have shifted. See the threshold sweep on the monitor's page.",
    )
    loss_metrics = ("brier",)
    blocking_leads = ("false_omission_rate", "block_rate")
    estimated_metrics = ("pr_auc", "roc_auc", "precision", "recall", "prevalence")
    shaping = {"threshold": ("confusion", "served flags"), "log_loss_clip": ("log_loss",)}
    decoding = ("positive_label", "score_scale")

    def parameters(self, per: str) -> list[float | None]:
        return [None, *self.thresholds[1:]]

    def shaping_values(self) -> dict[str, Any]:
        return {"threshold": self.thresholds[0], "log_loss_clip": self.log_loss_clip}

    def read_predictions(self, typed: Typed) -> dict[str, Any]:
        return fields.prediction_columns(self, typed)

    def read_outcomes(self, typed: Typed) -> dict[str, Any]:
        return fields.outcome_columns(self, typed)

    def default_value(self, classes: list[str]) -> float | None:
        if self.default_label is None:
            return None
        return float(truth_of(self.default_label, self.positive_label) or 0)

    def has_scores(self, predictions: Table) -> bool:
        return not np.isnan(predictions["score"]).all()

    def default_lead(self, scored: bool) -> Metric:
        """A model that logs only its decision has no PR-AUC."""
        return self.catalogue["pr_auc" if scored else "f1"]

    def like_for_like(self, metric: Metric, reading: Reading, levels: Levels, margin: float) -> Change | None:
        """PR-AUC falls when positives get rarer, though the model is as good as ever."""
        assert isinstance(reading, BinaryReading)
        if metric.name != "pr_auc" or reading.curve is None or "prevalence" not in levels:
            return None
        prevalence = min(max(levels["prevalence"].value, _LEAST_PREVALENCE), 1 - _LEAST_PREVALENCE)
        estimate = reading.curve.at_prevalence(prevalence).pr_auc
        return compare(metric, estimate, reading.evidence, reading.span / DAY, levels, margin)

    def _probabilities(self, rows: Table) -> Array:
        """Or the decision, of a row that has none."""
        if self.score_scale == "raw":
            return flags(self, rows).astype(np.float64)
        missing = np.isnan(rows["score"])
        return np.where(missing, rows["decision"] > 0, to_probabilities(self, np.where(missing, 0.0, rows["score"])))

    def strata(self, rows: Table) -> Array:
        suspected = rows["score"] >= (_SUSPECTED if self.score_scale == "probability" else self.thresholds[0])
        return np.where(rows["value"] > 0, 2, suspected | (rows["decision"] > 0))

    def sampled(self, rows: Table) -> tuple[Array, list[Array]]:
        probabilities = self._probabilities(rows)
        error = rows["value"] - probabilities
        return error**2, [probabilities, error]

    def residuals(self, own: Array) -> Residuals | None:
        return Residuals(own[:, :1], own[:, 1:2]) if len(np.unique(own[:, 0])) > 2 else None

    def chapters(self, evidence: Evidence) -> list[Chapter | None]:
        now = evidence.now
        assert isinstance(now, BinaryReading)
        return [
            review.ordering_section(evidence, now),
            review.calibration_section(evidence, now, evidence.calibration_map),
            review.threshold_section(evidence, now, remedies.better_threshold(evidence)),
        ]

    def rulings(self, evidence: Evidence) -> Iterator[Ruling]:
        return review.rulings(evidence)

    def calibration_map(self, evidence: Evidence) -> dict[str, Any] | None:
        return remedies.calibration_map(evidence)

    @classmethod
    def fit(cls, served: Roles, label: Column | None) -> Fit:
        if label is None:
            return Fit.BY_LABELS
        two_values = len(label.counts) <= 2 and not label.fractional
        truths = not label.numeric and all(truth_of(name) is not None for name in label.counts)
        return Fit.BY_TWO_LABELS if two_values or truths else Fit.NO

    @classmethod
    def propose(cls, proposal: Proposal, label: Column | None) -> None:
        guess.propose(proposal, label)

    def doubts(self, reading: Reading) -> Iterator[tuple[bool, str]]:
        auc = self.catalogue["roc_auc"].of(reading)
        if auc and (auc.upper or 1) < 0.5:
            found = f"ROC-AUC is {number(auc.value)}, far below 0.5, so the positive class may be swapped"
            yield True, f"{found}. Check `positive_label`, and which class the score is for."
        rate = self.catalogue["prevalence"].of(reading)
        if rate and reading.samples >= 100 and rate.value in (0, 1):
            fix = "If only positives are reported, set `default_label: 0`" if rate.value else "Check `positive_label`"
            sure = rate.value == 1 or reading.joined >= 1000
            yield sure, f"{percent(rate.value)} of the labels are positive. {fix}."
