"""The config keys of a regression."""

import re
from typing import Self

from pydantic import Field, model_validator

from scorewatch.config.values import Problem, Share
from scorewatch.tasks.protocol import Task


class RegressionSettings(Task):
    features: int | None = Field(None, ge=1)
    quantile: Share | None = None

    @model_validator(mode="after")
    def _default_is_a_number(self) -> Self:
        if self.default_label is not None and not re.fullmatch(r"[-+]?\d{1,20}(\.\d*)?", self.default_label, re.ASCII):
            raise Problem(f"found `{self.default_label}`, but expected a plain number", "default_label")
        return self
