"""The choices of a monitor that its accumulators and formulas depend on."""

from dataclasses import dataclass
from typing import Literal

TaskName = Literal["binary", "multiclass", "regression", "ranking"]
ScoreScale = Literal["probability", "logit", "raw"]
Gain = Literal["exponential", "linear"]


@dataclass(frozen=True)
class Settings:
    task: TaskName
    score_scale: ScoreScale = "probability"
    thresholds: tuple[float, ...] = (0.5,)
    beta: float = 2.0
    log_loss_clip: float = 2.0**-52
    costs: tuple[float, float] | None = None  # of a false positive and of a false negative
    target_precision: float = 0.9
    target_recall: float = 0.9
    target_false_positive_rate: float = 0.01
    review_capacity: float | None = None  # rows a day
    features: int | None = None
    quantile: float | None = None
    k: tuple[int, ...] = (1, 3, 5, 10)
    gain: Gain = "exponential"
