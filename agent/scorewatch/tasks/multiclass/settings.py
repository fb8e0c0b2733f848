"""The config keys of a multiclass model."""

from typing import Self

from pydantic import Field, model_validator

from scorewatch.config.values import LEAST_PROBABILITY, LogLossClip, Problem, Text
from scorewatch.tasks.protocol import Task

MAX_CLASSES = 2000


class MulticlassSettings(Task):
    log_loss_clip: LogLossClip = LEAST_PROBABILITY
    classes: list[Text] = Field(default_factory=list, max_length=MAX_CLASSES - 1)

    @model_validator(mode="after")
    def _default_is_a_class(self) -> Self:
        if self.default_label is not None and not self.default_label.strip():
            raise Problem("name a class, or remove this key", "default_label")
        return self
