"""The columns that a binary model's predictions and outcomes add to those that all events have."""

from typing import Any

import numpy as np

from scorewatch.columns import Array
from scorewatch.config.labels import LABEL_ADVICE, truth_of
from scorewatch.events.typed import Typed
from scorewatch.tasks.binary.settings import BinarySettings


def _truths(settings: BinarySettings, typed: Typed, field: str, advice: str = "") -> Array:
    expected = f"expected `{settings.positive_label}` or another label" if settings.positive_label else LABEL_ADVICE
    return typed.choice(field, lambda text: truth_of(text, settings.positive_label), expected + advice)


def prediction_columns(settings: BinarySettings, typed: Typed) -> dict[str, Any]:
    typed.require("score", "prediction")
    score = typed.number("score")
    if settings.score_scale == "probability":
        advice = "a probability lies between 0 and 1. For logits or other scores, set `score_scale`"
        typed.reject("score", (score < 0) | (score > 1), advice)
    advice = ". This field is the decision taken; a score is mapped as `score`"
    return {"score": score, "decision": _truths(settings, typed, "prediction", advice)}


def outcome_columns(settings: BinarySettings, typed: Typed) -> dict[str, Any]:
    typed.require("label")
    return {"value": _truths(settings, typed, "label").astype(np.float64)}
