"""The columns that a binary model's predictions and outcomes add to those that all events have."""

from typing import Any

import numpy as np

from scorewatch.columns import Array
from scorewatch.config.labels import LABEL_ADVICE, truth_of
from scorewatch.events.typed import Typed
from scorewatch.events.values import within_rounding
from scorewatch.tasks.binary import signs
from scorewatch.tasks.binary.settings import BinarySettings

_NO_LABEL_ADVICE = "this looks like a gap or a score. If it is a label, `map` it under `fields`"


def _truths(settings: BinarySettings, typed: Typed, field: str, advice: str = "") -> Array:
    expected = _NO_LABEL_ADVICE if settings.positive_label else LABEL_ADVICE
    return typed.choice(field, lambda text: truth_of(text, settings.positive_label), expected + advice)


def prediction_columns(settings: BinarySettings, typed: Typed) -> dict[str, Any]:
    typed.require("score", "prediction")
    score = typed.number("score")
    if settings.score_scale == "probability":
        score = within_rounding(score)
        advice = "a probability lies between 0 and 1. For logits or other scores, set `score_scale`"
        typed.reject("score", (score < 0) | (score > 1), advice)
    decision = _truths(
        settings, typed, "prediction", ". This field is the decision taken; a score is mapped as `score`"
    )
    if typed.sources["score"].confidence:
        typed.require("prediction")
        # Rounded, so that the complement of 0.7 is 0.3 as it would be written.
        score = np.where(
            decision == 1, score, (1 - score).round(15) if settings.score_scale == "probability" else -score
        )
    signs.note_predictions(settings, typed, score, decision)
    return {"score": score, "decision": decision}


def outcome_columns(settings: BinarySettings, typed: Typed) -> dict[str, Any]:
    typed.require("label")
    labels = _truths(settings, typed, "label")
    signs.note_outcomes(settings, typed, labels)
    return {"value": labels.astype(np.float64)}
