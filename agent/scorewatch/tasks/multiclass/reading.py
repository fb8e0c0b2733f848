"""Multiclass classifiers. Classes are small codes here; the monitor keeps their names."""

import math
from functools import cached_property
from itertools import pairwise
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from scorewatch.columns import Array, Ragged, Table
from scorewatch.stats import bins, intervals
from scorewatch.stats.accumulator import EXACT
from scorewatch.stats.addition import Addition
from scorewatch.stats.bins import Entries, Layout
from scorewatch.stats.calibration import Reliability, isotonic
from scorewatch.stats.curves import Curve
from scorewatch.stats.intervals import Estimate, Z
from scorewatch.stats.reading import Reading
from scorewatch.stats.timeline import Timeline
from scorewatch.tasks.multiclass.settings import MulticlassSettings

_CONFUSIONS_SHOWN = 1000
_CODES = 2048
_CONFIDENCE_BANDS = 50
# Errors are told apart by pair for this many classes. A later class's errors pool, or memory would grow by the square.
PAIRED_CLASSES = 100
# One histogram holds all classes, with the code in the top bits.
_SCORE_BITS = 51
_TINY = 2.0**-60


class Classes(NamedTuple):
    """Weights for each class that was predicted or occurred, and the same for squared weights."""

    codes: Array
    hits: Array
    false_alarms: Array
    misses: Array
    squares: tuple[Array, Array, Array]

    @property
    def support(self) -> Array:
        support: Array = self.hits + self.misses
        return support

    @property
    def f1(self) -> Array:
        f1: Array = 2 * self.hits / (2 * self.hits + self.false_alarms + self.misses)
        return f1


def _add_scores(addition: Addition, rows: Table, label: Array | None) -> None:
    classes: Ragged = rows["classes"]
    owners = classes.owners
    scores = rows["probabilities"].values
    kinds = np.zeros(len(owners), np.uint8)  # the histogram's rows are served, right and wrong
    if label is not None:
        kinds += 1 + (classes.values != label.astype(np.uint16).take(owners)).view(np.uint8)
    # A class left out of a row has probability 0, so zeros need no bin.
    keys = bins.probability_keys(np.maximum(scores, _TINY)) >> (63 - _SCORE_BITS)
    keys |= classes.values.astype(np.int64) << _SCORE_BITS
    entries = Entries(keys, addition.bin_weight.take(owners), kinds)
    if not scores.all():
        used = scores.nonzero()[0]
        entries = entries.take(used)
        owners = owners.take(used)
    addition.bins("scores", entries, owners)


