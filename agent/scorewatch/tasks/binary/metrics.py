"""Metrics of binary classifiers."""

import math
from collections.abc import Callable
from functools import partial

from scorewatch.stats import operating_points
from scorewatch.stats.confusion import FN, FP, TN, TP
from scorewatch.stats.intervals import Estimate, f1_from_jaccard, wilson
from scorewatch.stats.metric import POSITIVE, SHARE, SIGNED, UP_TO_ONE, Metric
from scorewatch.tasks.binary.reading import BinaryReading

_at_threshold = partial(Metric, per="threshold")
_of_probabilities = partial(Metric, needs=lambda settings: settings.score_scale != "raw")


def _count(name: str, cell: int, meaning: str) -> Metric:
    def formula(reading: BinaryReading, threshold: float | None) -> Estimate | None:
        return reading.confusion(threshold).cell(cell)

    title = name.replace("_", " ").capitalize()
    return _at_threshold(
        name=name,
        title=title,
        better="neither",
        range=POSITIVE,
        meaning=meaning,
        formula=formula,
        has_interval=False,
        survives_blocking=cell in (FN, TN),
    )


def _share(hits: tuple[int, ...], misses: tuple[int, ...]) -> Callable[[BinaryReading, float | None], Estimate | None]:
    return lambda reading, threshold: reading.confusion(threshold).share(hits, misses)


def _prevalence(reading: BinaryReading) -> float | None:
    estimate = reading.confusion().share((TP, FN), (TN, FP))
    return estimate.value if estimate else None


def _flag_rate(reading: BinaryReading) -> float | None:
    estimate = reading.confusion().share((TP, FP), (TN, FN))
    return estimate.value if estimate else None


def _entropy(reading: BinaryReading) -> float | None:
    rate = reading.base_rate
    return rate and -rate * math.log(rate) - (1 - rate) * math.log1p(-rate)


