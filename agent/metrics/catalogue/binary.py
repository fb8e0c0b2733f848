"""Metrics of binary classifiers."""

import math
from collections.abc import Callable
from functools import partial

from agent.metrics import operating
from agent.metrics.binary import Binary
from agent.metrics.confusion import FN, FP, TN, TP
from agent.metrics.intervals import Estimate, f1_from_jaccard
from agent.metrics.metric import POSITIVE, SHARE, SIGNED, UP_TO_ONE, Metric

_at_threshold = partial(Metric, per="threshold")
_of_probabilities = partial(Metric, needs=lambda settings: settings.score_scale != "raw")


def _count(name: str, cell: int, meaning: str) -> Metric:
    def formula(reading: Binary, threshold: float | None) -> Estimate | None:
        return reading.confusion(threshold).cell(cell)

    title = name.replace("_", " ").capitalize()
    return _at_threshold(name, title, "neither", POSITIVE, meaning, formula, has_interval=False)


def _share(hits: tuple[int, ...], misses: tuple[int, ...]) -> Callable[[Binary, float | None], Estimate | None]:
    return lambda reading, threshold: reading.confusion(threshold).share(hits, misses)


def _prevalence(reading: Binary) -> float | None:
    estimate = reading.confusion().share((TP, FN), (TN, FP))
    return estimate.value if estimate else None


def _flag_rate(reading: Binary) -> float | None:
    estimate = reading.confusion().share((TP, FP), (TN, FN))
    return estimate.value if estimate else None


def _entropy(reading: Binary) -> float | None:
    rate = reading.base_rate
    return rate and -rate * math.log(rate) - (1 - rate) * math.log1p(-rate)


