"""A binary model up close: its curves, its calibration and its threshold."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from scorewatch.columns import Array
from scorewatch.formatting import mid_sentence, number, percent
from scorewatch.review.document import Cell, Chapter, Chart, DataTable, Ruling, Series
from scorewatch.review.evidence import SURE, Evidence
from scorewatch.stats.confusion import FN, FP, TN, TP
from scorewatch.stats.curves import Curve
from scorewatch.tasks.binary.reading import BinaryReading
from scorewatch.tasks.binary.remedies import BetterThreshold, Sweep, better_threshold

_POINTS = 150


def _line(name: str, x: Array, y: Array, colour: int = 0) -> Series:
    """Thinned to points that are evenly spaced along the line."""
    travelled = (np.abs(np.diff(x, prepend=x[0])) + np.abs(np.diff(y, prepend=y[0]))).cumsum()
    rows = np.unique(travelled.searchsorted(np.linspace(0, travelled[-1], _POINTS)).clip(max=len(x) - 1))
    return Series(
        name, "dashed" if colour == 1 else "line", list(zip(x[rows].tolist(), y[rows].tolist(), strict=True)), colour
    )


def ordering_section(evidence: Evidence, now: BinaryReading) -> Chapter:
    tn, fp, fn, tp = (now.confusion().weights[cell] for cell in (TN, FP, FN, TP))
    confusion = DataTable(
        "Confusion matrix", ["Label", "Flagged", "Not flagged"], [["Positive", tp, fn], ["Negative", fp, tn]]
    )
    if now.curve is None:
        return Chapter("Decisions", tables=[confusion])
    curves = {"now": now.curve}
    findings = []
    if evidence.reference and evidence.reference.histogram:
        scores, positives, negatives = (np.array(column[::-1]) for column in evidence.reference.histogram)
        curves["reference"] = Curve(positives, negatives)
        findings = _precision_lost(now, scores, positives, negatives)
    roc = [
        _line(name, np.append(0, c.false_positive_rate), np.append(0, c.recall), n)
        for n, (name, c) in enumerate(curves.items())
    ]
    pr = [_line(name, c.recall, c.precision, n) for n, (name, c) in enumerate(curves.items())]
    roc.append(Series("operating point", "dots", [(fp / (fp + tn), tp / (tp + fn))], 2))
    if tp + fp:
        pr.append(Series("operating point", "dots", [(tp / (tp + fn), tp / (tp + fp))], 2))
    charts = [
        Chart("Precision", "recall", pr, y_range=(0, 1)),
        Chart("Recall (ROC)", "false-positive rate", roc, y_range=(0, 1)),
    ]
    return Chapter("Ordering", findings, charts, [confusion])


def _precision_lost(now: BinaryReading, scores: Array, positives: Array, negatives: Array) -> list[str]:
    """Of the score ranges that each held a fifth of the reference's positives, the one that has surely fallen most."""
    cuts = np.unique(scores[positives.cumsum().searchsorted(positives.sum() * np.arange(1, 5) / 5)])

    def by_band(scores: Array, positives: Array, negatives: Array) -> tuple[Array, Array]:
        """The precision in each band, and its weight."""
        bands = cuts.searchsorted(scores, "right")
        weights = np.maximum(np.bincount(bands, positives + negatives, len(cuts) + 1), 1e-12)
        return np.bincount(bands, positives, len(cuts) + 1) / weights, weights

    old, old_weights = by_band(scores, positives, negatives)
    new, weights = by_band(*now.histogram)
    variance = (old * (1 - old) + 1e-3) * (1 / weights + 1 / old_weights)
    z = (old - new) / np.sqrt(variance)
    band = int(np.argmax((old - new) * (z > 3)))
    if z[band] <= 3 or band == 0:
        return []
    where = (
        f"above {number(cuts[-1])}" if band == len(cuts) else f"from {number(cuts[band - 1])} to {number(cuts[band])}"
    )
    return [
        f"Precision was lost most at scores {where}: {percent(new[band])} of those rows are positive, "
        f"down from {percent(old[band])}."
    ]