METRICS = [
    Metric(
        name="pr_auc",
        title="PR-AUC",
        better="higher",
        range=SHARE,
        meaning="Average precision: the mean, over positives, of the precision at that positive's score.",
        formula=lambda r: r.curve and r.curve.pr_auc,
        baseline="The prevalence.",
        misleads="Falls when positives merely get rarer, so read it beside `prevalence`.",
        trivial=_prevalence,
    ),
    Metric(
        name="roc_auc",
        title="ROC-AUC",
        better="higher",
        range=SHARE,
        meaning="Chance that a random positive scores above a random negative.",
        formula=lambda r: r.curve and r.curve.roc_auc,
        baseline="0.5.",
        misleads="With rare positives it stays high while the top of the list fills with false alarms.",
        chance=0.5,
    ),
    Metric(
        name="pr_auc_lift",
        title="PR-AUC lift",
        better="higher",
        range=POSITIVE,
        meaning="PR-AUC over the prevalence.",
        formula=lambda r: r.curve and r.curve.pr_auc_lift(),
        baseline="1.",
        misleads="Rises when positives get rarer.",
        chance=1.0,
    ),
    Metric(
        name="recall_at_precision",
        title="Recall at precision",
        better="higher",
        range=SHARE,
        meaning="Best recall of any threshold whose precision reaches `target_precision`.",
        formula=lambda r: r.curve and operating_points.recall_at_precision(r.curve, r.settings.target_precision),
        baseline="0.",
        misleads="Jumps when precision hovers near the target.",
    ),
    Metric(
        name="recall_at_false_positive_rate",
        title="Recall at FPR",
        better="higher",
        range=SHARE,
        meaning="Best recall of any threshold whose false-positive rate is within `target_false_positive_rate`.",
        formula=lambda r: (
            r.curve and operating_points.recall_at_false_positive_rate(r.curve, r.settings.target_false_positive_rate)
        ),
        baseline="The target rate.",
        misleads="Rests on the few highest-scored negatives.",
    ),
    Metric(
        name="precision_at_recall",
        title="Precision at recall",
        better="higher",
        range=SHARE,
        meaning="Best precision of any threshold whose recall reaches `target_recall`.",
        formula=lambda r: r.curve and operating_points.precision_at_recall(r.curve, r.settings.target_recall),
        baseline="The prevalence.",
        misleads="Rests on the few lowest-scored positives.",
        trivial=_prevalence,
    ),
    Metric(
        name="precision_at_capacity",
        title="Precision at capacity",
        better="higher",
        range=SHARE,
        meaning="Precision among the highest scores that `review_capacity` rows a day would cover.",
        formula=BinaryReading.precision_at_capacity,
        baseline="The prevalence.",
        misleads="Rises with traffic, since there is more to choose from.",
        trivial=_prevalence,
        needs=lambda settings: settings.review_capacity is not None,
    ),
    _count("true_positives", TP, "Flagged and positive: `score >= threshold`, or the logged decision. Weighted."),
    _count("false_positives", FP, "Flagged but negative. Weighted."),
    _count("false_negatives", FN, "Positive but not flagged. Weighted."),
    _count("true_negatives", TN, "Negative and not flagged. Weighted."),
    _at_threshold(
        name="precision",
        title="Precision",
        better="higher",
        range=SHARE,
        meaning="Share of flagged rows that are positive.",
        formula=_share((TP,), (FP,)),
        baseline="The prevalence.",
        misleads="Can be bought by flagging less, and falls when positives get rarer.",
        trivial=_prevalence,
    ),
    _at_threshold(
        name="recall",
        title="Recall",
        better="higher",
        range=SHARE,
        meaning="Share of positives that are flagged.",
        formula=_share((TP,), (FN,)),
        baseline="The flag rate.",
        misleads="Can be bought by flagging more.",
        trivial=_flag_rate,
    ),
    _at_threshold(
        name="specificity",
        title="Specificity",
        better="higher",
        range=SHARE,
        meaning="Share of negatives that are not flagged.",
        formula=_share((TN,), (FP,)),
        baseline="1 minus the flag rate.",
        misleads="Looks steady near 1: from 0.97 to 0.94 the false alarms double.",
    ),
    _at_threshold(
        name="false_positive_rate",
        title="False-positive rate",
        better="lower",
        range=SHARE,
        meaning="Share of negatives that are flagged.",
        formula=_share((FP,), (TN,)),
        baseline="The flag rate.",
        misleads="With rare positives a small rate still outnumbers the true alarms.",
        trivial=_flag_rate,
    ),
    Metric(
        name="false_omission_rate",
        title="Missed-positive rate",
        better="lower",
        range=SHARE,
        meaning="Share of the rows that are not flagged that are positive: those that got through.",
        formula=lambda r: r.confusion().share((FN,), (TN,)),
        baseline="The prevalence.",
        misleads="Rises when positives get commoner, and can be bought by flagging more.",
        trivial=_prevalence,
        survives_blocking=True,
    ),
    Metric(
        name="block_rate",
        title="Block rate",
        better="neither",
        range=SHARE,
        meaning="Share of predictions that are `censored`. Needs no labels, and is absent when there are none.",
        formula=lambda r: wilson(r.sums["censored"] / r.predictions, r.predictions) if r.sums["censored"] else None,
        needs_labels=False,
    ),
    _at_threshold(
        name="accuracy",
        title="Accuracy",
        better="higher",
        range=SHARE,
        meaning="Share of rows decided rightly.",
        formula=_share((TP, TN), (FP, FN)),
        baseline="`majority_accuracy`.",
        misleads="With 1% positives, flagging nothing scores 0.99.",
        trivial=lambda r: (rate := _prevalence(r)) and max(rate, 1 - rate),
    ),
    Metric(
        name="majority_accuracy",
        title="Majority accuracy",
        better="neither",
        range=SHARE,
        meaning="Accuracy of always answering with the commonest class.",
        formula=lambda r: r.confusion().majority_accuracy(),
    ),
    _at_threshold(
        name="balanced_accuracy",
        title="Balanced accuracy",
        better="higher",
        range=SHARE,
        meaning="Mean of recall and specificity.",
        formula=lambda r, threshold: r.confusion(threshold).balanced_accuracy(),
        baseline="0.5.",
        misleads="Blind to precision.",
        chance=0.5,
    ),
    _at_threshold(
        name="f1",
        title="F1",
        better="higher",
        range=SHARE,
        meaning="Harmonic mean of precision and recall.",
        formula=lambda r, threshold: f1_from_jaccard(r.confusion(threshold).share((TP,), (FP, FN))),
        baseline="2p / (1 + p) at prevalence p, by flagging everything.",
        misleads="Prices both errors alike, and moves with prevalence.",
        trivial=lambda r: (rate := _prevalence(r)) and 2 * rate / (1 + rate),
    ),
    _at_threshold(
        name="fbeta",
        title="F-beta",
        better="higher",
        range=SHARE,
        meaning="Like F1, with recall counting `beta` times as much as precision.",
        formula=lambda r, threshold: r.confusion(threshold).fbeta(r.settings.beta),
        baseline="That of flagging everything.",
        misleads="Moves with prevalence.",
    ),
    _at_threshold(
        name="mcc",
        title="MCC",
        better="higher",
        range=SIGNED,
        meaning="Correlation between decisions and labels.",
        formula=lambda r, threshold: r.confusion(threshold).mcc(),
        baseline="0.",
        misleads="Undefined when the model flags everything or nothing.",
        chance=0.0,
    ),
    _at_threshold(
        name="cost",
        title="Cost per row",
        better="lower",
        range=POSITIVE,
        meaning="Mean cost of errors per row, from `costs`.",
        formula=lambda r, threshold: r.confusion(threshold).cost(r.settings.error_costs),
        baseline="The cheaper of flagging everything and nothing.",
        misleads="Rises with prevalence though the model is unchanged.",
        trivial=lambda r: (
            (rate := _prevalence(r)) and min((1 - rate) * r.settings.error_costs[0], rate * r.settings.error_costs[1])
        ),
        needs=lambda settings: settings.error_costs is not None,
    ),
    Metric(
        name="prevalence",
        title="Prevalence",
        better="neither",
        range=SHARE,
        meaning="Share of rows that are positive.",
        formula=lambda r: r.confusion().share((TP, FN), (TN, FP)),
        misleads="Wrong in the provisional view when one class's labels come sooner.",
    ),
    _at_threshold(
        name="flag_rate",
        title="Flag rate",
        better="neither",
        range=SHARE,
        meaning="Share of labelled rows that are flagged.",
        formula=_share((TP, FP), (TN, FN)),
    ),
    Metric(
        name="served_flag_rate",
        title="Served flag rate",
        better="neither",
        range=SHARE,
        meaning="Share of all predictions that are flagged. Needs no labels.",
        formula=BinaryReading.served_flag_rate,
        needs_labels=False,
    ),
    _of_probabilities(
        name="log_loss",
        title="Log loss",
        better="lower",
        range=POSITIVE,
        meaning="Mean of -log(probability given to the label), clipped at `log_loss_clip`.",
        formula=lambda r: r.probability_loss("log_loss"),
        baseline="The entropy of the prevalence.",
        misleads="Falls when positives get rarer, and one confident miss can dominate it.",
        trivial=_entropy,
    ),
    _of_probabilities(
        name="normalized_log_loss",
        title="Normalised log loss",
        better="lower",
        range=POSITIVE,
        meaning="Log loss over that of always predicting the prevalence.",
        formula=BinaryReading.normalized_log_loss,
        baseline="1.",
        misleads="Mixes ordering with calibration.",
        chance=1.0,
    ),
    _of_probabilities(
        name="brier",
        title="Brier score",
        better="lower",
        range=SHARE,
        meaning="Mean squared difference between probability and label.",
        formula=lambda r: r.probability_loss("brier"),
        baseline="p(1 - p) at prevalence p.",
        misleads="Tiny for any model when positives are rare.",
        trivial=lambda r: r.base_rate and r.base_rate * (1 - r.base_rate),
    ),
    _of_probabilities(
        name="brier_skill",
        title="Brier skill",
        better="higher",
        range=UP_TO_ONE,
        meaning="Share of the Brier score saved over always predicting the prevalence.",
        formula=BinaryReading.brier_skill,
        baseline="0.",
        misleads="Mixes ordering with calibration.",
        chance=0.0,
    ),
    _of_probabilities(
        name="brier_reliability",
        title="Brier reliability",
        better="lower",
        range=SHARE,
        meaning="The part of the Brier score due to miscalibration, over ten equal bins.",
        formula=lambda r: r.reliability and Estimate(r.reliability.brier_reliability()),
        baseline="0.",
        misleads="The three parts add up to the Brier score only when scores within a bin are alike.",
        has_interval=False,
    ),
    _of_probabilities(
        name="brier_resolution",
        title="Brier resolution",
        better="higher",
        range=SHARE,
        meaning="How far outcome rates in ten equal bins lie from the prevalence.",
        formula=lambda r: r.reliability and Estimate(r.reliability.brier_resolution()),
        baseline="0.",
        misleads="Near 0 when all scores fall in one bin.",
        has_interval=False,
    ),
    _of_probabilities(
        name="brier_uncertainty",
        title="Brier uncertainty",
        better="neither",
        range=SHARE,
        meaning="The Brier score of always predicting the prevalence.",
        formula=BinaryReading.brier_uncertainty,
        has_interval=False,
    ),
    _of_probabilities(
        name="ece",
        title="ECE",
        better="lower",
        range=SHARE,
        meaning="Mean gap between probability and outcome rate over ten equal bins.",
        formula=lambda r: r.ece(r.reliability),
        baseline="0, by predicting the prevalence.",
        misleads="Fraud and click scores all land in the first bin. A perfect model shows 0.13 on 60 rows.",
    ),
    _of_probabilities(
        name="adaptive_ece",
        title="Adaptive ECE",
        better="lower",
        range=SHARE,
        meaning="ECE over ten bins of equal mass.",
        formula=lambda r: r.ece(r.adaptive_reliability),
        baseline="0, by predicting the prevalence.",
        misleads="Above 0 by chance on few rows; the interval reaches down by that much.",
    ),
    _of_probabilities(
        name="calibration_bias",
        title="Calibration bias",
        better="centred",
        range=SIGNED,
        meaning="Mean probability minus prevalence.",
        formula=BinaryReading.calibration_bias,
        baseline="0.",
        misleads="Opposite errors in two segments cancel.",
    ),
    _of_probabilities(
        name="calibration_ratio",
        title="Calibration ratio",
        better="centred",
        range=POSITIVE,
        meaning="Predicted positives over observed positives.",
        formula=BinaryReading.calibration_ratio,
        baseline="1.",
        misleads="Opposite errors in two segments cancel.",
        trivial=lambda r: 1.0,
        centre=1.0,
    ),
]
