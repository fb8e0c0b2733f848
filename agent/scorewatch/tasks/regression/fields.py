"""The columns that a regression model's predictions and outcomes add to those that all events have."""

from typing import Any

import numpy as np

from scorewatch.columns import compacted
from scorewatch.events.typed import Typed
from scorewatch.tasks.regression.settings import RegressionSettings


def prediction_columns(settings: RegressionSettings, typed: Typed) -> dict[str, Any]:
    typed.require("prediction")
    baseline = typed.number("baseline")
    known = ~np.isnan(baseline)
    return {
        "prediction": typed.number("prediction"),
        "baseline": compacted(np.where(known, baseline, 0.0)),
        "has baseline": compacted(known.view(np.uint8)),
    }


def outcome_columns(settings: RegressionSettings, typed: Typed) -> dict[str, Any]:
    typed.require("actual")
    return {"value": typed.number("actual") + 0.0}
