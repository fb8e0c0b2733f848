"""One monitor's settings."""

from functools import cached_property
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ByteSize, Field, SerializeAsAny, ValidationInfo, field_validator, model_validator

from scorewatch.config.rules import RuleOptions, UserRule
from scorewatch.config.stream import StreamConfig
from scorewatch.config.values import Duration, Labels, Listed, Problem, Section, Share, Text, WindowLength
from scorewatch.errors import did_you_mean
from scorewatch.stats.catalogue import Catalogue
from scorewatch.tasks.protocol import Task
from scorewatch.time import DAY, HOUR, MINUTE, parse_duration, parse_instant

Instant = Annotated[int, BeforeValidator(parse_instant)]


MAX_FEATURES = 1000


def window_step(length: int) -> int:
    """How far a window moves at a time."""
    return DAY if length > DAY else HOUR if length >= 12 * HOUR else 5 * MINUTE if length >= HOUR else MINUTE


def _start(given: Any) -> int:
    """A time, or a duration before now as a negative number."""
    try:
        return -parse_duration(given)
    except ValueError:
        try:
            return parse_instant(given)
        except ValueError:
            raise ValueError(
                f"found `{given}`, but expected a time such as 2026-03-02, or a duration such as 30d"
            ) from None


class Segment(Section):
    """A field, a crossing of two (a list), or bands of a number."""

    fields: Listed[str] = Field(alias="field", min_length=1, max_length=2)
    bands: list[float] = Field(default_factory=list, max_length=50)

    @model_validator(mode="before")
    @classmethod
    def _short_forms(cls, given: Any) -> Any:
        return given if isinstance(given, dict) else {"field": given}

    @model_validator(mode="after")
    def _rising_bands(self) -> Self:
        if self.bands and (len(self.fields) > 1 or any(a >= b for a, b in pairwise(self.bands))):
            raise Problem("bands are rising edges of one numeric field, such as [100, 1000]", "bands")
        return self

    @property
    def name(self) -> str:
        return "+".join(self.fields)


class ExcludedPeriod(Section):
    start: Instant = Field(alias="from")
    end: Instant = Field(alias="to")

    @model_validator(mode="before")
    @classmethod
    def _whole_last_day(cls, given: Any) -> Any:
        if isinstance(given, dict) and len(str(given.get("to"))) == len("2026-03-02"):
            return given | {"to": f"{given['to']}T23:59:59.999999"}
        return given

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.end <= self.start:
            raise Problem("the period ends before it starts", "to")
        return self


class ReviewMargins(Section):
    """How much must be gained or lost before the review advises a change."""

    retrain: float = Field(0.1, gt=0)
    promote: float = Field(0.03, gt=0)
    recalibrate: float = Field(0.15, gt=0)
    threshold: float = Field(0.1, gt=0)
    coverage: Share = 0.2


def _task(given: Any, info: ValidationInfo) -> Task:
    """`given` holds the task's name and its own keys."""
    keys = dict(given)
    tasks: dict[str, type[Task]] = (info.context or {})["tasks"]
    name = keys.pop("task")
    if not isinstance(name, str) or name not in tasks:
        raise ValueError(f"`{name}` is not known. {did_you_mean(name, tasks)}")
    for key in keys.keys() - tasks[name].key_names():
        raise Problem(f"a {name} monitor has no use for this key. Remove it", key)
    return tasks[name].model_validate(keys)