def calibration_section(evidence: Evidence, now: BinaryReading, calibration: dict[str, Any] | None) -> Chapter | None:
    table = now.reliability
    if table is None or now.base_rate is None:
        return None
    bins = now.adaptive_reliability if len(table.weight) < 4 and now.adaptive_reliability else table
    points = list(zip((bins.predicted / bins.weight).tolist(), (bins.observed / bins.weight).tolist(), strict=True))
    top = max(map(max, points))
    series = [
        Series("perfect", "dashed", [(0, 0), (top, top)], 1),
        Series("", "line", points),
        Series("", "dots", points),
    ]
    findings = [evidence.against_reference("calibration_ratio")]
    if calibration:
        before = calibration["log_loss_before"]
        after = calibration["log_loss_after"]
        kind = "An isotonic" if calibration["method"] == "isotonic" else "A Platt"
        gain = f"take log loss from {number(before)} to {number(after)}" if after < 0.995 * before else "gain nothing"
        findings.append(f"{kind} map would {gain}, measured on days that it was not fitted to.")
    parts = [evidence.catalogue[key] for key in ("brier", "brier_reliability", "brier_resolution", "brier_uncertainty")]
    rows: list[list[Cell]] = [[m.title, m.of(now), evidence.usual(m.key)] for m in parts]
    brier = DataTable(
        "Brier decomposition", ["Part", "Now", "Reference"], rows, "Brier ≈ reliability − resolution + uncertainty."
    )
    return Chapter(
        "Calibration", findings, [Chart("Share that were positive", "predicted probability", series)], [brier]
    )


def threshold_section(evidence: Evidence, now: BinaryReading, better: BetterThreshold | None) -> Chapter | None:
    if now.curve is None:
        return None
    settings = evidence.catalogue.settings
    sweep = Sweep.of(now)
    f1 = sweep.fbeta(1.0)
    fbeta = sweep.fbeta(settings.beta)
    choices = {"Best F1": int(f1.argmax()), f"Best F{settings.beta:g}": int(fbeta.argmax())}
    columns = {"precision": now.curve.precision, "recall": now.curve.recall, "f1": f1, "fbeta": fbeta}
    titles = ["Choice", "Threshold", "Precision", "Recall", "F1", f"F{settings.beta:g}"]
    if settings.error_costs:
        columns["cost"] = sweep.cost(settings.error_costs)
        choices["Lowest cost"] = int(columns["cost"].argmin())
        titles.append("Cost per row")
    present = [evidence.catalogue[key].of(now) for key in columns]
    rows: list[list[Cell]] = [["Present", settings.thresholds[0], *(each.value if each else None for each in present)]]
    for name, row in choices.items():
        rows.append([name, float(sweep.thresholds[row]), *(float(column[row]) for column in columns.values())])
    lines = zip(("F1", "precision", "recall"), (f1, now.curve.precision, now.curve.recall), (0, 2, 3), strict=True)
    series = [_line(name, sweep.thresholds, values, colour) for name, values, colour in lines]
    series.append(Series("present", "dashed", [(settings.thresholds[0], 0), (settings.thresholds[0], 1)], 1))
    findings = []
    if better:
        reached = f"{better.goal} of {number(better.then)} on the other days, against {number(better.now)} now"
        findings.append(f"A threshold chosen on half the days gives {reached}.")
    return Chapter(
        "Threshold",
        findings,
        [Chart("By threshold", "threshold", series, y_range=(0, 1))],
        [DataTable("Thresholds", titles, rows)],
    )


def rulings(evidence: Evidence) -> Iterator[Ruling]:
    """Only a worse ordering needs retraining. Anything else a map or a threshold can mend."""
    pr_auc = evidence.catalogue["pr_auc"]
    lead = evidence.lead
    yield from evidence.worse_than_chance()
    if evidence.now.hidden:  # with no labels on the flagged rows, neither a map nor a threshold can be fitted
        yield from evidence.fallen(evidence.leads, "Blocking hides the rest, so the ordering itself cannot be judged.")
        return
    if pr_auc.of(evidence.now) and "pr_auc" in evidence.levels:
        cause = "The model tells outcomes apart less well, which no threshold or calibration can mend."
        yield from evidence.fallen([pr_auc], cause)
        yield from evidence.miscalibrated()
        if lead.per != "threshold":
            yield from evidence.fallen([lead])
    else:
        yield from evidence.fallen(evidence.leads)
        yield from evidence.miscalibrated()
    better = better_threshold(evidence)
    if better and better.gain >= evidence.config.review.threshold and better.z > SURE:
        gain = f"{mid_sentence(better.goal)} would go from {number(better.now)} to {number(better.then)}"
        yield "move the threshold", f"At a threshold of {number(better.threshold)}, {gain}, measured on other days."
