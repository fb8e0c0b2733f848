"""Metrics of multiclass classifiers."""

from scorewatch.stats.metric import POSITIVE, SHARE, SIGNED, Metric
from scorewatch.tasks.multiclass.reading import MulticlassReading


def _majority(reading: MulticlassReading) -> float | None:
    estimate = reading.majority_accuracy()
    return estimate.value if estimate else None


def _one_in_classes(reading: MulticlassReading) -> float | None:
    return 1 / len(reading.classes.codes) if reading.samples else None


METRICS = [
    Metric(
        name="macro_f1",
        title="Macro-F1",
        better="higher",
        range=SHARE,
        meaning="Mean F1 of the classes that were predicted or occurred, each counting alike.",
        formula=lambda r: r.mean_f1(weighted=False),
        baseline="1 / classes, by guessing in proportion.",
        misleads="A class with a handful of rows moves it as much as the largest, so short windows read low.",
        trivial=_one_in_classes,
    ),
    Metric(
        name="accuracy",
        title="Accuracy",
        better="higher",
        range=SHARE,
        meaning="Share of rows decided rightly.",
        formula=MulticlassReading.accuracy,
        baseline="`majority_accuracy`.",
        misleads="Hides failure on rare classes.",
        trivial=_majority,
    ),
    Metric(
        name="majority_accuracy",
        title="Majority accuracy",
        better="neither",
        range=SHARE,
        meaning="Accuracy of always answering with the commonest class.",
        formula=MulticlassReading.majority_accuracy,
    ),
    Metric(
        name="balanced_accuracy",
        title="Balanced accuracy",
        better="higher",
        range=SHARE,
        meaning="Mean recall of the classes that occurred.",
        formula=MulticlassReading.balanced_accuracy,
        baseline="1 / classes.",
        misleads="Blind to precision.",
        trivial=_one_in_classes,
    ),
    Metric(
        name="micro_f1",
        title="Micro-F1",
        better="higher",
        range=SHARE,
        meaning="F1 over all rows at once, which equals accuracy.",
        formula=MulticlassReading.accuracy,
        baseline="`majority_accuracy`.",
        misleads="Hides failure on rare classes.",
        trivial=_majority,
    ),
    Metric(
        name="weighted_f1",
        title="Weighted F1",
        better="higher",
        range=SHARE,
        meaning="Mean F1 of the classes, weighted by their support.",
        formula=lambda r: r.mean_f1(weighted=True),
        baseline="The sum of squared class shares, by guessing in proportion.",
        misleads="Hides failure on rare classes.",
    ),
    Metric(
        name="mcc",
        title="MCC",
        better="higher",
        range=SIGNED,
        meaning="Correlation between decisions and labels.",
        formula=MulticlassReading.mcc,
        baseline="0.",
        misleads="Undefined when one class is always predicted.",
        chance=0.0,
    ),
    Metric(
        name="roc_auc",
        title="ROC-AUC",
        better="higher",
        range=SHARE,
        meaning="Mean ROC-AUC of each class that occurred against the rest.",
        formula=lambda r: r.macro([curve.roc_auc for curve in r.curves]),
        baseline="0.5.",
        misleads="High for almost any model once there are many classes.",
        chance=0.5,
    ),
    Metric(
        name="pr_auc",
        title="PR-AUC",
        better="higher",
        range=SHARE,
        meaning="Mean average precision of each class that occurred against the rest.",
        formula=lambda r: r.macro([curve.pr_auc for curve in r.curves]),
        baseline="1 / classes.",
        misleads="Moves with the mix of classes.",
        trivial=_one_in_classes,
    ),
    Metric(
        name="log_loss",
        title="Log loss",
        better="lower",
        range=POSITIVE,
        meaning="Mean of -log(probability given to the label), clipped at `log_loss_clip`.",
        formula=lambda r: r.loss("log_loss", "scored"),
        baseline="The entropy of the class shares.",
        misleads="If only the top classes are logged, each label outside them costs the full clip.",
    ),
    Metric(
        name="brier",
        title="Brier score",
        better="lower",
        range=(0.0, 2.0),
        meaning="Squared difference between probabilities and label, summed over classes.",
        formula=lambda r: r.loss("brier", "scored"),
        baseline="1 minus the sum of squared class shares.",
        misleads="Moves with the mix of classes.",
    ),
    Metric(
        name="ece",
        title="ECE",
        better="lower",
        range=SHARE,
        meaning="Mean gap between the top probability and how often that class is right, over ten equal bins.",
        formula=MulticlassReading.ece,
        baseline="0, by predicting the class shares.",
        misleads="Above 0 by chance on few rows, and blind to every class but the top one.",
    ),
]
