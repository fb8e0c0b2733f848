"""Binary classifiers: a score, a logged decision, or both, against a label of 0 or 1."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, Self

import numpy as np

from scorewatch.columns import Array, Table
from scorewatch.stats import bins, intervals, operating_points
from scorewatch.stats.accumulator import EXACT, Accumulator
from scorewatch.stats.addition import Addition
from scorewatch.stats.bins import Bins, Entries, Layout
from scorewatch.stats.calibration import Reliability, isotonic
from scorewatch.stats.confusion import FN, FP, TN, TP, Confusion
from scorewatch.stats.curves import Curve
from scorewatch.stats.intervals import Estimate
from scorewatch.stats.reading import Reading
from scorewatch.stats.timeline import Timeline
from scorewatch.tasks.binary.settings import BinarySettings
from scorewatch.time import DAY

_NEARLY_AS_OFTEN = 0.9
_FEW_CONTROLS = 0.1
_CONTROL_WEIGHT = 1.05
_SURE = 5.0  # standard errors, and rows
_EVEN_ODDS_LOSS = {"log_loss": math.log(2), "brier": 0.25}


def sigmoid(log_odds: Array) -> Array:
    return np.asarray(np.exp(-np.logaddexp(0.0, -log_odds)))


def to_probabilities(settings: BinarySettings, scores: Array) -> Array:
    return sigmoid(scores) if settings.score_scale == "logit" else scores


def flags(settings: BinarySettings, rows: Table) -> Array:
    return np.asarray(np.where(rows["decision"] < 0, rows["score"] >= settings.thresholds[0], rows["decision"] > 0))


def _scored(rows: Table) -> tuple[Array, Array | None]:
    """Scores with 0 for a row that has none, and which rows have one (None for all)."""
    missing = np.isnan(rows["score"])
    return (np.where(missing, 0.0, rows["score"]), ~missing) if missing.any() else (rows["score"], None)


def _add_scores(addition: Addition, settings: BinarySettings, scores: Array, among: Array | None, rows: Array) -> None:
    keys = bins.probability_keys(scores) if settings.score_scale == "probability" else bins.number_keys(scores)
    entries = Entries(keys, addition.bin_weight, rows)
    owners = None if among is None else among.nonzero()[0]
    addition.bins("scores", entries if owners is None else entries.take(owners), owners)


class BinaryReading(Reading):
    """The formulas of a binary model."""

    settings: BinarySettings
    enough = 30
    delay_names = ("negatives", "positives")
    evidence_unit = "positives"
    outputs_among = "served scores"
    # The histogram's rows are all served weight, positive and negative. Labels never change which bins are in use.
    whole_layouts = EXACT | {"scores": Layout(3, 8192)}
    segment_layouts = EXACT | {"scores": Layout(3, 2048)}

    @classmethod
    def served(cls, settings: BinarySettings, rows: Table) -> Addition:
        addition = super().served(settings, rows)
        scores, among = _scored(rows)
        addition.count("served flags", flags(settings, rows).view(np.uint8))
        addition.count("served scores", among=among)
        addition.mean("output", scores, settings.score_scale == "probability")
        _add_scores(addition, settings, scores, among, np.zeros(rows.size, np.uint8))
        return addition

    @classmethod
    def labelled(cls, settings: BinarySettings, rows: Table) -> Addition:
        addition = super().labelled(settings, rows)
        label = rows["value"]
        scores, among = _scored(rows)
        twice = 2 * label.astype(np.uint8)
        addition.sums.add("positives", addition.sign * label)
        addition.count("confusion", twice + flags(settings, rows))
        for threshold in settings.thresholds[1:]:
            addition.count(f"confusion {threshold}", twice + (scores >= threshold), among)
        _add_scores(addition, settings, scores, among, 2 - label.astype(np.uint8))
        addition.count("scored", among=among)
        addition.count("scored classes", label.astype(np.uint8), among)
        if settings.score_scale != "raw":
            addition.restrict(among)
            probabilities = to_probabilities(settings, scores)
            of_label = np.where(label, probabilities, 1 - probabilities)
            log_loss = -np.log(of_label.clip(settings.log_loss_clip, 1 - settings.log_loss_clip))
            brier = (probabilities - label) ** 2
            addition.mean("log_loss", log_loss, unitless=True)
            addition.mean("brier", brier, unitless=True)
            positive = label.nonzero()[0]
            for name, column in (("log_loss", log_loss), ("brier", brier), ("probability", probabilities)):
                addition.sums.add(f"{name} of positives", addition.square[positive] * column[positive], rows=positive)
            Reliability.add(addition, probabilities, label)
        return addition

    @classmethod
    def delay_classes(cls, rows: Table) -> Array:
        return np.asarray(rows["value"] == 1)

    @classmethod
    def tally_of(cls, total: Callable[[str], Any]) -> tuple[Any, ...]:
        """So the evidence is the rows of the rarer class."""
        positives = total("positives")
        return positives, total("samples") - positives

    @property
    def shows_blocking(self) -> bool:
        """Flagged rows are labelled much less than the others, and no weighted control group stands in for them."""
        if not self.sums["censored"] or not self.samples:
            return False
        flagged, passed, flagged_squares, _ = self._served_flags
        confusion = self.confusion()
        labelled = confusion.weights[TP] + confusion.weights[FP]
        usual = min((confusion.weights[TN] + confusion.weights[FN]) / passed, 1.0) if passed else 1.0
        if not flagged or labelled >= _NEARLY_AS_OFTEN * usual * flagged:
            return False
        size = flagged_squares / flagged
        if self._control_group:
            return labelled < _FEW_CONTROLS * usual * flagged
        overall = min(self.sums["labelled"] / (flagged + passed), 1.0)
        by_chance = _SURE * math.sqrt(size * flagged * overall * (1 - overall))
        blocked = min(usual * flagged - labelled, size * self.sums["censored"])  # other labels are merely missing
        return blocked > max(by_chance, _SURE * size)

    @cached_property
    def _control_group(self) -> tuple[float, float] | None:
        """Its weight and that weight's squares. It shows in flagged rows with labels that outweigh the blocked ones."""
        if not self.sums["censored"] or not self.samples:
            return None
        flagged, _, flagged_squares, _ = self._served_flags
        confusion = self.confusion()
        weight = confusion.weights[TP] + confusion.weights[FP]
        squares = confusion.squares[TP] + confusion.squares[FP]
        return (weight, squares) if weight and squares / weight > _CONTROL_WEIGHT * flagged_squares / flagged else None

    @property
    def _only_controls_are_weighted(self) -> bool:
        _, passed, _, passed_squares = self._served_flags
        return passed == passed_squares

    @property
    def scarce_unit(self) -> str:
        return "negatives" if self.samples and 2 * self.sums["positives"] > self.samples else "positives"

    def confusion(self, threshold: float | None = None) -> Confusion:
        return self._main_confusion if threshold is None else self._confusion(f"confusion {threshold}")

    @cached_property
    def _main_confusion(self) -> Confusion:
        return self._confusion("confusion")

    def _confusion(self, name: str) -> Confusion:
        return Confusion(self.sums.dense(name, 4).tolist(), self.sums.dense(name + "²", 4).tolist())

    @cached_property
    def _bin_scores(self) -> Array:
        middles = self.accumulator.table("scores").middles
        return (bins.key_probabilities if self.settings.score_scale == "probability" else bins.key_numbers)(middles)

    def outputs(self) -> tuple[Array, Array]:
        """The scores; or of a model that logs none, its decisions."""
        if self.predictions and not len(self._bin_scores):
            return np.array([0.0, 1.0]), self.sums.dense("served flags", 2)
        return self._bin_scores, self.accumulator.table("scores").values[0]

    @property
    def constant_output(self) -> bool:
        return self.sums["served scores"] > 0 and super().constant_output

    @classmethod
    def output_statistics(cls, spans: Timeline) -> tuple[dict[str, tuple[Array, Array]], Array]:
        statistics, constant = super().output_statistics(spans)
        return statistics | {"served_flag_rate": spans.share("served flags", [1])}, constant

    @classmethod
    def losses(cls, spans: Timeline) -> Array:
        return spans.share("confusion", [FP, FN])[0]

    def of_sample(self, key: str, share: float, usual: Self) -> Estimate | None:
        late_positives = self.settings.default_value([]) == 0
        if key != "pr_auc" or not (late_positives and self.curve and usual.curve):
            return None
        return self.curve.pr_auc_of_sample(share, usual.curve)

    @classmethod
    def made_possible(cls, scaled_up: Accumulator) -> Accumulator:
        """No score has more positives than rows. The surplus moves down to the next scores that have room."""
        keys, (served, positives, negatives), shift = scaled_up.table("scores")
        if negatives.min(initial=0.0) >= 0:
            return scaled_up
        through = negatives[::-1].cumsum()
        mended = np.diff(np.maximum.accumulate(through.clip(0)), prepend=0.0)[::-1]
        scores = Bins(keys, np.array([served, (positives + negatives - mended).clip(0), mended]), shift)
        return scaled_up.with_table("scores", scores)

    def labelled_scores(self) -> tuple[Array, Array, Array] | None:
        return self.histogram if self.samples and self.curve and not self.hidden else None

    def calibration(self) -> tuple[list[float], list[float]] | None:
        histogram = self.labelled_scores()
        return histogram and isotonic(*histogram)

    def estimated(self, calibration: tuple[list[float], list[float]]) -> dict[str, float]:
        scores = self._bin_scores[::-1]
        weights = self.accumulator.table("scores").values[0][::-1]
        positives = weights * np.interp(scores, *calibration)
        if not positives.any() or not (weights - positives).any():
            return {}
        curve = Curve(positives, weights - positives)
        flagged = scores >= self.settings.thresholds[0]
        values = {
            "pr_auc": curve.pr_auc.value,
            "roc_auc": curve.roc_auc.value,
            "prevalence": curve.total_positive / float(weights.sum()),
            "recall": float(positives[flagged].sum()) / curve.total_positive,
        }
        if flagged.any():
            values["precision"] = float(positives[flagged].sum() / weights[flagged].sum())
        return values

    def details(self, names: list[str]) -> dict[str, Any]:
        if not self.samples or not self.reliability or self.hidden:
            return {}
        table = zip(*(column.tolist() for column in self.reliability), strict=True)
        return {"reliability": [{"rows": n, "predicted": p / n, "observed": o / n} for n, p, o in table]}

    @cached_property
    def _served_flags(self) -> tuple[float, float, float, float]:
        """The weights of flagged and passed predictions, and their squares."""
        (passed, flagged), squares = (self.sums.dense(name, 2).tolist() for name in ("served flags", "served flags²"))
        return flagged, passed, squares[1], squares[0]

    def _with_false_alarm(self, mean: Estimate | None, value: float, among: str) -> Estimate | None:
        """Under downsampling a few heavy false alarms carry much of a mean, so its upper end allows for one more."""
        if "served flags" in self.lacking:
            return mean
        flagged, passed, flagged_squares, passed_squares = self._served_flags
        if mean is None or mean.upper is None or not flagged or not passed:
            return mean
        heavier = max(passed_squares / passed - flagged_squares / flagged, 0.0)
        return mean._replace(upper=mean.upper + heavier * value / self.sums[among])

    def output_mean(self) -> Estimate | None:
        if "confusion" not in self.lacking and self._control_group and self._only_controls_are_weighted:
            return None  # their weight is in the sum twice
        mean = self.signed_mean("output", "served scores")
        if self.settings.score_scale != "probability":
            return mean
        return self._with_false_alarm(mean, self.settings.thresholds[0], "served scores")

    def served_flag_rate(self) -> Estimate | None:
        flagged, passed, flagged_squares, passed_squares = self._served_flags
        if self._control_group and self._only_controls_are_weighted:  # each of its rows was served once
            weight, squares = self._control_group
            rows = weight**2 / squares
            flagged += rows - weight
            flagged_squares += rows - squares
        share = intervals.proportion(flagged, passed, flagged_squares, passed_squares)
        return self._with_false_alarm(share, 1.0, "served")

    def probability_loss(self, name: str) -> Estimate | None:
        return self._with_false_alarm(self.loss(name, "scored"), _EVEN_ODDS_LOSS[name], "scored")

    @cached_property
    def _labelled_bins(self) -> Array:
        values = self.accumulator.table("scores").values
        return np.flatnonzero(values[1] + values[2] > 1e-12)

    @cached_property
    def histogram(self) -> tuple[Array, Array, Array]:
        """Scores in rising order, with their positive and negative weight."""
        values = self.accumulator.table("scores").values
        used = self._labelled_bins
        return self._bin_scores[used], values[1][used], values[2][used]

    @cached_property
    def curve(self) -> Curve | None:
        keys, values, shift = self.accumulator.table("scores")
        used = self._labelled_bins[::-1]
        positives = values[1][used]
        negatives = values[2][used]
        if not positives.any() or not negatives.any():
            return None
        weights, squares = (self.sums.dense(name, 2).tolist() for name in ("scored classes", "scored classes²"))
        if min(*weights, *squares) <= 0:
            return None
        sizes = squares[1] / weights[1], squares[0] / weights[0]
        return Curve(positives, negatives, sizes, keys[used] if shift else None)

    def precision_at_capacity(self) -> Estimate | None:
        if (curve := self.curve) is None:
            return None
        # Reviewers pick from everything served, so only the labelled share of their capacity is seen here.
        seen = self.sums["scored"] / self.sums["served scores"]
        capacity = (self.settings.review_capacity or 0.0) * self.span / DAY * seen
        return operating_points.precision_at_top(curve, capacity)

    @cached_property
    def reliability(self) -> Reliability | None:
        table = Reliability.read(self.sums)
        return table if len(table.weight) else None

    @cached_property
    def adaptive_reliability(self) -> Reliability | None:
        if self.reliability is None:
            return None
        scores, positives, negatives = self.histogram
        return Reliability.of_equal_mass(to_probabilities(self.settings, scores), positives, negatives)

    def ece(self, table: Reliability | None) -> Estimate | None:
        return table and table.ece(self.sums["scored²"] / self.sums["scored"])

    @cached_property
    def base_rate(self) -> float | None:
        """The prevalence among rows with a probability, where both classes occur."""
        if self.reliability is None or not self.evidence:
            return None
        rate = float(self.reliability.observed.sum() / self.reliability.weight.sum())
        return rate if 0 < rate < 1 else None

    def _loss_over_baseline(self, name: str, positive_loss: float, negative_loss: float) -> Estimate | None:
        """A loss as a share of that of always predicting the prevalence, which loses the given amounts."""
        rate = self.base_rate or 0.0
        baseline = rate * positive_loss + (1 - rate) * negative_loss
        mean = self.mean(name, "scored")
        if mean is None:
            return None
        # The loss and its baseline rise together with each positive, so the ratio is steadier than the loss.
        ratio = mean.value / baseline
        total = self.sums["scored"]
        on_positives = self.sums[name + " of positives"]
        negatives, positives = self.sums.dense("scored classes²", 2).tolist()
        cross = positive_loss * on_positives + negative_loss * (self.sums[name + "*w"] - on_positives)
        own = positive_loss**2 * positives + negative_loss**2 * negatives
        spread = self.sums[name + "²"] - 2 * ratio * cross + ratio * ratio * own
        estimate = intervals.on_log_scale(ratio, spread / (total * baseline) ** 2, self.evidence)
        return self._with_false_alarm(estimate, _EVEN_ODDS_LOSS[name] / baseline, "scored")

    def normalized_log_loss(self) -> Estimate | None:
        rate = self.base_rate
        return None if rate is None else self._loss_over_baseline("log_loss", -math.log(rate), -math.log1p(-rate))

    def brier_skill(self) -> Estimate | None:
        rate = self.base_rate
        if rate is None:
            return None
        return intervals.mapped(self._loss_over_baseline("brier", (1 - rate) ** 2, rate * rate), 1.0, -1.0)

    def brier_uncertainty(self) -> Estimate | None:
        if self.reliability is None:
            return None
        rate = float(self.reliability.observed.sum() / self.reliability.weight.sum())
        return Estimate(rate * (1 - rate))

    def calibration_bias(self) -> Estimate | None:
        if self.reliability is None:
            return None
        total = self.sums["scored"]
        bias = float(self.reliability.predicted.sum() - self.reliability.observed.sum()) / total
        spread = self.sums["brier*w"] - bias * bias * self.sums["scored²"]
        return intervals.normal(bias, spread / total**2, self.evidence)

    def calibration_ratio(self) -> Estimate | None:
        if self.reliability is None or (observed := float(self.reliability.observed.sum())) <= 0:
            return None
        ratio = float(self.reliability.predicted.sum()) / observed
        # The sum of w²(p - ratio * y)², expanded around the Brier terms (p - y)².
        positives = float(self.sums.dense("scored classes²", 2)[1])
        hit = self.sums["probability of positives"]
        spread = self.sums["brier*w"] + 2 * (1 - ratio) * hit + (ratio * ratio - 1) * positives
        return intervals.on_log_scale(ratio, spread / observed**2, self.evidence)