class MonitorConfig(Section):
    """One model to watch. The keys that only some tasks have are written beside these, and kept in `task`."""

    belongs = "under a monitor's name"

    task: Annotated[SerializeAsAny[Task], BeforeValidator(_task)]
    predictions: Listed[StreamConfig] = Field(min_length=1, max_length=16)
    outcomes: Listed[StreamConfig] = Field(min_length=1, max_length=16)
    horizon: Duration | None = Field(None, gt=0)
    lateness: Duration = 2 * DAY
    settle: Duration | None = None
    start: Annotated[int, BeforeValidator(_start)] | None = None
    history: Duration = 400 * DAY
    ledger_size: ByteSize = Field(ByteSize(10 * 10**9), ge=10**6)
    distinct_by: Listed[str] = Field(default_factory=list)
    shadow: Listed[Text] = Field(default_factory=list)
    exclude: Listed[ExcludedPeriod] = Field(default_factory=list)
    windows: Listed[WindowLength] = Field([DAY, 7 * DAY, 28 * DAY], min_length=1, max_length=8)
    segments: Listed[Segment] = Field(default_factory=list, max_length=16)
    features: Listed[str] = Field(default_factory=list, max_length=MAX_FEATURES)  # paths, which may hold wildcards
    max_segment_values: int = Field(100, ge=1, le=10_000)
    segment_metrics: Literal["headline", "all"] = "headline"
    co_partitioned: bool = False

    lead: Listed[str] = Field(default_factory=list)
    material: float = Field(0.1, gt=0, lt=1)
    persistence: Duration = Field(5 * DAY, ge=DAY, le=21 * DAY)
    reference: Literal["learned", "model_card"] = "learned"
    reference_days: int = Field(28, ge=1, le=90)
    model_card: dict[str, float] = Field(default_factory=dict)
    labels: Labels = Field(default_factory=dict)
    default_rules: dict[str, RuleOptions] = Field(default_factory=dict)
    alerts: list[UserRule] = Field(default_factory=list)
    review: ReviewMargins = Field(default_factory=lambda: ReviewMargins.model_validate({}))

    @classmethod
    def other_key_names(cls, info: ValidationInfo) -> list[str]:
        return [key for task in (info.context or {})["tasks"].values() for key in task.key_names()]

    @model_validator(mode="before")
    @classmethod
    def _gather_task(cls, given: Any, info: ValidationInfo) -> Any:
        if not isinstance(given, dict):
            return given
        own = {"task", *cls.other_key_names(info)}
        if not str(given.get("features")).isdigit():  # a number only counts them, for a task that has a use for that
            own.discard("features")
        task = {key: value for key, value in given.items() if key in own and value is not None}
        rest = {key: value for key, value in given.items() if key not in own}
        return rest | {"task": task} if "task" in task else rest

    @field_validator("default_rules", mode="before")
    @classmethod
    def _switches(cls, given: Any, info: ValidationInfo) -> Any:
        names = (info.context or {})["rules"]
        if isinstance(given, bool):
            given = dict.fromkeys(names, given)
        if not isinstance(given, dict):
            return given
        for name in given.keys() - names:
            raise Problem(f"no default rule has this name. {did_you_mean(name, names)}", name)
        return {name: {"enabled": value} if isinstance(value, bool) else value for name, value in given.items()}

    @property
    def catalogue(self) -> Catalogue:
        return self.task.catalogue

    @property
    def default_label(self) -> str | None:
        return self.task.default_label

    @cached_property
    def all_windows(self) -> list[int]:
        """Those shown, and those that only a rule asks for."""
        return sorted({*self.windows, *(rule.window for rule in self.alerts)})

    @property
    def prediction_fields(self) -> list[str]:
        own = ["id", "ts", "version", "weight", "censored", *self.task.prediction_fields, *self.distinct_by]
        return list(dict.fromkeys(own + [field for segment in self.segments for field in segment.fields]))

    @property
    def outcome_fields(self) -> list[str]:
        return ["id", "ts", *self.task.outcome_fields]

    def sources(self, stream: str) -> list[StreamConfig]:
        return self.predictions if stream == "predictions" else self.outcomes

    def place(self, stream: str) -> str:
        return " and ".join(source.place for source in self.sources(stream))

    def beside(self, source: StreamConfig) -> StreamConfig | None:
        """Where this source's records hold both halves, as an evaluation table's do: that of the predictions."""

        def alike(others: list[StreamConfig]) -> list[StreamConfig]:
            return [other for other in others if (other.place, other.where) == (source.place, source.where)]

        return (
            alike(self.predictions)[0] if alike(self.predictions) and alike(self.outcomes) and not source.http else None
        )

    @property
    def side_by_side(self) -> bool:
        return any(map(self.beside, self.outcomes))

    @model_validator(mode="after")
    def _keys_fit_the_task(self) -> Self:
        for stream, known in (("predictions", self.prediction_fields), ("outcomes", self.outcome_fields)):
            for index, source in enumerate(self.sources(stream)):
                for field in source.fields.keys() - known:
                    found = f"not a field of {self.task.name} {stream}, nor a segment"
                    raise Problem(f"{found}. {did_you_mean(field, known)}", stream, index, "fields", field)
        if any(source.withdraw or source.tombstones != "ignore" for source in self.predictions):
            raise Problem("only outcomes can be withdrawn", "predictions")
        if len({segment.name for segment in self.segments}) < len(self.segments):
            raise Problem("a segment is listed twice", "segments")
        return self

    @model_validator(mode="after")
    def _times_fit_together(self) -> Self:
        for length in self.all_windows:
            if length % window_step(length):
                unit = {DAY: "days", HOUR: "hours"}.get(window_step(length), "5 minutes")
                raise Problem(f"a window this long moves in whole {unit}, so round it to those", "windows")
        if self.history < self.all_windows[-1]:
            raise Problem("keep at least as much history as the longest window", "history")
        if self.settle is not None and self.horizon is not None and self.settle > self.horizon:
            raise Problem("no label comes after `horizon`, so `settle` cannot be longer", "settle")
        return self

    @model_validator(mode="after")
    def _rules_name_real_things(self) -> Self:
        metrics = self.catalogue.metrics
        segments = [segment.name for segment in self.segments]
        named: list[tuple[str, tuple[str | int, ...]]] = [(key, ("lead",)) for key in self.lead]
        named += [(key, ("model_card", key)) for key in self.model_card]
        named += [(rule.metric, ("alerts", index, "metric")) for index, rule in enumerate(self.alerts)]
        for key, place in named:
            if key not in metrics:
                raise Problem(f"this monitor has no metric `{key}`. {did_you_mean(key, metrics)}", *place)
        for key in self.lead:
            if not metrics[key].has_interval:
                raise Problem(f"`{key}` has no interval, so a fall in it cannot be told from chance", "lead")
        for key, value in self.model_card.items():
            if not metrics[key].range[0] <= value <= metrics[key].range[1]:
                raise Problem("out of the metric's range. Ratios are 0 to 1, not percent", "model_card", key)
        if self.reference == "model_card" and not self.model_card:
            raise Problem("list the values under `model_card`, such as {pr_auc: 0.58}", "reference")
        for index, rule in enumerate(self.alerts):
            low, high = metrics[rule.metric].range
            for key in ("below", "above"):
                if not low <= (low if getattr(rule, key) is None else getattr(rule, key)) <= high:
                    raise Problem(f"`{rule.metric}` lies between {low:g} and {high:g}", "alerts", index, key)
            if rule.view == "projected" and not metrics[rule.metric].can_be_projected:
                raise Problem(f"`{rule.metric}` is not projected. Use `view: provisional`", "alerts", index, "view")
            if rule.segment is not None and rule.segment not in segments:
                hint = did_you_mean(rule.segment, segments)
                raise Problem(f"not among this monitor's `segments`. {hint}", "alerts", index, "segment")
            if rule.name in (earlier.name for earlier in self.alerts[:index]):
                raise Problem("an earlier rule has this name", "alerts", index, "name")
        return self
