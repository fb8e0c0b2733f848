"""Multiclass classifiers behind the task protocol."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from scorewatch.columns import Array, ColumnType, Table
from scorewatch.config.labels import name_of
from scorewatch.events import values as raw
from scorewatch.events.typed import Typed
from scorewatch.formatting import number
from scorewatch.review.document import Chapter
from scorewatch.review.evidence import Evidence
from scorewatch.sampling.profile import Column
from scorewatch.sampling.roles import Proposal, Roles
from scorewatch.stats.reading import Reading
from scorewatch.tasks.multiclass import fields, guess, review, sample
from scorewatch.tasks.multiclass.metrics import METRICS
from scorewatch.tasks.multiclass.reading import MulticlassReading
from scorewatch.tasks.multiclass.settings import MulticlassSettings
from scorewatch.tasks.protocol import Fit, Residuals


class Multiclass(MulticlassSettings):
    name = "multiclass"
    prediction_fields = ("probabilities", "prediction")
    outcome_fields = ("label",)
    prediction_columns = {
        "prediction": ColumnType(np.uint16),
        "top": ColumnType(np.uint16),
        "confidence": ColumnType(np.float64),
        "classes": ColumnType(np.uint16, ragged=True),
        "probabilities": ColumnType(np.float64, ragged=True),
    }
    reading_type = MulticlassReading
    metrics = METRICS
    headlines = ("macro_f1", "accuracy")
    chance_metrics = ("mcc",)
    calibration_metrics = ("ece",)
    first_checks = ("See the worst classes and confusions on the monitor's page. A new or renamed class shows there.",)
    loss_metrics = ("brier", "accuracy")
    estimated_metrics = ("accuracy",)
    shaping = {"log_loss_clip": ("log_loss",)}
    numeric_output = False
    lists_in_rows = True
    has_classes = True

    def read_predictions(self, typed: Typed) -> dict[str, Any]:
        return fields.prediction_columns(self, typed)

    def read_outcomes(self, typed: Typed) -> dict[str, Any]:
        return fields.outcome_columns(self, typed)

    def default_value(self, classes: list[str]) -> float | None:
        return None if self.default_label is None else classes.index(name_of(self.default_label)) + 1.0

    def named_classes(self) -> list[str]:
        named = [*self.classes, self.default_label] if self.default_label else self.classes
        return list(dict.fromkeys(map(name_of, named)))

    def fixed_classes(self) -> list[str] | None:
        return self.classes or None

    def rank(self, values: Array, classes: list[str]) -> Array:
        """By name, and numbers by their value."""
        names = ["", *classes]
        order = np.lexsort((np.array(names), np.nan_to_num(raw.numbers(names), nan=np.inf)))
        return order.argsort()[values.astype(np.intp)]

    def sampled(self, rows: Table) -> tuple[Array, list[Array]]:
        return sample.sampled(rows)

    def residuals(self, own: Array) -> Residuals | None:
        return sample.residuals(own)

    def chapters(self, evidence: Evidence) -> list[Chapter | None]:
        assert isinstance(evidence.now, MulticlassReading)
        return [review.classes_section(evidence, evidence.now)]

    @classmethod
    def fit(cls, served: Roles, label: Column | None) -> Fit:
        return guess.fit(served, label)

    @classmethod
    def propose(cls, proposal: Proposal, label: Column | None) -> None:
        guess.propose(proposal, label)

    def doubts(self, reading: Reading) -> Iterator[tuple[bool, str]]:
        auc = self.catalogue["roc_auc"].of(reading)
        if auc and (auc.upper or 1) < 0.5:
            yield True, f"ROC-AUC is {number(auc.value)}, far below 0.5, so classes may be swapped. Check `classes`."
