"""The config keys of a ranker."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from scorewatch.config.values import Listed, Problem
from scorewatch.tasks.protocol import Task


class RankingSettings(Task):
    k: Listed[Annotated[int, Field(ge=1, le=1000)]] = Field([1, 3, 5, 10], min_length=1, max_length=10)
    gain: Literal["exponential", "linear"] = "exponential"

    @property
    def cutoffs(self) -> list[int]:
        return sorted(set(self.k))

    @model_validator(mode="after")
    def _default_is_nothing(self) -> Self:
        if self.default_label not in (None, "0"):
            raise Problem("for a ranker the only default is 0: nothing was relevant", "default_label")
        return self