class MulticlassReading(Reading):
    """The formulas of a multiclass model."""

    outputs_are_classes = True
    outputs_among = "served scores"
    # The histogram never gets coarser than 8 bins to a doubling.
    whole_layouts = EXACT | {"scores": Layout(3, 32768, 37)}
    segment_layouts = EXACT | {"scores": Layout(3, 8192, 37)}

    @classmethod
    def served(cls, settings: MulticlassSettings, rows: Table) -> Addition:
        addition = super().served(settings, rows)
        addition.sums.add("served classes", addition.weight, rows["prediction"])
        addition.count("served scores", among=rows["classes"].lengths > 0)
        addition.mean("output", rows["confidence"], unitless=True)
        bands = np.minimum(rows["confidence"] * _CONFIDENCE_BANDS, _CONFIDENCE_BANDS - 1).astype(np.intp)
        addition.sums.add("confidences", addition.weight * (rows["classes"].lengths > 0), bands)
        _add_scores(addition, rows, None)
        return addition

    @classmethod
    def labelled(cls, settings: MulticlassSettings, rows: Table) -> Addition:
        addition = super().labelled(settings, rows)
        label = rows["value"].astype(np.int64)
        predicted = rows["prediction"].astype(np.int64)
        right = label == predicted
        addition.count("hits", label, right)
        addition.count("misses", label, ~right)
        addition.count("false alarms", predicted, ~right)
        paired = np.where(np.maximum(label, predicted) <= PAIRED_CLASSES, predicted, 0)
        addition.sums.add("errors", addition.weight * ~right, label * _CODES + paired)
        _add_scores(addition, rows, label)

        classes: Ragged = rows["classes"]
        owners = classes.owners
        scores = rows["probabilities"].values
        addition.restrict(classes.lengths > 0)
        addition.count("scored")
        addition.count("scored classes", label)
        of_label = np.bincount(owners, scores * (classes.values == label[owners]), rows.size)
        addition.mean(
            "log_loss", -np.log(of_label.clip(settings.log_loss_clip, 1 - settings.log_loss_clip)), unitless=True
        )
        addition.mean(
            "brier", np.maximum(np.bincount(owners, scores * scores, rows.size) - 2 * of_label + 1, 0.0), unitless=True
        )
        Reliability.add(addition, rows["confidence"], rows["top"] == label)
        return addition

    def outputs(self) -> tuple[Array, Array]:
        return self.sums.cells("served classes")

    @classmethod
    def output_statistics(cls, spans: Timeline) -> tuple[dict[str, tuple[Array, Array]], Array]:
        return super().output_statistics(spans)[0], spans.has_one_cell("served classes")

    @classmethod
    def losses(cls, spans: Timeline) -> Array:
        return np.asarray(spans.total("misses") / np.maximum(spans.total("labelled"), 1e-12))

    def calibration(self) -> tuple[list[float], list[float]] | None:
        """How often the top class is right, by its probability."""
        table = Reliability.read(self.sums)
        if not len(table.weight):
            return None
        return isotonic(table.predicted / table.weight, table.observed, table.weight - table.observed)

    def estimated(self, calibration: tuple[list[float], list[float]]) -> dict[str, float]:
        if "confidences" in self.lacking or not self.sums["served scores"]:
            return {}
        bands, weights = self.sums.cells("confidences")
        confidences = (bands + 0.5) / _CONFIDENCE_BANDS
        return {"accuracy": float(np.average(np.interp(confidences, *calibration), weights=weights))}

    @property
    def constant_output(self) -> bool:
        return len(self.outputs()[0]) == 1

    @cached_property
    def classes(self) -> Classes:
        names = "hits", "false alarms", "misses"
        hits, false_alarms, misses = (self.sums.dense(name, _CODES) for name in names)
        codes = (hits + false_alarms + misses).nonzero()[0]
        a, b, c = (self.sums.dense(name + "²", _CODES)[codes] for name in names)
        return Classes(codes, hits[codes], false_alarms[codes], misses[codes], (a, b, c))

    def by_class(self, names: list[str], most: int | None = None) -> dict[str, dict[str, Estimate]]:
        """Precision, recall, F1 and support of the commonest classes."""
        if not self.samples:
            return {}
        classes = self.classes
        found = {}
        for index in np.argsort(-classes.support, kind="stable")[:most]:
            hits, alarms, misses = (float(part[index]) for part in classes[1:4])
            hits2, alarms2, misses2 = (float(part[index]) for part in classes.squares)
            metrics = {
                "precision": intervals.proportion(hits, alarms, hits2, alarms2),
                "recall": intervals.proportion(hits, misses, hits2, misses2),
                "f1": intervals.f1_from_jaccard(intervals.proportion(hits, alarms + misses, hits2, alarms2 + misses2)),
                "support": Estimate(hits + misses),
            }
            found[names[classes.codes[index] - 1]] = {key: estimate for key, estimate in metrics.items() if estimate}
        return found

    def errors(self) -> list[tuple[int, int, float]]:
        """Label, predicted class (0 where pooled) and weight of each kind of error, the commonest first."""
        cells, weights = self.sums.cells("errors")
        order = np.argsort(-weights, kind="stable")
        return [(*divmod(int(cells[index]), _CODES), float(weights[index])) for index in order]

    def details(self, names: list[str]) -> dict[str, Any]:
        if not self.samples:
            return {}
        by_code = ["(other)", *names]
        classes = self.classes
        right = [
            (code, code, hits) for code, hits in zip(classes.codes.tolist(), classes.hits.tolist(), strict=True) if hits
        ]
        cells = sorted((-rows, by_code[label], by_code[predicted]) for label, predicted, rows in right + self.errors())
        shown = cells[: _CONFUSIONS_SHOWN + len(right)]
        return {
            "confusion": [{"label": label, "prediction": predicted, "rows": -rows} for rows, label, predicted in shown]
        }

    def accuracy(self) -> Estimate | None:
        _, hits, _, misses, squares = self.classes
        return intervals.proportion(*(float(part.sum()) for part in (hits, misses, squares[0], squares[2])))

    def majority_accuracy(self) -> Estimate | None:
        if not self.samples:
            return None
        support = self.classes.support
        squares = self.classes.squares[0] + self.classes.squares[2]
        largest = support.argmax()
        others = np.arange(len(support)) != largest
        # The largest of several classes of much the same size is large partly by luck (Bonferroni).
        rivals = np.count_nonzero(support[largest] - support <= Z * np.sqrt(squares[largest] + squares))
        luck = (NormalDist().inv_cdf(1 - 0.025 / int(rivals)) / Z) ** 2
        parts = support[largest], support[others].sum(), luck * squares[largest], luck * squares[others].sum()
        return intervals.proportion(*map(float, parts))

    def balanced_accuracy(self) -> Estimate | None:
        if not self.samples:
            return None
        classes = self.classes
        seen = classes.support > 0
        support = classes.support[seen]
        recall = classes.hits[seen] / support
        spread = classes.squares[0][seen] * (1 - recall) ** 2 + classes.squares[2][seen] * recall**2
        rows = support**2 / (classes.squares[0] + classes.squares[2])[seen]
        variance = float((spread / support**2 * rows / np.maximum(rows - 1, 1)).sum()) / len(support) ** 2
        return intervals.on_logit_scale(float(recall.mean()), variance, self.effective_rows)

    def _variance(self, hit: Array, false_alarm: Array, miss: Array) -> float:
        """From each class's slopes. An error is a miss of one class and a false alarm of another at once."""
        classes = self.classes
        slopes = hit, false_alarm, miss
        variance = sum(
            float((squares * slope**2).sum()) for squares, slope in zip(classes.squares, slopes, strict=True)
        )
        cells, weights = self.sums.cells("errors")
        if len(cells):
            label, predicted = np.divmod(cells, _CODES)
            typical = (false_alarm * classes.false_alarms).sum() / classes.false_alarms.sum()
            partner = np.where(predicted > 0, false_alarm[classes.codes.searchsorted(predicted)], typical)
            size = float(classes.squares[2].sum() / classes.misses.sum())
            variance += 2 * size * float((weights * miss[classes.codes.searchsorted(label)] * partner).sum())
        return variance

    def mean_f1(self, weighted: bool) -> Estimate | None:
        if not self.samples:
            return None
        classes = self.classes
        f1 = classes.f1
        whole = 2 * classes.hits + classes.false_alarms + classes.misses
        shares = classes.support / classes.support.sum() if weighted else np.full(len(f1), 1 / len(f1))
        value = float((shares * f1).sum())
        mix = (f1 - value) / classes.support.sum() if weighted else 0.0
        error = -shares * f1 / whole
        variance = self._variance(2 * shares * (1 - f1) / whole + mix, error, error + mix)
        estimate = intervals.on_logit_scale(min(value, 1.0), variance, self.effective_rows)
        if weighted:
            return estimate
        # A class's F1 reads low by about (1 - F1) / (2TP + FP + FN), and unlike noise that does not average out over
        # classes. The upper end allows for it, and so does the variance, or a thin window would look like a fall.
        hits, false_alarms, misses = classes.squares
        shortfall = (1 - value) * float(((2 * hits + false_alarms + misses) / whole**2).mean())
        return estimate._replace(
            upper=(estimate.upper or 0.0) + shortfall, variance=(estimate.variance or 0.0) + (shortfall / Z) ** 2
        )

    def mcc(self) -> Estimate | None:
        classes = self.classes
        actual = classes.support
        predicted = classes.hits + classes.false_alarms
        if np.count_nonzero(actual) < 2 or np.count_nonzero(predicted) < 2:
            return None
        total = float(actual.sum())
        t = actual / total
        p = predicted / total
        right = float(classes.hits.sum()) / total
        agree = float((t * p).sum())
        spread_t = float((t * (1 - t)).sum())
        spread_p = float((p * (1 - p)).sum())
        if min(spread_t, spread_p) <= 0:
            return None
        root = math.sqrt(spread_t * spread_p)
        value = min(max((right - agree) / root, -1.0), 1.0)
        by_label = (right - p) / root - value * (1 - t) / spread_t
        by_prediction = -t / root - value * (1 - p) / spread_p
        variance = self._variance(1 / root + by_label + by_prediction, by_prediction, by_label) / total**2
        return intervals.mapped(intervals.on_logit_scale((1 + value) / 2, variance / 4, self.effective_rows), -1.0, 2.0)

    @cached_property
    def curves(self) -> list[Curve]:
        """One against the rest, for each class that has both."""
        keys, values, shift = self.accumulator.table("scores")
        labelled = values[1] + values[2] > 0
        keys = keys[labelled]
        values = values[:, labelled]
        codes, support = self.sums.cells("scored classes")
        if len(codes) < 2:
            return []
        squares = self.sums.cells("scored classes²")[1]
        total = support.sum()
        all_squares = self.sums["scored²"]
        bounds = keys.searchsorted(np.column_stack((codes, codes + 1)) << (_SCORE_BITS - shift)).tolist()
        curves = []
        for (start, end), weight, square in zip(bounds, support.tolist(), squares.tolist(), strict=True):
            positives = values[1, start:end][::-1]
            negatives = values[2, start:end][::-1]
            at_zero = max(weight - positives.sum(), 0.0), max(total - weight - negatives.sum(), 0.0)
            sizes = square / weight, max((all_squares - square) / (total - weight), 1e-12)
            mixed = np.append(keys[start:end][::-1], -2) if shift else None
            curves.append(Curve(np.append(positives, at_zero[0]), np.append(negatives, at_zero[1]), sizes, mixed))
        return curves

    def macro(self, estimates: list[Estimate]) -> Estimate | None:
        """Classes share their rows, so their errors are taken to go together as those of neighbours in a ring."""
        if not estimates:
            return None
        errors = [math.sqrt(estimate.variance or 0.0) for estimate in estimates]
        variance = sum(a * a + a * b for a, b in pairwise([*errors, errors[0]])) / len(errors) ** 2
        value = sum(estimate.value for estimate in estimates) / len(estimates)
        return intervals.on_logit_scale(value, variance, self.effective_rows)

    def ece(self) -> Estimate | None:
        table = Reliability.read(self.sums)
        return table.ece(self.sums["scored²"] / self.sums["scored"]) if len(table.weight) else None
