"""The config keys of a binary model."""

from typing import Literal, Self

from pydantic import Field, model_validator

from scorewatch.config.labels import LABEL_ADVICE, truth_of
from scorewatch.config.values import LEAST_PROBABILITY, Listed, LogLossClip, Problem, Section, Share, Text
from scorewatch.tasks.protocol import Task


class Costs(Section):
    false_positive: float = Field(ge=0)
    false_negative: float = Field(ge=0)


class BinarySettings(Task):
    positive_label: Text | None = None
    score_scale: Literal["probability", "logit", "raw"] = "probability"
    threshold: Listed[float] = Field(default_factory=list, max_length=10)
    beta: float = Field(2.0, gt=0)
    log_loss_clip: LogLossClip = LEAST_PROBABILITY
    costs: Costs | None = None
    target_precision: Share = 0.9
    target_recall: Share = 0.9
    target_false_positive_rate: Share = 0.01
    review_capacity: float | None = Field(None, gt=0)  # rows a day

    @property
    def thresholds(self) -> list[float]:
        """The first is the one at which the model acts."""
        return self.threshold or [0.0 if self.score_scale == "logit" else 0.5]

    @property
    def error_costs(self) -> tuple[float, float] | None:
        """Of a false positive and of a false negative."""
        return (self.costs.false_positive, self.costs.false_negative) if self.costs else None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.score_scale == "probability" and not all(0 <= threshold <= 1 for threshold in self.threshold):
            raise Problem("a probability lies between 0 and 1. For other scores, set `score_scale`", "threshold")
        if self.default_label is not None and truth_of(self.default_label, self.positive_label) is None:
            raise Problem(f"found `{self.default_label}`, but {LABEL_ADVICE}", "default_label")
        return self
