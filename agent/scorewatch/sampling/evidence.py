"""How well one column of a sample predicts another, in whichever way their values allow."""

import math
import re
from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from scorewatch.columns import Array
from scorewatch.config.labels import name_of
from scorewatch.events import values as raw
from scorewatch.sampling.profile import Column

_CLEAR = 3.0  # standard errors
_LEAST_R2 = 0.05
_LEAST_KAPPA = 0.2
_SAME_NAMES = 0.7
_BINS = 5
_MAX_CALIBRATION_ERROR = 0.08
_MAX_RATE_RATIO = 1.5


class Link(NamedTuple):
    """A model's inputs go with its output too. Only the label does so on the output's own scale."""

    strength: float = 0.0  # 0 for chance, 1 for a perfect fit, and negative for one that is the wrong way round
    clear: bool = False  # whether it is beyond chance
    to_scale: bool = False  # calibrated, in the same unit, or with the same names for its classes


def link(output: Column, label: Column) -> Link | None:
    """None if such an output cannot be of such a label. The columns' rows must have been paired."""
    if output.distribution:
        return _of_distribution(output, label)
    if not output.scalar:
        return None
    if label.categorical and not output.fractional and shares_values(output, label):
        return _of_classes(output.paired_names, label.paired_names)
    if not output.numeric:
        return None
    if len(label.classes) <= 2 and not label.fractional:
        return of_scores(output.paired_numbers, label.paired_truths(max(label.classes, default="")))
    if output.probabilities and (own := class_of(output, label)):
        return of_scores(output.paired_numbers, label.paired_truths(own))._replace(to_scale=True)
    if label.numeric and (label.probabilities or not output.probabilities):
        return _of_numbers(output.paired_numbers, label.paired_numbers)
    return None


def shares_values(output: Column, label: Column) -> bool:
    return sum(count for name, count in output.counts.items() if name in label.counts) > 0.9 * len(output.present)


def class_of(column: Column, label: Column) -> str | None:
    """The class that a column is named for, as p_cat is."""
    path = column.path.lower()
    names = [name for name in label.classes if path.endswith(name.lower())] if label.categorical else []
    fitting = [name for name in names if re.fullmatch(r".*[^a-z0-9]|.*(p|prob|proba|class)|", path[: -len(name)])]
    return max(fitting, key=len, default=None)


def of_scores(scores: Array, truths: Array) -> Link:
    """By ROC-AUC. `truths` are 1, 0 or NaN."""
    known = ~np.isnan(scores + truths)
    scores = scores[known]
    truths = truths[known]
    positives = truths.sum()
    negatives = len(truths) - positives
    if not positives or not negatives:
        return Link()
    ordered = np.sort(scores)
    ranks = (ordered.searchsorted(scores) + ordered.searchsorted(scores, "right") + 1) / 2
    excess = (ranks @ truths - positives * (positives + 1) / 2) / (positives * negatives) - 0.5
    error = math.sqrt((len(truths) + 1) / (12 * positives * negatives))
    calibrated = _is_calibrated(scores, truths if excess > 0 else 1 - truths)
    return Link(2 * excess, abs(excess) > _CLEAR * error, calibrated)


def _is_calibrated(scores: Array, truths: Array) -> bool:
    if scores.min() < 0 or scores.max() > 1.001 or not (scores % 1).any():
        return False
    surplus = abs(scores.sum() - truths.sum()) - _CLEAR * math.sqrt(truths.sum())
    if surplus > (_MAX_RATE_RATIO - 1) * min(scores.sum(), truths.sum()):
        return False
    squares = 0.0
    for rows in np.array_split(scores.argsort(), min(_BINS, len(scores))):
        expected = scores[rows].mean()
        squares += len(rows) * (truths[rows].mean() - expected) ** 2 - expected * (
            1 - expected
        )  # less what chance adds
    return bool(squares / len(scores) < _MAX_CALIBRATION_ERROR**2)


def _of_numbers(predictions: Array, actuals: Array) -> Link:
    """By R², which is negative for a number in another unit however well it correlates."""
    known = (np.abs(predictions) < 1e30) & (np.abs(actuals) < 1e30)
    if not known.any() or not actuals[known].var():
        return Link()
    r2 = 1 - float(np.mean((predictions[known] - actuals[known]) ** 2) / actuals[known].var())
    clear = r2 > max(_LEAST_R2, _CLEAR**2 / (known.sum() + _CLEAR**2))
    return Link(max(r2, -1.0), clear, clear)


def _of_classes(predicted: list[str], labels: list[str]) -> Link:
    """By Cohen's kappa."""
    pairs = [pair for pair in zip(predicted, labels, strict=True) if all(pair)]
    said = Counter(name for name, _ in pairs)
    found = Counter(name for _, name in pairs)
    chance = sum(rows * found[name] for name, rows in said.items()) / max(len(pairs), 1) ** 2
    if not pairs or not 0 < chance < 1:
        return Link()
    gain = sum(a == b for a, b in pairs) / len(pairs) - chance
    clear = gain > _CLEAR * math.sqrt(chance * (1 - chance) / len(pairs))
    # Any two columns of 0s and 1s have the same names for their classes.
    same_names = len(said.keys() & found.keys()) >= max(_SAME_NAMES * len(said.keys() | found.keys()), 3)
    kappa = gain / (1 - chance)
    return Link(kappa, clear, clear and same_names and kappa > _LEAST_KAPPA)


def _of_distribution(output: Column, label: Column) -> Link | None:
    if not label.categorical:
        return None
    if len(output.example) == 2 and len(label.classes) <= 2:
        last = list(output.example)[-1] if isinstance(output.example, dict) else 1
        return of_scores(output.part(last).paired_numbers, label.paired_truths(max(label.classes, default="")))
    order = class_order(output, label)
    return _of_classes([_top(row, order) for row in output.paired_values], label.paired_names)


def class_order(output: Column, label: Column) -> list[str]:
    """What the places of a list stand for: the labels in order, as scikit-learn has them, or else their numbers."""
    places = [str(place) for place in range(len(output.example))]
    if set(label.classes) <= set(places) or len(label.classes) != len(places):
        return places
    return sorted(label.classes, key=(lambda name: raw.numbers([name])[0]) if label.numeric else None)


def _top(row: Any, order: list[str]) -> str:
    if not row or not isinstance(row, dict | list):
        return ""
    names = [name_of(str(key)) for key in row] if isinstance(row, dict) else order
    place = int(np.nan_to_num(raw.numbers(list(row.values()) if isinstance(row, dict) else row)).argmax())
    return names[place] if place < len(names) else ""
