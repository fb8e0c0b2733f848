"""What shows that a binary model's events are misread."""

import re

import numpy as np

from scorewatch.columns import Array, Coded
from scorewatch.config.labels import name_of, truth_of
from scorewatch.events.signs import Suspicion
from scorewatch.events.typed import Typed
from scorewatch.tasks.binary.settings import BinarySettings

_CONFIDENCE = Suspicion(
    "`score` seems to be the confidence in the predicted class, not the probability of the positive one: it is never "
    "below 0.5, even where the decision is negative. Map it as `score: {path: ..., confidence: true}`"
)
_EDGES = (0.1, 0.5, 0.9)
_RANGES = [
    "with `score` below 0.1",
    "with `score` from 0.1 to 0.5",
    "with `score` from 0.5 to 0.9",
    "with `score` from 0.9",
    "",
]
_NEARLY_A_PROBABILITY = 1.0  # from one half. Of a score further out, it is not known which end it belongs to
_FEW = 5


def is_confidence(scores: Array, decisions: Array, threshold: float = 0.5) -> tuple[int, bool]:
    """The rows which suggest that scores are the confidence in the decision, and whether any refute it."""
    negatives = scores[decisions == 0]
    positives = scores[decisions == 1]
    divided = min(len(negatives), len(positives)) >= _FEW and negatives.max() < positives.min()
    return int(np.count_nonzero(negatives > max(threshold, 0.5))), bool((scores < 0.5).any() or divided)


def note_predictions(settings: BinarySettings, typed: Typed, scores: Array, decisions: Array) -> None:
    if typed.absent("score").all():
        typed.group_by_text("prediction")
    elif settings.score_scale == "probability":
        ranges = np.zeros(typed.size, np.int8)
        for edge in _EDGES:
            ranges += scores >= edge
        ranges[~(np.abs(scores - 0.5) <= _NEARLY_A_PROBABILITY)] = len(_RANGES) - 1
        typed.group(Coded(ranges, _RANGES))
        if not typed.absent("prediction").all():
            good = typed.faults.good
            typed.suspect(_CONFIDENCE, *is_confidence(scores[good], decisions[good], settings.thresholds[0]))
    else:
        threshold = settings.thresholds[0]
        sides = np.where(np.isnan(scores), 2, scores >= threshold)
        typed.group(Coded(sides, [f"with `score` below {threshold:g}", f"with `score` from {threshold:g}", ""]))
    _note_words(settings, typed, "prediction", decisions)


def note_outcomes(settings: BinarySettings, typed: Typed, labels: Array) -> None:
    typed.group_by_text("label")
    _note_words(settings, typed, "label", labels)


def _note_words(settings: BinarySettings, typed: Typed, field: str, truths: Array) -> None:
    """With a word as `positive_label`, a field of 0s and 1s would be all negative."""
    positive = settings.positive_label
    if positive is None or truth_of(positive) is not None or re.fullmatch(r"[-\d.]+", name_of(positive)):
        return
    text = typed.coded(field)
    says_yes = np.array([truth_of(name) == 1 for name in text.names]).take(text.codes)
    cause = (
        f"`{field}` is 1, true or yes in some rows but never `{positive}`, the `positive_label`, so all are negative"
    )
    typed.suspect(
        Suspicion(f"{cause}. `map` its values under `fields`"), int(says_yes.sum()), bool((truths == 1).any())
    )
