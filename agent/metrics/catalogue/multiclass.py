"""Metrics of multiclass classifiers."""

from agent.metrics.metric import POSITIVE, SHARE, SIGNED, Metric
from agent.metrics.multiclass import Multiclass


def _majority(reading: Multiclass) -> float | None:
    estimate = reading.majority_accuracy()
    return estimate.value if estimate else None


def _one_in_classes(reading: Multiclass) -> float | None:
    return 1 / len(reading.classes.codes) if reading.samples else None


METRICS = [
    Metric(
        "macro_f1",
        "Macro-F1",
        "higher",
        SHARE,
        "Mean F1 of the classes that were predicted or occurred, each counting alike.",
        lambda r: r.mean_f1(weighted=False),
        "1 / classes, by guessing in proportion.",
        "A class with a handful of rows moves it as much as the largest, so short windows read low.",
        _one_in_classes,
    ),
    Metric(
        "accuracy",
        "Accuracy",
        "higher",
        SHARE,
        "Share of rows decided rightly.",
        Multiclass.accuracy,
        "`majority_accuracy`.",
        "Hides failure on rare classes.",
        _majority,
    ),
    Metric(
        "majority_accuracy",
        "Majority accuracy",
        "neither",
        SHARE,
        "Accuracy of always answering with the commonest class.",
        Multiclass.majority_accuracy,
    ),
    Metric(
        "balanced_accuracy",
        "Balanced accuracy",
        "higher",
        SHARE,
        "Mean recall of the classes that occurred.",
        Multiclass.balanced_accuracy,
        "1 / classes.",
        "Blind to precision.",
        _one_in_classes,
    ),
    Metric(
        "micro_f1",
        "Micro-F1",
        "higher",
        SHARE,
        "F1 over all rows at once, which equals accuracy.",
        Multiclass.accuracy,
        "`majority_accuracy`.",
        "Hides failure on rare classes.",
        _majority,
    ),
    Metric(
        "weighted_f1",
        "Weighted F1",
        "higher",
        SHARE,
        "Mean F1 of the classes, weighted by their support.",
        lambda r: r.mean_f1(weighted=True),
        "The sum of squared class shares, by guessing in proportion.",
        "Hides failure on rare classes.",
    ),
    Metric(
        "mcc",
        "MCC",
        "higher",
        SIGNED,
        "Correlation between decisions and labels.",
        Multiclass.mcc,
        "0.",
        "Undefined when one class is always predicted.",
        chance=0.0,
    ),
    Metric(
        "roc_auc",
        "ROC-AUC",
        "higher",
        SHARE,
        "Mean ROC-AUC of each class that occurred against the rest.",
        lambda r: r.macro([curve.roc_auc for curve in r.curves]),
        "0.5.",
        "High for almost any model once there are many classes.",
        chance=0.5,
    ),
    Metric(
        "pr_auc",
        "PR-AUC",
        "higher",
        SHARE,
        "Mean average precision of each class that occurred against the rest.",
        lambda r: r.macro([curve.pr_auc for curve in r.curves]),
        "1 / classes.",
        "Moves with the mix of classes.",
        _one_in_classes,
    ),
    Metric(
        "log_loss",
        "Log loss",
        "lower",
        POSITIVE,
        "Mean of -log(probability given to the label), clipped at `log_loss_clip`.",
        lambda r: r.loss("log_loss", "scored"),
        "The entropy of the class shares.",
        "If only the top classes are logged, each label outside them costs the full clip.",
    ),
    Metric(
        "brier",
        "Brier score",
        "lower",
        (0.0, 2.0),
        "Squared difference between probabilities and label, summed over classes.",
        lambda r: r.loss("brier", "scored"),
        "1 minus the sum of squared class shares.",
        "Moves with the mix of classes.",
    ),
    Metric(
        "ece",
        "ECE",
        "lower",
        SHARE,
        "Mean gap between the top probability and how often that class is right, over ten equal bins.",
        Multiclass.ece,
        "0, by predicting the class shares.",
        "Above 0 by chance on few rows, and blind to every class but the top one.",
    ),
]
