"""The columns that a regression model's predictions and outcomes add to those that all events have."""

from typing import Any

from scorewatch.events.typed import Typed
from scorewatch.tasks.regression.settings import RegressionSettings


def prediction_columns(settings: RegressionSettings, typed: Typed) -> dict[str, Any]:
    typed.require("prediction")
    columns = {"prediction": typed.number("prediction")}
    return columns if typed.absent("baseline").all() else columns | {"baseline": typed.number("baseline")}


def outcome_columns(settings: RegressionSettings, typed: Typed) -> dict[str, Any]:
    typed.require("actual")
    return {"value": typed.number("actual") + 0.0}
