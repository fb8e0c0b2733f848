"""Finds the columns that hold the truth, and the decision that the model took."""

from scorewatch.sampling.profile import Column
from scorewatch.sampling.roles import Roles

_LABEL = "label y_true actual ground_truth target truth outcome true observed y class result fraud churned converted"
SCORE_NAMES = "score probability proba prob p y_score y_prob y_proba confidence y_pred prediction pred"
PREDICTION_NAMES = "prediction y_pred predicted pred forecast estimate yhat y_hat decision output"
MAX_LABELS = 50


def label_column(outcomes: Roles) -> Column | None:
    return outcomes.named(_LABEL, _may_be_label) or outcomes.best(_LABEL, _may_be_unnamed_label)


def _may_be_label(column: Column) -> bool:
    """`predicted_label` and `label_id` are none."""
    said_otherwise = column.named("predicted pred score prob probability id") or column.path.startswith("$")
    return column.scalar and not column.time_formats and not said_otherwise


def _may_be_unnamed_label(column: Column) -> bool:
    few_values = len(column.counts) <= MAX_LABELS
    return _may_be_label(column) and not column.named(PREDICTION_NAMES) and (few_values or column.numeric)


def decision_column(served: Roles, label: Column) -> Column | None:
    """A column whose values are mostly labels too."""

    def holds_labels(column: Column) -> bool:
        shared = sum(count for name, count in column.counts.items() if name in label.counts)
        return column is not label and column.path != label.path and shared > 0.9 * len(column.present)

    return served.named(f"{PREDICTION_NAMES} class label", holds_labels)
