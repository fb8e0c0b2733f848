"""Alert rules as users write them, and changes to the default ones."""

from typing import Literal, Self

from pydantic import Field, ValidationInfo, model_validator

from scorewatch.config.values import Duration, Labels, Problem, Section, Severity, Url, WindowLength

View = Literal["settled", "provisional", "projected"]


class RuleOptions(Section):
    enabled: bool = True
    severity: Severity | None = None
    hold: Duration = Field(0, alias="for")
    keep_firing_for: Duration | None = None
    margin: float | None = Field(None, gt=0)
    labels: Labels = Field(default_factory=dict)
    runbook: Url | None = None


class UserRule(RuleOptions):
    name: str = Field(pattern=r"^[A-Za-z][A-Za-z0-9_]*$")
    metric: str
    window: WindowLength
    view: View = "settled"
    version: str | None = None  # "*" for each
    segment: str | None = None
    segment_value: str | None = None
    below: float | None = None
    above: float | None = None
    worsens_by: float | None = Field(None, gt=0)
    min_samples: int = Field(20, ge=1)

    @model_validator(mode="after")
    def _consistent(self, info: ValidationInfo) -> Self:
        if (self.below is None and self.above is None) == (self.worsens_by is None):
            raise ValueError("give `below`, `above` or both; or else `worsens_by`")
        if self.segment_value is not None and self.segment is None:
            raise Problem("also name the `segment` that this value belongs to", "segment_value")
        if self.view == "projected" and self.segment is not None:
            raise Problem("only the whole model and its versions are projected, not segments", "view")
        if self.margin is not None:
            raise Problem("`margin` tunes a default rule. Here, use `worsens_by`", "margin")
        if self.name in (info.context or {})["rules"]:
            raise Problem("a default rule has this name. Choose another, or tune it under `default_rules`", "name")
        return self