METRICS = [
    Metric(
        "pr_auc",
        "PR-AUC",
        "higher",
        SHARE,
        "Average precision: the mean, over positives, of the precision at that positive's score.",
        lambda r: r.curve and r.curve.pr_auc,
        "The prevalence.",
        "Falls when positives merely get rarer, so read it beside `prevalence`.",
        _prevalence,
    ),
    Metric(
        "roc_auc",
        "ROC-AUC",
        "higher",
        SHARE,
        "Chance that a random positive scores above a random negative.",
        lambda r: r.curve and r.curve.roc_auc,
        "0.5.",
        "With rare positives it stays high while the top of the list fills with false alarms.",
        chance=0.5,
    ),
    Metric(
        "pr_auc_lift",
        "PR-AUC lift",
        "higher",
        POSITIVE,
        "PR-AUC over the prevalence.",
        lambda r: r.curve and r.curve.pr_auc_lift(),
        "1.",
        "Rises when positives get rarer.",
        chance=1.0,
    ),
    Metric(
        "recall_at_precision",
        "Recall at precision",
        "higher",
        SHARE,
        "Best recall of any threshold whose precision reaches `target_precision`.",
        lambda r: r.curve and operating.recall_at_precision(r.curve, r.settings.target_precision),
        "0.",
        "Jumps when precision hovers near the target.",
    ),
    Metric(
        "recall_at_false_positive_rate",
        "Recall at FPR",
        "higher",
        SHARE,
        "Best recall of any threshold whose false-positive rate is within `target_false_positive_rate`.",
        lambda r: r.curve and operating.recall_at_false_positive_rate(r.curve, r.settings.target_false_positive_rate),
        "The target rate.",
        "Rests on the few highest-scored negatives.",
    ),
    Metric(
        "precision_at_recall",
        "Precision at recall",
        "higher",
        SHARE,
        "Best precision of any threshold whose recall reaches `target_recall`.",
        lambda r: r.curve and operating.precision_at_recall(r.curve, r.settings.target_recall),
        "The prevalence.",
        "Rests on the few lowest-scored positives.",
        _prevalence,
    ),
    Metric(
        "precision_at_capacity",
        "Precision at capacity",
        "higher",
        SHARE,
        "Precision among the highest scores that `review_capacity` rows a day would cover.",
        Binary.precision_at_capacity,
        "The prevalence.",
        "Rises with traffic, since there is more to choose from.",
        _prevalence,
        needs=lambda settings: settings.review_capacity is not None,
    ),
    _count("true_positives", TP, "Flagged and positive: `score >= threshold`, or the logged decision. Weighted."),
    _count("false_positives", FP, "Flagged but negative. Weighted."),
    _count("false_negatives", FN, "Positive but not flagged. Weighted."),
    _count("true_negatives", TN, "Negative and not flagged. Weighted."),
    _at_threshold(
        "precision",
        "Precision",
        "higher",
        SHARE,
        "Share of flagged rows that are positive.",
        _share((TP,), (FP,)),
        "The prevalence.",
        "Can be bought by flagging less, and falls when positives get rarer.",
        _prevalence,
    ),
    _at_threshold(
        "recall",
        "Recall",
        "higher",
        SHARE,
        "Share of positives that are flagged.",
        _share((TP,), (FN,)),
        "The flag rate.",
        "Can be bought by flagging more.",
        _flag_rate,
    ),
    _at_threshold(
        "specificity",
        "Specificity",
        "higher",
        SHARE,
        "Share of negatives that are not flagged.",
        _share((TN,), (FP,)),
        "1 minus the flag rate.",
        "Looks steady near 1: from 0.97 to 0.94 the false alarms double.",
    ),
    _at_threshold(
        "false_positive_rate",
        "False-positive rate",
        "lower",
        SHARE,
        "Share of negatives that are flagged.",
        _share((FP,), (TN,)),
        "The flag rate.",
        "With rare positives a small rate still outnumbers the true alarms.",
        _flag_rate,
    ),
    _at_threshold(
        "accuracy",
        "Accuracy",
        "higher",
        SHARE,
        "Share of rows decided rightly.",
        _share((TP, TN), (FP, FN)),
        "`majority_accuracy`.",
        "With 1% positives, flagging nothing scores 0.99.",
        lambda r: (rate := _prevalence(r)) and max(rate, 1 - rate),
    ),
    Metric(
        "majority_accuracy",
        "Majority accuracy",
        "neither",
        SHARE,
        "Accuracy of always answering with the commonest class.",
        lambda r: r.confusion().majority_accuracy(),
    ),
    _at_threshold(
        "balanced_accuracy",
        "Balanced accuracy",
        "higher",
        SHARE,
        "Mean of recall and specificity.",
        lambda r, threshold: r.confusion(threshold).balanced_accuracy(),
        "0.5.",
        "Blind to precision.",
        chance=0.5,
    ),
    _at_threshold(
        "f1",
        "F1",
        "higher",
        SHARE,
        "Harmonic mean of precision and recall.",
        lambda r, threshold: f1_from_jaccard(r.confusion(threshold).share((TP,), (FP, FN))),
        "2p / (1 + p) at prevalence p, by flagging everything.",
        "Prices both errors alike, and moves with prevalence.",
        lambda r: (rate := _prevalence(r)) and 2 * rate / (1 + rate),
    ),
    _at_threshold(
        "fbeta",
        "F-beta",
        "higher",
        SHARE,
        "Like F1, with recall counting `beta` times as much as precision.",
        lambda r, threshold: r.confusion(threshold).fbeta(r.settings.beta),
        "That of flagging everything.",
        "Moves with prevalence.",
    ),
    _at_threshold(
        "mcc",
        "MCC",
        "higher",
        SIGNED,
        "Correlation between decisions and labels.",
        lambda r, threshold: r.confusion(threshold).mcc(),
        "0.",
        "Undefined when the model flags everything or nothing.",
        chance=0.0,
    ),
    _at_threshold(
        "cost",
        "Cost per row",
        "lower",
        POSITIVE,
        "Mean cost of errors per row, from `costs`.",
        lambda r, threshold: r.confusion(threshold).cost(r.settings.costs),
        "The cheaper of flagging everything and nothing.",
        "Rises with prevalence though the model is unchanged.",
        lambda r: (rate := _prevalence(r)) and min((1 - rate) * r.settings.costs[0], rate * r.settings.costs[1]),
        needs=lambda settings: settings.costs is not None,
    ),
    Metric(
        "prevalence",
        "Prevalence",
        "neither",
        SHARE,
        "Share of rows that are positive.",
        lambda r: r.confusion().share((TP, FN), (TN, FP)),
        misleads="Wrong in the provisional view when one class's labels come sooner.",
    ),
    _at_threshold(
        "flag_rate",
        "Flag rate",
        "neither",
        SHARE,
        "Share of labelled rows that are flagged.",
        _share((TP, FP), (TN, FN)),
    ),
    Metric(
        "served_flag_rate",
        "Served flag rate",
        "neither",
        SHARE,
        "Share of all predictions that are flagged. Needs no labels.",
        Binary.served_flag_rate,
    ),
    _of_probabilities(
        "log_loss",
        "Log loss",
        "lower",
        POSITIVE,
        "Mean of -log(probability given to the label), clipped at `log_loss_clip`.",
        lambda r: r.probability_loss("log_loss"),
        "The entropy of the prevalence.",
        "Falls when positives get rarer, and one confident miss can dominate it.",
        _entropy,
    ),
    _of_probabilities(
        "normalized_log_loss",
        "Normalised log loss",
        "lower",
        POSITIVE,
        "Log loss over that of always predicting the prevalence.",
        Binary.normalized_log_loss,
        "1.",
        "Mixes ordering with calibration.",
        chance=1.0,
    ),
    _of_probabilities(
        "brier",
        "Brier score",
        "lower",
        SHARE,
        "Mean squared difference between probability and label.",
        lambda r: r.probability_loss("brier"),
        "p(1 - p) at prevalence p.",
        "Tiny for any model when positives are rare.",
        lambda r: r.base_rate and r.base_rate * (1 - r.base_rate),
    ),
    _of_probabilities(
        "brier_skill",
        "Brier skill",
        "higher",
        UP_TO_ONE,
        "Share of the Brier score saved over always predicting the prevalence.",
        Binary.brier_skill,
        "0.",
        "Mixes ordering with calibration.",
        chance=0.0,
    ),
    _of_probabilities(
        "brier_reliability",
        "Brier reliability",
        "lower",
        SHARE,
        "The part of the Brier score due to miscalibration, over ten equal bins.",
        lambda r: r.reliability and Estimate(r.reliability.brier_reliability()),
        "0.",
        "The three parts add up to the Brier score only when scores within a bin are alike.",
        has_interval=False,
    ),
    _of_probabilities(
        "brier_resolution",
        "Brier resolution",
        "higher",
        SHARE,
        "How far outcome rates in ten equal bins lie from the prevalence.",
        lambda r: r.reliability and Estimate(r.reliability.brier_resolution()),
        "0.",
        "Near 0 when all scores fall in one bin.",
        has_interval=False,
    ),
    _of_probabilities(
        "brier_uncertainty",
        "Brier uncertainty",
        "neither",
        SHARE,
        "The Brier score of always predicting the prevalence.",
        Binary.brier_uncertainty,
        has_interval=False,
    ),
    _of_probabilities(
        "ece",
        "ECE",
        "lower",
        SHARE,
        "Mean gap between probability and outcome rate over ten equal bins.",
        lambda r: r.ece(r.reliability),
        "0, by predicting the prevalence.",
        "Fraud and click scores all land in the first bin. A perfect model shows 0.13 on 60 rows.",
    ),
    _of_probabilities(
        "adaptive_ece",
        "Adaptive ECE",
        "lower",
        SHARE,
        "ECE over ten bins of equal mass.",
        lambda r: r.ece(r.adaptive_reliability),
        "0, by predicting the prevalence.",
        "Above 0 by chance on few rows; the interval reaches down by that much.",
    ),
    _of_probabilities(
        "calibration_bias",
        "Calibration bias",
        "centred",
        SIGNED,
        "Mean probability minus prevalence.",
        Binary.calibration_bias,
        "0.",
        "Opposite errors in two segments cancel.",
    ),
    _of_probabilities(
        "calibration_ratio",
        "Calibration ratio",
        "centred",
        POSITIVE,
        "Predicted positives over observed positives.",
        Binary.calibration_ratio,
        "1.",
        "Opposite errors in two segments cancel.",
        lambda r: 1.0,
        centre=1.0,
    ),
]
